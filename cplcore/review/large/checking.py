"""Checking a table in batches, to the same result as checking it whole.

That some misfits are off a rule by one amount shows only in the whole table. So one pass gathers
the evidence for that, and only a second can flag each row.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from cplcore.progress import Progress
from cplcore.review.checking import Checker, Tally
from cplcore.review.evidence import FREE, Evidence
from cplcore.review.large.batches import Batches
from cplcore.review.outcome import Outcome
from cplcore.review.variants import Departure, find_departures

Writer = Callable[[Outcome, pd.DataFrame], object]
"""Takes a batch's outcome, and the batch."""


@dataclass(frozen=True)
class Survey:
    """What the first pass gathers. Its tally has every row in no group judged on its own."""

    tally: Tally
    evidence: Evidence

    @classmethod
    def of(cls, checker: Checker, batch: pd.DataFrame, start: int) -> "Survey":
        outcome = checker.outcome(batch, departures=())
        return cls(checker.tally(outcome.marks), outcome.evidence)

    def __add__(self, later: "Survey") -> "Survey":
        return Survey(self.tally + later.tally, self.evidence + later.evidence)

    def departures(self) -> list[Departure]:
        return find_departures(self.tally.checker.rules, self.evidence)


def checked(
    checker: Checker, batches: Batches, progress: Progress, write: Writer | None = None
) -> Tally:
    """One pass is enough to count, unless there were too many misfits to keep."""
    first, second = (progress.part(0, 0.3), progress.part(0.3, 1)) if write else (progress,) * 2
    survey = batches.summed(partial(Survey.of, checker), first, "Checking")
    departures = survey.departures()
    crowded = sum(each.size for each in departures if each.rule is None)
    if write is None and (not crowded or survey.evidence.weight(FREE) == 1):
        flags = survey.tally.flags + Counter(exception=crowded) - Counter(misfit=crowded)
        return replace(survey.tally, flags=flags)
    step = partial(_flagged, checker, departures, write)
    return batches.summed(step, second, "Flagging the rows")


def _flagged(
    checker: Checker,
    departures: Sequence[Departure],
    write: Writer | None,
    batch: pd.DataFrame,
    start: int,
) -> Tally:
    outcome = checker.outcome(batch, departures)
    if write is not None:
        write(outcome, batch)
    return checker.tally(outcome.marks)
