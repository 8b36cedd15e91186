"""Undoing, downloading and deleting a review. Files are made only when they are asked for."""

from collections.abc import Callable, Mapping
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
import streamlit as st

from cplcore.export import checks
from cplcore.export.report import as_html
from cplcore.export.rules import as_json
from cplcore.export.script import as_script
from cplcore.export.spreadsheet import safe_csv, safe_xlsx
from cplcore.review import Review
from cplcore.review.file import dumps
from cplcore.review.sharing import why_not_embeddable
from pages.components import work
from pages.components.text import counted, notice

_XLSX_ROWS = 200_000  # a larger workbook takes minutes to write, and CSV serves as well
_STATUS_WIDTH = 150  # pixels, the same for each status, so that no button moves under the pointer

Maker = Callable[[], str | bytes]
Files = Mapping[str, tuple[str, Maker]]
"""By label: the ending of the file's name, and what makes its content."""


def toolbar() -> None:
    st.button("Undo", icon=":material/undo:", on_click=work.undo, disabled=not work.required().undo)
    saved_status()


def saved_status() -> None:
    """Whether the work is saved, and the way to delete it."""
    st.html(Path(__file__).with_suffix(".css"))
    unsaved = work.required().unsaved
    label, icon = ("Not saved", "cloud_off") if unsaved else ("Saved", "cloud_done")
    with st.popover(label, icon=f":material/{icon}:", key="saved", width=_STATUS_WIDTH):
        _saved_work(unsaved)
    st.button("Not saved yet", icon=":material/edit_note:", key="typing", width=_STATUS_WIDTH)


def mark_refused() -> None:
    """Under a field whose text was refused. The status then says that it is not saved, too."""
    with st.container(key="refused"):
        st.caption(":red[This is not saved.]")


def analysis_downloads(review: Review, view: int | None = None) -> None:
    analysis, table = review.analysis, review.reading.table
    st.caption("To reopen here, to repeat, or for `cpl check`")
    files: dict[str, tuple[str, Maker]] = {"Analysis": (".cpl", lambda: dumps(analysis))}
    if not (refusal := why_not_embeddable(analysis)):
        files["Analysis with its table"] = ("-with-table.cpl", lambda: dumps(analysis, table))
    if analysis.runs or analysis.rules:
        files["Python script"] = ("-script.py", lambda: as_script(review, view))
    buttons(review.reading.name, files)
    if refusal:
        notice(refusal)


def misfits_download(review: Review, view: int) -> None:
    rows_button(
        "Download the list (CSV)",
        review.reading.name,
        "-misfits.csv",
        lambda: checks.misfit_rows(review.outcome(view)),
    )


def button(label: str, table_name: str, ending: str, make: Maker, **options: Any) -> None:
    """For a file that is named after its table. Pressing it reruns nothing."""
    name = PurePath(table_name).stem + ending
    st.download_button(label, make, name, on_click="ignore", **options)


def rows_button(label: str, table_name: str, ending: str, rows: Callable[[], pd.DataFrame]) -> None:
    button(label, table_name, ending, lambda: safe_csv(rows()), icon=":material/download:")


def buttons(table_name: str, files: Files) -> None:
    with st.container(gap="xsmall"):
        for label, (ending, make) in files.items():
            button(label, table_name, ending, make, width="stretch")


def result_downloads(review: Review, view: int) -> None:
    def rows() -> pd.DataFrame:
        return checks.flagged_rows(review.checked(view))

    files: dict[str, tuple[str, Maker]] = {
        "Report (HTML)": ("-report.html", lambda: as_html(review, view)),
        "Rows with their groups (CSV)": ("-rows.csv", lambda: safe_csv(rows())),
        "Rows with their groups (xlsx)": ("-rows.xlsx", lambda: safe_xlsx(rows())),
        "Equations (JSON)": ("-equations.json", lambda: as_json(review.analysis)),
    }
    st.caption("Results")
    buttons(review.reading.name, within_limits(files, review))


def within_limits(files: Files, review: Review) -> Files:
    """Without the workbooks, if the table is too large for them."""
    large = len(review.reading.table) > _XLSX_ROWS
    return {
        label: file for label, file in files.items() if not (large and file[0].endswith(".xlsx"))
    }


def _saved_work(unsaved: str) -> None:
    if unsaved:
        notice(f"The last change is not saved. {unsaved}", "error")
    else:
        st.markdown(
            "Every change is saved on this server, with the file that you uploaded. **This page's "
            "address opens it again**, so bookmark it. Anyone who has the address can see and "
            "change the work."
        )
    if others := work.other_copies():
        st.caption(
            f"You have {counted(others, 'other piece')} of work on this table, which Delete "
            "removes too, with any verdicts and notes."
        )
    sure = st.checkbox("I want to delete this work and its table for good")
    st.button("Delete", icon=":material/delete:", disabled=not sure, on_click=work.delete)
