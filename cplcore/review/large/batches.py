"""What is gathered from a table in batches: a sample of its rows, and counts of its groups.

The results of two batches add up with `+`, in any order, so one machine or many can gather them.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Mask
from cplcore.progress import Progress
from cplcore.review.analysis import Analysis
from cplcore.review.labelling import errors_of, label
from cplcore.review.outcome import Outcome

Sum = TypeVar("Sum")


class Batches(Protocol):
    def summed(
        self, step: Callable[[pd.DataFrame, int], Sum], progress: Progress, doing: str
    ) -> Sum:
        """The sum of `step(batch, position of its first row)` over all batches, in order."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows with the lowest lots. A row's lot depends only on the seed and its position, so
    the sample is the same however the table was cut into batches."""

    table: pd.DataFrame
    lots: pd.Series
    """By position. Those of rows that are not wanted are above 1: they only fill spare room."""
    size: int
    rows: int
    """How many it was drawn from."""
    wanted: int

    @classmethod
    def of(cls, batch: pd.DataFrame, start: int, size: int, seed: int, wanted: Mask) -> "Sample":
        # Far from the seed's own numbers, from which a simulated table may have been made.
        bits = np.random.PCG64(seed).jumped()
        bits.advance(start)
        lots = np.random.Generator(bits).random(len(batch)) + 2 * ~wanted
        positions = pd.RangeIndex(start, start + len(batch))
        return cls(batch, pd.Series(lots, positions), size, len(batch), int(wanted.sum()))._cut()

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(
            pd.concat([self.table, other.table]),
            pd.concat([self.lots, other.lots]),
            self.size,
            self.rows + other.rows,
            self.wanted + other.wanted,
        )._cut()

    @property
    def is_complete(self) -> bool:
        """Whether it holds every row that is wanted."""
        return self.wanted <= self.size

    def only_wanted(self) -> "Sample":
        return self._keeping(self.lots.to_numpy() < 1)

    def _cut(self) -> "Sample":
        lots: Floats = self.lots.to_numpy()
        if len(lots) > self.size:
            return self._keeping(lots <= np.partition(lots, self.size - 1)[self.size - 1])
        return self if self.lots.index.is_monotonic_increasing else self._keeping(lots >= 0)

    def _keeping(self, which: Mask) -> "Sample":
        """In the table's order."""
        rows = np.flatnonzero(which)
        rows = rows[np.argsort(self.lots.index[rows], kind="stable")]
        return replace(self, table=self.table.iloc[rows], lots=self.lots.iloc[rows])


@dataclass(frozen=True)
class Counts:
    """How the rows that pass the filters fare under every view."""

    rules: Counter[tuple[int, str]]
    """By a rule's id: its "rows", and the sum of their "errors"."""
    views: Counter[tuple[int, str]]
    """By a view's number: rows "checked", "misfits", "grouped" and "shared"."""
    rows: int

    @classmethod
    def of(cls, outcomes: dict[int, Outcome], rows: int) -> "Counts":
        rules: Counter[Any] = Counter()
        views: Counter[Any] = Counter()
        for number, outcome in outcomes.items():
            masks = {"checked": outcome.judged, "misfits": outcome.misfits}
            masks |= {"grouped": outcome.labels >= 0, "shared": outcome.labelling.shared}
            views.update({(number, what): int(mask.sum()) for what, mask in masks.items()})
            for rule in (rule for group in outcome.groups.values() for rule in group):
                off = errors_of(rule, outcome.table, outcome.labels)
                rules.update({(rule.id, "rows"): len(off), (rule.id, "errors"): float(off.sum())})
        return cls(rules, views, rows)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.rules + other.rules, self.views + other.views, self.rows + other.rows)

    def written_into(self, analysis: Analysis) -> Analysis:
        rules = (
            replace(r, rows=rows, typical_error=self.rules[r.id, "errors"] / max(rows, 1))
            for r in analysis.rules
            for rows in [self.rules[r.id, "rows"]]
        )
        views = (
            replace(
                split,
                checked=self.views[split.number, "checked"],
                misfits=self.views[split.number, "misfits"],
            )
            for split in analysis.views
        )
        return replace(analysis, rules=tuple(rules), views=tuple(views))


def outcome_of(analysis: Analysis, view: int, prepared: pd.DataFrame) -> Outcome:
    """A batch that is prepared and filtered already, with each row judged on its own."""
    rules = analysis.rules_in(view)
    return Outcome(rules, prepared, label(rules, prepared), departures=())
