"""Putting columns on one footing, since every kernel adds them up."""

from dataclasses import dataclass, replace

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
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

CATEGORY_STEP = 0.11
"""Two rows that differ in a text column are this share of a range apart, or half a standard
deviation: enough to part groups that the numbers hint at, and too little to slice up the rest."""

RANGE_DEVIATIONS = 5.0
"""The standard deviations in the range of a bell-shaped column."""

LONG_TAIL = 1.0
"""A column more skewed than this, such as incomes, is compared by ratios towards its upper end.

Otherwise a few large values would set its range, and squeeze all the others into one spot.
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
class Tails:
    """asinh(x / knee) on some columns: nearly straight up to the knee, and a logarithm beyond."""

    columns: Ints
    knees: Floats
    """The medians of their positive values."""

    @classmethod
    def fit(cls, X: Floats, eligible: Mask) -> "Tails | None":
        """For those `eligible` columns that have a long upper tail and hardly any value below 0."""
        low, high = np.quantile(X, [TAIL, 1 - TAIL], axis=0, method="nearest")
        columns = np.flatnonzero(eligible & (high > low) & (low >= 0))
        shares = (X.clip(low, high) - low)[:, columns] / (high - low)[columns]
        centred = shares - shares.mean(axis=0)
        columns = columns[np.mean(centred**3, axis=0) > LONG_TAIL * centred.std(axis=0) ** 3]
        knees = np.array([np.median(column[column > 0]) for column in X.T[columns]])
        return cls(columns, knees) if columns.size else None

    def transform(self, X: Floats) -> Floats:
        X = X.copy()
        X[:, self.columns] = np.arcsinh(X[:, self.columns] / self.knees)
        return X


@dataclass(frozen=True)
class Scaling:
    """`(X - centre) / unit`. `method` is the one in force, with "auto" resolved."""

    method: str
    centre: Floats
    unit: Floats
    tails: Tails | None = None
    """Applied first."""

    @classmethod
    def fit(
        cls, X: Floats, weights: Floats, method: str, indicators: Mask, keep_origin: bool = False
    ) -> "Scaling":
        """`indicators` marks the columns that stand for categories.

        `keep_origin` skips the centring, which otherwise spares the kernels' precision.
        """
        some, tails = X[spaced(weights, SAMPLE_ROWS)], None
        if method == "auto":
            alike = not indicators.any() and _alike(_ranges(X, some)) and _alike(_span(some, BULK))
            method = "centre" if alike else "range"
            if not alike and (tails := Tails.fit(some, _steps(some) >= LEAST_STEPS)):
                X, some = tails.transform(X), tails.transform(some)
        ranges = _ranges(X, some)
        low, high = np.quantile(some, [TAIL, 1 - TAIL], axis=0, method="nearest")
        centre = np.zeros_like(low) if keep_origin else some.clip(low, high).mean(axis=0)
        indicator_unit = np.sqrt(2) / CATEGORY_STEP  # two indicators change with a category
        if method == "standard":
            centre = np.average(X, axis=0, weights=weights)
            unit = np.sqrt(np.average((X - centre) ** 2, axis=0, weights=weights))
            unit[indicators] = indicator_unit / RANGE_DEVIATIONS
        elif method == "range":
            unit = ranges * LEAST_STEPS / _steps(some).clip(1, LEAST_STEPS)
            unit[indicators] = indicator_unit
        else:
            unit = np.ones_like(ranges)
        return cls(method, centre, np.where(ranges > 0, unit, 1.0), tails)

    def stretched(self, points: Floats, weights: Floats, labels: Ints, sources: Ints) -> "Scaling":
        """Stretch each column by its spread over all `points`, over that within their clusters.

        Ranges say nothing of which columns hold the clusters, and those that do not only blur them.
        Columns with the same number in `sources` stand for one text column, and stretch together.
        """
        members = membership(labels, weights, labels.max() + 1)
        means = members.T @ points / members.sum(axis=0)[:, None]
        within = np.bincount(sources, weights @ (points - means[labels]) ** 2)
        middle = np.average(points, axis=0, weights=weights)
        overall = np.bincount(sources, weights @ (points - middle) ** 2)
        share = np.sqrt(np.divide(within, overall, out=np.ones_like(within), where=overall > 0))
        unit = self.unit * share.clip(1 / MOST_STRETCH, 1)[sources]
        return replace(self, method="stretched", unit=unit)

    def transform(self, X: Floats) -> Floats:
        scaled = (self.tails.transform(X) if self.tails else X) - self.centre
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


def _steps(X: Floats) -> Ints:
    """One less than each column's number of different values."""
    return np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0)


def _span(X: Floats, tail: float) -> Floats:
    return np.ptp(np.quantile(X, [tail, 1 - tail], axis=0, method="nearest"), axis=0)


def _ranges(X: Floats, some: Floats) -> Floats:
    """Each column's range, from a sample of its rows."""
    ranges = _span(some, TAIL)
    rare = ranges == 0  # constant but for a few rows, if that
    ranges[rare] = np.ptp(X[:, rare], axis=0)
    return ranges


def _alike(ranges: Floats) -> bool:
    if not (ranges := ranges[ranges > 0]).size:
        return True
    widest = ranges.max()
    return bool(widest > TINY_RANGE and np.mean(ranges * LIKE_RANGES >= widest) > LIKE_SHARE)
