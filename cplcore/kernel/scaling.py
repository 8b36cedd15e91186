"""Putting columns on one footing, since every kernel adds them up."""

from dataclasses import dataclass, replace

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.kernel.lloyd import membership
from cplcore.kernel.rows import spaced

SAMPLE_ROWS = 2048
"""Enough rows to place the ends of a column's range."""

TAIL = 0.005
"""The share at each end that a column's range leaves out, so that a wild cell cannot set it."""

BULK = 0.1
"""The share at each end that a column's bulk leaves out. Long tails can make ranges look alike."""

LEAST_STEPS = 6
"""A column with few values, such as yes/no, is scaled as if its range had this many steps.

One step then counts about as much as a standard deviation of a bell-shaped column. At full range
it would tear the rows into slices, whatever the other columns say.
"""

LIKE_RANGES = 4.0
"""Columns whose ranges are within this factor are taken to share a unit, as pixels do."""

LIKE_SHARE = 0.75
"""How many of the columns must be so: the border pixels of an image hardly vary."""

MOST_STRETCH = 5.0
"""How much more a column may count for parting a first clustering, which can be wrong."""

TINY_RANGE = 1e-50
"""Units this small are never kept, since products of their squares vanish."""


@dataclass(frozen=True)
class Scaling:
    """`(X - centre) / unit`. `method` is the one in force, with "auto" resolved."""

    method: str
    centre: Floats
    unit: Floats

    @classmethod
    def fit(cls, X: Floats, weights: Floats, method: str, keep_origin: bool) -> "Scaling":
        """`keep_origin` skips the centring, which otherwise spares the kernels' precision."""
        some = X[spaced(weights, SAMPLE_ROWS)]
        low, high = np.quantile(some, [TAIL, 1 - TAIL], axis=0, method="nearest")
        ranges = high - low
        rare = ranges == 0  # constant but for a few rows, if that
        ranges[rare] = np.ptp(X[:, rare], axis=0)
        centre = np.zeros_like(low) if keep_origin else some.clip(low, high).mean(axis=0)
        if method == "auto":
            bulk = np.ptp(np.quantile(some, [BULK, 1 - BULK], axis=0, method="nearest"), axis=0)
            method = "centre" if _alike(ranges) and _alike(bulk) else "range"
        if method == "standard":
            centre = np.average(X, axis=0, weights=weights)
            unit = np.sqrt(np.average((X - centre) ** 2, axis=0, weights=weights))
        elif method == "range":
            steps = np.count_nonzero(np.diff(np.sort(some, axis=0), axis=0), axis=0)
            unit = ranges * LEAST_STEPS / steps.clip(1, LEAST_STEPS)
        else:
            unit = np.ones_like(ranges)
        return cls(method, centre, np.where(ranges > 0, unit, 1.0))

    def stretched(self, points: Floats, weights: Floats, labels: Ints) -> "Scaling":
        """Stretch each column by its spread over all `points`, over that within their clusters.

        Ranges say nothing of which columns hold the clusters, and those that do not only blur them.
        """
        members = membership(labels, weights, labels.max() + 1)
        means = members.T @ points / members.sum(axis=0)[:, None]
        within = weights @ (points - means[labels]) ** 2
        overall = weights @ (points - np.average(points, axis=0, weights=weights)) ** 2
        share = np.sqrt(np.divide(within, overall, out=np.ones_like(within), where=overall > 0))
        return replace(self, method="stretched", unit=self.unit * share.clip(1 / MOST_STRETCH, 1))

    def transform(self, X: Floats) -> Floats:
        scaled = X - self.centre
        scaled /= self.unit
        return scaled

    def __str__(self) -> str:
        return {
            "centre": "The columns have like ranges, so they were centred and kept their units.",
            "range": "Each column was centred and divided by its range, to even out their units.",
            "stretched": "Each column was divided by its range, to even out their units. Those "
            "that best told the groups apart in a first, rough try were then given more weight.",
            "standard": "Each column was centred and divided by its standard deviation.",
            "none": "The columns were used as they are, without scaling.",
        }[self.method]


def _alike(ranges: Floats) -> bool:
    if not (ranges := ranges[ranges > 0]).size:
        return True
    widest = ranges.max()
    return bool(widest > TINY_RANGE and np.mean(ranges * LIKE_RANGES >= widest) > LIKE_SHARE)
