"""Pendigits: the kernel paper's experiment on handwriting, and what other methods make of it."""

import streamlit as st

from pages.components import layout, links, recall
from pages.components.kernel import digits_experiment, digits_tabs, kernel_settings

PARTS = {
    "paper": ("The paper's experiment", digits_experiment.show),
    "methods": ("Other kernel methods", digits_tabs.kernel_methods),
    "equations": ("Equation methods", digits_tabs.planes),
}

table, _ = digits_tabs.pendigits()
controls = kernel_settings.Controls(lambda name: recall.DIGITS + name)

top = layout.heading(
    "Pendigits",
    f"{len(table):,} handwritten digits, each as eight points along the pen's path. Can they be "
    "sorted without being told which is which? Data: Alpaydin and Alimoglu, UCI, CC BY 4.0.",
)
part = controls.draw(
    st.segmented_control, "part", "Part", list(PARTS), default="paper", required=True,
    format_func=lambda name: PARTS[name][0], label_visibility="collapsed",
)  # fmt: skip
with top:
    links.demo_link(recall.DIGITS, of_table=False)
PARTS[part][1](controls)
