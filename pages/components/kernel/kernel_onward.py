"""Taking the clusters further: downloads, a new file, and the search for equations."""

from functools import partial

import pandas as pd
import streamlit as st

from cplcore.export.clusters import as_text, summary
from cplcore.export.spreadsheet import safe_csv, with_columns
from cplcore.review import Review
from cplcore.review.analysis import Run
from cplcore.review.clusters import assign, explain, group_columns, shares, with_clusters
from cplcore.review.sharing import shared_columns
from pages.components import jobs, keeping, work
from pages.components.kernel.kernel_table import Fit
from pages.components.review.new_file import uploaded
from pages.components.shell import script
from pages.components.text import counted, notice


def downloads(done: Fit, run: Run, review: Review) -> None:
    def rows() -> bytes:
        return safe_csv(with_columns(done.table, **group_columns(run, done.result.labels)))

    def described() -> str:
        return as_text(summary(run, done.result, explain(done.result)), done.result)

    files: keeping.Files = {
        "Rows with their groups (CSV)": ("-groups.csv", rows),
        "The groups described (text)": ("-groups.txt", described),
    }
    with st.popover("Download", icon=":material/download:"):
        keeping.buttons(review.reading.name, files)
        keeping.analysis_downloads(review)


def find_equations(run: Run, review: Review) -> None:
    text = "Searches a copy of the table that has the clusters as one more column, of text."
    if st.button("Find equations within these clusters", icon=":material/function:", help=text):
        work.reopen(with_clusters(review, run))
        st.switch_page(script("equations"))


def new_file(done: Fit, run: Run, review: Review) -> None:
    analysis = review.analysis
    if (reading := uploaded(analysis)) is None:
        st.caption("Each row joins the group that it is most like. The file is not kept.")
        return
    labels = jobs.latest(
        "kernel-new-file",
        (reading, done),
        lambda _: assign(review, run, done.result, reading.table),
    )
    if labels is None:
        return
    table, grouped = shared_columns(analysis, reading.table), int((labels >= 0).sum())
    with st.container(horizontal=True, vertical_alignment="center"):
        rest = " The others have no value, a gap, or fail a filter." * (grouped < len(labels))
        notice(f"{grouped:,} of {counted(len(labels), 'row')} joined a group.{rest}", "success")
        rows: partial[pd.DataFrame] = partial(with_columns, table, **group_columns(run, labels))
        keeping.rows_button("These rows with their groups (CSV)", reading.name, "-groups.csv", rows)
    percent = partial(st.column_config.NumberColumn, format="percent")
    st.dataframe(
        shares(run, labels),
        column_config={"before": percent("share before"), "now": percent("share now")},
        alt="Each group's share of the rows, before and now",
    )
