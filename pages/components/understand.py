"""The Review page's tabs that help to judge a view. Each function draws one."""

from pages.components.understand_drift import drift
from pages.components.understand_known import known_groups
from pages.components.understand_trust import trust

__all__ = ["drift", "known_groups", "trust"]
