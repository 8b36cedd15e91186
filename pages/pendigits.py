"""Pendigits: kernel clustering on handwriting, and the kernel paper's experiment."""

import streamlit as st

from cplcore.figures import digits as drawings
from cplcore.kernel.quality import agreement
from cplcore.kernel.study import cluster_table, make_model
from pages.components import jobs, layout, links, recall
from pages.components.charts import chart
from pages.components.kernel import digits_tabs, kernel_results, kernel_settings

table, meant = digits_tabs.pendigits()
strokes, digits = digits_tabs.arrays()
controls = kernel_settings.Controls(lambda name: recall.DIGITS + name)

top = layout.heading(
    "Pendigits",
    f"{len(table):,} handwritten digits, each as eight points along the pen's path. Can they be "
    "sorted without being told which is which? Data: Alpaydin and Alimoglu, UCI, CC BY 4.0.",
)
with st.sidebar:
    chosen = kernel_settings.method_settings(controls, groups=10)
    with st.expander("Advanced"):
        chosen |= kernel_settings.advanced_settings(controls)

with top:
    links.digits_link()

done = jobs.run(
    "digits", chosen, lambda progress: cluster_table(make_model(**chosen), table, progress=progress)
)
if done is None:
    st.stop()
result = done

scores = agreement(result.labels, digits)
kernel_results.summary(
    result, f", in which {scores.purity:.0%} of strokes are their group's main digit"
)
chart(drawings.mean_strokes(strokes, result.labels, digits), "The mean stroke of each group")

seed = chosen["random_state"]
layout.lazy_tabs(
    "pendigits",
    {
        "Members": lambda: chart(drawings.gallery(strokes, result.labels), "Strokes by group"),
        "Map": lambda: digits_tabs.map_and_strokes(controls, result),
        "Against the digits": lambda: kernel_results.against(result, meant),
        "The paper's experiment": lambda: digits_tabs.experiment(controls, seed),
        "Equation methods": lambda: digits_tabs.planes(controls, seed),
    },
)
