"""Searching one group's rows, or the rows in none, from the Review page."""

import streamlit as st

from cplcore.review import Review
from pages.components import jobs, work
from pages.components.text import counted, notice

_JOB = "search-within"


def button(label: str, review: Review, view: int, group: int) -> None:
    def start() -> None:
        jobs.start(
            _JOB, lambda progress: (view, group, review.search_within(view, group, progress))
        )

    st.button(label, key=f"search-{group}", icon=":material/search:", on_click=start)


def watch() -> None:
    """Show the search's progress, then add what it found to the review as that is by then."""
    jobs.watch(_JOB)
    with st.container():
        if not jobs.succeeded(_JOB):
            return
        result, before = jobs.result(_JOB), work.required().review
        jobs.forget(_JOB)
        if work.change(lambda review: review.with_found(*result)):
            old = {rule.id for rule in before.rules}
            new = [rule for rule in work.required().review.rules if rule.id not in old]
            found = f"added {counted(len(new), 'equation')} to the list"
            notice(f"The search {found if new else 'found nothing new in those rows'}.")
