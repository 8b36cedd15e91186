"""The rows with their hyperplanes: lines in two columns, translucent planes in three."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import combinations, product

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cplcore.arrays import Floats, Ints
from cplcore.figures.palette import colour
from cplcore.figures.points import add_line, frame, scatter, values, with_terms
from cplcore.linear.dependency import View

_OVERHANG = 0.03  # share of the chart by which a line or plane reaches past its rows


def view_columns(view: View, spare: Sequence[Hashable] = ()) -> list[Hashable]:
    """The terms of a view's equations, the usual left-hand one last, as the upright axis.

    If they are only one, another is taken from `spare`.
    """
    upright = Counter(each.coef.index[0] for each in view.dependencies).most_common(1)[0][0]
    used = dict.fromkeys(name for each in view.dependencies for name in each.coef.index)
    others = [name for name in used if name != upright]
    return [*(others or [name for name in spare if name != upright][:1]), upright]


def rows_and_planes(table: pd.DataFrame, view: View, columns: Sequence[Hashable]) -> go.Figure:
    """A view whose equations use no more than the two or three `columns`."""
    points = values(with_terms(table, view.dependencies), columns)
    bounds = frame(points)
    caption = "Each line is an equation." if len(columns) == 2 else "Each plane is an equation."
    caption += " Drag to turn the chart." * (len(columns) == 3)
    chart = scatter(
        points, view.labels, columns, table.index, names=view.names, bounds=bounds, caption=caption
    )
    overhang = _OVERHANG * np.ptp(bounds, axis=0) * [[-1], [1]]
    for dependency in view.dependencies:
        box = np.clip(frame(points[dependency.rows]) + overhang, *bounds)
        normal = dependency.coef.reindex(columns, fill_value=0.0).to_numpy()
        add_plane(chart, normal, dependency.threshold, box, dependency.group)
    return chart


def rows_by_group(
    table: pd.DataFrame,
    labels: Ints,
    columns: Sequence[Hashable],
    names: dict[int, str] | None = None,
) -> go.Figure:
    """The rows in any two or three `columns`, coloured by group."""
    return scatter(values(table, columns), labels, columns, table.index, names=names)


def add_plane(chart: go.Figure, normal: Floats, threshold: float, box: Floats, group: int) -> None:
    """Draw the part of `normal @ x = threshold` that lies in `box` (2 x d), if any does."""
    corners = _section(normal, threshold, box)
    if len(corners) < len(normal):
        return
    if len(normal) == 2:
        add_line(chart, corners, group, width=2)
        return
    fan = np.arange(1, len(corners) - 1)
    chart.add_mesh3d(
        **dict(zip("xyz", corners.T, strict=True)),
        i=np.zeros_like(fan),
        j=fan,
        k=fan + 1,
        color=colour(group),
        opacity=0.18,
        lighting={"ambient": 1, "diffuse": 0, "specular": 0},
        legendgroup=str(group),
        hoverinfo="skip",
    )
    add_line(chart, np.vstack([corners, corners[0]]), group, width=2)


def _section(normal: Floats, threshold: float, box: Floats) -> Floats:
    """Where the hyperplane crosses the box's edges, in order around the cut."""
    size = box[1] - box[0]
    slope, level = normal * size, threshold - normal @ box[0]  # the same plane in the unit cube
    crossings = []
    for one, other in combinations(np.array(list(product((0, 1), repeat=len(normal)))), 2):
        here, there = slope @ one - level, slope @ other - level
        if np.abs(one - other).sum() == 1 and (here < 0) != (there < 0):
            crossings.append(one + (other - one) * here / (here - there))
    cut = np.reshape(crossings, (-1, len(normal)))
    if len(cut) > 3:
        flat = np.delete(cut - cut.mean(axis=0), np.argmax(np.abs(slope)), axis=1)
        cut = cut[np.argsort(np.arctan2(*flat.T))]
    return box[0] + cut * size
