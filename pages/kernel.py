"""Kernel clustering: groups of any shape, for tables that no equation describes."""

import streamlit as st

from pages.components import jobs, keeping, layout, links, recall, state, work
from pages.components.empty import require_table
from pages.components.kernel import kernel_results, kernel_settings, kernel_table

GAPS = {"drop": "Leave those rows out", "median": "Fill with the column's median"}

top = layout.heading("Kernel clustering")
data = require_table("kernel")
controls = kernel_settings.Controls(lambda name: state.key(f"kernel-{name}"))

with st.sidebar:
    chosen = kernel_settings.method_settings(controls, kernel_table.usual_groups(data))
    chosen["label"] = kernel_table.label_column(controls, data)
    with st.expander("Advanced"):
        chosen["gaps"] = controls.choose("gaps", "Rows with gaps", GAPS)
        chosen |= kernel_settings.advanced_settings(controls)

chosen |= recall.extra("cluster")
saved = work.required().review.analysis.latest("cluster")
done = jobs.run(
    "kernel",
    (data.version, chosen),
    lambda progress: kernel_table.fit(data, chosen, saved, progress),
)
if done is None:
    st.stop()
if jobs.succeeded("kernel"):
    work.record(done.run)
result, classes = done.result, done.classes


def show_map() -> None:
    if data.example is None or data.example.name != "two_rings":
        kernel_results.cluster_map(controls, result)
        return
    left, right = st.columns(2)
    with left:
        kernel_results.cluster_map(controls, result)
    with right:
        kernel_table.without_a_kernel(result)


with top:
    links.demo_link("kernel")
    with st.popover("Download", icon=":material/download:"):
        kernel_table.download(done, data)
        keeping.analysis_downloads(work.required().review)
kernel_results.summary(result)
layout.lazy_tabs(
    "kernel",
    {
        "Map": show_map,
        "Sizes and profiles": lambda: kernel_results.sizes_and_profiles(result),
        "Choosing K": lambda: kernel_results.choosing_k(result),
        "Against known groups": lambda: kernel_results.against(result, classes),
        "Components": lambda: kernel_results.components(result),
        "Kernel check": lambda: kernel_results.kernel_check(result),
    },
)
