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
# A fit looks at the first rows near its plane: this many, or this many for each column. More
# would place the plane no better than the search needs, and the final fit has them all.
_ROWS, _ROWS_PER_COLUMN = 2048, 270
# Those rows reach this many times as far as the fit looks, so that they last for several rounds.
_SPARE = 1.6
# Arithmetic may be reordered, so that loops use vector units, but NaN must go on meaning a gap.
FAST = {"reassoc", "contract", "arcp", "nsz"}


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


@njit(nogil=True, cache=True, fastmath=FAST, error_model="numpy")
def density(residuals: Floats, scale: float, tail: float) -> Floats:
    """The noise's density at each residual; 0 out of reach, and for NaN. `tail` is BOX or in TAILS.

    Powers are multiplied out, since a call to `exp` or `pow` would keep the loops from vectors.
    """
    top, limit, unit = peak(tail) / scale, reach(tail) * scale, 1.0 / scale
    result = np.empty(len(residuals))
    if tail > 0.0:
        for i in range(len(result)):
            cauchy = 1.0 / (1.0 + tail * (unit * residuals[i]) ** 2)
            fall = cauchy * (math.sqrt(cauchy) if tail < 1.0 else 1.0)
            fall *= cauchy if tail < 0.5 else 1.0
            result[i] = top * fall if abs(residuals[i]) < limit else 0.0
        return result
    for i in range(len(result)):
        square = min((unit * residuals[i]) ** 2, 25.0)
        x = square / 128.0  # exp(-square / 2) is exp(-x) to the 64th power
        base = 1.0 - x * (1.0 - x * (1 / 2 - x * (1 / 6 - x * (1 / 24 - x / 120))))
        fall = 1.0 / (1.0 + (square / EDGE**2) ** 16) if tail == BOX else base**64
        result[i] = top * fall if abs(residuals[i]) < limit else 0.0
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


@njit(nogil=True, cache=True)
def _nearby(
    z: Floats, cols: Ints, w: Floats, theta: float, unclaimed: Floats, window: float
) -> tuple[Floats, Floats, float, float]:
    """The first open rows within `window` of a plane: their `cols`, and their `unclaimed`.

    Also how many rows each stands for, and the total of `unclaimed` outside the window.
    """
    r = residuals(z, cols, w, theta)
    rows = np.empty(max(_ROWS, _ROWS_PER_COLUMN * len(cols)), np.uint64)
    count, seen, outside = 0, 0, 0.0
    while seen < len(r) and count < len(rows):
        rows[count] = seen
        count += (abs(r[seen]) < window) & (unclaimed[seen] > 1e-6)
        outside += unclaimed[seen] if abs(r[seen]) >= window else 0.0
        seen += 1
    near, free = np.empty((len(cols), count)), np.empty(count)
    for i in range(count):
        free[i] = unclaimed[rows[i]]
    for j in range(len(cols)):
        column, copy = z[cols[j]], near[j]
        for i in range(count):
            copy[i] = column[rows[i]]
    return near, free, len(r) / seen, outside


@njit(nogil=True, cache=True, fastmath=FAST)
def _normal_equations(near: Floats, moving: int, r: Floats, weights: Floats) -> Floats:
    """The upper triangle of weighted products of: 1, the `moving` terms in `near`, and `r`."""
    gram, weighted = np.empty((moving + 2, moving + 2)), weights.copy()
    for j in range(moving + 2):
        one, total = near[j] if j <= moving else r, 0.0
        for i in range(len(r)):
            weighted[i] = weights[i] * one[i] if j else weights[i]
            total += weighted[i]
        gram[0, j] = total
        for k in range(j, moving + 2 if j else 0):
            other, total = near[k] if k <= moving else r, 0.0
            for i in range(len(r)):
                total += weighted[i] * other[i]
            gram[j, k] = total
    return gram


@njit(nogil=True, cache=True, fastmath=FAST, error_model="numpy")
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
    raw, heavy, own = scale, max(tail, 0.0), np.arange(len(cols))
    near, free, stands_for, outside = np.empty((0, 0)), np.empty(0), 1.0, 0.0
    window, drift = 0.0, 0.0
    for _ in range(rounds):
        # Clutter is measured where little of the group is left: further out for heavy tails.
        inner = CORE * scale * reach(heavy) / reach(0.0)
        outer = FLANK * inner
        # A turn moves the rows at the ends a few times as far as the typical one.
        if not outer + 4.0 * drift < window < 2.0 * _SPARE * outer:
            window, drift = _SPARE * outer, 0.0
            near, free, stands_for, outside = _nearby(z, cols, w, theta, unclaimed, window)
        r = residuals(near, own, w, theta)
        weights = density(r, scale, tail)
        odds_per_density = max(size / clutter, _LEAST_PEAK * scale / peak(tail))
        size, beside, loose = 0.0, 0.0, outside
        for i in range(len(r)):
            odds = free[i] * odds_per_density * weights[i]
            member = odds / (1.0 + odds)
            rest = free[i] * (1.0 - member)
            member = member if member > 1e-3 else 0.0
            weights[i] = member * (1.0 + heavy) / (1.0 + heavy * (r[i] / scale) ** 2)
            size += member
            loose += rest
            beside += rest if (inner < abs(r[i])) & (abs(r[i]) < outer) else 0.0
        if size < moving + 2:
            size = 0.0
            break
        gram = _normal_equations(near, moving, r, weights)
        pull = gram[:, moving + 1].copy()
        step = _solve(gram)
        theta += step[0]
        length, moved = 0.0, 0.0
        for j in range(len(w)):
            if j <= moving:
                moved += step[j] * pull[j]
                w[j] -= step[j] if j else 0.0
            length += w[j] * w[j]
        raw = math.sqrt(max(pull[moving + 1] - moved, 0.0) / (size - moving - 1))
        shift = math.sqrt(max(moved, 0.0) / size)
        size, drift = size * stands_for, drift + shift
        by_chance = (loose * stands_for + 1.0) * CHANCE_DENSITY / math.sqrt(length)
        clutter = max(beside * stands_for / (2.0 * (outer - inner)), by_chance)
        before, scale = scale, floor if tail == BOX else max(raw, floor)
        if abs(scale - before) + shift < _SETTLED * scale or scale > HOPELESS:
            break
    state[0], state[1], state[2], state[3] = theta, scale, size, clutter
    return raw
