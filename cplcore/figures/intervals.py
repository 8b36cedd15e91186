"""The intervals of equations' numbers: a panel for each term, a line for each group."""

from math import ceil, isfinite

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from cplcore.figures.palette import colour, symbol
from cplcore.figures.theme import figure, plain
from cplcore.review.insight.trust import LEVEL, Estimate, Trust
from cplcore.rules.naming import group_names

_PANELS_ACROSS, _MOST_PANELS = 3, 12
_PANEL, _LINE = 70, 22  # pixels


def intervals(trust: Trust) -> go.Figure:
    """Intervals that do not overlap show which numbers set the groups apart."""
    terms: dict[tuple[str, str | None], list[tuple[int, Estimate]]] = {}
    for found in trust.rules:
        for estimate in found.estimates:
            if isfinite(estimate.high):
                key = found.rule.left, estimate.column
                terms.setdefault(key, []).append((found.rule.group, estimate))
    shown = sorted(terms, key=lambda key: key[1] is None)[:_MOST_PANELS]
    groups = sorted({group for key in shown for group, _ in terms[key]})
    names = group_names(each.rule for each in trust.rules)
    across = min(len(shown), _PANELS_ACROSS) or 1
    down = ceil(len(shown) / across) or 1
    several = len({left for left, _ in shown}) > 1
    chart = make_subplots(
        down,
        across,
        figure=figure(
            height=40 + down * (_PANEL + _LINE * len(groups)), margin_t=40, showlegend=False
        ),
        shared_yaxes=True,
        subplot_titles=[
            plain(f"{left}: " * several + ("constant" if column is None else column))
            for left, column in shown
        ],
        horizontal_spacing=0.05,
        vertical_spacing=_PANEL / (_PANEL + _LINE * len(groups)) / down,
    )
    for place, key in enumerate(shown):
        for group, each in terms[key]:
            line = groups.index(group)
            chart.add_scatter(
                x=[each.low, each.high, None, each.value],
                y=[line, line, None, line],
                mode="lines+markers",
                line={"color": colour(group), "width": 3},
                marker={"symbol": symbol(group), "size": [0, 0, 0, 9], "opacity": 1},
                name=plain(names[group]),
                hovertemplate=f"{each.value:.6g}, from {each.low:.6g} to {each.high:.6g}",
                row=place // across + 1,
                col=place % across + 1,
            )
    chart.update_yaxes(
        tickvals=list(range(len(groups))),
        ticktext=[plain(names[group]) for group in groups],
        range=[len(groups) - 0.5, -0.5],
        automargin=True,
    )
    caption = f"Each dot is an equation's number, on its {LEVEL:.0%} interval, which it may hide."
    if len(terms) > len(shown):
        caption += f" These are the first {len(shown)} of {len(terms)} terms."
    chart.update_xaxes(nticks=4, tickangle=0, zeroline=False).update_annotations(font_size=13)
    return chart.update_layout(meta=caption)
