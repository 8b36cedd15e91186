"""Keeping the rows whose value in one column meets a condition."""

import operator
import re
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

import pandas as pd

from cplcore.errors import InputError
from cplcore.tables.kinds import column_named, kind_of

_ORDERINGS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
RELATIONS = ("!=", *_ORDERINGS, "=")


@dataclass(frozen=True)
class Filter:
    """`column relation values`. Only `=` and `!=` take several values; "" stands for a gap."""

    column: str
    relation: str
    values: tuple[str, ...]
    """As text, read by the kind of the column: 2.5, 2025-03-31, 16:30:00, or any words."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", tuple(map(str, self.values)))
        if self.relation not in RELATIONS:
            raise InputError(f"A filter compares with one of {' '.join(RELATIONS)}.")
        if not self.values or (self.relation in _ORDERINGS and len(self.values) > 1):
            raise InputError(f"The filter on {self.column!r} needs one value to compare with.")

    @classmethod
    def parse(cls, text: str) -> "Filter":
        """From text such as `fare>=5` or `color=green|yellow`. It is never run as code."""
        parts = re.fullmatch(rf"(.+?)(==|{'|'.join(RELATIONS)})(.*)", text)
        if parts is None:
            raise InputError(f"{text!r} is not a filter. Write one like fare>=5 or color=green.")
        column, relation, values = (part.strip() for part in parts.groups())
        return cls(column, relation.replace("==", "="), tuple(map(str.strip, values.split("|"))))

    def keeps(self, table: pd.DataFrame) -> pd.Series:
        column = column_named(table, self.column)
        if kind_of(column) == "text":
            column = column.astype("str")
        values = [self._like(column, text) for text in self.values if text]
        if kind_of(column) == "date" and all(":" not in text for text in self.values):
            column = column.dt.normalize()  # "up to 31 March" includes that day's afternoon
        if self.relation not in _ORDERINGS:
            listed = column.isin(values) | (column.isna() & ("" in self.values))
            return listed if self.relation == "=" else ~listed
        if kind_of(column) == "text" or not values:
            raise InputError(f"The filter {self} needs numbers or dates on both sides.")
        return _ORDERINGS[self.relation](column, values[0]).fillna(False)

    def _like(self, column: pd.Series, text: str) -> Any:
        try:
            match kind_of(column):
                case "number":
                    return float(text)
                case "date":
                    return pd.Timestamp(datetime.fromisoformat(text), tz=column.dt.tz)
                case "time":
                    return time.fromisoformat(text)
        except ValueError as error:
            sample = {"number": "2.5", "date": "2025-03-31", "time": "16:30"}[kind_of(column)]
            raise InputError(
                f"The filter on {self.column!r} needs a value like {sample}, not {text!r}."
            ) from error
        return text

    def __str__(self) -> str:
        values = " or ".join(value or "(gap)" for value in self.values)
        return f"{self.column} {self.relation} {values}"
