"""Showing a table's rows."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from cplcore.arrays import Ints
from cplcore.export.spreadsheet import with_columns
from cplcore.export.suspects import cell
from cplcore.kinds import columns_of
from cplcore.review.checking import Checked
from cplcore.review.outcome import Outcome

ROWS_SHOWN = 1000  # more than anyone reads on a page; the download has them all
_MARKED_ROWS, _MOST_STYLED = 200, 50_000  # rows, and cells: styles are sent one by one
_MARK = "background-color: #ffe08a; color: #18212f"
_TINY = 1e-4  # Streamlit shows four decimals, and only the first digit of anything smaller


def show_rows(table: pd.DataFrame, alt: str, **options: Any) -> Any:
    """Gaps are blank, and dates have no time of day unless one of them needs it."""
    return st.dataframe(table, column_config=_formats(table), placeholder="", alt=alt, **options)


def _formats(table: pd.DataFrame) -> dict[str, Any]:
    dates = {name: table[name].dropna() for name in columns_of(table, "date")}
    days = [name for name, column in dates.items() if column.eq(column.dt.normalize()).all()]
    formats = {name: st.column_config.DateColumn(format="YYYY-MM-DD") for name in days}
    sizes = table.select_dtypes("floating").abs().median().dropna()
    for name in sizes.index[sizes.between(0, _TINY, inclusive="neither")]:
        formats[name] = st.column_config.NumberColumn(format="scientific")
    return formats


def show_marked(table: pd.DataFrame, suspects: pd.DataFrame, alt: str) -> None:
    """The rows of `suspects`, with those cells highlighted and their columns first."""
    rows = suspects["row"].unique()[: min(_MARKED_ROWS, _MOST_STYLED // table.shape[1])]
    first = [name for name in table.columns if name in set(suspects["column"])]
    shown = table.iloc[rows][[*first, *table.columns.drop(first)]]
    marks = np.full(shown.shape, "", dtype=object)
    places = (
        pd.Index(rows).get_indexer(suspects["row"]),
        shown.columns.get_indexer(suspects["column"]),
    )
    found = (places[0] >= 0) & (places[1] >= 0)
    marks[places[0][found], places[1][found]] = _MARK
    styled = shown.style.apply(lambda _: marks, axis=None)
    styled = styled.format(cell, subset=columns_of(shown, "number"), na_rep="")
    st.dataframe(styled, column_config=_formats(shown), placeholder="", alt=alt)
    if len(rows) < suspects["row"].nunique():
        st.caption(f"These are the first {len(rows):,}. The downloads have them all.")


def show_misfits(outcome: Outcome | Checked, rows: Ints, alt: str) -> None:
    """Rows by position: what each is off by, then the equations' columns, then the others."""
    table, found = outcome.table.iloc[rows[:ROWS_SHOWN]], outcome.rows.iloc[rows[:ROWS_SHOWN]]
    used = dict.fromkeys(name for rule in outcome.rules for name in rule.columns if name in table)
    added: dict[str, Any] = {
        "off by": found["residual"].to_numpy(),
        "expected": found["expected"].to_numpy(),
        "nearest rule": found["equation"].to_numpy(),
        "flag": found["flag"].to_numpy(),
    }
    shown = with_columns(table[[*used, *table.columns.drop(list(used))]], **added)
    show_rows(shown[[*added, *shown.columns.drop(list(added))]], alt)
    if len(rows) > ROWS_SHOWN:
        st.caption(f"These are the first {ROWS_SHOWN:,}. The download has every row.")
