"""The Review page's list: each equation, whom it applies to, and the verdict on it."""

from collections.abc import Iterator, Sequence
from functools import partial
from html import escape

import pandas as pd
import streamlit as st

from cplcore.export import wording
from cplcore.figures.palette import colour, group_name
from cplcore.review import Review
from cplcore.review.insight.describing import Description, describe_groups
from cplcore.rules.rule import Rule, Verdict
from cplcore.tables import power_law
from pages.components import layout, state, work
from pages.components.controls import controlled, keep, kept, remembered
from pages.components.equations.cards import coverage_bar
from pages.components.review import editor
from pages.components.text import notice

_VERDICTS = {"accepted": ":material/check: Accept", "rejected": ":material/close: Reject"}
_ORIGINS = {"found": "", "edited": "edited", "typed": "typed"}


def choose_view(review: Review) -> int | None:
    """The number of the view to show: at first, the main one."""
    analysis = review.analysis
    if not analysis.views:
        return None
    numbers = [split.number for split in analysis.views]
    chosen = kept("review-view", None)
    chosen = chosen if chosen in numbers else analysis.view
    if len(numbers) > 1:
        labels = {
            split.number: layout.view_label(
                split.number, split.title or _tally(rules), rules[0].name or str(rules[0])
            )
            for split in analysis.views
            if (rules := analysis.rules_in(split.number))
        }
        with st.container(key="views"):
            controlled(
                st.radio,
                "View",
                numbers,
                format_func=labels.__getitem__,
                key="review-view-widget",
                value=chosen,
                on_change=partial(keep, "review-view"),
                label_visibility="collapsed",
                horizontal=True,
                width="stretch",
            )
    return chosen


def show(review: Review, view: int) -> None:
    outcome = review.outcome(view)
    rules = outcome.rules
    chosen = next((rule for rule in rules if rule.id == kept("review-rule", None)), rules[0])
    who = _descriptions(review, view)
    for sentence in review.analysis.notices:
        notice(sentence, "warning")
    listed, panel = st.columns([3, 2], gap="medium")
    with listed.container(gap="xsmall", key="equations"):
        coverage_bar(outcome.view)
        split = review.analysis.split(view)
        lost = f"Rows that fit none, or only an exception: {split.misfits:,}."
        if unchecked := len(review.table) - split.checked:
            lost += f" Not checked: {unchecked:,}."
        st.caption(f"{_tally(rules)}. {lost}")
        for rule in rules:
            _card(review, rule, who.get(rule.group), rule is chosen)
    with panel.container(border=True, gap="small", key="editor"):
        editor.show(review, chosen, who.get(chosen.group))


def _descriptions(review: Review, view: int) -> dict[int, Description]:
    """Names, notes and most verdicts move no row, so they need no new descriptions."""
    rules = review.outcome(view).live
    deciding = [(r.group, r.equation, r.tolerance, r.bonus, r.where) for r in rules]
    key = (review.analysis.recipe, review.analysis.source, deciding)
    return remembered(f"who-{view}", key, lambda: describe_groups(review, view))


def _tally(rules: Sequence[Rule]) -> str:
    verdicts = [rule.verdict for rule in rules]
    given = (f"{verdicts.count(each)} {each}" for each in _VERDICTS if each in verdicts)
    return ", ".join([wording.counted(len(rules), "equation"), *given])


def _card(review: Review, rule: Rule, who: Description | None, chosen: bool) -> None:
    looks = f"{rule.verdict}{'-chosen' * chosen}"
    with st.container(border=True, gap="xxsmall", key=f"rule-{looks}-{rule.id}"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.html(_title(review, rule), width="stretch")
            buttons = st.container(
                horizontal=True, vertical_alignment="center", gap="xsmall", width="content"
            )
            controlled(
                buttons.segmented_control,
                f"Verdict on equation {rule.id}",
                list(_VERDICTS),
                format_func=_VERDICTS.__getitem__,
                key=state.key(f"verdict-{rule.id}"),
                value=None if rule.verdict == "open" else rule.verdict,
                on_change=partial(_judge, rule.id),
                label_visibility="collapsed",
            )
            buttons.button(
                "Edit",
                key=f"edit-{rule.id}",
                icon=":material/edit:",
                type="tertiary",
                on_click=keep,
                args=("review-rule", rule.id),
            )
        law = power_law(pd.Series(rule.coef), rule.threshold, review.prepared.derived)
        for text in filter(None, (law, str(rule))):
            st.code(text, language=None, wrap_lines=True)
        if remarks := "".join(_remarks(review, rule, who)):
            st.html(remarks)


def _title(review: Review, rule: Rule) -> str:
    facts = [wording.counted(rule.rows, "row"), rule.precision]
    facts = ["rejected, so it takes no rows"] if rule.verdict == "rejected" else facts
    name = escape(f"{group_name(rule.group)}{f': {rule.name}' * bool(rule.name)}")
    about = " · ".join(filter(None, [*facts, _ORIGINS[rule.origin]]))
    dot = f'<i style="background: {colour(rule.group)}"></i>'
    return f'<b class="cpl-group">{dot}{name}</b> <span class="cpl-about">{about}</span>'


def _remarks(review: Review, rule: Rule, who: Description | None) -> Iterator[str]:
    """Paragraphs of HTML."""
    if who is not None and len(review.table) > rule.rows:
        figures = (
            f"True of {who.coverage:.0%} of the group; {who.precision:.0%} of such rows are in it"
        )
        more = f'<br><span title="{who.evidence}">{figures}</span>' * bool(who.conditions)
        yield f"<p><span>Who</span> {escape(str(who))}{more}</p>"
    for each in review.outcome(rule.view).exceptions:
        if each.rule is not None and each.rule.id == rule.id:
            base = group_name(each.base.group).lower()
            yield f"<p><span>Exception</span> {each}, against {base}</p>"
    if rule.note:
        yield f"<p><span>Note</span> {escape(rule.note)}</p>"


def _judge(id: int, verdict: Verdict | None) -> None:
    keep("review-rule", id)
    work.change(lambda review: review.judged(id, verdict or "open"))
