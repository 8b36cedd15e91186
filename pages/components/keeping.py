"""Undoing, downloading and deleting a review. Files are made only when they are asked for."""

from collections.abc import Callable, Mapping
from pathlib import PurePath

import streamlit as st

from cplcore.export import checks
from cplcore.export.spreadsheet import safe_csv
from cplcore.review import Review
from cplcore.review.file import dumps
from pages.components import work

Files = Mapping[str, tuple[str, Callable[[], str | bytes]]]
"""By label: the ending of the file's name, and what makes its content."""


def toolbar(review: Review, view: int | None) -> None:
    st.button("Undo", icon=":material/undo:", on_click=work.undo, disabled=not work.required().undo)
    with st.popover("Saved", icon=":material/cloud_done:"):
        _saved_work(review, view)
    with st.popover("Download", icon=":material/download:", type="primary"):
        if view is not None:
            _results(review, view)
        analysis_downloads(review)


def analysis_downloads(review: Review) -> None:
    analysis, table = review.analysis, review.reading.table
    st.caption("To reopen here, or for `cpl check`")
    files: Files = {
        "Analysis": (".cpl", lambda: dumps(analysis)),
        "Analysis with its table": ("-with-table.cpl", lambda: dumps(analysis, table)),
    }
    buttons(review.reading.name, files)


def misfits_download(review: Review, view: int) -> None:
    st.download_button(
        "Download the list (CSV)",
        lambda: safe_csv(checks.misfit_rows(review.outcome(view))),
        f"{PurePath(review.reading.name).stem}-misfits.csv",
        icon=":material/download:",
        on_click="ignore",
    )


def buttons(table_name: str, files: Files) -> None:
    with st.container(gap="xsmall"):
        for label, (ending, make) in files.items():
            name = PurePath(table_name).stem + ending
            st.download_button(label, make, name, on_click="ignore", width="stretch")


def _results(review: Review, view: int) -> None:
    outcome = review.outcome(view)
    st.caption("For people")
    buttons(
        review.reading.name,
        {
            "Rows with their groups (CSV)": (
                "-rows.csv",
                lambda: safe_csv(checks.flagged_rows(outcome)),
            ),
        },
    )


def _saved_work(review: Review, view: int | None) -> None:
    st.markdown(
        "Every change is saved on this server, with the table. **This page's address opens it "
        "again**, so bookmark it. Anyone who has the address can see and change the work."
    )
    if view is not None and view != review.analysis.view:
        st.button(
            f"Make `cpl check` use view {view}, not view {review.analysis.view}",
            on_click=work.action(Review.checking_against, view),
        )
    sure = st.checkbox("I want to delete this work and its table for good")
    st.button("Delete", icon=":material/delete:", disabled=not sure, on_click=work.delete)
