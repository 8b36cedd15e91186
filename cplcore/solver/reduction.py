"""Sample and verify: Portnoy and Koenker's reduction of a tall problem to a short one.

A sample's plane is near the table's, so only a band of rows around it can change sides. All the
others fold into one row, whose residual is the sum of theirs as long as none does. The folded
criterion is never above the true one, so a minimiser at which they agree is exact.
"""

from typing import NamedTuple

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.solver.exchange import audit, exact_fit, exchange, kernel

NO_BASIS = np.empty(0, np.int64)

# These set only the speed, never the result.
_TALL = 30  # rows per feature from which a sample saves time
_SHORT = 1000  # rows below which it does not, however few the features
_THINNING = 5  # a sample takes one row in this many
_PROBE = 2  # rows per feature in the sample that tries for a perfect fit
_BAND = 2.3  # half the band's width, in standard errors of the sample's plane
_NARROWEST = 6  # rows per feature that a band needs even around a good guess
_CHEAP_BAND = 0.25  # a Newton step costs as much as a band with this many cells per table row,
_CHEAP_CELLS = 3500  # and this many more
_WIDTH_ROWS = 100  # rows of the band from which its width is estimated
_CHEAP_TIES = 4  # up to this times n⁴ rows, testing a plane that holds many costs less than a band
_HAIR = 1e-9  # of a row's terms: far above rounding, and far below noise
_TIED = 0.05  # the share of rows on a plane from which they are likely to hold it
_LUMPY = 0.025  # and from which Ψ is too far from smooth for a Newton step to guess well
_UNSTRAINED = 0.6  # with a smaller share of them within their price, the plane is about to move
_SHARINGS = 4  # rounds in which rows that are asked for more than their price pass the rest on
_LEAP = 0.3  # in widths of the band: a smooth Ψ is nearer than this after the first Newton step
_DISTINCT = 0.85  # the largest share of distinct rows at which merging repeats saves time
_DRIPS = 3  # rounds of stray rows after which something else is at fault than a narrow band
_GOLDEN_RATIO = (1 + 5**0.5) / 2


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


def solve(problem: Problem, basis: Ints, by_ties: bool = True) -> Solution:
    """The exact minimiser, by way of a band where the table is tall.

    `by_ties` allows `_confirmed`. The sample for a band must do without, since that leaves the
    nudged vertex, on which the band is centred, wherever it happens to be.
    """
    m, n = problem.X.shape
    if m < max(_SHORT, _TALL * n):
        return Solution(*exchange(*problem, basis))
    band_rows = int(_BAND * np.sqrt(_THINNING * m * n))
    by_ties = by_ties and m <= _CHEAP_TIES * n**4
    if len(basis):
        start, size = vertex_of(problem, basis), min(band_rows, m // 2)
        held = by_ties and _tied_share(problem, start) >= _TIED
        if solution := (held and _confirmed(problem, start)) or _solve_near(problem, start, size):
            return solution
    start = solve_on(problem, _sample(m, _THINNING), NO_BASIS, 1 / _THINNING, by_ties)
    tied = _tied_share(problem, start)
    held = by_ties and tied >= _TIED
    if held and (solution := _confirmed(problem, start) or _without_repeats(problem)):
        return solution
    guess, narrow = (start, band_rows) if tied > _LUMPY else _closer(problem, start, band_rows)
    widest = min(4 * band_rows, m // 2)
    if solution := (
        _solve_near(problem, guess, min(narrow, widest))
        or (3 * narrow < widest and _solve_near(problem, guess, 3 * narrow))
        or _solve_near(problem, start, widest)
    ):
        return solution
    return Solution(*exchange(*problem, start.basis))


def perfect_fit(problem: Problem) -> Solution | None:
    """The plane of a few rows, if every row is on it: then there is nothing to descend."""
    m, n = problem.X.shape
    if m < max(_SHORT, _TALL * n) or problem.penalties.any():
        return None
    few = solve_on(problem, _sample(m, m // (_PROBE * n)), NO_BASIS)
    phi = -1.0 if np.isnan(few.phi) else exact_fit(*problem[:3], few.w, few.size)
    return few._replace(phi=phi) if phi >= 0 else None


def solve_on(
    problem: Problem, rows: Ints, basis: Ints, penalty_share: float = 1.0, by_ties: bool = True
) -> Solution:
    """`solve` on some rows (in rising order), with both bases in the whole table's numbers."""
    solution = solve(problem.take(rows, penalty_share), _within(rows, basis), by_ties)
    return solution._replace(basis=_beyond(rows, solution.basis))


def vertex_of(problem: Problem, basis: Ints) -> Solution:
    """Where the hyperplanes of `basis` meet. Its Φ counts those rows alone."""
    rows = np.unique(basis[(basis >= 0) & (basis < len(problem.X))])
    return solve_on(problem, rows, basis, penalty_share=0.0)


@np.errstate(all="ignore")
def _tied_share(problem: Problem, start: Solution) -> float:
    """About what share of the rows lie on the plane of `start`, beyond those of its basis."""
    if np.isnan(start.phi):
        return 0.0
    step = len(problem.X) // _WIDTH_ROWS
    distances = np.abs(problem.delta[::step] - problem.X[::step] @ start.w)
    own = sum(row >= 0 and row % step == 0 for row in start.basis.tolist())
    return (np.count_nonzero(distances < _HAIR * start.size) - own) / len(distances)


def _without_repeats(problem: Problem) -> Solution | None:
    """The minimiser, if many rows repeat others: each then stands once, at their joint price."""
    X, delta, prices, _, _ = problem
    mix = np.sin(np.arange(1.0, X.shape[1] + 1))
    for step in (len(X) // _WIDTH_ROWS, 1):  # a few rows are enough to say no
        keys = np.einsum("ji,i", X[::step], mix) + delta[::step]
        _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
        if len(first) > _DISTINCT * len(keys):
            return None
    twin = first[kind]
    if (X[twin] != X).any() or (delta[twin] != delta).any():
        return None
    joint = problem._replace(prices=np.bincount(twin, prices, len(X)).astype(np.float64))
    return solve_on(joint, np.sort(first), NO_BASIS)


def _confirmed(problem: Problem, start: Solution) -> Solution | None:
    """The minimiser, if many rows lie on the plane of `start` and hold it there.

    A row on the plane can pull either way with any part of its price. With the kinks rounded off
    across a hair's width, a Newton step shares the other rows' pull out among all such rows at
    once, where the exchange would try them n at a time.
    """
    X, delta, prices, _, _ = problem
    width = _HAIR * start.size
    w, no_nudge = start.w, np.zeros(len(X))
    pull, rows = _rounded(_residuals(X, delta, no_nudge, w), prices, width)
    fewest = max(X.shape[1], _UNSTRAINED * len(rows))
    for _ in range(_SHARINGS):
        w, before = _newton(problem, start, w, pull, rows, width), len(rows)
        pull, rows = _rounded(_residuals(X, delta, no_nudge, w), prices, width)
        if len(rows) < fewest:
            return None
        if len(rows) == before:  # no more were asked for over their price
            break
    own = start.basis[start.basis >= 0]
    if (np.abs(pull[own]) == prices[own]).any():  # at its limit, it could not take up the rounding
        pull[rows[:: len(rows) // X.shape[1]]] = 0.0
    pull[own] = 0.0
    return _solve_folded(problem, start, pull, room=X.shape[1])


def _closer(problem: Problem, start: Solution, band_rows: int) -> tuple[Solution, int]:
    """A start nearer to the minimiser, and the narrower band that it should need.

    Takes Newton steps on Ψ with its kinks rounded off across a band that halves each time. It is
    only a guess: if it goes astray, the band fails its check.
    """
    X, delta, prices, nudge, _ = problem
    m, n = X.shape
    band_rows = size = min(band_rows, m // 2)
    narrowest = max(_NARROWEST * n, (_CHEAP_BAND * m + _CHEAP_CELLS) / n)
    if size < 2 * narrowest or np.isnan(start.phi):
        return start, band_rows
    w, residuals = start.nudged, _residuals(X, delta, nudge, start.nudged)
    while True:
        width = _width(residuals, size)
        if not 0 < width < np.inf:
            return start, band_rows
        pull, rows = _rounded(residuals, prices, width)
        if size < 2 * narrowest:
            break
        further = _newton(problem, start, w, pull, rows, width)
        after, some = _residuals(X, delta, nudge, further), rows[:: len(rows) // _WIDTH_ROWS + 1]
        leap = np.abs(after[some] - residuals[some]).mean() / width
        if size < band_rows and not leap < _LEAP:  # the band has lost rows that hold the plane
            break
        w, residuals, size = further, after, size // 2
    units = start.basis[start.basis < 0]
    nearest = rows[np.argsort(np.abs(residuals[rows]))[: n - len(units)]]
    return start._replace(nudged=w, basis=np.concatenate([units, nearest])), size


@np.errstate(all="ignore")
def _newton(
    problem: Problem, start: Solution, w: Floats, pull: Floats, rows: Ints, width: float
) -> Floats:
    """w after a Newton step on Ψ as `_rounded` gives it; NaN if there is no such step.

    The features that `start` has reduced stay at 0.
    """
    X, _, prices, _, penalties = problem
    band = X.take(rows, axis=0)
    band *= np.sqrt(prices.take(rows))[:, None]
    curvature, slope = band.T @ band, pull @ X - penalties * np.sign(w)
    if len(reduced := -1 - start.basis[start.basis < 0]):
        curvature[reduced], curvature[:, reduced], slope[reduced] = 0, 0, 0
        curvature[reduced, reduced] = 1
    try:
        return w + width * np.linalg.solve(curvature, slope)
    except np.linalg.LinAlgError:
        return w * np.nan


def _solve_near(problem: Problem, start: Solution, band_rows: int) -> Solution | None:
    """The minimiser, if a band of about this many rows around `start` is enough to find it."""
    X, delta, prices, nudge, _ = problem
    if np.isnan(start.phi):
        return start
    residuals = _residuals(X, delta, nudge, start.nudged)
    pull = _sides(residuals, prices, _width(residuals, band_rows))
    return _solve_folded(problem, start, pull, room=2 * band_rows)


def _solve_folded(problem: Problem, start: Solution, pull: Floats, room: int) -> Solution | None:
    """The minimiser, if no more than `room` rows turn out to have the wrong pull."""
    X, delta, prices, nudge, penalties = problem
    basis = start.basis
    attempts = 0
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
        if (attempts := attempts + 1) == _DRIPS:  # a rare column's rows would stray one by one
            used = X != 0
            pull[used[:, used.sum(axis=0) * X.shape[1] < room].any(axis=1)] = 0.0


def _width(residuals: Floats, band_rows: int) -> float:
    """The residual within which about this many rows lie."""
    distances = np.abs(residuals[:: band_rows // _WIDTH_ROWS + 1])
    rank = len(distances) * band_rows // len(residuals)
    distances.partition(rank)
    return distances[rank]


@kernel
def _sample(m: int, spacing: int) -> Ints:
    """One row from each run of `spacing`, unevenly, so that periodic tables do not fool it."""
    rows = np.empty(m // spacing, np.int64)
    for run in range(len(rows)):
        rows[run] = run * spacing + int(run * run * _GOLDEN_RATIO) % spacing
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
def _rounded(residuals: Floats, prices: Floats, width: float) -> tuple[Floats, Ints]:
    """Each row's pull when its kink is rounded off to a parabola within `width`, and those rows."""
    pull, rows, count = np.empty(len(prices)), np.empty(len(prices), np.int64), 0
    for j in range(len(prices)):
        pull[j] = prices[j] * max(-1.0, min(residuals[j] / width, 1.0))
    for j in range(len(prices)):
        rows[np.uint64(count)] = j
        count += abs(residuals[j]) <= width
    return pull, rows[:count]


@kernel
def _fold(
    X: Floats, delta: Floats, prices: Floats, nudge: Floats, pull: Floats
) -> tuple[Ints, Floats, Floats, Floats, Floats]:
    """The rows without a pull, and their X, δ, prices and nudges followed by the folded row's."""
    m, n = X.shape
    rows, count = np.empty(m, np.int64), 0
    for j in range(m):
        rows[np.uint64(count)] = j
        count += pull[j] == 0.0
    band = np.empty((count + 1, n))
    targets, weights, shifts = np.empty(count + 1), np.empty(count + 1), np.empty(count + 1)
    for place in range(count):
        j = rows[place]
        targets[place], weights[place], shifts[place] = delta[j], prices[j], nudge[j]
        for i in range(n):
            band[place, i] = X[j, i]
    folded, target, shift = np.dot(pull, X), 0.0, 0.0
    for i in range(n):
        band[count, i] = folded[i]
    for j in range(m):
        target += pull[j] * delta[j]
        shift += pull[j] * nudge[j]
    targets[count], weights[count], shifts[count] = target, 1.0, shift
    return rows[:count], band, targets, weights, shifts
