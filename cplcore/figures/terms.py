"""Which columns the equations keep (the reduced feature sets), and how λ chose them."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cplcore.figures.palette import NO_GROUP, colour
from cplcore.figures.theme import figure, plain
from cplcore.linear.dependency import Dependency, View

_MAP_WIDTH = 24  # columns; unused ones are shown only while their names stay readable
_NAMES_SHOWN = 2  # beside one stop of the path; the rest are in its hover label


def term_spreads(table: pd.DataFrame, dependency: Dependency) -> pd.Series:
    """How much each term varies over the group's rows, in the left-hand column's units."""
    terms = dependency.term_values(table).iloc[dependency.rows] * dependency.coef
    return terms.std(ddof=0).fillna(0.0)


def feature_map(table: pd.DataFrame, view: View, columns: Sequence[Hashable]) -> go.Figure:
    """Equations down, `columns` across; a cell holds a coefficient, shaded by its term's spread."""
    used = dict.fromkeys(name for each in view.dependencies for name in each.coef.index)
    unused = [name for name in columns if name not in used]
    shown = [*used, *unused[: max(_MAP_WIDTH - len(used), 0)]]
    count = len(view.dependencies)
    caption = (
        "“=” marks the column that is explained, a number is a coefficient, and a blank means "
        "that the column is not needed. The stronger the colour, the more the term varies."
    )
    if hidden := len(used) + len(unused) - len(shown):
        caption += f" Unused columns not shown: {hidden:,}."
    chart = figure(height=110 + 36 * count, meta=caption)
    for place, dependency in enumerate(view.dependencies):
        spread = term_spreads(table, dependency)
        text = {name: f"{slope:.3g}" for name, slope in dependency.slopes.items()}
        text[dependency.coef.index[0]] = "="
        cells = [shown.index(name) for name in dependency.coef.index]
        shades = 0.15 + 0.45 * spread / (spread.max() or 1.0)
        chart.add_bar(
            x=cells,
            y=np.full(len(cells), 0.88),
            base=place - 0.44,
            width=0.94,
            marker_color=[colour(dependency.group, round(shade, 2)) for shade in shades],
            hovertext=[plain(name) for name in dependency.coef.index],
            hoverinfo="text",
        )
        chart.add_scatter(
            x=cells,
            y=np.full(len(cells), place),
            text=[text[name] for name in dependency.coef.index],
            mode="text",
            hoverinfo="skip",
        )
    chart.update_xaxes(side="top", **_named_ticks([plain(name) for name in shown]))
    chart.update_yaxes(
        **_named_ticks([plain(view.names[each.group]) for each in view.dependencies])
    )
    return chart.update_layout(barmode="overlay", showlegend=False, yaxis_range=[count - 0.5, -0.5])


def lambda_path(dependency: Dependency) -> go.Figure:
    """Step 4: the error of each shorter equation as λ rises, against the limit τ2."""
    path, unit = dependency.path, dependency.phi_unit
    errors = [step.phi * unit for step in path]
    kept = [set(step.terms) - {dependency.left} for step in path]
    chosen = [terms == set(dependency.slopes.index) for terms in kept]
    chart = figure(
        "λ, the price of a term",
        f"average error in {dependency.left}",
        height=380,
        showlegend=False,
        meta="A higher price drops terms, and the error grows. The large dot is the equation "
        "shown: unless λ is set by hand, the shortest whose error stays under the dashed line.",
    )
    chart.add_scatter(
        x=list(range(len(path))),
        y=errors,
        mode="lines+markers+text",
        line={"color": colour(dependency.group), "shape": "hv"},
        marker={"size": [17 if is_chosen else 7 for is_chosen in chosen], "opacity": 1},
        text=[
            _dropped(before - after) for before, after in zip([set(), *kept], kept, strict=False)
        ],
        textposition="top center",
        cliponaxis=False,
        hovertext=[", ".join(sorted(map(plain, terms))) or "a constant" for terms in kept],
        hovertemplate="%{hovertext}<br>average error %{y:.3~g}<extra></extra>",
    )
    limit = dependency.tau2 * unit
    chart.add_hline(
        limit,
        line={"color": NO_GROUP, "dash": "dash", "width": 1.5},
        annotation={"text": f"τ2, the error allowed: {limit:.2g}", "yshift": 2},
        annotation_position="top right",
    )
    ticks = [
        f"{step.lam:.2g}<br>{len(terms)} term{'s' * (len(terms) != 1)}"
        for step, terms in zip(path, kept, strict=True)
    ]
    top = max([*errors, limit]) or 1.0
    chart.update_yaxes(range=[-0.06 * top, 1.15 * top])
    return chart.update_xaxes(**_named_ticks(ticks))


def _named_ticks(names: Sequence[str]) -> dict[str, object]:
    """A numeric axis that reads as names: Plotly would take a name like "2020" for a number."""
    span = [-0.5, len(names) - 0.5]
    places = list(range(len(names)))
    return {"tickvals": places, "ticktext": names, "range": span, "showgrid": False}


def _dropped(names: set[Hashable]) -> str:
    if len(names) > _NAMES_SHOWN:
        return f"drops {len(names)} terms"
    return "drops " + ", ".join(sorted(map(plain, names))) if names else ""
