"""The picture that suits a kind of rule: curves along one column, log axes, a running balance."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cplcore.arrays import Floats, Ints
from cplcore.figures.palette import NO_GROUP
from cplcore.figures.points import add_line, scatter
from cplcore.figures.theme import plain
from cplcore.kinds import kind_of
from cplcore.linear.dependency import View
from cplcore.rules.equation import undone
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import (
    ByCategory,
    Call,
    Column,
    Comparison,
    Expression,
    Node,
    Number,
    Shifted,
)
from cplcore.rules.naming import NO_RULE
from cplcore.rules.rule import Rule
from cplcore.rules.text import number

_POINTS = 400  # on a line, which is then smooth at any size of chart
_MOST_CATEGORIES = 30  # that get a line each


def own_picture(table: pd.DataFrame, view: View) -> tuple[str, Callable[[], go.Figure]] | None:
    """Its name and what draws it; None for a finding that its hyperplanes show best."""
    rules = [each.rule for each in view.dependencies]
    if len({rule.left for rule in rules}) > 1:
        return None
    if any(
        isinstance(term, Shifted) and rules[0].left in term.columns for term in rules[0].windows
    ):
        return "Along the rows", partial(_along_rows, table, view)
    inputs = {name for rule in rules for name in _amounts(rule, table)}
    is_plain = all(
        isinstance(term, Column) and not rule.where
        for rule in rules
        for term in rule.equation.terms
    )
    if len(inputs) == 1 and not is_plain and not any(rule.windows for rule in rules):
        return "Curve", partial(_curves, table, view, inputs.pop())
    if all(map(_is_power_law, rules)) and inputs:
        return "Log axes", partial(_on_log_axes, table, view)
    return None


def _amounts(rule: Rule, table: pd.DataFrame) -> list[str]:
    """The columns of numbers on its right side, other than those that only name a category."""
    right = rule.equation.right
    labels = {node.subject for node in right.nodes() if isinstance(node, ByCategory)}
    return [n for n in right.columns if kind_of(table[n]) == "number" and Column(n) not in labels]


def _is_power_law(rule: Rule) -> bool:
    def has(term: Expression, *functions: str) -> bool:
        return any(isinstance(n, Call) and n.function in functions for n in term.nodes())

    left, right = rule.equation.left, rule.equation.right
    if has(left, "log", "log10"):
        return has(right, "log", "log10")
    return len(right.terms) == 1 and not right.constant and has(right, "^", "sqrt")


def _along_rows(table: pd.DataFrame, view: View) -> go.Figure:
    rule = view.dependencies[0].rule
    cells, [term, *_] = Evaluator(table), [w for w in rule.windows if isinstance(w, Shifted)]
    points = np.column_stack([np.arange(1, len(table) + 1), cells.numbers(Column(rule.left))])
    caption = "Each value follows from the one before it. Crosses mark the rows where it does not."
    chart = _scatter(points, view.labels, view.names, ["row order", rule.left], table, caption)
    if not term.per and term.order is None:
        add_line(chart, points[:: len(points) // (5 * _POINTS) + 1], 0, width=1)
    return chart


def _curves(table: pd.DataFrame, view: View, along: str) -> go.Figure:
    cells, rules = Evaluator(table), [each.rule for each in view.dependencies]
    x, y = cells.numbers(Column(along)), cells.numbers(Column(rules[0].left))
    labels, names = _by_category(cells, view)
    logs = all(map(_is_power_law, rules)) and bool(((x > 0) & (y > 0)).mean() > 0.5)
    caption = "Each line is an equation." + " On these log axes a power law is straight." * logs
    titles = [along, rules[0].left]
    chart = _scatter(np.column_stack([x, y]), labels, names, titles, table, caption, logs)
    for each in view.dependencies:
        computed = cells.numbers(each.rule.equation.computed)
        for rows in _alike(table, each.rows, set(each.rule.equation.right.columns) - {along}):
            # Evenly by rank, and ever closer towards the ends, where the rows are far apart.
            places = (1 - np.cos(np.linspace(0, np.pi, _POINTS))) / 2 * (len(rows) - 1)
            rows = rows[np.argsort(x[rows])][np.unique(places.round().astype(int))]
            add_line(chart, np.column_stack([x[rows], computed[rows]]), labels[rows[0]], width=2)
    for value in {value for rule in rules for value in _thresholds(rule, along) if not logs}:
        chart.add_vline(
            value,
            line={"color": NO_GROUP, "dash": "dash", "width": 1},
            annotation_text=plain(f" {along} = {number(float(f'{value:.6g}'))}"),
            annotation_position="bottom right",
        )
    return chart


def _alike(table: pd.DataFrame, rows: Ints, categories: set[str]) -> list[Ints]:
    """Those rows by their categories, in which one line passes through them. The largest sets."""
    keys = [table[name].iloc[rows].to_numpy() for name in sorted(categories)]
    sets = pd.Series(rows).groupby(keys or np.zeros(len(rows)), dropna=False)
    return sorted((each.to_numpy() for _, each in sets), key=len)[-_MOST_CATEGORIES:]


def _by_category(cells: Evaluator, view: View) -> tuple[Ints, dict[int, str]]:
    """A rule with a number for each category is drawn as a line for each. Else, the groups."""
    nodes = view.dependencies[0].rule.equation.right.nodes()
    rates = next((node for node in nodes if isinstance(node, ByCategory)), None)
    if view.groups > 1 or rates is None or len(rates.categories) > _MOST_CATEGORIES:
        return view.labels, view.names
    places = np.where(view.labels < 0, -1, cells.places(rates.subject, rates.categories))
    return places, {-1: NO_RULE} | {k: text or "(gap)" for k, text in enumerate(rates.categories)}


def _thresholds(rule: Rule, along: str) -> Iterator[float]:
    """Where a cap or a hinge sets in, or a step or a condition changes."""
    trees: list[Node] = [rule.equation.right, *filter(None, [rule.where])]
    for node in (node for tree in trees for node in tree.nodes()):
        if isinstance(node, Comparison) and node.is_ordering and node.subject == Column(along):
            yield float(node.values[0])
        elif isinstance(node, Call) and node.function in ("min", "max") and node.columns == [along]:
            found = undone(node.arguments[0] - node.arguments[1], Number(0.0), Column(along))
            if isinstance(found, Number):
                yield found.value


def _on_log_axes(table: pd.DataFrame, view: View) -> go.Figure:
    first = view.dependencies[0]
    computed = first.computed(table)
    for each in view.dependencies[1:]:
        computed = np.where(view.labels == each.group, each.computed(table), computed)
    points = np.column_stack([computed, Evaluator(table).numbers(Column(first.rule.left))])
    titles = [f"{first.left}, computed", f"{first.left}, actual"]
    caption = "Rows on the diagonal obey the law. The axes are logarithmic."
    chart = _scatter(points, view.labels, view.names, titles, table, caption, logs=True)
    ends = 10 ** np.array(chart.layout.xaxis.range)
    add_line(chart, np.column_stack([ends, ends]), -1, dash="dot", width=1)
    return chart


def _scatter(
    points: Floats,
    labels: Ints,
    names: dict[int, str],
    titles: list[str],
    table: pd.DataFrame,
    caption: str,
    logs: bool = False,
) -> go.Figure:
    if not logs or not (positive := (points > 0).all(axis=1)).any():
        return scatter(points, labels, titles, table.index, names=names, caption=caption)
    bounds = np.array([points[positive].min(axis=0) / 1.3, points[positive].max(axis=0) * 1.3])
    options = {"names": names, "bounds": bounds, "caption": caption, "selectable": True}
    chart = scatter(points, labels, titles, table.index, **options)  # type: ignore[arg-type]
    across, up = np.log10(bounds).T
    return chart.update_xaxes(type="log", range=across).update_yaxes(type="log", range=up)
