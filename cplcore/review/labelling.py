"""Which group each row of a table belongs to, under one view's rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.assignment import Group, likeliest
from cplcore.linear.columns import numbers
from cplcore.review.conditions import all_hold
from cplcore.review.rules import Rule, groups_of
from cplcore.tables.kinds import column_named


@dataclass(frozen=True, eq=False)
class Labelling:
    labels: Ints
    """Each row's group; -1 for none."""
    shared: Mask
    """It also fits another group of the same rank."""
    covered: Mask
    """It passes the filters, and meets the conditions of some group."""
    checked: Mask
    """It also has the columns of an equation of such a group."""
    barred: Ints
    """For a covered row, a group whose equations it obeys but not their conditions; else -1."""


def label(rules: Sequence[Rule], table: pd.DataFrame, scope: Mask | None = None) -> Labelling:
    """A row goes to the likeliest group whose conditions it meets and whose gates it passes."""
    groups, rows = groups_of(rules), len(table)
    scope = np.ones(rows, dtype=bool) if scope is None else scope
    names = sorted({name for group in groups.values() for r in group for name in r.admission.coef})
    values = values_of(table, names)
    covered = np.zeros(rows, dtype=bool) if groups else scope.copy()
    checked, barred = covered.copy(), np.full(rows, -1)

    fits = {group[0].rank: np.zeros(rows, dtype=np.int16) for group in groups.values()}

    def scores() -> Iterator[Floats]:
        for number, group in groups.items():
            gates = tuple(rule.admission.gate(names) for rule in group)
            score = Group(gates, group[0].bonus).score(values)
            met = scope & all_hold((c for rule in group for c in rule.conditions), table)
            covered[met] = True
            checked[met & ~np.isnan(score)] = True
            barred[scope & ~met & (score > -np.inf)] = number
            fits[group[0].rank] += met & (score > -np.inf)
            yield np.where(met, score, np.nan)

    places, _ = likeliest(scores(), rows)
    labels = np.array([*groups, -1])[places]
    ranks = np.array([*(group[0].rank for group in groups.values()), 0])[places]
    shared = np.zeros(rows, dtype=bool)
    for rank, count in fits.items():
        shared |= (ranks == rank) & (count > 1)
    return Labelling(labels, shared, covered, checked, np.where(covered & (labels < 0), barred, -1))


def values_of(table: pd.DataFrame, names: Sequence[str]) -> Floats:
    """Those columns as an n x m array. One that is absent, or is not numbers, is named."""
    for name in names:
        if column_named(table, name).dtype not in ("bool", "boolean", "object"):
            column_named(table, name, "number")
    return numbers(table, pd.Index(names))


def residuals(rule: Rule, table: pd.DataFrame) -> Floats:
    """The left side less the right, in the left column's units; NaN at a gap."""
    return np.array([*rule.coef.values()]) @ values_of(table, [*rule.coef]) - rule.threshold


def rows_of(rule: Rule, table: pd.DataFrame, labels: Ints) -> Ints:
    """Positions of its group's rows, less those with a gap in its columns."""
    return np.flatnonzero((labels == rule.group) & ~np.isnan(residuals(rule, table)))


def errors_of(rule: Rule, table: pd.DataFrame, labels: Ints) -> Floats:
    """The absolute residuals of `rows_of`."""
    off = np.abs(residuals(rule, table)[labels == rule.group])
    return off[~np.isnan(off)]
