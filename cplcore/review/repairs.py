"""What the user has decided about suspect cells. The table itself is never changed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cplcore.errors import InputError
from cplcore.kinds import column_named, kind_of

Cell = float | str | None


@dataclass(frozen=True)
class Repair:
    row: int
    """A position in the table as it was read."""
    column: str
    was: Cell
    value: Cell = None
    """None if the suspicion was dismissed."""

    @classmethod
    def of(cls, table: pd.DataFrame, row: int, column: str, value: Any) -> "Repair":
        cells = column_named(table, column)
        if not 0 <= row < len(table) or kind_of(cells) not in ("number", "text"):
            raise InputError(f"There is no number or text in {column!r} at position {row}.")
        return cls(int(row), column, _as_cell(cells.iloc[row], cells), _as_cell(value, cells))

    def suits(self, table: pd.DataFrame) -> bool:
        """Whether that cell of another table, or another reading, is what it was."""
        there = self.column in table and self.row < len(table)
        cells = table[self.column] if there else None
        return cells is not None and _as_cell(cells.iloc[self.row], cells) == self.was


def corrected(table: pd.DataFrame, repairs: Iterable[Repair]) -> pd.DataFrame:
    """A copy with the accepted and typed values."""
    table, by_column = table.copy(deep=False), dict[str, dict[int, Cell]]()
    for each in repairs:
        if each.value is not None and each.column in table:
            by_column.setdefault(each.column, {})[each.row] = each.value
    for name, values in by_column.items():
        cells = table[name].astype(float if kind_of(table[name]) == "number" else "str")
        cells.iloc[list(values)] = list(values.values())
        table[name] = cells
    return table


def _as_cell(value: Any, column: pd.Series) -> Cell:
    if value is None or pd.isna(value):
        return None
    if kind_of(column) != "number":
        return str(value)
    try:
        if math.isfinite(number := float(value)):
            return number
    except ValueError:
        pass
    raise InputError(f"{column.name} holds numbers, such as 1234.5. {value!r} is not one.")
