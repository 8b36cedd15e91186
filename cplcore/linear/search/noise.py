"""The noise around a plane, and the compiled loop that fits a plane to the rows near it.

A group's residuals follow Student's t with `tail` = 1/ν, so 0 is Gaussian and 1 is Cauchy. They
sit on top of clutter: the rows of no group, spread evenly as far as the plane can see. The tail
`BOX` stands for an exact rule whose result was rounded: an even spread with sharp edges.
"""

import math

import numpy as np
from numba import njit

from cplcore.arrays import Floats, Ints

BOX = -1.0
TAILS = (0.0, 0.25, 0.5, 1.0)
# The box's edge, in scales: a little over half a rounding step, as its terms may be rounded too.
EDGE = 1.75
# A group's core is this many scales wide on each side, and holds 70% (Cauchy) to 95% of it.
CORE = 2.0
# Its flanks run from the core's edge to this many times as far.
FLANK = 4.0
# The density at its centre of a unit-length mix of independent scaled columns.
CHANCE_DENSITY = 0.3
# A fit has settled when a round moves its residuals and its scale by this share of the scale.
_SETTLED = 0.01
# A scale of this many spreads is that of the column itself: the plane explains nothing.
HOPELESS = 1.2
# While a plane is being found, its peak counts as at least this many times the clutter.
# Otherwise a plane that starts askew takes its own rows for clutter, and fades away.
_LEAST_PEAK = 3.0


@njit(nogil=True, cache=True)
def reach(tail: float) -> float:
    """How many scales from its plane a row can be and still belong: 5 if Gaussian, 40 if Cauchy."""
    return 2.5 if tail == BOX else 5.0 + 35.0 * tail


@njit(nogil=True, cache=True)
def peak(tail: float) -> float:
    """The density at 0 for unit scale."""
    if tail == BOX:
        return 0.5 / EDGE
    if tail == 0.0:
        return 1.0 / math.sqrt(2.0 * math.pi)
    half = 0.5 / tail
    return math.exp(math.lgamma(half + 0.5) - math.lgamma(half)) * math.sqrt(tail / math.pi)


@njit(nogil=True, cache=True)
def _falloff(square: float, tail: float) -> float:
    """The density at a residual of √`square` scales, as a share of the peak."""
    if tail == BOX:
        return 1.0 / (1.0 + (square / EDGE**2) ** 16)
    if tail == 0.0:
        return math.exp(-0.5 * square)
    if tail == 1.0:
        return 1.0 / (1.0 + square)
    return (1.0 + tail * square) ** (-0.5 - 0.5 / tail)


@njit(nogil=True, cache=True)
def density(residuals: Floats, scale: float, tail: float) -> Floats:
    """The noise's density at each residual; 0 out of reach, and for NaN."""
    top, limit = peak(tail) / scale, reach(tail) * scale
    result = np.zeros(len(residuals))
    for i in range(len(residuals)):
        if abs(residuals[i]) < limit:
            result[i] = top * _falloff((residuals[i] / scale) ** 2, tail)
    return result


@njit(nogil=True, cache=True)
def residuals(z: Floats, cols: Ints, w: Floats, theta: float) -> Floats:
    """w·z - θ for each row of the n x m array `z`, on the columns `cols`."""
    result = np.empty(z.shape[1])
    result[:] = -theta
    for j in range(len(cols)):
        column, weight = z[cols[j]], w[j]
        for i in range(len(result)):
            result[i] += weight * column[i]
    return result


@njit(nogil=True, cache=True)
def _solve(gram: Floats) -> Floats:
    """Least squares of the last variable on the others; one that adds nothing gets 0."""
    size = len(gram) - 1
    solution = np.zeros(size)
    least = np.empty(size)
    for j in range(size):
        least[j] = 1e-11 * gram[j, j]
    for j in range(size):
        if gram[j, j] > least[j]:
            for k in range(j + 1, size):
                ratio = gram[j, k] / gram[j, j]
                for c in range(k, size + 1):
                    gram[k, c] -= ratio * gram[j, c]
    for j in range(size - 1, -1, -1):
        if gram[j, j] > least[j]:
            rest = gram[j, size]
            for k in range(j + 1, size):
                rest -= gram[j, k] * solution[k]
            solution[j] = rest / gram[j, j]
    return solution


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def _least_squares(near: Floats, count: int) -> Floats:
    """`_solve` for variables in the rows of `near`, of which the first `count` entries are set."""
    gram = np.empty((len(near), len(near)))
    for j in range(len(near)):
        for k in range(j, len(near)):
            a, b, total = near[j], near[k], 0.0
            for i in range(count):
                total += a[i] * b[i]
            gram[j, k] = total
    return _solve(gram)


@njit(nogil=True, cache=True)
def refine(
    z: Floats,
    cols: Ints,
    w: Floats,
    state: Floats,
    tail: float,
    floor: float,
    unclaimed: Floats,
    moving: int,
    rounds: int,
) -> float:
    """Expectation-maximisation for one group, the others held still.

    `unclaimed` is each row's chance of belonging to no other group. `w[0]` stays 1 and the next
    `moving` weights are fitted. `w` and `state` (θ, scale, rows in the group, clutter in rows per
    unit of residual) are updated in place. Returns the residuals' scale before the `floor`.
    """
    theta, scale, size, clutter = state[0], state[1], state[2], state[3]
    near = np.empty((moving + 2, z.shape[1]))
    raw = scale
    for _ in range(rounds):
        r = residuals(z, cols, w, theta)
        odds_at_peak = max(size * peak(tail) / scale / clutter, _LEAST_PEAK)
        # Clutter is measured where little of the group is left: further out for heavy tails.
        limit, heavy = reach(tail) * scale, max(tail, 0.0)
        inner = CORE * scale * reach(heavy) / reach(0.0)
        outer = FLANK * inner
        count, size, square, beside, loose = 0, 0.0, 0.0, 0.0, 0.0
        for i in range(len(r)):
            distance, free = abs(r[i]), unclaimed[i]
            if distance < limit and free > 0.0:
                t2 = (distance / scale) ** 2
                odds = free * odds_at_peak * _falloff(t2, tail)
                member = odds / (1.0 + odds)
                free *= 1.0 - member
                if member > 1e-3:
                    weight = member * (1.0 + heavy) / (1.0 + heavy * t2)
                    size += member
                    square += weight * distance * distance
                    root = math.sqrt(weight)
                    near[0, count], near[-1, count] = root, root * r[i]
                    for j in range(1, moving + 1):
                        near[j, count] = root * z[cols[j], i]
                    count += 1
            if distance >= 0.0:  # not a gap
                loose += free
                if inner < distance < outer:
                    beside += free
        if size < moving + 2:
            size = 0.0
            break
        step = _least_squares(near, count)
        moved = 0.0
        for i in range(count):
            fitted = 0.0
            for j in range(moving + 1):
                fitted += step[j] * near[j, i]
            moved += fitted * fitted
        theta += step[0]
        length = 0.0
        for j in range(len(w)):
            if 0 < j <= moving:
                w[j] -= step[j]
            length += w[j] * w[j]
        by_chance = (loose + 1.0) * CHANCE_DENSITY / math.sqrt(length)
        clutter = max(beside / (2.0 * (outer - inner)), by_chance)
        raw = math.sqrt(max(square - moved, 0.0) / (size - moving - 1))
        before, scale = scale, floor if tail == BOX else max(raw, floor)
        if abs(scale - before) + math.sqrt(moved / size) < _SETTLED * scale or scale > HOPELESS:
            break
    state[0], state[1], state[2], state[3] = theta, scale, size, clutter
    return raw
