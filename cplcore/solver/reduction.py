"""Sample and verify: Portnoy and Koenker's reduction of a tall problem to a short one.

A sample's plane is near the table's, so only a band of rows around it can change sides. All the
others fold into one row, whose residual is the sum of theirs as long as none does. The folded
criterion is never above the true one, so a minimiser at which they agree is exact.
"""

from typing import NamedTuple

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.solver.exchange import audit, exchange, kernel

NO_BASIS = np.empty(0, np.int64)

# These set only the speed, never the result.
_TALL = 100  # rows per feature from which a sample saves time
_SHORT = 1000  # rows below which it does not, however few the features
_THINNING = 5  # a sample takes one row in this many
_BAND = 2.0  # half the band's width, in standard errors of the sample's plane
_QUANTILE_ROWS = 1024  # rows from which that width is estimated
_SAMPLE_SEED = 0


class Problem(NamedTuple):
    """The arguments of `exchange`. Every array is C-ordered and writable: one compilation."""

    X: Floats
    delta: Floats
    prices: Floats
    nudge: Floats
    penalties: Floats

    def take(self, rows: Ints, penalty_share: float) -> "Problem":
        """The problem on these rows alone."""
        X, delta, prices, nudge = (part.take(rows, axis=0) for part in self[:4])
        return Problem(X, delta, prices, nudge, self.penalties * penalty_share)


class Solution(NamedTuple):
    """The results of `exchange`."""

    w: Floats
    basis: Ints
    phi: float
    nudged: Floats
    size: float


def solve(problem: Problem, basis: Ints) -> Solution:
    """The exact minimiser, by way of a band where the table is tall."""
    m, n = problem.X.shape
    if m < max(_SHORT, _TALL * n):
        return Solution(*exchange(*problem, basis))
    band_rows = int(_BAND * np.sqrt(_THINNING * m * n))
    if len(basis):
        rows = np.unique(basis[(basis >= 0) & (basis < m)])
        start = solve_on(problem, rows, basis, penalty_share=0.0)
        if (solution := _solve_near(problem, start, band_rows)) is not None:
            return solution
    start = solve_on(problem, _sample(m), NO_BASIS, penalty_share=1 / _THINNING)
    while band_rows < m // 2:
        if (solution := _solve_near(problem, start, band_rows)) is not None:
            return solution
        band_rows *= 2
    return Solution(*exchange(*problem, start.basis))


def solve_on(problem: Problem, rows: Ints, basis: Ints, penalty_share: float = 1.0) -> Solution:
    """`solve` on some rows (in rising order), with both bases in the whole table's numbers."""
    solution = solve(problem.take(rows, penalty_share), _within(rows, basis))
    return solution._replace(basis=_beyond(rows, solution.basis))


def _solve_near(problem: Problem, start: Solution, band_rows: int) -> Solution | None:
    """The minimiser, if a band of about this many rows around `start` is enough to find it."""
    X, delta, prices, nudge, penalties = problem
    if np.isnan(start.phi):
        return start
    residuals = _residuals(X, delta, nudge, start.nudged)
    distances = np.abs(residuals[:: len(X) // _QUANTILE_ROWS + 1])
    rank = min(len(distances) * band_rows // len(X), len(distances) - 1)
    distances.partition(rank)
    pull = _sides(residuals, prices, distances[rank])
    basis, room = start.basis, band_rows
    while True:
        rows, *folded = _fold(X, delta, prices, nudge, pull)
        w, inner, phi, nudged, size = exchange(*folded, penalties, _within(rows, basis))
        basis = _beyond(rows, inner)
        if np.isnan(phi):
            return start._replace(phi=phi)
        phi, strays = audit(X, delta, prices, pull, w, size)
        if len(strays) == 0 and inner.max() < len(rows):
            return Solution(w, basis, phi, nudged, size)
        room -= len(strays)
        if len(strays) == 0 or room < 0:
            return None
        pull[strays] = 0.0


def _sample(m: int) -> Ints:
    """One row from each run of `_THINNING`, unevenly, so that periodic tables do not fool it."""
    return _spread(m // _THINNING)


@kernel
def _spread(count: int) -> Ints:
    rows = np.empty(count, np.int64)
    for run in range(count):
        rows[run] = run * _THINNING + int(run * run * 0.6180339887498949) % _THINNING
    return rows


@kernel
def _within(rows: Ints, basis: Ints) -> Ints:
    """A basis by place among `rows`. A row that is not among them goes out of range."""
    inner = np.empty(len(basis), np.int64)
    for k, member in enumerate(basis):
        low, high = 0, len(rows)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if rows[middle] < member else (low, middle)
        found = low < len(rows) and rows[low] == member
        inner[k] = member if member < 0 else low if found else len(rows) + 1
    return inner


@kernel
def _beyond(rows: Ints, inner: Ints) -> Ints:
    """The reverse of `_within`. The folded row, which has no number, is left out."""
    basis, count = np.empty(len(inner), np.int64), 0
    for member in inner:
        if member < len(rows):
            basis[count] = member if member < 0 else rows[member]
            count += 1
    return basis[:count]


@kernel
def _residuals(X: Floats, delta: Floats, nudge: Floats, w: Floats) -> Floats:
    residuals = np.empty(len(X))
    for j in range(len(X)):
        residual = delta[j] + nudge[j]
        for i in range(len(w)):
            residual -= X[j, i] * w[i]
        residuals[j] = residual
    return residuals


@kernel
def _sides(residuals: Floats, prices: Floats, width: float) -> Floats:
    """Each row's price with the sign of its residual, and 0 inside the band."""
    pull = np.empty(len(prices))
    for j in range(len(prices)):
        pull[j] = prices[j] * ((residuals[j] > width) - (residuals[j] < -width))
    return pull


@kernel
def _fold(
    X: Floats, delta: Floats, prices: Floats, nudge: Floats, pull: Floats
) -> tuple[Ints, Floats, Floats, Floats, Floats]:
    """The rows without a pull, and their X, δ, prices and nudges followed by the folded row's."""
    m, n = X.shape
    rows, count = np.empty(m, np.int64), 0
    for j in range(m):
        rows[count] = j
        count += pull[j] == 0.0
    band = np.empty((count + 1, n))
    targets, weights, shifts = np.empty(count + 1), np.empty(count + 1), np.empty(count + 1)
    for place in range(count):
        j = rows[place]
        targets[place], weights[place], shifts[place] = delta[j], prices[j], nudge[j]
        for i in range(n):
            band[place, i] = X[j, i]
    folded, target, shift = band[count], 0.0, 0.0
    for i in range(n):
        folded[i] = 0.0
    for j in range(m):
        target += pull[j] * delta[j]
        shift += pull[j] * nudge[j]
        for i in range(n):
            folded[i] += pull[j] * X[j, i]
    targets[count], weights[count], shifts[count] = target, 1.0, shift
    return rows[:count], band, targets, weights, shifts
