"""How one column's values are spread, to see what a filter on it would keep."""

import pandas as pd
import plotly.graph_objects as go

from cplcore.figures.palette import ACCENT
from cplcore.figures.theme import figure, plain
from cplcore.kinds import kind_of
from cplcore.tables.overview import histogram

_BARS = 40
_TEXT_BARS = 8  # as many labels as fit under a small chart
_LABEL = 14  # characters


def distribution(column: pd.Series) -> go.Figure:
    """A small histogram; for text, the commonest values."""
    kind = kind_of(column)
    counts = histogram(column, _TEXT_BARS if kind == "text" else _BARS)
    chart = figure(y="rows", height=150, margin={"t": 4}, bargap=0.08, dragmode=False)
    places = counts.index
    if kind == "text":
        places = pd.RangeIndex(len(counts))
        labels = [plain(str(value)[:_LABEL]) for value in counts.index]
        chart.update_xaxes(tickvals=list(places), ticktext=labels)
    elif kind == "time":
        chart.update_xaxes(ticksuffix=" h")
    return chart.add_bar(
        x=places,
        y=counts.to_numpy(),
        marker_color=ACCENT,
        hovertemplate="%{y:,} rows<extra></extra>",
    )
