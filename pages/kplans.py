"""K-plans: a given number of groups, each around a hyperplane."""

import streamlit as st

from cplcore import KPlans
from pages.components import jobs, layout, links, recall, state
from pages.components.controls import back_to_auto, kept
from pages.components.empty import require_table
from pages.components.equations import comparisons, results, settings
from pages.components.text import notice

top = layout.heading("K-plans")
data = require_table()

with st.sidebar:
    st.caption("You say how many groups there are; each gets the equation that fits it best.")
    groups = st.slider(
        "Number of groups (K)", 1, 12, 3, key=state.key("kplans-k"), persist_state="session"
    )
    price = st.container(gap="xsmall", key="sliders")
    trim = st.slider(
        "Rows to leave out",
        0,
        50,
        format="%d%%",
        key=state.key("kplans-trim"),
        persist_state="session",
        help="The rows that fit worst go to no group, so that they cannot pull an equation.",
    )
    restarts = st.select_slider(
        "Restarts",
        recall.RESTARTS,
        10,
        key=state.key("kplans-restarts"),
        persist_state="session",
        help="Each starts from other planes, and the best is kept. More are slower and surer.",
    )
    chosen = {
        "n_clusters": groups,
        "lam": kept("kplans-lam", "auto"),
        "trim": trim / 100,
        "n_init": restarts,
    }
    chosen |= settings.advanced("kplans", data) | recall.extra("kplans")

result = jobs.run(
    "kplans",
    (data.version, chosen),
    lambda progress: results.fit(KPlans(**chosen), data, progress),
)

view = results.chosen_view(result) if result else None
with price:
    settings.lam_slider("kplans-lam", view.dependencies[0] if view else None)
    back_to_auto("kplans-lam")

if result is not None and view is not None:
    with top:
        links.demo_link("kplans")
        results.downloads(result, view, data)
        results.review_button(result, data, record=False)
    if chosen["method"] == "search" and not any(each.strength for each in view.dependencies):
        notice("K-plans splits any table. None of these groups stands out from chance.", "warning")
    tabs = {
        "Choosing K": lambda: comparisons.choosing_k(data, chosen),
        "Against K-centres": lambda: comparisons.against_centres(
            result, view, chosen["random_state"]
        ),
    }
    results.show_findings("kplans", result, view, tabs)
