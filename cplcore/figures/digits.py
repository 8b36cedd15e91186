"""Pen digits drawn as strokes. A row holds eight (x, y) points, each from 0 to 100."""

import numpy as np
import plotly.graph_objects as go

from cplcore.arrays import Floats, Ints
from cplcore.figures.palette import colour, group_name
from cplcore.figures.theme import figure

_CELL = np.array([130.0, -175.0])  # a stroke's box and its margin; lines go down the page
_SLANT = np.array([0.8, 1.0])  # the data stretch every digit to a square; hands write narrower
_LINE_PIXELS = 78


def mean_strokes(
    strokes: Floats, labels: Ints, digits: Ints, most: int = 20, across: int = 10
) -> go.Figure:
    """The largest clusters' mean strokes, each over a few faint members."""
    groups = _groups(labels, most)
    lines = -(-len(groups) // across)
    chart = _sheet(across, lines, pixels=150)
    cells, captions = _cells(len(groups), across), []
    for group, cell in zip(groups, cells[:, None], strict=True):
        members = np.flatnonzero(labels == group)
        _draw(chart, strokes[_some(members, 20)], cell, colour(group, 0.13), 1)
        _draw(chart, strokes[members].mean(axis=0)[None], cell, colour(group), 4, dot=10)
        counts = np.bincount(digits[members])
        share = counts.max() / len(members)
        captions.append(f"<b>{group_name(group)}</b><br>{share:.0%}<br>are {counts.argmax()}s")
    _write(chart, cells, captions)
    return chart.update_layout(
        meta="Each group's mean stroke, over some of its members. The dot is where the pen starts."
        + (f" These are the {most} largest groups." if labels.max() >= most else "")
    )


def gallery(strokes: Floats, labels: Ints, most: int = 20, across: int = 16) -> go.Figure:
    """One line for each cluster: members from the most typical to the least."""
    groups = _groups(labels, most)
    chart = _sheet(across, len(groups))
    for group in groups:
        members = strokes[labels == group]
        ranked = np.argsort(np.linalg.norm(members - members.mean(axis=0), axis=1))
        shown = members[_some(ranked, across)]
        cells = np.column_stack([np.arange(len(shown)), np.full(len(shown), group)])
        _draw(chart, shown, cells, colour(group), 2, dot=6)
    chart.update_yaxes(
        visible=True,
        showgrid=False,
        tickvals=_CELL[1] * np.array(groups) + 50,
        ticktext=[group_name(group) for group in groups],
    )
    return chart.update_layout(meta="From each group's most typical member to its oddest.")


def chosen_strokes(
    strokes: Floats, labels: Ints, digits: Ints, across: int = 6, lines: int = 4
) -> go.Figure:
    """Some of these strokes in their clusters' colours, each above the digit that was meant."""
    rows = _some(np.argsort(labels, kind="stable"), across * lines)
    cells = _cells(len(rows), across)
    chart = _sheet(across, lines, pixels=100)
    for group in np.unique(labels[rows]).tolist():
        own = labels[rows] == group
        _draw(chart, strokes[rows[own]], cells[own], colour(group), 2.5, dot=7)
    _write(chart, cells, [str(digit) for digit in digits[rows]])
    return chart.update_layout(
        meta=f"{len(rows)} of {len(labels):,} strokes, each above the digit that its writer meant."
    )


def _groups(labels: Ints, most: int) -> list[int]:
    return np.unique(labels[(labels >= 0) & (labels < most)]).tolist()


def _cells(count: int, across: int) -> Ints:
    """The (column, line) of each of `count` places, in reading order."""
    return np.column_stack(np.divmod(np.arange(count), across)[::-1])


def _some(rows: Ints, count: int) -> Ints:
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]


def _sheet(across: int, lines: int, pixels: int = _LINE_PIXELS) -> go.Figure:
    """One pair of axes for all the strokes, which draws far faster than a subplot for each."""
    chart = figure(height=pixels * max(lines, 1) + 16, showlegend=False, margin_t=8)
    still = {"visible": False, "fixedrange": True}
    chart.update_xaxes(range=[-25, _CELL[0] * across - 25], **still)
    return chart.update_yaxes(range=[_CELL[1] * lines + 110, 112], **still)


def _draw(
    chart: go.Figure, strokes: Floats, cells: Ints, shade: str, width: float, dot: float = 0
) -> None:
    points = strokes.reshape(len(strokes), -1, 2) * _SLANT + (cells * _CELL)[:, None]
    lifted = np.pad(points, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)  # between strokes
    x, y = lifted.reshape(-1, 2).T
    line = {"color": shade, "width": width, "shape": "spline", "smoothing": 0.7}
    chart.add_scatter(x=x, y=y, mode="lines", line=line, hoverinfo="skip")
    if dot:
        x, y = points[:, 0].T
        marker = {"color": shade, "size": dot}
        chart.add_scatter(x=x, y=y, mode="markers", marker=marker, hoverinfo="skip")


def _write(chart: go.Figure, cells: Ints, captions: list[str]) -> None:
    x, y = (cells * _CELL + (50 * _SLANT[0], -4)).T
    style = {"mode": "text", "textposition": "bottom center", "cliponaxis": False}
    chart.add_scatter(x=x, y=y, text=captions, hoverinfo="skip", **style)
