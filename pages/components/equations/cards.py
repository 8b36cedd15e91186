"""A finding's equations: text to copy, and whom it covers how closely."""

from collections.abc import Mapping
from html import escape

import numpy as np
import pandas as pd
import streamlit as st

from cplcore.export import wording
from cplcore.figures.palette import colour
from cplcore.linear.dependency import Dependency, View, parallel_rules
from cplcore.review.insight.describing import Description
from cplcore.rules.text import number
from pages.components.text import notice

_NEARLY_ALL = 0.99


def coverage_bar(view: View) -> None:
    """One bar, shared out among the groups and the rows in none."""
    groups, sizes = np.unique(view.labels, return_counts=True)
    names = view.names
    parts = "".join(
        f'<span style="flex: {size}; background: {colour(group, 0.35 if group < 0 else 1)}" '
        f'title="{escape(names.get(group, ""))}: {wording.counted(size, "row")}"></span>'
        for group, size in sorted(zip(groups, sizes, strict=True), key=lambda part: part[0] < 0)
    )
    st.html(f'<div class="cpl-bar">{parts}</div>')


def equations(view: View, table: pd.DataFrame, who: Mapping[int, Description]) -> None:
    """All of a finding's. Those that differ only in their constant are written once."""
    for rule in parallel_rules(view.dependencies):
        laws = [wording.as_power_law(each.rule, table) for each in rule]
        for text in filter(None, [*laws, wording.rule_text(rule)]):
            st.code(text, language=None, wrap_lines=True)
        constant = wording.constant_name(rule) if len(rule) > 1 else None
        rows = "".join(_facts(each, view, constant, who.get(each.group)) for each in rule)
        st.html(f'<div class="cpl-facts">{rows}</div>')
    if remarks := wording.finding_remarks(view.rules):
        st.html(f'<p class="cpl-remark">{escape(" ".join(remarks))}</p>')
    if any(each.curved for each in view.dependencies):
        notice(wording.CURVED, "warning")
    if any(each.past_tau2 for each in view.dependencies):
        notice(wording.PAST_TAU2, "warning")


def evidence_key() -> None:
    key = "Evidence against chance, from weak to overwhelming. Point at it for the odds."
    st.html(f'<div class="cpl-key">{_meter(len(wording.EVIDENCE), "Evidence")} {key}</div>')


def who_lines(who: Description) -> str:
    """A paragraph of HTML."""
    figures = f"True of {who.coverage:.0%} of the group; {who.precision:.0%} of such rows are in it"
    more = f'<br><span title="{who.evidence}">{figures}</span>' * bool(who.conditions)
    return f"<p><span>Who</span> {escape(str(who))}{more}</p>"


def _facts(
    dependency: Dependency, view: View, constant: str | None, who: Description | None
) -> str:
    count, total = len(dependency.rows), len(view.labels)
    dot = f'<b class="cpl-group"><i style="background: {colour(dependency.group)}"></i></b>'
    cells = [dot * (view.groups > 1)]
    if constant:
        cells.append(f"<code>{escape(constant)} = {number(dependency.threshold)}</code>")
    rows = wording.counted(count, "row")
    if view.groups == 1:
        rows = "every row" if count == total else f"{count:,} of {wording.counted(total, 'row')}"
    cells.append(f'<span title="{wording.share(count, total)} of the table">{rows}</span>')
    cells.append(f"<span>{dependency.precision}</span>")
    if evidence := wording.evidence(dependency):
        odds = f"{evidence.capitalize()}: odds of 10^{dependency.strength:,.0f} to 1 against chance"
        cells.append(_meter(wording.evidence_level(dependency), odds))
    if who is not None and who.conditions and not dependency.where:
        how = "all" if min(who.coverage, who.precision) > _NEARLY_ALL else "mostly"
        how = how if who.coverage > 1 / 2 else "often"
        cells.append(f'<small title="{who.evidence}">{how}: {escape(str(who))}</small>')
    if intervals := wording.intervals(dependency.rule):
        cells.append(f"<small>{escape(intervals)}</small>")
    return f"<div>{''.join(cells)}</div>"


def _meter(filled: int, title: str) -> str:
    bars = '<i class="on"></i>' * filled + "<i></i>" * (len(wording.EVIDENCE) - filled)
    return f'<span class="cpl-meter" role="img" title="{title}">{bars}</span>'
