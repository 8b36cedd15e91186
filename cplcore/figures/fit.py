"""How well equations of any length fit: actual against computed, edge-on, and residuals."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from cplcore.arrays import Floats
from cplcore.figures.palette import colour
from cplcore.figures.points import add_line, frame, scatter, values
from cplcore.figures.theme import figure, plain
from cplcore.linear.dependency import Dependency, View
from cplcore.review.outcome import Outcome
from cplcore.rules.naming import group_names

_BINS = 31  # odd, so that one bar is centred on zero
_PANELS_ACROSS = 3
_SURROUNDINGS = 0.5  # edge-on, how far to look beside parallel rules, as a share of their range
_TOLERANCES = 4.0  # and no less than this many tolerances


def actual_against_computed(
    table: pd.DataFrame, view: View, rule: Sequence[Dependency]
) -> go.Figure:
    """The left-hand column of `rule` against what each row's own equation for it computes.

    A row in no group is computed by the equation that comes closest.
    """
    left = rule[0].left
    actual = values(table, [left])[:, 0]
    rivals = [each for each in view.dependencies if each.left == left and each not in rule]
    computed, miss = np.full(len(table), np.nan), np.full(len(table), np.inf)
    for dependency in [*rivals, *rule]:  # `rule` last, to prevail where a group has two equations
        guess = dependency.computed(table)
        closer = (view.labels < 0) & (np.abs(actual - guess) < miss)
        miss[closer] = np.abs(actual - guess)[closer]
        takes = closer | (view.labels == dependency.group)
        computed[takes] = guess[takes]
    chart = scatter(
        np.column_stack([computed, actual]),
        view.labels,
        [f"{left}, computed", f"{left}, actual"],
        table.index,
        names=view.names,
        caption="Rows on the diagonal obey their equation.",
    )
    ends = np.array(chart.layout.xaxis.range)
    add_line(chart, np.column_stack([ends, ends]), -1, dash="dot", width=1)
    return chart


def edge_on(table: pd.DataFrame, view: View, rule: Sequence[Dependency]) -> go.Figure:
    """Every row seen along the hyperplanes of `rule`, each of which is then a level line.

    The height is the residual, or for parallel rules the constant that the row would need.
    """
    lead, parallel = rule[0], len(rule) > 1
    base = lead.threshold if parallel else 0.0
    levels = np.array([each.threshold - lead.threshold + base for each in rule])
    along = lead.computed(table) - base if len(lead.slopes) else np.arange(len(table), dtype=float)
    points = np.column_stack([along, lead.residuals(table) + base])
    bounds = frame(points)
    bounds[:, 1] = _heights_to_show(bounds[:, 1], levels, rule)
    titles = [
        f"{lead.left}, computed{' without the constant' * parallel}"
        if len(lead.slopes)
        else "row order",
        "constant that the row needs" if parallel else f"{lead.left}, actual less computed",
    ]
    caption = "Each level line is an equation; a row's distance from it is what it is off by."
    chart = scatter(
        points, view.labels, titles, table.index, names=view.names, bounds=bounds, caption=caption
    )
    for dependency, level in zip(rule, levels, strict=True):
        ends = np.column_stack([bounds[:, 0], [level, level]])
        add_line(chart, ends, dependency.group, width=1)
    return chart


def off_by(outcome: Outcome) -> go.Figure:
    """Each row's residual under its own or its nearest rule. Misfits are drawn as in no group."""
    points = values(outcome.rows, ["expected", "residual"])
    lefts = {rule.left for rule in outcome.rules}
    name = lefts.pop() if len(lefts) == 1 else "value"
    # The misfits are the point here, and they are too few to count as the bulk.
    bulk = frame(points)
    bounds = frame(np.vstack([points[outcome.misfits], [bulk[:, 0].mean(), 0]]))
    bounds[:, 0] = min(bounds[0, 0], bulk[0, 0]), max(bounds[1, 0], bulk[1, 0])
    chart = scatter(
        points,
        np.where(outcome.misfits, -1, outcome.labels),
        [f"{name}, expected", "off by"],
        outcome.table.index,
        bounds=bounds,
        names=group_names(outcome.rules),
        caption="Drag over points to see their rows.",
        selectable=True,
    )
    return chart.update_traces(
        name="No rule", marker_opacity=0.9, selector={"legendgroup": "-1"}
    ).update_layout(dragmode="select")


def residuals(table: pd.DataFrame, view: View) -> go.Figure:
    """A histogram of each equation's residuals on its group's rows, in its left column's units."""
    count = len(view.dependencies)
    across = min(count, _PANELS_ACROSS)
    down = ceil(count / across)
    chart = make_subplots(
        down,
        across,
        figure=figure(height=80 + 170 * down, margin_t=56, showlegend=False, bargap=0.08),
        subplot_titles=[
            plain(f"{each.left}: {view.names[each.group]}") for each in view.dependencies
        ],
        horizontal_spacing=0.1,
        vertical_spacing=0.4 / down,
    )
    for place, dependency in enumerate(view.dependencies):
        centres, counts = _histogram(table, dependency)
        chart.add_bar(
            x=centres,
            y=counts,
            marker_color=colour(dependency.group),
            hovertemplate="%{y:,} rows off by about %{x:.3~g}<extra></extra>",
            row=place // across + 1,
            col=place % across + 1,
        )
    caption = "How many rows are off by how much: actual less computed, in the column's units."
    chart.update_xaxes(nticks=4, tickangle=0).update_annotations(font_size=13)
    return chart.update_layout(meta=caption)


def _heights_to_show(everything: Floats, levels: Floats, rule: Sequence[Dependency]) -> Floats:
    """Zoom in on the levels, as far as their spacing or their noise gives a scale to zoom to."""
    ends, outward = np.array([levels.min(), levels.max()]), np.array([-1, 1])
    noise = max(each.tolerance if each.exact_to != 0 else 0.0 for each in rule)
    reach = max(_SURROUNDINGS * np.ptp(levels), _TOLERANCES * noise)
    if reach:
        return ends + outward * reach
    only_arithmetic = np.ptp(everything) <= _TOLERANCES * rule[0].tolerance
    return ends + outward if only_arithmetic else everything


def _histogram(table: pd.DataFrame, dependency: Dependency) -> tuple[Floats, Floats]:
    misses = dependency.residuals(table)[dependency.rows]
    misses = misses[np.isfinite(misses)]
    # What is left of an exact rule is the arithmetic's own error, which is not worth a shape.
    reach = 1.0 if dependency.exact_to == 0 else np.abs(misses).max(initial=0.0)
    reach = max(reach, dependency.exact_to or 0.0) or 1.0
    counts, edges = np.histogram(misses, _BINS, (-reach, reach))
    return np.round((edges[:-1] + edges[1:]) / (2 * reach), 9) * reach, counts
