"""Rows that add up the rows between them and the last such row, told by arithmetic alone.

One row can be such a sum by chance, so sums are weighed by their *evidence*: roughly, the number
of zeros in the odds against chance.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.kinds import kind_of

LABEL_COLUMNS = 2
"""A label stands at the left."""
# Totals are added up before rounding, so they can differ from the sum of what is shown.
_ROUNDING = 1e-3
_LEAST_EVIDENCE = 6
_LEAST_EVIDENCE_IF_MARKED = 3  # by a gap or a label that sets the rows apart anyway
_EVIDENCE_OF_A_TERM = np.log10(2)  # each halves the chance that the next cell is as large as all
_LEAST_TERMS = 3  # in one sum at least, or every third Fibonacci number would be a subtotal
_MOST_COLUMNS = 30  # that are added up, or searched for gaps: more would show nothing new
_PROBED = 8  # marked rows that are tried before all are
_FIRST_WINDOW = 32  # rows
_STEP_SAMPLE = 1000  # cells that show how finely a column is written


def close(stated: Floats, added: Floats) -> Mask:
    return np.abs(stated - added) <= _ROUNDING * np.abs(added)


class Sums:
    """A table's numeric columns. Its first row may stand for the sum of `first_counts` rows."""

    def __init__(self, numeric: list[Floats], first_counts: int = 1) -> None:
        self.numeric, self.first_counts = numeric[:_MOST_COLUMNS], first_counts
        self.steps = np.array([_step(values[:_STEP_SAMPLE]) for values in self.numeric])

    def weigh(self, ends: Ints, start: int = 0) -> tuple[Mask, Floats, Ints]:
        """For each of `ends`: whether it adds up the rows above, its evidence, and their number."""
        cells = self._cells(start, ends[-1] + 1)
        stated, starts = cells[ends - start], np.append(0, ends[:-1] - start + 1)
        cells[ends - start] = 0
        added, terms = (
            np.add.reduceat(cells, starts),
            np.add.reduceat(cells != 0, starts, dtype=int),
        )
        terms[0] += (self.first_counts - 1) * (start == 0)
        agrees = (stated != 0) & close(stated, added)
        error, sizes = np.abs(stated - added), np.abs(cells)
        digits = np.log10(1 + np.abs(stated) / np.maximum(self.steps, error))
        # Terms of both signs can add up to one of their own size. And 1, 2, 4, 8 almost add up.
        exceeds = np.abs(stated) > np.maximum.reduceat(sizes, starts)
        sharp = error < np.minimum.reduceat(np.where(sizes > 0, sizes, np.inf), starts) / 2
        evidence = (digits + _EVIDENCE_OF_A_TERM * terms * exceeds) * (agrees & sharp & (terms > 1))
        # A row of sums may also hold a few cells that are none, such as a mean or a year.
        most_terms, share = (terms * agrees).max(axis=1), _share(agrees, stated)
        holds = share >= np.where(most_terms > 1, 0.5, 1)
        return holds, evidence.max(axis=1) * holds, most_terms

    def may_end_at(self, rows: Ints) -> bool:
        """Whether any of a few rows is a subtotal. Rows that hold no number cost nothing."""
        stated = any(np.nan_to_num(values[rows]).any() for values in self.numeric)
        return stated and bool(self.weigh(rows)[0].any())

    def chain(self) -> tuple[Ints, float]:
        """The first row that adds up those above, the next that adds up those since, and so on."""
        largest = np.array(
            [np.fmax.reduce(np.abs(values[1:]), initial=0) for values in self.numeric]
        )
        ends: list[int] = []
        start, evidence, most_terms = 0, 0.0, 0
        # A row that repeats the one above is its sum too, and shows nothing: few such are followed.
        while len(ends) <= evidence + 1 and (end := self._next_sum(start, largest)):
            _, weights, terms = self.weigh(np.array([end]), start)
            start, evidence, most_terms = end + 1, evidence + weights[0], max(most_terms, terms[0])
            ends.append(end)
        return np.array(ends, np.int64), evidence if most_terms >= _LEAST_TERMS else 0

    def _next_sum(self, start: int, largest: Floats) -> int | None:
        size = _FIRST_WINDOW
        while len(cells := self._cells(start, start + size)) > 1:
            stated, added = cells[1:], cells.cumsum(axis=0)[:-1]
            share = _share((stated != 0) & close(stated, added), stated)
            found = share > 0.5
            found[0] = share[0] == 1  # of one row, which constant columns would always pass for
            if found.any():
                return start + 1 + int(found.argmax())
            within_reach = np.abs(cells).sum(axis=0) < 2 * largest
            if len(cells) < size or not within_reach.any():
                break
            size *= 4
        return None

    def _cells(self, start: int, end: int) -> Floats:
        cells = np.array([values[start:end] for values in self.numeric], float).T
        return np.where(np.isnan(cells), 0, cells)


def unnamed_subtotals(columns: list[pd.Series], sums: Sums) -> Ints:
    """The subtotals that no known word announces."""
    chain, evidence = sums.chain()
    found = chain if evidence >= _LEAST_EVIDENCE else chain[:0]
    # A chain ends at the first sum that is wrong. The rows that are marked alike go on past it.
    for marked in _marks(columns, chain):
        ends = np.flatnonzero(marked[1:]) + 1
        if len(found) < len(ends) <= len(marked) / 2 and sums.may_end_at(ends[:_PROBED]):
            holds, weights, _ = sums.weigh(ends)
            convincing = holds.mean() >= 0.5 and weights.sum() >= _LEAST_EVIDENCE_IF_MARKED
            if convincing and holds.sum() > len(found):
                found = ends[holds]
    return found


def _marks(columns: list[pd.Series], chain: Ints) -> Iterator[Mask]:
    """Rows that have something in common: a gap in one column, or the label of the first sum."""
    for column in columns[:_MOST_COLUMNS]:
        yield column.isna().to_numpy()
    for column in columns[: LABEL_COLUMNS if len(chain) else 0]:
        if kind_of(column) == "text":
            yield (column == column.iloc[chain[0]]).to_numpy()


def _share(agrees: Mask, stated: Floats) -> Floats:
    """Of each row's numbers, the share that agree."""
    return agrees.sum(axis=1) / np.maximum(1, (stated != 0).sum(axis=1))


def _step(values: Floats) -> float:
    steps = np.diff(np.unique(np.append(values[~np.isnan(values)], 0.0)))
    return float(steps.min(initial=np.inf))
