"""Checking a table in batches, to the same result as checking it whole.

That some misfits are off a rule by one amount shows only in the whole table. So one pass gathers
the evidence for that, and only a second can flag each row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd

from cplcore.progress import Progress
from cplcore.review.checking import Checked, Checker, Departures
from cplcore.review.evidence import Evidence
from cplcore.review.large.batches import Batches, context_of
from cplcore.review.tally import Tally
from cplcore.review.variants import find_departures
from cplcore.rules.evaluator import Context

Writer = Callable[[Checked, pd.DataFrame], object]
"""Takes a batch's outcome, and the batch."""


@dataclass(frozen=True)
class Survey:
    """What the first pass gathers. Its tally has every row in no group judged on its own."""

    tally: Tally
    evidence: dict[int, Evidence]

    @classmethod
    def of(cls, checker: Checker, context: Context, batch: pd.DataFrame, start: int) -> "Survey":
        found = checker.outcome(batch, {}, start, context)
        evidence = {view: outcome.evidence for view, outcome in found.views.items()}
        return cls(checker.tally(found.marks), evidence)

    def __add__(self, later: "Survey") -> "Survey":
        evidence = {view: own + later.evidence[view] for view, own in self.evidence.items()}
        return Survey(self.tally + later.tally, evidence)

    def departures(self) -> Departures:
        findings = (each.finding for each in self.tally.findings)
        return {f.view: find_departures(f.rules, self.evidence[f.view]) for f in findings}


def checked(
    checker: Checker, batches: Batches, progress: Progress, write: Writer | None = None
) -> Tally:
    """The second pass is needed only to write the rows, or if some misfits are exceptions."""
    context = context_of(checker.analysis, checker.windows, batches, progress)
    first, second = (progress.part(0, 0.3), progress.part(0.3, 1)) if write else (progress,) * 2
    survey = batches.summed(partial(Survey.of, checker, context), first, "Checking")
    departures = survey.departures()
    if write is None and all(each.rule for own in departures.values() for each in own):
        return survey.tally
    step = partial(_flagged, checker, departures, context, write)
    return batches.summed(step, second, "Flagging the rows")


def _flagged(
    checker: Checker,
    departures: Departures,
    context: Context,
    write: Writer | None,
    batch: pd.DataFrame,
    start: int,
) -> Tally:
    found = checker.outcome(batch, departures, start, context)
    if write is not None:
        write(found, batch)
    return checker.tally(found.marks)
