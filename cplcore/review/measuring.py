"""Writing into a view how its rules fare on the analysed table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.kinds import kind_of
from cplcore.review.analysis import Split
from cplcore.review.evidence import Evidence
from cplcore.review.outcome import Outcome
from cplcore.review.variants import find_departures
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column
from cplcore.rules.rule import Rule

# A value is extreme if it is further outside the bulk of its column than that bulk is wide.
_BULK = 0.01
_COUNTED = ("checked", "misfits", "gaps", "zeros")
_MEASURED = 50_000  # rows, evenly spaced, that are enough to place the bulk


def measured(rules: Sequence[Rule], cells: Evaluator, labels: Ints) -> list[Rule]:
    """With `rows`, `typical_error`, `spread`, `usual` and `variant_of` brought up to date."""
    step = len(cells) // _MEASURED + 1
    names = dict.fromkeys(name for rule in rules for name in _amounts(rule, cells))
    few = {name: cells.numbers(Column(name))[::step] for name in names}
    bounds = {name: _usual(values[labels[::step] >= 0]) for name, values in few.items()}
    counted = []
    for rule in rules:
        usual = {name: span for name in _amounts(rule, cells) if (span := bounds[name])}
        # In the units of the column first solved for, so that solving changes no row's ranking.
        first = rule.as_fitted()
        spread = spread_of(few[first.left]) * rule.spread / first.spread
        own = (labels == rule.group) & (rule.verdict != "rejected")
        counted.append(replace(rule.measured(cells, own), spread=spread, usual=usual))
    none = np.zeros(len(cells), dtype=bool)  # only groups matter here
    departures = find_departures(counted, Evidence.of(counted, cells, labels, none, none))
    bases = {each.rule.id: each.base.id for each in departures if each.rule}
    return [replace(rule, variant_of=bases.get(rule.id)) for rule in counted]


def counts_of(outcome: Outcome) -> dict[str, int]:
    """What a `Split` keeps of an outcome."""
    gaps = outcome.labelling.covered & ~outcome.checked
    masks = (outcome.checked, outcome.misfits, gaps, outcome.zeros)
    return {name: int(mask.sum()) for name, mask in zip(_COUNTED, masks, strict=True)}


def with_counts(split: Split, counts: Mapping[str, Any]) -> Split:
    return replace(split, **{name: counts[name] for name in _COUNTED})


def spread_of(values: Floats) -> float:
    """The median distance from the median, of the values that have one."""
    values = values[~np.isnan(values)]
    away = np.abs(values - np.median(values)) if len(values) else values
    return float(np.median(away[away > 0])) if away.any() else 1.0


def _amounts(rule: Rule, cells: Evaluator) -> list[str]:
    """The columns of its equation that hold numbers."""
    plain = {rule.left, rule.as_fitted().left}
    return [n for n in rule.equation.columns if n in plain or kind_of(cells.table[n]) == "number"]


def _usual(values: Floats) -> tuple[float, float] | None:
    values = values[~np.isnan(values)]
    if not len(values):
        return None
    low = float(np.quantile(values, _BULK, method="higher"))
    high = float(np.quantile(values, 1 - _BULK, method="lower"))
    return (2 * low - high, 2 * high - low) if low < high else None
