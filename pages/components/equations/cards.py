"""A view's equations as cards: text to copy, and whom it covers how closely."""

from collections.abc import Sequence
from html import escape

import numpy as np
import pandas as pd
import streamlit as st

from cplcore.export import wording
from cplcore.figures.palette import colour, group_name
from cplcore.linear.dependency import Dependency, View, parallel_rules
from cplcore.rules.text import number
from pages.components.text import notice


def coverage_bar(view: View) -> None:
    """One bar, shared out among the groups and the rows in none."""
    groups, sizes = np.unique(view.labels, return_counts=True)
    parts = "".join(
        f'<span style="flex: {size}; background: {colour(group, 0.35 if group < 0 else 1)}" '
        f'title="{group_name(group)}: {wording.counted(size, "row")}"></span>'
        for group, size in sorted(zip(groups, sizes, strict=True), key=lambda part: part[0] < 0)
    )
    st.html(f'<div class="cpl-bar">{parts}</div>')


def equation_cards(view: View, table: pd.DataFrame) -> None:
    """A card for each group, with all its equations. Groups with parallel rules share one."""
    cards: dict[frozenset[int], list[list[Dependency]]] = {}
    for rule in parallel_rules(view.dependencies):
        cards.setdefault(frozenset(each.group for each in rule), []).append(rule)
    for rules in cards.values():
        with st.container(border=True, gap="xsmall"):
            for rule in rules:
                _show_rule(rule, table)
    if any(map(wording.evidence, view.dependencies)):
        key = "Evidence against chance, from weak to overwhelming. Point at it for the odds."
        st.html(f'<div class="cpl-key">{_meter(len(wording.EVIDENCE), "Evidence")} {key}</div>')


def _show_rule(rule: Sequence[Dependency], table: pd.DataFrame) -> None:
    laws = [wording.as_power_law(each, table) for each in rule]
    for text in filter(None, [*laws, wording.rule_text(rule)]):
        st.code(text, language=None, wrap_lines=True)
    constant = wording.constant_name(rule) if len(rule) > 1 else None
    rows = "".join(_facts(each, constant, len(table)) for each in rule)
    st.html(f'<div class="cpl-facts">{rows}</div>')
    if any(each.curved for each in rule):
        notice(wording.CURVED, "warning")
    if any(each.past_tau2 for each in rule):
        notice(wording.PAST_TAU2, "warning")


def _facts(dependency: Dependency, constant: str | None, total: int) -> str:
    count = len(dependency.rows)
    dot = f'<i style="background: {colour(dependency.group)}"></i>'
    cells = [f'<b class="cpl-group">{dot}{group_name(dependency.group)}</b>']
    if constant:
        cells.append(f"<code>{escape(constant)} = {number(dependency.threshold)}</code>")
    cells.append(f'<span class="cpl-count" title="{wording.share(count, total)} of the table">')
    cells.append(f"{wording.counted(count, 'row')}</span><span>{dependency.precision}</span>")
    if evidence := wording.evidence(dependency):
        odds = f"{evidence.capitalize()}: odds of 10^{dependency.strength:,.0f} to 1 against chance"
        cells.append(_meter(wording.evidence_level(dependency), odds))
    return f"<div>{''.join(cells)}</div>"


def _meter(filled: int, title: str) -> str:
    bars = '<i class="on"></i>' * filled + "<i></i>" * (len(wording.EVIDENCE) - filled)
    return f'<span class="cpl-meter" role="img" title="{title}">{bars}</span>'
