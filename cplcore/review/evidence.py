"""The rows from which exceptions are found. They are the same for a table whole or in batches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.review.labelling import values_of
from cplcore.review.rules import Rule, groups_of

FREE = -1
"""The part that holds the misfits which may be exceptions. A group's rows go by its number."""
_OTHER_MISFITS = -2

MOST_FREE = 1_000_000
"""So many free misfits are kept, the first in the table, so that memory has a bound."""
_MOST_OTHERS = 50_000  # rows of each other part: they only show a level, or a hump


@dataclass(frozen=True, eq=False)
class Evidence:
    """That of consecutive batches adds up with `+`, in their order."""

    names: list[str]
    values: dict[int, Floats]
    """The first rows of each part, as an array with a row for each of `names`."""
    sizes: Counter[int]
    """How many rows each part has in all."""

    @classmethod
    def of(
        cls, rules: Sequence[Rule], table: pd.DataFrame, labels: Ints, misfits: Mask, free: Mask
    ) -> "Evidence":
        """`free` are those of the `misfits` that may be exceptions."""
        groups = groups_of(rules)
        names = sorted({name for group in groups.values() for rule in group for name in rule.coef})
        parts = {FREE: free, _OTHER_MISFITS: misfits & (labels < 0) & ~free}
        values, sizes = {}, Counter[int]()
        for part in (*parts, *groups):
            rows = np.flatnonzero(labels == part if part in groups else parts[part])
            values[part] = values_of(table[names].iloc[rows[: _most(part)]], names)
            sizes[part] = len(rows)
        return cls(names, values, sizes)

    def __add__(self, later: "Evidence") -> "Evidence":
        def joined(part: int, own: Floats) -> Floats:
            more = later.values[part][:, : _most(part) - own.shape[1]]
            return np.hstack([own, more]) if more.size else own

        values = {part: joined(part, own) for part, own in self.values.items()}
        return Evidence(self.names, values, self.sizes + later.sizes)

    def columns(self, part: int, names: Sequence[str]) -> Floats:
        return self.values[part][[*map(self.names.index, names)]]

    def weight(self, part: int) -> float:
        """How many of a part's rows each of those that are kept stands for."""
        return max(self.sizes[part] / _most(part), 1.0)


def _most(part: int) -> int:
    return MOST_FREE if part == FREE else _MOST_OTHERS
