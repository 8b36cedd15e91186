"""Which columns an equation needs: each term must save more than it costs to state."""

import math

import numpy as np
from numba import njit

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search.noise import FAST
from cplcore.linear.search.sample import Sample, cells

# However many rows vouch for it, a term must lower the noise by this share to be worth reading.
_WORTH_READING = 0.1
# Nats that a term must save beyond its cost, so that luck seldom adds one.
_MARGIN = 2.0
# Terms are chosen on at most this many of a group's rows ...
_ROWS = 1500
# ... and among at most this many columns besides those it has.
_SHORTLIST = 32
# A row further out than this many spreads weighs no more than one at this distance.
_LEVERAGE = 10.0
# The share of a column's variance that sums of squares can still tell from zero.
RESOLVED = 1e-13
# Residual variance below this share of the rounding's is none at all.
_EXACT = 1e-4


def coefficient_cost(scale: float, rows: float) -> float:
    """Nats to state a scaled coefficient as precisely as `rows` rows with that noise fix it."""
    return math.log(1 + math.sqrt(rows) / scale)


def covariance(z: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and covariance of an n x m array, with wild rows held in check."""
    mean, centred = _centred(np.ascontiguousarray(z), weights)
    return mean, centred @ centred.T


@njit(nogil=True, cache=True, fastmath=FAST, error_model="numpy")
def _centred(z: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean, and the deviations from it times the root of each row's share of the weight."""
    size, rows = z.shape
    root, mean, centred = np.ones(rows), np.empty(size), np.empty((size, rows))
    for j in range(size):
        for i in range(rows):
            root[i] = max(root[i], (z[j, i] / _LEVERAGE) ** 2)
    total = 0.0
    for i in range(rows):
        root[i] = math.sqrt(weights[i] / root[i])
        total += root[i] ** 2
    unit = 1.0 / math.sqrt(total)
    for j in range(size):
        middle = 0.0
        for i in range(rows):
            middle += root[i] ** 2 * z[j, i]
        mean[j] = middle = middle / total
        for i in range(rows):
            centred[j, i] = (z[j, i] - middle) * root[i] * unit
    return mean, centred


def select(
    sample: Sample, cols: Ints, weights: Floats, scale: float, set_aside: Mask, barred: Mask
) -> tuple[Ints, Floats, float]:
    """The cheapest columns, weights and θ that explain `cols[0]` on the weighted rows.

    Of two equally short equations it takes the one with cheaper features, and without the columns
    `set_aside`, which other equations already explain. Columns that are `barred` stay out.
    """
    rows = np.flatnonzero(weights > 0.05)[:_ROWS]
    weights = weights[rows]
    free = ~(barred | sample.kin[cols[0]])
    free[cols[0]] = True
    cols = cols[free[cols]]
    free[cols] = False
    others = np.flatnonzero(free)
    if len(others) > _SHORTLIST:
        others = _shortlist(sample, rows, cols, others)
    offered = np.concatenate([cols, others])
    mean, cov = covariance(cells(sample.filled, offered, rows), weights)

    count = float(weights.sum())
    price = coefficient_cost(scale, count) + math.log(sample.width) + _MARGIN
    dear = sample.dearness[offered]
    prices = max(price, _WORTH_READING * count) * (0.75 + 0.5 * dear + 0.1 * set_aside[offered])
    floor = max(sample.floor[cols[0]] ** 2, RESOLVED * cov[0, 0])
    current, nothing = np.arange(len(offered)) < len(cols), np.zeros(len(offered), dtype=bool)
    # With two rows and no prices, the length is the logarithm of what the present terms leave.
    left_over = math.exp(stepwise(cov, current, np.where(current, 0, np.inf), 2.0, 1e-300)[0])
    if left_over < _EXACT * floor:
        # Nothing was rounded, so a shorter equation that is merely within a step is not as good.
        floor = max(_EXACT * floor, RESOLVED * cov[0, 0])
    shunned = np.where(set_aside[offered] | (dear > 0.5), np.inf, prices)
    _, slopes = min(
        (
            stepwise(cov, start, terms, count, floor)
            for start, terms in ((current, prices), (nothing, prices), (nothing, shunned))
        ),
        key=lambda result: round(result[0], 6),
    )
    if not slopes.any():
        # One weak term is still the difference between an equation and none.
        _, slopes = stepwise(
            cov, nothing, prices * min(1, price / _WORTH_READING / count), count, floor
        )
    w = -slopes
    w[0] = 1
    return offered[w != 0], w[w != 0], float(w @ mean)


def _shortlist(sample: Sample, rows: Ints, cols: Ints, others: Ints) -> Ints:
    """The other columns that go most with what the present terms leave unexplained."""
    z = np.clip(cells(sample.filled, cols, rows), -_LEVERAGE, _LEVERAGE)
    z -= z.mean(axis=1, keepdims=True)
    gram = z @ z.T
    left_over = np.zeros(rows[-1] + 1, dtype=np.float32)
    left_over[rows] = z[0] - np.linalg.lstsq(gram[1:, 1:], gram[0, 1:])[0] @ z[1:]
    strength = np.abs(sample.tame[:, : len(left_over)] @ left_over)
    return others[np.argsort(-strength[others], kind="stable")[:_SHORTLIST]]


@njit(nogil=True, cache=True)
def _sweep(matrix: Floats, k: int) -> None:
    """Goodnight's sweep: brings variable k into the regression, or takes it out again."""
    pivot = matrix[k, k]
    for j in range(len(matrix)):
        matrix[k, j] /= pivot
    for i in range(len(matrix)):
        if i != k:
            factor = matrix[i, k]
            for j in range(len(matrix)):
                matrix[i, j] -= factor * matrix[k, j]
            matrix[i, k] = -factor / pivot
    matrix[k, k] = 1.0 / pivot


@njit(nogil=True, cache=True)
def stepwise(
    cov: Floats, start: Mask, prices: Floats, count: float, floor: float
) -> tuple[float, Floats]:
    """Add and drop terms for variable 0 while the description gets shorter.

    Its length is count/2 · log(residual variance, at least `floor`) plus the terms' prices.
    Returns that length and the slopes, which are 0 for variable 0 and for the terms left out.
    """
    size = len(cov)
    matrix, used = cov.copy(), np.zeros(size, np.bool_)
    for j in range(1, size):
        if start[j] and matrix[j, j] > 1e-10 * cov[j, j] + 1e-24:
            _sweep(matrix, j)
            used[j] = True
    for _ in range(4 * size):
        best, saving, now = 0, 1e-9, max(matrix[0, 0], floor)
        for j in range(1, size):
            if used[j] or matrix[j, j] > 1e-10 * cov[j, j] + 1e-24:
                after = max(matrix[0, 0] - matrix[0, j] * matrix[j, 0] / matrix[j, j], floor)
                change = 0.5 * count * math.log(now / after) + (
                    prices[j] if used[j] else -prices[j]
                )
                if change > saving:
                    best, saving = j, change
        if best == 0:
            break
        _sweep(matrix, best)
        used[best] = not used[best]
    length, slopes = 0.5 * count * math.log(max(matrix[0, 0], floor)), np.zeros(size)
    for j in range(1, size):
        if used[j]:
            length += prices[j]
            slopes[j] = matrix[j, 0]
    return length, slopes
