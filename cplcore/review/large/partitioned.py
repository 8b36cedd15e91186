"""Searching and checking a partitioned Dask DataFrame, on whatever cluster Dask is using."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, repeat
from typing import TYPE_CHECKING, Any

import pandas as pd

from cplcore.errors import InputError
from cplcore.linear.estimator import PlaneEstimator
from cplcore.progress import Progress
from cplcore.review.analysis import Analysis
from cplcore.review.checking import Checker, Tally
from cplcore.review.large import search
from cplcore.review.large.batches import Sum
from cplcore.review.large.checking import Survey, checked
from cplcore.review.review import Review
from cplcore.review.runs import model_for
from cplcore.review.variants import Departure
from cplcore.tables import Recipe

if TYPE_CHECKING:
    from dask.dataframe import DataFrame

_HEAD = 1000  # consecutive rows: enough to show that a column numbers them


def extract(
    frame: "DataFrame", model: PlaneEstimator | None = None, recipe: Recipe | None = None
) -> Analysis:
    """What `cpl extract` saves for the same rows. The fits run here, and the rest on workers."""
    batches, model = _Partitions(frame), model or model_for(None)
    sample = search.sample_of(batches, recipe or Recipe(), search.seed_of(model))
    if recipe is None:
        head = frame.partitions[0].map_partitions(pd.DataFrame.head, _HEAD).compute()
        recipe = search.suggested(sample.table, head)
    return search.searched(batches, sample, Review.of(sample.table, recipe), model).analysis


def tally(checker: Checker, frame: "DataFrame") -> Tally:
    """What `cpl check` counts."""
    return checked(checker, _Partitions(frame), Progress())


def labelled(checker: Checker, frame: "DataFrame") -> "DataFrame":
    """`Outcome.rows`, partition by partition, with the frame's index. Nothing is computed yet."""
    partitions, rows = _Partitions(frame), partial(_rows, checker)
    survey = partitions.sum_of(partial(Survey.of, checker), repeat(0))  # it needs no positions
    return frame.map_partitions(rows, survey.departures(), meta=rows(frame._meta, ()))


def _rows(checker: Checker, batch: pd.DataFrame, departures: Sequence[Departure]) -> pd.DataFrame:
    return checker.outcome(batch, departures).rows


@dataclass(frozen=True, eq=False)
class _Partitions:
    frame: "DataFrame"

    def __post_init__(self) -> None:
        try:
            import dask.dataframe
        except ImportError as error:
            raise InputError(
                "Working on partitions needs Dask: pip install 'dask[dataframe]'."
            ) from error
        if not isinstance(self.frame, dask.dataframe.DataFrame):
            raise InputError("This takes a Dask DataFrame. For one of pandas, use Review.")
        if not all(isinstance(name, str) for name in self.frame.columns):
            raise InputError("The columns' names must be text.")

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(map(int, self.frame.map_partitions(len).compute()))]

    def summed(
        self, step: Callable[[pd.DataFrame, int], Sum], progress: Progress, doing: str
    ) -> Sum:
        return self.sum_of(step, self._starts).compute()

    def sum_of(self, step: Callable[[pd.DataFrame, int], Any], starts: Iterable[int]) -> Any:
        """Not yet computed. Added up in pairs, so that no machine holds more than a few results."""
        from dask import delayed

        parts = zip(self.frame.to_delayed(), starts, strict=False)
        sums: list[Any] = [delayed(step)(part, start) for part, start in parts]
        while len(sums) > 1:
            pairs = map(delayed(operator.add), sums[::2], sums[1::2])
            sums = [*pairs, *sums[len(sums) // 2 * 2 :]]
        return sums[0]
