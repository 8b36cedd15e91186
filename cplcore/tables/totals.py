"""Rows that total or average the others. Such a row is no record, and would pull on every fit."""

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.tables.cells import Cells, matches
from cplcore.tables.kinds import columns_of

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


def labelled_totals(columns: list[Cells]) -> Mask:
    """The last rows, if they are called "Total" or the like and no other row is."""
    rows = len(columns[0])
    start = max(1, rows - _MOST_LABELLED)
    labelled = np.zeros(rows, bool)
    for cells in columns[:_LABEL_COLUMNS]:
        at_end = np.logical_and.accumulate(matches(cells[start:], _LABEL)[::-1])[::-1]
        if at_end.any() and matches(cells, _LABEL).sum() == at_end.sum():
            labelled[start:] |= at_end
    return labelled


def computed_totals(table: pd.DataFrame, columns: list[Cells]) -> Mask:
    """Subtotals that add up the rows above them, and a first or last row that adds up all."""
    numeric = [table[name].to_numpy(dtype=float) for name in columns_of(table, "number")]
    totals = np.zeros(len(table), bool)
    worded = [
        cells
        for cells, dtype in zip(columns[:_LABEL_COLUMNS], table.dtypes, strict=False)
        if dtype.kind not in "fMm"
    ]
    named = np.any([totals, *(matches(cells, _IN_A_LABEL) for cells in worded)], axis=0)
    ends = np.flatnonzero(named)
    if numeric and len(ends):
        totals[ends] = _are_subtotals(numeric, ends)
    for row in (len(table) - 1, 0):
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
    stated = [values for values in numeric if np.nan_to_num(values[row]) != 0]
    needed = 1 if named or len(stated) == 1 else max(2, len(stated) / 2)
    least = _LEAST_TERMS_IN_ONE_COLUMN if needed == 1 and not named else _LEAST_TERMS
    agreeing = 0
    for checked, values in enumerate(stated):
        if agreeing + len(stated) - checked < needed:
            break
        terms = values[others & ~np.isnan(values)]
        if np.count_nonzero(terms) >= least and _close(values[row], terms.sum()):
            agreeing += named or abs(values[row]) > np.abs(terms).max()
    return agreeing >= needed
