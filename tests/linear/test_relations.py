"""What the search says of tables that hold no formula."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.ordinary import independent_columns, random_walks
from cplcore import DependencyExtractor, InputError, Review, load_example
from cplcore.linear.relations.fitting import pseudoinverse
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.labelling import label


def fit(table, **settings):
    return DependencyExtractor(random_state=0, **settings).fit(table)


def table_of(rng, law, noise, rows=300, low=1, high=30):
    x = rng.uniform(low, high, rows).round(1)
    return pd.DataFrame({"x": x, "y": (law(x) + rng.normal(0, noise, rows)).round(2)})


def miss(model, law, low=2, high=29):
    x = np.linspace(low, high, 50)
    return np.abs(model.estimate(pd.DataFrame({"x": x}), "y") - law(x)).mean()


@pytest.fixture
def houses(rng):
    """Two towns price alike. In the third, both the level and the slope differ."""
    town, area = rng.choice(["Ayr", "Bath", "Cork"], 400), rng.uniform(40, 160, 400).round()
    price = np.where(town == "Cork", 150 + 3.5 * area, 40 + 2 * area) + rng.normal(0, 20, 400)
    return pd.DataFrame({"town": town, "area": area, "price": price.round()})


def test_categories_that_behave_alike_share_a_rule(houses):
    [view] = fit(houses).views_
    alike, cork = view.dependencies
    assert [str(each.where) for each in view.dependencies] == ["town = Ayr or Bath", "town = Cork"]
    assert (view.labels == (houses.town == "Cork")).all()
    for found, slope in ((alike, 2), (cork, 3.5)):
        low, high = found.rule.intervals["area"]
        assert low < slope < high < low + 0.4
        assert found.slopes["area"] == round(found.slopes["area"], 2)
    assert cork.rule.explained > 0.95
    assert cork.rule.remarks == ("The slope of area really differs by town (p < 0.001).",)


def test_a_stated_condition_beats_hidden_groups(two_lines):
    named = two_lines[:500].assign(kind=["rising"] * 300 + ["falling"] * 200)
    wheres = [str(each.where) for each in fit(named).dependencies_]
    assert wheres == ["kind = rising", "kind = falling"]


def test_hidden_groups_that_no_column_names_stay(two_lines, rng):
    model = fit(two_lines.assign(kind=rng.choice(["a", "b"], 540)))
    assert [each.where for each in model.dependencies_] == [None, None]


def test_numbers_that_are_labels_get_a_level_each(rng):
    subject, day = np.repeat(np.arange(301, 313), 10), np.tile(np.arange(10), 12)
    time = np.repeat(rng.normal(250, 40, 12), 10) + 10 * day + rng.normal(0, 15, 120)
    [found] = fit(pd.DataFrame({"Subject": subject, "Days": day, "time": time})).dependencies_
    levels = next(key for key in found.coef.index if key.startswith("by(Subject, 301: "))
    assert set(found.coef.index) == {"time", "Days", levels}
    assert f"{levels}: 312" in found.rule.intervals


@pytest.mark.parametrize("blank", [None, ""])
def test_a_mark_and_a_blank_are_two_categories(houses, blank):
    table = houses.assign(town=houses.town.map(lambda town: "x" if town == "Cork" else blank))
    model = fit(table)
    assert [str(each.where) for each in model.dependencies_] == ["town = (gap)", "town = x"]
    assert (model.labels_ == (houses.town == "Cork")).all()


def test_an_offset_changes_no_slope(houses):
    far = fit(houses.assign(area=houses.area + 1e9, price=houses.price + 1e9), target="price")
    slopes = sorted(each.slopes["area"] for each in far.dependencies_)
    assert [slopes[0], slopes[-1]] == pytest.approx([2, 3.5], abs=0.1)
    assert max(each.typical_error for each in far.dependencies_) < 18


def test_a_month_of_a_date_is_a_category(rng):
    day = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(1095, size=400), unit="D")
    sales = 100 + 40 * (day.month == 12) + rng.normal(0, 5, 400)
    model = fit(pd.DataFrame({"day": day, "sales": sales, "staff": rng.poisson(9, 400)}))
    new = pd.DataFrame({"day": pd.to_datetime(["2030-12-05", "2030-06-05"])})
    assert model.estimate(new, "sales") == pytest.approx([140, 100], abs=4)


def test_a_change_point_is_in_the_rule(rng):
    year = np.arange(1871, 1971)
    flow = np.where(year > 1900, 800, 1100) + rng.normal(0, 90, 100)
    [found] = fit(pd.DataFrame({"year": year, "flow": flow.round()})).dependencies_
    assert list(found.coef.index) == ["flow", "if(year > 1900, 1, 0)"]


def test_a_hinge_is_in_the_rule(rng):
    table = table_of(rng, lambda x: 100 + 6 * np.maximum(x - 20, 0), 7)
    assert list(fit(table, target="y").dependencies_[0].coef.index) == ["y", "max(x - 20, 0)"]


def test_a_floor_is_in_the_rule(rng):
    limit, income = rng.uniform(1, 10, 400).round(2), rng.uniform(10, 100, 400).round(1)
    balance = np.maximum(300 * limit - 10 * income - 400 + rng.normal(0, 60, 400), 0).round()
    model = fit(pd.DataFrame({"limit": limit, "income": income, "balance": balance}))
    new = pd.DataFrame({"limit": [1, 9], "income": [90, 20]})
    assert model.estimate(new, "balance") == pytest.approx([0, 2100], rel=0.02)


def test_a_power_law_is_given_in_logarithms(rng):
    body = rng.lognormal(1, 2.5, 80)
    table = pd.DataFrame({"body": body, "brain": 8 * body**0.75 * rng.lognormal(0, 0.6, 80)})
    [found] = fit(table).dependencies_
    assert dict(found.slopes) == pytest.approx({"log(body)": 0.75}, abs=0.07)
    assert found.left == "brain"


@pytest.mark.parametrize("law", [lambda x: 9 * np.log(x), lambda x: 40 - 30 / x, np.square])
def test_a_curve_is_one_rule_and_no_advice(rng, law):
    model = fit(table_of(rng, law, 1), target="y")
    assert len(model.dependencies_) == 1
    assert miss(model, law) < 0.3
    assert not model.notes_


def test_a_loose_rule_flags_no_row(rng):
    table = table_of(rng, lambda x: x, 10)
    table.loc[0, "y"] = 90
    [found] = fit(table).dependencies_
    assert (found.tier, len(found.rows)) == ("loose", len(table))
    assert 0.25 < found.rule.explained < 0.55


def test_a_trend_that_reverses_within_groups_is_pointed_out():
    table = load_example("penguins")[["species", "bill_length_mm", "bill_depth_mm"]]
    remarks = fit(table, target="bill_depth_mm").dependencies_[0].rule.remarks
    assert remarks[0] == (
        "Within each species, bill_depth_mm rises with bill_length_mm, although over all rows "
        "together it falls."
    )


def test_rules_can_be_typed_back_and_label_rows_as_reported():
    table = load_example("penguins")
    model = fit(table)
    assert 1 < len(model.views_) <= 5
    for view in model.views_:
        rules = [each.rule for each in view.dependencies]
        assert (label(rules, Evaluator(table)).labels == view.labels).all()
        for rule in rules:
            where = f" where {rule.where}" if rule.where else ""
            [typed] = Review.of(table).typed(f"{rule.equation} within 1e6{where}").rules
            assert str(typed) == str(rule)


def test_ids_and_row_numbers_are_no_terms(rng):
    table = table_of(rng, lambda x: x, 8).sort_values("y", ignore_index=True)
    table = table.assign(order_id=np.arange(300) * 7 + 1000, n=np.arange(1, 301))
    assert [set(each.columns) for each in fit(table).dependencies_] == [{"x", "y"}]


@pytest.mark.parametrize("make", [independent_columns, random_walks])
def test_nothing_is_found_where_there_is_nothing(make):
    assert not any(fit(make(np.random.default_rng(seed))).views_ for seed in range(6))


def test_clumps_lead_to_the_clusters(rng):
    corners = rng.choice([0, 10], (400, 2)) + rng.normal(size=(400, 2))
    assert [note.kind for note in fit(pd.DataFrame(corners, columns=[*"ab"])).notes_] == [
        "clusters"
    ]
    assert not fit(pd.DataFrame(rng.lognormal(size=(400, 2)), columns=[*"ab"])).notes_


def test_intervals_hold_the_slope_nineteen_times_in_twenty(rng):
    def holds():
        table = table_of(rng, lambda x: 0.73 * x, 6, rows=80)
        model = fit(table, target="y", effort="quick")
        low, high = model.dependencies_[0].rule.intervals.get("x", (np.nan, np.nan))
        return low <= 0.73 <= high

    assert sum(holds() for _ in range(30)) >= 25


def test_the_margins_act_on_relations(rng):
    table = pd.DataFrame(rng.normal(size=(300, 2)), columns=[*"ab"])
    table["y"] = 2 * table.a + table.b + rng.normal(0, 2, 300)
    model = fit(table, target="y")
    assert model.dependencies_[0].columns == ["y", "a", "b"]
    assert model.with_terms(tau2=0.9).dependencies_[0].columns == ["y", "a"]
    assert all(each.phi <= 0.1 for each in fit(table, target="y", tau1=0.1).dependencies_)


def test_estimates_need_no_more_than_the_rule_reads(houses):
    model = fit(houses)
    new = pd.DataFrame({"town": ["Cork", "Ayr", "Derry", "Ayr"], "area": [100, 100, 100, None]})
    expected = [500, 240, np.nan, np.nan]
    assert model.estimate(new, "price") == pytest.approx(expected, abs=6, nan_ok=True)
    assert list(new.columns) == ["town", "area"]
    assert np.isnan(model.estimate(houses, "area")).all()  # a regression is not turned round
    with pytest.raises(InputError, match="no column 'area'"):
        model.estimate(new[["town"]], "price")
    with pytest.raises(InputError, match="Did you mean 'price'"):
        model.estimate(new, "prize")


def test_a_formula_gives_any_of_its_columns(rng):
    table = pd.DataFrame(rng.uniform(1, 99, (200, 2)).round(2), columns=["net", "tax"])
    table["total"] = (table.net + table.tax).round(2)
    assert fit(table).estimate(table.drop(columns="tax"), "tax") == pytest.approx(table.tax)


def test_a_term_with_no_rows_has_a_number_of_zero():
    design = np.array([np.ones(30), np.zeros(30), np.arange(30.0)])
    assert pseudoinverse(design) @ (2 + 3 * design[2]) == pytest.approx([2, 0, 3])
