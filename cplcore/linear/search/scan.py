"""A quick look at many proposed planes, at every scale, to pick the few that are worth fitting."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cplcore.arrays import Floats, Ints, Mask

# Residuals are counted by powers of two, from 2**-_OCTAVES, which is dust, to 2**_ABOVE.
_OCTAVES = 40
_ABOVE = 6
# Shares are tallied as whole numbers of parts in this many, which is several times as fast.
_WHOLE = 2.0**24
# Columns whose grain is within this factor of the finest compete to be explained on equal terms.
# Past this many spreads, values are so few that every step of grain is evidence lost.
_LIKE_GRAIN, _FINE = 4.0, 0.1
# Of two proposals that have this share of their rows in common, only the better is passed on.
_TWINS = 0.8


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
def _octaves(z: Floats, cols: Ints, w: Floats, theta: float, out: Floats) -> NDArray[np.uint64]:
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
    return out.view(np.uint64)


@njit(nogil=True, cache=True)
def _count_distinct(
    octave: NDArray[np.uint64],
    keys: NDArray[np.uint64],
    cols: Ints,
    atom: Floats,
    salt: int,
    seen: NDArray[np.uint64],
    found: Ints,
    ties: Ints,
) -> None:
    """Tally by octave the rows that repeat no earlier one on `cols`, and their `atom`."""
    key = np.full(len(octave), np.uint64(salt))
    for j in cols:
        column = keys[j]
        for i in range(len(key)):
            key[i] += column[i]
    for i in range(len(key)):
        slot = key[i] & np.uint64(len(seen) - 1)
        fresh = np.int64(seen[slot] != key[i])
        seen[slot] = key[i]
        found[octave[i]] += fresh
        ties[octave[i]] += fresh * np.int64(atom[i] * _WHOLE)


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
    found, ties, lucky = (
        np.empty(bins, np.int64),
        np.empty(bins, np.int64),
        np.empty(bins, np.int64),
    )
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
            for k in range(bins):
                found[k], ties[k], lucky[k] = 0, 0, 0
            if careful:
                for k in _octaves(chance, used, weights, theta[p] / lead, buffer):
                    lucky[k] += 1
            octave = _octaves(z, used, weights, theta[p] / lead, buffer)
            if careful:
                _count_distinct(octave, keys, used, atom[used[left]], p, seen, found, ties)
            else:
                for k in octave:
                    found[k] += 1
            found[0] -= size  # any plane can be laid through that many rows
            counts[0], atoms[0], luck[0] = found[0], ties[0] / _WHOLE, lucky[0]
            for k in range(1, bins):
                counts[k] = counts[k - 1] + found[k]
                atoms[k] = atoms[k - 1] + ties[k] / _WHOLE
                luck[k] = luck[k - 1] + lucky[k]
            distinct = (counts[-1] + size) / len(octave)
            independent = counts[-1] * 0.6 * 2.0**-_OCTAVES / math.sqrt(length)
            for k in range(_OCTAVES + 1):
                luck[k] = max(luck[k] * distinct, independent)
                independent *= 2.0
            score, where = _best_width(counts, atoms, luck, first, _OCTAVES)
            if score < 6.0:
                break
        for place in range(2 * p, 2 * p + 2):
            result[place, 0], result[place, 1] = score, 2.0 ** (where - _OCTAVES)
            result[place, 2] = left
            score, where = _best_width(counts, atoms, luck, first, where - 3)
    return result


@njit(nogil=True, cache=True)
def unlike(z: Floats, w: Floats, theta: Floats, width: Floats, most: int) -> Mask:
    """Of slabs given best first, the first `most` that do not hold the same rows as a better one.

    Each is a row of `w`, with a weight for every column of `z`.
    """
    chosen, sizes = np.zeros(len(w), np.bool_), np.empty(most, np.int64)
    hits, r, kept = np.empty((most, z.shape[1]), np.uint8), np.empty(z.shape[1]), 0
    for p in range(len(w)):
        for i in range(len(r)):
            r[i] = -theta[p]
        for j in range(len(z)):
            column, weight = z[j], w[p, j]
            for i in range(len(r) if weight else 0):
                r[i] += weight * column[i]
        own, size, half = hits[kept], 0, width[p]
        for i in range(len(r)):
            own[i] = abs(r[i]) <= half
            size += own[i]
        chosen[p], sizes[kept] = True, size
        for k in range(kept):
            theirs, common, least = hits[k], 0, _TWINS * max(size, sizes[k])
            for i in range(len(r) if min(size, sizes[k]) > least else 0):
                common += own[i] & theirs[i]
            if common > least:
                chosen[p] = False
                break
        kept += chosen[p]
        if kept == most:
            break
    return chosen
