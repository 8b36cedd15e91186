"""A report for a colleague: one HTML file that opens offline and prints well."""

from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from cplcore.arrays import Ints
from cplcore.export import checks, suspects, wording
from cplcore.export.templates import template
from cplcore.figures.fit import actual_against_computed, edge_on
from cplcore.figures.palette import colour
from cplcore.figures.pictures import own_picture
from cplcore.figures.planes import rows_and_planes, view_columns
from cplcore.linear.dependency import parallel_rules
from cplcore.review.analysis import Run
from cplcore.review.insight.describing import describe_groups
from cplcore.review.outcome import Outcome
from cplcore.review.review import Review
from cplcore.review.sharing import shared_reading
from cplcore.review.tally import Flags
from cplcore.rules.expressions import Column
from cplcore.rules.naming import by_tier, finding_name, group_names, tier_of
from cplcore.rules.rule import Rule

LISTED_MISFITS = 50
"""About two printed pages. The labelled rows have them all."""
LISTED_EXTREMES = 20
_OF_EACH = 3  # rows of one exception in a list that is cut short, lest they crowd out all others
_LISTED_LINES = 8  # of an exception: enough to look a few up
_CHARTS = 6  # a browser draws only so many large charts on one page
_CHART_WIDTH = 680  # pixels that fit both A4 and Letter, since a chart is not redrawn for print
_METHODS = {"extract": "Algorithm 1", "kplans": "K-plans", "cluster": "Kernel clustering"}


def as_html(review: Review, view: int | None = None) -> str:
    """Every finding in full, by tier, and the suspect cells. That of `view` always has a chart."""
    analysis = review.analysis
    reading = shared_reading(analysis, review.reading)
    first = analysis.split(view).number if analysis.views or view is not None else None
    numbers, found = list(by_tier(analysis.rules)), review.suspects
    runs = filter(None, (analysis.latest("extract", "kplans"), analysis.latest("cluster")))
    return template("report.html").render(
        analysis=analysis,
        review=review,
        reading=reading,
        views=[
            _view(review, review.outcome(each), place, place < _CHARTS or each == first)
            for place, each in enumerate(numbers)
        ],
        headline=wording.headline(analysis.rules, suspects.count(found)),
        suspects=suspects.sentences(found, reading.table, LISTED_MISFITS),
        suspect_count=suspects.count(found),
        runs=[_run(run) for run in runs],
        recipe=analysis.recipe.pinned(review.reading.table),
        options={
            k: v for k, v in asdict(analysis.source.options).items() if v not in (None, (), False)
        },
        plotly=get_plotlyjs,
        version=version("cpl-explorer"),
        words=wording,
        colour=colour,
        figure=_figure,
    )


def _view(review: Review, outcome: Outcome, place: int, drawn: bool) -> dict[str, Any]:
    split = review.analysis.split(outcome.rules[0].view)
    tally = Flags(Counter(outcome.marks["flag"].value_counts().to_dict()))
    chart = _chart(review, outcome) if drawn else None
    suffix = f"-{split.number}" * bool(place)
    extreme, lines = np.flatnonzero(outcome.extreme), outcome.table.index
    return {
        "split": split,
        "suffix": suffix,
        "title": finding_name(outcome.rules),
        "tier": tier_of(outcome.rules),
        "names": group_names(outcome.rules),
        "tally": tally,
        "remarks": checks.remarks(tally),
        "shared": int(outcome.labelling.shared.sum()),
        "rules": sorted(outcome.rules, key=lambda rule: rule.verdict == "rejected"),
        "who": describe_groups(review, split.number),
        "chart": chart and _drawn(chart, f"chart{suffix}"),
        "caption": chart and chart.layout.meta,
        "exceptions": [(each, lines[each.rows[:_LISTED_LINES]]) for each in outcome.exceptions],
        "index": lines.name or "row",
        "misfits": _listed(outcome, _worst(outcome)),
        "of_each": _OF_EACH,
        "extremes": _listed(outcome, extreme[:LISTED_EXTREMES]),
    }


def _worst(outcome: Outcome) -> Ints:
    rows = outcome.ranked
    if len(rows) > LISTED_MISFITS:
        for exception in outcome.exceptions:
            rows = rows[~np.isin(rows, exception.rows[_OF_EACH:])]
    return rows[:LISTED_MISFITS]


def _listed(outcome: Outcome, rows: Ints) -> list[dict[str, Any]]:
    """Each of `rows` with its line, its rule, and its values in that rule's columns."""
    rules = {str(rule): rule for rule in outcome.live}
    listed = []
    for row, (line, facts) in zip(rows, outcome.rows.iloc[rows].iterrows(), strict=True):
        rule: Rule | None = rules.get(facts["equation"])
        names = dict.fromkeys([rule.left, *rule.usual]) if rule else ()
        values = {name: outcome.cells.numbers(Column(name))[row] for name in names}
        listed.append({**facts, "line": line, "rule": rule, "cells": values})
    return listed


def _run(run: Run) -> dict[str, Any]:
    settings = {name: value for name, value in run.settings.items() if value is not None}
    labels = run.labels if run.method == "cluster" else np.zeros(0, dtype=int)
    return {
        "title": _METHODS[run.method],
        "when": f"{run.when:%Y-%m-%d %H:%M %Z}",
        "seed": settings.pop("random_state", "none"),
        "settings": settings,
        "notes": run.notes,
        "sizes": np.bincount(labels[labels >= 0]).tolist(),
    }


def _chart(review: Review, outcome: Outcome) -> go.Figure | None:
    """A flat chart, since paper cannot be turned."""
    table, view = outcome.table, outcome.view
    if not view.dependencies:
        return None
    if own := own_picture(table, view):
        return own[1]()
    columns = view_columns(view, review.prepared.columns)
    if len(columns) == 2:
        return rows_and_planes(table, view, columns)
    rule = parallel_rules(view.dependencies)[0]
    return (edge_on if len(rule) > 1 else actual_against_computed)(table, view, rule)


def _drawn(chart: go.Figure, id: str) -> str:
    """Without Plotly itself, which the page holds once."""
    chart.update_layout(
        template="plotly_white", width=_CHART_WIDTH, font_family="system-ui, sans-serif"
    )
    config = {"displayModeBar": False, "responsive": False}
    return chart.to_html(
        config, include_plotlyjs=False, full_html=False, div_id=id, default_height="auto"
    )


def _figure(value: float, digits: int = 7, sign: str = "") -> str:
    """To `digits` digits, but with no exponent for an amount that a ledger could hold."""
    if pd.isna(value):
        return ""
    ledger = 10 ** (digits - 2) <= abs(value) < 1e15
    return f"{value:{sign},.2f}".removesuffix(".00") if ledger else f"{value:{sign},.{digits}g}"
