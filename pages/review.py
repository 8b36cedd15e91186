"""Review: judge each equation, see which rows break it, and take the result away."""

from functools import partial

import streamlit as st

from pages.components import keeping, layout, work
from pages.components.empty import require_table
from pages.components.review import (
    elsewhere,
    history,
    misfits,
    new_file,
    searching_again,
    typing_in,
    verdicts,
)
from pages.components.review.drift import drift
from pages.components.review.known import known_groups
from pages.components.review.trust import trust
from pages.components.shell import script

top = layout.heading("Review")
require_table()
searching_again.watch()
review = work.required().review

view = verdicts.choose_view(review)
with top:
    keeping.toolbar(review, view)

known = partial(known_groups, review, view, typing_in.add_for_label)
if view is None:
    searched = review.analysis.latest("extract") is not None
    why = "The search found no equation." if searched else "There is no equation to review yet."
    st.markdown(f"{why} You can type one that you know, or fit one to each group that you know.")
    label = "See what else to try" if searched else "Find equations"
    st.page_link(script("equations"), label=label, icon=":material/function:")
    tabs = {"Type an equation": partial(typing_in.form, review, None), "Known groups": known}
else:
    tabs = {
        "Equations": partial(verdicts.show, review, view),
        "Rows that fit no rule": partial(misfits.show, review, view),
        "Trust": partial(trust, review, view),
        "Drift": partial(drift, review, view),
        "Known groups": known,
        "Type an equation": partial(typing_in.form, review, view),
        "New file": partial(new_file.check_or_predict, review, view),
        "Use elsewhere": partial(elsewhere.show, review, view),
    }
layout.lazy_tabs("review", tabs | {"History": partial(history.show, review)})
