"""CSV that is safe to open in a spreadsheet: users' text never becomes a formula."""

import csv

import pandas as pd
from numpy.typing import ArrayLike

_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"


def with_columns(table: pd.DataFrame, **columns: ArrayLike) -> pd.DataFrame:
    """`table` and then `columns`. One of the table's own that has such a name gains a `_`."""
    renamed = {}
    for name in columns.keys() & set(table.columns):
        renamed[name] = f"{name}_"
        while renamed[name] in table.columns:
            renamed[name] += "_"
    return table.rename(columns=renamed).assign(**columns)


def safe_csv(table: pd.DataFrame) -> bytes:
    """`table` as CSV, with its index if that has a name.

    Text that a spreadsheet would compute gets a leading apostrophe. The byte-order mark is what
    tells Excel that the file is UTF-8.
    """
    if table.index.name is not None:
        table = table.reset_index(allow_duplicates=True)
    cells = pd.concat([_defused(column) for _, column in table.items()], axis=1)
    header = _defused(pd.Series(table.columns.map(str))).tolist()
    text = cells.to_csv(index=False, header=header, quoting=csv.QUOTE_NONNUMERIC)
    return text.encode("utf-8-sig")


def _defused(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufMm":
        return column
    return column.astype("str").str.replace(_FORMULA_START, r"'\1", regex=True)
