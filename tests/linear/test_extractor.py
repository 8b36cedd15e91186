"""What Algorithm 1 finds, and what it must not find."""

import numpy as np
import pandas as pd
import pytest

from cplcore import DependencyExtractor, InputError, load_example
from cplcore.tables import Feature, Recipe


def fit(table, **settings):
    return DependencyExtractor(random_state=0, **settings).fit(table)


def equations(model):
    return [str(dependency) for dependency in model.dependencies_]


def notes(model, kind):
    return [note for note in model.notes_ if note.kind == kind]


def test_an_identity_is_found_among_many_columns():
    model = fit(load_example("bikes"))
    assert equations(model)[0] == "riders = casual + registered"
    assert model.dependencies_[0].precision == "exact"
    assert (model.labels_ == 0).all()


def test_parallel_rules_keep_their_rare_term_and_their_rows(bills):
    model = fit(bills)
    assert equations(model) == [f"total = fare + tip + tolls + {c}" for c in (3.3, 3.8, 0.8)]
    assert (model.labels_[:10] == -1).all()
    assert (
        model.labels_[10:] == [[3.3, 3.8, 0.8].index(c) for c in bills.attrs["surcharge"][10:]]
    ).all()


def test_a_cent_off_is_a_misfit_of_an_exact_rule(bills):
    bills.loc[20, "total"] += 0.01
    assert fit(bills).labels_[20] == -1


def test_sparse_planes_get_exactly_their_terms(sparse_planes):
    table, labels = sparse_planes
    model = fit(table)
    assert [set(d.coef.index) for d in model.dependencies_] == [{*"abc"}, {*"deb"}, {*"fgh"}]
    assert np.mean(model.labels_ == labels) > 0.96


@pytest.mark.parametrize("lines", [0, 1, 2])
def test_two_hundred_rows_give_as_many_groups_as_they_have_lines(rng, lines):
    x, noise = rng.uniform(0, 10, 200), rng.normal(0, 0.4, 200)
    y = [10 * noise, 2 * x + noise, np.where(np.arange(200) < 100, 2 * x, 12 - x) + noise][lines]
    model = fit(pd.DataFrame({"x": x, "y": y}))
    assert len(model.dependencies_) == model.labels_.max() + 1 == lines


@pytest.mark.parametrize("seed", range(5))
def test_independent_columns_of_every_kind_hold_nothing(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": np.arange(800),
            "price": rng.lognormal(3, 1, 800).round(2),
            "count": rng.poisson(2, 800),
            "flag": rng.random(800) < 0.3,
            "rare": rng.choice([0, 7.5], 800, p=[0.93, 0.07]),
            "level": rng.normal(size=800),
        }
    )
    model = fit(table)
    assert model.dependencies_ == model.views_ == []
    assert (model.labels_ == -1).all()


def test_order_and_units_change_nothing(two_lines, rng):
    model, order = fit(two_lines), rng.permutation(len(two_lines))
    assert equations(model) == equations(fit(two_lines)) == ["y = 2*x + 1", "y = 9 - x"]
    mixed = fit(two_lines.iloc[order, ::-1])
    assert equations(mixed) == equations(model)
    assert (mixed.labels_ == model.labels_[order]).all()
    rescaled = fit(two_lines.assign(y=two_lines.y * 1000))
    assert equations(rescaled) == ["y = 2000*x + 1000", "y = 9000 - 1000*x"]


def test_a_large_offset_changes_no_group(two_lines):
    table = two_lines.assign(x=two_lines.x * 10)
    assert np.mean(fit(table.assign(x=table.x + 1.8e9)).labels_ == fit(table).labels_) > 0.995


@pytest.mark.parametrize("wild", [1e9, -1e300, np.inf])
@pytest.mark.parametrize("column", ["x", "y"])
def test_one_wild_cell_changes_nothing(two_lines, column, wild):
    two_lines.loc[5, column] = wild
    model = fit(two_lines)
    assert equations(model) == ["y = 2*x + 1", "y = 9 - x"]
    assert model.labels_[5] == -1


def test_a_constant_column_is_a_note():
    model = fit(pd.DataFrame({"x": np.arange(100), "y": 0}))
    assert model.dependencies_ == []
    assert [note.columns for note in notes(model, "constant")] == [("y",)]


def test_a_table_in_which_nothing_varies_gets_its_notes():
    model = fit(pd.DataFrame({"x": [1.0] * 20, "y": 0}))
    assert model.dependencies_ == []
    assert [note.columns for note in notes(model, "constant")] == [("x",), ("y",)]


@pytest.mark.parametrize(("unit", "size"), [(1e160, "large"), (1e305, "large"), (1e-320, "small")])
def test_a_column_of_an_impossible_size_is_named(two_lines, unit, size):
    with pytest.raises(InputError, match=f"'y' are too {size}"):
        fit(two_lines.assign(y=two_lines.y * unit))


def test_copies_of_one_row_are_no_dependency(rng):
    assert fit(np.vstack([rng.normal(size=(50, 3)), np.ones((50, 3))])).dependencies_ == []


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pd.DataFrame({"a": [1.0], "b": [2.0]}), "at least 6 rows"),
        (pd.DataFrame(np.arange(100.0).reshape(5, 20) ** 2), "at least 6 rows"),
        (pd.DataFrame({"a": list("abcdefgh")}), "no numeric column"),
        (pd.DataFrame(), "at least 6 rows"),
        (pd.DataFrame(np.ones((9, 2)), columns=["a", "a"]), "Two columns are named"),
    ],
)
def test_unusable_tables_are_told_why(table, cause):
    with pytest.raises(InputError, match=cause):
        fit(table)


@pytest.mark.parametrize("noise", [0.01, 0.1, 0.5, 2.0])
def test_a_parabola_is_one_curved_relation(rng, noise):
    x = rng.uniform(1, 10, 500)
    table = pd.DataFrame({"x": x, "y": x**2 + rng.normal(0, noise, 500)})
    [found] = fit(table).dependencies_
    assert np.abs(found.solved_for("y").computed(table) - x**2).mean() < noise / 3
    model = fit(table, terms="columns")
    assert [d.curved for d in model.dependencies_] in ([], [True])


@pytest.mark.parametrize("noise", [0.0, 0.02, 0.2])
def test_a_kink_stays_two_groups(rng, noise):
    x = rng.uniform(0, 10, 500)
    y = np.where(x < 5, x, 3 * x - 10) + rng.normal(0, noise, 500)
    model = fit(pd.DataFrame({"x": x, "y": y}), terms="auto" if noise else "columns")
    slopes = sorted(d.solved_for("y").slopes["x"] for d in model.dependencies_)
    assert slopes == pytest.approx([1, 3], abs=0.05)


def test_a_logarithm_is_one_formula_and_no_bent_fit(rng):
    x = rng.lognormal(0, 0.5, 600)
    model = fit(pd.DataFrame({"x": x, "ln": np.log(x).round(5), "other": rng.normal(size=600)}))
    assert equations(model) == ["ln = log(x)"]
    assert model.notes_ == []


def test_a_loose_trend_is_told_and_not_sliced(rng):
    x = rng.normal(size=5000)
    model = fit(pd.DataFrame({"x": x, "y": x + rng.normal(size=5000)}))
    [found] = model.dependencies_
    assert (found.tier, len(found.rows)) == ("loose", 5000)
    assert found.slopes["x"] == pytest.approx(1, abs=0.05)


def test_a_code_for_missing_supports_no_equation(rng):
    values = rng.normal(20, 5, (1000, 4))
    values[:40] = -200
    assert fit(values).dependencies_ == []


def test_three_patches_are_three_planes_and_no_fourth(rng):
    patches = []
    for centre, slopes in [((0, 0, 0), (1, 0.5)), ((9, 1, 5), (-1, 0.7)), ((2, 8, -6), (0.6, -1))]:
        flat = rng.uniform(-1, 1, (200, 2))
        patches.append(np.c_[flat, flat @ slopes + rng.normal(0, 0.01, 200)] + centre)
    model = fit(np.vstack(patches))
    assert len(model.dependencies_) == 3
    patch_labels = model.labels_.reshape(3, 200)
    usual = np.median(patch_labels, axis=1, keepdims=True)
    assert set(usual.flat) == {0, 1, 2}
    assert np.mean(patch_labels == usual) > 0.98


def test_a_tiny_coefficient_on_a_huge_column_is_kept(rng):
    table = pd.DataFrame(rng.normal(size=(400, 6)), columns=list("xabcde"))
    table["z"] = rng.normal(1e6, 1e5, 400)
    table["y"] = 2 * table.x + 0.00001 * table.z + rng.normal(0, 0.01, 400)
    [found] = fit(table).dependencies_
    assert set(found.coef.index) == {"x", "y", "z"}
    left, right = str(found).split(" = ")
    assert (table[left] - table.eval(right)).to_numpy() == pytest.approx(found.residuals(table))


def test_rounding_is_not_explained_by_a_near_copy(rng):
    table = pd.DataFrame({"a": rng.integers(100, 300, 2000), "b": rng.integers(30, 400, 2000)})
    exact = table.a - table.b / 5
    table = table.assign(result=exact.round(), copy=(exact + rng.normal(0, 2, 2000)).round())
    first = fit(table, target="result").dependencies_[0]
    assert (str(first), first.precision) == ("result = a - 0.2*b", "exact to 1")


def test_heavy_tails_stay_one_group(rng):
    x = rng.uniform(0, 10, 2000)
    [found] = fit(pd.DataFrame({"x": x, "y": x + 0.01 * rng.standard_t(1.5, 2000)})).dependencies_
    assert len(found.rows) > 1900


def test_a_recurring_decimal_is_written_as_a_fraction(rng):
    table = pd.DataFrame(rng.normal(size=(300, 3)).round(2), columns=list("abc"))
    table["mean"] = table.mean(axis=1).round(3)
    assert equations(fit(table, target="mean")) == ["mean = 1/3*a + 1/3*b + 1/3*c"]


def test_an_identity_does_not_hide_the_split(sparse_planes):
    table, labels = sparse_planes
    model = fit(table.assign(total=table.h + table.i + table.j))
    assert [view.groups for view in model.views_] == [1, 3]
    assert equations(model)[0] == "total = h + i + j"
    assert np.mean(model.labels_ == labels) > 0.96
    assert (model.predict(table.assign(total=0), view=0) == -1).all()


def test_the_same_rows_can_be_split_in_two_ways(rng):
    a, b = rng.uniform(0, 10, (2, 1200))
    first, second = rng.random((2, 1200)) < 0.6
    table = pd.DataFrame({"a": a, "b": b, "c": np.where(first, a, 12 - a)})
    model = fit(table.assign(d=np.where(second, 2 * b, 3 * b + 1)))
    splits = {tuple(view.labels) for view in model.views_}
    assert splits == {tuple(1 - first), tuple(1 - second)}


def test_a_group_may_obey_two_equations(rng):
    x = rng.normal(size=(1000, 4))
    x[:400, 0], x[:400, 1] = x[:400, 2] + x[:400, 3], x[:400, 2] - 2 * x[:400, 3]
    [view] = fit(x + rng.normal(0, 0.005, x.shape)).views_
    assert (view.groups, len(view.dependencies)) == (1, 2)
    assert np.mean((view.labels == 0) == (np.arange(1000) < 400)) > 0.99


def test_a_row_needs_only_the_columns_of_its_equation(sparse_planes, rng):
    table, labels = sparse_planes
    table[["i", "j"]] = table[["i", "j"]].mask(rng.random((1500, 2)) < 0.7)
    table.loc[labels == 0, "g"] = np.nan
    assert np.mean(fit(table).labels_ == labels) > 0.96


def test_rows_that_fit_two_groups_are_marked(two_lines):
    two_lines.loc[0] = [8 / 3, 19 / 3]
    [view] = fit(two_lines).views_
    assert view.shared[0]
    assert (np.abs(two_lines.x[view.shared] - 8 / 3) < 0.2).all()


def test_a_row_number_and_its_calendar_are_one_identity(rng):
    hours = np.arange(4000)
    table = pd.DataFrame({"row": hours, "hour": hours % 24, "week": hours // 168})
    [found] = fit(table.assign(day=hours // 24 % 7, load=rng.normal(size=4000))).dependencies_
    assert str(found.solved_for("row")) == "row = 24*day + hour + 168*week"


def test_a_large_table_is_searched_on_a_sample_and_labelled_in_full(rng):
    x = rng.normal(size=(60_000, 3))
    rare = rng.random(60_000) < 0.03
    x[:, 2] = np.where(rare, x[:, 0] - x[:, 1], x[:, 0] + x[:, 1]) + rng.normal(0, 0.002, 60_000)
    assert np.mean(fit(x).labels_ == rare) > 0.995


@pytest.mark.parametrize("through_text", [False, True])
def test_single_precision_error_is_not_a_set_of_parallel_rules(rng, through_text):
    table = pd.DataFrame(rng.normal(size=(500, 2)), columns=["a", "b"])
    table = table.assign(c=table.a + table.b).astype("float32")
    [found] = fit(table.astype(str).astype(float) if through_text else table).dependencies_
    assert (str(found), found.precision, len(found.rows)) == ("c = a + b", "exact", 500)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units_change_no_slope(rng, unit):
    x = rng.uniform(1, 9, 200) * unit
    assert equations(fit(pd.DataFrame({"x": x, "y": 3 * x}))) == ["y = 3*x"]


def test_a_small_group_that_crosses_a_large_one_stays_in_its_view(rng):
    x = rng.normal(size=(8000, 6))
    labels = rng.choice(2, 8000, p=[0.96, 0.04])
    for k in (0, 1):
        x[labels == k, k] = x[labels == k, 2 + k] - 0.7 * x[labels == k, 5]
    [view] = fit(x + rng.normal(0, 0.006, x.shape)).views_
    assert np.mean(view.labels == labels) > 0.99


def test_an_identity_of_a_dozen_designs_is_not_hidden_by_a_curve():
    """Boxes of one volume: surface = walls + 2 roofs, while compactness is 1 over surface."""
    roof = 12.25 * np.array([9, 10, 10, 12, 12, 12, 18, 18, 18, 18, 18, 18])
    walls = 24.5 * np.array([12, 13, 12, 13, 14, 17, 10, 11, 12, 13, 14, 15])
    table = pd.DataFrame({"roof": roof, "walls": walls, "surface": walls + 2 * roof})
    table["compactness"] = (504 / table.surface).round(2)
    assert "surface = 2*roof + walls" in equations(fit(pd.concat([table] * 20)))


def test_a_sum_of_rounded_parts_is_one_rule_not_one_for_each_cent(rng):
    parts = pd.DataFrame(rng.gamma(2, 5, (3000, 4)), columns=list("abcd"))
    model = fit(parts.assign(total=parts.sum(axis=1)).round(2))
    [found] = model.dependencies_
    assert (str(found), found.precision) == ("total = a + b + c + d", "exact to 0.01")
    assert (model.labels_ == 0).all()


def test_rounded_rules_that_almost_coincide_keep_their_own_factors(rng):
    parts = rng.gamma(1.2, 10, (3000, 3)).round(2)
    factors = np.array([[4, 9, 4], [4.3, 8.8, 3.8], [0, 0, 0]])[
        rng.choice(3, 3000, p=[0.5, 0.3, 0.2])
    ]
    factors += (factors == 0) * rng.normal([4, 9, 4], 0.4, (3000, 3))
    table = pd.DataFrame(parts, columns=list("abc")).assign(y=(parts * factors).sum(axis=1).round())
    assert equations(fit(table))[:2] == ["y = 4*a + 9*b + 4*c", "y = 4.3*a + 8.8*b + 3.8*c"]


@pytest.mark.parametrize(("factor", "power"), [(3, 1.5), (0.5, 2), (7, -1), (2, 0.5)])
def test_an_exact_power_law_of_two_columns_is_found_and_nothing_else(factor, power):
    a = np.random.default_rng(0).uniform(1, 50, 300)
    table = pd.DataFrame({"a": a, "b": factor * a**power})
    prepared = Recipe.suggest(table, power_laws=True).apply(table)
    [law] = DependencyExtractor(random_state=0).fit(prepared.X).dependencies_
    law = law.solved_for("log(b)")
    assert law.slopes.to_dict() == pytest.approx({"log(a)": power})
    assert np.exp(law.threshold) == pytest.approx(factor)


def test_following_the_advice_to_add_a_square_gives_the_equation():
    a = np.random.default_rng(0).uniform(1, 50, 300)
    table = pd.DataFrame({"a": a, "b": 0.5 * a**2})
    prepared = Recipe.suggest(table).adding(Feature("square", ("a",))).apply(table)
    found = DependencyExtractor(random_state=0).fit(prepared.X).dependencies_
    assert list(map(str, found)) == ["b = 0.5*a^2"]
