"""Step by step: the paper's two procedures as printed, with K-means alongside."""

from functools import partial

import streamlit as st

from cplcore import DependencyExtractor, KCenters, KPlans, load_example
from cplcore.kinds import columns_of
from pages.components import jobs, links, state
from pages.components.controls import auto_slider, back_to_auto, keep, kept, log_stops, reset
from pages.components.equations.stepper import Lecture, show_lecture
from pages.components.text import notice

MOST_ROWS = 1000  # an audience cannot follow more points than this
FIRST_SEED = 1  # on the three lines, a poor start that K-plans mends visibly, step by step

top = st.container(gap=None)
top.title("Step by step", anchor=False)
top.caption(
    "Bobrowski's procedures as printed. Φ is a line's average error, τ1 "
    "the noise, τ2 the error allowed, λ the price of a term, Ψ error plus price, ε a tiny move."
)

data = state.current()
with st.sidebar:
    procedure = st.segmented_control(
        "Procedure",
        ("Algorithm 1", "K-plans"),
        default="Algorithm 1",
        required=True,
        key=state.key("lecture-procedure"),
        persist_state="session",
        help="Algorithm 1 peels off one line at a time. K-plans moves K lines at once.",
    )
    seed = st.number_input(
        "Seed",
        0,
        2**32 - 1,
        FIRST_SEED,
        key=state.key("lecture-seed"),
        persist_state="session",
        help="K-plans and K-means start at random. The same seed gives the same steps.",
    )
    groups = st.slider(
        "Number of groups (K)", 1, 6, 3, key=state.key("lecture-k"), persist_state="session"
    )
    if procedure == "Algorithm 1":
        st.caption("Here K is for K-means alone: Algorithm 1 finds its own.")
        margin = "Rows are omitted until the line's average error (Φ) is below this."
        auto_slider("Noise (τ1)", "lecture-tau1", log_stops(1e-4, 1), None, margin)
        back_to_auto("lecture-tau1")
    link = st.container()
    own = data is not None and st.toggle(
        "Use two columns of my table", key=state.key("lecture-own"), persist_state="session"
    )
    if data is not None and own:
        numeric = [name for name, column in data.prepared.X.items() if column.nunique() > 1]
        columns = st.multiselect(
            "Columns",
            numeric,
            numeric[:2],
            max_selections=2,
            key=state.key("lecture-columns"),
            persist_state="session",
        )
        table, source = data.prepared.table[columns].dropna(), (data.version, *columns)
    else:
        reset("lecture-columns")  # or the link would give away their names
        table, source = load_example("three_lines"), ("three_lines",)
        table = table[columns_of(table, "number")]

with link:
    links.demo_link("lecture", of_table=own)

if table.shape[1] != 2:
    notice("Choose two columns of numbers in the sidebar, so that each step can be drawn.")
    st.stop()
if len(table) > MOST_ROWS:
    st.caption(f"This runs on a sample: {MOST_ROWS:,} of {len(table):,} rows.")
    table = table.sample(MOST_ROWS, random_state=seed)
if (table.nunique() < 2).any():
    notice("One of these columns does not vary on the rows that have both. Choose another.")
    st.stop()

planes = (
    KPlans(groups, lam=0.0, method="paper", n_init=1, random_state=seed)
    if procedure == "K-plans"
    else DependencyExtractor(kept("lecture-tau1", "auto"), method="paper", random_state=seed)
)
centres = KCenters(groups, n_init=1, random_state=seed)
settings = (source, planes.get_params(), groups)
if kept("shown-lecture", settings) != settings:  # other steps, which start from the first
    reset("lecture-step")
keep("shown-lecture", settings)
lecture = jobs.run(
    "lecture", settings, lambda progress: Lecture.run(table, planes, centres, progress)
)
if lecture is not None:
    show_lecture(lecture, kept("lecture-step", 0), partial(keep, "lecture-step"))
