import numpy as np
import pandas as pd
import pytest

from cplcore import InputError, KPlans


def fit(table, count, weights=None, **settings):
    return KPlans(count, random_state=0, **settings).fit(table, sample_weight=weights)


def test_inliers_go_to_their_plane_and_every_row_gets_one(sparse_planes):
    table, labels = sparse_planes
    model = fit(table, 3)
    assert np.mean((model.labels_ == labels)[labels >= 0]) > 0.96
    assert model.labels_.min() == 0
    assert [set(d.coef.index) for d in model.dependencies_] == [{*"abc"}, {*"deb"}, {*"fgh"}]


@pytest.mark.parametrize("order", [["x", "y"], ["y", "x"]])
def test_a_plane_may_be_one_column(rng, order):
    along = rng.uniform(0, 10, 100)
    table = pd.DataFrame({"x": np.r_[np.full(50, 3.0), along[50:]], "y": along})
    assert {str(d) for d in fit(table[order], 2).dependencies_} == {"x = 3", "y = x"}


def test_a_flag_is_not_a_pair_of_planes(two_lines, rng):
    model = fit(two_lines.assign(flag=rng.integers(2, size=540)), 2)
    assert [set(d.coef.index) for d in model.dependencies_] == [{"x", "y"}] * 2


def test_trimming_leaves_out_that_share(two_lines):
    labels = fit(two_lines, 2, trim=0.05).labels_
    assert np.count_nonzero(labels == -1) == 27
    assert (labels[:500] >= 0).all()


def test_the_criterion_falls_until_the_planes_are_enough(sparse_planes):
    values = [fit(sparse_planes[0], k, n_init=2).criterion_ for k in (1, 2, 3)]
    assert values[0] > values[1] > 2 * values[2]


def test_lambda_drops_terms(rng):
    table = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    table["y"] = 3 * table.a + 0.2 * table.b + rng.normal(0, 0.01, 300)
    counts = [
        len(fit(table, 1, lam=lam, target="y").dependencies_[0].slopes) for lam in (0, 0.3, 5)
    ]
    assert counts == [3, 2, 0]


def test_prices_decide_between_lines(two_lines):
    heavy = np.where(np.arange(540) < 300, 1, 20)
    assert fit(two_lines, 1, heavy).dependencies_[0].solved_for("y").slopes["x"] < -0.9
    assert fit(two_lines, 1).dependencies_[0].solved_for("y").slopes["x"] > 1.9


def test_one_wild_cell_does_not_tilt_a_plane(two_lines):
    two_lines.loc[5, "x"] = 1e12
    slopes = [d.solved_for("y").slopes["x"] for d in fit(two_lines, 2).dependencies_]
    assert slopes == pytest.approx([2, -1], abs=0.02)


def test_planes_that_no_row_needs_are_reported(rng):
    x = rng.integers(0, 1000, 200)
    model = fit(pd.DataFrame({"x": x, "y": 2 * x}), 3)
    assert len(model.dependencies_) == 1
    assert "only 1 of the 3" in model.notes_[0].text


def test_too_few_different_rows_are_explained():
    with pytest.raises(InputError, match="only 3 different rows"):
        fit(np.tile([[0.0, 1], [2, 5], [3, 3]], (20, 1)), 5)


def test_a_column_that_is_mostly_zero_is_not_a_plane(bills, rng):
    bills["total"] += rng.choice([0, 1, 2.5, 4], len(bills))
    found = fit(bills, 3).dependencies_
    assert all({"total", "fare"} <= set(d.coef.index) for d in found)
    assert all(float(f"{slope:.6g}") == slope for d in found for slope in d.slopes)


def test_the_automatic_lambda_is_reported_as_the_one_that_the_fit_ran_at(two_lines):
    automatic = fit(two_lines, 2)
    assert [each.lam for each in automatic.dependencies_] == [0, 0]
    assert np.array_equal(fit(two_lines, 2, lam=0).labels_, automatic.labels_)
