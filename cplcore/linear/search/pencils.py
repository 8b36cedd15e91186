"""Planes through random rows, on a few columns at a time.

On d columns, d - 1 rows leave a pencil of planes: an edge, in basis exchange. Every other row
marks a breakpoint on that edge. Basis exchange would go to their median; a plane that holds many
rows shows as their mode. So one row fewer has to be drawn from the group by luck.
"""

# Inside numba, np.random is the compiled generator of the calling thread, not NumPy's global one.
# ruff: noqa: NPY002

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cplcore.arrays import Floats, Ints

# Each subset of columns is looked at on this many rows: a 3% group has about eight of them.
_ROWS = 256
_TRIALS = 48
# A plane with a coefficient this much smaller than its largest belongs to a smaller subset.
_NEGLIGIBLE = 1e-4
# Arithmetic may be reordered for speed, but NaN must go on meaning a gap.
_FAST = {"reassoc", "contract", "arcp", "nsz"}


@njit(nogil=True, cache=True)
def _gather(
    z: Floats,
    keys: NDArray[np.uint64],
    obeyed: NDArray[np.uint64],
    cols: Ints,
    barred: np.uint64,
    seen: NDArray[np.uint64],
    points: Floats,
) -> int:
    """Copy a stretch of rows that are complete and distinct on `cols`; returns how many."""
    rows, count = z.shape[1], 0
    start, salt = np.random.randint(rows), np.uint64(np.random.randint(2**62))
    for step in range(min(rows, 4 * _ROWS)):
        i = start + step if start + step < rows else start + step - rows
        key, total = salt, 0.0
        for j in range(len(cols)):
            key += keys[cols[j], i]
            points[j, count] = z[cols[j], i]
            total += points[j, count]
        slot = key & np.uint64(len(seen) - 1)
        if total == total and seen[slot] != key and not obeyed[i] & barred:
            seen[slot] = key
            count += 1
            if count == _ROWS:
                break
    return count


@njit(nogil=True, cache=True, fastmath=_FAST)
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


@njit(nogil=True, cache=True, fastmath=_FAST)
def _pencil(white: NDArray[np.float32], size: int, count: int, frame: Floats) -> int:
    """Draw size - 1 rows. The last two rows of `frame` become normals of planes through them all.

    Returns one of the rows drawn, or -1 if they do not span enough.
    """
    anchor = np.random.randint(count)
    for k in range(size):
        other = np.random.randint(count)
        for j in range(size):
            frame[k, j] = (
                white[j, other] - white[j, anchor] if k < size - 2 else np.random.random() - 0.5
            )
        for c in range(k + 1):
            dot = 0.0
            for j in range(size):
                dot += frame[k, j] * frame[c, j]
            if c == k and dot < 1e-8:
                return -1
            share = dot if c < k else 1.0 - 1.0 / math.sqrt(dot)
            for j in range(size):
                frame[k, j] -= share * frame[c, j]
    return anchor


@njit(nogil=True, cache=True, fastmath=_FAST, error_model="numpy")
def densest_planes(
    z: Floats,
    keys: NDArray[np.uint64],
    obeyed: NDArray[np.uint64],
    subsets: NDArray[np.int64],
    barred: NDArray[np.uint64],
    bins: Ints,
    seed: int,
) -> tuple[Floats, Floats]:
    """For each row of `subsets` (columns, padded with -1), the best plane of a few dozen pencils.

    A subset skips the rows whose `obeyed` bits meet its `barred` ones, and sorts breakpoints into
    its number of `bins`. Returns weights and thresholds; the weights are 0 where there is none.
    """
    np.random.seed(seed)
    most = subsets.shape[1]
    weights, thetas = np.zeros((len(subsets), most)), np.zeros(len(subsets))
    points, white = np.empty((most, _ROWS)), np.empty((most, _ROWS), np.float32)
    frame, normal = np.empty((most, most)), np.empty(most)
    a, b = np.empty(_ROWS, np.float32), np.empty(_ROWS, np.float32)
    slots, tally = np.empty(_ROWS, np.uint32), np.zeros(bins.max() + 2, np.uint8)
    seen = np.zeros(2048, np.uint64)
    for s in range(len(subsets)):
        size = 0
        while size < most and subsets[s, size] >= 0:
            size += 1
        count = _gather(z, keys, obeyed, subsets[s, :size], barred[s], seen, points)
        if count < size + 2:
            continue
        matrix = _whiten(points, size, count, white)
        best, half = 1, np.float32(0.5 * bins[s])
        for _ in range(_TRIALS if size > 2 else _TRIALS // 3):
            anchor = _pencil(white, size, count, frame)
            if anchor < 0:
                continue
            a[:], b[:] = 0.0, 0.0
            for j in range(size):
                u, v = np.float32(frame[size - 2, j]), np.float32(frame[size - 1, j])
                origin = white[j, anchor]
                for i in range(count):
                    a[i] += u * (white[j, i] - origin)
                    b[i] += v * (white[j, i] - origin)
            for i in range(count):
                length = abs(a[i]) + abs(b[i])
                turn = (a[i] if b[i] >= 0 else -a[i]) / (length + np.float32(1e-20))
                # Rows on the pencil's axis fit every plane of it: they go to slot 0, unread.
                slot = np.uint32(np.int32(half * turn + half) + 1)
                slots[i] = slot if length > np.float32(1e-4) else np.uint32(0)
            for i in range(count):
                tally[slots[i]] += 1
            tally[0] = 0
            votes, mode = 0, 0
            for i in range(count):
                if tally[slots[i]] > votes:
                    votes, mode = tally[slots[i]], slots[i]
                tally[slots[i]] = 0
            if votes <= best:
                continue
            # The row of the mode that is furthest from the axis fixes the plane most firmly.
            last, furthest = 0, 0.0
            for i in range(count):
                if slots[i] == mode and abs(a[i]) + abs(b[i]) > furthest:
                    last, furthest = i, abs(a[i]) + abs(b[i])
            smallest, largest = np.inf, 0.0
            for c in range(size):
                normal[c] = 0.0
                for j in range(size):
                    along = b[last] * frame[size - 2, j] - a[last] * frame[size - 1, j]
                    normal[c] += along * matrix[j, c]
                smallest, largest = min(smallest, abs(normal[c])), max(largest, abs(normal[c]))
            if smallest > _NEGLIGIBLE * largest:
                best, thetas[s] = votes, 0.0
                for c in range(size):
                    weights[s, c] = normal[c] / largest
                    thetas[s] += weights[s, c] * points[c, anchor]
    return weights, thetas
