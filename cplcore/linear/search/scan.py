"""A quick look at many proposed planes, at every scale, to pick the few that are worth fitting."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cplcore.arrays import Floats, Ints, Mask

# Residuals are counted by powers of two, from 2**-_OCTAVES, which is dust, to 2**_ABOVE.
_OCTAVES = 40
_ABOVE = 6
# Columns whose grain is within this factor of the finest compete to be explained on equal terms.
# Past this many spreads, values are so few that every step of grain is evidence lost.
_LIKE_GRAIN, _FINE = 4.0, 0.1


@njit(nogil=True, cache=True)
def merits(cols: Ints, w: Floats, scale: float, grain: Floats, counter: Mask) -> Floats:
    """How well the plane pins down each of its columns: their spread over what is left of it.

    That is the size of the scaled coefficient, unless the column is too coarse to show the noise.
    A row number is known anyway, so explaining it has next to no merit.
    """
    finest = np.inf
    for j in range(len(w)):
        if w[j] != 0.0:
            finest = min(finest, abs(w[j]) * grain[cols[j]])
    blur = max(3.5 * scale, min(_LIKE_GRAIN * finest, _FINE))  # 3.5 scales span a uniform error
    result = np.empty(len(w))
    for j in range(len(w)):
        result[j] = abs(w[j]) / max(blur, abs(w[j]) * grain[cols[j]])
        if counter[cols[j]]:
            result[j] *= 0.1
    return result


@njit(nogil=True, cache=True)
def _octaves(z: Floats, cols: Ints, w: Floats, theta: float, out: Floats) -> NDArray[np.int64]:
    """Each row's bin: k if its residual is below 2**(k - _OCTAVES) and at least half of that."""
    out[:] = -theta
    for j in range(len(w)):
        column, weight = z[cols[j]], w[j]
        for i in range(len(out)):
            out[i] += weight * column[i]
    bits = out.view(np.int64)
    for i in range(len(out)):
        exponent = ((bits[i] >> 52) & 0x7FF) - 1022  # NaN has the largest
        bits[i] = min(max(exponent + _OCTAVES, 0), _OCTAVES + _ABOVE)
    return bits


@njit(nogil=True, cache=True)
def _best_width(
    counts: Floats, atoms: Floats, luck: Floats, first: int, last: int
) -> tuple[float, int]:
    """The log-likelihood ratio of the slab that stands out most, and the bin where it ends.

    `counts` and `atoms` are running totals over the bins. A slab is measured against its flanks,
    near and far, against ties in the explained column, and against `luck`.
    """
    best, where, total = 0.0, first, counts[-1]
    for k in range(first, last + 1):
        inside = counts[k]
        if inside > 0.0:
            near, far = (counts[k + 2] - inside) / 3.0, (counts[k + 5] - inside) / 31.0
            expected = max(near, far, total * atoms[k] / inside, luck[k])
            if inside > 1.5 * expected:
                score, outside = inside * math.log(inside / expected), total - inside
                if outside > 0.0:
                    score += outside * math.log(outside / (total - expected))
                if score > best:
                    best, where = score, k
    return best, where


@njit(nogil=True, cache=True)
def scan(
    z: Floats,
    chance: Floats,
    atom: Floats,
    keys: NDArray[np.uint64],
    floor: Floats,
    grain: Floats,
    counter: Mask,
    target: int,
    cols: NDArray[np.int64],
    w: Floats,
    theta: Floats,
) -> Floats:
    """Score planes, given as rows of `cols` (padded with -1), `w` and `theta`.

    `chance` holds the same rows as chance would have them. Returns two rows for each plane,
    for its best slab and for the best that is at least eight times thinner: the rough gain in
    nats, the half-width, and the position of the explained column.
    """
    result = np.zeros((2 * len(theta), 3))
    bins = _OCTAVES + _ABOVE + 1
    counts, atoms, luck = np.empty(bins), np.empty(bins), np.empty(bins)
    buffer = np.empty(z.shape[1])
    seen = np.zeros(8192, np.uint64)
    for p in range(len(theta)):
        size = 0
        while size < cols.shape[1] and cols[p, size] >= 0:
            size += 1
        used, weights = cols[p, :size], w[p, :size].copy()
        merit, left, length = merits(used, weights, 3e-3, grain, counter), 0, 0.0
        for j in range(size):
            if used[j] == target or (used[left] != target and merit[j] > merit[left]):
                left = j
        lead = weights[left]
        if abs(lead) < 1e-6 or (target >= 0 and used[left] != target):
            continue
        for j in range(size):
            weights[j] /= lead
            length += weights[j] ** 2
        first = max(0, math.ceil(math.log2(1.6 * floor[used[left]])) + _OCTAVES)

        score, where = 0.0, 0
        for careful in range(2):  # most planes fail the first pass, which takes rows at face value
            counts[:], atoms[:], luck[:] = 0.0, 0.0, 0.0
            if careful:
                for k in _octaves(chance, used, weights, theta[p] / lead, buffer):
                    luck[k] += 1.0
            octave = _octaves(z, used, weights, theta[p] / lead, buffer)
            for i in range(len(octave)):
                if careful:
                    key = np.uint64(p)
                    for j in used:
                        key += keys[j, i]
                    slot = key & np.uint64(len(seen) - 1)
                    if seen[slot] == key:
                        continue
                    seen[slot] = key
                    atoms[octave[i]] += atom[used[left], i]
                counts[octave[i]] += 1.0
            counts[0] -= size  # any plane can be laid through that many rows
            for k in range(1, bins):
                counts[k] += counts[k - 1]
                atoms[k] += atoms[k - 1]
                luck[k] += luck[k - 1]
            distinct = (counts[-1] + size) / len(octave)
            for k in range(_OCTAVES + 1):
                independent = counts[-1] * 0.6 * 2.0 ** (k - _OCTAVES) / math.sqrt(length)
                luck[k] = max(luck[k] * distinct, independent)
            score, where = _best_width(counts, atoms, luck, first, _OCTAVES)
            if score < 6.0:
                break
        for place in range(2 * p, 2 * p + 2):
            result[place, 0], result[place, 1] = score, 2.0 ** (where - _OCTAVES)
            result[place, 2] = left
            score, where = _best_width(counts, atoms, luck, first, where - 3)
    return result
