"""Kernel clustering: groups of any shape, for tables that no equation describes."""

import streamlit as st

from pages.components import jobs, kernel_results, kernel_settings, kernel_table, results, state
from pages.components.empty import require_table

GAPS = {"drop": "Leave those rows out", "median": "Fill with the column's median"}

top = results.heading("Kernel clustering")
data = require_table("kernel")
controls = kernel_settings.Controls(lambda name: state.key(f"kernel-{name}"))

with st.sidebar:
    chosen = kernel_settings.method_settings(controls, kernel_table.usual_groups(data))
    label = kernel_table.label_column(controls, data)
    with st.expander("Advanced"):
        gaps = controls.choose("gaps", "Rows with gaps", GAPS)
        chosen |= kernel_settings.advanced_settings(controls)

done = jobs.run(
    "kernel",
    (data.version, chosen, label, gaps),
    lambda progress: kernel_table.fit(data, chosen, label, gaps, progress),
)
if done is None:
    st.stop()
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
    kernel_table.download(done, data)
kernel_results.summary(result)
kernel_results.tabs(
    controls,
    {
        "Map": show_map,
        "Sizes and profiles": lambda: kernel_results.sizes_and_profiles(result),
        "Choosing K": lambda: kernel_results.choosing_k(result),
        "Against known groups": lambda: kernel_results.against(result, classes),
        "Components": lambda: kernel_results.components(result),
        "Kernel check": lambda: kernel_results.kernel_check(result),
    },
)
