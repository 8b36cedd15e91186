import numpy as np
import pandas as pd
import pytest

from cplcore.figures.centres import criterion_against_k
from cplcore.figures.fit import actual_against_computed, edge_on, residuals
from cplcore.figures.palette import colour
from cplcore.figures.planes import rows_and_planes, rows_by_group, view_columns
from cplcore.figures.points import scatter
from cplcore.figures.sample import MAX_POINTS
from cplcore.figures.terms import feature_map, lambda_path
from cplcore.linear.dependency import Dependency, PathStep, View
from cplcore.rules.equation import Equation
from cplcore.rules.expressions import Column
from cplcore.rules.rule import Rule
from cplcore.rules.tolerance import Tolerance


def rule_of(coef, constant, tolerance, **fields):
    equation = Equation.from_coef({Column(name): w for name, w in coef.items()}, constant)
    return Rule(equation, Tolerance(tolerance), **fields)


def planted(equations, columns=("a", "b"), left="y", size=50):
    """A table with `size` rows on each (slopes, constant), then one that is 1.5 off the first."""
    labels = np.append(np.repeat(np.arange(len(equations)), size), -1)
    inputs = np.random.default_rng(0).uniform(0, 10, (len(labels), len(columns)))
    table = pd.DataFrame(inputs, columns=columns).assign(**{left: 0.0})
    table.index = pd.RangeIndex(2, len(table) + 2, name="line")
    dependencies = []
    for group, (slopes, constant) in enumerate(equations):
        coef = pd.Series({left: 1.0} | {name: -slope for name, slope in slopes.items()})
        rows = np.flatnonzero(labels == group)
        dependencies.append(Dependency(rule_of(coef, constant, 0.01, group=group), rows))
        table.iloc[rows, -1] = dependencies[-1].computed(table)[rows]
    table.iloc[-1, -1] = dependencies[0].computed(table)[-1] + 1.5
    return table, View(labels, tuple(dependencies), np.zeros(len(labels), dtype=bool))


def named(figure, name):
    (trace,) = (trace for trace in figure.data if trace.name == name)
    return trace


def test_each_line_lies_on_its_equation_and_spans_its_rows():
    table, view = planted([({"a": 2}, 1), ({"a": -1}, 40)])
    figure = rows_and_planes(table, view, view_columns(view))
    lines = [trace for trace in figure.data if trace.mode == "lines"]
    for line, dependency in zip(lines, view.dependencies, strict=True):
        ends = pd.DataFrame({"a": line.x, "y": line.y})
        assert dependency.residuals(ends) == pytest.approx([0, 0], abs=1e-9)
        assert ends["a"].min() <= table["a"].iloc[dependency.rows].min()
        assert ends["a"].max() >= table["a"].iloc[dependency.rows].max()
        assert line.line.color == colour(dependency.group)


def test_an_equation_in_one_column_is_drawn_against_a_spare_one():
    table, view = planted([({}, 3)])
    figure = rows_and_planes(table, view, view_columns(view, ["y", "b"]))
    assert figure.layout.xaxis.title.text == "b"
    assert figure.data[-1].y == pytest.approx([3, 3])


def test_planes_are_translucent_and_lie_on_their_equations():
    table, view = planted([({"a": 2, "b": 1}, 1), ({"b": -1}, 40)])
    figure = rows_and_planes(table, view, view_columns(view))
    meshes = [trace for trace in figure.data if trace.type == "mesh3d"]
    for mesh, dependency in zip(meshes, view.dependencies, strict=True):
        corners = pd.DataFrame({"a": mesh.x, "b": mesh.y, "y": mesh.z})
        assert np.abs(dependency.residuals(corners)).max() < 1e-9
        assert mesh.opacity < 0.5


def test_a_misfit_is_computed_by_the_nearest_equation():
    table, view = planted([({"a": 2}, 1), ({"b": 1}, 100)])
    figure = actual_against_computed(table, view, view.dependencies[1:])
    for name in ("2*a + 1", "b + 100"):
        assert named(figure, name).x == pytest.approx(named(figure, name).y)
    misfit = named(figure, "No rule")
    assert misfit.y - misfit.x == pytest.approx([1.5])
    assert misfit.customdata.tolist() == [table.index[-1]]


def test_edge_on_parallel_rules_are_levels_at_their_constants():
    table, view = planted([({"a": 1, "b": 1}, 3.3), ({"a": 1, "b": 1}, 0.8)])
    figure = edge_on(table, view, view.dependencies)
    for name, level in {"constant 3.3": 3.3, "constant 0.8": 0.8, "No rule": 4.8}.items():
        assert np.allclose(named(figure, name).y, level)


def test_residual_histograms_count_every_row_of_a_group():
    table, view = planted([({"a": slope}, 0) for slope in range(1, 6)])
    assert [bars.y.sum() for bars in residuals(table, view).data] == [50] * 5


def test_the_feature_map_shows_kept_and_dropped_columns():
    table, view = planted([({"a": 2.5}, 1)])
    figure = feature_map(table, view, ["a", "b", "y"])
    assert figure.layout.xaxis.ticktext == ("y", "a", "b")
    assert figure.data[1].text == ("=", "2.5")


def test_the_path_marks_the_equation_shown_and_tau2_in_the_columns_units():
    path = (PathStep(0, ("a", "b"), 0.01), PathStep(0.1, ("a",), 0.02), PathStep(0.9, (), 1))
    coef = pd.Series({"y": 1.0, "a": -2.0})
    figure = lambda_path(
        Dependency(rule_of(coef, 0, 1), np.arange(3), tau2=0.05, phi_unit=10, path=path)
    )
    assert figure.data[0].y == pytest.approx([0.1, 0.2, 10])
    assert figure.data[0].text == ("", "drops b", "drops a")
    assert np.argmax(figure.data[0].marker.size) == 1
    assert figure.layout.shapes[0].y0 == pytest.approx(0.5)


def test_the_chosen_k_is_marked():
    line, marks = criterion_against_k({1: 0.68, 2: 0.14, 3: 0.26, 4: 0.1}, 2, printed=False).data
    assert list(line.y) == [0.68, 0.14, 0.14, 0.1]
    assert list(marks.marker.symbol) == ["circle", "circle", "circle-open", "circle"]
    assert marks.marker.size.argmax() == 1
    assert "distance" in criterion_against_k({1: 9.0}, 1, printed=True).layout.yaxis.title.text


def test_a_big_table_is_sampled_and_says_so():
    table, view = planted([({"a": slope}, 0) for slope in range(1, 13)], size=2000)
    figure = rows_by_group(table, view.labels, ["a", "y"])
    assert sum(len(trace.x) for trace in figure.data) == MAX_POINTS
    assert len(named(figure, "No group").x) == 1
    assert "of 24,001 rows" in figure.layout.meta


def test_a_wild_cell_does_not_flatten_the_chart_and_a_gap_is_left_out():
    table, view = planted([({"a": 2}, 1)], size=200)
    table.iloc[-1, -1], table.iloc[0, 0] = 1e9, np.nan
    figure = rows_by_group(table, view.labels, ["a", "y"])
    assert figure.layout.yaxis.range[1] < 25
    assert "beyond the axes: 1." in figure.layout.meta
    assert len(named(figure, "Group 0").x) == 199


def test_column_names_stay_text_in_every_chart():
    table, view = planted([({"<i>a": 2, "b": 1}, 1)], columns=("<i>a", "b"), left="<i>y")
    for figure in (
        rows_and_planes(table, view, view_columns(view)),
        actual_against_computed(table, view, view.dependencies),
        edge_on(table, view, view.dependencies),
        residuals(table, view),
        feature_map(table, view, table.columns),
    ):
        assert "&lt;i&gt;y" in str(figure.to_dict())
        assert "<i>" not in str(figure.to_dict())


def test_rows_that_cover_each_other_share_a_point_unless_they_are_few_or_can_be_selected():
    along = np.random.default_rng(0).uniform(size=2400)
    points, labels = np.column_stack([along, along]), np.repeat([0, 1, -1], [1800, 200, 400])
    points[7] = 0.2, 0.9
    chart = scatter(points, labels, "xy", pd.RangeIndex(2400))
    crowd, few, misfits = (named(chart, name) for name in ("Group 0", "Group 1", "No group"))
    assert len(crowd.x) < 250
    assert np.abs(along[:1800, None] - crowd.x).min(axis=1).max() < 0.005
    assert 7 in crowd.customdata
    assert (len(few.x), len(misfits.x)) == (200, 400)
    assert "share a point" in chart.layout.meta
    whole = scatter(points, labels, "xy", pd.RangeIndex(2400), selectable=True)
    assert len(named(whole, "Group 0").x) == 1800
