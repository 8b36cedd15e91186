"""Planes with many terms, found by climbing rather than by luck.

Rows drawn at random are all from one group too seldom once there are more than a few columns.
But seen along its normal, a group is a spike in a broad heap, and even a blurred view of it has
a slope to follow. So many slabs climb at once, while they are made thinner and thinner.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cplcore.arrays import Floats
from cplcore.linear.search.noise import FAST
from cplcore.linear.search.terms import covariance

# The slabs' half-widths at each step, in standard deviations of the whitened rows.
_WIDTHS = np.geomspace(1.3, 0.12, 28).astype(np.float32)
# A step turns a slab by at most this share of its half-width.
_STRIDE = 0.25
# More rows than this many per column sharpen the climb less than they slow it.
_ROWS_PER_COLUMN = 270

Singles = NDArray[np.float32]


def climb(z: Floats, starts: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Weights (`starts` x n) and thresholds of dense slabs in the complete n x m array `z`."""
    z = z[:, : _ROWS_PER_COLUMN * len(z)]
    mean, cov = covariance(z, np.ones(z.shape[1]))
    variances, axes = np.linalg.eigh(cov)
    variances = np.maximum(variances, 0) + 1e-4
    whiten = (axes / np.sqrt(variances)).T
    white = np.clip(whiten @ (z - mean[:, None]), -20, 20)
    points = np.vstack([white, -np.ones(z.shape[1])]).astype(np.float32)

    # A group makes the rows vary less along its normal, so starts lean to the quiet directions.
    lean = np.arange(1, len(z) + 1) ** -rng.uniform(0, 1.5, (starts, 1))
    w = rng.standard_normal((starts, len(z))) * lean
    w /= np.linalg.norm(w, axis=1, keepdims=True)
    planes = np.column_stack([w, rng.uniform(-0.8, 0.8, starts)]).astype(np.float32)
    for width in _WIDTHS:
        pulls = planes @ points
        curvatures = _biweight(pulls, width)
        _step(planes, pulls @ points.T, curvatures, width)
    w = planes[:, :-1] @ whiten
    largest = np.abs(w).max(axis=1)
    return w / largest[:, None], (planes[:, -1] + w @ mean) / largest


@njit(nogil=True, cache=True, fastmath=FAST, error_model="numpy")
def _biweight(residuals: Singles, width: np.float32) -> Floats:
    """Turn each slab's residuals into their pulls under Tukey's loss, and give its curvature."""
    curvatures, one = np.empty(len(residuals)), np.float32(1)
    for k in range(len(residuals)):
        r, first, second = residuals[k], np.float32(0), np.float32(0)
        for i in range(len(r)):
            inside = max(one - (r[i] / width) * (r[i] / width), np.float32(0))
            first += inside
            second += inside * inside
            r[i] *= inside * inside
        curvatures[k] = 5 * second - 4 * first
    return curvatures


@njit(nogil=True, cache=True, error_model="numpy")
def _step(planes: Singles, slopes: Singles, curvatures: Floats, width: np.float32) -> None:
    """Newton's step for the count of rows in each slab, keeping its normal at unit length."""
    last = planes.shape[1] - 1
    for k in range(len(planes)):
        plane, slope, along, steepness, length = planes[k], slopes[k], 0.0, 0.0, 0.0
        for j in range(last):
            along += slope[j] * plane[j]
        for j in range(last + 1):
            slope[j] -= along * plane[j] if j < last else 0.0
            steepness += slope[j] ** 2
        curvature = max(curvatures[k] - along, math.sqrt(steepness) / (_STRIDE * width)) + 1e-12
        for j in range(last + 1):
            plane[j] -= slope[j] / curvature
            length += plane[j] ** 2 if j < last else 0.0
        for j in range(last + 1):
            plane[j] /= math.sqrt(length)
