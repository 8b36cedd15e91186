"""Writing into a view's rules how they fare on the analysed table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints
from cplcore.review.evidence import Evidence
from cplcore.review.labelling import errors_of, values_of
from cplcore.review.rules import Rule
from cplcore.review.variants import find_departures

# A value is extreme if it is further outside the bulk of its column than that bulk is wide.
_BULK = 0.01
_MEASURED = 50_000  # rows, evenly spaced, that are enough to place the bulk


def measured(rules: Sequence[Rule], table: pd.DataFrame, labels: Ints) -> list[Rule]:
    """With `rows`, `typical_error`, `spread`, `usual` and `variant_of` brought up to date."""
    step = len(table) // _MEASURED + 1
    names = list(dict.fromkeys(name for rule in rules for name in rule.coef))
    few = dict(zip(names, values_of(table.iloc[::step], names), strict=True))
    bounds = {name: _usual(values[labels[::step] >= 0]) for name, values in few.items()}
    spreads = {name: _spread(values) for name, values in few.items()}
    counted = []
    for rule in rules:
        errors = errors_of(rule, table, labels) if rule.verdict != "rejected" else np.zeros(0)
        error = float(errors.mean()) if len(errors) else 0.0
        usual = {name: span for name in rule.coef if (span := bounds[name])}
        # In the units of the column first solved for, so that solving changes no row's ranking.
        first = rule.as_found().left
        spread = spreads[first] * abs(rule.coef[first])
        counted.append(
            replace(rule, rows=len(errors), typical_error=error, spread=spread, usual=usual)
        )
    none = np.zeros(len(table), dtype=bool)  # only groups matter here
    departures = find_departures(counted, Evidence.of(counted, table, labels, none, none))
    bases = {each.rule.id: each.base.id for each in departures if each.rule}
    return [replace(rule, variant_of=bases.get(rule.id)) for rule in counted]


def _usual(values: Floats) -> tuple[float, float] | None:
    values = values[~np.isnan(values)]
    if not len(values):
        return None
    low = float(np.quantile(values, _BULK, method="higher"))
    high = float(np.quantile(values, 1 - _BULK, method="lower"))
    return (2 * low - high, 2 * high - low) if low < high else None


def _spread(values: Floats) -> float:
    """The median distance from the median, of the values that have one."""
    values = values[~np.isnan(values)]
    away = np.abs(values - np.median(values)) if len(values) else values
    return float(np.median(away[away > 0])) if away.any() else 1.0
