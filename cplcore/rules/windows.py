"""Terms that read other rows: the previous or next one, and sums and means by key.

A table in batches takes two passes. The first gathers a `digest` of each batch, the little that
other batches may need of it. `resolved` then gives the values that no batch could work out alone.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cplcore.rules.expressions import Aggregate, Shifted, Window

# The rows that take part come as a DataFrame that is indexed by position in the whole table. It has
# the columns `value`, perhaps `order`, and one for each key.
_NOT_KEYS = ("value", "order", "count")


def values(window: Window, rows: pd.DataFrame, known: pd.Series | None = None) -> pd.Series:
    """The term on each of `rows`. They are a batch if `resolved` has made others' part `known`."""
    if known is None:
        return resolved(window, [rows.assign(count=rows["value"].notna())])
    outside = known.reindex(rows.index)
    if isinstance(window, Aggregate):
        return outside.groupby(_keys(rows)).transform("first")
    if window.order is not None:
        return outside
    edge = rows.groupby(_keys(rows)).cumcount(ascending=window.direction == "previous") == 0
    return outside.where(edge, _shifted(window, rows))


def links(window: Window, rows: pd.DataFrame) -> pd.Series:
    if isinstance(window, Aggregate):
        return rows.groupby(_keys(rows)).ngroup()
    return _shifted(window, rows.assign(value=rows.index)).fillna(-1)


def digest(window: Window, rows: pd.DataFrame) -> pd.DataFrame:
    """A row or two for each key; but every row, if they are to be sorted first."""
    groups = rows.groupby(_keys(rows))
    first = groups.cumcount() == 0
    if isinstance(window, Aggregate):
        by_key = groups["value"]
        return rows.assign(value=by_key.transform("sum"), count=by_key.transform("count"))[first]
    if window.order is not None:
        return rows
    return rows[first | (groups.cumcount(ascending=False) == 0)]


def resolved(window: Window, digests: Iterable[pd.DataFrame]) -> pd.Series:
    """The term by position, for the rows in the digests of all batches, which come in order."""
    rows = pd.concat(digests)
    if isinstance(window, Shifted):
        return _shifted(window, rows)
    groups = rows.groupby(_keys(rows))
    total, count = groups["value"].transform("sum"), groups["count"].transform("sum")
    return (total if window.function == "sum" else total / count).where(count > 0)


def _shifted(window: Shifted, rows: pd.DataFrame) -> pd.Series:
    ordered = rows if window.order is None else rows.sort_values("order", kind="stable")
    step = 1 if window.direction == "previous" else -1
    return ordered.groupby(_keys(ordered))["value"].shift(step).reindex(rows.index)


def _keys(rows: pd.DataFrame) -> list:
    keys = [rows[name] for name in rows.columns if name not in _NOT_KEYS]
    return keys or [np.zeros(len(rows), dtype=np.int8)]
