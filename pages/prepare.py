"""Prepare: give each column its role, filter the rows, and add columns for curved laws."""

from dataclasses import replace

import streamlit as st

from pages.components import state
from pages.components.empty import require_table
from pages.components.rows import show_rows
from pages.components.shell import script
from pages.components.table.prepare_columns import column_editor, unfiltered
from pages.components.table.prepare_steps import filters, missing_codes, new_columns, recipe_file
from pages.components.text import code, counted, notice

PREVIEW_ROWS = 200

st.title("Prepare", anchor=False)
data = require_table()
recipe, prepared = data.recipe, data.prepared
table, summary = unfiltered(data)

with st.container(horizontal=True, vertical_alignment="center"):
    rows = counted(len(table), "row")
    rows = f"{len(prepared.table):,} of its {rows}" if recipe.filters else f"all {rows}"
    searched = counted(len(prepared.columns), "column")
    st.markdown(
        f"In {code(data.title)}, the search will use {searched} and {rows}.", width="stretch"
    )
    recipe_file(data)
    if st.button(
        "Find equations", type="primary", icon=":material/function:", disabled=not prepared.columns
    ):
        st.switch_page(script("equations"))
for sentence in prepared.notices:
    notice(sentence)

st.subheader("Columns", anchor=False)
column_editor(recipe, summary)

left, middle, right = st.columns([5, 5, 3], border=True)
with left:
    st.subheader("Filter rows", anchor=False)
    filters(recipe, table)
with middle:
    st.subheader("Add columns", anchor=False)
    if recipe.power_laws:  # of a saved recipe: the search tries logarithms by itself
        added = counted(len(prepared.derived) - len(recipe.features), "logarithm")
        without = replace(recipe, power_laws=False)
        st.button(f"Remove the {added} for power laws", on_click=state.change, args=(without,))
    new_columns(recipe, table)
with right:
    st.subheader("Missing values", anchor=False)
    missing_codes(recipe, data.reading)

st.subheader("The prepared table", anchor=False)
shown = prepared.table.head(PREVIEW_ROWS).drop(columns=list(prepared.ignored))
show_rows(shown, "The first rows of the prepared table", height=280)
