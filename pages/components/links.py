"""The page's address: it holds the id of the visitor's work, or sets up a demo."""

from urllib.parse import urlencode

import streamlit as st

from cplcore.errors import InputError
from cplcore.review.store import Store
from cplcore.tables import Recipe
from cplcore.tables.examples import example_named
from pages.components import opening, recall, state, work
from pages.components.text import notice

_WORK = "work"


def follow() -> None:
    """Before a page runs: open what the address names, and put the id of the work there."""
    parameters = st.query_params.to_dict()
    id, problem = parameters.get(_WORK), ""
    digits = {name: value for name, value in parameters.items() if name.startswith(recall.DIGITS)}
    try:
        for name in parameters.keys() - {_WORK} if "example" in parameters else digits:
            del st.query_params[name]
        recall.from_link(digits)
        if "example" in parameters:
            _open_demo(parameters)
        elif id and id != st.session_state.get("seen-id"):
            open_saved(id)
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
        for problem in problems:
            notice(problem, "error")
        if told := work.told():
            with st.container(key="told"):
                notice(*told)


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


def demo_link(*prefixes: str) -> None:
    """For an example: a link to this page, with the controls whose names begin like this."""
    data = state.current()
    if data is None or data.example is None:
        return
    parameters = {"example": data.example.name} | recall.for_link(prefixes)
    if data.recipe != data.example.recipe(data.reading.table):
        parameters["recipe"] = " ".join(data.recipe.to_json().split("\n"))
    _offer(parameters, "a private copy of this example")


def digits_link() -> None:
    """A link to the Pendigits page as it is set."""
    _offer(recall.for_link((recall.DIGITS,)), "this page")


def _offer(parameters: dict[str, str], what: str) -> None:
    with st.popover("Demo link", icon=":material/link:"):
        st.caption(f"Whoever opens it gets {what}, with these settings.")
        st.code(f"{st.context.url or ''}?{urlencode(parameters)}", language=None, wrap_lines=True)


def _open_demo(parameters: dict[str, str]) -> None:
    example = example_named(parameters["example"])
    recipe = Recipe.from_json(parameters["recipe"]) if "recipe" in parameters else None
    state.load(example.read(), example, recipe)
    recall.from_link(parameters)
