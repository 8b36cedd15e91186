"""Cutting rows into a few stretches along a column, and each stretch into batches."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cplcore.arrays import Ints, Mask
from cplcore.kinds import kind_of
from cplcore.review.insight.phrases import rough
from cplcore.review.insight.traits import as_value, comparable

_STRETCHES = 12  # as many as a chart can label
_OWN_STRETCH = 24  # up to this many values have one each: enough for the hours of a day
_FEWEST_ROWS = 15  # in a stretch that is cut from a range
_BATCHES = 4
_DIGITS = (3, 6, 9, 15)  # the fewest of these that tell the ends of the stretches apart are shown
_OTHERS = "(all others)"


@dataclass(frozen=True, eq=False)
class Stretches:
    rows: Ints
    """Positions of the rows that have a value, in order along the column."""
    places: Ints
    """The stretch of each of `rows`."""
    names: tuple[str, ...]
    ticks: tuple[str, ...]

    @property
    def batches(self) -> Ints:
        """Runs of `rows`, numbered throughout."""
        sizes = np.bincount(self.places)
        within = np.arange(len(self.places)) - (sizes.cumsum() - sizes)[self.places]
        return _BATCHES * self.places + _BATCHES * within // sizes[self.places]

    def totals(self, chosen: Mask) -> Ints:
        return np.bincount(self.places[chosen], minlength=len(self.names))


def stretches_of(values: pd.Series) -> Stretches:
    """Ranges with about as many rows each; or the values, if they are few or have no order."""
    in_order = isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered
    codes, distinct = pd.factorize(values if in_order else comparable(values), sort=True)
    rows = np.flatnonzero(codes >= 0)
    sizes = np.bincount(codes[rows])
    if len(distinct) <= _OWN_STRETCH:
        homes = np.arange(len(distinct))
        names = ticks = tuple(map(as_value, distinct))
    elif kind_of(values) == "text":
        commonest = np.argsort(-sizes, kind="stable")[: _STRETCHES - 1]
        codes = pd.Index(commonest).get_indexer(codes) % _STRETCHES
        homes = np.arange(_STRETCHES)
        names = ticks = (*map(as_value, distinct[commonest]), _OTHERS)
    else:
        count = min(_STRETCHES, len(rows) // _FEWEST_ROWS)
        middles = sizes.cumsum() - sizes / 2
        _, firsts, homes = np.unique(
            middles * count // len(rows), return_index=True, return_inverse=True
        )
        lasts = np.append(firsts[1:], len(distinct)) - 1
        ticks, highs = _written(distinct[firsts], distinct[lasts])
        names = tuple(a if a == b else f"{a} to {b}" for a, b in zip(ticks, highs, strict=True))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    return Stretches(rows, homes[codes[rows]], names, ticks)


def _written(lows: pd.Index, highs: pd.Index) -> tuple[tuple[str, ...], tuple[str, ...]]:
    ends = lows.append(highs)
    if isinstance(ends, pd.DatetimeIndex):
        forms = ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S.%f")
        options = [list(ends.strftime(form)) for form in forms]
    else:
        whole = bool((ends == np.round(ends)).all())
        options = [[f"{end:,.0f}" if whole else rough(end, n) for end in ends] for n in _DIGITS]
    texts = next((each for each in options if len({*each[: len(lows)]}) == len(lows)), options[-1])
    return tuple(texts[: len(lows)]), tuple(texts[len(lows) :])
