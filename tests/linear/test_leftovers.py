"""Rare groups in tables that are much larger than the search's sample."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cplcore import DependencyExtractor

ROWS = 60_000


def fit(table):
    return DependencyExtractor(random_state=0).fit(table)


@pytest.fixture
def orders(rng):
    """Two fees, and 300 totals that are off by any amount."""
    table = pd.DataFrame(rng.gamma(3, 10, (ROWS, 3)).round(2), columns=["net", "post", "kg"])
    wrong = np.r_[np.zeros(ROWS - 300), rng.normal(0, 9, 300)]
    fee = rng.choice([3, 20.5], ROWS, p=[0.7, 0.3])
    return table.assign(total=(table.net + table.post + fee + wrong).round(2))


def test_rare_rules_of_any_slope_join_the_view(orders):
    orders.loc[:89, "total"] = (orders.net + orders.post + 47.25).round(2)
    orders.loc[90:149, "total"] = (1.5 * orders.net + 2 * orders.kg).round(2)
    model = fit(orders)
    assert [str(each) for each in model.dependencies_] == [
        "total = net + post + 3",
        "total = net + post + 20.5",
        "total = net + post + 47.25",
        "total = 1.5*net + 2*kg",
    ]
    assert model.labels_[:150].tolist() == [2] * 90 + [3] * 60
    assert_array_equal(model.predict(orders), model.labels_)


def test_misfits_and_a_handful_of_like_rows_make_no_group(orders):
    orders.loc[:19, "total"] = (orders.net + orders.post + 47.25).round(2)
    assert len(fit(orders).dependencies_) == 2


def test_an_identity_that_the_leftovers_obey_too_is_not_their_group(orders):
    model = fit(orders.assign(gross=(orders.kg + orders.post).round(2)))
    assert [view.groups for view in model.views_ if view.groups > 1] == [2]
    assert np.mean(model.labels_[-300:] == -1) > 0.97


def test_copies_of_rows_do_not_make_a_rare_rule_a_group(orders):
    small = orders.iloc[:6000].copy()
    small.loc[:11, "total"] = (small.net + small.post + 47.25).round(2)
    assert len(fit(pd.concat([small] * 10)).dependencies_) == 2


def test_a_rare_noisy_plane_in_other_columns_is_found_beside_heavy_tails(rng):
    x = rng.standard_normal((ROWS, 8))
    labels = rng.choice([0, 1, 2, -1], ROWS, p=[0.6, 0.38, 0.003, 0.017])
    for k, (left, a, b) in enumerate([(0, 1, 2), (0, 3, 1), (5, 6, 7)]):
        own = labels == k
        x[own, left] = 0.8 * x[own, a] - 0.6 * x[own, b] + 0.005 * rng.standard_t(4, own.sum())
    model = fit(pd.DataFrame(x, columns=list("abcdefgh")))
    assert [sorted(each.coef.index) for each in model.dependencies_] == [
        list("abc"),
        list("abd"),
        list("fgh"),
    ]
    assert np.mean(model.labels_[labels == 2] == 2) > 0.85


def test_misfits_by_whole_amounts_stay_misfits(orders, rng):
    orders.loc[:2999, "total"] += rng.integers(30, 60, 3000)
    assert len(fit(orders.round(2)).dependencies_) == 2
