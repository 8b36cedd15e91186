"""One step of a printed procedure, on a table of two columns."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cplcore.figures.palette import NO_GROUP
from cplcore.figures.planes import add_plane
from cplcore.figures.points import add_trace, frame, scatter, values
from cplcore.linear.paper import Step


def printed_step(table: pd.DataFrame, step: Step) -> go.Figure:
    """The clusters so far, the rows still in play, and the lines w·x = 1, in fixed axes."""
    points = values(table, table.columns)
    bounds, waiting = frame(points), step.active & (step.labels < 0)
    settled = np.where(waiting[:, None], np.nan, points)
    chart = scatter(settled, step.labels, table.columns, table.index, bounds=bounds)
    chart.update_traces(selector={"legendgroup": "-1"}, name="Omitted", marker_opacity=0.25)
    if waiting.any():
        marker = {"color": NO_GROUP, "size": 7}
        add_trace(chart, points[waiting], mode="markers", name="In play", marker=marker)
    for group, w in enumerate(step.planes):
        add_plane(chart, w, 1.0, bounds, group)
    return chart
