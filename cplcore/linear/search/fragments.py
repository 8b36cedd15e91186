"""Small groups that are accidents of rounding, or pieces of a formula that the table lacks.

On a coarse grid, some plane always passes exactly through a few dozen rows, and some ratio of two
columns recurs. Where a rate follows another column, each common value of that column has a plane
of its own. Either kind leaves much of the table unexplained, as real rates and fees do not.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cplcore.arrays import Mask
from cplcore.linear.search.plane import Plane, owners
from cplcore.linear.search.sample import Sample

_SMALL, _NEARLY_ALL = 0.2, 0.9  # of the rows that a plane can judge
_COARSE = 2  # other rows that share a usual row's value
_LATTICE = 1 / 400  # the share of the rows that has a usual value, as a day of the year has
_BY_LUCK, _FEW = 12, 0.05  # rows for each column of a plane, and a share of the sample
_PIECES = 4  # groups that each have one value of the same column
_ONE_VALUE, _RARE = 0.9, 0.3  # that value's share within a group, and in the table
_MOST_RATES = 20  # more slopes than that are the values of a factor, and no list of rates


def fragments(view: Sequence[Plane], sample: Sample) -> list[Plane]:
    labels = owners(view, sample.z)
    rows = {plane: labels == k for k, plane in enumerate(view)}
    known = {plane: ~np.isnan(plane.residuals(sample.z)) for plane in view}
    small = [plane for plane in view if 0 < rows[plane].sum() < _SMALL * known[plane].sum()]
    partial = [plane for plane in small if np.mean(labels[known[plane]] >= 0) < _NEARLY_ALL]
    coarse = [plane for plane in small if _is_coarse(plane, sample)]

    pinned = {plane: _pinned(rows[plane], sample) for plane in partial}
    uses = Counter(col for cols in pinned.values() for col in cols)
    pieces = [plane for plane in partial if any(uses[col] >= _PIECES for col in pinned[plane])]
    rates = [plane for plane in small if plane in coarse or len(plane.cols) == 2]
    if sum(not plane.borrowed for plane in rates) > _MOST_RATES:
        pieces += rates
    pieces += [plane for plane in small if _is_of_lattice(plane, sample)]
    sliced = {col for plane in pieces for col in plane.cols.tolist()}

    def is_accident(plane: Plane) -> bool:
        is_pair, count = len(plane.cols) == 2, rows[plane].sum()
        is_few = count < _BY_LUCK * len(plane.cols)
        is_slight = (
            (is_pair or is_few)
            if plane in partial
            else is_pair and is_few and count < _FEW * sample.rows
        )
        recurs = plane in coarse or _is_ratio(plane, sample)
        return recurs and plane.is_exact(sample) and is_slight

    return [plane for plane in small if {*plane.cols.tolist()} <= sliced or is_accident(plane)]


def _is_coarse(plane: Plane, sample: Sample) -> bool:
    return bool(np.median(sample.atom[plane.cols], axis=1).max() * sample.rows >= _COARSE)


def _is_ratio(plane: Plane, sample: Sample) -> bool:
    """Whether it goes through the origin, in columns whose values repeat, as those of counts do."""
    constant = plane.theta - plane.w @ sample.zero[plane.cols]
    return bool(sample.tied[plane.cols].all() and abs(constant) <= plane.core)


def _is_of_lattice(plane: Plane, sample: Sample) -> bool:
    """Whether it passes near points of a lattice, such as a calendar's, and not through them."""
    is_lattice = np.median(sample.atom[plane.cols], axis=1).min() > _LATTICE
    floor = sample.floor[plane.left]
    return bool(is_lattice and floor / 10 < plane.raw_scale < 2 * floor)


def _pinned(rows: Mask, sample: Sample) -> list[int]:
    """The columns in which nearly all of these rows have one value, which few others have."""
    values = np.sort(sample.z[:, rows], axis=1)
    usual = values[:, values.shape[1] // 2, None]
    within, overall = (values == usual).mean(axis=1), (sample.z == usual).mean(axis=1)
    return np.flatnonzero((within > _ONE_VALUE) & (overall < _RARE)).tolist()
