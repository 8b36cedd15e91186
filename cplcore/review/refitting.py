"""Equations that the user asks for: fitted anew to given rows and columns, or typed in."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints
from cplcore.errors import InputError
from cplcore.linear.assignment import Gate
from cplcore.linear.columns import describe
from cplcore.linear.grouping import exactness
from cplcore.linear.lines import Fitter, Line
from cplcore.review.labelling import values_of
from cplcore.review.rules import Admission, Rule, new_rule
from cplcore.review.typed import Typed

# A band around a typed equation is its noise if it is this many nats fuller than the bands
# beside it, each of which is as wide.
_CLEAR = 12.0
# It must also hold this share of the three bands' rows, which the middle of a mere cloud does not.
_FULLER = 0.65
_WIDEST = 1.0  # in spreads of the left column; any table is within a wider band of any equation
_SCALES = 3.0  # standard deviations of the noise in a tolerance
_BAND_STEP = 2**0.25


def refitted(
    table: pd.DataFrame, prices: Floats | None, names: Sequence[str], rows: Ints, whole: bool
) -> Rule:
    """The CPL fit of `names[0]` in the other `names` on `rows`.

    With `whole` it is wide enough to keep them all. Otherwise, if most lie in a clear band around
    it, the rest are let go: a rule stretched to hold them would take in other groups' rows too.
    """
    fitter, cols = _fitter(table, prices, names)
    rows = rows[~np.isnan(fitter.columns.values[:, rows]).any(axis=0)]
    if np.count_nonzero(fitter.prices[rows]) <= len(names):
        raise InputError("There are too few rows with all of these columns to fit an equation.")
    line = fitter.line(cols, rows)
    distance = np.abs(line.on(fitter.columns, rows))
    widest = float(distance.max()) + line.dust(fitter.columns)
    band = widest if whole else min(_band(np.sort(distance), line, fitter), widest)
    band = band if band >= np.median(distance) else widest
    exact = exactness(line, distance[distance <= band], fitter, np.zeros(3))
    tolerance, exact_to = exact or (band, None)
    return replace(_rule(line, fitter, tolerance, exact_to), origin="edited")


def typed_rule(typed: Typed, table: pd.DataFrame, meets: Ints) -> Rule:
    """Unless a tolerance was typed, it is measured on the rows `meets`, which meet its conditions.

    It is the columns' rounding if that holds a crowd of rows, else the first band that does.
    """
    values = values_of(table, list(typed.coef))
    if idle := [n for n, v in zip(typed.coef, values, strict=True) if np.isnan(v).all()]:
        raise InputError(f"The column {idle[0]!r} is empty.")
    fitter, cols = _fitter(table, None, list(typed.coef))
    line = Line(cols, np.array([*typed.coef.values()]), typed.threshold)
    distance = np.abs(line.on(fitter.columns, meets))
    distance = np.sort(distance[~np.isnan(distance)])
    if typed.within is None:
        tolerance = _band(distance, line, fitter)
    else:
        tolerance = typed.within + line.dust(fitter.columns)
    exact = exactness(line, distance[distance <= tolerance], fitter, np.zeros(3))
    rule = _rule(line, fitter, tolerance, exact[1] if exact and tolerance <= exact[0] else None)
    return replace(rule, coef=typed.coef, origin="typed", conditions=typed.conditions)


def _band(distance: Floats, line: Line, fitter: Fitter) -> float:
    """`distance` is sorted."""
    errors = line.rounding_errors(fitter.columns)
    widest = _WIDEST * fitter.columns.spread[line.cols[0]]
    steps = max(math.log(widest / errors[-1], _BAND_STEP), 0)
    widths = np.append(errors, errors[-1] * _BAND_STEP ** np.arange(1, steps))
    inside = np.searchsorted(distance, widths, "right")
    beside = np.searchsorted(distance, 3 * widths, "right") - inside
    share = inside / np.maximum(inside + beside, 1)
    with np.errstate(all="ignore"):
        clear = inside * np.log(3 * share) + np.nan_to_num(beside * np.log(1.5 * (1 - share)))
    clear = np.where(share > _FULLER, clear, 0.0)
    best = 0
    for k in range(len(widths)):
        best = k if clear[k] > clear[best] else best
        # The first clear band wins, once a band twice as wide has not done much better.
        if clear[best] >= _CLEAR and widths[k] >= 2 * widths[max(best, 2)]:
            break
    return float(widths[best] if clear[best] >= _CLEAR else errors[0])


def _fitter(
    table: pd.DataFrame, prices: Floats | None, names: Sequence[str]
) -> tuple[Fitter, Ints]:
    prices = np.ones(len(table)) if prices is None else prices
    columns = describe(table[[name for name in table if name in names]], prices > 0, None, {})
    if still := [name for name in names if name not in columns.names]:
        raise InputError(f"The column {still[0]!r} does not vary. Write its value in its place.")
    return Fitter(columns, prices), columns.names.get_indexer(names)


def _rule(line: Line, fitter: Fitter, tolerance: float, exact_to: float | None) -> Rule:
    """Where rules overlap, a thin one prevails over a thick, and a near one over a far."""
    columns = fitter.columns
    gate = Gate(line, tolerance, height=-math.log(2 * tolerance / columns.spread[line.cols[0]]))
    if exact_to is None:
        gate = replace(gate, scale=tolerance / _SCALES, tail=0.0)
    dependency = line.dependency(columns, tolerance, line.cols[:0])
    return new_rule(replace(dependency, exact_to=exact_to), Admission.of(gate, columns.names))
