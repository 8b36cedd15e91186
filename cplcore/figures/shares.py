"""Groups along something else: their shares, and an equation's residuals."""

from collections.abc import Mapping, Sequence

import pandas as pd
import plotly.graph_objects as go

from cplcore.figures.palette import NO_GROUP, colour, group_name
from cplcore.figures.theme import figure, plain
from cplcore.review.insight.drift import Drift
from cplcore.rules.rule import Rule

MISFITS = "Fit no rule"
_TICK = 22  # characters


def shares(
    counts: pd.DataFrame,
    title: object,
    ticks: Sequence[str] | None = None,
    names: Mapping[int, str] | None = None,
) -> go.Figure:
    """A bar for each line of `counts`, shared out among its columns, which are groups.

    The misfits, -1, are at the foot, where a small change shows best.
    """
    chart = _along(title, "share of rows", list(counts.index) if ticks is None else ticks)
    totals = counts.sum(axis=1)
    for group in sorted(counts.columns[counts.any()]):
        chart.add_bar(
            x=list(range(len(counts))),
            y=(counts[group] / totals).to_numpy(),
            name=MISFITS if group < 0 else plain(names[group]) if names else group_name(group),
            marker_color=colour(group),
            text=[f"{plain(name)}<br>{count:,} rows" for name, count in counts[group].items()],
            textposition="none",
            hovertemplate="%{text}, %{y:.1%}",
        )
    chart.update_yaxes(tickformat=".0%", range=[0, 1])
    return chart.update_layout(
        barmode="stack", bargap=0.12, showlegend=True, legend_traceorder="normal"
    )


def residuals_along(drift: Drift, rule: Rule, quartiles: pd.DataFrame) -> go.Figure:
    """`rule` and `quartiles` are one of `drift.residuals`."""
    chart = _along(drift.axis, f"{rule.left}, actual less computed", drift.ticks)
    median = quartiles["median"].to_numpy()
    chart.add_hline(0, line={"color": NO_GROUP, "width": 1, "dash": "dot"})
    chart.add_scatter(
        x=list(range(len(median))),
        y=median,
        error_y={
            "array": quartiles["high"].to_numpy() - median,
            "arrayminus": median - quartiles["low"].to_numpy(),
            "color": colour(rule.group, 0.4),
            "thickness": 8,
            "width": 0,
        },
        mode="markers",
        marker={"color": colour(rule.group), "size": 11},
        text=list(map(plain, quartiles.index)),
        hovertemplate="%{text}<br>median %{y:.3~g}<extra></extra>",
    )
    return chart.update_layout(
        meta="Each dot is a median; its bar holds the middle half of the rows."
    )


def _along(title: object, y: str, ticks: Sequence[str]) -> go.Figure:
    """Places stand for the names, which Plotly would otherwise read as numbers or dates."""
    short = [plain(tick if len(tick) <= _TICK else f"{tick[: _TICK - 1]}…") for tick in ticks]
    return figure(title, y).update_xaxes(tickvals=list(range(len(ticks))), ticktext=short)
