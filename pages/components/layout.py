"""The parts that pages of results have in common: the heading, a view's label, and tabs."""

from collections.abc import Callable, Mapping
from textwrap import shorten
from typing import Any

import streamlit as st

from cplcore.export import wording
from pages.components import state
from pages.components.text import code

_LABEL_WIDTH = 60  # characters of an equation that fit on a view's button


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
            st.caption(f"{about} · {wording.counted(len(data.prepared.table), 'row')}{question}")
    return row


def view_label(number: int, summary: str, lead: str) -> str:
    """`lead`, the view's first equation, may hold users' text."""
    return f"**View {number}** · {summary} {code(shorten(lead, _LABEL_WIDTH, placeholder=' …'))}"


def lazy_tabs(name: str, tabs: Mapping[str, Callable[[], object]]) -> None:
    """Tabs by label, of which only the open one is drawn."""
    opened = st.tabs(list(tabs), key=f"{name}-tab", on_change="rerun")
    for tab, draw in zip(opened, tabs.values(), strict=True):
        if tab.open:
            with tab:
                draw()
