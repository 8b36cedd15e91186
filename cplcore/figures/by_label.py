"""The rows of each label, with the equation that was fitted to them."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cplcore.figures.points import add_line, scatter, values
from cplcore.figures.theme import plain
from cplcore.review.insight.by_label import LabelFits


def fits_by_label(table: pd.DataFrame, found: LabelFits) -> go.Figure:
    """Against the one term, if no equation has another; else actual against computed."""
    left = found.pooled.equation.left
    terms = list(dict.fromkeys(name for fit in found.fits for name in fit.equation.slopes.index))
    places, along = np.full(len(table), -1), np.full(len(table), np.nan)
    for place, fit in enumerate(found.fits):
        places[fit.rows] = place
        if len(terms) > 1:
            along[fit.rows] = fit.equation.computed(table)[fit.rows]
        else:
            along[fit.rows] = values(table, terms)[fit.rows, 0] if terms else fit.rows + 1
    title = f"{left}, computed" if len(terms) > 1 else next(iter(terms), "row order")
    points = np.column_stack([along, values(table, [left])])
    lines = "Rows on the diagonal obey their equation." if len(terms) > 1 else ""
    caption = f"Here the colours are labels, not the groups of a finding. {lines}".strip()
    chart = scatter(points, places, [title, left], table.index, caption=caption)
    for trace in chart.data:
        trace.name = plain(found.fits[int(trace.legendgroup)].label)
    if len(terms) > 1:
        ends = np.array(chart.layout.xaxis.range)
        add_line(chart, np.column_stack([ends, ends]), -1, dash="dot", width=1)
        return chart
    for place, fit in enumerate(found.fits):
        if len(seen := along[fit.rows][np.isfinite(along[fit.rows])]):
            ends = np.array([seen.min(), seen.max()])
            heights = ends * fit.equation.slopes.sum() + fit.equation.threshold
            add_line(chart, np.column_stack([ends, heights]), place, width=2)
    return chart
