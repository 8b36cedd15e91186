"""Terms that only pick a constant for each of a few clusters of rows.

In a panel, some columns have one value for each date or firm. Any k of them can be given slopes
that join k + 1 clusters, each with a rule of its own constant, into one exact and meaningless rule.
"""

from dataclasses import replace

import numpy as np

from cplcore.arrays import Ints
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample


def without_selectors(plane: Plane, sample: Sample, members: Ints) -> Plane:
    """The rule of the largest cluster alone, if the plane joins several by such terms."""
    tied = np.flatnonzero(sample.tied[plane.cols[1:]]) + 1
    if not len(tied) or not len(members) or not plane.is_exact(sample):
        return plane
    keys = sample.keys[plane.cols[tied, None], members]
    levels = 1 + np.count_nonzero(np.diff(np.sort(keys, axis=1)), axis=1)
    order = np.argsort(levels, kind="stable")
    for count in range(np.count_nonzero(levels <= len(plane.cols)), 0, -1):
        _, first, sizes = np.unique(keys[order[:count]].sum(axis=0), True, return_counts=True)
        chosen = tied[order[:count]]
        if 1 < len(sizes) <= count + 1 and not _is_written(plane, chosen, sample, members):
            values = sample.z[plane.cols[chosen], members[first[sizes.argmax()]]]
            size = plane.size * sizes.max() / len(members)
            return replace(plane.without(chosen, values), size=size)
    return plane


def _is_written(plane: Plane, terms: Ints, sample: Sample, members: Ints) -> bool:
    """Whether each of the terms is a flag, or has a slope that someone might type."""
    unit = sample.spread[plane.left]
    slopes = np.abs(plane.coefficients(sample))
    for j in terms:
        col = plane.cols[j]
        values = np.unique(sample.z[col, members] - sample.zero[col]) * sample.spread[col]
        if len(values) < 2 or (len(values) == 2 and np.allclose(values, [0, 1])):
            continue
        doubt = plane.core * unit / np.ptp(values)
        # A third digit is believed of a lone term, where the rows would show a fourth.
        digits = (2, 3) if len(terms) == 1 and doubt < slopes[j] / 1000 else (2,)
        plain = [*np.delete(slopes, j), *(float(f"{slopes[j]:.{d}g}") for d in digits)]
        if np.abs(np.array(plain) - slopes[j]).min() > doubt:
            return False
    return True
