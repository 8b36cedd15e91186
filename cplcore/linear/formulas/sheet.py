"""A table as a formula reads it: cells of the row itself, of its neighbours and of its group."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Literal, cast, get_args

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.kinds import kind_of
from cplcore.linear.columns import Columns
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import (
    Aggregate,
    ByCategory,
    Call,
    Column,
    Comparison,
    DatePart,
    Elapsed,
    Expression,
    If,
    Number,
    Part,
    Shifted,
    Sum,
)
from cplcore.rules.functions import FUNCTIONS
from cplcore.rules.rounding import precision_of
from cplcore.rules.text import number
from cplcore.rules.tolerance import Precision

MOST_LEVELS = 64  # a longer table of rates is no formula that anyone reads
_SAMPLE = 2048  # rows on which formulas are fitted and scored
_PER_LEVEL = 4  # rows of each category that a sample holds at least
# Each of these multiplies the terms that are tried, so only the first few of a table are used.
_MOST_KEYS, _MOST_WALKED_KEYS, _MOST_DATES, _MOST_ORDERS = 16, 6, 5, 2
_FIXED = 0.9  # the share of pairs with one key that must agree: typing errors spoil the others
_STORED, _FINE = 6, 1e-4  # significant digits, and a step, from which on rounding is a program's
_STORED_STEPS = 10  # a step must be this many times what single precision loses
_NUDGE = 1e-6  # of a value, for its derivative

Place = tuple[str, Hashable]
"""A column, and what is read of it: 0 for this row, -1 for the one before, 1 for the one after."""


@dataclass(frozen=True)
class Cell:
    """What a formula can read without arithmetic, on the rows of the sample."""

    values: Floats
    reads: Mapping[Place, float]
    """Its slope in each cell of the table that it is made from."""

    @cached_property
    def is_whole(self) -> bool:
        return not np.any(self.values % 1 > 0)

    @cached_property
    def median(self) -> float:
        return float(self._ordered[len(self._ordered) // 2]) if len(self._ordered) else 0.0

    @cached_property
    def spread(self) -> float:
        """How far a value that is not the median may well be from it."""
        away = np.abs(self._ordered - self.median)
        away = np.sort(away[away > 0])
        return float(away[len(away) * 4 // 5]) if len(away) else 1.0

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self._ordered))

    @cached_property
    def repeats(self) -> Ints:
        """For each row, how many rows have its value."""
        above = np.searchsorted(self._ordered, self.values, "right")
        return above - np.searchsorted(self._ordered, self.values)

    def surprise(self, within: Floats) -> Floats:
        """For each row, the nats that tell its value to `within`, from how common that is."""
        tied = np.where(self.repeats > 2, self.repeats, 0) / max(len(self._ordered), 1)
        chance = np.maximum(2 * within * self._density, tied)
        return -np.log(np.clip(np.nan_to_num(chance, nan=1.0), 1e-300, 1))

    @cached_property
    def _density(self) -> Floats:
        """The share of the rows per unit around each value, over its √m nearest on each side."""
        ordered = self._ordered if len(self._ordered) else np.zeros(1)
        place, reach = np.searchsorted(ordered, self.values), int(np.sqrt(len(ordered))) + 1
        low, high = np.clip([place - reach, place + self.repeats + reach], 0, len(ordered) - 1)
        return (high - low) / len(ordered) / np.maximum(ordered[high] - ordered[low], 1e-300)

    @cached_property
    def _ordered(self) -> Floats:
        return np.sort(self.values[~np.isnan(self.values)])


@dataclass(frozen=True)
class Walk:
    """A way to go from each row to a neighbour."""

    per: tuple[Column, ...] = ()
    order: Expression | None = None
    direction: Literal["previous", "next"] = "previous"

    @classmethod
    def of(cls, cell: Shifted) -> "Walk":
        return cls(cast(tuple[Column, ...], cell.per), cell.order, cell.direction)

    def __call__(self, value: Expression) -> Shifted:
        return Shifted(value, self.per, self.order, self.direction)

    def reversed(self) -> "Walk":
        return Walk(self.per, self.order, "next" if self.direction == "previous" else "previous")


class Sheet:
    """A sample of a table's rows, and the cells that have been read on it."""

    def __init__(
        self, table: pd.DataFrame, columns: Columns, counted: Mask, rng: np.random.Generator
    ) -> None:
        self.table, self._evaluator = table, Evaluator(table)
        order = np.argsort(columns.place)
        self.columns = [Column(name) for name in columns.names[order]]
        """The numeric columns that vary, in the table's order."""
        self.places: dict[Expression, int] = {c: j for j, c in enumerate(self.columns)}
        self.sources = {Column(n): s for n, s in zip(columns.names, columns.sources, strict=True)}
        self.costs = dict(zip(self.columns, columns.costs[order].tolist(), strict=True))
        self._values = dict(zip(self.columns, (columns.values[j] for j in order), strict=True))
        self.precisions = {column: _precision(v) for column, v in self._values.items()}
        self._kinds = {Column(name): kind_of(column) for name, column in table.items()}
        shuffled = rng.permutation(np.flatnonzero(counted))
        keys = self._keys(shuffled[:_SAMPLE])
        self.origin = _with_every_level(shuffled, [codes for codes, _ in keys.values()])
        """Each row's position in the table. They are in random order."""
        self.codes = {key: codes[self.origin] for key, (codes, _) in keys.items()}
        """For each column that may group the rows, their groups by number, and -1 for a gap."""
        self._codes = {key: codes for key, (codes, _) in keys.items()}
        self.levels = {key: levels for key, (_, levels) in keys.items()}
        self.rows = Rows(self, np.arange(len(self.origin)))
        self._cells: dict[Expression, Cell] = {}
        self._neighbours: dict[Walk, Ints] = {}
        self._orders: dict[Expression, Ints] = {}
        self.wordings: dict[Expression, float] = {}
        """What it costs to state each term, once that has been worked out."""
        self._pairs: dict[Column, tuple[Ints, Ints]] = {}
        self._agreement: dict[tuple[Expression, Column], float] = {}
        self._half_widths: dict[Expression, Floats] = {}

    def cell(self, cell: Expression) -> Cell:
        if (found := self._cells.get(cell)) is None:
            found = self._cells[cell] = self._read(cell)
        return found

    def place(self, cell: Expression) -> int:
        """Columns are read in the table's order, and other cells after them."""
        return self.places.get(cell, len(self.places))

    def half_width(self, cell: Expression) -> Floats:
        """The most that rounding may have moved each value of a column, or of its neighbours."""
        if cell not in self._half_widths:
            column = column_of(cell)
            width = self.precisions[column].half_width(cell) if column else Number(0.0)
            self._half_widths[cell] = np.nan_to_num(self.rows(width))
        return self._half_widths[cell]

    def neighbours(self, walk: Walk) -> Ints:
        """The position in the table of each row's neighbour, or -1."""
        if walk not in self._neighbours:
            there = Walk(walk.per, walk.order)
            rows, count = self._sorted(walk.order), len(self.table)
            codes = np.zeros(count, dtype=np.int64) if not walk.per else self._codes[walk.per[0]]
            rows = rows[codes[rows] >= 0]
            rows = rows[
                np.argsort(codes[rows].astype(np.min_scalar_type(codes.max())), kind="stable")
            ]
            same = np.flatnonzero(np.diff(codes[rows]) == 0)
            before, after = np.full((2, count), -1)
            before[rows[same + 1]], after[rows[same]] = rows[same], rows[same + 1]
            self._neighbours[there] = before[self.origin]
            self._neighbours[there.reversed()] = after[self.origin]
        return self._neighbours[walk]

    def beside(self, walk: Walk, positions: Ints) -> Floats:
        """Every column on the neighbours of some rows."""
        rows = self.neighbours(walk)[positions]
        return np.where(rows < 0, np.nan, [values[rows] for values in self._values.values()])

    def is_fixed_by(self, column: Expression, key: Column, share: float = _FIXED) -> bool:
        """Whether rows with the same key have the same value, even one that is not the usual."""
        if key not in self._pairs:
            order = np.argsort(self.codes[key], kind="stable")
            same = np.flatnonzero(np.diff(self.codes[key][order]) == 0)
            self._pairs[key] = order[same], order[same + 1]
        if (column, key) not in self._agreement:
            cell, (one, other) = self.cell(column), self._pairs[key]
            unusual = cell.values[one] != cell.median
            agrees = cell.values[one] == cell.values[other]
            self._agreement[column, key] = agrees[unusual].mean() if unusual.any() else 0.0
        return self._agreement[column, key] > share

    def originals(self, terms: Iterable[Expression]) -> frozenset[Hashable]:
        """The columns that they read, and for a feature map those that it is made from."""
        names = (name for term in terms for name in term.columns)
        return frozenset().union(*(self.sources.get(Column(name), {name}) for name in names))

    def is_stored(self, column: Column) -> bool:
        """Whether a program cut its digits, where a person would have rounded to fewer."""
        precision, cell = self.precisions[column], self.cell(column)
        fine = (
            0 < precision.step <= min(_FINE, 10 ** (1 - _STORED) * (abs(cell.median) + cell.spread))
        )
        is_single = precision.relative > 0 and not precision.step
        return fine or is_single or (precision.digits or 0) >= _STORED

    def totals(self, column: Column, key: Column) -> Floats:
        """Over the whole table, for each level of the key."""
        totals = np.bincount(self._codes[key] + 1, np.nan_to_num(self._values[column]))
        return totals[1:].astype(np.float64)

    def counts_rows(self, column: Column) -> bool:
        """Whether it gives each row a whole number of its own, most of them 1 apart."""
        if not self.cell(column).is_whole or self.cell(column).repeats.max() > 1:
            return False
        return bool(np.mean(np.diff(np.sort(self._values[column])) == 1) > 0.5)

    @cached_property
    def walks(self) -> list[Walk]:
        """The plainest first: in the file's order, then by key, and then by a date or a number."""

        def is_sorted(order: Column) -> bool:
            column = self.table[order.name]
            return column.is_monotonic_increasing or column.is_monotonic_decreasing

        years = (c for c in self.columns if c in self.codes and 1900 < self.cell(c).median < 2100)
        orders = [*self._of_kind("date"), *filter(self.counts_rows, self.columns), *years]
        unsorted = [order for order in orders if not is_sorted(order)][:_MOST_ORDERS]
        keys = list(self.codes)[:_MOST_WALKED_KEYS]
        forward = [
            Walk(per, order)
            for order in (None, *unsorted)
            for per in ((), *((key,) for key in keys if key != order))
        ]
        return [each for walk in forward for each in (walk, walk.reversed())]

    @cached_property
    def series(self) -> list[Column]:
        """The columns worth reading on another row: not those that go in steps of one size."""
        steps = (np.diff(values[: _SAMPLE + 1]) for values in self._values.values())
        sizes = [len(np.unique(each[~np.isnan(each)])) for each in steps]
        return [c for c, size in zip(self.columns, sizes, strict=True) if size not in (1, 2)]

    @cached_property
    def times(self) -> list[Expression]:
        """The time between each two dates or times of day, and the parts of each date."""
        cells: list[Expression] = []
        dates = self._of_kind("date")
        zoned = {date: self.table[date.name].dt.tz is None for date in dates}
        pairs = [(a, b) for a, b in combinations(dates, 2) if zoned[a] == zoned[b]]
        for start, end in (*pairs, *combinations(self._of_kind("time"), 2)):
            days = self.cell(Elapsed("days", end, start))
            ends = (end, start) if days.median >= 0 else (start, end)
            cells.append(Elapsed("days" if days.is_whole else "hours", *ends))
        cells += [DatePart(part, date) for date in dates for part in get_args(Part)]
        return [cell for cell in cells if self.cell(cell).distinct > 1]

    @cached_property
    def weights(self) -> Floats:
        """Low for a row with a wild cell. No weights can spoil a fit that is exact."""
        cells = [self.cell(column) for column in self.columns]
        away = np.array([np.abs(cell.values - cell.median) / cell.spread for cell in cells])
        return 1 / np.maximum(np.nan_to_num(away).max(axis=0) / 2, 1)

    @cached_property
    def is_original(self) -> Mask:
        """The rows that are no copy of an earlier one."""
        return first_of_each(np.array([self.cell(column).values for column in self.columns]))

    def _sorted(self, order: Expression | None) -> Ints:
        """The positions in the table of the rows that have a place in that order."""
        if order is None:
            return np.arange(len(self.table))
        if order not in self._orders:
            values = self._evaluator.cells(order).reset_index(drop=True).dropna()
            self._orders[order] = values.sort_values(kind="stable").index.to_numpy()
        return self._orders[order]

    def _of_kind(self, kind: str) -> list[Column]:
        return [column for column, own in self._kinds.items() if own == kind][:_MOST_DATES]

    def _keys(self, rows: Ints) -> dict[Column, tuple[Ints, list[str]]]:
        """The columns of text or whole numbers whose values repeat, with their codes and levels."""
        text = [c for c, kind in self._kinds.items() if kind == "text" and c not in self._values]
        whole = [c for c, values in self._values.items() if not np.any(values[rows] % 1 > 0)]
        found: dict[Column, tuple[Ints, list[str]]] = {}
        for key in (*text, *whole):
            is_text = key not in self._values
            codes, levels = pd.factorize(
                self._evaluator.cells(key) if is_text else self._values[key]
            )
            # A number with two values is a term as it is.
            if 3 - is_text <= len(levels) <= np.count_nonzero(codes >= 0) / 2:
                found[key] = codes, list(map(str if is_text else number, levels))
            if len(found) == _MOST_KEYS:
                break
        return found

    def _read(self, cell: Expression) -> Cell:
        reads: dict[Place, float]
        match cell:
            case Column(name):
                return Cell(self._values[cell][self.origin], {(name, 0): 1})
            case Shifted(Column(name) as column):
                rows = self.neighbours(Walk.of(cell))
                values = np.where(rows < 0, np.nan, self._values[column][rows])
                return Cell(values, {(name, -1 if cell.direction == "previous" else 1): 1})
            case Elapsed(_, Column(end), Column(start)):
                reads = {(end, 0): 1, (start, 0): -1}
            case DatePart(_, Column(name)):
                reads = {(name, cell): 1}
            case Aggregate(function, Column(name) as column, (Column() as key,)):
                totals = self.totals(column, key)
                if function == "mean":
                    totals /= np.bincount(self._codes[key] + 1, ~np.isnan(self._values[column]))[1:]
                return Cell(np.append(totals, np.nan)[self.codes[key]], {(name, cell): 1})
            case _:
                return Cell(self.rows(cell), {})
        return Cell(self._evaluator.numbers(cell)[self.origin], reads)


@dataclass
class Rows:
    """Some rows of the sample, and the values of expressions on them.

    The search works out thousands of terms on a hundred rows, where a table would be too slow.
    """

    sheet: Sheet
    positions: Ints
    known: dict[Expression, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.positions)

    def __call__(self, expression: Expression) -> Floats:
        if (values := self.known.get(expression)) is None:
            values = self._computed(expression)
            if len(values) < _SAMPLE / 4:
                self.known[expression] = values
        return values

    def where(self, chosen: Mask | Ints) -> "Rows":
        return Rows(self.sheet, self.positions[chosen])

    def codes(self, key: Column) -> Ints:
        return self.sheet.codes[key][self.positions]

    def half_width(self, cell: Expression) -> Floats:
        return self.sheet.half_width(cell)[self.positions]

    def slopes(self, total: Sum) -> dict[Expression, Floats]:
        """Its derivative in each cell that it reads, and 0 where there is none."""
        found = {cell: np.zeros(len(self)) for cell in cells_of(total)}
        for weight, term in total.items():
            if term in found:
                found[term] += weight
                continue
            before = self(term)
            for cell in cells_of(term):
                values = self(cell)
                step = _NUDGE * np.where(values == 0, self.sheet.cell(cell).spread, np.abs(values))
                after = Rows(self.sheet, self.positions, {cell: values + step})(term)
                slope = weight * (after - before) / step
                # A jump, as of a step, is no slope.
                is_smooth = np.abs(after - before) < 1e-2 * np.nanmax(np.abs(after), initial=0)
                found[cell] += np.where(is_smooth & (step > 0), slope, 0.0)
        return found

    def _computed(self, expression: Expression) -> Floats:
        match expression:
            case Column():
                pass
            case Call(function, arguments):
                values = FUNCTIONS[function].compute(*map(self, arguments))
                values[np.isinf(values)] = np.nan
                return values
            case Number(value):
                return np.full(len(self), value)
            case Sum():
                parts = (weight * self(term) for weight, term in expression.items())
                return sum(parts, np.zeros(len(self))) + expression.constant
            case If(Comparison(subject, ">=", (value,))):
                return (self(subject) >= float(value)).astype(np.float64)
            case ByCategory(Column() as key, categories, numbers):
                table = dict(zip(categories, numbers, strict=True))
                levels = [table.get(level, np.nan) for level in self.sheet.levels[key]]
                return np.append(levels, np.nan)[self.codes(key)]
        return self.sheet.cell(expression).values[self.positions]


def cells_of(expression: Expression) -> list[Expression]:
    """The cells that it reads, each once, from left to right."""
    match expression:
        case Number() | ByCategory():
            return []
        case Call(arguments=parts) | Sum(terms=parts):
            return list(dict.fromkeys(cell for part in parts for cell in cells_of(part)))
        case If(Comparison(subject)):
            return cells_of(subject)
    return [expression]


def column_of(cell: Expression) -> Column | None:
    """The column whose value it is, in this row or in another."""
    cell = cell.value if isinstance(cell, Shifted) else cell
    return cell if isinstance(cell, Column) else None


def first_of_each(values: Floats) -> Mask:
    """Of m rows with n x m `values`, those that repeat no earlier row."""
    keys = np.zeros(values.shape[1], dtype=np.uint64)
    for bits in np.ascontiguousarray(values + 0.0).view(np.uint64):
        keys = (keys ^ keys >> np.uint64(29) ^ bits ^ bits >> np.uint64(32)) * np.uint64(
            0x9E3779B97F4A7C15
        )
    first = np.zeros(len(keys), dtype=bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


def _precision(values: Floats) -> Precision:
    """With the decimals that values had before single precision, as 0.803 for 0.802999973."""
    found = precision_of(values)
    if found.relative:
        some = values[:: len(values) // _SAMPLE + 1]
        typed = precision_of(some.astype(np.float32).astype(str).astype(np.float64))
        if typed.step > _STORED_STEPS * found.relative * np.nanmax(np.abs(some)):
            return Precision(typed.step, relative=found.relative)
    return found


def _with_every_level(shuffled: Ints, keys: list[Ints]) -> Ints:
    chosen = np.arange(len(shuffled)) < _SAMPLE
    for codes in keys:
        if len(shuffled) > _SAMPLE and codes.max() < MOST_LEVELS:
            own = pd.Series(codes[shuffled])
            chosen |= own.groupby(own).cumcount().to_numpy() < _PER_LEVEL
    return shuffled[chosen]
