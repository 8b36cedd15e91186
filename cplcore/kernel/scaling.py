"""Putting columns on one footing, since every kernel adds them up."""

from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats
from cplcore.kernel.rows import spaced

SAMPLE_ROWS = 2048
"""Enough rows to place the ends of a column's range."""

TAIL = 0.005
"""The share at each end that a column's range leaves out, so that a wild cell cannot set it."""

LEAST_STEPS = 6
"""A column with few values, such as yes/no, is scaled as if its range had this many steps.

One step then counts about as much as a standard deviation of a bell-shaped column. At full range
it would tear the rows into slices, whatever the other columns say.
"""

LIKE_RANGES = 4.0
"""Columns whose ranges are within this factor are taken to share a unit, as pixels do."""

LIKE_SHARE = 0.75
"""How many of the columns must be so: the border pixels of an image hardly vary."""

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
            method = "centre" if _alike(ranges[ranges > 0]) else "range"
        if method == "standard":
            centre = np.average(X, axis=0, weights=weights)
            unit = np.sqrt(np.average((X - centre) ** 2, axis=0, weights=weights))
        elif method == "range":
            steps = np.count_nonzero(np.diff(np.sort(some, axis=0), axis=0), axis=0)
            unit = ranges * LEAST_STEPS / steps.clip(1, LEAST_STEPS)
        else:
            unit = np.ones_like(ranges)
        return cls(method, centre, np.where(ranges > 0, unit, 1.0))

    def transform(self, X: Floats) -> Floats:
        scaled = X - self.centre
        scaled /= self.unit
        return scaled

    def __str__(self) -> str:
        return {
            "centre": "The columns have like ranges, so they were centred and kept their units.",
            "range": "Each column was centred and divided by its range, to even out their units.",
            "standard": "Each column was centred and divided by its standard deviation.",
            "none": "The columns were used as they are, without scaling.",
        }[self.method]


def _alike(ranges: Floats) -> bool:
    if not ranges.size:
        return True
    widest = ranges.max()
    return bool(widest > TINY_RANGE and np.mean(ranges * LIKE_RANGES >= widest) > LIKE_SHARE)
