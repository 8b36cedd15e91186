"""Working out terms and conditions on a table."""

import operator
from collections.abc import Mapping
from datetime import datetime
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.errors import InputError
from cplcore.kinds import Kind, column_named, gaps_as, kind_of, since_midnight
from cplcore.rules import windows
from cplcore.rules.expressions import (
    SECONDS,
    Aggregate,
    ByCategory,
    Call,
    Column,
    Comparison,
    Condition,
    DatePart,
    Elapsed,
    Expression,
    If,
    Joined,
    Junction,
    Number,
    Shifted,
    Sum,
    Window,
)
from cplcore.rules.functions import FUNCTIONS
from cplcore.rules.values import are_days, read_value

Context = Mapping[Window, pd.Series]
"""What a batch must know of the rest of its table: see `windows.resolved`."""

_ORDERINGS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
# Arithmetic is quicker to do again than to keep for every rule of a large table.
_KEPT = (Column, ByCategory, Shifted, Aggregate, Elapsed, DatePart)


class Evaluator:
    """Gives a number for each row, or NaN at a gap and wherever a term has no value.

    `scope` marks the rows that pass the filters: the previous row, and sums, are among those. A
    batch has the position of its first row as `start`, and the `context` of the whole table.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        scope: Mask | None = None,
        start: int = 0,
        context: Context | None = None,
    ) -> None:
        self.table, self.start, self.context = table, start, context
        self.scope = np.ones(len(table), dtype=bool) if scope is None else scope
        self._numbers: dict[Expression, Floats] = {}
        self._masks: dict[Condition, Mask] = {}
        self._whole: tuple[Evaluator, Ints] | None = None

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: Ints) -> "Evaluator":
        """For some of the rows, whose previous rows and sums stay those of the whole table."""
        part = Evaluator(self.table.iloc[rows], self.scope[rows])
        part._whole = self, rows
        return part

    def numbers(self, expression: Expression) -> Floats:
        """The array may be shared: do not write to it."""
        if not isinstance(expression, _KEPT):
            return self._computed(expression)
        if expression not in self._numbers:
            self._numbers[expression] = self._computed(expression)
        return self._numbers[expression]

    def holds(self, condition: Condition | None) -> Mask:
        if condition is None:
            return np.ones(len(self), dtype=bool)
        if isinstance(condition, Junction):
            join = operator.and_ if condition.joint == "and" else operator.or_
            return reduce(join, map(self.holds, condition.conditions))
        if condition not in self._masks:
            self._masks[condition] = self._compared(condition)
        return self._masks[condition]

    def cells(self, expression: Expression) -> pd.Series:
        """As what they are: numbers, dates, times of day or text."""
        if isinstance(expression, Column):
            column = column_named(self.table, expression.name)
            return column.astype("str") if kind_of(column) == "text" else column
        if isinstance(expression, Joined):
            days = self._of_kind(expression.date, "date").dt.normalize()
            return days + since_midnight(self._of_kind(expression.time, "time"))
        return pd.Series(self.numbers(expression), self.table.index)

    def places(self, subject: Expression, texts: tuple[str, ...]) -> Ints:
        """Where among `texts` each row's value stands, or -1. The text "" stands for a gap too."""
        cells, values = self._comparable(subject, texts)
        places = {value: texts.index(text) for text, value in reversed(values.items())}
        codes, distinct = pd.factorize(cells)
        gap = places[""] = texts.index("") if "" in texts else -1
        found = pd.Index(list(places), dtype=object).get_indexer(distinct.astype(object))
        return np.append(np.array([*places.values(), -1])[found], gap)[codes]

    def links(self, window: Window) -> Ints:
        """For each row, the position of the row that it reads, or its total's number; or -1."""
        rows, links = self._rows_for(window), np.full(len(self), -1)
        links[rows.index - self.start] = windows.links(window, rows)
        return links

    def digest(self, window: Window) -> pd.DataFrame:
        """What other batches need of this one."""
        return windows.digest(window, self._rows_for(window))

    def _computed(self, expression: Expression) -> Floats:
        match expression:
            case Column(name):
                return self._column(name)
            case Number(value):
                return np.broadcast_to(np.float64(value), len(self))
            case Sum():
                return self._sum(expression)
            case Call(function, arguments):
                return FUNCTIONS[function](*map(self.numbers, arguments))
            case If(condition, then, otherwise):
                return np.where(self.holds(condition), self.numbers(then), self.numbers(otherwise))
            case ByCategory(subject, categories, numbers):
                return np.array([*numbers, np.nan])[self.places(subject, categories)]
            case Shifted() | Aggregate():
                return self._window(expression)
            case Elapsed():
                return self._elapsed(expression)
            case DatePart():
                return self._part(expression)
        raise InputError(f"{expression} is a date, but a number is needed here.")

    def _column(self, name: str) -> Floats:
        column = column_named(self.table, name)
        if column.dtype not in ("bool", "boolean", "object") and column.notna().any():
            column_named(self.table, name, "number")
        try:
            values = gaps_as(column, "number").to_numpy(dtype=np.float64, na_value=np.nan)
        except (TypeError, ValueError):
            raise InputError(f"The column {name!r} must hold numbers.") from None
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values

    @np.errstate(all="ignore")
    def _sum(self, total: Sum) -> Floats:
        """From left to right, as SQL and spreadsheets do, so that even the last bit is the same."""
        values = np.zeros(len(self))
        for weight, term in total.items():
            if abs(weight) == 1:
                (np.add if weight > 0 else np.subtract)(values, self.numbers(term), out=values)
            else:
                values += weight * self.numbers(term)
        if total.constant:
            values += total.constant
        return values

    def _window(self, window: Window) -> Floats:
        if self._whole is not None:
            whole, taken = self._whole
            return whole.numbers(window)[taken]
        rows = self._rows_for(window)
        known = None if self.context is None else self.context[window]
        values = np.full(len(self), np.nan)
        values[rows.index - self.start] = windows.values(window, rows, known)
        return values

    def _rows_for(self, window: Window) -> pd.DataFrame:
        """A row with a gap in a key, or in the column to sort by, takes no part."""
        columns = {f"key {place}": self.cells(key).array for place, key in enumerate(window.per)}
        if isinstance(window, Shifted) and window.order is not None:
            columns["order"] = self.cells(window.order).array
        rows = pd.DataFrame(columns, pd.RangeIndex(self.start, self.start + len(self)))
        taking_part = self.scope & rows.notna().all(axis=1).to_numpy()
        return rows.assign(value=self.numbers(window.value))[taking_part]

    def _elapsed(self, node: Elapsed) -> Floats:
        if kind_of(self.cells(node.end)) == "time":
            end, start = (since_midnight(self._of_kind(e, "time")) for e in (node.end, node.start))
        else:
            end, start = self._of_kind(node.end, "date"), self._of_kind(node.start, "date")
            if end.isna().all() or start.isna().all():
                return np.full(len(self), np.nan)
            if (end.dt.tz is None) != (start.dt.tz is None):
                raise InputError(f"{node} needs a time zone on both of its dates, or on neither.")
        lengths = (end - start) / pd.Timedelta(seconds=SECONDS[node.unit])
        return lengths.to_numpy(dtype=np.float64, na_value=np.nan)

    def _part(self, node: DatePart) -> Floats:
        if node.part == "hour" and kind_of(times := self.cells(node.date)) == "time":
            values = since_midnight(times) // pd.Timedelta(hours=1)
        else:
            dates = self._of_kind(node.date, "date").dt
            values = dates.day_of_week + 1 if node.part == "weekday" else getattr(dates, node.part)
        return values.to_numpy(dtype=np.float64, na_value=np.nan)

    def _of_kind(self, expression: Expression, kind: Kind) -> pd.Series:
        name = str(expression)
        return column_named(gaps_as(self.cells(expression), kind).to_frame(name), name, kind)

    def _compared(self, comparison: Comparison) -> Mask:
        subject, texts = comparison.subject, comparison.values
        if not comparison.is_ordering:
            return (self.places(subject, texts) >= 0) == (comparison.relation == "=")
        cells, values = self._comparable(subject, texts)
        if kind_of(cells) == "text" or not values:
            raise InputError(f"The condition {comparison} needs numbers or dates on both sides.")
        met = _ORDERINGS[comparison.relation](cells, values[texts[0]])
        return met.fillna(False).to_numpy(dtype=bool)

    def _comparable(
        self, subject: Expression, texts: tuple[str, ...]
    ) -> tuple[pd.Series, dict[str, Any]]:
        """The subject's cells, and what each text stands for among them."""
        cells = self.cells(subject)
        kind = kind_of(cells)
        values: dict[str, Any] = {t: read_value(t, subject, kind) for t in texts if t}
        if kind != "date":
            return cells, values
        zone = cells.dt.tz
        moments: dict[str, Any] = {
            text: pd.Timestamp(at).tz_convert(zone) if at.tzinfo else pd.Timestamp(at, tz=zone)
            for text, at in values.items()
            if isinstance(at, datetime)
        }
        return cells.dt.normalize() if are_days(texts) else cells, moments
