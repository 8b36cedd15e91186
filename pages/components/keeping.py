"""Undoing, downloading and deleting a review. Files are made only when they are asked for."""

from collections.abc import Callable, Mapping
from pathlib import PurePath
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
from pages.components import work

_XLSX_ROWS = 200_000  # a larger workbook takes minutes to write, and CSV serves as well

Maker = Callable[[], str | bytes]
Files = Mapping[str, tuple[str, Maker]]
"""By label: the ending of the file's name, and what makes its content."""


def toolbar(review: Review, view: int | None) -> None:
    st.button("Undo", icon=":material/undo:", on_click=work.undo, disabled=not work.required().undo)
    with st.popover("Saved", icon=":material/cloud_done:"):
        _saved_work()
    with st.popover("Download", icon=":material/download:", type="primary"):
        if view is not None:
            _results(review, view)
        analysis_downloads(review)


def analysis_downloads(review: Review) -> None:
    analysis, table = review.analysis, review.reading.table
    st.caption("To reopen here, to repeat, or for `cpl check`")
    files: Files = {
        "Analysis": (".cpl", lambda: dumps(analysis)),
        "Analysis with its table": ("-with-table.cpl", lambda: dumps(analysis, table)),
    }
    if analysis.runs or analysis.rules:
        files = {**files, "Python script": ("-script.py", lambda: as_script(review))}
    buttons(review.reading.name, files)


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


def _results(review: Review, view: int) -> None:
    def rows() -> pd.DataFrame:
        return checks.flagged_rows(review.outcome(view))

    files: dict[str, tuple[str, Maker]] = {
        "Report (HTML)": ("-report.html", lambda: as_html(review, view)),
        "Rows with their groups (CSV)": ("-rows.csv", lambda: safe_csv(rows())),
        "Rows with their groups (xlsx)": ("-rows.xlsx", lambda: safe_xlsx(rows())),
        "Equations (JSON)": ("-equations.json", lambda: as_json(review.analysis)),
    }
    if len(review.table) > _XLSX_ROWS:
        del files["Rows with their groups (xlsx)"]
    st.caption("Results")
    buttons(review.reading.name, files)


def _saved_work() -> None:
    st.markdown(
        "Every change is saved on this server, with the table. **This page's address opens it "
        "again**, so bookmark it. Anyone who has the address can see and change the work."
    )
    sure = st.checkbox("I want to delete this work and its table for good")
    st.button("Delete", icon=":material/delete:", disabled=not sure, on_click=work.delete)
