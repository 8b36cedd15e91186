"""Columns of codes that look like numbers. They are kept as text, since numbers would alter them.

08123 would lose its zero, 12E3 would become 12000, and ids of 18 digits would run together.
"""

import pyarrow.compute as pc

from cplcore.tables.cells import GAP, Cells, matches
from cplcore.tables.numbers import NUMBER

LARGEST_EXACT = 2**53
"""Past this, a float does not hold every whole number."""

KEPT = "{} was kept as text, since its digits look like codes."

# Nobody writes an amount like this, so one such cell settles its column.
CODE = r"0\d{3,}|-?(?:\d{17,}|9\d{15})|\d{2,}E\d+|\dE0\d+"
# One such cell, as 05 or C1234, may be a slip of the finger in a column of amounts.
_LIKELY_CODE = r"0\d\d?|[A-Z]+\d{3,}|\d{3,}[A-Z]"
_LEAST_LIKELY = 2
_LEAST_LIKELY_SHARE = 0.01

DIGITS = rf"\d+(?:E\d+)?|{CODE}"
"""The numbers that can stand among codes. Any other, such as 1.5 or -3, shows amounts."""


def are_codes(cells: Cells) -> bool:
    """Whether a column that looks like numbers holds codes."""
    odd = cells.filter(matches(cells, f"{CODE}|{_LIKELY_CODE}"))
    enough = max(_LEAST_LIKELY, _LEAST_LIKELY_SHARE * pc.count(cells).as_py())
    if len(odd) < enough and not matches(odd, CODE).any():
        return False
    return not matches(cells.filter(~matches(cells, DIGITS)), NUMBER).any()


def may_be_codes(sample: Cells) -> bool:
    """Whether a sample that shows no code looks like postcodes or ids, so that the rest may."""
    cells = sample.drop_null()
    cells = cells.filter(~matches(cells, GAP))
    return bool(matches(cells, r"\d{4,}").all() and not matches(cells, r"(19|20)\d\d").all())


def outgrows_floats(lowest: float, highest: float) -> bool:
    """Whether whole numbers in this range could run together as floats."""
    return max(-float(lowest), float(highest)) >= LARGEST_EXACT
