"""What the kernel page does with the visitor's table: its columns, and the fit."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from cplcore.figures.clusters import cluster_map
from cplcore.kernel.study import Clustering, cluster_table, make_model
from cplcore.progress import ProgressCallback
from cplcore.review.analysis import Analysis, Run
from cplcore.review.cluster_columns import likely_label_in, text_columns, without_setting
from cplcore.review.clusters import saved_run
from cplcore.review.runs import as_saved, cluster_run, clustered
from pages.components import state
from pages.components.charts import chart
from pages.components.controls import remembered
from pages.components.kernel.kernel_settings import Controls


@dataclass(frozen=True, eq=False)
class Fit:
    """A result with the table that it came from, which may since have been prepared anew."""

    result: Clustering
    table: pd.DataFrame
    run: Run

    @property
    def classes(self) -> pd.Series | None:
        label = self.run.settings["label"]
        return None if label is None else self.table[label]


def column_settings(controls: Controls, data: state.Data) -> dict[str, Any]:
    """The column of known classes, and others to leave out. An example knows its own."""
    prepared, example = data.prepared, data.example
    names = [name for name in prepared.table if name not in prepared.ignored]
    likely, why = remembered("label", data.version, lambda: likely_label_in(prepared) or (None, ""))
    usual = example.label if example and example.label in names else likely
    label = controls.draw(
        st.selectbox,
        "label",
        "Compare with",
        [None, *names],
        index=[None, *names].index(usual),
        format_func=lambda name: "No column" if name is None else name,
        placeholder="No column",
        help="A column of known groups. It is left out of the clustering.",
    )
    if label is not None and label == likely:
        st.caption(f"Set aside, since {why}.")
    texts = text_columns(prepared)
    without = controls.draw(
        st.multiselect,
        "without",
        "Leave out",
        [name for name in names if name in texts or name in prepared.columns],
        [name for name in texts if name != usual] if example and example.columns else [],
        placeholder="No other column",
    )
    return {"label": label, "without": without_setting(without)}


def fit(
    data: state.Data, chosen: dict[str, Any], history: Analysis, progress: ProgressCallback
) -> Fit:
    """If this repeats a run in the `history`, it has that run's labels."""
    result = clustered(chosen, data.prepared, progress)
    run = cluster_run(chosen, data.recipe, result)
    if saved := saved_run(history, run, data.prepared):
        result, run = as_saved(result, saved), saved
    return Fit(result, data.prepared.table, run)


def without_a_kernel(result: Clustering) -> None:
    """Ordinary k-means on the same rows, to set beside the result."""
    model = make_model("kmeans", kernel="linear", n_clusters=2, random_state=0)
    st.markdown("Without a kernel, k-means can only cut along a straight line:")
    chart(cluster_map(cluster_table(model, result.table), 2, False), "Plain k-means on the rows")
