"""Judging the rules: every finding's equations, whom each applies to, and the verdict on it."""

from collections.abc import Callable, Iterator
from functools import partial
from html import escape

import streamlit as st

from cplcore.export import wording
from cplcore.figures.palette import colour
from cplcore.review import Review
from cplcore.review.insight.describing import Description
from cplcore.rules.naming import group_names
from cplcore.rules.rule import Rule, Verdict
from pages.components import findings, state, work
from pages.components.controls import controlled, keep, kept
from pages.components.equations.cards import coverage_bar, who_lines
from pages.components.review import editor, history, typing_in
from pages.components.review.answers import descriptions
from pages.components.review.drift import drift
from pages.components.review.known import known_groups
from pages.components.review.trust import trust
from pages.components.shell import script
from pages.components.text import code, notice

MORE = "review-more"
"""Which of the further tools under the list is open."""

_VERDICTS = {"accepted": ":material/check: Accept", "rejected": ":material/close: Reject"}
_ORIGINS = {"found": "", "edited": "edited", "typed": "typed"}


def show(review: Review, view: int | None) -> None:
    tools: dict[str, Callable[[], object]] = {
        "Type an equation": partial(typing_in.form, review, view),
        "Known groups": partial(known_groups, review, view, typing_in.add_for_label),
        "History": partial(history.show, review),
    }
    if view is None:
        _nothing_yet(review)
    else:
        _list(review, view)
        chosen = code(review.analysis.rules_in(view)[0].left)
        st.markdown(f"**Look closer** at the finding for {chosen}, or add to the list")
        tools = {
            "Trust": partial(trust, review, view),
            "Drift": partial(drift, review, view),
        } | tools
    opened = kept(MORE, None if view is not None else next(iter(tools)))
    opened = opened if opened in tools else None
    options = {"label_visibility": "collapsed", "key": "review-more-widget", "value": opened}
    controlled(st.pills, "More", list(tools), on_change=partial(keep, MORE), **options)  # type: ignore[arg-type]
    if opened:
        tools[opened]()


def _nothing_yet(review: Review) -> None:
    searched = review.analysis.latest("extract") is not None
    why = "The search found no equation." if searched else "There is no equation to review yet."
    st.markdown(f"{why} You can type one that you know, or fit one to each group that you know.")
    label = "See what else to try" if searched else "Find equations"
    st.page_link(script("equations"), label=label, icon=":material/function:")


def _list(review: Review, view: int) -> None:
    for sentence in review.analysis.notices:
        notice(sentence, "warning")
    with st.container(horizontal=True, vertical_alignment="center"):
        verdicts = [rule.verdict for rule in review.rules]
        given = (f"{verdicts.count(each)} {each}" for each in _VERDICTS if each in verdicts)
        st.subheader(wording.headline(review.rules), anchor=False, width="stretch")
        st.caption(", ".join([wording.counted(len(verdicts), "equation"), *given]), width="content")
        if count := len(review.open_formulas):
            accept = work.action(Review.accepting_formulas)
            st.button(
                f"Accept all {count} exact" if count > 1 else "Accept the exact one",
                on_click=accept,
                icon=":material/done_all:",
            )
    own = review.analysis.rules_in(view)
    edited = next((rule for rule in own if rule.id == kept("review-rule", None)), own[0])
    with st.container(gap="xsmall", key="findings"):
        for number, rules in findings.in_tiers(review.rules):
            who = descriptions(review, number) if number == view else {}
            _account(review, number)
            for rule in rules:
                _card(review, rule, group_names(rules), who.get(rule.group), rule is edited)
                if rule is edited:  # on a wide screen, the style sheet moves it to the side
                    with st.container(border=True, gap="small", key="editor"):
                        editor.show(review, rule, who.get(rule.group))


def _account(review: Review, view: int) -> None:
    """Every row under one finding, unless it is a single rule, whose card says as much."""
    if len(review.analysis.rules_in(view)) > 1:
        with st.container(gap=None):
            coverage_bar(review.outcome(view).view)
            st.caption(_left_over(review, view))


def _left_over(review: Review, view: int) -> str:
    split = review.analysis.split(view)
    waiting = (
        r.rows for r in review.analysis.rules_in(view) if r.is_exception and r.verdict == "open"
    )
    counts = {
        "Rows that fit no rule": split.misfits,
        "Of those, in exceptions that you have not accepted": sum(waiting),
        "Not checked": len(review.table) - split.checked,
    }
    return " ".join(f"{words}: {count:,}." for words, count in counts.items() if count)


def _card(
    review: Review, rule: Rule, names: dict[int, str], who: Description | None, chosen: bool
) -> None:
    looks, is_alone = f"{rule.verdict}{'-chosen' * chosen}", len(names) <= 2
    with st.container(border=True, gap="xxsmall", key=f"rule-{looks}-{rule.id}"):
        law = wording.as_power_law(rule, review.table)
        for text in filter(None, (law, str(rule))):
            st.code(text, language=None, wrap_lines=True)
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.html(
                _title(rule, is_alone, _left_over(review, rule.view) * is_alone), width="stretch"
            )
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
                on_change=partial(_judge, review, rule),
                label_visibility="collapsed",
            )
            buttons.button(
                "Edit",
                key=f"edit-{rule.id}",
                icon=":material/edit:",
                type="tertiary",
                on_click=partial(_choose, review, rule),
            )
        if remarks := "".join(_remarks(review, rule, names, who)):
            st.html(remarks)


def _title(rule: Rule, is_alone: bool, left_over: str) -> str:
    facts = [wording.counted(rule.rows, "row"), rule.precision]
    facts = ["rejected, so it takes no rows"] if rule.verdict == "rejected" else facts
    about = " · ".join(filter(None, [*facts, _ORIGINS[rule.origin], left_over.removesuffix(".")]))
    dot = f'<i style="background: {colour(rule.group)}"></i>' * (not is_alone)
    return (
        f'<b class="cpl-group">{dot}{escape(rule.name)}</b> <span class="cpl-about">{about}</span>'
    )


def _remarks(
    review: Review, rule: Rule, names: dict[int, str], who: Description | None
) -> Iterator[str]:
    """Paragraphs of HTML."""
    if who is not None and len(names) > 2:
        yield who_lines(who)
    for each in review.outcome(rule.view).exceptions if rule.is_exception else ():
        if each.rule is not None and each.rule.id == rule.id:
            yield f"<p><span>Exception</span> {each}, against {escape(names[each.base.group])}</p>"
    if rule.note:
        yield f"<p><span>Note</span> {escape(rule.note)}</p>"


def _choose(review: Review, rule: Rule) -> None:
    findings.choose(review.rules, rule.view)
    keep("review-rule", rule.id)


def _judge(review: Review, rule: Rule, verdict: Verdict | None) -> None:
    _choose(review, rule)
    work.change(lambda latest: latest.judged(rule.id, verdict or "open"))
