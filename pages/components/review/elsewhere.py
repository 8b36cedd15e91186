"""Using the equations outside the app: on the command line, in a spreadsheet, in SQL."""

import shlex
from pathlib import PurePath

import streamlit as st

from cplcore.errors import InputError
from cplcore.export.formulas import as_formulas, paste_at
from cplcore.export.sql import DIALECTS, as_sql
from cplcore.review import Review
from pages.components import state, work
from pages.components.text import notice


def show(review: Review, view: int) -> None:
    st.caption("Each of these checks every finding. A row's `group` is that of the view shown.")
    parts = {"Command line": _command, "Spreadsheet": _formulas, "SQL": _sql}
    for title, draw in parts.items():
        st.subheader(title, anchor=False)
        try:
            draw(review, view)
        except InputError as error:
            notice(error, "warning")


def _command(review: Review, view: int) -> None:
    saved = shlex.quote(f"{PurePath(review.reading.name).stem}.cpl")
    st.markdown("Download the analysis, then check any file that has the same columns:")
    st.code(f"cpl check {saved} new.csv --output checked.csv", "sh")
    if view != review.analysis.view:
        st.button("Make this the main view", on_click=work.action(Review.checking_against, view))


def _formulas(review: Review, view: int) -> None:
    st.markdown(f"Paste this at cell **{paste_at(review)}**, and fill its second line down.")
    st.code(as_formulas(review.checking_against(view)), language=None)


def _sql(review: Review, view: int) -> None:
    with st.container(horizontal=True):
        dialect = st.selectbox(
            "Database",
            DIALECTS,
            format_func=DIALECTS.__getitem__,
            key="dialect",
            persist_state="session",
        )
        table = st.text_input(
            "Table name", "my_table", key=state.key("sql-table"), persist_state="session"
        )
    st.code(as_sql(review.checking_against(view).analysis, None, dialect, table), "sql", height=320)
