"""Choosing among the proposals: by the rules that each mends, its slip, and how usual it is."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import reduce

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints
from cplcore.kinds import kind_of
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column, Expression
from cplcore.rules.rounding import precision_of
from cplcore.rules.rule import Rule
from cplcore.suspects.proposals import proposals
from cplcore.suspects.slips import ANY_VALUE, KINDS, NO_SLIP, Usual
from cplcore.suspects.trials import Formula

COLUMNS = ["row", "column", "value", "expected", "chance", "reason", "entry"]
SURE = 0.8
"""With a smaller chance for the likeliest cell, the others are listed too."""
CANNOT_TELL = "The rules cannot tell which cell of this row is wrong."
RECURS = "{:,} other rows are off by the same amount, so this may be a rule and no slip."

_RECURRING = 0.25  # the chance that such rows are wrong at all
# In nats. Each further broken check would take another error to explain.
_PER_CHECK = 12.0
# A wrong result may have been carried into later formulas, which then break if it is put right.
_CARRIED_ON = 2.0
_WRONG_CATEGORY = 0.02  # the chance that a wrong cell is the label of another category
_LISTED, _LEAST_CHANCE = 4, 0.03  # cells of a row that the rules cannot tell apart
_ROUNDS = 4  # each finds at most one wrong cell for a row or a total
_AGREE = ("", "", "Two formulas agree on that.", "Three formulas agree on that.")


def find_suspects(
    findings: Sequence[Sequence[Rule]],
    cells: Evaluator,
    derived: Mapping[str, Expression] | None = None,
) -> pd.DataFrame:
    """The likeliest wrong cell behind the rows that break exact `findings`, the largest first.

    `row` is a position. Where the rules cannot tell, a row's other candidates follow its first,
    with the same `entry`.
    `derived` are the columns that are computed from others: those are suspected in their place.
    """
    derived, entries, written = derived or {}, [], cells
    settled = [np.zeros(len(cells), dtype=bool) for _ in findings]
    for turn in range(_ROUNDS + 1):
        formulas = [Formula(rules, cells, derived) for rules in findings]
        for formula, done in zip(formulas, settled, strict=True):
            done |= ~formula.broken  # a repair may break a later formula, which is no new error
            formula.broken &= ~done
        if not turn:
            alike = reduce(np.maximum, (f.alike for f in formulas), np.zeros(len(cells), dtype=int))
        if turn == _ROUNDS or not len(chosen := _chosen(formulas)):
            break
        entries.append(chosen)
        cells = _repaired(cells, chosen.drop_duplicates("entry"), derived)
    return _in_order([*entries, *_unexplained(formulas)], written, alike)


def _chosen(formulas: Sequence[Formula]) -> pd.DataFrame:
    """Cells that explain different checks, the best first, each followed by its rivals."""
    columns = dict.fromkeys(name for f in formulas if f.broken.any() for name in f.columns)
    typed = (n for n in columns if kind_of(formulas[0].cells.table[n]) in ("number", "text"))
    cells = [cell for name in typed for cell in _best_values(formulas, name) if cell["mended"]]
    cells.sort(key=lambda cell: -cell["score"])
    by_check: dict[Hashable, list[dict]] = {}
    for cell in cells:
        for check in cell["mended"]:
            by_check.setdefault(check, []).append(cell)
    claimed: set[Hashable] = set()
    lines = []
    for entry, cell in enumerate(cells):
        if claimed.isdisjoint(cell["mended"]):
            claimed.update(cell["touched"])
            rivals = by_check[cell["mended"][0]]
            odds = np.exp([min(each["score"] - cell["score"], 0) for each in rivals])
            listed = [
                each | {"entry": entry, "chance": chance}
                for each, chance in zip(rivals, odds / odds.sum(), strict=True)
                if each is cell or (each["row"] == cell["row"] and chance >= _LEAST_CHANCE)
            ]
            listed.sort(key=lambda each: each["column"] != cell["column"])
            lines += listed[: 1 if listed[0]["chance"] >= SURE else _LISTED]
    return pd.DataFrame(lines)


def _best_values(formulas: Sequence[Formula], column: str) -> Iterator[dict]:
    """For each suspected cell of a column: its likeliest value, its log odds, and its checks."""
    cells = formulas[0].cells
    is_number = kind_of(cells.table[column]) == "number"
    step = precision_of(cells.numbers(Column(column))).step if is_number else 0.0
    decimals = round(-np.log10(step)) if step else None
    reading = [formula for formula in formulas if column in formula.columns]
    found = [part for formula in reading for part in proposals(formula, column, decimals)]
    if not (found := [part for part in found if len(part)]):
        return
    tried = pd.concat(found).sort_values("chance", ascending=False, kind="stable")
    tried = tried.drop_duplicates(["row", "expected"], ignore_index=True)
    rows, values = tried["row"].to_numpy(), tried["expected"].to_numpy()
    checks, score, agree = [], np.zeros(len(rows)), np.zeros(len(rows), dtype=int)
    carried = np.zeros(len(rows))
    is_result = any(rule.left == column for formula in formulas for rule in formula.rules)
    for formula in reading:
        any_mended = np.zeros(len(rows), dtype=bool)
        for readers in formula.readers(rows, column):
            fits = formula.fits(readers.clip(0), rows, column, values)
            broken = (readers >= 0) & formula.broken[readers]
            score += _PER_CHECK * (broken & fits)
            carried += (readers >= 0) & formula.fitting[readers] & ~fits
            any_mended |= broken & fits
            checks.append((formula, readers, broken, broken & fits))
        agree += any_mended
    score -= _CARRIED_ON * (carried > 0) if is_result else _PER_CHECK * carried
    score += np.log(_prior(tried, cells, column, step, is_result) if is_number else _WRONG_CATEGORY)
    # A cell is as likely as all its values together, and is shown with the likeliest.
    order = np.lexsort((-score, rows))
    firsts = np.flatnonzero(np.diff(rows[order], prepend=-1))
    totals = np.logaddexp.reduceat(score[order], firsts)
    for at, total in zip(order[firsts].tolist(), totals.tolist(), strict=True):
        slip = "" if (kind := tried["slip"].iat[at]) == NO_SLIP else list(KINDS)[kind]
        yield {
            "row": rows[at],
            "column": column,
            "expected": values[at],
            "score": total,
            "reason": f"{slip} {_AGREE[min(agree[at], 3)]}".strip(),
            "mended": [_check(f, readers[at]) for f, readers, _, mended in checks if mended[at]],
            "touched": [_check(f, readers[at]) for f, readers, broken, _ in checks if broken[at]],
        }


def _check(formula: Formula, row: int) -> Hashable:
    """One formula on one row; but on all the rows of a total, since one cell can break them all."""
    return id(formula), row if formula.groups is None else formula.groups[row]


def _prior(
    tried: pd.DataFrame, cells: Evaluator, column: str, step: float, is_result: bool
) -> Floats:
    """The odds that the cell had that value and was then written as it is. A result follows from
    its inputs, so only an input's value can be more or less usual."""
    numbers = cells.numbers(Column(column))
    usual = Usual(numbers, step or 1e-9 * float(np.nanstd(numbers)) or 1.0)
    as_written = usual.chance(numbers[tried["row"]], itself=1)
    chance = tried["chance"].to_numpy() + ANY_VALUE * np.minimum(as_written, 0.01)
    return chance if is_result else chance * usual.chance(tried["expected"].to_numpy()) / as_written


def _repaired(
    cells: Evaluator, repairs: pd.DataFrame, derived: Mapping[str, Expression]
) -> Evaluator:
    table = cells.table.copy(deep=False)
    for name, own in repairs.groupby("column", sort=False):
        is_number = kind_of(table[name]) == "number"
        values = table[name].to_numpy(float if is_number else object, na_value=np.nan, copy=True)
        values[own["row"]] = own["expected"]
        table[name] = pd.Series(values, table.index, float if is_number else "str")
    for name in derived.keys() & set(table.columns):
        table[name] = Evaluator(table).cells(derived[name])
    return Evaluator(table, cells.scope)


def _unexplained(formulas: Sequence[Formula]) -> Iterator[pd.DataFrame]:
    """Rows that no one cell mends, each under the result of its nearest rule."""
    for formula in formulas:
        if len(rows := np.flatnonzero(formula.broken)):
            cells = formula.cells.take(rows)
            off = np.array([np.abs(rule.residuals(cells)) for rule in formula.rules])
            off[~np.array([cells.holds(rule.where) for rule in formula.rules])] = np.nan
            nearest: Ints = np.nan_to_num(off, nan=np.inf).argmin(axis=0)
            computed = np.array([cells.numbers(rule.equation.computed) for rule in formula.rules])
            yield pd.DataFrame(
                {
                    "row": rows,
                    "column": [formula.rules[k].left for k in nearest],
                    "expected": computed[nearest, np.arange(len(rows))],
                    "chance": 0.0,
                    "reason": "",
                    "entry": rows,
                }
            )


def _in_order(parts: Sequence[pd.DataFrame], cells: Evaluator, alike: Ints) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame(columns=COLUMNS).astype({"row": int, "chance": float, "entry": int})
    found = pd.concat(
        [p.assign(entry=f"{k} " + p["entry"].astype("str")) for k, p in enumerate(parts)]
    )
    found = found.drop_duplicates(["row", "column"], ignore_index=True)
    found["value"] = pd.Series(None, found.index, object)
    for name, own in found.groupby("column", sort=False):
        found.loc[own.index, "value"] = cells.table[name].to_numpy(dtype=object)[own["row"]]
    first = found.groupby("entry")[["chance", "value", "expected", "row"]].transform("first")
    value, expected = (
        pd.to_numeric(first[name], errors="coerce") for name in ("value", "expected")
    )
    unsure = (first["chance"] < SURE).map({True: f"{CANNOT_TELL} ", False: ""})
    reason = (
        (unsure + found["reason"])
        .str.strip()
        .replace("", "It is the likeliest cell to mend the row.")
    )
    others = alike[first["row"]] - 1
    reason = reason.mask(others > 0, pd.Series(others).map(RECURS.format))
    found["chance"] *= np.where(others > 0, _RECURRING, 1)
    size = (value - expected).abs().fillna(0)
    order = np.lexsort((first["row"], -size, others > 0))
    found = found.assign(reason=reason)[COLUMNS].iloc[order].reset_index(drop=True)
    return found.assign(entry=pd.factorize(found["entry"])[0]).infer_objects()
