"""What a page shows when it has nothing to work on. Each state says what to do next."""

import streamlit as st

from pages.components import state
from pages.components.examples import example_cards, examples_for
from pages.components.shell import script
from pages.components.text import notice


def require_table(method: str = "equations", *, settled: bool = True) -> state.Data:
    """The loaded table. If there is none, offer the examples for `method` and stop the page.

    With `settled`, a table with an open question on how to read it stops the page too.
    """
    data = state.current()
    if data is None:
        st.markdown("No table is loaded yet. Upload your own, or pick an example.")
        st.page_link(script("start"), label="Upload a table", icon=":material/upload_file:")
        if example_cards(examples_for(method)):
            st.rerun()
        st.stop()
    if settled and data.reading.unsettled:
        notice("This file can be read in more than one way. Say which is right first.", "warning")
        st.page_link(script("start"), label="Answer on the start page", icon=":material/help:")
        st.stop()
    return data
