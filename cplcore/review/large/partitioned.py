"""Searching and checking a partitioned Dask DataFrame, on whatever cluster Dask is using."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import pandas as pd

from cplcore.errors import InputError
from cplcore.linear.estimator import PlaneEstimator
from cplcore.progress import Progress
from cplcore.review.analysis import Analysis
from cplcore.review.checking import Checker, Departures
from cplcore.review.large import search
from cplcore.review.large.batches import Sum, context_of
from cplcore.review.large.checking import Survey, checked
from cplcore.review.review import Review
from cplcore.review.runs import model_for, with_choices_of
from cplcore.review.tally import Tally
from cplcore.rules.evaluator import Context
from cplcore.tables import Recipe
from cplcore.tables.parquet import as_read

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
        recipe = search.suggested(sample.table, batches.parts[0].head(_HEAD).compute())
    recipe = with_choices_of(model, recipe)
    return search.searched(batches, sample, Review.of(sample.table, recipe), model).analysis


def tally(checker: Checker, frame: "DataFrame") -> Tally:
    """What `cpl check` counts."""
    return checked(checker, _Partitions(frame), Progress())


def labelled(checker: Checker, frame: "DataFrame") -> "DataFrame":
    """`Checked.rows`, partition by partition, with the frame's index. Nothing is computed yet,
    unless a rule reads other rows."""
    partitions = _Partitions(frame)
    from dask import delayed
    from dask.dataframe import from_delayed

    context = context_of(checker.analysis, checker.windows, partitions, Progress())
    starts = partitions.starts if context else [0] * len(partitions.parts)
    departures = partitions.sum_of(partial(Survey.of, checker, context), starts).departures()
    rows = delayed(partial(_rows, checker, context))
    parts = [rows(departures, *each) for each in zip(partitions.parts, starts, strict=True)]
    divisions = frame.divisions if frame.npartitions == len(parts) else None
    meta = _rows(checker, None, {}, as_read(frame._meta), 0)
    return from_delayed(parts, meta, divisions, verify_meta=False)


def _rows(
    checker: Checker, context: Context | None, found: Departures, batch: pd.DataFrame, start: int
) -> pd.DataFrame:
    return checker.outcome(batch, found, start, context).rows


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
    def parts(self) -> list[Any]:
        """Dask fuses partitions as each query suits it, so every pass must use these very ones."""
        from dask import delayed

        return [delayed(as_read)(part) for part in self.frame.to_delayed()]

    @cached_property
    def starts(self) -> list[int]:
        from dask import compute, delayed

        return [0, *accumulate(compute(*map(delayed(len), self.parts)))][:-1]

    def summed(
        self, step: Callable[[pd.DataFrame, int], Sum], progress: Progress, doing: str
    ) -> Sum:
        return self.sum_of(step, self.starts).compute()

    def sum_of(self, step: Callable[[pd.DataFrame, int], Any], starts: Iterable[int]) -> Any:
        """Not yet computed. Added up in pairs, so that no machine holds more than a few results."""
        from dask import delayed

        parts = zip(self.parts, starts, strict=True)
        sums: list[Any] = [delayed(step)(part, start) for part, start in parts]
        while len(sums) > 1:
            pairs = map(delayed(operator.add), sums[::2], sums[1::2])
            sums = [*pairs, *sums[len(sums) // 2 * 2 :]]
        return sums[0]
