"""The table as chance would have it, given the equations that are already known."""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from cplcore.arrays import Floats, Ints
from cplcore.linear.search.plane import Plane, owners
from cplcore.linear.search.sample import Sample

# An equation whose weights are this close to a mix of the others' says nothing more about a row.
_IMPLIED = 0.02
# A plane moves its explained column, unless its weight there is under this share of its largest.
_PIVOT = 0.3
# A row this many spreads from a plane that it does not belong to is still tied to it.
_NEAR_MISS = 0.15


class Chance:
    """Shuffles columns, then puts each row back on the planes that it obeyed, with fresh noise.

    Whatever holds as often after that as in the real table is luck, or restates those planes.
    """

    def __init__(
        self, sample: Sample, views: Sequence[Sequence[Plane]], rng: np.random.Generator
    ) -> None:
        self._sample, self._rng = sample, rng
        sides: dict[Plane, Floats] = {}
        self._pattern = np.zeros(sample.rows, dtype=np.int64)
        for view in views:
            labels, residuals = _redrawn(view, sample.z, rng)
            sides |= {
                p: np.where(labels == k, p.theta + residuals, np.nan) for k, p in enumerate(view)
            }
            combined = self._pattern * (len(view) + 1) + labels + 1
            self._pattern = np.unique(combined, return_inverse=True)[1]
        planes = sorted(sides, key=lambda plane: plane.scale)
        self._weights = np.array([plane.weights(sample.width) for plane in planes])
        self._lefts = np.array([plane.left for plane in planes])
        self._sides = np.array([sides[plane] for plane in planes])
        every = np.arange(sample.rows)
        self.table = self.shuffled(every, np.zeros_like(every))
        """The whole sample, shuffled: n x m."""

    def shuffled(self, rows: Ints, clumps: Ints) -> Floats:
        """Those rows, with values changing places only within their `clumps`."""
        filled = self._sample.filled
        z = np.empty((len(filled), len(rows)))
        for clump in _classes(clumps):
            # Rows are in random order, so a rotation is as good as a shuffle.
            shifts = self._rng.choice(len(clump), len(z), replace=len(z) > len(clump))
            twice = np.tile(filled.take(rows[clump], axis=1), 2)
            rotations = sliding_window_view(twice, len(clump), axis=1)
            z[:, clump] = rotations[np.arange(len(z)), len(clump) - shifts]
        if len(self._lefts):
            sides, pattern = self._sides.take(rows, axis=1), self._pattern[rows]
            _obey(z, self._weights, self._lefts, sides, pattern, np.argsort(pattern))
        return z


def _classes(labels: Ints) -> list[Ints]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _redrawn(view: Sequence[Plane], z: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Each row's plane and residual: a fresh one for members, and its own for near misses."""
    labels = owners(view, z)
    every = np.nan_to_num([plane.residuals(z) for plane in view], nan=np.inf)
    nearest = np.abs(every).argmin(axis=0)
    residuals = every[nearest, np.arange(z.shape[1])]
    for k, plane in enumerate(view):
        own = np.flatnonzero(labels == k)
        heavy = plane.tail > 0
        draws = rng.standard_t(1 / plane.tail, len(own)) if heavy else rng.normal(size=len(own))
        residuals[own] = plane.raw_scale * draws
    near = (labels < 0) & (np.abs(residuals) < _NEAR_MISS)
    # Near misses count only where they outnumber those that fall there by luck, and are
    # fewer than the members. If they are more, they are a looser dependency of their own.
    by_luck = np.count_nonzero(labels < 0) * 2 * _NEAR_MISS * sum(p.chance_density for p in view)
    halo = np.count_nonzero(near) > min(2 * by_luck, 0.5 * np.count_nonzero(labels < 0))
    halo &= np.count_nonzero(near) < np.count_nonzero(labels >= 0)
    return np.where(near & halo, nearest, labels), residuals


@njit(nogil=True, cache=True)
def _obey(
    z: Floats, weights: Floats, lefts: Ints, sides: Floats, pattern: Ints, order: Ints
) -> None:
    """Gaussian elimination: in each row of the table, move one column for each plane it obeys.

    `sides[k, i]` is what plane k's `weights` must give on row i, or NaN if it does not obey it.
    Rows of one `pattern` obey the same planes, and come together in `order`.
    """
    planes, width = weights.shape
    w, factors, side = np.empty((planes, width)), np.empty((planes, planes)), np.empty(planes)
    source, moved = np.empty(planes, np.int64), np.empty(planes, np.int64)
    solved, last = 0, -1
    for i in order:
        if pattern[i] != last:
            solved, last = 0, pattern[i]
            for k in range(planes):
                if math.isnan(sides[k, i]):
                    continue
                own, col = w[solved], 0
                for j in range(width):
                    own[j] = weights[k, j]
                for earlier in range(solved):
                    factors[solved, earlier] = own[moved[earlier]] / w[earlier, moved[earlier]]
                    for j in range(width):
                        own[j] -= factors[solved, earlier] * w[earlier, j]
                for j in range(width):
                    col = j if abs(own[j]) > abs(own[col]) else col
                col = lefts[k] if abs(own[lefts[k]]) > _PIVOT * abs(own[col]) else col
                source[solved], moved[solved] = k, col
                solved += abs(own[col]) > _IMPLIED
        for k in range(solved):
            side[k] = sides[source[k], i]
            for earlier in range(k):
                side[k] -= factors[k, earlier] * side[earlier]
        for k in range(solved - 1, -1, -1):
            for j in range(width):
                side[k] -= w[k, j] * z[j, i]
            z[moved[k], i] += side[k] / w[k, moved[k]]
