"""The page's address: it holds the id of the visitor's work and the controls, or sets up a demo."""

import json
from urllib.parse import quote, urlencode

import streamlit as st

from cplcore.errors import InputError
from cplcore.review.analysis import Run
from cplcore.review.store import Store
from cplcore.tables import Recipe
from cplcore.tables.examples import example_named
from pages.components import opening, page_state, recall, state, work
from pages.components.text import notice

_WORK, _CONTROLS = "work", "set"
_LAST_RUN = "last-run"

# `st.query_params` would add each move of a slider to the browser's history, in the way of Back.
_SET_PARAMETERS = """<script>{{
    const address = new URL(location);
    for (const [name, value] of Object.entries({parameters}))
        value ? address.searchParams.set(name, value) : address.searchParams.delete(name);
    history.replaceState(history.state, "", address);  // run {run}
}}</script>"""


def follow() -> None:
    """Before a page runs: open what the address names, and put the id of the work there."""
    parameters = st.query_params.to_dict()
    id, problem = parameters.get(_WORK), ""
    linked = {name: text for name, text in parameters.items() if page_state.is_control(name)}
    try:
        for name in parameters.keys() - {_WORK} if "example" in parameters else linked:
            del st.query_params[name]
        arrived = "seen-id" not in st.session_state
        if "example" in parameters:
            _open_demo(parameters)
        elif id and id != st.session_state.get("seen-id"):
            open_saved(id)
            arrived = True
        if arrived:  # later, the address may be an old one that the Back button has brought up
            _read_controls(parameters.get(_CONTROLS, ""))
        page_state.restore(page_state.from_texts(linked))
    except InputError as error:
        problem = str(error)
    own, waiting = work.current(), opening.waiting()
    shown = (waiting.id if waiting else own and own.id) or ""
    problems = _lasting(problem, (st.context.url, shown))
    if own is not None and own.unsaved:
        advice = "Download the analysis from the Review page to keep it."
        problems.append(f"Your work is not being saved. {own.unsaved} {advice}")
    if "seen-id" not in st.session_state and shown and shown != id:
        st.query_params[_WORK] = shown  # in its first run, the widget below does not write there
    st.session_state["seen-id"] = shown
    if st.session_state.get(_WORK) != shown or (id or "") != shown:
        st.session_state[_WORK] = shown
    # Only a widget's parameter outlasts a change of page. The style sheet hides this one.
    with st.container(key="address"):  # always there, so that the page below keeps its place
        st.text_input("The id of this work", key=_WORK, bind="query-params")
        _write_address(shown)
        for problem in problems:
            notice(problem, "error")
        if told := work.told():
            with st.container(key="told"):
                notice(*told)


def _runs() -> dict[str, Run]:
    """The work's runs, the oldest first, under when they were made."""
    own = work.current()
    runs = own.review.analysis.runs if own else ()
    return {f"{run.when:%Y%m%d%H%M%S}-{run.method}": run for run in runs}


def _read_controls(packed: str) -> None:
    """A bookmark may be older than the work. Runs that were made since then keep their settings."""
    values = page_state.unpacked(packed)
    last = str(values.pop(_LAST_RUN, ""))
    page_state.restore(values)
    for when, run in _runs().items():
        if when > last:
            recall.run(run)


def _write_address(id: str) -> None:
    """On every run, since a change of page drops the controls, and Back can drop the id too."""
    run = st.session_state["address-run"] = st.session_state.get("address-run", 0) + 1
    if values := page_state.current():
        values[_LAST_RUN] = max(_runs(), default="")
    # Both are letters, digits and dashes, and so hold no code.
    parameters = json.dumps({_WORK: quote(id), _CONTROLS: page_state.packed(values)})
    st.html(_SET_PARAMETERS.format(parameters=parameters, run=run), unsafe_allow_javascript=True)


def _lasting(problem: str, place: object) -> list[str]:
    """A link's problem stays while `place` does, since a fit that ends runs the page again."""
    where, earlier = st.session_state.get("link-problem", (None, ""))
    problem = problem or (earlier if where == place else "")
    st.session_state["link-problem"] = place, problem
    return [problem] if problem else []


def open_saved(id: str) -> None:
    store = Store.configured()
    analysis = store.analysis(id)
    opening.open_analysis(analysis, store.reading(id, analysis), id)


def demo_link(*prefixes: str, of_table: bool = True) -> None:
    """A link to this page, with the controls whose names begin like this.

    A page `of_table` has one only for an example, since the link cannot hold a visitor's table.
    """
    parameters = page_state.as_texts(page_state.current(prefixes))
    if not of_table:
        _offer(parameters, "this page")
    elif (data := state.current()) and data.example:
        parameters = {"example": data.example.name} | parameters
        if data.recipe != data.example.recipe(data.reading.table):
            parameters["recipe"] = " ".join(data.recipe.to_json().split("\n"))
        _offer(parameters, "a private copy of this example")


def _offer(parameters: dict[str, str], what: str) -> None:
    with st.popover("Demo link", icon=":material/link:"):
        st.caption(f"Whoever opens it gets {what}, as you see it.")
        st.code(f"{st.context.url or ''}?{urlencode(parameters)}", language=None, wrap_lines=True)


def _open_demo(parameters: dict[str, str]) -> None:
    example = example_named(parameters["example"])
    recipe = Recipe.from_json(parameters["recipe"]) if "recipe" in parameters else None
    state.load(example.read(), example, recipe)
