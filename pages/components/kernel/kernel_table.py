"""What the kernel page does with the visitor's table: known classes, the fit, and the download."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from cplcore.export.spreadsheet import safe_csv, with_columns
from cplcore.figures.clusters import MOST_GROUPS, cluster_map
from cplcore.kernel.study import Clustering, cluster_table, make_model
from cplcore.progress import ProgressCallback
from cplcore.review.analysis import Run
from cplcore.review.runs import as_saved, cluster_run, clustered
from pages.components import keeping, state
from pages.components.charts import chart
from pages.components.controls import remembered
from pages.components.kernel.kernel_settings import Controls


@dataclass(frozen=True)
class Fit:
    """A result with the table that it came from, which may since have been prepared anew."""

    result: Clustering
    table: pd.DataFrame
    run: Run

    @property
    def classes(self) -> pd.Series | None:
        label = self.run.settings["label"]
        return None if label is None else self.table[label]


def usual_groups(data: state.Data) -> int:
    """Where K starts: an example knows its own answer."""
    label = data.example.label if data.example else None
    return min(data.reading.table[label].nunique(), MOST_GROUPS) if label else 3


def label_column(controls: Controls, data: state.Data) -> str | None:
    """Offer the columns with few enough values to be classes."""
    counts = remembered("kernel-classes", data.version, data.prepared.table.nunique)
    names = list(counts.index[counts.between(2, 2 * MOST_GROUPS)])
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
    data: state.Data, chosen: dict[str, Any], saved: Run | None, progress: ProgressCallback
) -> Fit:
    """If this repeats the `saved` run, it has that run's labels."""
    result = clustered(chosen, data.prepared, progress)
    run = cluster_run(chosen, data.recipe, result)
    if saved is not None and saved.repeats(run):
        result, run = as_saved(result, saved), saved
    return Fit(result, data.prepared.table, run)


def download(done: Fit, data: state.Data) -> None:
    keeping.button(
        "Rows with their groups (CSV)",
        data.reading.name,
        "-groups.csv",
        lambda: safe_csv(with_columns(done.table, group=done.result.labels)),
        width="stretch",
    )


def without_a_kernel(result: Clustering) -> None:
    """Ordinary k-means on the same rows, to set beside the result."""
    model = make_model("kmeans", kernel="linear", n_clusters=2, random_state=0)
    st.markdown("**Why kernels matter.** Plain k-means can only cut along a straight line:")
    chart(cluster_map(cluster_table(model, result.values), 2, False), "Plain k-means on the rows")
