"""Opening a saved analysis, and asking for its table if it comes without one."""

from dataclasses import replace
from typing import NamedTuple

import streamlit as st

from cplcore.errors import InputError
from cplcore.review import Analysis, Review
from cplcore.review.analysis import table_hash
from cplcore.review.rereading import read_like, read_same
from cplcore.tables import EXAMPLES, Example, Reading
from pages.components import state, work
from pages.components.review import new_file
from pages.components.text import code, counted, notice


class Waiting(NamedTuple):
    analysis: Analysis
    id: str | None


def waiting() -> Waiting | None:
    return st.session_state.get("waiting")


def open_analysis(analysis: Analysis, reading: Reading | None, id: str | None = None) -> None:
    """If the table is neither given, nor loaded already, nor an example, `waiting` holds it."""
    example, data = _example_of(analysis), state.current()
    if example is not None:
        reading = example.read()
    elif reading is None and data and table_hash(data.reading.table) in analysis.source.hashes:
        reading = data.reading
    if reading is not None:
        work.reopen(Review.reopened(analysis, reading), id, example)
    st.session_state["waiting"] = Waiting(analysis, id) if reading is None else None


def ask_for_table(analysis: Analysis, id: str | None) -> None:
    """The whole page, for as long as an analysis is `waiting`."""
    source = analysis.source
    st.title("This analysis needs its table", anchor=False)
    st.markdown(
        f"It holds {counted(len(analysis.rules), 'equation')}, with their verdicts and notes, but "
        f"not the {counted(source.rows, 'row')} of {code(source.name)}."
    )
    with st.grid(2, min_column_width=340):
        with st.card("Go on with the review"):
            upload = st.file_uploader("Upload that table again")
            if upload is not None:
                _take(analysis, id, upload.getvalue(), upload.name)
        if analysis.rules:
            with st.card("Or only check a new file"):
                new_file.check(analysis)
    st.button("Close this analysis", on_click=_close)


def _close() -> None:
    st.session_state["waiting"] = None


def _take(analysis: Analysis, id: str | None, content: bytes, name: str) -> None:
    try:
        if reading := read_same(analysis, content, name):
            open_analysis(analysis, reading, id)
            st.rerun()
        notice(f"{name} is not the table that was analysed: its cells differ.", "warning")
        if st.button("Use it all the same", help="Equations that you have touched go along."):
            reading = read_like(analysis, content, None, name)
            review = Review.continued(analysis, reading, analysis.recipe)
            open_analysis(replace(review.analysis, runs=()), reading)
            st.rerun()
    except InputError as error:
        notice(f"{name} cannot be used. {error}", "error")


def _example_of(analysis: Analysis) -> Example | None:
    example = EXAMPLES.get(analysis.source.name.removesuffix(".csv"))
    same = example is not None and table_hash(example.read().table) in analysis.source.hashes
    return example if same else None
