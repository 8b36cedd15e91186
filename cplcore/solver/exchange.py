"""Bobrowski's basis exchange for Σ αⱼ |δⱼ − xⱼ·w| + Σ pᵢ |wᵢ|, compiled.

A feature's penalty pᵢ |wᵢ| is one more row: the unit vector eᵢ, with δ = 0 and price pᵢ. A vertex
is where n of the m + n rows, the basis, have no residual. An edge frees one of them.

The state is a tableau with a column for each of the m + n rows. Its line k < n holds how fast each
row's x·w grows along edge k, so the unit vectors' columns hold the inverse of the basis. Its last
line holds the residuals. `slots[k]` is the column that edge k frees.

Exact data puts many rows on one vertex, where an exchange could cycle. The descent therefore sees
each δ with a tiny random nudge. Which side of the plane each row ends on is a certificate that does
not depend on δ, and it is checked against the true δ: if it fails, the nudge shrinks.

These kernels share one file because numba's disk cache misses edits to a callee in another.
"""

from typing import Any

import numpy as np
from numba import njit

from cplcore.arrays import Floats, Ints

# Reordered sums let loops use vector instructions. NaN and infinity keep their meaning.
_OPTIONS: Any = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
# Only kernels call a callee, and the wrappers that would let Python do so are slow to compile.
_UNWRAPPED: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
kernel: Any = njit(cache=True, **_OPTIONS)
_callee: Any = njit(**_OPTIONS, **_UNWRAPPED)

# numba compiles a callee again for each literal that reaches it, so counters start as np.int64.
_int: Any = np.int64

_EPS = float(np.finfo(np.float64).eps)
# Each of these is relative to the size of the terms that were summed to get the number at hand.
_ZERO_WEIGHT = 4 * _EPS  # what rounding the data alone does to a weight
_ZERO_RESIDUAL = 32 * _EPS  # that, carried from the basis to another row
_ZERO_SLOPE = 128 * _EPS  # that, after many updates of the tableau
_SMALLEST_PIVOT = 1e-11  # a restart's row with less than this is a combination of the earlier ones
_NUDGE = 1e-11  # well above rounding, and below the precision of measured data
_NUDGE_SHRINK = 0.03
_ROUNDS = 12  # enough shrinking to take any nudge far below rounding
_STEPS_PER_FEATURE = 50  # a descent takes under ten; beyond this the tableau is built afresh
_OFFSET = 1e-3  # a column that varies by less than this share of its size wastes three digits
_OFFSET_ROWS = 8  # enough to show that it varies by more
_CACHE_LINE = 8  # numbers
_LANES = 32  # numbers that a vectorised loop takes at a time; it does any left over one by one
_TYPICAL_OF = 33  # enough values to tell an order of magnitude


@_callee
def _noise(seed: int) -> float:
    """A repeatable stand-in for a uniform draw from [-1, 1), by multiply-and-shift hashing."""
    bits = np.uint64(seed + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
    return _int(bits) * 2.0**-63


@_callee
def _weighted_select(keys: Floats, weights: Floats, order: Ints, count: int, need: float) -> int:
    """The place in `order[:count]` where, by rising key, the weights first add up to `need`.

    `order` is rearranged so that the smaller keys come before that place. Linear time.
    """
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) // 2
        chosen = order[middle]
        order[middle] = order[high]
        pivot, split, below = keys[chosen], low, 0.0
        for place in range(low, high):
            item = order[place]
            # Ties go to alternate sides, or equal keys would take quadratic time.
            smaller = (keys[item] < pivot) | ((keys[item] == pivot) & (place % 2 == 0))
            order[place] = order[split]
            order[split] = item
            below += weights[item] * smaller
            split += smaller
        order[high] = order[split]
        order[split] = chosen
        if below >= need and split > low:
            high = split - 1
        elif below + weights[chosen] >= need or split == high:
            return split
        else:
            need -= below + weights[chosen]
            low = split + 1
    return low


@_callee
def _typical(values: Floats) -> float:
    """The median size of the first few values that are not 0, which wild cells do not sway."""
    sizes, weights = np.empty(_TYPICAL_OF), np.empty(_TYPICAL_OF)
    order = np.empty(_TYPICAL_OF, np.int64)
    count = _int(0)
    for value in values:
        if value != 0.0:
            sizes[count], weights[count], order[count] = abs(value), 1.0, count
            count += 1
            if count == _TYPICAL_OF:
                break
    if count == 0:
        return 0.0
    return sizes[order[_weighted_select(sizes, weights, order, count, count / 2)]]


@kernel
def nudges(delta: Floats) -> Floats:
    """A tiny, repeatable shift for each δ, which leaves no vertex with more than n rows on it."""
    typical, nudge = _typical(delta), np.empty(len(delta))
    for j in range(len(delta)):
        nudge[j] = _NUDGE * (abs(delta[j]) + typical) * _noise(j)
    return nudge


@kernel
def has_offset(X: Floats, delta: Floats) -> bool:
    """Whether δ or some column varies by very little of its size, as times since 1970 do."""
    m, n = X.shape
    for i in range(n + 1 if m else 0):
        first, spread = X[0, i] if i < n else delta[0], 0.0
        for j in range(0, m, m // _OFFSET_ROWS + 1):
            spread = max(spread, abs((X[j, i] if i < n else delta[j]) - first))
        if 0.0 < spread < _OFFSET * abs(first):
            return True
    return False


@_callee
def _aligned(lines: int, width: int) -> Floats:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    room = np.empty(lines * width + _CACHE_LINE)
    start = -(_int(room.ctypes.data) // room.itemsize) % _CACHE_LINE
    return room[start : start + lines * width].reshape(lines, width)


@_callee
def _pivot(tableau: Floats, edge: int, column: int) -> None:
    """Move along `edge` to the row in `column`, which takes that edge's place in the basis."""
    # A copy, because the loops below are vectorised only if `along` lies outside the tableau.
    along, line = _aligned(1, tableau.shape[1])[0], tableau[edge]
    scale = 1.0 / line[column]
    for j in range(len(along)):
        along[j] = line[j] = line[j] * scale
    along[column] = line[column] = 1.0
    for k in range(len(tableau)):
        line = tableau[k]
        factor = line[column]
        if k != edge and factor != 0.0:
            for j in range(len(line)):
                line[j] -= factor * along[j]


@_callee
def _terms(line: Floats, m: int, sizes: Floats) -> float:
    """How large the terms of x·w are along an edge, for features of these sizes."""
    direction = line[m:]
    total = 0.0
    for i in range(len(sizes)):
        total += sizes[i] * abs(direction[i])
    return total


@_callee
def _load(tableau: Floats, X: Floats, delta: Floats, nudge: Floats) -> None:
    """The tableau at w = 0, where the basis is the unit vectors."""
    m, n = X.shape
    for j in range(m):
        for i in range(n):
            tableau[i, j] = X[j, i]
        tableau[n, j] = delta[j] + nudge[j]
    for k in range(n + 1):
        for i in range(tableau.shape[1] - m):
            tableau[k, m + i] = 1.0 if i == k < n else 0.0


@_callee
def _install(tableau: Floats, X: Floats, typical: Floats, wanted: Ints, slots: Ints) -> None:
    """From w = 0, bring in as many of the `wanted` columns as are independent."""
    m, n = X.shape
    sizes = np.empty(n)
    free = np.empty(n, np.int64)
    for k in range(n):
        slots[k], free[k] = m + k, 1
    for column in wanted:
        if column >= m:
            free[column - m] = 0
    for column in wanted:
        if not 0 <= column < m:
            continue
        for i in range(n):
            sizes[i] = typical[i] + abs(X[column, i])
        edge, best = _int(-1), _SMALLEST_PIVOT
        for k in range(n):
            if free[k] and tableau[k, column] != 0.0:
                strength = abs(tableau[k, column]) / _terms(tableau[k], m, sizes)
                if strength > best:
                    edge, best = k, strength
        if edge >= 0:
            _pivot(tableau, edge, column)
            slots[edge], free[edge] = column, 0


@_callee
def _steepest_edge(
    tableau: Floats, m: int, prices: Floats, pull: Floats, slots: Ints, mass: Floats
) -> tuple[int, float, float, float]:
    """The edge on which Ψ falls fastest for the amount by which the rows move; -1 if none falls.

    Also gives its downhill direction (±1), the rate of that fall and the rate of that movement.
    """
    edge, direction, fall, movement = _int(-1), 0.0, 0.0, 1.0
    for k in range(len(slots)):
        line = tableau[k]
        slope, moved = 0.0, 0.0
        for j in range(len(line)):
            term = pull[j] * line[j]
            slope += term
            moved += abs(term)
        gain = abs(slope) - prices[slots[k]]
        if gain > 0.0 and (edge < 0 or gain / moved > fall / movement):
            gain -= _ZERO_SLOPE * _terms(line, m, mass)
            if gain > 0.0:
                edge, direction, fall, movement = k, 1.0 if slope > 0.0 else -1.0, gain, moved
    return edge, direction, fall, movement


@_callee
def _descend(
    tableau: Floats, m: int, prices: Floats, pull: Floats, slots: Ints, mass: Floats
) -> int:
    """Exchange rows until no edge leads down. Gives the number of steps, or -1 if it gave up.

    `pull` becomes each row's price with the sign of its residual, and 0 for the basis.
    """
    n, width = len(slots), len(prices)
    residuals = tableau[n]
    for j in range(width):
        pull[j] = prices[j] if residuals[j] >= 0.0 else -prices[j]
    for column in slots:
        pull[column] = 0.0
    distances, weights = np.empty(width), np.empty(width)
    order, near = np.empty(width, np.int64), np.empty(width, np.uint8)
    eights = near.view(np.uint64)
    stride = np.inf  # how far the last steps went, for their steepness
    for step in range(_STEPS_PER_FEATURE * (n + 1)):
        edge, direction, fall, movement = _steepest_edge(tableau, m, prices, pull, slots, mass)
        if edge < 0:
            return step

        # Each row that the plane passes slows the fall. The lowest point of the edge is a weighted
        # median of those crossings, sought among the near ones first.
        line = tableau[edge]
        steepness = fall / movement / movement
        reach = 2.0 * stride * steepness
        count = _int(0)
        for widening in (4.0, np.inf, np.inf):
            for j in range(width):  # apart from the next loop, so that this one is vectorised
                speed = pull[j] * direction * line[j]
                near[j] = (speed > 0.0) & (pull[j] * residuals[j] <= reach * speed)
            count = 0
            for word in range(len(eights)):  # few are near, so eight are ruled out at a time
                if eights[word]:
                    for j in range(8 * word, 8 * word + 8):
                        order[np.uint64(count)] = j
                        count += near[np.uint64(j)]
            total = 0.0
            for j in order[:count]:
                distances[j] = direction * residuals[j] / line[j]
                weights[j] = 2.0 * abs(pull[j] * line[j])
                total += weights[j]
            if total >= fall:
                break
            reach *= widening
        if count == 0:
            break
        place = _weighted_select(distances, weights, order, count, fall)
        entering = order[place]
        if distances[entering] > 0.0:
            stride = distances[entering] / steepness

        for j in order[:place]:
            pull[j] = -pull[j]
        pull[slots[edge]] = -direction * prices[slots[edge]]
        pull[entering] = 0.0
        slots[edge] = entering
        _pivot(tableau, edge, entering)
    return -1


@_callee
def _residual(X: Floats, delta: Floats, w: Floats, j: int) -> tuple[float, float]:
    """Row j's residual, and the size of the terms behind it."""
    residual, size = delta[j], abs(delta[j])
    for i in range(len(w)):
        residual -= X[j, i] * w[i]
        size += abs(X[j, i] * w[i])
    return residual, size


@_callee
def _settle(inverse: Floats, slots: Ints, X: Floats, delta: Floats, w: Floats) -> None:
    """Move w onto the vertex of the true δ, by iterative refinement."""
    m, n = X.shape
    misses = np.empty(n)
    for _ in range(3):
        for k in range(n):
            column = slots[k]
            misses[k] = _residual(X, delta, w, column)[0] if column < m else -w[column - m]
        for k in range(n):
            for i in range(n):
                w[i] += inverse[k, i] * misses[k]
    for column in slots:
        if column >= m:
            w[column - m] = 0.0


@_callee
def _true_vertex(tableau: Floats, slots: Ints, X: Floats, delta: Floats, w: Floats) -> float:
    """Set w to the basis's vertex, with exact zeros where only rounding keeps a weight from 0.

    Gives the median size of the terms in the basis's rows.
    """
    m, n = X.shape
    inverse, sizes, tidy = np.empty((n, n)), np.empty(n), np.empty(n, np.int64)
    for k in range(n):
        tidy[k], w[k] = slots[k], 0.0
        for i in range(n):
            inverse[k, i] = tableau[k, m + i]
    _settle(inverse, tidy, X, delta, w)
    changed = False
    for k in range(n):
        sizes[k] = _residual(X, delta, w, slots[k])[1] if slots[k] < m else 0.0
    size = _typical(sizes)
    for i in range(n):
        edge, largest, rounding = _int(-1), 0.0, 0.0
        for k in range(n):
            share = abs(inverse[k, i]) * sizes[k]
            rounding += _ZERO_WEIGHT * share
            if share > largest:
                edge, largest = k, share
        if edge >= 0 and abs(w[i]) <= rounding:
            _pivot(inverse, edge, i)
            tidy[edge], sizes[edge], changed = m + i, 0.0, True
    if changed:
        _settle(inverse, tidy, X, delta, w)
    return size


@kernel
def audit(
    X: Floats, delta: Floats, prices: Floats, pull: Floats, w: Floats, size: float
) -> tuple[float, Ints]:
    """Φ at w, and the rows that lie, by more than rounding, where their pull says they do not.

    A pull of the row's whole price claims that side of the plane, and part of it the plane itself.
    """
    m, n = X.shape
    strays = np.empty(m, np.int64)
    value, count = 0.0, 0
    for j in range(m):
        residual = delta[j]
        for i in range(n):
            residual -= X[j, i] * w[i]
        cost = prices[j] * abs(residual)
        value += cost
        if (
            (pull[j] != 0.0) & (cost - pull[j] * residual > 2 * _ZERO_RESIDUAL * size * prices[j])
        ) and abs(residual) > _ZERO_RESIDUAL * (size + _residual(X, delta, w, j)[1]):
            strays[count] = j
            count += 1
    return value, strays[:count]


@kernel
def exact_fit(X: Floats, delta: Floats, prices: Floats, w: Floats, size: float) -> float:
    """Φ at w if only rounding keeps it from 0 on every row, else -1."""
    value = 0.0
    for j in range(len(X)):
        residual, terms = _residual(X, delta, w, j)
        if not abs(residual) <= _ZERO_RESIDUAL * (size + terms) < np.inf:
            return -1.0
        value += prices[j] * abs(residual)
    return value


@_callee
def _drifted(
    tableau: Floats, X: Floats, prices: Floats, pull: Floats, slots: Ints, mass: Floats
) -> bool:
    """Whether, worked out from the data and not from the tableau, some edge still leads down."""
    m, n = X.shape
    gradient = np.empty(n)
    for i in range(n):
        gradient[i] = pull[m + i]
    for j in range(m):
        for i in range(n):
            gradient[i] += pull[j] * X[j, i]
    for k in range(n):
        slope = 0.0
        for i in range(n):
            slope += gradient[i] * tableau[k, m + i]
        if abs(slope) > prices[slots[k]] + 2 * _ZERO_SLOPE * _terms(tableau[k], m, mass):
            return True
    return False


@kernel
def exchange(
    X: Floats, delta: Floats, prices: Floats, nudge: Floats, penalties: Floats, start: Ints
) -> tuple[Floats, Ints, float, Floats, float]:
    """Minimise from the basis `start` (j for row j, -1-i for unit vector i; anything is safe).

    Gives w, its basis, Φ (NaN if the data is not finite), the vertex for the nudged δ, and the
    size of the terms in the basis's rows, which `audit` needs.
    """
    m, n = X.shape
    width = -(-(m + n) // _LANES) * _LANES
    lines = _aligned(n + 3, width)
    tableau, all_prices, pull, shift = lines[: n + 1], lines[n + 1], lines[n + 2], np.empty(m)
    for j in range(m + n, width):
        all_prices[j] = 0.0
    w, nudged, mass, typical = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    slots, wanted = np.empty(n, np.int64), np.empty(n, np.int64)
    total = 0.0
    for j in range(m):
        all_prices[j], shift[j] = prices[j], nudge[j]
        total += prices[j]
    _load(tableau, X, delta, shift)
    for i in range(n):
        line, weight = tableau[i], 0.0
        for j in range(m):
            weight += prices[j] * abs(line[j])
        if not weight < np.inf:
            return w, slots, np.nan, nudged, 0.0
        all_prices[m + i], mass[i] = penalties[i], weight + penalties[i]
        typical[i] = weight / total if total > 0.0 else 0.0
        wanted[i] = -1
        if i < len(start) and -n <= start[i] < m:
            wanted[i] = start[i] if start[i] >= 0 else m - 1 - start[i]

    value = size = 0.0
    for attempt in range(_ROUNDS):
        _install(tableau, X, typical, wanted, slots)
        steps = _descend(tableau, m, all_prices, pull, slots, mass)
        size = _true_vertex(tableau, slots, X, delta, w)
        value, strays = audit(X, delta, prices, pull, w, size)
        for i in range(n):
            wanted[i] = slots[i]
            if attempt == 0:
                nudged[i] = -tableau[n, m + i]
        lowest = steps == 0 or (
            steps > 0 and not _drifted(tableau, X, all_prices, pull, slots, mass)
        )
        if lowest and len(strays) == 0:
            break
        for j in range(m):
            shift[j] *= (_NUDGE_SHRINK if lowest else 1.0) * (1 + _noise(j + m * attempt + m) / 2)
        _load(tableau, X, delta, shift)
    for k in range(n):
        if slots[k] >= m:
            slots[k] = m - 1 - slots[k]
    return w, slots, value, nudged, size
