"""Kernel clustering: groups of any shape, for tables that no equation describes."""

from collections.abc import Callable

import streamlit as st

from cplcore.review.clusters import saved_run
from pages.components import jobs, layout, links, recall, state, work
from pages.components.empty import require_table
from pages.components.kernel import (
    kernel_groups,
    kernel_onward,
    kernel_results,
    kernel_settings,
    kernel_table,
)

GAPS = {
    "nearest": "Fill from the most similar row",
    "median": "Fill with the column's median",
    "drop": "Leave those rows out",
}

top = layout.heading("Kernel clustering")
data = require_table("kernel")
controls = kernel_settings.Controls(lambda name: state.key(f"kernel-{name}"))

with st.sidebar:
    chosen = kernel_settings.method_settings(controls)
    chosen |= kernel_table.column_settings(controls, data)
    with st.expander("Advanced"):
        chosen["gaps"] = controls.choose("gaps", "Rows with gaps", GAPS)
        chosen |= kernel_settings.advanced_settings(controls)

chosen |= recall.extra("cluster")
history = work.required().review.analysis
finished = jobs.run(
    "kernel",
    (data.version, chosen),
    lambda progress: kernel_table.fit(data, chosen, history, progress),
)
if finished is None:
    st.stop()
done = finished
if jobs.succeeded("kernel"):
    work.record(saved_run(history, done.run, data.prepared) or done.run)
review, result = work.required().review, done.result
run = saved_run(review.analysis, done.run, data.prepared) or done.run

with top:
    links.demo_link("kernel")
    kernel_onward.downloads(done, run, review)
kernel_results.summary(result)
with st.container(horizontal=True):
    kernel_results.other_counts(result)
    if result.model.n_clusters_ > 1:
        kernel_onward.find_equations(run, review)

with st.grid(2 if result.model.n_clusters_ > 1 else 1, min_column_width=400, gap="medium"):
    if result.model.n_clusters_ > 1:
        with st.container(gap="xsmall"):
            kernel_groups.cards(done, run)
    with st.container(gap="xsmall"):
        kernel_results.cluster_map(controls, result, run.names)

tabs: dict[str, Callable[[], object]] = {
    "Sizes and profiles": lambda: kernel_results.sizes_and_profiles(result),
    "Choosing K": lambda: kernel_results.choosing_k(result),
    "Against known groups": lambda: kernel_results.against(result, done.classes),
    "New file": lambda: kernel_onward.new_file(done, run, review),
    "Components": lambda: kernel_results.components(result),
    "Kernel check": lambda: kernel_results.kernel_check(result),
}
if data.example is not None and data.example.name == "two_rings":
    tabs = {"Why kernels matter": lambda: kernel_table.without_a_kernel(result), **tabs}
layout.lazy_tabs("kernel", tabs)
