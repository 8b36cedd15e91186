"""Typing an equation, seeing where it holds, and adding it to the review."""

import numpy as np
import streamlit as st

from cplcore.errors import InputError
from cplcore.export import wording
from cplcore.figures.fit import edge_on
from cplcore.review import Review
from cplcore.review.outcome import Outcome
from cplcore.rules.expressions import parts_of
from cplcore.rules.naming import group_names
from cplcore.rules.rule import Rule
from cplcore.rules.scanner import LONGEST
from pages.components import findings, state, work
from pages.components.charts import chart
from pages.components.controls import keep
from pages.components.text import code, notice

_GROUPS_NAMED = 4


def form(review: Review, view: int | None) -> None:
    text = st.text_input(
        "An equation in this table's columns",
        key=state.key("typed"),
        persist_state="session",
        max_chars=LONGEST,
        placeholder="total = fare + tip + 3.3",
    )
    st.caption(
        "Terms may be like `qty*price`, `log(x)`, `max(hours - 40, 0)`, `previous(balance)`, "
        "`by(country, DE: 0.19, FR: 0.2)`, `days(end - start)` or `sum(amount per unit)`. "
        "Add `within 0.5` to say how far off a row may be, and `where color = green` to say which "
        "rows it applies to. Press Enter to see where it holds."
    )
    if not text.strip():
        return
    try:
        outcome = review.typed(text)
    except InputError as error:
        notice(error, "error")
        return
    with st.grid(2, min_column_width=400, gap="medium"):
        with st.container(gap="xsmall", key="equations"):
            _where_it_holds(outcome, None if view is None else review.outcome(view))
            with st.container(horizontal=True):
                if view is not None:
                    first = "Its rows leave the groups that they are in now."
                    st.button(
                        "Add to the chosen finding", on_click=add, args=(text, view), help=first
                    )
                st.button("Add as a finding of its own", on_click=add, args=(text,))
        if outcome.view.dependencies:
            figure = edge_on(review.table, outcome.view, outcome.view.dependencies)
            chart(figure, "The rows on which the typed equation holds")


def add(text: str, view: int | None = None) -> None:
    """Add a typed equation, and show it in the list."""
    if work.change(lambda review: review.with_typed(text, view)):
        typed = (rule for rule in work.required().review.rules if rule.origin == "typed")
        new = max(typed, key=lambda rule: rule.id)
        findings.choose(work.required().review.rules, new.view)
        keep("review-rule", new.id)
        keep("typed", "")


def add_for_label(text: str) -> None:
    """The equations of one column's labels go in one finding."""

    def kind(rule: Rule) -> tuple[object, ...]:
        return rule.origin, rule.left, [each.columns for each in parts_of(rule.where)]

    review = work.required().review
    [new] = review.typed(text).rules
    add(text, next((rule.view for rule in review.rules if kind(rule) == kind(new)), None))


def _leeway(rule: Rule) -> str:
    if rule.exact_to == 0 and not rule.tolerance.within:
        return "No row may be off at all."
    return f"A row may be off by up to {rule.reach:.2g}."


def _where_it_holds(typed: Outcome, present: Outcome | None) -> None:
    [rule], checked = typed.rules, int(typed.labelling.checked.sum())
    st.code(str(rule), language=None, wrap_lines=True)
    if not rule.rows:
        notice("It holds on no row. If it is only meant roughly, add `within` and a number.")
        return
    st.markdown(
        f"It holds on **{wording.counted(rule.rows, 'row')}**, {wording.share(rule.rows, checked)} "
        f"of those it applies to: {rule.precision}. {_leeway(rule)}"
    )
    if present is not None:
        groups, counts = np.unique(present.labels[typed.labels >= 0], return_counts=True)
        largest = np.argsort(-counts, kind="stable")[:_GROUPS_NAMED]
        names = group_names(present.rules)
        homes = ", ".join(f"{counts[k]:,} in {code(names[groups[k]])}" for k in largest)
        more = " …" * (len(groups) > len(largest))
        st.caption(f"In the chosen finding, these rows are now: {homes}{more}")
