"""Showing users' text as text.

Streamlit reads labels, captions, alerts and radio options as Markdown, and fetches the images that
they link. Pass users' text through `code` there, or show it with `notice`, `st.text`, `st.code`,
`st.dataframe` or as the options of a select box.
"""

import re
from html import escape
from typing import Literal

import streamlit as st

from cplcore.export.wording import counted

__all__ = ["Kind", "code", "counted", "notice"]

Kind = Literal["info", "success", "warning", "error"]


def code(text: object) -> str:
    """A Markdown code span that shows `text` as it is."""
    line = " ".join(str(text).splitlines())
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"


def notice(sentence: object, kind: Kind = "info") -> None:
    """A tinted box for a sentence that may hold users' text, such as an `InputError`."""
    role = "alert" if kind == "error" else "note"
    st.html(f'<div class="cpl-notice cpl-{kind}" role="{role}">{escape(str(sentence))}</div>')
