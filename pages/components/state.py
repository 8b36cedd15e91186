"""The visitor's table, which every page works on."""

from dataclasses import dataclass, field, replace
from uuid import uuid4

import streamlit as st

from cplcore.errors import InputError
from cplcore.review.ignoring import prepare
from cplcore.tables import Example, Prepared, Reading, Recipe
from pages.components import jobs
from pages.components.text import notice


def _token() -> str:
    return uuid4().hex


@dataclass(frozen=True, eq=False)
class Data:
    """A table as it was read, how it is prepared, and what that gives."""

    reading: Reading
    recipe: Recipe
    prepared: Prepared
    example: Example | None = None
    load: str = field(default_factory=_token)
    """Changes when another table is loaded."""
    version: str = field(default_factory=_token)
    """Changes whenever `prepared` does. Put it among a job's settings."""

    @property
    def title(self) -> str:
        """The example's title, or the file's name, which is users' text."""
        return self.example.title if self.example else self.reading.name


def current() -> Data | None:
    return st.session_state.get("data")


def load(reading: Reading, example: Example | None = None, recipe: Recipe | None = None) -> None:
    """Start afresh on a new table. The fits of the last one are dropped."""
    table = reading.table
    recipe = recipe or (example.recipe(table) if example else Recipe.suggest(table))
    st.session_state["data"] = Data(reading, recipe, prepare(recipe, table), example)
    jobs.forget()


def unload() -> None:
    del st.session_state["data"]
    jobs.forget()


def update(reading: Reading | None = None, recipe: Recipe | None = None) -> bool:
    """Read or prepare the loaded table in another way, and tell whether anything changed.

    If the recipe does not suit the table, this raises `InputError` and all stays as it was.
    """
    data: Data = st.session_state["data"]
    reading, recipe = reading or data.reading, recipe or data.recipe
    if reading is data.reading and recipe == data.recipe:
        return False
    prepared = prepare(recipe, reading.table)
    st.session_state["data"] = replace(
        data, reading=reading, recipe=recipe, prepared=prepared, version=_token()
    )
    return True


def change(recipe: Recipe) -> None:
    """`update` for a widget's callback: a recipe that does not suit gets a message on the page."""
    try:
        update(recipe=recipe)
    except InputError as error:
        notice(error, "error")


def key(name: str) -> str:
    """A widget key that lasts as long as the table does, for settings that would not suit another.

    Give the widget `persist_state="session"` too, or a change of page resets it.
    """
    data = current()
    return f"{name}-{data.load if data else ''}"
