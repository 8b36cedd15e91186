"""The tab that sets a column of labels against the groups, and fits an equation to each label."""

from collections.abc import Callable

import plotly.graph_objects as go
import streamlit as st

from cplcore.export import wording
from cplcore.figures.by_label import fits_by_label
from cplcore.figures.shares import MISFITS, shares
from cplcore.review import Review
from cplcore.review.insight.by_label import LabelFits, explainable, fit_by_label, possible_terms
from cplcore.review.insight.known import MOST_LABELS, compare, label_columns
from cplcore.rules.naming import group_names
from pages.components import state
from pages.components.charts import chart
from pages.components.controls import pick
from pages.components.review.answers import answer
from pages.components.text import code, counted, notice

_LISTED = 6  # equations in sight, about the chart's height; more are scrolled to


def known_groups(review: Review, view: int | None, add: Callable[[str], None]) -> None:
    """`add` is a button's callback, and takes the text of an equation."""
    names = label_columns(review)
    if not names:
        notice(
            f"This takes a column of labels, such as a species or a shop, with 2 to {MOST_LABELS} "
            "values that repeat. Add one to the file, and upload it again."
        )
        return
    by = names[pick(st.selectbox, "A column of labels that you know", names, "known-by", width=320)]
    if view is not None:
        st.subheader("Do the groups agree with it?", anchor=False)
        with st.container():
            _comparison(review, view, by)
    if columns := explainable(review, view, by):
        st.subheader("An equation for each label", anchor=False)
        _fits(review, by, columns, add)


def _comparison(review: Review, view: int, by: str) -> None:
    found = answer("known-compare", review, view, by, lambda _: compare(review, view, by))
    if found is None:
        return
    notice(found)
    names = group_names(review.analysis.rules_in(view))
    with st.grid(2, min_column_width=400, gap="medium"):
        with st.container():
            chart(shares(found.counts.T, by, names=names), "The groups within each label")
        counts = found.counts.rename(lambda group: MISFITS if group < 0 else names[group])
        st.dataframe(counts.rename_axis(index=None), alt="Rows by group and label")


def _fits(review: Review, by: str, columns: list[str], add: Callable[[str], None]) -> None:
    with st.container(horizontal=True):
        column = columns[
            pick(st.selectbox, "Column to explain", columns, "known-column", width=320)
        ]
        possible = possible_terms(review, by, column)
        terms = st.multiselect(
            "From these, as far as each label needs them",
            possible,
            default=possible,
            key=state.key(f"known-terms-{column}-{possible}"),
            persist_state="session",
            placeholder="None: a constant for each label",
        )
    found = answer(
        "known-fit",
        review,
        None,
        (by, column, terms),
        lambda progress: _with_chart(review, fit_by_label(review, by, column, terms, progress)),
    )
    if found is None:
        return
    fits, figure = found
    notice(fits)
    if fits.reversal is not None and len(terms) > 1:
        st.caption(f"To see that in the chart, keep only {code(fits.reversal[0])} above.")
    with st.grid(2, min_column_width=400, gap="medium"):
        with st.container(height=500 if len(fits.fits) > _LISTED else "content", border=False):
            _equations(fits, add)
        with st.container(gap="xsmall"):
            chart(figure, "Each label's rows and equation")


def _with_chart(review: Review, fits: LabelFits) -> tuple[LabelFits, go.Figure]:
    """The chart goes through every row, so it is made once."""
    return fits, fits_by_label(review.table, fits)


def _equations(found: LabelFits, add: Callable[[str], None]) -> None:
    for place, fit in enumerate(found.fits):
        held, rows = len(fit.equation.rows), len(fit.rows)
        facts = f"{wording.share(held, rows)} of {counted(rows, 'row')}, {fit.equation.precision}"
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            st.markdown(f"{code(fit.label)} {facts}  \n{code(fit.equation)}", width="stretch")
            st.button("Add to the review", key=f"known-add-{place}", on_click=add, args=(fit.text,))
    st.caption(f"For all labels together: {code(found.pooled.equation)}")
    if found.sampled:
        st.caption("The equations were fitted to a sample, and measured on all rows.")
