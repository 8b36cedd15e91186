"""The one-click examples."""

from collections.abc import Iterable

import streamlit as st

from cplcore.tables import EXAMPLES, Example
from pages.components import state


def examples_for(method: str) -> list[Example]:
    return [example for example in EXAMPLES.values() if example.method == method]


def load(example: Example) -> None:
    state.load(example.read(), example)


def example_cards(examples: Iterable[Example]) -> Example | None:
    """A card for each example. Pressing one loads its table and returns it."""
    pressed = None
    with st.grid(3, min_column_width=210, key="examples"):
        for example in examples:
            origin = "Generated data" if example.generated else "Real data"
            label = f"**{example.title}** {example.question} *{origin}*"
            if st.button(label, key=f"example-{example.name}", width="stretch", wrap=True):
                pressed = example
    if pressed:
        load(pressed)
    return pressed


def example_buttons(examples: Iterable[Example]) -> None:
    """The same in one line, for a page that already shows a table."""
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption("Examples", width="content")
        for example in examples:
            st.button(example.title, size="small", on_click=load, args=(example,))
