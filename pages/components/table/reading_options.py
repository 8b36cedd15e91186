"""The form that overrides each choice made in reading a file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from cplcore.errors import InputError
from cplcore.tables import Reading, ReadOptions
from cplcore.tables.options import DATE_ORDERS, DECIMAL_MARKS, SEPARATORS
from pages.components.text import notice

_ENCODINGS = {
    "Unicode (UTF-8)": "utf-8",
    "Unicode (UTF-16)": "utf-16",
    "Western European": "windows-1252",
    "Central European": "windows-1250",
    "Cyrillic": "windows-1251",
    "Greek": "windows-1253",
    "Turkish": "windows-1254",
    "Hebrew": "windows-1255",
    "Arabic": "windows-1256",
    "Baltic": "windows-1257",
    "Japanese": "cp932",
    "Chinese, simplified": "gb18030",
    "Chinese, traditional": "cp950",
    "Korean": "cp949",
    "Mac, Western": "mac-roman",
}
_CHOICES = {
    "separator": ("Separator", SEPARATORS),
    "encoding": ("Encoding", _ENCODINGS),
    "decimal": ("Decimal mark", DECIMAL_MARKS),
    "dates": ("Dates", {order.replace("-", " "): order for order in DATE_ORDERS}),
}
_TEXT_ONLY = ("separator", "encoding")
_LINES = {
    "header": ("Line of the column names", 0, "0 if the file has none."),
    "first_line": ("First line of data", 1, None),
    "last_line": ("Last line of data", 1, "No row up to it is taken for a note or a total."),
}


def options_form(key: str, given: ReadOptions, reading: Reading | None) -> ReadOptions | None:
    """The options, once they are submitted. `reading` is None if the file could not be read."""
    used = reading.used if reading else given
    is_text = reading is None or reading.format == "text"
    chosen: dict[str, Any] = {}
    with st.form(key, border=False):
        with st.container(horizontal=True):
            for name, (label, choices) in _CHOICES.items():
                if is_text or name not in _TEXT_ONLY:
                    chosen[name] = _choice(
                        label, choices, getattr(given, name), getattr(used, name)
                    )
        with st.container(horizontal=True):
            for name, (label, least, hint) in _LINES.items():
                chosen[name] = st.number_input(
                    label,
                    min_value=least,
                    value=getattr(given, name),
                    placeholder=_automatic(getattr(used, name)),
                    help=hint,
                )
        if reading:
            chosen |= _column_types(given, list(reading.table.columns))
        with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
            submitted = st.form_submit_button("Read again", icon=":material/refresh:")
            chosen["keep_totals"] = st.checkbox(
                "Keep rows that total the others", given.keep_totals
            )
    try:
        return replace(given, **chosen) if submitted else None
    except InputError as error:
        notice(error, "error")
        return None


def _automatic(found: object) -> str:
    return "Automatic" if found is None else f"Automatic: {found}"


def _choice(label: str, choices: Mapping[str, str], given: str | None, used: str | None) -> Any:
    words = {value: word for word, value in choices.items()}
    return st.selectbox(
        label,
        [None, *words],
        index=list(words).index(given) + 1 if given in words else 0,
        format_func=lambda value: (
            words.get(value) or _automatic(None if given or not used else words.get(used, used))
        ),
    )


def _column_types(given: ReadOptions, names: list[str]) -> dict[str, list[str]]:
    labels = {"text_columns": "Read as text", "number_columns": "Read as numbers"}
    with st.container(horizontal=True):
        return {
            option: st.multiselect(label, names, getattr(given, option), placeholder="Automatic")
            for option, label in labels.items()
        }
