"""Reading from a table how exactly its numbers are written, and which rounding a formula shows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.kinds import kind_of
from cplcore.rules.equation import Equation
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column
from cplcore.rules.tolerance import Precision, Tolerance, half_width

_JUDGED = 2000  # values, evenly spaced, whose digits are counted
_MOST_DIGITS = 15  # what spreadsheets and R write of a number that has more
_SINGLE = 4 * float(np.finfo(np.float32).eps)  # after a few operations
_FEWEST_SINGLE = 20  # fewer values may look like single precision by luck
# A stray cell, such as a slip of the hand, does not set a column's digits.
_USUAL = 0.98
# Large values are believed to lack the decimals of small ones if this many digits are all 0, ...
_WITNESSES = 5
# ... and to be cut to significant digits if this share of all values use every one of them.
_FULL = 0.6
_FEWEST_DIGITS = 2
# Inputs are let in by how much their rounding adds, in bands: up to these times the left side's.
_BANDS = (0.5, 1.01, 4.0, 20.0)
_DUST = 1e-10  # share of an unrounded result that a fitted or retyped coefficient may leave


class Rounding(NamedTuple):
    """What to give a `Rule` whose residuals are only rounding."""

    tolerance: Tolerance
    exact_to: float


def precision_of(values: Floats) -> Precision:
    """From a column's numbers, which may have gaps."""
    values = np.abs(values[:: len(values) // _JUDGED + 1])
    values = np.unique(values[(values > 1e-200) & (values < 1e200)])
    if not len(values):
        return Precision()
    decades = np.floor(np.log10(values) + 1e-15)
    digits = _digits(values, decades)
    decimals = digits - 1 - decades
    most, finest = (int(np.quantile(each, _USUAL, method="higher")) for each in (digits, decimals))
    if finest > 2 and _is_single(values, most):  # amounts to the cent may look like it too
        return Precision(relative=_SINGLE)
    if most >= _MOST_DIGITS:
        return Precision(digits=_MOST_DIGITS)
    step = 10.0 ** -max(finest, 0)
    # The last digits that the largest values would have, if all had the same decimals.
    absent = np.maximum(decades + 1 + max(finest, 0) - most, 0)[digits <= most].sum()
    cut = absent >= _WITNESSES and most >= _FEWEST_DIGITS and np.mean(digits == most) >= _FULL
    return Precision(step, most if cut else None)


def roundings(equation: Equation, cells: Evaluator) -> Iterator[Rounding]:
    """Ever wider tolerances: for no rounding, for the result's, and then for the inputs' too."""
    own = {
        name: precision_of(cells.numbers(Column(name)))
        for name in equation.columns
        if kind_of(cells.table[name]) == "number"
    }
    stored = {name: each.stored for name, each in own.items() if each.stored != Precision()}
    yield Rounding(Tolerance(rounding=stored), 0.0)
    left = own.get(equation.column, Precision())
    result = stored | {
        equation.column: left if left.step else replace(left, relative=_DUST + left.relative)
    }
    yield Rounding(Tolerance(rounding=result), left.step)

    def share(name: str) -> float:
        widths = cells.numbers(half_width(equation.difference, {name: own[name]}))
        return float(np.median(widths[widths > 0])) if (widths > 0).any() else 0.0

    # Whole numbers are counts, unless the result is as coarse as they are.
    inputs = {n: share(n) for n, each in own.items() if 0 < each.step <= max(left.step, 0.1)}
    unit, last = inputs.get(equation.column, 0.0), Tolerance(rounding=result)
    reads_itself = equation.column in equation.right.columns
    for most in (unit * band for band in _BANDS):
        wider = result | {name: own[name] for name, width in inputs.items() if width <= most}
        tolerance = Tolerance(rounding=wider, carried=most >= unit and reads_itself)
        if tolerance != last:
            last = tolerance
            yield Rounding(tolerance, left.step)


def explaining(
    equation: Equation, cells: Evaluator, rows: Ints, spare: float = 0.0
) -> Rounding | None:
    """The narrowest of `roundings` that holds on `rows`, but for the share `spare` of them."""
    part = cells.take(rows)
    off = np.abs(part.numbers(equation.difference))
    judged = np.count_nonzero(~np.isnan(off))
    for each in roundings(equation, cells):
        if np.count_nonzero(off > part.numbers(each.tolerance.of(equation))) <= spare * judged:
            return each
    return None


def _digits(values: Floats, decades: Floats) -> Ints:
    """The significant digits of each; one more than `_MOST_DIGITS` if it has them all."""
    digits = np.full(len(values), _MOST_DIGITS + 1)
    for count in range(_MOST_DIGITS, 0, -1):
        whole = values * 10.0 ** (count - 1 - decades)
        digits[np.abs(whole - whole.round()) <= 1e-15 * whole] = count
    return digits


@np.errstate(over="ignore")
def _is_single(values: Floats, digits: int) -> bool:
    """Whether they have been through single precision, and were written at length or shortest."""
    if len(values) < _FEWEST_SINGLE or digits < 8:
        return False
    some = values[:: len(values) // 200 + 1]
    single = some.astype(np.float32)
    at_length = digits > 9 and (np.abs(single - some) <= 1e-3 * _SINGLE * some).all()
    return bool(at_length or (single.astype(str).astype(np.float64) == some).all())
