"""The parts that pages of results have in common: the heading, and tabs."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from cplcore.export import wording
from pages.components import state
from pages.components.text import code


def heading(title: str, caption: str = "") -> Any:
    """The page's title, and its `caption` or else the table's. Returns the place for buttons."""
    row = st.container(horizontal=True, vertical_alignment="center")
    with row.container(gap=None, key="heading"):
        st.title(title, anchor=False)
        if caption:
            st.caption(caption)
        elif data := state.current():
            about = f"**{data.title}**" if data.example else code(data.title)
            question = f" · {data.example.question}" if data.example else ""
            st.caption(f"{about} · {rows_in_use(data)}{question}")
    return row


def rows_in_use(data: state.Data) -> str:
    """In Markdown. With filters on, it says so."""
    rows, filters = wording.counted(len(data.reading.table), "row"), data.recipe.filters
    if not filters:
        return rows
    kept = f":orange[**{len(data.prepared.table):,} of {rows}**]"
    return f"{kept}, filtered by {', '.join(map(code, filters))}"


def lazy_tabs(name: str, tabs: Mapping[str, Callable[[], object]]) -> None:
    """Tabs by label, of which only the open one is drawn."""
    opened = st.tabs(list(tabs), key=f"{name}-tab", on_change="rerun")
    for tab, draw in zip(opened, tabs.values(), strict=True):
        if tab.open:
            with tab:
                draw()
