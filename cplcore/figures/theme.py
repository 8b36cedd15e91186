"""The layout that all figures share. Text and grid colours are left to the page they are on."""

import html
import re
from typing import Any

import plotly.graph_objects as go

from cplcore.figures.palette import ACCENT, NO_GROUP

_CLEAR = "rgba(0,0,0,0)"


def plain(text: object) -> str:
    """Users' text for a title, legend or hover label, where Plotly reads tags, %{…} and $…$."""
    return html.escape(str(text), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def figure(x: object = None, y: object = None, *, height: int = 420, **layout: Any) -> go.Figure:
    """An empty figure whose axes are titled `x` and `y`, which may be users' text."""
    return go.Figure(
        layout={
            "height": height,
            "margin": {"l": 8, "r": 8, "t": 24, "b": 8},
            "paper_bgcolor": _CLEAR,
            "plot_bgcolor": _CLEAR,
            "hovermode": "closest",
            "legend": {
                "orientation": "h",
                "x": 0,
                "y": 0,
                "yref": "container",
                "yanchor": "bottom",
                "itemsizing": "constant",
                "tracegroupgap": 0,
            },
            "modebar": {"bgcolor": _CLEAR, "color": NO_GROUP, "activecolor": ACCENT},
            "xaxis": _axis(x),
            "yaxis": _axis(y),
        }
    ).update_layout(**layout)


def scene(x: object, y: object, z: object) -> dict[str, Any]:
    """The `scene` of a 3-D figure, with axes titled as in `figure`."""
    grid = {"showbackground": False, "gridcolor": NO_GROUP, "zeroline": False, "nticks": 5}
    axes = {
        f"{axis}axis": {"title": {"text": _plain_3d(title)}, "showspikes": False, **grid}
        for axis, title in zip("xyz", (x, y, z), strict=True)
    }
    # Far enough, and aimed low enough, for the axes' titles to fit in a narrow chart.
    camera = {"eye": {"x": 1.3, "y": -1.65, "z": 0.55}, "center": {"x": 0, "y": 0, "z": -0.14}}
    return {**axes, "aspectmode": "cube", "bgcolor": _CLEAR, "camera": camera}


def _plain_3d(text: object) -> str:
    """WebGL titles read tags and %{…} but no entities, so an invisible space breaks those up."""
    return re.sub(r"<|%(?=\{)", "\\g<0>\N{ZERO WIDTH SPACE}", str(text))


def _axis(title: object) -> dict[str, Any]:
    text = None if title is None else plain(title)
    return {"title": {"text": text}, "automargin": True, "zeroline": False}
