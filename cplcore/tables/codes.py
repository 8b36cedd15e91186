"""Columns of codes that look like numbers. They are kept as text, since numbers would alter them.

08123 would lose its zero, 12E3 would become 12000, and ids of 18 digits would run together.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cplcore.tables.cells import GAP, Cells, highest_byte, initials_and_lengths, matches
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
    initials, lengths = initials_and_lengths(cells)
    padded_or_long = ((initials == ord("0")) & (lengths > 1)) | (lengths >= len(str(LARGEST_EXACT)))
    if not padded_or_long.any() and highest_byte(cells) <= ord("9"):  # far quicker than a pattern
        return False
    odd = cells.filter(matches(cells, f"{CODE}|{_LIKELY_CODE}"))
    enough = max(_LEAST_LIKELY, _LEAST_LIKELY_SHARE * pc.count(cells).as_py())
    if len(odd) < enough and not matches(odd, CODE).any():
        return False
    return not matches(cells.filter(~matches(cells, DIGITS)), NUMBER).any()


def may_be_codes(sample: Cells) -> bool:
    """Whether a sample that shows no code looks like postcodes or ids, so that the rest may."""
    cells = sample.drop_null()
    cells = cells.filter(~matches(cells, GAP))
    if not matches(cells, r"\d{4,}").all() or matches(cells, r"(19|20)\d\d").all():
        return False
    rising = np.diff(cells.cast(pa.float64()).to_numpy()) > 0  # then the padded would come first
    return not rising.all()


def outgrows_floats(lowest: float, highest: float) -> bool:
    """Whether whole numbers in this range could run together as floats."""
    return max(-float(lowest), float(highest)) >= LARGEST_EXACT
