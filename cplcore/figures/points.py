"""Rows as points coloured by group, in two or three dimensions: the base of most charts."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cplcore.arrays import Floats, Ints
from cplcore.figures.palette import colour, group_name, symbol
from cplcore.figures.sample import sample_note, sample_rows, uncovered
from cplcore.figures.theme import figure, plain, scene
from cplcore.linear.dependency import Dependency
from cplcore.rules.evaluator import Evaluator

_CORE = (1, 99)  # percentiles between which the bulk of a column lies
_FAR = 3.0  # a point this many times the bulk's width outside it would flatten the chart
_FEW = 100  # rows in no group: up to this many are exceptions to point out, more are a backdrop
_QUICK = 1000  # points that take no time to draw
_PADDING = 0.04
_HEIGHT, _LEGEND_ENTRY = 440, 5  # pixels; the legend wraps, and must not squeeze the chart


def values(table: pd.DataFrame, columns: Sequence[Hashable]) -> Floats:
    """The m x len(columns) numbers of `table`, with NaN for gaps."""
    return table[list(columns)].to_numpy(dtype=np.float64, na_value=np.nan)


def with_terms(table: pd.DataFrame, dependencies: Iterable[Dependency]) -> pd.DataFrame:
    """With a column for each of their terms that is not one already, such as a product."""
    cells, terms = Evaluator(table), (t for each in dependencies for t in each.rule.equation.terms)
    return table.assign(**{t.key: cells.numbers(t) for t in terms if t.key not in table.columns})


def frame(points: Floats) -> Floats:
    """Lowest and highest value to show on each axis (2 x d): all but gaps and wild values."""
    bounds = np.tile([[-1.0], [1.0]], points.shape[1])
    for axis, column in enumerate(points.T):
        column = column[np.isfinite(column)]
        if column.size:
            low, high = np.percentile(column, _CORE, method="nearest")
            reach = _FAR * (high - low) or np.inf
            near = column[(column >= low - reach) & (column <= high + reach)]
            margin = _PADDING * np.ptp(near) or 1.0
            bounds[:, axis] = near.min() - margin, near.max() + margin
    return bounds


def scatter(
    points: Floats,
    labels: Ints,
    titles: Sequence[object],
    index: pd.Index,
    *,
    names: Mapping[int, str] | None = None,
    bounds: Floats | None = None,
    caption: str = "",
    selectable: bool = False,
) -> go.Figure:
    """`points` (m x 2 or m x 3), one trace per label. Each point's `customdata` is its `index`.

    Rows with a gap are left out, big tables are sampled, and the axes stop at `bounds`, which
    default to `frame`. Unless the points are `selectable`, those that others would cover are left
    out too. The figure's caption says so.
    """
    complete = np.flatnonzero(np.isfinite(points).all(axis=1))
    drawn = complete[sample_rows(labels[complete])]
    bounds = frame(points[complete]) if bounds is None else bounds
    outside = ((points[complete] < bounds[0]) | (points[complete] > bounds[1])).any(axis=1).sum()
    notes = [caption, sample_note(len(complete))]
    crowd = len(drawn)
    if crowd > _QUICK and points.shape[1] == 2 and not selectable:
        drawn = drawn[uncovered(points[drawn], labels[drawn], bounds)]
        notes.append("Rows on one spot share a point." * (len(drawn) < crowd))
    if outside:
        notes.append(f"Rows beyond the axes: {outside:,}.")
    groups = np.unique(labels[drawn]).tolist()
    height = _HEIGHT + _LEGEND_ENTRY * len(groups)
    chart = _axes(titles, bounds).update_layout(
        height=height, showlegend=True, meta=" ".join(filter(None, notes))
    )
    hover = "".join(
        f"<br>{plain(title)}: %{{{axis}:.8~g}}" for axis, title in zip("xyz", titles, strict=False)
    )
    for group in groups:
        rows = drawn[labels[drawn] == group]
        add_trace(
            chart,
            points[rows],
            mode="markers",
            name=plain(names[group]) if names and group in names else group_name(group),
            legendgroup=str(group),
            legendrank=group if group >= 0 else groups[-1] + 1,
            marker=_marker(group, len(rows) if group < 0 else crowd, points.shape[1]),
            customdata=index[rows].to_numpy(),
            hovertemplate=f"<b>{plain(index.name or 'row')} %{{customdata}}</b>{hover}",
        )
    return chart


def add_trace(chart: go.Figure, points: Floats, **style: Any) -> None:
    """Add points or a line. In 2-D they are SVG, which starts sooner than WebGL, and prints."""
    coordinates = dict(zip("xyz", points.T, strict=False))
    kind = go.Scatter3d if points.shape[1] == 3 else go.Scatter
    chart.add_trace(kind(**coordinates, **style))


def add_line(chart: go.Figure, ends: Floats, group: int, **line: Any) -> None:
    """Add a line that hides with its group's entry in the legend; a guide line for -1."""
    add_trace(
        chart,
        ends,
        mode="lines",
        line={"color": colour(group), "width": 1.5, **line},
        legendgroup=str(group) if group >= 0 else "guides",
        showlegend=False,
        hoverinfo="skip",
    )


def _axes(titles: Sequence[object], bounds: Floats) -> go.Figure:
    ranges = {f"{axis}axis_range": span for axis, span in zip("xyz", bounds.T, strict=False)}
    if len(titles) == 2:
        return figure(*titles, **ranges)
    return figure(scene=scene(*titles)).update_scenes(**ranges)


def _marker(group: int, crowd: int, dimensions: int) -> dict[str, Any]:
    """Smaller in a crowd. Rows in no group are a crowd of their own, so a few stand out."""
    size = float(np.interp(np.log10(crowd), [1, 2.5, 4], [9, 6, 4]))
    shape = symbol(group)
    if dimensions == 3:  # there markers come out over twice as large, and an x as a faint glyph
        size, shape = 0.4 * size, "circle" if group < 0 else shape
    opacity = 0.5 if group < 0 and crowd > _FEW else 0.85
    return {"color": colour(group), "symbol": shape, "size": size, "opacity": opacity}
