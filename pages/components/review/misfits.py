"""The rows that break the rules: exceptions to accept, a chart to pick from, and the list."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import streamlit as st

from cplcore.arrays import Ints
from cplcore.figures.fit import off_by
from cplcore.review import Review
from cplcore.review.outcome import FLAGS, UNCHECKED, Outcome
from cplcore.review.variants import Variant
from cplcore.rules.naming import by_tier
from pages.components import findings, keeping, work
from pages.components.charts import chart
from pages.components.controls import controlled
from pages.components.review import searching_again
from pages.components.rows import show_misfits
from pages.components.text import code, counted

_EXCEPTIONS_SHOWN = 8  # about the chart's height


def show(review: Review, view: int) -> None:
    outcome, views = review.outcome(view), by_tier(review.rules)
    if len(views) > 1:
        controlled(
            st.selectbox,
            "Rows, finding by finding",
            list(views),
            format_func=lambda each: f"{views[each][0]} ({review.analysis.split(each).misfits:,})",
            key="misfits-finding",
            value=view,
            on_change=partial(findings.choose, review.rules),
        )
    ranked, extreme = outcome.ranked, np.flatnonzero(outcome.extreme)
    with st.container(horizontal=True, vertical_alignment="center"):
        words = f"No rule holds for {counted(len(ranked), 'row')}"
        clean = f"No {'checked ' * (not outcome.checked.all())}row breaks these rules"
        st.subheader(words if len(ranked) else clean, anchor=False, width="stretch")
        if (outcome.labels[ranked] < 0).any():
            searching_again.button("Search these rows again", review, view, -1)
        if len(ranked):
            keeping.misfits_download(review, view)
    _other_rows(outcome)
    if len(ranked) and outcome.groups:
        with st.grid(2, min_column_width=400, gap="medium"):
            if outcome.exceptions:
                with st.container(gap="xsmall"):
                    _exceptions(outcome.exceptions)
            with st.container(gap="xsmall"):
                picked = _picked_on_chart(outcome)
        if len(picked):
            st.markdown(f"**{counted(len(picked), 'row')}** selected on the chart")
            show_misfits(outcome, picked, "The selected rows")
    if len(ranked):
        st.markdown("**All of them**, the furthest from its nearest rule first")
        show_misfits(outcome, ranked, "The rows that fit no rule")
    if len(extreme):
        with st.expander(f"Extreme rows that do fit: {len(extreme):,}"):
            st.caption("Each obeys its equation, with a value far outside the usual ones.")
            show_misfits(outcome, extreme, "Extreme rows that fit")


def _other_rows(outcome: Outcome) -> None:
    """Rows that are no misfits, and yet may be wrong: each kind with its count, and its list."""
    flags = outcome.marks["flag"]
    for flag in (*UNCHECKED, "fits another"):
        if len(rows := np.flatnonzero(flags == flag)):
            title = f"{'Not checked: rows' if flag in UNCHECKED else 'Rows'} that {FLAGS[flag]}"
            with st.expander(f"{title} ({len(rows):,})", icon=":material/help:"):
                show_misfits(outcome, rows, title)


def _exceptions(exceptions: Sequence[Variant]) -> None:
    st.markdown("**Exceptions** are off a rule by one amount. Accept one to take it off the list.")
    for place, each in enumerate(exceptions[:_EXCEPTIONS_SHOWN]):
        with st.container(horizontal=True, vertical_alignment="center", key=f"exception-{place}"):
            st.markdown(f"{each}  \n{code(each.base.name or each.base)}", width="stretch")
            st.button(
                "Accept",
                key=f"accept-{each.base.id}-{each.difference}",
                icon=":material/check:",
                on_click=work.action(Review.accepting, each),
            )
    if rest := exceptions[_EXCEPTIONS_SHOWN:]:
        st.caption(f"{counted(len(rest), 'smaller exception')} will follow as these are accepted.")


def _picked_on_chart(outcome: Outcome) -> Ints:
    event = chart(
        off_by(outcome),
        "What each row is off by",
        on_select="rerun",
        selection_mode=("points", "box", "lasso"),
    )
    places = [np.ravel(point["customdata"])[0] for point in event.selection.points]
    return np.flatnonzero(outcome.table.index.isin(places))
