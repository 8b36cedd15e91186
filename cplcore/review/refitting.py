"""Equations that the user asks for: fitted anew to given rows and terms, or typed in."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints
from cplcore.errors import InputError
from cplcore.linear.columns import describe
from cplcore.linear.lines import Fitter
from cplcore.review.measuring import spread_of
from cplcore.rules.equation import Equation
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Expression
from cplcore.rules.parser import Typed
from cplcore.rules.rounding import explaining, roundings
from cplcore.rules.rule import Likelihood, Rule
from cplcore.rules.tolerance import Tolerance

# A band around a typed equation is its noise if it is this many nats fuller than the bands
# beside it, each of which is as wide.
_CLEAR = 12.0
# It must also hold this share of the three bands' rows, which the middle of a mere cloud does not.
_FULLER = 0.65
# A wider tolerance than the result's rounding must be this many times clearer. Rounded inputs put
# far more rows off their result than a few slips of a cent do.
_CLEARER = 1.2
_WIDEST = 1.2  # in spreads of the left side; any table is within a wider band of any equation
_BAND_STEP = 2**0.25
_MOST_BANDS = 200
_ROOM = 1 + 1e-9  # so that the furthest row is within a band in any engine's arithmetic


def refitted(
    cells: Evaluator, prices: Floats | None, terms: Sequence[Expression], rows: Ints, whole: bool
) -> Rule:
    """The CPL fit of `terms[0]` in the other `terms` on `rows`.

    With `whole` it is wide enough to keep them all. Otherwise, if most lie in a clear band around
    it, the rest are let go: a rule stretched to hold them would take in other groups' rows too.
    """
    prices = np.ones(len(cells)) if prices is None else prices
    values = pd.DataFrame({term.key: cells.numbers(term) for term in terms}, copy=False)
    columns = describe(values, prices > 0, None, {})
    if still := [name for name in values if name not in columns.names]:
        raise InputError(f"{still[0]!r} does not vary. Write its value in its place.")
    rows = rows[~np.isnan(columns.values[:, rows]).any(axis=0)]
    if np.count_nonzero(prices[rows]) <= len(terms):
        raise InputError("There are too few rows with all of these columns to fit an equation.")
    line = Fitter(columns, prices).line(columns.names.get_indexer(values.columns), rows)
    coef = {term: value for term, value in zip(terms, line.coef.tolist(), strict=True) if value}
    equation = Equation.from_coef(coef, line.threshold)
    rule = _in_band(equation, cells, rows)
    if rule.obeyed(cells)[rows].mean() < (1 if whole else 0.5):
        rule = _holding(equation, cells, rows)
    return replace(_with_likelihood(rule, cells, rows), origin="edited")


def typed_rule(typed: Typed, cells: Evaluator) -> Rule:
    """Unless a tolerance was typed, it is measured on the rows that meet the condition.

    It is the columns' rounding if that holds a crowd of rows, else the first band that does.
    """
    equation, meets = typed.equation, np.flatnonzero(cells.holds(typed.where))
    if empty := [term for term in equation.terms if np.isnan(cells.numbers(term)).all()]:
        raise InputError(f"{empty[0].key!r} has no value on any row.")
    if typed.within is None:
        rule = _in_band(equation, cells, meets)
    else:
        rule = _within(equation, typed.within, cells, meets)
    return replace(_with_likelihood(rule, cells, meets), origin="typed", where=typed.where)


def _within(equation: Equation, within: float, cells: Evaluator, rows: Ints) -> Rule:
    """It is exact if it lets in nothing that the result's rounding would not."""
    plain, result, *_ = roundings(equation, cells)
    rule = Rule(equation, replace(plain.tolerance, within=within))
    found = explaining(equation, cells, rows[rule.obeyed(cells)[rows]])
    if found is None:
        return rule
    widths = (cells.numbers(each.tolerance.of(equation))[rows] for each in (found, result))
    widest = max(np.fmax.reduce(each, initial=0) for each in widths)
    return replace(rule, exact_to=found.exact_to) if within <= widest else rule


def _holding(equation: Equation, cells: Evaluator, rows: Ints) -> Rule:
    """Just wide enough for all of `rows`."""
    if found := explaining(equation, cells, rows):
        return Rule(equation, found.tolerance, exact_to=found.exact_to)
    return Rule(equation, Tolerance(_ROOM * np.abs(cells.numbers(equation.difference)[rows]).max()))


def _in_band(equation: Equation, cells: Evaluator, rows: Ints) -> Rule:
    rows = rows[~np.isnan(cells.numbers(equation.difference)[rows])]
    distance = np.abs(cells.numbers(equation.difference)[rows])
    exact = [
        Rule(equation, each.tolerance, exact_to=each.exact_to)
        for each in roundings(equation, cells)
    ]
    allowed = np.array([cells.numbers(rule.allowed)[rows] for rule in exact])
    clear = _clearness((distance <= allowed).sum(axis=1), (distance <= 3 * allowed).sum(axis=1))
    best = int(clear[1] > clear[0])
    for place in range(2, len(exact)):
        best = place if clear[place] > _CLEARER * clear[best] else best
    widest = _WIDEST * spread_of(cells.numbers(equation.left))
    finest = max(float(np.median(allowed[1])) if len(rows) else 0.0, 1e-12 * widest)
    count = min(max(math.log(widest / finest, _BAND_STEP), 0), _MOST_BANDS)
    widths, ordered = finest * _BAND_STEP ** np.arange(1, count), np.sort(distance)
    bands = _clearness(*(np.searchsorted(ordered, k * widths, "right") for k in (1, 3)))
    rule, most, reach = exact[best], clear[best], finest
    for width, score in zip(widths.tolist(), bands, strict=True):
        # The first clear band wins, once a band twice as wide has not done much better.
        if most >= _CLEAR and width > 2 * reach:
            break
        if score > most * (1 if rule.exact_to is None else _CLEARER):
            rule, most, reach = Rule(equation, Tolerance(width)), score, width
    if most >= _CLEAR:
        return rule
    return (
        exact[0] if (distance <= allowed[0]).sum() == (distance <= allowed[1]).sum() else exact[1]
    )


@np.errstate(all="ignore")
def _clearness(inside: Ints, within_three: Ints) -> Floats:
    """In nats: how much fuller each band is than the two beside it."""
    beside, share = within_three - inside, inside / np.maximum(within_three, 1)
    clear = inside * np.log(3 * share) + np.nan_to_num(beside * np.log(1.5 * (1 - share)))
    return np.where(share > _FULLER, clear, 0.0)


def _with_likelihood(rule: Rule, cells: Evaluator, rows: Ints) -> Rule:
    rule = rule.measured(cells, rows[rule.obeyed(cells)[rows]])
    spread = spread_of(cells.numbers(rule.equation.left))
    reach = rule.reach or 1e-12 * spread
    return replace(rule, likelihood=Likelihood.within(reach, spread, rule.exact_to is not None))
