"""Start: take a table, choose its columns, and go to its equations."""

import streamlit as st

from cplcore.tables import EXAMPLES
from pages.components import state
from pages.components.examples import example_cards
from pages.components.reading import table_source

st.title("CPL Explorer")
if reading := table_source():
    state.load(reading)
example_cards(EXAMPLES.values())
if data := state.current():
    st.dataframe(data.prepared.table.head(100))
