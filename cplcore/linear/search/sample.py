"""The rows that the search looks at, and what chance alone would make of each cell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.columns import Columns

# Rounding to a grid leaves an error whose standard deviation is 0.289 steps. A little more
# is allowed for, so that no term is ever added to explain it.
ROUNDING_NOISE = 0.3
GAUSSIAN_MEAN_ABS = float(np.sqrt(2 / np.pi))
# A column with no more different values than this may be a calendar's: an hour, a day, a month.
_CALENDAR = 60
# In correlations, no value counts as further out than this many spreads.
_TAME = 4.0


@dataclass(frozen=True)
class Sample:
    """m distinct rows in random order. Arrays are n x m, or have one entry per column."""

    origin: Ints
    """Each row's position in the table."""
    z: Floats
    """Scaled values, with NaN for gaps."""
    filled: Floats
    """The same, with each gap filled by another row's value: such a row is a mere outlier."""
    density: Floats
    """How densely the column's values lie around this one."""
    atom: Floats
    """The share of other rows that have exactly this value."""
    keys: NDArray[np.uint64]
    """Random, and equal for a column's equal values: their sum tells repeats on some columns."""
    zero: Floats
    """The scaled value of 0."""
    spread: Floats
    """The table's units per scaled unit."""
    floor: Floats
    """The least noise that an equation for this column can have."""
    rounded: Mask
    """Columns whose floor is that of their rounding."""
    grain: Floats
    """The usual distance between the column's distinct values."""
    counter: Mask
    """Columns that merely number the rows."""
    kin: Mask
    """n x n: pairs of which neither may explain the other, since one is made from the other."""
    costs: Floats
    target: int
    """The column that every equation must explain, or -1."""

    @property
    def rows(self) -> int:
        return self.z.shape[1]

    @property
    def width(self) -> int:
        return self.z.shape[0]

    @cached_property
    def tied(self) -> Mask:
        """Columns in which some value repeats."""
        return np.count_nonzero(self.atom, axis=1) > 0

    @cached_property
    def tame(self) -> NDArray[np.float32]:
        """`filled` with no value far out, in single precision: good enough for correlations."""
        return np.clip(self.filled, -_TAME, _TAME).astype(np.float32)

    @cached_property
    def dearness(self) -> Floats:
        """Feature costs on a scale from 0 to 1, on which the usual cost is a half."""
        return self.costs / (self.costs + np.median(self.costs) + 1e-300)


@njit(nogil=True, cache=True)
def cells(z: Floats, cols: Ints, rows: Ints) -> Floats:
    """`z[np.ix_(cols, rows)]`, several times as fast."""
    result = np.empty((len(cols), len(rows)))
    for j in range(len(cols)):
        column, copy = z[cols[j]], result[j]
        for i in range(len(rows)):
            copy[i] = column[np.uint64(rows[i])]
    return result


def middle(values: Floats) -> float:
    """The upper median, at a fraction of the cost of `np.median` on a few hundred values."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def draw(
    columns: Columns, counted: Mask, size: int, noise: float, rng: np.random.Generator
) -> Sample:
    """At most `size` distinct rows. Deviations of mean size `noise` (in Φ) count as noise."""
    origin = _distinct_rows(columns, counted, size, rng)
    z = columns.scaled(columns.every, origin)
    filled, density, atom = z.copy(), np.ones_like(z), np.zeros_like(z)
    keys = np.zeros(z.shape, dtype=np.uint64)
    step = np.maximum(columns.step, columns.dust) / columns.spread
    grain = step.copy()
    for j, column in enumerate(z):
        known = ~np.isnan(column)
        if not known.any():
            filled[j] = 0
            continue
        filled[j, ~known] = rng.choice(column[known], np.count_nonzero(~known))
        values, which, counts = np.unique(column[known], return_inverse=True, return_counts=True)
        around = _density(values, counts, step[j])
        density[j, known] = around[which]
        atom[j, known] = (counts[which] - 1) / len(which)
        keys[j, known] = rng.integers(2**63, size=len(values), dtype=np.uint64)[which]
        # Values span about four spreads, so ties say how coarse a column is even with few values.
        grain[j] = max(step[j], np.median(atom[j, known] * np.maximum(1 / density[j, known], 4)))
    floor = np.maximum(ROUNDING_NOISE * step, noise / GAUSSIAN_MEAN_ABS)
    counter = _counters(columns)
    return Sample(
        origin=origin,
        z=z,
        filled=filled,
        density=density,
        atom=atom,
        keys=keys,
        zero=-columns.centre / columns.spread,
        spread=columns.spread,
        floor=floor,
        rounded=(columns.step > 0) & (floor == ROUNDING_NOISE * step),
        grain=grain,
        counter=counter,
        kin=columns.kin | _sort_keys(filled, counter),
        costs=columns.costs,
        target=-1 if columns.target is None else columns.target,
    )


def _distinct_rows(columns: Columns, counted: Mask, size: int, rng: np.random.Generator) -> Ints:
    """Rows are drawn by their content, so the table's order and units make no difference."""
    rows = np.flatnonzero(counted)
    mix = np.zeros(len(rows))
    for j, weight in enumerate(rng.uniform(1, 2, len(columns.names))):
        mix += weight * np.nan_to_num(columns.scaled(np.array([j]), rows)[0], nan=np.pi, copy=False)
    rows = rows[np.unique(mix, return_index=True)[1]]
    return rng.choice(rows, min(size, len(rows)), replace=False)


def _density(values: Floats, counts: Ints, step: float) -> Floats:
    """The share of rows per unit around each distinct value, over its √k nearest on each side."""
    place = np.arange(len(values))
    reach = max(1, int(np.sqrt(len(values))))
    low, high = np.maximum(place - reach, 0), np.minimum(place + reach, len(values) - 1)
    below = np.append(0, np.cumsum(counts))
    return (below[high + 1] - below[low]) / below[-1] / (values[high] - values[low] + step)


def _counters(columns: Columns) -> Mask:
    rows = columns.values.shape[1]
    found = columns.step == 1
    for j in np.flatnonzero(found):
        column = columns.values[j]
        found[j] = np.ptp(column) < 1.5 * rows and len(np.unique(column)) == rows
    return found


def _sort_keys(z: Floats, counter: Mask) -> Mask:
    """Idle pairs: a row number and another, or a column that the table is sorted by.

    In a table of two or three columns, a count from 1 is more likely the x of an experiment.
    """
    pairs = np.outer(counter, counter) & ~np.eye(len(z), dtype=bool)
    for j in np.flatnonzero(counter) if len(z) > 3 else ():
        steps = np.diff(z[:, np.argsort(z[j])], axis=1)
        ordered = (steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)
        levels = np.array([len(np.unique(column)) for column in z])
        pairs[j] |= (2 * levels <= min(2 * _CALENDAR, levels[j])) | ordered & (steps == 0).any(
            axis=1
        )
    return pairs | pairs.T
