"""Does it drift? The tab with group shares and residuals along a column."""

import streamlit as st

from cplcore.figures.shares import residuals_along, shares
from cplcore.review import Review
from cplcore.review.insight import drift as drifting
from cplcore.rules.naming import group_names
from pages.components.charts import chart
from pages.components.controls import pick
from pages.components.review.answers import answer
from pages.components.text import notice


def drift(review: Review, view: int) -> None:
    axes = drifting.axes(review)
    axis = axes[
        pick(st.selectbox, "Follow the rows along", list(map(str, axes)), "drift", width=320)
    ]
    found = answer("drift", review, view, axis, lambda _: drifting.drift(review, view, *axis))
    if found is None:
        return
    names = group_names(review.analysis.rules_in(view))
    notice(found, "warning" if found.findings else "info")
    with st.grid(2 if found.residuals else 1, min_column_width=400, gap="medium"):
        with st.container(gap="xsmall"):
            chart(shares(found.counts, axis, found.ticks, names), "Each group's share")
        if found.residuals:
            with st.container(gap="xsmall"):
                _residuals(found)
    if others := found.findings[1:]:
        with st.expander(f"What else changes: {len(others)}"):
            st.text("\n".join(f"{finding[0].upper()}{finding[1:]}." for finding in others))
    if found.rows < found.checked:
        st.caption(f"From a sample of {found.rows:,} of the {found.checked:,} rows.")


def _residuals(found: drifting.Drift) -> None:
    names = [str(rule) for rule, _ in found.residuals]
    slot = st.container()
    place = pick(st.selectbox, "Equation", names, "drift-equation") if len(names) > 1 else 0
    with slot:
        chart(residuals_along(found, *found.residuals[place]), "The equation's residuals")
