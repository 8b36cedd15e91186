from functools import partial

import numpy as np
import pytest

from cplcore import InputError, minimize_cpl

SHAPES = [(1, 1), (4, 2), (5, 20), (40, 3), (150, 8), (1200, 2), (2000, 12)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("lam", [0, 2])
def test_the_minimum_is_that_of_a_linear_programme(draw, highs, shape, lam):
    m, n = shape
    rng = np.random.default_rng([m, n, lam])
    X, delta = draw(rng, m, n)
    prices = rng.choice([0, 1, 2.5], m) if lam else np.ones(m)
    costs = rng.choice([0, 1, 3], n)
    lowest = pytest.approx(highs(X, delta, prices, lam * costs), rel=1e-8, abs=1e-7)
    starts = [None, rng.integers(-n - 2, m + 2, n), np.zeros(n + 1, int)]
    for basis, units in zip(starts, 10.0 ** rng.uniform(-8, 8, (3, n)), strict=True):
        for scale in (1, units):
            vertex = minimize_cpl(
                X * scale,
                delta=delta,
                prices=prices,
                lam=lam,
                feature_costs=costs * scale,
                basis=basis,
            )
            w = vertex.w * scale
            assert vertex.value == lowest
            assert prices @ np.abs(delta - X @ w) + lam * costs @ np.abs(w) == lowest
            rows, reduced = vertex.basis[vertex.basis >= 0], -1 - vertex.basis[vertex.basis < 0]
            assert len(set(vertex.basis)) == n
            assert X[rows] @ w == pytest.approx(delta[rows])
            assert not w[reduced].any()


def test_tall_tables_give_the_same_minimum_in_any_order_and_from_any_start(draw):
    rng = np.random.default_rng(0)
    X, delta = draw(rng, 30_000, 6)
    first, order = minimize_cpl(X, delta=delta), np.argsort(delta)
    same = pytest.approx(first.value, rel=1e-11, abs=1e-7)
    assert minimize_cpl(X[order], delta=delta[order]).value == same
    assert minimize_cpl(X, delta=delta, basis=first.basis).value == same
    np.testing.assert_array_equal(minimize_cpl(X, delta=delta).w, first.w)


@pytest.mark.parametrize("m", [200, 5000])
@pytest.mark.parametrize("noise", [0.1, 1e-4])
def test_a_large_offset_changes_only_the_constant(m, noise):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(m), rng.integers(0, 100, m), rng.normal(size=m)])
    delta = X @ [1, 2, 3] + rng.normal(0, noise, m) + 1.8e9 - 1.8e9
    plain = minimize_cpl(X, delta=delta)
    for in_x, in_delta in ((1.8e9, 0), (0, 1.8e9), (1.8e9, 1.8e9)):
        rows, targets = X + np.array([0, in_x, 0]), delta + in_delta
        shifted = minimize_cpl(rows, delta=targets)
        assert set(shifted.basis) == set(plain.basis)
        assert shifted.value == pytest.approx(plain.value, rel=1e-9)
        assert np.abs(targets - rows @ shifted.w).sum() == pytest.approx(plain.value, abs=1e-6 * m)


def test_times_since_1970_keep_their_exact_zeros():
    rng = np.random.default_rng(0)
    start, length, other = rng.uniform(0, 1000, (3, 300)).round(2)
    X = np.column_stack([np.ones(300), 1.8e9 + start, length, other])
    end = (X[:, 1] + length).round(2) + 60 * (np.arange(300) % 10 == 0)
    assert minimize_cpl(X, delta=end).w == pytest.approx([0, 1, 1, 0], rel=1e-8, abs=0)


@pytest.mark.parametrize("m", [100, 5000])
@pytest.mark.parametrize("wild", [0, 1e3, 1e30])
def test_exact_rows_give_exact_zeros_whatever_the_wild_cells(m, wild):
    X = np.random.default_rng(0).lognormal(2, 0.5, (m, 6)).round(2)
    delta = (X[:, 0] + 2 * X[:, 1]).round(2)
    delta[::25] += wild
    assert minimize_cpl(X, delta=delta).w == pytest.approx([1, 2, 0, 0, 0, 0], rel=1e-12, abs=0)


def test_theorem_1_zero_exactly_on_a_plane_that_misses_the_origin():
    X = np.random.default_rng(0).normal(size=(50, 3))
    X[:, 2] = X[:, 0] - X[:, 1]
    assert minimize_cpl(X).value > 1
    X[:, 2] += 5
    assert minimize_cpl(X).value == pytest.approx(0, abs=1e-12)
    X[0, 2] += 0.5
    assert minimize_cpl(X).value == pytest.approx(0.1)


def test_invariance_and_monotonicity(draw):
    rng = np.random.default_rng(0)
    X, delta = draw(rng, 120, 5)
    value = minimize_cpl(X, delta=delta).value
    mixed = minimize_cpl(X @ rng.normal(size=(5, 5)), delta=delta).value
    assert mixed == pytest.approx(value, abs=1e-8), "eq. 20"
    for lam in (0, 1):
        value = minimize_cpl(X, delta=delta, lam=lam).value
        assert minimize_cpl(X[:90], delta=delta[:90], lam=lam).value <= value + 1e-9, "Property I"
        assert minimize_cpl(X[:, :3], delta=delta, lam=lam).value >= value - 1e-9, "Property II"


@pytest.mark.parametrize("m", [10, 5000])
@pytest.mark.parametrize("cell", [np.nan, np.inf])
def test_a_cell_that_is_not_finite_is_refused(m, cell):
    for row in range(10):
        X = np.random.default_rng(0).normal(size=(m, 3))
        X[row, 1] = cell
        with pytest.raises(InputError, match="finite"):
            minimize_cpl(X)


@pytest.mark.parametrize(
    "setting", [{"lam": -1}, {"delta": [1, 2]}, {"prices": [1, -1, 1]}, {"feature_costs": [1]}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        minimize_cpl(np.eye(3), **setting)


@pytest.mark.parametrize("share", [0.15, 0.3, 0.5, 0.9])
@pytest.mark.parametrize("lam", [0, 30])
@pytest.mark.parametrize("lopsided", [False, True])
def test_a_plane_that_holds_many_rows_is_kept_only_if_it_is_lowest(highs, share, lam, lopsided):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(1500), rng.lognormal(0, 1, (1500, 11)).round(2)])
    noise = rng.normal(0.6 * lopsided, 1, 1500) * (rng.random(1500) > share)
    delta, prices = X @ rng.integers(0, 3, 12) + noise, rng.uniform(0.5, 2, 1500)
    solve = partial(minimize_cpl, X, prices=prices, lam=lam)
    on_the_plane = solve(delta=delta - noise).basis
    lowest = pytest.approx(highs(X, delta, prices, np.full(12, lam)), rel=1e-9)
    assert solve(delta=delta).value == lowest
    assert solve(delta=delta, basis=on_the_plane).value == lowest
