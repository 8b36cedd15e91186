"""Checking a new table against an analysis, by column name."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cplcore.errors import InputError
from cplcore.review.analysis import Analysis, Split
from cplcore.review.labelling import label
from cplcore.review.outcome import BREAKING, Outcome
from cplcore.review.rules import Rule, groups_of
from cplcore.review.variants import Departure

# Unless a limit is set, misfits may exceed their share in the analysed table by this many standard
# errors, and by this much in any case: tolerances were fitted to that table, and flatter it.
_ERRORS, _LEEWAY = 3.0, 0.01
# A table fails if the share of its rows that can be checked has fallen to this part of what it was.
_FEWEST_CHECKED = 0.5


@dataclass(frozen=True)
class Checker:
    """One view's rules, ready for new tables."""

    analysis: Analysis
    split: Split
    rules: tuple[Rule, ...]

    @classmethod
    def of(
        cls, analysis: Analysis, view: int | None = None, accepted_only: bool = False
    ) -> "Checker":
        """Rejected equations never count; with `accepted_only`, open ones do not either."""
        split, rules = analysis.split(view), analysis.rules_in(view)
        if accepted_only:
            rules = [
                r if r.verdict == "accepted" else replace(r, verdict="rejected") for r in rules
            ]
        if not groups_of(rules):
            cause = "has been accepted" if accepted_only else "is left: all were rejected"
            raise InputError(f"No equation of view {split.number} {cause}.")
        if accepted_only:  # the rows of the other groups would have been misfits too
            fitting = sum(map(_rows, groups_of(rules).values()))
            split = replace(split, misfits=split.checked - fitting)
        return cls(analysis, split, tuple(rules))

    @property
    def columns(self) -> list[str]:
        """What the rules read, once the table is prepared."""
        live = (rule for group in groups_of(self.rules).values() for rule in group)
        return list(dict.fromkeys(name for rule in live for name in rule.columns))

    def outcome(
        self, table: pd.DataFrame, departures: Sequence[Departure] | None = None
    ) -> Outcome:
        """Every row of `table` is kept. A batch is given the `departures` of the whole."""
        prepared, scope = self.analysis.replayed(table, self.columns)
        return Outcome(self.rules, prepared, label(self.rules, prepared, scope), departures)

    def tally(self, rows: pd.DataFrame) -> "Tally":
        """Count `Outcome.rows`, or its `marks`."""
        groups = rows["group"].value_counts().to_dict()
        return Tally(self, Counter(groups), Counter(rows["flag"].value_counts().to_dict()))


@dataclass(frozen=True)
class Tally:
    """How many rows have each group and each flag. Tallies of the parts of a table add up."""

    checker: Checker
    groups: Counter[int]
    flags: Counter[str]

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.checker, self.groups + other.groups, self.flags + other.flags)

    @property
    def rows(self) -> int:
        return self.flags.total()

    @property
    def checked(self) -> int:
        return self.rows - self.flags["gap"] - self.flags["not covered"]

    @property
    def misfits(self) -> int:
        return sum(self.flags[flag] for flag in BREAKING)

    @property
    def share(self) -> float:
        """Of misfits, among the rows that could be checked."""
        return self.misfits / max(self.checked, 1)

    @property
    def share_before(self) -> float:
        split = self.checker.split
        return split.misfits / max(split.checked, 1)

    @property
    def usual_limit(self) -> float:
        """The share of misfits that a table like the analysed one would hardly pass."""
        before, sizes = self.share_before, (self.checked, self.checker.split.checked)
        error = math.sqrt(before * (1 - before) * sum(1 / max(size, 1) for size in sizes))
        return min(before + max(_ERRORS * error, _LEEWAY), 1.0)

    @property
    def checkable(self) -> bool:
        """Whether enough of the rows could be checked for their misfits to mean anything."""
        before = self.checker.split.checked / max(self.checker.analysis.source.rows, 1)
        return self.checked > _FEWEST_CHECKED * min(before, 1.0) * self.rows

    def allowed(self, limit: float | None = None) -> float:
        return self.usual_limit if limit is None else limit

    def passes(self, limit: float | None = None) -> bool:
        return self.checkable and self.share <= self.allowed(limit)

    def shares(self) -> pd.DataFrame:
        """Each group's `rows`, and its share of the checked rows `before` and `now`."""
        groups, split = groups_of(self.checker.rules), self.checker.split
        rows = np.array([self.groups[number] for number in groups])
        columns = {
            "name": [group[0].name for group in groups.values()],
            "equation": ["; ".join(map(str, group)) for group in groups.values()],
            "rows": rows,
            "before": [_rows(group) / max(split.checked, 1) for group in groups.values()],
            "now": rows / max(self.checked, 1),
        }
        return pd.DataFrame(columns, pd.Index(list(groups), name="group"))


def _rows(group: Sequence[Rule]) -> int:
    return max(rule.rows for rule in group)
