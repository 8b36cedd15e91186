"""Fitting an exact rule whose result was rounded, in a crowd of other rows.

Such a rule's residuals fill a box evenly, so only the box's edges tell where it lies, and least
squares on its rows hardly moves it. Instead it goes along one edge of the parameter space after
another, each time to the point where the box stands out most from the rows beside it. A box that
merely held the most rows would settle between two rules, and take some of each.
"""

# Inside numba, np.random is the compiled generator of the calling thread, not NumPy's global one.
# ruff: noqa: NPY002

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numba import njit

from cplcore.arrays import Floats
from cplcore.linear.search.noise import EDGE
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample

_ROWS = 2000
# A rule with a constant must stand out by this many more rows than one with none.
_CONSTANT = 10.0
_DIRECTIONS = 120
# A move shifts a typical row by up to this many half-widths of the box, in this many steps.
# Finer and bolder moves take turns with those.
_STRIDE, _STEPS = 2.0, 64
# Early moves may lose about this many rows, to get out of a dip. The last ones lose none.
_HEAT = 12.0
# A row beside the box counts this much against it, so that evenly spread rows add up to nothing.
BESIDE = 0.5


def _contrast(residuals: Floats, weights: Floats, half: float) -> float:
    distance = np.abs(residuals)
    return float(weights @ ((1 + BESIDE) * (distance <= half) - BESIDE * (distance <= 3 * half)))


@njit(nogil=True, cache=True, error_model="numpy")
def _sharpest_box(levers: Floats, residuals: Floats, weights: Floats, half: float) -> Floats:
    """The move that gives the most `contrast`.

    Moving by v changes the residuals by v @ `levers`, whose rows should be about orthonormal.
    """
    np.random.seed(levers.shape[1])
    size, rows = levers.shape
    move, direction = np.zeros(size), np.empty(size)
    best_move, most = np.zeros(size), -np.inf
    r, lever, change = residuals / half, np.empty(rows), np.empty(_STEPS + 1)
    for turn in range(_DIRECTIONS):
        lever[:], change[:] = 0.0, 0.0
        stride = _STRIDE / (_STEPS // 2) / math.sqrt(size) * (0.25, 1.0, 3.0)[turn % 3]
        for j in range(size):
            direction[j] = np.random.standard_normal() * stride
            for i in range(rows):
                lever[i] += direction[j] * levers[j, i]
        for i in range(rows):
            middle, reach, weight = _STEPS // 2 - r[i] / lever[i], 1.0 / abs(lever[i]), weights[i]
            # The steps at which this row is in the box, then those at which it is in or beside it.
            for times, worth in ((1.0, 1.0 + BESIDE), (3.0, -BESIDE)):
                low, high = middle - times * reach, middle + times * reach
                if high >= 0.0 and low < _STEPS - 1:
                    change[math.ceil(max(low, 0.0))] += worth * weight
                    change[int(min(high, _STEPS - 1.0)) + 1] -= worth * weight
        for k in range(1, _STEPS):
            change[k] += change[k - 1]
        # The start itself counts as the first move's result, so that nothing worse is returned.
        heat = _HEAT * max(0.0, 1.0 - turn / (0.8 * _DIRECTIONS)) if turn else 0.0
        best, top = _STEPS // 2, change[_STEPS // 2] + 1e-6
        for k in range(_STEPS):
            drawn = change[k] + heat * np.random.gumbel(0.0, 1.0)
            if drawn > top:
                best, top = k, drawn
        for j in range(size):
            move[j] += (best - _STEPS // 2) * direction[j] * half
        for i in range(rows):
            r[i] += (best - _STEPS // 2) * lever[i]
        if change[best] > most + 1e-6:
            best_move, most = move.copy(), change[best]
    return best_move


def sharpened(starts: Sequence[Plane], sample: Sample, unclaimed: Floats) -> Plane:
    """The best of `starts`, all boxes on the same columns, moved to where it stands out most."""
    half = EDGE * starts[0].scale

    def score(plane: Plane) -> float:
        no_constant = abs(plane.w @ sample.zero[plane.cols] - plane.theta) < 1e-6 * half
        return _contrast(plane.residuals(sample.z), unclaimed, half) + _CONSTANT * bool(no_constant)

    plane = max(starts, key=score)
    moved = [plane]
    z = sample.z[np.ix_(plane.cols, plane.hits(sample.z) & (unclaimed > 0.5))]
    z -= sample.zero[plane.cols, None]
    w = np.append(1, -np.linalg.lstsq(z[1:].T, z[0])[0])
    if z.size and np.median(np.abs(w @ z)) < 1.5 * half:
        through_zero = replace(plane, w=w, theta=float(w @ sample.zero[plane.cols]))
        moved.append(_moved(through_zero, sample.z, unclaimed, sample.zero))
    if max(moved, key=score) is plane:
        moved.append(_moved(plane, sample.z, unclaimed, None))
    plane = max(moved, key=score)
    return replace(starts[-1], cols=plane.cols, w=plane.w, theta=plane.theta)


def _moved(plane: Plane, z: Floats, unclaimed: Floats, pivot: Floats | None) -> Plane:
    """The box moved freely, or only turned about the point `pivot`."""
    half, r = EDGE * plane.scale, plane.residuals(z)
    rows = np.flatnonzero((np.abs(r) < 8 * half) & (unclaimed > 0.1))[:_ROWS]
    if len(rows) <= len(plane.cols):
        return plane
    # Each row's pull on the slopes and on the constant.
    terms = z[np.ix_(plane.cols[1:], rows)]
    if pivot is None:
        pulls = np.vstack([terms, -np.ones(len(rows))])
    else:
        pulls = terms - pivot[plane.cols[1:], None]
    weights = closeness = np.exp(-np.abs(r[rows]) / half)
    for _ in range(4):
        # Moves are scaled to the bulk of the rows. Scaled to a few far ones, they would be tiny.
        gram = (pulls * weights) @ pulls.T / weights.sum()
        ridge = (1e-10 * np.trace(gram) + 1e-12) * np.eye(len(gram))
        whiten = np.linalg.inv(np.linalg.cholesky(gram + ridge))
        levers = whiten @ pulls
        weights = closeness / np.maximum(1, np.square(levers).mean(axis=0))
    move = _sharpest_box(levers, r[rows], unclaimed[rows], half) @ whiten
    turn = move[: len(terms)]
    shift = move[-1] if pivot is None else turn @ pivot[plane.cols[1:]]
    return replace(plane, w=plane.w + np.append(0, turn), theta=float(plane.theta + shift))
