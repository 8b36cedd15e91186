"""What is gathered from a table in batches: a sample of its rows, and counts of its groups.

The results of two batches add up with `+`, in any order, so one machine or many can gather them.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Mask
from cplcore.progress import Progress
from cplcore.review.analysis import Analysis
from cplcore.review.measuring import counts_of, with_counts
from cplcore.review.outcome import Outcome
from cplcore.rules import windows
from cplcore.rules.evaluator import Context
from cplcore.rules.expressions import Window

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
    """By a view's number: its `counts_of`, and the rows "grouped" and "shared"."""
    rows: int

    @classmethod
    def of(cls, outcomes: dict[int, Outcome], rows: int) -> "Counts":
        rules: Counter[Any] = Counter()
        views: Counter[Any] = Counter()
        for number, outcome in outcomes.items():
            counts = counts_of(outcome)
            counts["grouped"] = int((outcome.labels >= 0).sum())
            counts["shared"] = int(outcome.labelling.shared.sum())
            views.update({(number, what): count for what, count in counts.items()})
            for rule in outcome.live:
                own = rule.measured(outcome.cells, outcome.labels == rule.group)
                errors = own.rows * own.typical_error
                rules.update({(rule.id, "rows"): own.rows, (rule.id, "errors"): errors})
        return cls(rules, views, rows)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.rules + other.rules, self.views + other.views, self.rows + other.rows)

    def of_view(self, number: int) -> Counter[str]:
        return Counter({what: n for (view, what), n in self.views.items() if view == number})

    def written_into(self, analysis: Analysis) -> Analysis:
        rules = (
            replace(r, rows=rows, typical_error=self.rules[r.id, "errors"] / max(rows, 1))
            for r in analysis.rules
            for rows in [self.rules[r.id, "rows"]]
        )
        views = (with_counts(split, self.of_view(split.number)) for split in analysis.views)
        return replace(analysis, rules=tuple(rules), views=tuple(views))


@dataclass(frozen=True, eq=False)
class _Digests:
    """Of some batches, in their order: what the terms that read other rows need of them."""

    parts: dict[Window, list[pd.DataFrame]]

    @classmethod
    def of(
        cls, analysis: Analysis, terms: list[Window], batch: pd.DataFrame, start: int
    ) -> "_Digests":
        cells = analysis.replayed(batch, (name for term in terms for name in term.columns), start)
        return cls({term: [cells.digest(term)] for term in terms})

    def __add__(self, later: "_Digests") -> "_Digests":
        return _Digests({term: own + later.parts[term] for term, own in self.parts.items()})


def context_of(
    analysis: Analysis, terms: list[Window], batches: Batches, progress: Progress
) -> Context:
    """For `terms` that read other rows. If there are any, this takes a pass of its own."""
    if not terms:
        return {}
    step = partial(_Digests.of, analysis, terms)
    digests = batches.summed(step, progress, "Linking the rows across batches")
    return {term: windows.resolved(term, parts) for term, parts in digests.parts.items()}
