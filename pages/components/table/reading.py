"""Taking a table from the visitor, and showing how it was read.

Only bytes that the visitor sends are read here: never a path or an address that they type.
"""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
import streamlit as st

from cplcore.errors import InputError
from cplcore.tables import Reading, ReadOptions, Recipe, read
from cplcore.tables.limits import LIMITS, MAX_BYTES
from pages.components import state
from pages.components.controls import keep, kept
from pages.components.table.reading_options import options_form
from pages.components.text import code, notice

_NOTICES_IN_SIGHT = 4
_FORMATS = "CSV or other delimited text, xlsx, xls, ods, Parquet, Feather, JSON lines, Stata or SAS"


class _Unread(NamedTuple):
    """A file that could not be read, kept so that other options can be tried on it."""

    content: bytes
    name: str
    options: ReadOptions
    problem: str
    beside: str
    """Stands for the table that was loaded at the time. The message goes when that table does."""


def table_source(open_analysis: Callable[[bytes], None]) -> Reading | None:
    """The uploader and the box for pasted cells.

    Gives a Reading on the one run in which a new table arrives, and None on every other.
    A file that cannot be read gets a message here, so the table already loaded stays. A saved
    analysis goes to `open_analysis`.
    """
    with st.container(horizontal=True, vertical_alignment="bottom"):
        upload = st.file_uploader(
            "Upload a table, or a saved analysis",
            help=f"{_FORMATS}. Up to {LIMITS}.",
            max_upload_size=MAX_BYTES // 10**6,
            on_change=st.session_state.update,
            kwargs={"new-upload": True, "unread": None},
        )
        pasted = _pasted_cells()
    reading = None
    if st.session_state.pop("new-upload", False) and upload:
        if upload.name.lower().endswith(".cpl"):
            open_analysis(upload.getvalue())
        else:
            reading = _attempt(upload.getvalue(), upload.name, ReadOptions())
    elif pasted is not None:
        reading = _attempt(pasted.encode(errors="replace"), "Pasted cells", ReadOptions())
    return reading or _second_chance()


def _pasted_cells() -> str | None:
    with st.popover("Paste cells", icon=":material/content_paste:"), st.form("paste", border=False):
        text = st.text_area("Cells copied from a spreadsheet, with their column names", height=180)
        return text if st.form_submit_button("Use these cells", type="primary") else None


def _attempt(content: bytes, name: str, options: ReadOptions) -> Reading | None:
    st.session_state["unread"] = None
    try:
        with st.spinner("Reading the table"):
            return read(content, options, name)
    except InputError as error:
        st.session_state["unread"] = _Unread(content, name, options, str(error), state.key(""))
        return None


def _second_chance() -> Reading | None:
    unread: _Unread | None = st.session_state.get("unread")
    if unread is None or unread.beside != state.key(""):
        st.session_state["unread"] = None
        return None
    message, retry = st.empty(), st.empty()
    with retry.expander("Try reading it another way"):
        options = options_form("unread-options", unread.options, None)
    if options and (reading := _attempt(unread.content, unread.name, options)):
        retry.empty()
        return reading
    with message:
        notice(f"{unread.name} was not loaded. {st.session_state['unread'].problem}", "error")
    return None


def reading_report(reading: Reading, recipe: Recipe) -> tuple[Reading, Recipe]:
    """How the loaded table was read, with overrides, open questions and likely missing codes.

    Gives back the same two objects, or new ones if the visitor changed something: store those
    and rerun. Hold the search back while `reading.unsettled`.
    """
    answers = [_sheet_picker(reading), answer_to_questions(reading)]
    if not reading.unsettled:
        recipe = _missing_codes(reading, recipe)
    answers.append(_account(reading))
    options = next(filter(None, answers), reading.options)
    if options == reading.options:
        return reading, recipe
    try:
        with st.spinner("Reading the table again"):
            again = reading.again(options)
    except InputError as error:
        notice(f"{error} The table stays as it was read before.", "error")
        return reading, recipe
    return again, recipe.carried_over(reading.table, again.table)


def _sheet_picker(reading: Reading) -> ReadOptions | None:
    if len(reading.sheets) < 2:
        return None
    shown = reading.sheets.index(str(reading.used.sheet))
    sheet = st.selectbox("Sheet", reading.sheets, shown, width=300)
    return None if sheet == reading.used.sheet else ReadOptions(sheet=sheet)


def answer_to_questions(reading: Reading) -> ReadOptions | None:
    """Ask what the file leaves open. Gives the options to read it again with, once answered."""
    answer = None
    for question in reading.findings.questions:
        with st.container(horizontal=True, vertical_alignment="center"):
            notice(question.text, "warning")
            for value, meaning in question.choices.items():
                if st.button(f"It means {meaning}", key=f"answer-{question.option}-{value}"):
                    answer = question.answered(reading.options, value)
    return answer


def _missing_codes(reading: Reading, recipe: Recipe) -> Recipe:
    real = kept("real-values", ())
    settled = {*real, *(each.value for each in recipe.missing_codes)}
    for suspect, why in reading.suspected_codes.items():
        if suspect.value in settled:
            continue
        with st.container(horizontal=True, vertical_alignment="center"):
            notice(why, "warning")
            if st.button(f"Treat {suspect} as missing", type="primary"):
                recipe = recipe.adding(suspect)
            st.button(
                "It is a real value",
                key=f"real-{suspect}",
                on_click=keep,
                args=("real-values", (*real, suspect.value)),
            )
    if recipe.missing_codes:
        codes = " and ".join(map(code, recipe.missing_codes))
        st.caption(f"Treated as missing: {codes}. The Prepare page can undo this.")
    return recipe


def _account(reading: Reading) -> ReadOptions | None:
    notices = reading.notices
    if notices:
        with st.container(gap="xsmall"):
            for sentence in notices[:_NOTICES_IN_SIGHT]:
                notice(sentence)
    more = notices[_NOTICES_IN_SIGHT:]
    title = f"How the file was read{f' ({len(more):,} more notes)' if more else ''}"
    with st.expander(title, icon=":material/tune:"):
        st.text("\n".join([f"{reading.summary}.", *more]))
        if reading.corner is None:
            return None
        options = options_form("reading-options", reading.options, reading)
        _table("The file's first lines, as they are written", reading.corner)
        _table("Lines that were set aside", reading.findings.lines_set_aside())
        _table("Cells that became gaps", reading.findings.stray_cells())
    return options


def _table(title: str, table: pd.DataFrame) -> None:
    if len(table):
        st.caption(title)
        st.dataframe(table, height="content" if len(table) < 7 else 250, alt=title)
