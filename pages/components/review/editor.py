"""The panel in which one equation is named, annotated, conditioned and changed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from cplcore.figures.palette import group_name
from cplcore.review import Review
from cplcore.review.conditions import written
from cplcore.review.insight.describing import Description
from cplcore.review.review import LONGEST_TEXT
from cplcore.review.rules import Rule
from pages.components import state, work
from pages.components.controls import text_field
from pages.components.review import searching_again
from pages.components.text import code


def show(review: Review, rule: Rule, who: Description | None) -> None:
    st.markdown(f"**{group_name(rule.group)}** {code(rule.dependency())}")
    _field(st.text_input, rule, "Name", rule.name, lambda r, text: r.annotated(rule.id, name=text))
    _field(
        partial(st.text_area, height=80),
        rule,
        "Note",
        rule.note,
        lambda r, text: r.annotated(rule.id, note=text),
    )
    _field(
        st.text_input,
        rule,
        "Applies only where",
        written(rule.conditions),
        lambda r, text: r.conditioned(rule.id, text),
        placeholder="Every row",
        help="Such as `color = green`, `fare >= 5 and hour(pickup) < 6` or `weekday(day) = Sat or "
        "Sun`. A row that does not meet it cannot be in this group, here or in a new file.",
    )
    if who is not None and who.conditions and not set(who.conditions) <= set(rule.conditions):
        text = written(who.conditions)
        st.button(
            "Use the description as its condition",
            icon=":material/filter_alt:",
            type="tertiary",
            on_click=work.action(Review.conditioned, rule.id, text),
            help=f"{code(who)} {who.evidence}",
        )
    with st.container(horizontal=True, gap="xsmall"):
        _changes(review, rule)


def _field(
    widget: Callable[..., Any],
    rule: Rule,
    label: str,
    value: str,
    action: Callable[[Review, str], Review],
    **options: Any,
) -> None:
    def save(text: str) -> bool:
        return work.change(lambda review: action(review, text))

    key = state.key(f"rule-{rule.id}-{label}")
    text_field(widget, label, key, value, save, max_chars=LONGEST_TEXT, **options)


def _changes(review: Review, rule: Rule) -> None:
    id, terms, live = rule.id, list(rule.coef)[1:], rule.verdict != "rejected"
    if terms:
        with st.popover("Solve for"):
            for name in terms:
                _action(code(name), f"solve-{name}", Review.solved_for, id, name)
    if terms and live:
        with st.popover("Drop a term"):
            column = st.selectbox("Term", terms, key=f"term-{id}")
            forbid = st.checkbox("Forbid it: leave this column out of later searches")
            _action("Refit without it", "drop", Review.without_term, id, column, forbid)
    others = {k: g[0] for k, g in review.outcome(rule.view).groups.items() if k != rule.group}
    if others and live:
        with st.popover("Merge"):
            chosen = st.multiselect(
                "With",
                list(others),
                format_func=lambda k: f"{group_name(k)}: {others[k].name or others[k]}",
                key=f"merge-{id}",
            )
            _action(
                "Fit one equation to all", "merge", Review.merged, rule.view, [rule.group, *chosen]
            )
    if live:
        searching_again.button("Search within", review, rule.view, rule.group)
    if rule.origin != "found":
        _action("Remove", "remove", Review.removed, id, width="content")


def _action(
    label: str, key: str, method: Callable[..., Review], *args: Any, width: Any = "stretch"
) -> None:
    st.button(label, key=f"action-{key}", on_click=work.action(method, *args), width=width)
