"""K-centres beside K-plans, and the criterion against K."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from cplcore.arrays import Floats
from cplcore.figures.palette import ACCENT, colour
from cplcore.figures.points import add_trace
from cplcore.figures.theme import figure

_SAME_ERROR = 0.02  # a rise smaller than this share does not show on the chart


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


def criterion_against_k(criteria: Mapping[int, float], chosen: int, printed: bool) -> go.Figure:
    """K-plans' criterion by K, with the `chosen` K marked. With `printed`, that is a distance.

    The line is the least that K groups or fewer reach. A fit that does worse is drawn above it.
    """
    counts, errors = np.array(list(criteria)), np.array(list(criteria.values()))
    least = np.minimum.accumulate(errors)
    worse = errors > least * (1 + _SAME_ERROR)
    axis = "average error (Φ), as a share of the spread"
    caption = "A good K is where the line, the least error so far, stops falling steeply."
    if worse.any():
        caption += (
            " A hollow mark is a K whose fit is worse than that of a smaller one, as can happen: "
            "K-plans improves on its starts, and cannot try every split."
        )
    if printed:
        axis = "average distance to the plane, in the columns' units"
    chart = figure("number of groups (K)", axis, height=360, meta=caption, showlegend=False)
    chart.add_scatter(x=counts, y=least, mode="lines", line_color=ACCENT, hoverinfo="skip")
    chart.add_scatter(
        x=counts,
        y=errors,
        mode="markers",
        marker={
            "color": ACCENT,
            "size": np.where(counts == chosen, 17, 8),
            "symbol": np.where(worse, "circle-open", "circle"),
            "opacity": 1,
        },
        hovertemplate="K = %{x}: %{y:.3~g}<extra></extra>",
        cliponaxis=False,
    )
    return chart.update_xaxes(dtick=1).update_yaxes(rangemode="tozero")
