"""Columns that are products or ratios of others."""

import numpy as np
import pandas as pd
import pytest

from cplcore import DependencyExtractor
from cplcore.tables import Feature, Recipe


def fit(table):
    return DependencyExtractor(random_state=0).fit(table)


def formulas(model):
    return [str(n).split(". That")[0] for n in model.notes_ if "That is not a linear" in str(n)]


@pytest.fixture
def leaves(rng):
    table = pd.DataFrame({"length": rng.uniform(30, 90, 400), "width": rng.gamma(5, 1.2, 400)})
    return table.round(1).assign(age=rng.integers(1, 60, 400))


def test_a_ratio_is_told_once_and_not_as_a_rule_for_each_width(leaves):
    model = fit(leaves.assign(shape=leaves.length / leaves.width))
    assert formulas(model) == ["shape = length / width"]
    assert not model.dependencies_


def test_a_rounded_percentage_with_gaps_zeros_and_slips(rng):
    seats = rng.integers(40, 900, 600)
    table = pd.DataFrame({"seats": seats, "sold": rng.binomial(seats, rng.random(600)) * 1.0})
    table.loc[::25, "sold"] = 0
    table["full"] = (100 * table.sold / table.seats).round(2)
    table.loc[1::40, "sold"], table.loc[2::20, "full"] = np.nan, 50
    assert formulas(fit(table)) == ["full = sold / seats × 100 on about 95% of the rows"]


def test_rates_of_tax_stay_as_groups_beside_their_formula(rng):
    table = pd.DataFrame({"net": rng.gamma(3, 40, 900).round(2)})
    table["rate"] = rng.choice([0.07, 0.19, 0.25], 900)
    model = fit(table.assign(tax=(table.net * table.rate).round(2)))
    assert formulas(model) == ["tax = net × rate"]
    assert {f"tax = {rate}*net" for rate in (0.07, 0.19, 0.25)} <= {*map(str, model.dependencies_)}


def test_a_noisy_product_and_unrelated_columns_are_no_formula(leaves, rng):
    area = leaves.length * leaves.width * rng.normal(1, 0.01, 400)
    assert formulas(fit(leaves.assign(area=area.round(2)))) == []
    flags = pd.DataFrame(rng.integers(1, 4, (300, 12)), columns=list("abcdefghijkl"))
    assert formulas(fit(flags)) == []


def test_the_advised_column_gives_the_formula_as_an_equation(leaves):
    table = leaves.assign(shape=leaves.length / leaves.width)
    recipe = Recipe.suggest(table).adding(Feature("ratio", ("length", "width")))
    model = fit(recipe.apply(table).X)
    assert [(len(each.coef), len(each.rows)) for each in model.dependencies_] == [(2, 400)]
    assert not formulas(model)


def test_a_discount_that_is_mostly_zero_keeps_its_rates_and_its_side(rng):
    table = pd.DataFrame({"list": rng.lognormal(4, 1, 1200).round(2)})
    table["percent"] = rng.choice([0, 5, 10, 20], 1200, p=[0.55, 0.2, 0.15, 0.1])
    model = fit(table.assign(discount=(table["list"] * table.percent / 100).round(2)))
    assert [(str(each), each.precision) for each in model.dependencies_] == [
        (f"discount = {rate}*list", "exact to 0.01") for rate in (0.05, 0.1, 0.2)
    ]


def test_a_charge_at_a_rate_of_zero_counts_against_the_formula(rng):
    table = pd.DataFrame({"balance": rng.lognormal(9, 1, 800), "apr": rng.uniform(2, 9, 800)})
    table = table.round(2)
    table["interest"] = (table.balance * table.apr / 1200).round(2)
    assert formulas(fit(table)) == ["interest = balance × apr / 1200"]
    table.loc[:39, "apr"] = 0
    assert formulas(fit(table)) == ["interest = balance × apr / 1200 on about 95% of the rows"]
