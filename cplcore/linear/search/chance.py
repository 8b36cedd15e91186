"""The table as chance would have it, given the equations that are already known."""

from collections.abc import Sequence

import numpy as np

from cplcore.arrays import Floats
from cplcore.linear.search.plane import Plane, owners
from cplcore.linear.search.sample import Sample

# An equation whose weights are this close to a mix of the others' says nothing more about a row.
_IMPLIED = 0.02


def shuffled(sample: Sample, views: Sequence[Sequence[Plane]], rng: np.random.Generator) -> Floats:
    """Each column shuffled, then each row put back on its planes, with fresh noise.

    Whatever holds here as often as in the real table is luck, or restates the `views`.
    """
    # Rows are in random order, so a rotation is as good as a shuffle.
    shifts = rng.choice(sample.rows, sample.width, replace=sample.width > sample.rows)
    z = np.array([np.roll(column, k) for column, k in zip(sample.filled, shifts, strict=True)])
    if not views:
        return z
    labels = np.array([owners(view, sample.z) for view in views])
    pattern = np.zeros(sample.rows, dtype=np.int64)
    for view, label in zip(views, labels, strict=True):
        pattern = np.unique(pattern * (len(view) + 1) + label + 1, return_inverse=True)[1]
    order = np.argsort(pattern, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(pattern[order])) + 1):
        planes = [view[k] for view, k in zip(views, labels[:, rows[0]], strict=True) if k >= 0]
        if planes:
            z[:, rows] = _obeying(z[:, rows], sorted(planes, key=lambda p: p.scale), rng)
    return z


def _obeying(z: Floats, planes: Sequence[Plane], rng: np.random.Generator) -> Floats:
    """Gaussian elimination: move one column for each plane, so that all of them hold at once."""
    w, sides = np.zeros((len(planes), len(z))), np.empty((len(planes), z.shape[1]))
    solved: list[tuple[int, int]] = []
    for k, plane in enumerate(planes):
        w[k, plane.cols] = plane.w
        count = z.shape[1]
        draws = (
            rng.standard_t(1 / plane.tail, count) if plane.tail > 0 else rng.standard_normal(count)
        )
        sides[k] = plane.theta + plane.raw_scale * draws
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
