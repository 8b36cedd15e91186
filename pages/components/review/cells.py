"""Fixing cells: the suspects, what the user decides about each, and the corrected table."""

from functools import partial

import pandas as pd
import streamlit as st

from cplcore.export import suspects as exported
from cplcore.export.spreadsheet import safe_csv
from cplcore.review import Review
from cplcore.review.sharing import shared_columns
from cplcore.suspects import SURE
from pages.components import keeping, state, work
from pages.components.review.answers import answer_about_all
from pages.components.rows import show_marked, show_rows
from pages.components.text import code, counted

_AT_A_TIME = 6  # cards; the next ones follow as these are decided


def show(review: Review) -> None:
    found = answer_about_all("suspects", review, lambda _: review.suspects)
    if found is None:
        return
    table, waiting = review.reading.table, review.undecided(found)
    sure = waiting[waiting["chance"] >= SURE]
    with st.container(horizontal=True, vertical_alignment="center"):
        count = exported.count(waiting)
        title = (
            counted(count, "suspect cell")
            if count
            else "No suspect cell" + " left" * bool(len(found))
        )
        st.subheader(title, anchor=False, width="stretch")
        if len(sure) > 1:
            accept = work.action(Review.repaired, sure[["row", "column", "expected"]].to_numpy())
            st.button(f"Accept the {len(sure):,} clear repairs", on_click=accept)
        if len(found) or review.analysis.repairs:
            _downloads(review, found)
    if not len(found):
        st.caption("A cell is suspect when it breaks a formula that nearly all rows obey.")
    if len(waiting):
        st.caption("The largest differences come first. Your uploaded table is never changed.")
        for entry in waiting["entry"].unique()[:_AT_A_TIME]:
            _card(waiting[waiting["entry"] == entry], table)
        st.markdown("**Their rows**, with the cells marked")
        show_marked(shared_columns(review.analysis, table), waiting, "The rows with suspect cells")
    if review.analysis.repairs:
        with st.expander(f"Your decisions: {len(review.analysis.repairs):,}"):
            _decisions(review)


def _card(entry: pd.DataFrame, table: pd.DataFrame) -> None:
    row, column = entry["row"].iat[0], entry["column"].iat[0]
    key = f"{row}-{column}"
    with st.container(
        border=True,
        horizontal=True,
        vertical_alignment="center",
        key=f"suspect-{row}-{entry['entry'].iat[0]}",
    ):
        st.text(exported.sentence(entry, table), width="stretch")
        for name, expected in entry[["column", "expected"]].to_numpy():
            label = f"{code(name)} → {code(exported.cell(expected))}"
            st.button(
                "Accept" if entry["chance"].iat[0] >= SURE else label,
                key=f"repair-{key}-{name}",
                icon=":material/check:",
                on_click=work.action(Review.repaired, [(row, name, expected)]),
            )
        with st.popover("Type", key=f"typing-{key}"):
            chosen = st.selectbox("Cell", entry["column"], key=f"cell-{key}")
            field = state.key(f"value-{key}")
            st.text_input(
                "Its right value", key=field, on_change=partial(_typed, row, chosen, field)
            )
        dismiss = work.action(Review.repaired, [(row, column, None)])
        st.button("Dismiss", key=f"dismiss-{key}", type="tertiary", on_click=dismiss)


def _typed(row: int, column: str, field: str) -> None:
    if text := st.session_state[field].strip():
        work.change(lambda review: review.repaired([(row, column, text)]))


def _decisions(review: Review) -> None:
    log, repairs = exported.change_log(review), review.analysis.repairs
    picked = show_rows(log, "The log of changes", on_select="rerun", key=f"log-{hash(repairs)}")
    chosen = [repairs[place] for place in picked.selection.rows]
    undo = work.action(Review.without_repairs, chosen)
    st.button("Take back the selected ones", disabled=not chosen, on_click=undo)


def _downloads(review: Review, found: pd.DataFrame) -> None:
    listed = partial(exported.listed, found, review.reading.table)
    files: dict[str, tuple[str, keeping.Maker]] = {
        "Corrected table and log (xlsx)": (
            "-corrected.xlsx",
            partial(exported.corrected_workbook, review),
        ),
        "Table with the cells marked (xlsx)": (
            "-marked.xlsx",
            partial(exported.marked_workbook, review),
        ),
        "Corrected table (CSV)": (
            "-corrected.csv",
            lambda: safe_csv(exported.corrected_rows(review)),
        ),
        "Log of changes (CSV)": ("-changes.csv", lambda: safe_csv(exported.change_log(review))),
        "Suspect cells (CSV)": ("-suspects.csv", lambda: safe_csv(listed())),
    }
    with st.popover("Get the table", icon=":material/download:"):
        keeping.buttons(review.reading.name, keeping.within_limits(files, review))
