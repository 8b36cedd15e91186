"""The answer "no equation": what the search noticed, the rows themselves, and what to try next."""

import numpy as np
import streamlit as st

from cplcore.export.wording import NO_EQUATION
from cplcore.figures.planes import rows_by_group
from pages.components.charts import chart
from pages.components.controls import back_to_auto
from pages.components.equations.main_chart import choose_axes
from pages.components.equations.results import Result, show_notes
from pages.components.shell import script
from pages.components.text import notice

_TAU1 = (
    "The noise (τ1) is set by hand, to {:g}, and that may be the cause. Too low, and no group is "
    "that exact. Too high, and every pattern counts as noise."
)
_NEXT = (
    ("prepare", "Choose fewer columns, or the one to explain", "table_edit"),
    ("kplans", "Ask for a number of groups, however loose", "stacks"),
    ("kernel", "Look for groups that no equation describes", "bubble_chart"),
)


def show_no_equation(result: Result) -> None:
    model, table = result.model, result.prepared.table
    noted = (name for note in model.notes_ for name in note.columns if name in model.columns_)
    columns = list(dict.fromkeys([*noted, *reversed(model.columns_)]))
    with st.grid(2, min_column_width=400, gap="medium"):
        with st.container():
            st.subheader("No equation here", anchor=False)
            st.markdown(NO_EQUATION)
            if model.tau1 != "auto":
                notice(_TAU1.format(model.tau1), "warning")
                back_to_auto("tau1")
            show_notes(result)
            st.markdown("To look further, set the search effort to **Thorough**, or:")
            for page, advice, icon in _NEXT:
                st.page_link(script(page), label=advice, icon=f":material/{icon}:")
        if len(columns) > 1:
            with st.container():
                axes = choose_axes("no-equation", columns)
                chart(rows_by_group(table, np.full(len(table), -1), axes), "The rows")
