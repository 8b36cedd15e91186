"""Start: take a table, choose its columns, and go to its equations."""

import streamlit as st

from cplcore.errors import InputError
from cplcore.export.wording import counted
from cplcore.kinds import columns_of
from cplcore.review.file import loads
from cplcore.tables import EXAMPLES
from pages.components import findings, jobs, keeping, layout, links, opening, state, work
from pages.components.controls import controlled, reset
from pages.components.equations.settings import SLIDERS
from pages.components.examples import example_buttons, example_cards
from pages.components.rows import show_rows
from pages.components.shell import SKETCH, preload_charts, script
from pages.components.table.reading import reading_report, table_source
from pages.components.text import code, notice

PREVIEW_ROWS = 200


def open_analysis(content: bytes) -> None:
    try:
        analysis, reading = loads(content)
        opening.open_analysis(analysis, reading)
    except InputError as error:
        notice(f"The analysis was not opened. {error}", "error")
    else:
        st.switch_page(script("kernel" if analysis.runs and not analysis.rules else "review"))


def earlier_work() -> None:
    """Nothing lists saved work, so a review that this tab has left is offered here."""
    for id, name in list(work.earlier().items()):
        label, icon = f"Back to the review of {code(name)}", ":material/history:"
        if st.button(label, key=f"earlier-{id}", icon=icon, type="tertiary"):
            links.open_saved(id)
            st.switch_page(script("review"))


def choose_columns(data: state.Data) -> None:
    recipe = data.recipe
    numeric = list(dict.fromkeys([*columns_of(data.reading.table, "number"), *recipe.columns]))
    if not numeric:
        notice("Equations need columns of numbers, and this table has none.", "warning")
        return
    controlled(
        st.multiselect,
        "Columns to use",
        numeric,
        key="columns-widget",
        value=recipe.columns,
        on_change=lambda chosen: state.change(recipe.using(chosen)),
        wrap=True,
    )


def choose_target(data: state.Data) -> None:
    recipe = data.recipe
    controlled(
        st.selectbox,
        "Column to explain (optional)",
        recipe.columns,
        index=None,
        placeholder="Explain any column",
        label_visibility="collapsed",
        width=220,
        key="target-widget",
        value=recipe.target,
        on_change=lambda chosen: state.change(recipe.explaining(chosen)),
    )


def show_table(data: state.Data) -> None:
    table = data.reading.table
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            st.subheader(data.title if data.example else code(data.title), anchor=False)
            size = f"{layout.rows_in_use(data)}, {counted(table.shape[1], 'column')}"
            st.caption(f"{size} · {data.example.question}" if data.example else size)
        keeping.saved_status()
        choose_target(data)
        blocked = data.reading.unsettled or not data.recipe.columns
        clusters = data.example is not None and data.example.method == "kernel"
        if clusters and st.button("Find clusters", type="primary", disabled=blocked):
            st.switch_page(script("kernel"))
        if st.button(
            "Find equations",
            type="secondary" if clusters else "primary",
            icon=":material/function:",
            disabled=blocked,
        ):
            reset(*SLIDERS, findings.CHOICE)
            jobs.retry("equations")
            st.switch_page(script("equations"))
    if state.update(*reading_report(data.reading, data.recipe)):
        st.rerun()
    choose_columns(data)
    show_rows(table.head(PREVIEW_ROWS), "The table's first rows", height=232)


words, sketch = st.columns([3, 2], gap="large", vertical_alignment="center")
with words:
    st.title("CPL Explorer", anchor=False)
    st.markdown(
        "Find the equations that a table's rows obey, which rows obey which, and which obey none."
    )
    if reading := table_source(open_analysis):
        state.load(reading)
        st.rerun()  # which saves it, and puts its id in the address
    earlier_work()
sketch.image(str(SKETCH), alt="Points on two lines, each with its equation, and three on neither")

if data := state.current():
    example_buttons(EXAMPLES.values())
    with st.container(border=True):
        show_table(data)
    preload_charts()
else:
    st.subheader("Or start with an example", anchor=False)
    if example_cards(EXAMPLES.values()):
        st.rerun()
