"""Values that would make a broken row fit, were one cell to hold them."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints
from cplcore.kinds import kind_of
from cplcore.rules.expressions import ByCategory, Column, Comparison
from cplcore.rules.rule import Rule
from cplcore.suspects.slips import NO_SLIP, slips_of
from cplcore.suspects.trials import Formula

_SECANT_STEPS = 12
_SETTLED = 0.01  # of the first difference. A rounded term leaves some
_NUDGES = np.array([1 - 1e-13, 1 + 1e-13])
_NEAR = 0.05  # of the way from a root to the written value
_MOST_ROWS = 25_000  # that are looked into for one formula; any more are put down to its result
_LARGEST_TOTAL = 200  # rows. In a larger one, a wrong part is found only if its own row breaks too
_MOST_CATEGORIES = 50
_AT_ONCE = 2000  # cells, each of which has some hundreds of slips


def proposals(formula: Formula, column: str, decimals: int | None) -> Iterator[pd.DataFrame]:
    """With `row`, `expected`, `slip` and `chance`, as in `Slips`. `decimals` are the column's."""
    cells, broken = formula.cells, np.flatnonzero(formula.broken)[:_MOST_ROWS]
    for readers, rows in formula.read_by(broken, column, _LARGEST_TOTAL):
        known = cells.table[column].notna().to_numpy()[rows]
        readers, rows = readers[known], rows[known]
        for start in range(0, len(rows), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            if kind_of(cells.table[column]) == "number":
                tried = _numbers(formula, readers[part], rows[part], column, decimals)
            else:
                tried = _categories(formula, len(rows[part]), column)
            at, values = tried.pop("cell").to_numpy() + start, tried["expected"].to_numpy()
            yield tried.assign(row=rows[at])[formula.fits(readers[at], rows[at], column, values)]


def _numbers(
    formula: Formula, readers: Ints, rows: Ints, column: str, decimals: int | None
) -> pd.DataFrame:
    """Each rule's root, and the slips that are near one. All slips, where roots tell little."""
    written = formula.cells.numbers(Column(column))[rows]
    solvable = (rule for rule in formula.rules if column in formula.sources(rule.equation.columns))
    roots = [_root(formula, rule, readers, rows, column, written) for rule in solvable]
    roots = [root for root in roots if not np.isnan(root).all()] or [np.full(len(rows), np.nan)]
    # Both ways, since a value that is halfway may have been rounded up or down.
    values = (
        np.array(roots)
        if decimals is None
        else np.round(np.multiply.outer(_NUDGES, roots), decimals)
    )
    cell = np.broadcast_to(np.arange(len(rows)), values.shape)[known := np.isfinite(values)]
    found = pd.DataFrame(
        {"cell": cell, "expected": values[known] + 0.0, "slip": NO_SLIP, "chance": 0.0}
    )
    if decimals is None:
        return found
    slips = slips_of(written, decimals)
    near, sharp = np.zeros(len(slips.cell), dtype=bool), np.ones(len(rows), dtype=bool)
    for root in roots:
        reach = _NEAR * np.abs(root - written) + 10.0**-decimals
        near |= np.abs(slips.value - root[slips.cell]) <= reach[slips.cell]
        for beside in (root - reach, root + reach):  # as under a cap, where any value will do
            sharp &= ~np.isnan(root) & ~formula.fits(readers, rows, column, beside)
    columns = dict(zip(found.columns, slips, strict=True))
    return pd.concat([pd.DataFrame(columns)[near | ~sharp[slips.cell]], found], ignore_index=True)


def _categories(formula: Formula, count: int, column: str) -> pd.DataFrame:
    trees = (
        tree for rule in formula.rules for tree in (rule.equation.difference, rule.where) if tree
    )
    named = dict.fromkeys(
        text
        for tree in trees
        for node in tree.nodes()
        if isinstance(node, ByCategory | Comparison) and node.subject == Column(column)
        for text in (node.categories if isinstance(node, ByCategory) else node.values)
        if text
    )
    words = np.array(list(named) if len(named) <= _MOST_CATEGORIES else [], dtype=object)
    tried = {"cell": np.arange(count).repeat(len(words)), "slip": NO_SLIP, "chance": 0.0}
    return pd.DataFrame(tried | {"expected": pd.Series(np.tile(words, count), dtype=object)})


@np.errstate(all="ignore")
def _root(
    formula: Formula, rule: Rule, readers: Ints, rows: Ints, column: str, written: Floats
) -> Floats:
    """By the secant method, since a column may stand in several terms. It starts between the
    column's usual value and the written one, either of which may lie where a cap holds."""

    def difference(values: Floats) -> Floats:
        return formula.trying(readers, rows, column, values).numbers(rule.equation.difference)

    usual = np.nanmedian(formula.cells.numbers(Column(column))[:: len(formula.cells) // 1000 + 1])
    start = np.where(written == usual, 1.1 * written + 1, usual)
    root = _secant(difference, start, written)
    if np.isnan(root).any():  # a divisor: the difference is straight in its reciprocal
        inverse = _secant(lambda values: difference(1 / values), 1 / start, 1 / written)
        root = np.where(np.isnan(root), 1 / inverse, root)
    return np.where(root == written, np.nan, root)


def _secant(difference: Callable[[Floats], Floats], last: Floats, now: Floats) -> Floats:
    """NaN where it does not settle."""
    before, off = difference(last), difference(now)
    first = np.abs(off)
    for _ in range(_SECANT_STEPS):
        step = off * (now - last) / (off - before)
        if not (moving := np.abs(step) > 1e-15 * np.abs(now)).any():
            break
        new = np.where(moving & np.isfinite(step), now - step, now)
        (last, before), (now, off) = (now, off), (new, difference(new))
    return np.where(np.abs(off) <= _SETTLED * first, now, np.nan)
