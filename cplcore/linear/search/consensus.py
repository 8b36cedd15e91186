"""Fitting an exact rule whose result was rounded, in a crowd of other rows.

Such a rule's residuals fill a box evenly, so only the box's edges tell where it lies, and least
squares on its rows hardly moves it. Instead it goes along one edge of the parameter space after
another, each time to the point where the box stands out most from the rows beside it. A box that
merely held the most rows would settle between two rules, and take some of each.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numba import njit

from cplcore.arrays import Floats
from cplcore.linear.search.noise import EDGE, FAST
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample, cells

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
# What luck adds to the contrast at each step of each move.
_LUCK = np.random.default_rng(0).gumbel(size=(_DIRECTIONS, _STEPS))
_LUCK *= _HEAT * np.maximum(0, 1 - np.arange(_DIRECTIONS)[:, None] / (0.8 * _DIRECTIONS))
_LUCK[0] = 0  # the start counts as the first move's result, so that nothing worse is returned


def _contrast(residuals: Floats, weights: Floats, half: float) -> float:
    distance = np.abs(residuals)
    return float(weights @ ((1 + BESIDE) * (distance <= half) - BESIDE * (distance <= 3 * half)))


@njit(nogil=True, cache=True, fastmath=FAST, error_model="numpy")
def _sharpest_box(
    levers: Floats, r: Floats, weights: Floats, directions: Floats, luck: Floats
) -> Floats:
    """How many steps to take along each of the `directions` for the most contrast.

    One step along v changes the residuals `r`, in half-widths of the box, by v @ `levers`.
    """
    size, rows = levers.shape
    steps, best_turn, most = np.zeros(len(directions)), 0, -np.inf
    lever, edges = np.empty(rows), np.empty((4, rows), np.uint32)
    change, contrast = np.empty((4, _STEPS + 1)), np.empty(_STEPS)
    for turn in range(len(directions)):
        for j in range(size):
            along = directions[turn, j]
            for i in range(rows):
                lever[i] = along * levers[j, i] + (lever[i] if j else 1e-12)
        # The steps at which each row comes beside the box, enters it, leaves it, and is past it.
        for edge in range(4):
            for i in range(rows):
                place = (
                    _STEPS // 2
                    + 1
                    + ((2 * edge - 3) * abs(lever[i]) - r[i] * lever[i]) / lever[i] ** 2
                )
                edges[edge, i] = np.int32(min(max(place, 0.0), float(_STEPS)))
            for k in range(_STEPS + 1):
                change[edge, k] = 0.0
        for i in range(rows):
            for edge in range(4):
                change[edge, edges[edge, i]] += weights[i]
        total = 0.0
        for k in range(_STEPS):
            total += (1.0 + BESIDE) * (change[1, k] - change[2, k])
            total -= BESIDE * (change[0, k] - change[3, k])
            contrast[k] = total
        best, top = _STEPS // 2, contrast[_STEPS // 2] + 1e-6
        for k in range(_STEPS):
            if contrast[k] + luck[turn, k] > top:
                best, top = k, contrast[k] + luck[turn, k]
        steps[turn] = best - _STEPS // 2
        for i in range(rows):
            r[i] += (best - _STEPS // 2) * lever[i]
        if contrast[best] > most + 1e-6:
            best_turn, most = turn, contrast[best]
    return steps[: best_turn + 1]


def sharpened(starts: Sequence[Plane], sample: Sample, unclaimed: Floats) -> Plane:
    """The best of `starts`, all boxes on the same columns, moved to where it stands out most."""
    half = EDGE * starts[0].scale

    def has_no_constant(plane: Plane) -> bool:
        return bool(abs(plane.w @ sample.zero[plane.cols] - plane.theta) < 1e-6 * half)

    @cache
    def score(plane: Plane) -> float:
        contrast = _contrast(plane.residuals(sample.z), unclaimed, half)
        return contrast + _CONSTANT * has_no_constant(plane)

    plane = max(starts, key=score)
    moved = [plane]
    z = cells(sample.z, plane.cols, np.flatnonzero(plane.hits(sample.z) & (unclaimed > 0.5)))
    z -= sample.zero[plane.cols, None]
    w = np.append(1, -np.linalg.lstsq(z[1:].T, z[0])[0])
    if z.size and np.median(np.abs(w @ z)) < 1.5 * half:
        through_zero = replace(plane, w=w, theta=float(w @ sample.zero[plane.cols]))
        moved.append(_moved(through_zero, sample.z, unclaimed, sample.zero))
    if max(moved, key=score) is plane and not has_no_constant(plane):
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
    terms = cells(z, plane.cols[1:], rows)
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
    strides = np.resize([0.25, 1.0, 3.0], (_DIRECTIONS, 1)) * _STRIDE / (_STEPS // 2)
    directions = np.random.default_rng(len(rows)).normal(size=(_DIRECTIONS, len(levers)))
    directions *= strides / math.sqrt(len(levers))
    steps = _sharpest_box(levers, r[rows] / half, unclaimed[rows], directions, _LUCK)
    move = half * steps @ directions[: len(steps)] @ whiten
    turn = move[: len(terms)]
    shift = move[-1] if pivot is None else turn @ pivot[plane.cols[1:]]
    return replace(plane, w=plane.w + np.append(0, turn), theta=float(plane.theta + shift))
