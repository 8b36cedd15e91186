"""Showing a table's rows."""

from typing import Any

import pandas as pd
import streamlit as st

from cplcore.tables.kinds import columns_of

_TINY = 1e-4  # Streamlit shows four decimals, and only the first digit of anything smaller


def show_rows(table: pd.DataFrame, alt: str, **options: Any) -> None:
    """Gaps are blank, and dates have no time of day unless one of them needs it."""
    dates = {name: table[name].dropna() for name in columns_of(table, "date")}
    days = [name for name, column in dates.items() if column.eq(column.dt.normalize()).all()]
    formats = {name: st.column_config.DateColumn(format="YYYY-MM-DD") for name in days}
    sizes = table.select_dtypes("floating").abs().median().dropna()
    for name in sizes.index[sizes.between(0, _TINY, inclusive="neither")]:
        formats[name] = st.column_config.NumberColumn(format="scientific")
    st.dataframe(table, column_config=formats, placeholder="", alt=alt, **options)
