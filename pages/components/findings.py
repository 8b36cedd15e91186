"""The list of findings that Equations and Review share: by tier, with one of them chosen."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import streamlit as st

from cplcore.export.wording import TIER_MEANINGS, TIER_TITLES
from cplcore.rules.naming import by_tier, tier_of
from cplcore.rules.rule import Rule
from pages.components.controls import keep, kept

CHOICE = "equations-finding"


def chosen(rules: Iterable[Rule]) -> int | None:
    """The view of the finding that the visitor chose, on either page; else that of the first."""
    keys = _keys(rules)
    return next((v for v, key in keys.items() if key == kept(CHOICE, "")), next(iter(keys), None))


def choose(rules: Iterable[Rule], view: int) -> None:
    keep(CHOICE, _keys(rules)[view])


def in_tiers(rules: Sequence[Rule]) -> Iterator[tuple[int, list[Rule]]]:
    """Each finding's view and rules, after drawing the heading of its tier if it is the first."""
    last = None
    for view, own in by_tier(rules).items():
        if (tier := tier_of(own)) != last:
            about = f'<span class="cpl-about">{TIER_MEANINGS[tier]}</span>'
            st.html(f'<h4 class="cpl-tier">{TIER_TITLES[tier]} {about}</h4>')
        last = tier
        yield view, own


def _keys(rules: Iterable[Rule]) -> dict[int, str]:
    """By the column explained, since a search and a review may number their views differently."""
    keys, seen = {}, Counter[str]()
    for view, own in by_tier(rules).items():
        left = own[0].as_fitted().left
        seen[left] += 1
        keys[view] = f"{left} {seen[left]}"
    return keys
