"""Can I trust it? The tab with each equation's intervals, stability and range."""

import math

import pandas as pd
import streamlit as st

from cplcore.figures.intervals import intervals
from cplcore.review import Review
from cplcore.review.insight.phrases import percent, rough
from cplcore.review.insight.trust import LEVEL, RuleTrust, assess
from pages.components.charts import chart
from pages.components.controls import pick
from pages.components.review.answers import answer
from pages.components.text import notice


def trust(review: Review, view: int) -> None:
    found = answer("trust", review, view, None, lambda progress: assess(review, view, progress))
    if found is None:
        return
    doubted = any(each.doubts for each in found.rules)
    notice(found, "warning" if doubted else "info")
    _overview(found.rules)
    ordered = sorted(found.rules, key=lambda each: not each.doubts)
    names = [str(each.rule) for each in ordered]
    place = pick(st.selectbox, "Equation", names, "trust-equation") if len(names) > 1 else 0
    notice(ordered[place], "warning" if ordered[place].doubts else "info")
    _numbers(ordered[place])
    if any(each.rule.exact_to is None and each.seen for each in found.rules):
        chart(intervals(found), "The intervals of the equations' numbers")
    st.caption(found.method)


def _overview(rules: tuple[RuleTrust, ...]) -> None:
    lines = [
        {
            "Equation": str(each.rule),
            "Verdict": "in doubt" if each.doubts else "holds up",
            "Same rows": percent(each.stability),
            "Error": _error(each.error),
            "Held-out error": _error(each.held_out_error),
        }
        for each in rules
    ]
    helps = {
        "Same rows": "How much of the group stays the same when the rows are drawn again.",
        "Error": "How far off its rows are on average, in the left-hand column's units.",
        "Held-out error": "The same, for rows that were left out of the fit.",
    }
    _table(lines, helps, "How each equation holds up")


def _numbers(found: RuleTrust) -> None:
    def seen(column: str | None) -> str:
        span = found.seen.get(column) if column is not None else None
        return "" if span is None else f"{rough(span[0], 6)} to {rough(span[1], 6)}"

    lines = [
        {
            "Term": "(constant)" if each.column is None else each.column,
            "Value": rough(each.value, 10),
            "Interval": each.interval,
            "Needed": percent(each.needed) if each.value else "",
            "Range seen": seen(each.column),
        }
        for each in found.estimates
    ]
    left = {"Term": f"{found.rule.left} (left side)", "Range seen": seen(found.rule.left)}
    helps = {
        "Interval": f"Such an interval holds the true number {LEVEL:.0%} of the time.",
        "Needed": "How often the term is clearly not zero when the rows are drawn again.",
        "Range seen": "The column's values on the group's rows. Beyond them, nothing is known.",
    }
    _table([*lines, left], helps, "The numbers of the chosen equation")


def _table(lines: list[dict[str, str]], helps: dict[str, str], alt: str) -> None:
    columns = {name: st.column_config.TextColumn(help=text) for name, text in helps.items()}
    st.dataframe(pd.DataFrame(lines).fillna(""), hide_index=True, column_config=columns, alt=alt)


def _error(value: float) -> str:
    return "" if math.isnan(value) else rough(value)
