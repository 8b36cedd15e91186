"""Review: judge the rules, fix cells, check a new file, and take the result away."""

from functools import partial

import streamlit as st

from pages.components import findings, keeping, layout, work
from pages.components.empty import require_table
from pages.components.review import cells, elsewhere, misfits, new_file, searching_again, verdicts

top = layout.heading("Review")
require_table()
searching_again.watch()
review = work.required().review

view = findings.chosen(review.rules)
with top:
    keeping.toolbar()


def fix_cells(view: int) -> None:
    cells.show(review)
    st.divider()
    misfits.show(review, view)


tabs = {"Judge rules": partial(verdicts.show, review, view)}
if view is not None:
    tabs["Fix cells"] = partial(fix_cells, view)
    tabs["Check a new file"] = partial(new_file.check_or_predict, review, view)
layout.lazy_tabs("review", tabs | {"Export": partial(elsewhere.show, review, view)})
