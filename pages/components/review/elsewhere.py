"""Taking the result away: files, and the rules for a spreadsheet, a database or a pipeline."""

import shlex
from functools import partial
from pathlib import PurePath

import streamlit as st

from cplcore.errors import InputError
from cplcore.export.formulas import as_formulas, paste_at
from cplcore.export.pipelines import as_dbt, as_pandera, dbt_tests
from cplcore.export.sql import DIALECTS, as_sql
from cplcore.review import Review
from pages.components import keeping, state
from pages.components.controls import pick
from pages.components.text import notice


def show(review: Review, view: int | None) -> None:
    with st.grid(2, min_column_width=300, gap="medium"):
        if view is not None:
            with st.container(gap="xsmall"):
                keeping.result_downloads(review, view)
        with st.container(gap="xsmall"):
            keeping.analysis_downloads(review, view)
    if view is None:
        return
    st.subheader("Use the rules elsewhere", anchor=False)
    parts = {
        "Command line": _command,
        "Spreadsheet": _formulas,
        "SQL": _sql,
        "dbt": _dbt,
        "pandera": _pandera,
    }
    options = {"label_visibility": "collapsed", "required": True}
    place = pick(st.segmented_control, "Where", list(parts), "review-elsewhere", **options)
    try:
        list(parts.values())[place](review, view)
    except InputError as error:
        notice(error, "warning")
    st.caption("Each checks every finding. A row's `group` is that of the chosen finding.")


def _command(review: Review, view: int) -> None:
    saved = shlex.quote(f"{PurePath(review.reading.name).stem}.cpl")
    st.markdown("Download the analysis, then check any file that has the same columns:")
    st.code(f"cpl check {saved} new.csv --output checked.csv --suspects suspects.csv", "sh")


def _formulas(review: Review, view: int) -> None:
    st.markdown(f"Paste this at cell **{paste_at(review)}**, and fill its second line down.")
    st.code(as_formulas(review.checking_against(view)), language=None)


def _sql(review: Review, view: int) -> None:
    dialect, table = _database("Table name")
    st.code(as_sql(review.checking_against(view).analysis, None, dialect, table), "sql", height=320)


def _dbt(review: Review, view: int) -> None:
    dialect, model = _database("Model name")
    count = len(dbt_tests(review.analysis, model, dialect))
    st.markdown(
        f"Unpack this in your dbt project. Each test returns the rows that fail it: {count} in all."
    )
    make = partial(as_dbt, review.analysis, model, dialect)
    keeping.button("dbt tests (zip)", review.reading.name, "-dbt.zip", make)


def _pandera(review: Review, view: int) -> None:
    module = as_pandera(review.analysis)
    st.markdown("Import `schema` from this module, and call `schema.validate(table, lazy=True)`.")
    keeping.button("pandera schema", review.reading.name, "_schema.py", lambda: module)


def _database(label: str) -> tuple[str, str]:
    with st.container(horizontal=True):
        dialect = st.selectbox(
            "Database",
            DIALECTS,
            format_func=DIALECTS.__getitem__,
            key="dialect",
            persist_state="session",
        )
        key = state.key("sql-table")
        return dialect, st.text_input(label, "my_table", key=key, persist_state="session")
