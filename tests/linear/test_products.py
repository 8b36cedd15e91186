"""Columns that are products or ratios of others."""

import numpy as np
import pandas as pd
import pytest

from cplcore import DependencyExtractor


def fit(table):
    return DependencyExtractor(random_state=0).fit(table)


def formulas(model):
    return [str(n).split(". That")[0] for n in model.notes_ if "That is not a linear" in str(n)]


@pytest.fixture
def leaves(rng):
    table = pd.DataFrame({"length": rng.uniform(30, 90, 400), "width": rng.gamma(9, 0.4, 400)})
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
    assert formulas(fit(table)) == ["full = 100 × sold / seats on about 95% of the rows"]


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
