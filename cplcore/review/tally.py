"""Counting a checked table's rows, and saying for each finding whether the table passes."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pandas as pd

from cplcore.review.findings import Finding
from cplcore.review.outcome import BREAKING, FITTING
from cplcore.rules.naming import group_names
from cplcore.tables import Reading

# A share may exceed that in the analysed table by this many standard errors, ...
_ERRORS = 3.0
# ... and in any case by this much. Tolerances were fitted to that table, and flatter it: a noisy
# rule's far more than a formula's.
_LEEWAY, _NOISY_LEEWAY, _GAP_LEEWAY = 0.01, 0.03, 0.15
# A table fails if the share of its rows that can be checked has fallen to this part of what it was,
# or if the share that is not all zeros has.
_HALVED = 0.5
# A group has vanished if it had this share of the rows, which should have given it so many here,
# and it has under this part of those.
_LARGE_GROUP, _EXPECTED, _VANISHED = 0.05, 20, 0.05


class Limits(NamedTuple):
    """Shares set by hand. None stands for a little over the share in the analysed table."""

    misfits: float | None = None
    unchecked: float | None = None


@dataclass(frozen=True)
class Flags:
    """How many rows have each flag."""

    flags: Counter[str]

    @property
    def rows(self) -> int:
        return self.flags.total()

    @property
    def misfits(self) -> int:
        return self._among(BREAKING)

    @property
    def checked(self) -> int:
        return self._among(FITTING) + self.misfits

    @property
    def share(self) -> float:
        """Of misfits, among the rows that could be checked."""
        return self.misfits / max(self.checked, 1)

    def _among(self, flags: Iterable[str]) -> int:
        return sum(self.flags[flag] for flag in flags)


@dataclass(frozen=True)
class FindingTally(Flags):
    finding: Finding
    groups: Counter[int]
    rows_before: int
    """All of the analysed table's."""

    def __add__(self, other: "FindingTally") -> "FindingTally":
        return replace(self, flags=self.flags + other.flags, groups=self.groups + other.groups)

    @property
    def share_before(self) -> float:
        split = self.finding.split
        return split.misfits / max(split.checked, 1)

    def allowed(self, limit: float | None = None) -> float:
        """The share of misfits that passes."""
        if limit is not None:
            return limit
        split, exact = self.finding.split, self.finding.is_exact
        # A fit to few rows can be obeyed by all of them through luck.
        fitted = 0 if exact else sum(len(rule.coef) for rule in self.finding.live)
        leeway = _LEEWAY if exact else _NOISY_LEEWAY
        return _hardly_passed(split.misfits + fitted, split.checked, self.checked, leeway)

    def failures(self, limits: Limits) -> list[str]:
        """Why the table fails this finding, if it does. They may hold users' text."""
        reasons = []
        if self.share > (allowed := self.allowed(limits.misfits)):
            reasons.append(
                f"{self.misfits:,} of {self.checked:,} rows fit no rule ({self.share:.1%}), and "
                f"the limit is {allowed:.1%}"
            )
        reasons += self._unchecked(limits.unchecked)
        zeros_before = self.finding.split.zeros / max(self.finding.split.checked, 1)
        if self.checked - self.flags["zeros"] < _HALVED * (1 - zeros_before) * self.checked:
            reasons.append(f"{self.flags['zeros']:,} rows fit only because their values are all 0")
        return [*reasons, *self._vanished()]

    def shares(self) -> pd.DataFrame:
        """Each group's `rows`, and its share of the checked rows `before` and `now`."""
        groups, before = self.finding.groups, max(self.finding.split.checked, 1)
        columns = {
            "view": self.finding.view,
            "name": [group[0].name for group in groups.values()],
            "equation": ["; ".join(map(str, group)) for group in groups.values()],
            "rows": [self.groups[number] for number in groups],
            "before": [size / before for size in self.finding.sizes.values()],
            "now": [self.groups[number] / max(self.checked, 1) for number in groups],
        }
        return pd.DataFrame(columns, pd.Index(list(groups), name="group"))

    def _unchecked(self, limit: float | None) -> Iterator[str]:
        split, rows = self.finding.split, self.rows
        gaps, strange = self._among(["gap", "undefined"]), self.flags["new category"]
        if limit is not None:
            if gaps + strange > limit * rows:
                yield f"{gaps + strange:,} of {rows:,} rows cannot be checked"
            return
        covered = self.checked + gaps
        usual = _hardly_passed(split.gaps, split.checked + split.gaps, covered, _GAP_LEEWAY)
        if strange > _LEEWAY * rows:
            yield f"{strange:,} of {rows:,} rows have a new category, and cannot be checked"
        elif gaps > usual * covered + 1:  # the first row has no previous one
            yield f"{gaps:,} of {covered:,} rows lack a value, and cannot be checked"
        elif self.checked <= _HALVED * min(split.checked / max(self.rows_before, 1), 1) * rows:
            yield f"only {self.checked:,} of {rows:,} rows can be checked"

    def _vanished(self) -> Iterator[str]:
        """Nothing says which rows a group with no condition should have, except how many."""
        finding = self.finding
        for number, size in finding.sizes.items() if len(finding.groups) > 1 else ():
            share = size / max(finding.split.checked, 1)
            expected = share * (self.checked - self.misfits)
            hidden = not any(rule.where or rule.is_exception for rule in finding.groups[number])
            large = share >= _LARGE_GROUP and expected >= _EXPECTED
            if hidden and large and self.groups[number] < _VANISHED * expected:
                name = group_names(finding.rules)[number]
                yield f"the group ({name}) had {share:.0%} of the rows, and now has next to none"


@dataclass(frozen=True)
class Tally(Flags):
    """Its flags are the overall ones. Tallies of the parts of a table add up."""

    findings: tuple[FindingTally, ...]
    """The main one first."""
    skipped: tuple[tuple[int, str], ...] = ()
    """Views that were not checked, each with a sentence on why."""
    unread: Mapping[str, int] = field(default_factory=dict)
    """Lines of the file that may be rows, but are not in the table, by the reason."""
    not_rows: int = 0
    """Lines that were set aside as titles, notes, totals and the like."""

    @classmethod
    def of(
        cls,
        findings: Sequence[Finding],
        skipped: tuple[tuple[int, str], ...],
        rows_before: int,
        rows: pd.DataFrame,
    ) -> "Tally":
        def counts(name: str, finding: Finding | None = None) -> Counter:
            own = name if finding is None or len(findings) == 1 else mark_name(name, finding.view)
            return Counter(rows[own].value_counts().to_dict())

        each = (
            FindingTally(counts("flag", f), f, counts("group", f), rows_before) for f in findings
        )
        return cls(counts("flag"), tuple(each), skipped)

    def __add__(self, other: "Tally") -> "Tally":
        both = (own + its for own, its in zip(self.findings, other.findings, strict=True))
        return replace(self, flags=self.flags + other.flags, findings=tuple(both))

    def with_lines(self, reading: Reading) -> "Tally":
        """With the lines of the file that its reader left out of the table."""
        found, unread = reading.findings, Counter[str]()
        for each in found.set_aside:
            unread[f"set aside as {each.reason}"] += each.count * each.may_be_data
        if reading.options.sheet is None:
            unread["on other sheets with the same columns"] = sum(found.other_sheets.values())
        not_rows = sum(each.count for each in found.set_aside if not each.may_be_data)
        return replace(self, unread=+unread, not_rows=not_rows)

    def failures(self, limits: Limits) -> dict[int | None, list[str]]:
        """The reasons for failing, by view; under None, those of the file as a whole."""
        found: dict[int | None, list[str]] = {}
        lost = sum(self.unread.values())
        if lost > (_LEEWAY if limits.unchecked is None else limits.unchecked) * (lost + self.rows):
            found[None] = [f"{lost:,} of {lost + self.rows:,} lines were not read as rows"]
        found |= {each.finding.view: each.failures(limits) for each in self.findings}
        return {view: reasons for view, reasons in found.items() if reasons}

    def passes(self, limit: float | None = None, unchecked: float | None = None) -> bool:
        """Whether every finding does. The limits are shares of misfits, and of unchecked rows."""
        return not self.failures(Limits(limit, unchecked))

    def shares(self) -> pd.DataFrame:
        """Each finding's groups, with their `rows` and their share `before` and `now`."""
        return pd.concat([each.shares() for each in self.findings])


def mark_name(name: object, view: int) -> str:
    """Of the column that holds one finding's own group or flag, where there are several."""
    return f"{name}_{view}"


def _hardly_passed(count: int, before: int, now: int, leeway: float) -> float:
    """The share that a table of `now` rows would hardly pass, if it were like one that had `count`
    in `before` rows."""
    share = min(count / max(before, 1), 1.0)
    error = math.sqrt(share * (1 - share) * (1 / max(before, 1) + 1 / max(now, 1)))
    return min(share + max(_ERRORS * error, leeway), 1.0)
