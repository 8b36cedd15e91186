"""Seeded problems of every awkward kind, and an independent solver to judge them by."""

import numpy as np
import pytest
from scipy.optimize import linprog


def _noisy(rng, m, n):
    X = rng.normal(size=(m, n))
    return X, X @ rng.normal(size=n) + rng.standard_t(2, m)


def _printed_form(rng, m, n):
    return rng.normal(3, 1, (m, n)), np.ones(m)


def _exact_integers(rng, m, n):
    X = rng.integers(-5, 6, (m, n)).astype(float)
    return X, X @ rng.integers(-2, 3, n)


def _small_integers(rng, m, n):
    return rng.integers(0, 2, (m, n)).astype(float), rng.integers(0, 3, m).astype(float)


def _cents(rng, m, n):
    X = rng.lognormal(2, 1, (m, n)).round(2)
    X[:, 0] = 1
    return X, (X @ rng.integers(0, 2, n) + rng.choice([3.3, 3.8, 0.8], m, p=[0.5, 0.4, 0.1])).round(
        2
    )


def _rank_deficient(rng, m, n):
    X, delta = _noisy(rng, m, n)
    rank = max(1, n // 2)
    X = X[:, :rank] @ rng.normal(size=(rank, n))
    X[:, -1] = X[:, 0]
    return X, delta


def _repeated_rows(rng, m, n):
    X, delta = _noisy(rng, 2 * n, n)
    rows = rng.integers(0, 2 * n, m)
    return X[rows], delta[rows]


def _rare_columns(rng, m, n):
    X, delta = _noisy(rng, m, n)
    X[:, 1:] *= rng.random((m, n - 1)) < 3 / m
    return X, delta


def _mostly_zero(rng, m, n):
    X, delta = _noisy(rng, m, n)
    return X, delta * (rng.random(m) < 0.3)


def _tenth_exact(rng, m, n):
    X = rng.normal(0, 10, (m, n)).round(2)
    return X, X @ rng.integers(1, 4, n) + (rng.random(m) > 0.1) * rng.standard_t(3, m)


def _two_planes(rng, m, n):
    X = rng.integers(0, 50, (m, n)).astype(float)
    planes = rng.integers(-3, 4, (2, n))
    return X, np.where(np.arange(m) < m // 2, X @ planes[0], X @ planes[1])


KINDS = [
    _noisy,
    _printed_form,
    _exact_integers,
    _small_integers,
    _cents,
    _rank_deficient,
    _repeated_rows,
    _rare_columns,
    _mostly_zero,
    _tenth_exact,
    _two_planes,
]


@pytest.fixture(params=KINDS, ids=lambda kind: kind.__name__.lstrip("_"))
def draw(request):
    """A function from a generator and a shape to X and delta."""
    return request.param


def lowest_value(X, delta, prices, penalties):
    """The minimum of Ψ, from HiGHS on the dual linear programme."""
    n = X.shape[1]
    limits = np.concatenate([prices, penalties])
    result = linprog(
        np.concatenate([-delta, np.zeros(n)]),
        A_eq=np.hstack([X.T, np.eye(n)]),
        b_eq=np.zeros(n),
        bounds=np.column_stack([-limits, limits]),
        options={"presolve": False},
    )
    assert result.success
    return -result.fun


@pytest.fixture
def highs():
    return lowest_value
