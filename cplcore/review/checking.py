"""Checking a new table against every finding of an analysis, by column name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cplcore.arrays import Ints, Mask
from cplcore.errors import InputError
from cplcore.review import categories
from cplcore.review.analysis import Analysis
from cplcore.review.findings import Finding
from cplcore.review.outcome import BREAKING, Outcome, furthest_first
from cplcore.review.tally import Tally, mark_name
from cplcore.review.variants import Departure
from cplcore.rules.evaluator import Context, Evaluator
from cplcore.rules.expressions import Window
from cplcore.rules.naming import by_tier
from cplcore.rules.rule import Rule, windows_of
from cplcore.suspects import find_suspects

Departures = Mapping[int, Sequence[Departure]]
"""By view."""


@dataclass(frozen=True)
class Checker:
    """An analysis's findings, ready for new tables."""

    analysis: Analysis
    findings: tuple[Finding, ...]
    """The first is the main one, whose groups are the rows' `group`."""
    skipped: tuple[tuple[int, str], ...] = ()
    """The other views, each with a sentence on why it is not checked."""

    @classmethod
    def of(
        cls, analysis: Analysis, view: int | None = None, accepted_only: bool = False
    ) -> "Checker":
        """Every finding, or just that of `view`. Rejected rules never count, and a loose finding
        only if it was accepted or is asked for. With `accepted_only`, open rules do not either."""
        main = analysis.split(view).number
        findings, skipped = [], []
        for number in sorted(by_tier(analysis.rules), key=lambda number: number != main):
            split = analysis.split(number)
            finding = Finding(split, tuple(analysis.rules_in(split.number)))
            counted = finding.only_accepted() if accepted_only else finding
            if view is not None and split.number != main:
                why = "another one was asked for"
            elif not finding.groups:
                why = "all its equations were rejected"
            elif not counted.groups:
                why = "none of its equations has been accepted"
            elif counted.is_loose and view is None:
                why = "it is loose, and has not been accepted"
            else:
                findings.append(counted)
                continue
            skipped.append((split.number, f"Not checked: {finding.name}, since {why}."))
        if not findings:
            raise InputError(f"There is nothing to check. {skipped[0][1]}")
        return cls(analysis, tuple(findings), tuple(skipped))

    @property
    def rules(self) -> list[Rule]:
        """Those that count."""
        return [rule for finding in self.findings for rule in finding.live]

    @property
    def columns(self) -> list[str]:
        """What the rules read, once the table is prepared."""
        return list(dict.fromkeys(name for rule in self.rules for name in rule.columns))

    @property
    def windows(self) -> list[Window]:
        """The terms that read other rows, in any rule whose columns are there."""
        rules = (rule for finding in self.findings for rule in finding.rules)
        return windows_of(rule for rule in rules if {*rule.columns} <= {*self.columns})

    def outcome(
        self,
        table: pd.DataFrame,
        departures: Departures | None = None,
        start: int = 0,
        context: Context | None = None,
    ) -> "Checked":
        """Every row of `table` is kept. A batch is given its `start`, and the whole table's
        `departures` and `context`."""
        cells = self.analysis.replayed(table, self.columns, start, context)
        return Checked(
            self, {each.view: self._under(each, cells, departures) for each in self.findings}
        )

    def tally(self, rows: pd.DataFrame) -> Tally:
        """Count `Checked.rows`, or its `marks`."""
        return Tally.of(self.findings, self.skipped, self.analysis.source.rows, rows)

    def _under(self, finding: Finding, cells: Evaluator, departures: Departures | None) -> Outcome:
        named = categories.named_in(finding.live, self.analysis.recipe.conditions)
        strangers = categories.strangers(cells, named, finding.split.categories)
        own = None if departures is None else departures.get(finding.view, ())
        return Outcome.of(finding.rules, cells, own, strangers)


@dataclass(frozen=True, eq=False)
class Checked:
    """How each row fares under all the findings together."""

    checker: Checker
    views: dict[int, Outcome]
    """Each finding's own outcome, the main one first."""

    @property
    def main(self) -> Outcome:
        return next(iter(self.views.values()))

    @property
    def table(self) -> pd.DataFrame:
        return self.main.table

    @property
    def rules(self) -> list[Rule]:
        return self.checker.rules

    @property
    def labels(self) -> Ints:
        return self.main.labels

    @cached_property
    def misfits(self) -> Mask:
        return self.marks["flag"].isin(BREAKING).to_numpy()

    @cached_property
    def ranked(self) -> Ints:
        """Positions of the misfits, the furthest from its equation first."""
        return furthest_first(self.misfits, self._chosen(each.distances for each in self._binding))

    @cached_property
    def marks(self) -> pd.DataFrame:
        """The main `group` and the overall `flag`; with several findings, also each one's own."""
        flags = self.main.marks["flag"].cat
        codes = self._chosen(each.marks["flag"].cat.codes.to_numpy() for each in self._binding)
        own = {
            mark_name(name, view): column.array
            for view, outcome in self.views.items()
            for name, column in outcome.marks.items()
            if len(self.views) > 1
        }
        return self.main.marks.assign(
            flag=pd.Categorical.from_codes(codes, flags.categories), **own
        )

    @cached_property
    def rows(self) -> pd.DataFrame:
        """`Outcome.rows`, with the flag and equation of the first finding that the row breaks, or
        else of the first that can check it; and then the rest of `marks`."""
        parts = [each.rows for each in self._binding]
        texts = pd.Index([text for rows in parts for text in rows["equation"].cat.categories])
        texts = texts.astype("str").unique()
        codes = (rows["equation"].cat.set_categories(texts).cat.codes.to_numpy() for rows in parts)
        return self.main.rows.assign(
            equation=pd.Categorical.from_codes(self._chosen(codes), texts),
            expected=self._chosen(rows["expected"].to_numpy() for rows in parts),
            residual=self._chosen(rows["residual"].to_numpy() for rows in parts),
            **{str(name): column.array for name, column in self.marks.items()},
        )

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """The cells that are likely to be wrong, by the formulas that nearly all rows obey."""
        findings = sorted(self.checker.findings, key=lambda each: each.view)
        formulas = [each.live for each in findings if each.is_exact and each.is_general]
        derived = self.checker.analysis.steps_for(self.checker.columns).terms(numeric=())
        return find_suspects([each for each in formulas if each], self.main.cells, derived)

    @cached_property
    def _binding(self) -> list[Outcome]:
        return [self.views[each.view] for each in binding(self.checker.findings)]

    @cached_property
    def _deciding(self) -> Ints:
        """For each row, the place in `_binding` of the finding that speaks for it."""
        return np.argmax([each.checked + 2 * each.misfits for each in self._binding], axis=0)

    def _chosen(self, values: Iterable[np.ndarray]) -> np.ndarray:
        return np.take_along_axis(np.array(list(values)), self._deciding[None], axis=0)[0]


def binding(findings: Sequence[Finding]) -> list[Finding]:
    """Those by which a row is a misfit overall: the main one, and any that most rows obey."""
    return [findings[0], *(each for each in findings[1:] if each.is_general)]
