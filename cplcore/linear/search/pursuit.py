"""Planes with many terms, found by climbing rather than by luck.

Rows drawn at random are all from one group too seldom once there are more than a few columns.
But seen along its normal, a group is a spike in a broad heap, and even a blurred view of it has
a slope to follow. So many slabs climb at once, while they are made thinner and thinner.
"""

import numpy as np

from cplcore.arrays import Floats
from cplcore.linear.search.terms import covariance

# The slabs' half-widths at each step, in standard deviations of the whitened rows.
_WIDTHS = np.geomspace(1.3, 0.12, 28).astype(np.float32)
# A step turns a slab by at most this share of its half-width.
_STRIDE = 0.25
# More rows than this many per column sharpen the climb less than they slow it.
_ROWS_PER_COLUMN = 270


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
        planes -= _step(planes, points, width)
        planes /= np.linalg.norm(planes[:, :-1], axis=1, keepdims=True)
    w = planes[:, :-1] @ whiten
    largest = np.abs(w).max(axis=1)
    return w / largest[:, None], (planes[:, -1] + w @ mean) / largest


def _step(planes: np.ndarray, points: np.ndarray, width: np.float32) -> np.ndarray:
    """Newton's step for the count of rows in each slab, under Tukey's biweight."""
    r = (planes / width) @ points
    inside = np.square(r)
    np.subtract(1, inside, out=inside)
    np.maximum(inside, 0, out=inside)
    first = inside.sum(axis=1)
    np.square(inside, out=inside)
    curvature = 5 * inside.sum(axis=1) - 4 * first
    r *= inside
    slope = width * (r @ points.T)
    along = np.einsum("ij,ij->i", slope[:, :-1], planes[:, :-1])
    slope[:, :-1] -= along[:, None] * planes[:, :-1]
    curvature -= along
    longest = np.linalg.norm(slope, axis=1) / (_STRIDE * width)
    return slope / (np.maximum(curvature, longest) + 1e-12)[:, None]
