"""Equations: Algorithm 1 on the loaded table."""

import streamlit as st

from cplcore import DependencyExtractor
from pages.components import jobs, layout, links, state
from pages.components.controls import kept
from pages.components.empty import require_table
from pages.components.equations import results, settings
from pages.components.equations.no_equation import show_no_equation

top = layout.heading("Equations")
data = require_table()

with st.sidebar:
    sliders = st.container(gap="xsmall", key="sliders")
    effort = st.segmented_control(
        "Search effort",
        ("quick", "normal", "thorough"),
        default="normal",
        required=True,
        format_func=str.capitalize,
        key=state.key("effort"),
        persist_state="session",
        help="A longer search finds smaller groups and longer equations.",
    )
    terms = settings.terms_control()
    search = {"tau1": kept("tau1", "auto"), "effort": effort, "terms": terms}
    search |= settings.advanced("equations", data)

result = jobs.run(
    "equations",
    (data.version, search),
    lambda progress: results.fit(DependencyExtractor(**search), data, progress),
)

view, searched = None, result and results.chosen_view(result)
if result is not None:
    result = result.with_terms(kept("tau2", "auto"), kept("lam", "auto"))
    view = results.chosen_view(result)
    with top:
        links.demo_link("tau", "lam", "effort", "equations")
        results.downloads(result, view, data)
        if jobs.succeeded("equations"):
            results.review_button(result, data, record=True)
with sliders:
    settings.margin_sliders(*(each.dependencies[0] if each else None for each in (searched, view)))

if result is not None and view is not None:
    results.show_headline(result)
    results.show_findings("equations", result, view)
elif result is not None:
    show_no_equation(result)
