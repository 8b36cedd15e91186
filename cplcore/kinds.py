"""What a column holds: numbers, dates, times of day, or text."""

from difflib import get_close_matches
from typing import Literal

import pandas as pd
import pyarrow as pa

from cplcore.errors import InputError

Kind = Literal["number", "date", "time", "text"]
TIME_OF_DAY = pd.ArrowDtype(pa.time64("us"))


def kind_of(column: pd.Series) -> Kind:
    if column.dtype.kind in "iuf":
        return "number"
    if column.dtype.kind == "M":
        return "date"
    return "time" if column.dtype == TIME_OF_DAY else "text"


def gaps_as(column: pd.Series, kind: Kind) -> pd.Series:
    """A column of nothing but gaps shows no kind of its own, and takes this one."""
    if column.notna().any():
        return column
    dtype = {"number": "float64", "date": "datetime64[us]", "time": TIME_OF_DAY, "text": "str"}
    return pd.Series(None, column.index, dtype[kind], column.name)


def since_midnight(times: pd.Series) -> pd.Series:
    """Times of day as lengths of time, with which one can reckon."""
    lengths = pa.array(times).cast(pa.int64()).cast(pa.duration("us"))
    return pd.Series(lengths.to_numpy(zero_copy_only=False), times.index, name=times.name)


def columns_of(table: pd.DataFrame, kind: Kind) -> list[str]:
    return [name for name, column in table.items() if kind_of(column) == kind]


def column_named(table: pd.DataFrame, name: str, kind: Kind | None = None) -> pd.Series:
    """A column that the user asked for, which must exist and, if one is given, be of `kind`."""
    if name not in table.columns:
        close = get_close_matches(str(name), map(str, table.columns), n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(f"The table has no column {name!r}.{hint}")
    found = kind_of(table[name])
    if kind not in (None, found):
        held = "text" if found == "text" else f"{found}s"
        raise InputError(f"The column {name!r} holds {held}, but {kind}s are needed here.")
    return table[name]
