"""Preparing a table: roles, missing codes, filters, feature maps, and replaying it all."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cplcore import InputError, read_table
from cplcore.tables import (
    Feature,
    Filter,
    Join,
    MissingCode,
    Recipe,
    likely_missing_codes,
    power_law,
)
from cplcore.tables.overview import overview

TRIPS = b"""day,at,back,km,fare,riders,color
2025-03-01,08:00,2025-03-01 08:30,4,10,1,green
2025-03-02,17:30,2025-03-02 19:00,16,-999,2,yellow
2025-03-03,23:45,2025-03-04 00:15,0,5,3,
2025-03-04,12:00,2025-03-04 12:06,1,2.5,,green
"""


@pytest.fixture
def trips():
    return read_table(TRIPS)


def test_identifiers_start_as_describe_only_with_a_reason():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "instant": np.arange(1, 51),
            "OrderID": rng.integers(1000, 1020, 50),
            "invoice_no": rng.permutation(900)[:50],
            "year": np.arange(1970, 2020),
            "paid": rng.permutation(900)[:50],
            "schoolid": rng.integers(1000, 1040, 50),
            "stateaid": rng.permutation(900)[:50],
            "Chlorid": rng.integers(1, 80, 50),
            "price index": rng.integers(90, 110, 50),
        }
    )
    assert Recipe.suggest(table).columns == ["year", "paid", "stateaid", "Chlorid", "price index"]
    assert overview(table).loc["instant", "reason"] == "it numbers the rows"
    assert "identifier" in overview(table).loc["OrderID", "reason"]


def test_a_counter_is_a_variable_in_a_small_table():
    assert Recipe.suggest(pd.DataFrame({"x": range(100), "y": 0})).columns == ["x", "y"]


def test_the_overview_counts_every_value_once(trips):
    summary = overview(trips.assign(none=np.nan, same=3))
    assert summary["kind"].tolist()[:4] == ["date", "time", "date", "number"]
    assert (summary["histogram"].map(sum) + summary["gaps"] == len(trips)).all()
    assert summary.loc[["at", "km", "same"], "values"].tolist() == [
        "08:00 to 23:45",
        "0 to 16",
        "always 3",
    ]


def test_roles_and_costs_reach_the_search(trips):
    recipe = Recipe.suggest(trips).explaining("km").explaining("fare").with_role("riders", "price")
    prepared = replace(recipe.with_role("color", "ignore"), costs={"km": 3}).apply(trips)
    assert (prepared.columns, prepared.target, prepared.ignored) == (
        ["km", "fare"],
        "fare",
        ("color",),
    )
    assert prepared.prices.tolist() == [1, 2, 3, 0]
    assert prepared.feature_costs.tolist() == [3, 1]
    assert "price is therefore 0" in prepared.notices[0]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("km>=4", [2, 3]),
        ("km == 0|1", [4, 5]),
        ("color=green", [2, 5]),
        ("color!=green|", [3]),
        ("riders<3", [2, 3]),
        ("back<=2025-03-02", [2, 3]),
        ("back>2025-03-04 00:15", [5]),
        ("at>12:00", [3, 4]),
    ],
)
def test_filters_keep_rows_with_their_lines(trips, text, lines):
    assert Recipe().adding(Filter.parse(text)).apply(trips).table.index.tolist() == lines


@pytest.mark.parametrize(
    ("kind", "sources", "values"),
    [
        ("log", ["km"], [np.log(4), np.log(16), np.nan, 0]),
        ("reciprocal", ["km"], [0.25, 0.0625, np.nan, 1]),
        ("square", ["km"], [16, 256, 0, 1]),
        ("root", ["fare"], [10**0.5, np.nan, 5**0.5, 2.5**0.5]),
        ("product", ["km", "riders"], [4, 32, 0, np.nan]),
        ("ratio", ["fare", "km"], [2.5, -999 / 16, np.nan, 2.5]),
        ("minutes", ["day at", "back"], [30, 90, 30, 6]),
    ],
)
def test_feature_maps(trips, kind, sources, values):
    feature = Feature(kind, sources)
    prepared = Recipe().adding(Join("day", "at"), feature).apply(trips)
    np.testing.assert_allclose(prepared.X[feature.name], values)
    assert prepared.X.attrs["derived"] == {feature.name: {"kind": kind, "sources": sources}}


def test_removing_a_column_removes_what_rests_on_it(trips):
    join, length = Join("day", "at"), Feature("hours", ("day at", "back"))
    steps = join, length, Feature("log", (length.name,)), Filter.on(length.name, ">", ("1",))
    recipe = Recipe.suggest(trips)
    assert recipe.adding(*steps).explaining(length.name).without(join) == recipe


def test_a_saved_recipe_gives_the_same_columns_on_a_new_file(trips):
    recipe = Recipe.suggest(trips, power_laws=True).explaining("fare")
    recipe = recipe.adding(MissingCode(-999), Join("day", "at"), Filter.parse("color!=yellow"))
    before = trips.copy()
    prepared = recipe.apply(trips)
    pd.testing.assert_frame_equal(trips, before)
    assert not trips.attrs

    replayed = Recipe.from_json(recipe.pinned(trips).to_json())
    assert replayed == recipe.pinned(trips)
    later = replayed.apply(trips.iloc[:1, ::-1].assign(extra=1))
    assert (set(later.columns), later.target) == (set(prepared.columns), "log(fare)")
    pd.testing.assert_frame_equal(later.table[prepared.table.columns], prepared.table.iloc[:1])


def test_a_recipe_outlives_reading_the_file_again(trips):
    recipe = Recipe.suggest(trips).explaining("fare").adding(Feature("square", ("km",)))
    as_text = read_table(TRIPS, text_columns=["riders"])
    assert recipe.carried_over(trips, as_text).apply(as_text).columns == ["km", "fare", "km^2"]
    renamed = trips.add_prefix("new ")
    assert recipe.carried_over(trips, renamed) == Recipe.suggest(renamed)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (lambda: Recipe({"fares": "use"}), "no column 'fares'. Did you mean 'fare'"),
        (lambda: Recipe({"color": "use"}), "holds text"),
        (lambda: Recipe({"fare": "price"}), "not negative"),
        (lambda: Recipe({"km": "explain", "fare": "explain"}), "Only one"),
        (lambda: Recipe(costs={"km": -1}), "not negative"),
        (lambda: Recipe().adding(Filter.parse("km>99")), "No row is left"),
        (lambda: Recipe().adding(Filter.parse("km>far")), "like 2.5"),
        (lambda: Recipe().adding(Filter.parse("color>red")), "numbers or dates"),
        (lambda: Recipe().adding(Filter.parse("km")), "not a filter"),
        (lambda: Recipe().adding(Feature("cube", ("km",))), "no feature map"),
        (lambda: Recipe().adding(Feature("ratio", ("km",))), "two columns"),
        (lambda: Recipe().adding(Join("day", "km")), "times are needed"),
        (lambda: Recipe.from_json("{"), "damaged"),
        (lambda: Recipe.from_json("[1]"), "damaged"),
        (lambda: Recipe.from_json('{"features": [{"kind": "log"}]}'), "damaged"),
        (lambda: Recipe.from_json('{"joins": [{"date": 1, "time": []}]}'), "damaged"),
    ],
)
def test_a_recipe_that_does_not_suit_says_why(trips, recipe, message):
    with pytest.raises(InputError, match=message):
        recipe().apply(trips)


@pytest.mark.parametrize("code", [-200, -999, 9999, -99.9])
def test_a_code_for_missing_is_noticed_and_applied(code):
    table = pd.DataFrame(np.random.default_rng(0).normal(10, 8, (200, 3)), columns=[*"abc"])
    table.iloc[::25] = code
    assert likely_missing_codes(table) == [MissingCode(code, ("a", "b", "c"))]
    assert Recipe().adding(MissingCode(code)).extended(table).isna().sum().tolist() == [8] * 3


@pytest.mark.parametrize(
    "values", [range(100), range(-200, 200), [-1, 0, 1], [-100, -50, 0, 50], [199, 499, 799, 999]]
)
def test_ordinary_extremes_are_not_taken_for_codes(values):
    assert not likely_missing_codes(pd.DataFrame({"v": list(values) * 5}))


def test_power_laws_take_logarithms_of_positive_varying_columns_only():
    table = pd.DataFrame({"size": [1, 5, 9], "flag": [1, 2, 1], "change": [-1, 2, 3]})
    assert Recipe.suggest(table, power_laws=True).apply(table).derived.keys() == {"log(size)"}


@pytest.mark.parametrize(
    ("coef", "threshold", "law"),
    [
        ({"y": 1, "a": -1, "b": 2}, np.log(6.674e-11), "y = 6.674e-11 * a / b^2"),
        ({"y": 3, "a": -2, "b": -1}, 0, "y = a^(2/3) * b^(1/3)"),
        ({"y": 1, "a": 0.66}, 0, "y = 1 / a^0.66"),
        ({"y": 1, "a": -1}, 1000, "y = 2.0e+434 * a"),
        ({"y": 1, "raw": -1}, 0, None),
    ],
)
def test_an_equation_in_logarithms_is_a_power_law(coef, threshold, law):
    derived = {f"log({name})": {"kind": "log", "sources": [name]} for name in "yab"}
    assert power_law(pd.Series(coef).rename("log({})".format), threshold, derived) == law
