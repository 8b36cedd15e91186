"""Which cell of a broken row is the wrong one, and what it should be.

proposals (`slips`, and roots of the rules) -> what each would mend (`trials`) -> `ranking`
"""

from cplcore.suspects.ranking import CANNOT_TELL, SURE, find_suspects

__all__ = ["CANNOT_TELL", "SURE", "find_suspects"]
