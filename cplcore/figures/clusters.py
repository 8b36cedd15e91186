"""Charts of a kernel clustering."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cplcore.arrays import Floats, Ints
from cplcore.figures.palette import ACCENT, COLOURS, NO_GROUP, colour, group_name
from cplcore.figures.points import scatter
from cplcore.figures.sample import sample_note, sample_rows
from cplcore.figures.theme import figure, plain
from cplcore.kernel.choice import Choice
from cplcore.kernel.reduction import Reduction
from cplcore.kernel.study import Clustering

MOST_GROUPS = 24
"""Leader can make thousands of clusters; charts tell only the largest apart."""

_MOST_CELL_LABELS = 400  # past this a heat map's numbers overlap
_CLEAR = "rgba(139,147,159,0.08)"  # see-through, so that it suits light and dark pages
_DIVERGING = [[0, colour(0, 0.65)], [0.5, _CLEAR], [1, colour(3, 0.65)]]


def cluster_map(
    result: Clustering, dimensions: int, through_kernel: bool, names: Sequence[str] = ()
) -> go.Figure:
    """The rows by cluster. Each point's `customdata` is its entry in the table's index."""
    clustered = np.flatnonzero(result.labels >= 0)
    labels = np.where(result.labels < MOST_GROUPS, result.labels, -1)
    rows = clustered[sample_rows(labels[clustered])]
    drawn = result.map(rows, dimensions, through_kernel)
    caption = " ".join(filter(None, [drawn.caption, sample_note(len(clustered))]))
    index = result.values.index[rows]
    chart = scatter(drawn.points, labels[rows], drawn.axes, index, caption=caption, selectable=True)
    chart.update_traces(name="Smaller groups", selector={"name": group_name(-1)})
    for group, name in enumerate(names):
        if name:
            chart.update_traces(name=plain(name), selector={"legendgroup": str(group)})
    spans = np.ptp(drawn.points, axis=0)
    if dimensions == 2 and spans.max() < 1.25 * spans.min():  # a ring should look round
        chart.update_yaxes(scaleanchor="x", constrain="domain").update_xaxes(constrain="domain")
    return chart


def sizes(counts: Ints) -> go.Figure:
    groups = range(min(len(counts), MOST_GROUPS))
    chart = figure("rows", height=_height(len(groups)), meta=_largest_note(len(counts)))
    chart.add_bar(
        x=counts[:MOST_GROUPS],
        y=[group_name(group) for group in groups],
        orientation="h",
        marker_color=[colour(group) for group in groups],
        texttemplate="%{x:,}",
        textposition="outside",
        cliponaxis=False,
        hovertemplate="%{y}: %{x:,} rows<extra></extra>",
    )
    return chart.update_yaxes(autorange="reversed").update_xaxes(range=[0, 1.35 * counts.max()])


def profiles(means: pd.DataFrame, deviations: pd.DataFrame) -> go.Figure:
    """Clusters by columns: the written `means`, coloured by how unusual they are."""
    shown = deviations.iloc[:MOST_GROUPS]
    chart = _heat_map(
        shown.to_numpy(),
        means.iloc[:MOST_GROUPS].to_numpy(),
        [group_name(group) for group in shown.index],
        shown.columns,
    )
    chart.data[0].update(colorscale=_DIVERGING, zmin=-2.5, zmax=2.5)
    return chart.update_layout(
        meta="Each group's mean. Orange is above the table's mean, and blue is below."
    )


def against_classes(counts: pd.DataFrame, title: object) -> go.Figure:
    """Clusters by classes, with the classes ordered so that agreement shows as a diagonal."""
    shown = counts.iloc[:MOST_GROUPS]
    shown = shown.iloc[:, np.argsort(shown.to_numpy().argmax(axis=0), kind="stable")]
    chart = _heat_map(
        shown.div(shown.sum(axis=1), axis=0).to_numpy(),
        shown.map(lambda count: f"{count:,}" if count else "").to_numpy(),
        [group_name(group) for group in shown.index],
        shown.columns,
    )
    chart.data[0].update(colorscale=[[0, _CLEAR], [1, colour(0, 0.6)]], zmin=0, zmax=1)
    note = f"Counts of rows. A pure group has one strong cell. {_largest_note(len(counts))}"
    return chart.update_layout(meta=note, xaxis_title_text=plain(title))


def scores_by_k(choice: Choice, shown: int) -> go.Figure:
    """The recommended K stands out, and the one that is `shown` is marked."""
    counts = sorted(choice.scores)
    chart = figure("number of groups (K)", "score", height=340)
    chart.add_bar(
        x=counts,
        y=[choice.scores[k] for k in counts],
        marker_color=[ACCENT if k == choice.k else NO_GROUP for k in counts],
        text=["shown" if k == shown else "" for k in counts],
        textposition="outside",
        cliponaxis=False,
        hovertemplate="K = %{x}: %{y:.2f}<extra></extra>",
    )
    return chart.update_xaxes(dtick=1).update_layout(
        meta="A K scores high when rows' nearest neighbours stay within their group, few rows lie "
        "between groups, and one more cut would part far more neighbours. Bars of about the same "
        "height are about equally good."
    )


def explained_variance(reduction: Reduction) -> go.Figure:
    chart = figure("component", "share of the variation", height=360, yaxis_tickformat=".0%")
    numbers = np.arange(1, len(reduction.explained) + 1)
    chart.add_bar(x=numbers, y=reduction.explained, name="Each", marker_color=ACCENT)
    chart.add_scatter(
        x=numbers, y=reduction.explained.cumsum(), name="Together", line_color=COLOURS[1]
    )
    return chart.update_xaxes(dtick=1 + len(numbers) // 12)


def loadings(reduction: Reduction, columns: Sequence[object]) -> go.Figure:
    shown = reduction.loadings.T[:MOST_GROUPS]
    names = [f"component {number}" for number in range(1, len(shown) + 1)]
    chart = _heat_map(shown, np.vectorize("{:z.1f}".format)(shown), names, columns)
    chart.data[0].update(colorscale=_DIVERGING, zmin=-1.2, zmax=1.2)
    return chart.update_layout(
        meta="Loadings: how closely each component follows each column, from -1 to 1."
    )


def _heat_map(
    shades: Floats, cells: np.ndarray, rows: Sequence[str], columns: Sequence[object]
) -> go.Figure:
    """Columns go by position, so that names which look alike, or like numbers, stay apart."""
    names = [plain(name) for name in columns]
    chart = figure(height=_height(len(rows)))
    chart.add_heatmap(
        z=shades,
        text=cells,
        customdata=[[f"{row}, {name}" for name in names] for row in rows],
        hovertemplate="%{customdata}: %{text}<extra></extra>",
        showscale=False,
        xgap=2,
        ygap=2,
    )
    if shades.size <= _MOST_CELL_LABELS:  # a heat map's own labels assume a white page
        y, x = np.indices(shades.shape).reshape(2, -1)
        chart.add_scatter(x=x, y=y, text=cells.ravel(), mode="text", hoverinfo="skip")
    chart.update_xaxes(
        tickvals=np.arange(len(names)), ticktext=names, range=[-0.5, len(names) - 0.5]
    )
    chart.update_yaxes(tickvals=np.arange(len(rows)), ticktext=rows, range=[len(rows) - 0.5, -0.5])
    return chart.update_layout(xaxis_showgrid=False, yaxis_showgrid=False, showlegend=False)


def _height(lines: int) -> int:
    return 110 + 30 * lines


def _largest_note(groups: int) -> str:
    return f"The {MOST_GROUPS} largest of {groups:,} groups." if groups > MOST_GROUPS else ""
