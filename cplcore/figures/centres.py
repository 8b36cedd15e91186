"""K-centres beside K-plans, and the criterion against K."""

from collections.abc import Mapping

import plotly.graph_objects as go

from cplcore.arrays import Floats
from cplcore.figures.palette import ACCENT, colour
from cplcore.figures.points import add_trace
from cplcore.figures.theme import figure


def add_centres(chart: go.Figure, centres: Floats) -> go.Figure:
    """Mark each group's centre (K x 2) on a chart of its rows."""
    marker = {
        "color": [colour(group) for group in range(len(centres))],
        "symbol": "star",
        "size": 20,
        "line": {"color": "white", "width": 1.5},
    }
    add_trace(chart, centres, mode="markers", marker=marker, showlegend=False, hoverinfo="skip")
    return chart


def criterion_against_k(criteria: Mapping[int, float], chosen: int) -> go.Figure:
    """K-plans' mean Φ for each K that was tried, with the `chosen` K marked."""
    chart = figure(
        "number of groups (K)",
        "average error (Φ), as a share of the spread",
        height=360,
        meta="More groups always fit better. A good K is where the line stops falling steeply.",
    )
    chart.add_scatter(
        x=list(criteria),
        y=list(criteria.values()),
        mode="lines+markers",
        line_color=ACCENT,
        marker={"size": [17 if k == chosen else 7 for k in criteria], "opacity": 1},
        hovertemplate="K = %{x}: %{y:.3~g}<extra></extra>",
        cliponaxis=False,
    )
    return chart.update_xaxes(dtick=1).update_yaxes(rangemode="tozero")
