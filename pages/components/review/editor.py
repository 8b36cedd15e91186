"""The panel in which one equation is named, annotated, conditioned and changed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from cplcore.errors import InputError
from cplcore.review import Review
from cplcore.review.insight.describing import Description
from cplcore.review.merging import TextField, annotate_from
from cplcore.review.review import LONGEST_TEXT
from cplcore.rules.expressions import parts_of
from cplcore.rules.parser import parse_condition
from cplcore.rules.rule import Rule
from pages.components import keeping, state, work
from pages.components.controls import keep, kept, text_field
from pages.components.review import searching_again
from pages.components.text import code


def show(review: Review, rule: Rule, who: Description | None) -> None:
    st.markdown(f"**Edit** {code(rule.equation)}")
    _field(st.text_input, rule, "Name", rule.name, partial(_annotate, rule, "name"))
    area = partial(st.text_area, height=80)
    _field(area, rule, "Note", rule.note, partial(_annotate, rule, "note"))
    _field(
        st.text_input,
        rule,
        "Applies only where",
        str(rule.where or ""),
        partial(_condition, rule),
        placeholder="Every row",
        help="Such as `color = green`, `hour(pickup) >= 20 or hour(pickup) < 6` or `weekday(day) = "
        "Sat or Sun`. A row that does not meet it cannot be in this group, here or in a new file.",
    )
    if who is not None and not set(parts_of(who.condition)) <= set(parts_of(rule.where)):
        text = str(who.condition)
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
    action: Callable[[Review, str, str], Review],
    **options: Any,
) -> None:
    """`action` takes the latest review, the text that this tab last had, and the typed text."""
    name = f"rule-{rule.id}-{label}"
    keep(f"{name}-base", value)

    def save(text: str) -> bool:
        base = kept(f"{name}-base", value)
        if saved := work.change(lambda review: action(review, base, text)):
            keep(f"{name}-base", text.strip())
        return saved

    def draw(*args: Any, **kwargs: Any) -> None:
        if widget(*args, **kwargs).strip() != value.strip():
            keeping.mark_refused()

    longest = max(LONGEST_TEXT, len(value))  # two tabs' notes together may be longer
    text_field(draw, label, state.key(name), value, save, max_chars=longest, **options)


def _annotate(rule: Rule, field: TextField, review: Review, base: str, text: str) -> Review:
    """A search in another tab may have found the rule again, under a new id."""
    same = [r for r in review.rules if r.id == rule.id]
    same += [r for r in review.rules if str(r) == str(rule)]
    if not same:
        raise InputError(f"Another tab has removed this equation. Your {field} was: {text}")
    review = annotate_from(review, same[0].id, field, base, text)
    if getattr(review.analysis.rule(same[0].id), field) != text.strip():
        work.tell(f"Another tab has changed this {field} too. It now holds both texts.", "warning")
    return review


def _condition(rule: Rule, review: Review, base: str, text: str) -> Review:
    """Two conditions cannot be joined as two notes can, so the first stays."""
    saved = review.analysis.rule(rule.id).where
    if saved != rule.where and saved != parse_condition(base, review.table):
        raise InputError(f"Another tab has changed this condition. Yours was not applied: {text}")
    return review.conditioned(rule.id, text)


def _changes(review: Review, rule: Rule) -> None:
    id, terms, live = rule.id, list(rule.coef)[1:], rule.verdict != "rejected"
    if rule.solvable:
        with st.popover("Solve for"):
            for name in rule.solvable:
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
                format_func=lambda k: others[k].name or str(others[k]),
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
