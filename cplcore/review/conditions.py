"""What a row must be like for an equation to apply to it: `color = green`, `hour(pickup) >= 16`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from cplcore.arrays import Mask
from cplcore.errors import InputError
from cplcore.tables.filters import RELATIONS, Filter
from cplcore.tables.kinds import column_named, kind_of, since_midnight

Part = Literal["hour", "weekday", "month"]
PARTS: tuple[Part, ...] = ("hour", "weekday", "month")
NAMES = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}
# A value in quotes, or one that runs up to the next "|", " or " or " and ".
_VALUE = re.compile(r'\s*(?:"((?:[^"]|"")*)"|([^|"][^|]*?))\s*(\||(?<=\s)(?:or|and)\s|$)')
_GAP = "(gap)"


@dataclass(frozen=True)
class Condition:
    """A `Filter` on a column, or on the hour, weekday or month of its dates."""

    column: str
    relation: str
    values: tuple[str, ...]
    part: Part | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", self.filter.values)
        names = NAMES.get(self.part or "", ())
        if names and not {*self.values} <= {*names, ""}:
            raise InputError(f"A {self.part} is one of {', '.join(names)}.")

    @property
    def subject(self) -> str:
        return f"{self.part}({self.column})" if self.part else self.column

    @property
    def filter(self) -> Filter:
        """The same test, on a column named `subject`."""
        return Filter(self.subject, self.relation, self.values)

    def holds(self, table: pd.DataFrame) -> Mask:
        subject = part_of(table, self.column, self.part).to_frame(self.subject)
        return self.filter.keeps(subject).to_numpy(dtype=bool)

    def __str__(self) -> str:
        """Text that `parse_conditions` reads back."""
        return f"{self.subject} {self.relation} {' or '.join(map(_quoted, self.values))}"


def part_of(table: pd.DataFrame, column: str, part: Part | None) -> pd.Series:
    """A column itself, its hours from 0 to 23, or its weekdays or months by their `NAMES`."""
    values = column_named(table, column)
    if part is None:
        return values
    if part == "hour" and kind_of(values) == "time":
        return since_midnight(values) // pd.Timedelta(hours=1)
    dates = column_named(table, column, "date").dt
    if part == "hour":
        return dates.hour
    places = dates.day_of_week if part == "weekday" else dates.month - 1
    codes = places.fillna(-1).astype(int)
    return pd.Series(pd.Categorical.from_codes(codes, NAMES[part], ordered=True), table.index)


def all_hold(conditions: Iterable[Condition], table: pd.DataFrame) -> Mask:
    met = np.ones(len(table), dtype=bool)
    for condition in conditions:
        met &= condition.holds(table)
    return met


def written(conditions: Iterable[Condition]) -> str:
    return " and ".join(map(str, conditions))


def parse_conditions(text: str, table: pd.DataFrame) -> tuple[Condition, ...]:
    """From text such as `color = green and weekday(pickup) = Sat or Sun`. It is never run."""
    subjects: dict[str, tuple[str, Part | None]] = {
        f"{part}({name})": (name, part) for name in table.columns for part in PARTS
    } | {name: (name, None) for name in table.columns}
    conditions, rest = [], text.strip()
    while rest:
        subject, relation, rest = _head(rest, subjects, table)
        values, rest = _values(rest, subject)
        column, part = subjects[subject]
        values = [value[:3].title() if part in NAMES else value for value in values]
        conditions.append(Condition(column, relation, tuple(values), part))
        _check_values(conditions[-1], table)
    return tuple(conditions)


def _head(text: str, subjects: Iterable[str], table: pd.DataFrame) -> tuple[str, str, str]:
    """The longest subject that a relation follows, that relation, and the rest."""
    relations = re.compile(rf"\s*(==|{'|'.join(RELATIONS)})")
    for subject in sorted(filter(text.startswith, subjects), key=len, reverse=True):
        if found := relations.match(text, len(subject)):
            return subject, found[1].replace("==", "="), text[found.end() :]
    if found := relations.search(text):
        column_named(table, text[: found.start()])
    raise InputError(f"{text!r} is not a condition. Write one like color = green or fare >= 5.")


def _values(text: str, subject: str) -> tuple[list[str], str]:
    values = []
    while found := _VALUE.match(text):
        quoted, bare, joint = found.groups()
        values.append(quoted.replace('""', '"') if bare is None else "" if bare == _GAP else bare)
        text = text[found.end() :]
        if joint.strip() not in ("|", "or"):
            return values, text.strip()
    raise InputError(f"The condition on {subject!r} lacks a value to compare with.")


def _check_values(condition: Condition, table: pd.DataFrame) -> None:
    """A misspelt word would silently match no row."""
    condition.holds(table.head(1))
    column = table[condition.column]
    if condition.part is None and kind_of(column) == "text":
        known = pd.Series(column.dropna().unique()).astype("str")
        if strange := [v for v in condition.values if v and not known.eq(v).any()]:
            some = ", ".join(map(repr, known.head(5)))
            raise InputError(f"No row has {strange[0]!r} in {condition.column!r}. It holds {some}.")


def _quoted(value: str) -> str:
    if not value:
        return _GAP
    plain = not re.search(r'["|\n]|\s(?:or|and)(?:\s|$)|^\s|\s$', value) and value != _GAP
    return value if plain else '"{}"'.format(value.replace('"', '""'))
