from itertools import pairwise

import numpy as np
import pytest

from cplcore.solver import cost_path, kept_features, minimize_cpl

COSTS = np.array([0, 1, 1, 2, 0.5, 1])


def test_each_entry_is_a_minimiser_with_a_new_set_of_features(draw, highs):
    rng = np.random.default_rng(0)
    X, delta = draw(rng, 80, 6)
    prices = rng.uniform(0.5, 2, 80)
    path = cost_path(X, delta=delta, prices=prices, feature_costs=COSTS)
    assert path[0][0] == 0
    assert not path[-1][1].w[COSTS > 0].any()
    for lam, vertex in path:
        value = prices @ np.abs(delta - X @ vertex.w) + lam * COSTS @ np.abs(vertex.w)
        assert vertex.value == pytest.approx(value, abs=1e-8)
        assert value == pytest.approx(highs(X, delta, prices, lam * COSTS), abs=1e-7)
    for (low, before), (high, after) in pairwise(path):
        assert low < high
        assert ((before.w != 0) != (after.w != 0)).any()


def test_an_entry_comes_soon_after_its_features_first_appear():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3)) * [1, 10, 100]
    delta = X @ [1, 1, 1] + rng.normal(0, 0.1, 400)
    path = cost_path(X, delta=delta)
    assert [np.count_nonzero(vertex.w) for _, vertex in path] == [3, 2, 1, 0]
    for lam, vertex in path[1:]:
        earlier = minimize_cpl(X, delta=delta, lam=lam / 1.3)
        assert np.count_nonzero(earlier.w) > np.count_nonzero(vertex.w)


def test_kept_features_are_refitted_without_their_costs():
    X = np.random.default_rng(0).integers(-9, 10, (200, 6)).astype(float)
    delta = 3 * X[:, 1] - X[:, 3]
    entries = kept_features(X, delta=delta, feature_costs=COSTS)
    assert np.flatnonzero(entries[0][1]).tolist() == [0, 1, 3]
    assert np.flatnonzero(entries[-1][1]).tolist() == [0]
    for _, kept, refit in entries:
        assert not refit.w[~kept].any()
        assert refit.value == pytest.approx(minimize_cpl(X[:, kept], delta=delta).value, abs=1e-9)
