"""Which cell of a broken row is the wrong one, and what it should be.

proposals (`slips`, and roots of the rules) -> what each would mend (`trials`) -> `ranking`
"""

from cplcore.suspects.ranking import SURE, find_suspects

__all__ = ["SURE", "find_suspects"]
