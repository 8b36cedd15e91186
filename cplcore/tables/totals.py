"""Rows that total or average the others. Such a row is no record, and would pull on every fit."""

import numpy as np
import pandas as pd
import pyarrow as pa

from cplcore.arrays import Floats, Ints, Mask
from cplcore.tables.cells import Cells, matches
from cplcore.tables.kinds import kind_of

_WORDS = "(sub-?)?totals?|totale|totaal|totalt|sum|summe|suma|gesamt|insgesamt|итого|合计|合計"
_LABEL = rf"(?i)((grand|overall) )?({_WORDS}|average|mean)( ?\(.*\))? ?:?"
_IN_A_LABEL = rf"(?i)({_WORDS})[ :].*|.* ({_WORDS}):?|{_WORDS}"
_LABEL_COLUMNS = 2  # a label stands at the left
_MOST_LABELLED = 4  # rows at the end, as in Subtotal, Total, Average
# With fewer terms, or in one column of several, a row can be the sum of the others by chance.
_LEAST_TERMS = 3
_LEAST_TERMS_IN_ONE_COLUMN = 5
# Totals are added up before rounding, so they can differ from the sum of what is shown.
_ROUNDING = 1e-3
_GLANCE = 200


def labelled_totals(columns: list[Cells]) -> int:
    """How many of the last rows are called "Total" or the like, if no other row is."""
    start = max(1, len(columns[0]) - _MOST_LABELLED)
    for cells in columns[:_LABEL_COLUMNS]:
        at_end = np.logical_and.accumulate(matches(cells[start:], _LABEL)[::-1]).sum()
        if at_end and matches(cells, _LABEL).sum() == at_end:
            return int(at_end)
    return 0


def computed_totals(columns: list[pd.Series]) -> Mask:
    """Subtotals that add up the rows above them, and a first or last row that adds up all."""
    numeric = [column.to_numpy() for column in columns if kind_of(column) == "number"]
    totals, named = np.zeros((2, len(columns[0])), bool)
    for column in columns[:_LABEL_COLUMNS]:
        if kind_of(column) == "text":
            named |= matches(pa.array(column), _IN_A_LABEL)
    ends = np.flatnonzero(named)
    if numeric and len(ends):
        totals[ends] = _are_subtotals(numeric, ends)
    for row in (len(totals) - 1, 0):
        totals[row] |= _totals_the_rest(numeric, row, totals, bool(named[row]))
    return totals


def _close(stated: Floats, added: Floats) -> Mask:
    return np.abs(stated - added) <= _ROUNDING * np.abs(added)


def _are_subtotals(numeric: list[Floats], ends: Ints) -> Mask:
    starts = np.append(0, ends[:-1] + 1)
    agreeing, stated = np.zeros((2, len(ends)))
    for values in numeric:
        running = np.append(0, np.nancumsum(values))
        counts = np.nan_to_num(values[ends]) != 0
        agreeing += counts & _close(values[ends], running[ends] - running[starts])
        stated += counts
    return (agreeing > 0) & (agreeing >= stated / 2)


def _totals_the_rest(numeric: list[Floats], row: int, totals: Mask, named: bool) -> bool:
    others = ~totals
    others[row] = False
    stated = [values for values in numeric if abs(values[row]) > 0]
    needed = 1 if named or len(stated) == 1 else max(2, len(stated) / 2)
    least = _LEAST_TERMS_IN_ONE_COLUMN if needed == 1 and not named else _LEAST_TERMS
    if not named:  # a total is larger than its terms, and a look at a few rules out most rows
        few = np.flatnonzero(others[:_GLANCE])
        stated = [values for values in stated if not (abs(values[few]) >= abs(values[row])).any()]
    if len(stated) < needed:
        return False
    terms = (np.nan_to_num(values[others]) for values in stated)
    agreeing = (
        np.count_nonzero(added) >= least and _close(values[row], added.sum())
        for values, added in zip(stated, terms, strict=True)
    )
    return sum(map(bool, agreeing)) >= needed
