"""What is known of a row besides its equations, as small whole numbers to learn from.

A trait is a column, or the hour, weekday or month of its dates. Its values fall into bins.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints
from cplcore.kinds import Kind, column_named, kind_of
from cplcore.review.review import Review
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import NAMES, Column, DatePart, Part
from cplcore.tables.roles import reasons_to_describe

_PARTS_OF: dict[Kind, tuple[Part | None, ...]] = {
    "date": (None, "hour", "weekday", "month"),
    "time": ("hour",),
}
_QUANTILES = np.linspace(0, 1, 129)  # cuts are round numbers near these
_DECADES = 12  # of rounding, below a column's range: enough for one that spans as many
_DATE_UNITS = ("Y", "M", "D", "h", "m")
_MOST_NAMES = 250  # rarer values than these have too few rows to learn from
_IDENTIFYING = 0.5  # different values per row, past which a column names rows and not kinds
_GLANCE = 2000  # first rows, which are enough to recognise a row number


@dataclass(frozen=True, eq=False)
class Trait:
    """The last bin holds the gaps. The others depend on `shape`.

    names: a bin for each of `marks`, and one for all other values.
    cycle: a bin for each of `marks`, of which the last is next to the first.
    scale: `marks` are ascending cuts. Bin 2k + 1 is on cut k, and bin 2k just below it.
    """

    column: str
    part: Part | None
    shape: Literal["names", "cycle", "scale"]
    marks: pd.Index
    choices: Floats | None = None
    """For each cut, how many cuts are at least as round."""

    @property
    def bins(self) -> int:
        return len(self.marks) * (2 if self.shape == "scale" else 1) + 2

    def codes(self, table: pd.DataFrame) -> Ints:
        values = comparable(part_of(table, self.column, self.part))
        if self.shape == "scale":
            cuts, points = self.marks.to_numpy(), values.to_numpy()
            found = np.searchsorted(cuts, points) + np.searchsorted(cuts, points, "right")
        else:
            found = self.marks.get_indexer(values) % (len(self.marks) + 1)
        return np.where(values.isna(), self.bins - 1, found)


def parts_of(column: pd.Series) -> tuple[Part | None, ...]:
    """The ways to look at a column. None is the column itself."""
    return _PARTS_OF.get(kind_of(column), (None,))


def part_of(table: pd.DataFrame, column: str, part: Part | None) -> pd.Series:
    """A column itself, its hours from 0 to 23, or its weekdays or months by their `NAMES`."""
    if part is None:
        return column_named(table, column)
    values = Evaluator(table).cells(DatePart(part, Column(column)))
    if part not in NAMES:
        return values
    codes = values.fillna(0).astype(int) - 1
    return pd.Series(pd.Categorical.from_codes(codes, NAMES[part], ordered=True), table.index)


def comparable(values: pd.Series) -> pd.Series:
    """Floats, dates by the local clock, or strings."""
    match kind_of(values):
        case "number":
            return pd.Series(values.to_numpy(dtype=np.float64, na_value=np.nan), values.index)
        case "date":
            return values.dt.tz_localize(None).dt.as_unit("us")
    return values.astype("str")


def as_value(value: object) -> str:
    """One of `comparable`'s values, as a `Comparison` takes it."""
    if isinstance(value, pd.Timestamp):
        return value.isoformat(" ", "minutes").removesuffix(" 00:00")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def kin(review: Review, columns: Iterable[str]) -> set[str]:
    """`columns`, and all that are made from the same numbers: each would give the other away."""
    derived, table = review.prepared.derived, review.table

    def roots(name: str) -> set[str]:
        sources = derived.get(name, {}).get("sources", ())
        numeric = (source for source in sources if kind_of(table[source]) == "number")
        return {name}.union(*map(roots, numeric))

    taken = set[str]().union(*map(roots, columns))
    return {name for name in table.columns if roots(name) & taken}


def traits_of(review: Review, rows: pd.DataFrame, without: Collection[str]) -> list[Trait]:
    """The traits that vary on some `rows` of the review's table.

    Columns that are ignored, or that identify rows, have none. A code that many rows share, such as
    a shop's number, counts as a name.
    """
    numbered = reasons_to_describe(review.reading.table.head(_GLANCE).select_dtypes("number"))
    left_out = {*without, *review.prepared.ignored}
    return [
        trait
        for name in rows.columns
        if name not in left_out
        for trait in _traits(rows, name, name in numbered)
    ]


def encoded(traits: Sequence[Trait], table: pd.DataFrame) -> Ints:
    """rows x traits."""
    codes = [trait.codes(table) for trait in traits]
    return np.array(codes, dtype=np.int64).reshape(len(traits), len(table)).T.copy()


def _traits(table: pd.DataFrame, name: str, numbered: bool) -> Iterator[Trait]:
    for part in parts_of(table[name]):
        values = part_of(table, name, part)
        if values.nunique(dropna=False) < 2:
            continue
        if part is not None:
            yield Trait(name, part, "cycle", pd.Index(NAMES.get(part) or np.arange(24.0)))
        elif numbered or kind_of(values) == "text":
            counts = comparable(values).value_counts()
            if len(counts) <= _IDENTIFYING * counts.sum():
                yield Trait(name, None, "names", counts.index[:_MOST_NAMES])
        elif len(known := _finite(comparable(values).to_numpy())):
            yield Trait(name, None, "scale", *_cuts(known))


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _cuts(values: np.ndarray) -> tuple[pd.Index, Floats]:
    """The quantiles, rounded ever more finely until they are told apart."""
    marks = np.unique(np.sort(values)[(_QUANTILES * (len(values) - 1)).astype(int)])
    cuts, choices = marks[:0], np.zeros(0)
    for rounded in _roundings(marks):
        new = np.setdiff1d(rounded, cuts)
        cuts = np.append(cuts, new)
        choices = np.append(choices, np.full(len(new), len(cuts)))
        if len(np.unique(rounded)) == len(marks):
            break
    order = np.argsort(cuts)
    return pd.Index(cuts[order]), choices[order]


def _roundings(marks: np.ndarray) -> Iterator[np.ndarray]:
    if marks.dtype.kind == "M":
        yield from (marks.astype(f"M8[{unit}]").astype(marks.dtype) for unit in _DATE_UNITS)
    else:
        coarsest = -int(np.floor(np.log10(np.ptp(marks) or abs(marks[0]) or 1.0)))
        yield from (np.round(marks, coarsest + finer) + 0.0 for finer in range(_DECADES))
