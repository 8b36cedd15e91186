"""Each column at a glance: what it holds, how many gaps it has, and how its values are spread."""

from datetime import time
from typing import Any

import numpy as np
import pandas as pd

from cplcore.kinds import kind_of, since_midnight
from cplcore.tables.roles import reasons_to_describe

_BARS = 24  # so that times of day get a bar an hour
_SAMPLE = 20_000  # rows: more would not change a histogram this small


def overview(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each column: its `kind`, `gaps`, `histogram` and `values` in words.

    `reason` says why a column is not searched at first, and is empty if it is.
    """
    reasons = reasons_to_describe(table)
    sample = table.sample(_SAMPLE, random_state=0) if len(table) > _SAMPLE else table
    rows = [
        {
            "kind": kind_of(column),
            "gaps": len(column) - column.count(),
            "histogram": histogram(sample[name], _BARS).tolist(),
            "values": _in_words(column),
            "reason": reasons.get(name, ""),
        }
        for name, column in table.items()
    ]
    return pd.DataFrame(rows, index=table.columns)


def histogram(column: pd.Series, bars: int) -> pd.Series:
    """Counts of rows: by the middle of each equal stretch of values, or by commonest text.

    Times of day are given in hours.
    """
    values = column.dropna()
    if kind_of(column) == "text" or values.empty:
        return values.value_counts().head(bars)
    if kind_of(column) == "time":
        values = since_midnight(values) / pd.Timedelta(hours=1)
    low, span = values.min(), values.max() - values.min()
    if low == values.max():
        return pd.Series([len(values)], [low])
    if (
        values.dtype.kind in "iu"
    ):  # each bar takes equally many whole numbers, or it would be a comb
        width = span // bars + 1
        counts = np.bincount(((values - low) // width).astype(int))
        return pd.Series(counts, low + np.arange(len(counts)) * width + (width - 1) / 2)
    counts, _ = np.histogram((values - low) / span, bars, (0, 1))
    return pd.Series(counts, [low + span * ((bar + 0.5) / bars) for bar in range(bars)])


def _in_words(column: pd.Series) -> str:
    if not column.count():
        return ""
    if kind_of(column) != "text":
        low, high = _short(column.min()), _short(column.max())
        return f"always {low}" if column.min() == column.max() else f"{low} to {high}"
    distinct = column.dropna().unique()
    if len(distinct) <= 3:
        return ", ".join(map(str, distinct))
    return f"{len(distinct):,} values, such as {distinct[0]}"


def _short(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, time):
        return f"{value:%H:%M}"
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:.5g}"
