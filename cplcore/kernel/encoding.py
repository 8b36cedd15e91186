"""From a table's columns to numbers: which columns can be compared, and text as 0/1 indicators."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.errors import InputError

MOSTLY_GAPS = 0.5
"""A column emptier than this is left out: most of it would be made up."""

MOST_CATEGORIES = 30
"""The commonest values of a text column get an indicator each. The others count as alike."""

LEAST_CATEGORISED = 0.5
"""If those values cover fewer of the rows than this, the column holds names or free text."""


@dataclass(frozen=True)
class Encoding:
    """Numbers stay as they are, text becomes one indicator for each category, and a gap is NaN."""

    columns: list[Hashable]
    """The columns in use, in the table's order."""
    categories: dict[Hashable, list[str]]
    """Of those that hold text."""
    left_out: dict[Hashable, str]
    """The other columns, each with the reason."""

    @classmethod
    def fit(cls, table: pd.DataFrame) -> "Encoding":
        """The columns' names must differ."""
        texts = _not_numbers(table)
        left_out = _reasons_to_leave_out(table, texts)
        columns = [name for name in table.columns if name not in left_out]
        if not columns:
            causes = "".join(f" {name}: {why}." for name, why in list(left_out.items())[:3])
            raise InputError(f"Clustering needs a column of numbers or of categories.{causes}")
        categories = {n: list(_commonest(table[n]).index) for n in texts if n not in left_out}
        return cls(columns, categories, left_out)

    @property
    def sources(self) -> Ints:
        """For each encoded column, its place in `columns`."""
        widths = [len(self.categories.get(name, [name])) for name in self.columns]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def indicators(self) -> Mask:
        """Which encoded columns stand for a category."""
        return np.array([name in self.categories for name in self.columns])[self.sources]

    @property
    def names(self) -> list[str]:
        """Of the encoded columns."""
        return [
            str(name) if value is None else f"{name} = {value}"
            for name in self.columns
            for value in self.categories.get(name, [None])
        ]

    def check(self, table: pd.DataFrame) -> None:
        """Refuse a table that lacks a column, or has text where the fit had numbers."""
        if lacking := [str(name) for name in self.columns if name not in table.columns]:
            raise InputError(f"The clusters need columns that are missing: {', '.join(lacking)}.")
        for name in _not_numbers(table):
            if name in self.columns and name not in self.categories and table[name].notna().any():
                raise InputError(f"The column {name!r} held numbers when the clusters were made.")

    def transform(self, table: pd.DataFrame) -> Floats:
        """A category that was not seen in the fit is equally far from all that were."""
        self.check(table)
        if self.categories:
            rows = np.hstack([self._encoded(table[name]) for name in self.columns])
        else:
            used = table if self.columns == list(table.columns) else table[self.columns]
            rows = used.to_numpy(np.float64, na_value=np.nan)
        return np.where(np.isinf(rows), np.nan, rows) if np.isinf(rows).any() else rows

    def _encoded(self, column: pd.Series) -> Floats:
        if column.name not in self.categories:
            return column.to_numpy(np.float64, na_value=np.nan)[:, None]
        categories = pd.Index(self.categories[column.name])
        codes = categories.get_indexer(as_text(column))
        indicators = codes[:, None] == np.arange(len(categories))
        return np.where(column.isna().to_numpy()[:, None], np.nan, indicators)


def _not_numbers(table: pd.DataFrame) -> list[Hashable]:
    others = (name for name, dtype in table.dtypes.items() if dtype.kind not in "biuf")
    return [name for name in others if not holds_numbers(table[name])]


def _reasons_to_leave_out(table: pd.DataFrame, texts: list[Hashable]) -> dict[Hashable, str]:
    """The columns by which rows cannot be compared, each with the reason."""
    gaps = dict(zip(table.columns, table.isna().to_numpy().mean(axis=0), strict=True))
    reasons = {name: "it is empty" if share == 1 else None for name, share in gaps.items()}
    reasons |= {name: reasons[name] or _why_no_category(table[name]) for name in texts}
    usable = [name for name, reason in reasons.items() if not reason]
    sparse = [name for name in usable if gaps[name] > MOSTLY_GAPS]
    if len(sparse) < len(usable):
        reasons |= dict.fromkeys(sparse, "it is mostly empty")
    return {name: reason for name, reason in reasons.items() if reason}


def holds_numbers(column: pd.Series) -> bool:
    return column.infer_objects().dtype.kind in "biuf"


def as_text(column: pd.Series) -> pd.Series:
    """A category such as "2" is the same in a file where the whole column reads as numbers."""
    text = column.astype("str")
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text


def _why_no_category(column: pd.Series) -> str | None:
    filled = column.count()
    if pd.api.types.infer_dtype(column).startswith(("date", "time", "period")):
        return "it holds dates or times"
    counts = _commonest(column)
    if counts.sum() < LEAST_CATEGORISED * filled:
        return "it has too many different values to be a category"
    return "it has only one value" if counts.iloc[0] == filled else None


def _commonest(column: pd.Series) -> pd.Series:
    """The counts of the values that rows share, the commonest first."""
    counts = as_text(column).value_counts().sort_index()
    return counts[counts > 1].sort_values(ascending=False, kind="stable").head(MOST_CATEGORIES)
