"""What the kernel page does with the visitor's table: known classes, the fit, and the download."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import pandas as pd
import streamlit as st

from cplcore.export.spreadsheet import safe_csv, with_columns
from cplcore.figures.clusters import MOST_GROUPS, cluster_map
from cplcore.kernel.study import Clustering, cluster_table, make_model
from cplcore.progress import ProgressCallback
from pages.components import state
from pages.components.charts import chart
from pages.components.controls import keep, kept
from pages.components.kernel_settings import Controls


@dataclass(frozen=True)
class Fit:
    """A result with the table that it came from, which may since have been prepared anew."""

    result: Clustering
    table: pd.DataFrame
    label: str | None

    @property
    def classes(self) -> pd.Series | None:
        return None if self.label is None else self.table[self.label]


def usual_groups(data: state.Data) -> int:
    """Where K starts: an example knows its own answer."""
    label = data.example.label if data.example else None
    return min(data.reading.table[label].nunique(), MOST_GROUPS) if label else 3


def label_column(controls: Controls, data: state.Data) -> str | None:
    """Offer the columns with few enough values to be classes."""
    if kept("kernel-classes", (None,))[0] != data.version:
        counts = data.prepared.table.nunique()
        keep(
            "kernel-classes", (data.version, list(counts.index[counts.between(2, 2 * MOST_GROUPS)]))
        )
    names = kept("kernel-classes", None)[1]
    usual = data.example.label if data.example else None
    unused = (name for name in names if name not in data.prepared.columns)
    first = usual if usual in names else next(unused, None)
    return controls.draw(
        st.selectbox,
        "label",
        "Compare with",
        [None, *names],
        index=[None, *names].index(first),
        format_func=lambda name: "No column" if name is None else name,
        help="A column of known groups. It is left out of the clustering.",
    )


def fit(
    data: state.Data,
    chosen: dict[str, Any],
    label: str | None,
    gaps: str,
    progress: ProgressCallback,
) -> Fit:
    prepared = data.prepared
    columns = prepared.X.drop(columns=[label], errors="ignore")
    result = cluster_table(make_model(**chosen), columns, prepared.prices, gaps, progress)
    return Fit(result, prepared.table, label)


def download(done: Fit, data: state.Data) -> None:
    st.download_button(
        "Rows with their groups",
        lambda: safe_csv(with_columns(done.table, group=done.result.labels)),
        f"{PurePath(data.reading.name).stem}-groups.csv",
        icon=":material/download:",
        on_click="ignore",
    )


def without_a_kernel(result: Clustering) -> None:
    """Ordinary k-means on the same rows, to set beside the result."""
    model = make_model("kmeans", kernel="linear", n_clusters=2, random_state=0)
    st.markdown("**Why kernels matter.** Plain k-means can only cut along a straight line:")
    chart(cluster_map(cluster_table(model, result.values), 2, False), "Plain k-means on the rows")
