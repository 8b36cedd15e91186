"""Planes through random rows, on a few columns at a time.

On d columns, d - 1 rows leave a pencil of planes: an edge, in basis exchange. Every other row
marks a breakpoint on that edge. Basis exchange would go to their median; a plane that holds many
rows shows as their mode. So one row fewer has to be drawn from the group by luck.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search.noise import FAST

# Each subset of columns is looked at on this many rows: a 3% group has about eight of them.
_ROWS = 256
_TRIALS = 48
# A plane with a coefficient this much smaller than its largest belongs to a smaller subset.
_NEGLIGIBLE = 1e-4
# If all but the largest are this much smaller, it is only that column's own peak.
_LONE = 0.03
# Histograms are read in whole blocks of this many bins, as vector units do it.
_PADDING = 256


@njit(nogil=True, cache=True)
def _random(state: NDArray[np.uint64]) -> float:
    """Uniform on [0, 1), from a linear congruential generator, which costs next to nothing."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53


@njit(nogil=True, cache=True, fastmath=FAST, error_model="numpy")
def drawn_subsets(pull: Floats, sizes: Ints, guided: int, target: int, luck: Floats) -> Ints:
    """Subsets of columns of those `sizes`, padded with -1, each starting with any `target`.

    In the first `guided`, each column drawn multiplies the others' odds by its row of `pull`.
    """
    width = len(pull)
    subsets = np.full(luck.shape, -1)
    odds, first = np.empty(width), np.zeros(width)
    for j in range(width):
        for k in range(width):
            first[j] += pull[j, k]
    for s in range(len(subsets)):
        for j in range(width):
            odds[j] = 1.0
        for place in range(min(sizes[s], luck.shape[1])):
            now, total = first if s < guided and place == 0 else odds, 0.0
            for j in range(width):
                total += now[j]
            col, rest = 0, luck[s, place] * total
            for j in range(width):
                if now[j] > 0.0:
                    col, rest = j, rest - now[j]
                    if rest < 0.0:
                        break
            col = target if place == 0 and target >= 0 else col
            subsets[s, place], odds[col] = col, 0.0
            for j in range(width if s < guided else 0):
                odds[j] *= pull[col, j]
    return subsets


@njit(nogil=True, cache=True)
def _gather(
    z: Floats,
    keys: NDArray[np.uint64],
    obeyed: NDArray[np.uint64],
    cols: Ints,
    barred: np.uint64,
    seen: NDArray[np.uint64],
    points: Floats,
    state: NDArray[np.uint64],
) -> int:
    """Copy a stretch of rows that are complete and distinct on `cols`; returns how many."""
    rows, count = z.shape[1], 0
    start, salt = int(_random(state) * rows), state[0]
    for step in range(min(rows, 4 * _ROWS)):
        i = start + step if start + step < rows else start + step - rows
        key, total = salt, 0.0
        for j in range(len(cols)):
            key += keys[cols[j], i]
            points[j, count] = z[cols[j], i]
            total += points[j, count]
        slot = key & np.uint64(len(seen) - 1)
        fresh = (total == total) & (seen[slot] != key) & (obeyed[i] & barred == 0)
        seen[slot] = key if fresh else seen[slot]
        count += fresh
        if count == _ROWS:
            break
    return count


@njit(nogil=True, cache=True, fastmath=FAST, error_model="numpy")
def _whiten(points: Floats, size: int, count: int, white: NDArray[np.float32]) -> Floats:
    """Gram-Schmidt on the columns, so that a broad correlation does not crowd the breakpoints.

    Fills `white` and returns the matrix that maps centred points to it.
    """
    work, weight = np.empty((size, count)), np.ones(count)
    for j in range(size):
        for i in range(count):
            weight[i] += points[j, i] ** 2 / 16.0
    total = 0.0
    for i in range(count):
        weight[i] = 1.0 / weight[i]
        total += weight[i]
    matrix = np.zeros((size, size))
    for j in range(size):
        mean = 0.0
        for i in range(count):
            mean += weight[i] * points[j, i] / total
        for i in range(count):
            work[j, i] = points[j, i] - mean
        matrix[j, j] = 1.0
        for k in range(j + 1):
            dot = 0.0
            for i in range(count):
                dot += weight[i] * work[j, i] * work[k, i] / total
            # Taking away a share of a column from itself scales it, here to unit variance.
            share = dot if k < j else 1.0 - 1.0 / math.sqrt(dot + 1e-4)
            for i in range(count):
                work[j, i] -= share * work[k, i]
            for c in range(size):
                matrix[j, c] -= share * matrix[k, c]
        for i in range(count):
            white[j, i] = min(max(work[j, i], -1e9), 1e9)
    return matrix


@njit(nogil=True, cache=True, fastmath=FAST, error_model="numpy")
def _pencils(
    white: NDArray[np.float32],
    size: int,
    count: int,
    anchors: Ints,
    frames: Floats,
    state: NDArray[np.uint64],
) -> None:
    """For each trial, draw size - 2 rows, and find two normals of planes through them.

    The planes also pass through the trial's row in `anchors`, which becomes -1 if the rows do not
    span enough. Trial t's normals are `frames[size - 2 : size, :size, t]`: with the trials along
    the last axis, Gram-Schmidt runs on all of them at once.
    """
    for t in range(_TRIALS):
        for k in range(size):
            other = int(_random(state) * count)
            for j in range(size):
                drawn = white[j, other] - white[j, anchors[t]]
                frames[k, j, t] = drawn if k < size - 2 else _random(state) - 0.5
    dots = np.empty(_TRIALS)
    for k in range(size):
        for c in range(k + 1):
            for j in range(size):
                one, two = frames[k, j], frames[c, j]
                for t in range(_TRIALS):
                    dots[t] = one[t] * two[t] + (dots[t] if j else 0.0)
            for t in range(_TRIALS if c == k else 0):
                anchors[t] = anchors[t] if dots[t] > 1e-8 else -1
                dots[t] = 1.0 / math.sqrt(dots[t] + 1e-300)
            for j in range(size):
                one, two = frames[k, j], frames[c, j]
                if c == k:
                    for t in range(_TRIALS):
                        one[t] *= dots[t]
                else:
                    for t in range(_TRIALS):
                        one[t] -= dots[t] * two[t]


@njit(nogil=True, cache=True, fastmath=FAST, error_model="numpy")
def densest_planes(
    z: Floats,
    keys: NDArray[np.uint64],
    obeyed: NDArray[np.uint64],
    subsets: NDArray[np.int64],
    barred: NDArray[np.uint64],
    bins: Ints,
    pinned: Mask,
    zero: Floats,
    seed: int,
) -> tuple[Floats, Floats]:
    """For each row of `subsets` (columns, padded with -1), the best plane of a few dozen pencils.

    A subset skips the rows whose `obeyed` bits meet its `barred` ones, and sorts breakpoints into
    its number of `bins`. If it is `pinned`, its planes pass through the point `zero`.
    Returns weights and thresholds; the weights are 0 where there is none.
    """
    state = np.full(1, np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15))
    most = subsets.shape[1]
    weights, thetas = np.zeros((len(subsets), most)), np.zeros(len(subsets))
    points, white = np.empty((most, _ROWS)), np.empty((most, _ROWS), np.float32)
    frames, normal = np.empty((most, most, _TRIALS)), np.empty(most)
    anchors = np.empty(_TRIALS, np.int64)
    a, b = np.empty(_ROWS, np.float32), np.empty(_ROWS, np.float32)
    slots, tally = np.empty(_ROWS, np.uint32), np.zeros(bins.max() + _PADDING, np.uint8)
    seen = np.zeros(2048, np.uint64)
    for s in range(len(subsets)):
        size = 0
        while size < most and subsets[s, size] >= 0:
            size += 1
        count = _gather(z, keys, obeyed, subsets[s, :size], barred[s], seen, points, state)
        if count < size + 2:
            continue
        for j in range(size if pinned[s] else 0):
            points[j, 0] = zero[subsets[s, j]]
        matrix = _whiten(points, size, count, white)
        best, half = np.uint8(1), np.float32(0.5 * bins[s])
        used = (bins[s] // _PADDING + 1) * _PADDING
        for t in range(_TRIALS):
            anchors[t] = 0 if pinned[s] else int(_random(state) * count)
        _pencils(white, size, count, anchors, frames, state)
        for t in range(_TRIALS if size > 2 else _TRIALS // 3):
            anchor, frame = anchors[t], frames[:, :, t]
            if anchor < 0:
                continue
            for j in range(size):
                u, v = np.float32(frame[size - 2, j]), np.float32(frame[size - 1, j])
                origin = white[j, anchor]
                for i in range(count):
                    a[i] = u * (white[j, i] - origin) + (a[i] if j else np.float32(0))
                    b[i] = v * (white[j, i] - origin) + (b[i] if j else np.float32(0))
            for i in range(count):
                length = abs(a[i]) + abs(b[i])
                turn = (a[i] if b[i] >= 0 else -a[i]) / (length + np.float32(1e-20))
                # Rows on the pencil's axis fit every plane of it: they go to slot 0, unread.
                slot = np.uint32(np.int32(half * turn + half) + 1)
                slots[i] = slot if length > np.float32(1e-4) else np.uint32(0)
            for k in range(used):
                tally[k] = 0
            for i in range(count):
                tally[slots[i]] += 1
            tally[0], votes = 0, np.uint8(0)
            for k in range(used):
                votes = max(votes, tally[k])
            if votes <= best:
                continue
            mode = 0
            for i in range(count):
                if tally[slots[i]] == votes:
                    mode = slots[i]
                    break
            # The row of the mode that is furthest from the axis fixes the plane most firmly.
            last, furthest = 0, 0.0
            for i in range(count):
                if slots[i] == mode and abs(a[i]) + abs(b[i]) > furthest:
                    last, furthest = i, abs(a[i]) + abs(b[i])
            smallest, second, largest = np.inf, 0.0, 0.0
            for c in range(size):
                normal[c] = 0.0
                for j in range(size):
                    along = b[last] * frame[size - 2, j] - a[last] * frame[size - 1, j]
                    normal[c] += along * matrix[j, c]
                second = max(second, min(largest, abs(normal[c])))
                smallest, largest = min(smallest, abs(normal[c])), max(largest, abs(normal[c]))
            if smallest > _NEGLIGIBLE * largest and second > _LONE * largest:
                best, thetas[s] = votes, 0.0
                for c in range(size):
                    weights[s, c] = normal[c] / largest
                    thetas[s] += weights[s, c] * points[c, anchor]
    return weights, thetas
