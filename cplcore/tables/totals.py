"""Rows that total or average the others. Such a row is no record, and would pull on every fit."""

from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa

from cplcore.arrays import Floats, Ints, Mask
from cplcore.kinds import kind_of
from cplcore.tables.cells import Cells, matches
from cplcore.tables.subtotals import LABEL_COLUMNS, Sums, close, unnamed_subtotals

_WORDS = "(sub-?)?totals?|totale|totaal|totalt|sum|summe|suma|gesamt|insgesamt|итого|合计|合計"
_LABEL = rf"(?i)((grand|overall) )?({_WORDS}|average|mean)( ?\(.*\))? ?:?"
_IN_A_LABEL = rf"(?i)({_WORDS})[ :].*|.* ({_WORDS}):?|{_WORDS}"
_MOST_LABELLED = 4  # rows at the end, as in Subtotal, Total, Average
# With fewer terms, or in one column of several, a row can be the sum of the others by chance.
_LEAST_TERMS = 3
_LEAST_TERMS_IN_ONE_COLUMN = 5


def labelled_totals(columns: list[Cells]) -> int:
    """How many of the last rows are called "Total" or the like, if no other row is."""
    start = max(1, len(columns[0]) - _MOST_LABELLED)
    for cells in columns[:LABEL_COLUMNS]:
        at_end = np.logical_and.accumulate(matches(cells[start:], _LABEL)[::-1]).sum()
        if at_end and matches(cells, _LABEL).sum() == at_end:
            return int(at_end)
    return 0


@np.errstate(over="ignore", invalid="ignore")
def computed_totals(columns: list[pd.Series], first_counts: int = 1) -> Mask:
    """Subtotals that add up the rows above them, and a first or last row that adds up all.

    The first row may stand for the sum of `first_counts` rows that went before.
    """
    numeric = [column.to_numpy() for column in columns if kind_of(column) == "number"]
    totals, named = np.zeros((2, len(columns[0])), bool)
    for column in columns[:LABEL_COLUMNS]:
        if kind_of(column) == "text":
            named |= matches(pa.array(column), _IN_A_LABEL)
    ends = np.flatnonzero(named)
    if numeric:
        subtotals = Sums(numeric, first_counts)
        totals[ends] = subtotals.weigh(ends)[0] if len(ends) else False
        totals[unnamed_subtotals(columns, subtotals)] = True
    sums = np.array([_sum(values) for values in numeric])
    for row in (len(totals) - 1, 0):
        others = np.flatnonzero(totals)
        totals[row] |= _totals_the_rest(numeric, sums, row, others, bool(named[row]))
    return totals


def _totals_the_rest(
    numeric: list[Floats], sums: Floats, row: int, totals: Ints, named: bool
) -> bool:
    left_out = np.append(row, totals[totals != row])
    apart = np.array([values[left_out] for values in numeric], float).reshape(-1, len(left_out))
    stated = np.abs(apart[:, 0]) > 0
    needed = 1 if named or stated.sum() == 1 else max(2, stated.sum() / 2)
    agrees = stated & close(apart[:, 0], sums - np.nansum(apart, axis=1))
    agreeing = list(compress(numeric, agrees))
    if len(agreeing) < needed:
        return False
    least = _LEAST_TERMS if len(agreeing) > 1 else _LEAST_TERMS_IN_ONE_COLUMN
    return named or any(_no_accident(it[row], np.delete(it, left_out), least) for it in agreeing)


def _sum(values: Floats) -> float:
    total = values.sum(dtype=float)  # nansum would copy the column
    return values.sum(where=~np.isnan(values)) if np.isnan(total) else total


def _no_accident(total: float, terms: Floats, least: int) -> bool:
    """Terms of both signs can add up to one of their own size. And 1, 2, 4, 8 almost add up."""
    sizes = np.abs(terms[np.abs(terms) > 0])
    if len(sizes) < least:
        return False
    return bool(abs(total) > sizes.max() and abs(total - _sum(terms)) < sizes.min() / 2)
