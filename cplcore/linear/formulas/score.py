"""The one score of formulas: the length of the table's description, in nats.

Without a formula, each value of a column is described by how common it is there. With one, the
description holds the formula's wording, the place of each value within the formula's tolerance,
and the rows that break it, with their values. The formula's gain is the difference.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cplcore.arrays import Floats, Mask
from cplcore.linear.formulas.sheet import Rows, Sheet, Walk, cells_of, column_of, first_of_each
from cplcore.rules.equation import Equation
from cplcore.rules.expressions import (
    Aggregate,
    ByCategory,
    Call,
    Column,
    Comparison,
    Expression,
    If,
    Number,
    Shifted,
    Sum,
)
from cplcore.rules.tolerance import FLOAT_ERROR, Precision, Tolerance

DIGIT = math.log(10)
# What a reader pays for each sign. A rarer one costs more, and so does one that is harder to read.
SIGNS = {"+": 0.5, "-": 1.2, "*": 1.0, "/": 1.2, "^": 0.0, "log": 1.5, "ifblank": 0.5}
OTHER_SIGN = 2.5
_OTHER_ROW = {"previous": 2.0, "next": 4.0}
_TYPED = 4 * DIGIT  # a misfit costs no more for being written to fifteen digits
# Formulas are compared as if on this many rows. On thousands, a few more typing errors in one
# column than in another would outweigh any difference in their wording.
_COMPARED = 40
_FINE = 4.5  # nats: a column of about a hundred values is rounded finely enough to hide little

_SINGLE = 4 * float(np.finfo(np.float32).eps)  # what a few operations in single precision lose
_DOUBLE = 1e-13  # and what many lose in double precision, or a coefficient of thirteen digits
# Rounded inputs explain the residuals only if one row in ten uses this share of their tolerance.
_FILLED = 0.1
_TAILS = 0.02  # the share of the rows that may lie just outside a tolerance
_LOPSIDED = 0.25  # standard deviations: how far from 0 rounding halves upwards may leave the mean

# The share of the rows that may break a formula. It is the second for a column of few values, and
# for a plain sum, which is then one of several groups. In a short table a handful may break it, up
# to the last share.
_BROKEN, _BROKEN_SUM, _HANDFUL, _BROKEN_SHORT = 0.3, 0.1, 6, 0.2
_MATTERS = 0.6  # it must hold on this share of the rows where an input is not at its usual value
_MISFITS_SHARE = 0.6  # of what it saves, which its misfits may cost
_MARGIN = 2.0  # times its wording, which its distinct rows must save: many formulas are tried
_SHARP = 1e-6  # of a column's spread: a tolerance so fine that no smooth fit comes within it
_PER_ROW = 2.5  # nats that it must save on each row with a coarser one
_TWO_RULES = 0.9  # the share of the rows whose residuals have one of two sizes


class Rung(NamedTuple):
    """A tolerance, and what it comes to on each row."""

    tolerance: Tolerance
    width: Floats


@dataclass(frozen=True, eq=False)
class Score:
    wording: float
    """Nats to state the formula."""
    saved: float
    """Nats that would describe the left side, were there no formula."""
    slack: float
    """Nats to place its values within the tolerance, where that is wider than their rounding."""
    misfits: float
    """Nats to name the rows that break it, and to give their values."""
    rung: Rung
    distance: Floats
    """Each row's absolute residual, or NaN if the formula cannot judge it."""
    is_perfect: bool
    """Whether no column's rounding is needed, only that of storing the numbers."""

    @property
    def checked(self) -> Mask:
        return ~np.isnan(self.distance)

    @property
    def held(self) -> Mask:
        return self.distance <= self.rung.width

    @property
    def gain(self) -> float:
        return self.saved - self.spent

    @property
    def spent(self) -> float:
        return self.wording + self.slack + self.misfits

    def mends(self, other: "Score") -> bool:
        """Whether it holds on enough of the rows that break the other to pay for its wording."""
        return bool(
            other.misfits and self.spent < other.spent and self.held.sum() > other.held.sum()
        )

    @property
    def length(self) -> float:
        """What it takes to describe a few dozen rows, at a nat for each that it cannot judge."""
        return self.own_length + self._share * self.misfits + _COMPARED * self.bluntness

    @property
    def bluntness(self) -> float:
        """Nats for each row that a coarse rounding may hide, which a finer column would show."""
        per_row = (self.saved - self.slack) / max(int(self.checked.sum()), 1)
        return 0.0 if self.is_perfect else max(_FINE - per_row, 0.0)

    @property
    def own_length(self) -> float:
        """The part of `length` that differs between two forms of one relation."""
        return self.wording + self._share * self.slack + _COMPARED * (1 - self.checked.mean())

    @property
    def _share(self) -> float:
        return min(_COMPARED / max(int(self.checked.sum()), 1), 1)


def score(formula: Equation, sheet: Sheet) -> Score:
    """Under the tolerance that describes the table best."""
    residuals = sheet.rows(formula.difference)
    distance, checked = np.abs(residuals), ~np.isnan(residuals)
    count, wording = np.count_nonzero(checked), cost(formula.right, sheet)
    rungs = ladder(formula, sheet.rows)
    nats = sheet.cell(formula.left).surprise(rungs["result"].width)
    # No error is typed into the last digits of a stored number, so a tolerance for those is free.
    free = rungs.get("single", rungs["result"]).width
    options: list[Score] = []
    for name, rung in rungs.items():
        held = distance <= rung.width
        broken = count - np.count_nonzero(held)
        is_perfect = name in ("stored", "single")
        if not is_perfect and not _is_like_rounding(residuals[checked] / rung.width[checked], name):
            continue
        # Where rounded inputs explain as much, other rows may well need all of that tolerance.
        if name == "twice" and any(each.held.sum() >= held.sum() for each in options):
            continue
        naming = math.lgamma(count + 1) - math.lgamma(broken + 1) - math.lgamma(count - broken + 1)
        slack = float(np.log(np.maximum(rung.width[held] / free[held], 1)).sum())
        values = float(np.minimum(nats[checked & ~held], _TYPED).sum())
        saved = float(nats[held].sum()) + values
        options.append(Score(wording, saved, slack, naming + values, rung, distance, is_perfect))
        if not broken:
            break
    return min(options, key=lambda option: option.slack + option.misfits)


def _is_like_rounding(shares: Floats, rung: str) -> bool:
    """Whether residuals, as shares of a tolerance, lie within it as those of rounding would.

    Noise has tails, while rounding has none. A tolerance that is wider than the result's own must
    also be used, and on both sides alike.
    """
    inside = shares[np.abs(shares) <= 1]
    tails = np.count_nonzero(np.abs(shares) <= 2) - len(inside)
    if not len(inside) or tails > (rung != "twice") * max(_TAILS * len(inside), 1):
        return False
    is_even = abs(inside.mean()) < inside.std() * (_LOPSIDED + 3 / math.sqrt(len(inside)))
    return rung == "result" or bool(is_even and np.mean(np.abs(inside) > _FILLED) > 0.1)


def ladder(formula: Equation, rows: Rows) -> dict[str, Rung]:
    """Tolerances, by what they allow for.

    "stored": what programs lose of numbers. "result": the left side's rounding too. "single":
    arithmetic in single precision. "inputs": rounded inputs, whole numbers aside. "counts": in a
    plain sum, those as well. "twice": rounding at two steps.
    """
    sheet, slopes = rows.sheet, rows.slopes(formula.difference)
    own = {c: sheet.precisions[c] for cell in slopes if (c := column_of(cell))}
    left = Column(formula.column)
    sizes = {cell: np.abs(slope * np.nan_to_num(rows(cell))) for cell, slope in slopes.items()}
    dust = FLOAT_ERROR * (sum(sizes.values()) + abs(formula.right.constant)) + 1e-300

    def rung(rounded: set[Column], relative: float = 0.0, within: float = 0.0) -> Rung:
        width, named = within + dust, {}
        for cell in slopes:
            if column := column_of(cell):
                precision, lost = own[column], own[column].relative + relative
                if column in rounded:
                    width = width + np.abs(slopes[cell]) * rows.half_width(cell)
                    width = width + relative * sizes[cell]
                else:
                    precision, width = Precision(), width + lost * sizes[cell]
                named[column.name] = replace(precision, relative=lost)
        rounding = {name: each for name, each in named.items() if each != Precision()}
        return Rung(Tolerance(within, rounding), np.asarray(width))

    stored = set(filter(sheet.is_stored, own))
    result = stored | {left}
    rungs = {"stored": rung(stored), "result": rung(result, 0.0 if own[left].step else _DOUBLE)}
    if left in stored:
        rungs["single"] = rung(result, _SINGLE)
    rungs["inputs"] = rung(result | {column for column in own if not sheet.cell(column).is_whole})
    if _is_sum(formula.right):
        rungs["counts"] = rung(set(own))
    if left not in stored:
        rungs["twice"] = rung(result, within=own[left].step / 2)
    return rungs


def is_believed(formula: Equation, found: Score, fitted: int, sheet: Sheet) -> bool:
    """Whether the gain is the formula's own doing, and what is left is rounding and a few errors.

    `fitted` of its numbers have all the digits that the rows can vouch for, as a fit's do.
    """
    rows, held, checked = sheet.rows, found.held, found.checked
    cells = cells_of(formula.difference)
    count, broken = np.count_nonzero(checked), np.count_nonzero(checked & ~held)
    is_sum = _is_sum(formula.right)
    is_coarse = found.saved < _FINE * count
    most = max(
        (_BROKEN_SUM if is_sum or is_coarse else _BROKEN) * count,
        min(_HANDFUL, _BROKEN_SHORT * count),
    )
    if not count or broken > most or found.misfits > _MISFITS_SHARE * (found.saved - found.slack):
        return False
    for cell in cells:
        unusual = checked & (rows(cell) != sheet.cell(cell).median)
        if np.count_nonzero(held & unusual) < max(2, _MATTERS * np.count_nonzero(unusual)):
            return False
    if _says_nothing(formula, sheet) or not _is_rounding(formula, found, fitted, sheet):
        return False
    # Rows that repeat one another vouch for no number. They do vouch for a sum that has none.
    distinct = first_of_each(np.array([rows(cell)[held] for cell in cells]))
    if is_sum and not broken and {*map(abs, _numbers(formula.right))} <= {0, 1}:
        are_flags = all(sheet.cell(cell).distinct == 2 for cell in cells)
        distinct = sheet.is_original[held] | are_flags
    left, width = (
        sheet.cell(formula.left),
        np.maximum(found.rung.width, sheet.half_width(formula.left)),
    )
    nats = np.maximum(left.surprise(width), np.log(left.spread / width / 2))[held]
    return found.gain > 0 and nats[distinct].sum() > _MARGIN * found.wording


def _is_rounding(formula: Equation, found: Score, fitted: int, sheet: Sheet) -> bool:
    """Whether it is more than a smooth fit: with numbers enough, one comes within any rounding."""
    held, width, distance = found.held, found.rung.width, found.distance
    if found.is_perfect or np.median(width[held]) < _SHARP * sheet.cell(formula.left).spread:
        return fitted <= 2 or _is_sum(formula.right)
    # A series is described as well by its steps from row to row.
    walks = {Walk.of(cell) for cell in cells_of(formula.right) if isinstance(cell, Shifted)}
    rivals = [formula.left, *(formula.left - walk(formula.left) for walk in {Walk(), *walks})]
    per_row = min(sheet.cell(rival).surprise(width)[held].mean() for rival in rivals)
    # Two rules that are a step apart are both within half a step of one between them.
    sizes, counts = np.unique((distance / width)[held].round(3), return_counts=True)
    is_between = sizes[0] > 0 and np.sort(counts)[-2:].sum() > _TWO_RULES * counts.sum()
    return bool(fitted <= 1 and per_row >= _PER_ROW and not is_between)


def _says_nothing(formula: Equation, sheet: Sheet) -> bool:
    """Whether it only counts the rows, or says that something stays as it was on the row before."""
    cells = cells_of(formula.difference)
    if sum(isinstance(term, Aggregate) for term in formula.terms) > 1:  # a formula's own mean
        return True
    there = {cell.value for cell in cells if isinstance(cell, Shifted)}
    if there == {cell for cell in cells if not isinstance(cell, Shifted)}:
        return len(there) > 1 or formula.right.weights == (1.0,)
    return all(isinstance(term, Column) and sheet.counts_rows(term) for term in formula.terms)


def _is_sum(right: Expression) -> bool:
    """Whether it is a sum of columns as they are, within any bounds."""
    match right:
        case Sum((Call("min" | "max", (inner, Number())),), (1.0,), 0.0):
            return _is_sum(inner)
    return all(isinstance(term, Column) for term in Sum.of(right).terms)


def _numbers(expression: Expression) -> Iterator[float]:
    """Those of its numbers that are in no table by category."""
    for node in expression.nodes():
        if isinstance(node, Sum):
            yield from (*node.weights, node.constant)
        elif isinstance(node, Number):
            yield node.value


def cost(expression: Expression, sheet: Sheet) -> float:
    """Nats to state it."""
    match expression:
        case Column():
            return column_cost(sheet) + math.log1p(sheet.costs[expression]) - math.log(2)
        case Number(value):
            return number_cost(value)
        case Sum(terms, weights, constant):
            signs = sum(
                SIGNS["-" if weight < 0 else "+"] for weight in (*weights, constant) if weight
            )
            # A number that several terms share is stated once.
            numbers = sum(map(number_cost, {*map(abs, weights)} - {1})) + number_cost(constant)
            return signs + numbers + sum(cost(term, sheet) for term in terms)
        case Call(function, arguments):
            return SIGNS.get(function, OTHER_SIGN) + sum(cost(part, sheet) for part in arguments)
        case If(Comparison(subject, _, (value,))):
            return 2 * OTHER_SIGN + cost(subject, sheet) + number_cost(float(value))
        case ByCategory(numbers=numbers):
            return (
                OTHER_SIGN
                + column_cost(sheet)
                + sum(SIGNS["-" if n < 0 else "+"] + number_cost(n) for n in numbers)
            )
        case Shifted(value, per, order, direction):
            named = len(per) + (order is not None)
            return _OTHER_ROW[direction] + cost(value, sheet) + named * column_cost(sheet)
    return OTHER_SIGN + 2 * column_cost(sheet)


def column_cost(sheet: Sheet) -> float:
    return math.log(len(sheet.columns) + 4)


@lru_cache(maxsize=4096)
def number_cost(value: float) -> float:
    """By its digits as a decimal, or as a fraction such as 2/3 or 1/365. A power of 10 is less."""
    if value == 0 or not math.isfinite(value):
        return 0.0
    size = abs(value)
    fraction = Fraction(size).limit_denominator(12)
    options = [_digits(size), _digits(1 / size) + 0.2]
    if fraction.numerator < 100 and math.isclose(fraction, size, rel_tol=1e-13):
        options.append(_digits(fraction.numerator) + 1)
    return DIGIT * min(options) - (math.log10(size) % 1 == 0) - (size == 2)


def _digits(value: float) -> int:
    return len(f"{value:.12e}".split("e")[0].replace(".", "").rstrip("0"))
