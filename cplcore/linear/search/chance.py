"""The table as chance would have it, given the equations that are already known."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cplcore.arrays import Floats, Ints
from cplcore.linear.search.plane import Plane, owners
from cplcore.linear.search.sample import Sample

# An equation whose weights are this close to a mix of the others' says nothing more about a row.
_IMPLIED = 0.02
# A row this many spreads from a plane that it does not belong to is still tied to it.
_NEAR_MISS = 0.15


class Chance:
    """Shuffles columns, then puts each row back on the planes that it obeyed, with fresh noise.

    Whatever holds as often after that as in the real table is luck, or restates those planes.
    """

    def __init__(
        self, sample: Sample, views: Sequence[Sequence[Plane]], rng: np.random.Generator
    ) -> None:
        self._sample, self._views, self._rng = sample, views, rng
        self._labels = np.zeros((len(views), sample.rows), dtype=np.int64)
        self._residuals = np.zeros((len(views), sample.rows))
        self._pattern = np.zeros(sample.rows, dtype=np.int64)
        for v, view in enumerate(views):
            self._labels[v], self._residuals[v] = _redrawn(view, sample.z, rng)
            combined = self._pattern * (len(view) + 1) + self._labels[v] + 1
            self._pattern = np.unique(combined, return_inverse=True)[1]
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
        for alike in _classes(self._pattern[rows]):
            obeyed = [
                (view[k], self._residuals[v, rows[alike]])
                for v, view in enumerate(self._views)
                if (k := self._labels[v, rows[alike[0]]]) >= 0
            ]
            if obeyed:
                z[:, alike] = _obeying(z[:, alike], sorted(obeyed, key=lambda pair: pair[0].scale))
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


def _obeying(z: Floats, obeyed: Sequence[tuple[Plane, Floats]]) -> Floats:
    """Gaussian elimination: move one column for each plane, so that all have those residuals."""
    w, sides = np.zeros((len(obeyed), len(z))), np.empty((len(obeyed), z.shape[1]))
    solved: list[tuple[int, int]] = []
    for k, (plane, residuals) in enumerate(obeyed):
        w[k, plane.cols], sides[k] = plane.w, plane.theta + residuals
        for earlier, col in solved:
            sides[k] -= w[k, col] * sides[earlier]
            w[k] -= w[k, col] * w[earlier]
        size = np.abs(w[k])
        col = plane.left if size[plane.left] > 0.3 * size.max() else int(size.argmax())
        if size[col] > _IMPLIED:
            sides[k] /= w[k, col]
            w[k] /= w[k, col]
            solved.append((k, col))
    for k, col in reversed(solved):
        z[col] += sides[k] - w[k] @ z
    return z
