"""Numbers such as -999 that stand for "not measured"."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cplcore.arrays import Floats
from cplcore.kinds import columns_of

# Codes that are raised if they lie apart from a column's other values.
_USUAL_CODES = (
    *(sign * (10.0**digits - 1) for digits in range(2, 10) for sign in (-1, 1)),
    *(-9.0, -99.9, -99.99, -999.9, -999.25, -999.99, -9999.9, 99.9, 999.9, 9999.9),
    *(-100.0, -200.0, -888.0, -1000.0, -8888.0, -32767.0, -32768.0, 32767.0, 65535.0),
)
# -1 is too common a value to be raised, unless a count or an amount holds nothing else below zero.
_MINUS_ONE = -1.0
# A code lies apart when it is at least this many typical steps between values from the nearest one,
_LEAST_STEPS = 10
# and either has the wrong sign or leaves an empty stretch of this share of the others' range.
_LEAST_STRETCH = 0.5
# With fewer distinct values than this, a column is a set of categories, and the code may be one.
# It is raised only if another column raises it too, or if it is too large for a category.
_LEAST_DISTINCT = 3
_NO_CATEGORY = 999
_LEAST_DISTINCT_FOR_MINUS_ONE = 10
_LEAST_CELLS = 2


@dataclass(frozen=True)
class MissingCode:
    """A number to read as a gap: in `columns`, or everywhere if none are named."""

    value: float
    columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", float(self.value))
        object.__setattr__(self, "columns", tuple(self.columns))

    def __str__(self) -> str:
        return f"{self.value:.10g}"

    def cells(self, table: pd.DataFrame) -> pd.DataFrame:
        """Where the code stands, for each column that it applies to."""
        numeric = columns_of(table, "number")
        names = [name for name in numeric if not self.columns or name in self.columns]
        return table[names].eq(self.value).fillna(False)

    def applied(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table.copy(deep=False)
        for name, coded in self.cells(table).items():
            if coded.any():
                table[name] = table[name].mask(coded)
        return table

    def suspicion(self, table: pd.DataFrame) -> str:
        """Why this looks like a code, as a sentence."""
        counts = self.cells(table).sum()
        names = counts.index[counts > 0]
        where = names[0] if len(names) == 1 else f"{len(names)} columns"
        everywhere = MissingCode(self.value).cells(table).any()
        others = [name for name in everywhere.index[everywhere] if name not in names]
        stays = f" In {', '.join(others)} it is like the other values, and would stay."
        return (
            f"{self} stands in {counts.sum():,} cells of {where}, apart from the other "
            f'values. It may be a code for "missing".{stays if others else ""}'
        )


def likely_missing_codes(table: pd.DataFrame) -> list[MissingCode]:
    """The usual codes that lie apart from the other values, with the columns where they do."""
    found: dict[float, dict[str, bool]] = {}
    for name in columns_of(table, "number"):
        for code, telling in _codes_in(table[name]).items():
            found.setdefault(code, {})[name] = telling
    codes = [MissingCode(value, tuple(it)) for value, it in found.items() if any(it.values())]
    return [code for code in codes if code.cells(table).sum().sum() >= _LEAST_CELLS]


def _codes_in(column: pd.Series) -> dict[float, bool]:
    """The codes that lie apart, each with whether this column alone is reason to suspect it."""
    ends = [float(end) for end in (column.min(), column.max()) if pd.notna(end)]
    suspects = [end for end in ends if end in (*_USUAL_CODES, _MINUS_ONE)]
    if not suspects:
        return {}
    others = np.setdiff1d(column.dropna().to_numpy(dtype=float), suspects)
    return {
        code: len(others) >= _LEAST_DISTINCT or (len(others) > 1 and abs(code) >= _NO_CATEGORY)
        for code in suspects
        if _lies_apart(code, others)
    }


def _lies_apart(code: float, others: Floats) -> bool:
    """`others` are the column's other distinct values, in order."""
    if code == _MINUS_ONE:
        return len(others) >= _LEAST_DISTINCT_FOR_MINUS_ONE and others[0] >= 0
    if not len(others) or code < 0 <= others[0]:
        return True
    stretch = max(others[0] - code, code - others[-1])
    step = np.median(np.diff(others)) if len(others) > 1 else abs(others[0])
    return bool(
        stretch >= _LEAST_STEPS * step and stretch >= _LEAST_STRETCH * (others[-1] - others[0])
    )
