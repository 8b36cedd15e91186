"""Which other rows a column's formula may read: a neighbour, or all with the same key."""

from collections.abc import Sequence

import numpy as np

from cplcore.arrays import Floats
from cplcore.linear.formulas.fitting import USUAL, quantile
from cplcore.linear.formulas.sheet import Sheet, Walk
from cplcore.rules.expressions import Aggregate, Column, Expression

_ROWS = 256  # on which walks are compared
_RELATED = 0.5  # the correlation with a neighbour's cell that makes a walk worth taking
_CLEARLY = 0.7  # a less plain walk must leave at most this share of what a plainer one leaves
_MOVES = 0.3  # a column that differs on fewer of the neighbours is as good as the row's own
_FEWEST = 8  # rows for a correlation
_MOST_KEYS = 2
_SAME_TOTAL = 0.01  # of what they would by chance: how far the totals of shares may differ


def best_walks(sheet: Sheet) -> dict[Column, list[Walk]]:
    """For each column, the walks that tell clearly more about it than the plainer ones before."""
    rows = sheet.rows.where(np.arange(min(_ROWS, len(sheet.rows))))
    own = np.array([rows(column) for column in sheet.columns])
    standard, least = _standardised(own), np.full(len(own), 1 - _RELATED)
    found: dict[Column, list[Walk]] = {column: [] for column in sheet.columns}
    for walk in sheet.walks:
        other = sheet.beside(walk, rows.positions)
        moving = np.flatnonzero(
            (np.abs(own - other) > 0).sum(axis=1) >= _MOVES * np.isfinite(own - other).sum(axis=1)
        )
        other, change = other[moving], (own - other)[moving]
        features = _standardised(np.concatenate([other, change, change / np.abs(other)]))
        closeness = np.abs(_correlations(standard, features)).reshape(len(own), 3, len(moving))
        # A column goes with its own change whatever the order of the rows.
        closeness[moving, 1:, np.arange(len(moving))] = 0
        left = np.maximum(1 - closeness.max(axis=(1, 2), initial=0), 1e-3)
        for j in moving[left[moving] < least[moving]]:
            found[sheet.columns[j]].append(walk)
            least[j] = _CLEARLY * left[j]
    return {column: list(dict.fromkeys(own[:1] + own[-1:])) for column, own in found.items()}


def group_keys(left: Column, sheet: Sheet) -> list[Column]:
    """The keys that fix the left side, as they do a total; or its total, as that of shares."""
    others = [key for key in sheet.codes if key != left]
    fixing = [
        key for key in others if sheet.is_fixed_by(left, key) or _has_one_total(left, key, sheet)
    ]
    return sorted(fixing, key=lambda key: len(sheet.levels[key]))[:_MOST_KEYS]


def group_cells(keys: Sequence[Column], inputs: Sequence[Column], sheet: Sheet) -> list[Expression]:
    return [
        Aggregate(function, column, (key,))
        for key in keys
        for column in inputs
        if not sheet.is_fixed_by(column, key)
        for function in ("sum", "mean")
    ]


def _has_one_total(column: Column, key: Column, sheet: Sheet) -> bool:
    totals = sheet.totals(column, key)
    away = np.abs(totals - quantile(totals, 0.5))
    most = _SAME_TOTAL * sheet.cell(column).spread * np.sqrt(len(sheet.table) / len(totals))
    return (
        not sheet.cell(column).is_whole
        and np.mean(away < most) > USUAL
        and sheet.cell(column).distinct > len(totals)
    )


def _standardised(values: Floats) -> Floats:
    """Each row about its mean, with no value far out, and with 0 for a gap."""
    known = np.isfinite(values)
    ordered, count = np.sort(np.where(known, values, np.nan), axis=1), known.sum(axis=1)
    low, high = (
        np.take_along_axis(ordered, (share * (count[:, None] - 1)).astype(np.int64), axis=1)
        for share in (0.03, 0.97)
    )
    scaled = np.where(known & (high > low), (np.clip(values, low, high) - low) / (high - low), 0)
    return known * (scaled - scaled.sum(axis=1, keepdims=True) / np.maximum(count, 1)[:, None])


def _correlations(one: Floats, other: Floats) -> Floats:
    """Between their rows, each pair on the places where neither has a gap."""
    here, there = (one != 0) * 1.0, (other != 0).T * 1.0
    sizes = (one**2 @ there) * (here @ other.T**2)
    return (here @ there >= _FEWEST) * (one @ other.T) / np.sqrt(sizes + 1e-300)
