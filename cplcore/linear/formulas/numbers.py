"""The plainest numbers that a fit allows."""

import math
from fractions import Fraction

import numpy as np

from cplcore.arrays import Floats
from cplcore.linear.formulas.fitting import Fit, is_bend, solved
from cplcore.linear.formulas.score import DIGIT, number_cost
from cplcore.linear.formulas.terms import Term

_LAST_DIGITS = 1e-13
_ONE_DIGIT = number_cost(1 / 3)
_LUCK = 3.0  # a number is plain if its neighbours of as few digits are this many reaches away


def rounded(fit: Fit, reach: float) -> tuple[list[Term], Floats, int]:
    """Its terms, with plain knots; its numbers, NaN where no row bears on one; and how many of
    those are no plainer than any number would be by luck. A table by category counts as one.

    Each number in turn, the best known first, takes the plainest value within `reach` standard
    errors. The others make up for that as their covariance says.
    """
    terms, count, root = list(fit.terms), len(fit.numbers), fit.root
    bent = [k for k, term in enumerate(terms) if is_bend(term)]
    values = np.append(fit.numbers, [fit.knot(k).at for k in bent])
    if bent:
        design = np.column_stack([fit.design, *map(fit.knot_slope, bent)])
        root = solved(design, fit.y, fit.weights)[2]
    root, unseen = root * math.sqrt(fit.variance), ~root.any(axis=1)
    waiting, is_fitted = list(range(len(values))), np.zeros(len(values), dtype=bool)
    while waiting:
        errors = np.sqrt((root[waiting] ** 2).sum(axis=1))
        place = int(np.argmin(errors / (np.abs(values[waiting]) + 1e-300)))
        j, error = waiting.pop(place), errors[place]
        plain = plainest(values[j], reach * error + _LAST_DIGITS * abs(values[j]))
        # A number of one digit is plain however little is known of it, and so is a repeated one.
        if number_cost(plain) > _ONE_DIGIT and abs(plain) not in np.abs(values[is_fitted]):
            is_fitted[j] = number_cost(plain) > math.log(
                abs(plain) / (_LUCK * max(reach, 2) * error + 1e-300)
            )
        if error > 0:
            direction = root[j] / error
            pull = root @ direction
            values[waiting] += pull[waiting] * (plain - values[j]) / error
            root = root - np.outer(pull, direction)
        values[j] = plain
    for k, at in zip(bent, values[count:], strict=True):
        terms[k] = terms[k].bent(at)
    for k, term in enumerate(terms):
        if term.knot and not is_bend(term):  # anywhere above the last value below it
            axis, at = fit.rows.sheet.rows(term.knot.axis), term.knot.at
            gap = at - axis[axis < at].max(initial=at - abs(at) - 1)
            terms[k] = term.bent(plainest(at - 0.499 * gap, 0.49901 * gap))
    owner = np.append(fit.owner, len(terms) + np.arange(len(bent))).astype(np.int64)
    fitted = int(np.count_nonzero(np.bincount(owner, is_fitted) > np.bincount(owner) / 3))
    return terms, np.where(unseen, np.nan, values)[:count], fitted


def within_tolerance(fit: Fit, terms: list[Term], numbers: Floats) -> Floats:
    """The numbers, each moved as far as it takes to bring the rows that it bears on within their
    tolerance, if that can be. Least squares leaves some just outside."""
    design, numbers = fit.with_terms(terms).design * fit.weights[:, None], numbers.copy()
    for j in range(len(numbers)):
        own = design[:, j] != 0
        off = (fit.y * fit.weights - design @ np.nan_to_num(numbers))[own]
        if np.abs(off).max(initial=0) > 1:
            ends = np.sort([(off - 1) / design[own, j], (off + 1) / design[own, j]], axis=0)
            low, high = ends[0].max(), ends[1].min()
            if low < high:
                numbers[j] = plainest(numbers[j] + (low + high) / 2, (high - low) / 2)
    return numbers


def plainest(value: float, within: float) -> float:
    """The number that is cheapest to state, of those no further than `within` from `value`."""
    if abs(value) <= within or not math.isfinite(value):
        return 0.0
    inverse = _shortest(1 / value, within / abs(value) / abs(value) / 2)
    fraction = Fraction(value).limit_denominator(12)
    # A reciprocal must save a whole digit, or every other long number would become one.
    options = {1 / inverse: DIGIT, _shortest(value, within): 0.0}
    if abs(fraction.numerator) < 10:
        options[float(fraction)] = 0.0
    near = [option for option in options if abs(option - value) <= within]
    return float(min(near, key=lambda n: number_cost(n) + options[n], default=value))


def _shortest(value: float, within: float) -> float:
    options = (float(f"{value:.{digits}e}") for digits in range(15))
    return next((plain for plain in options if abs(plain - value) <= within), value)
