"""Searching a table that is larger than memory: fit on a sample, and verify on every row."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from cplcore.arrays import Ints, Mask
from cplcore.errors import InputError
from cplcore.linear.dependency import Dependency, View
from cplcore.linear.estimator import PlaneEstimator
from cplcore.linear.leftovers import LOOSER, TAILS
from cplcore.progress import Progress, ProgressCallback
from cplcore.review.analysis import Analysis
from cplcore.review.carrying import restates, same_fit
from cplcore.review.large.batches import Batches, Counts, Sample, context_of
from cplcore.review.outcome import Outcome
from cplcore.review.review import Review
from cplcore.review.runs import fitted, rules_of, run_of
from cplcore.rules.evaluator import Context, Evaluator
from cplcore.rules.expressions import Window
from cplcore.rules.labelling import label
from cplcore.rules.rule import Rule, groups_of, windows_of
from cplcore.tables import Recipe
from cplcore.tables.roles import reasons_to_describe

SAMPLE_ROWS = 200_000
"""A thousand rows of the rarest group that a normal search reports, to fit its equation to."""
_SAMPLE_CELLS = 4_000_000  # so that a sample of a wide table takes no more memory
_LEAST_SAMPLE = 2_000  # rows, however wide
_WITNESSES = 20  # rows of each rare group that join the sample: too few to make it look common


@dataclass(frozen=True, eq=False)
class Found:
    analysis: Analysis
    """Its counts are of the whole table. Its hash is the sample's."""
    counts: Counts
    review: Review
    """Of the sample."""
    model: PlaneEstimator
    dependencies: dict[int, Dependency]
    """By a rule's id, what the search that found it reported."""
    context: Context
    """For the terms that read other rows, in any batch."""

    def labelled(self, batch: pd.DataFrame, start: int) -> tuple[View | None, pd.DataFrame]:
        """The groups of the rows that pass the filters, and those rows as they are prepared."""
        cells = self.analysis.replayed(batch, self.review.table.columns, start, self.context)
        cells = cells.take(np.flatnonzero(cells.scope))
        if self.analysis.view is None:
            return None, cells.table
        return Outcome.of(self.analysis.rules_in(), cells, departures=()).view, cells.table


def sample_of(
    batches: Batches, recipe: Recipe, seed: int, progress: ProgressCallback | None = None
) -> Sample:
    """A random sample, of the rows that pass the recipe's filters if there are enough of them."""
    step = partial(_sampled, recipe.only_for([]), SAMPLE_ROWS, seed)
    return batches.summed(step, Progress(progress), "Drawing a sample")


def seed_of(model: PlaneEstimator) -> int:
    return model.random_state if isinstance(model.random_state, int) else 0


def suggested(sample: pd.DataFrame, head: pd.DataFrame) -> Recipe:
    """`Recipe.suggest`. Only consecutive rows, such as `head`, show that a column numbers them."""
    recipe = Recipe.suggest(sample)
    for name in reasons_to_describe(head.dropna(axis=1, how="all")):
        recipe = recipe.with_role(name, "describe")
    return recipe


def searched(
    batches: Batches,
    sample: Sample,
    review: Review,
    model: PlaneEstimator,
    view: int | None = None,
    progress: ProgressCallback | None = None,
) -> Found:
    """Fit `model` to the sample, which `review` holds, and then to a sample of the leftovers.

    The leftovers are those of `view`, by default the one that files will be checked against.
    """
    stage = Progress(progress).part
    context: dict[Window, pd.Series] = {}

    def verified(analysis: Analysis, progress: Progress, doing: str) -> _Verified:
        terms = [term for term in windows_of(analysis.rules) if term not in context]
        context.update(context_of(analysis, terms, batches, progress))
        step = partial(_verified, analysis, context, sample.size, seed_of(model))
        return batches.summed(step, progress, doing)

    run = run_of(fitted(model, review.prepared, stage(0, 0.1)), review.analysis.recipe)
    if view is not None and view >= len(model.views_):
        raise InputError(f"There is no view {view}, so nothing was written.")
    review = review.after(run if view is None else replace(run, view=view))
    reported = list(zip(run.rules, model.dependencies_, strict=True))
    view = review.analysis.view
    if view is None or sample.is_complete:
        outcomes = {split.number: review.outcome(split.number) for split in review.analysis.views}
        counts = Counts.of(outcomes, sample.wanted)
        context |= context_of(review.analysis, windows_of(review.rules), batches, stage(0.1, 1))
    else:
        first = verified(review.analysis, stage(0.1, 0.55), "Verifying on every row")
        counts, leftovers, known = first.counts, first.leftovers.table, review.rules
        with suppress(InputError):  # they may be too few to search, or too much alike
            prepared = run.recipe.pinned(review.reading.table).apply(leftovers)
            cells = review.analysis.replayed(leftovers, review.table.columns)
            second = fitted(clone(model), prepared, stage(0.55, 0.6))
            reported += zip(found := rules_of(second), second.dependencies_, strict=True)
            if rare := _rare_groups(found, review.analysis, cells):
                review = _with_groups(review, view, rare, leftovers, label(rare, cells).labels)
        if len(review.rules) > len(known):
            counts = verified(review.analysis, stage(0.6, 1), "Counting the rare groups").counts
    analysis = counts.written_into(review.analysis)
    analysis = replace(analysis, source=replace(analysis.source, rows=sample.rows))
    dependencies = {
        rule.id: dependency
        for rule in analysis.rules
        for its, dependency in reported
        if same_fit(its, rule) and its.equation == rule.equation
    }
    return Found(analysis, counts, review, model, dependencies, context)


@dataclass(frozen=True)
class _Verified:
    counts: Counts
    leftovers: Sample

    def __add__(self, other: "_Verified") -> "_Verified":
        return _Verified(self.counts + other.counts, self.leftovers + other.leftovers)


def _sampled(steps: Recipe, most: int, seed: int, batch: pd.DataFrame, start: int) -> Sample:
    wanted = steps.keeps(steps.extended(batch))
    size = min(most, max(_SAMPLE_CELLS // batch.shape[1], _LEAST_SAMPLE))
    return Sample.of(batch, start, size, seed, wanted)


def _verified(
    analysis: Analysis, context: Context, size: int, seed: int, batch: pd.DataFrame, start: int
) -> _Verified:
    columns = (name for rule in analysis.rules for name in rule.columns)
    cells = analysis.replayed(batch, columns, start, context)
    outcomes = {
        split.number: Outcome.of(analysis.rules_in(split.number), cells, departures=())
        for split in analysis.views
    }
    outcome = outcomes[analysis.split().number]
    lost: Mask = (outcome.labels < 0) & outcome.checked
    for rule in outcome.live:
        if rule.exact_to is None:
            lost &= ~(np.abs(cells.numbers(rule.equation.difference)) <= TAILS * rule.reach)
    leftovers = Sample.of(batch, start, size, seed, lost).only_wanted()
    return _Verified(Counts.of(outcomes, int(cells.scope.sum())), leftovers)


def _rare_groups(found: Sequence[Rule], analysis: Analysis, cells: Evaluator) -> list[Rule]:
    """One view of `found`: the rules that are new, about the same columns, and about as sharp."""
    noise: dict[str, float] = {}
    for rule in analysis.rules_in():
        error = rule.typical_error if rule.exact_to is None else 0.0
        noise[rule.left] = max(noise.get(rule.left, 0.0), error)

    def belongs(rule: Rule) -> bool:
        if any(restates(rule, known, cells) for known in analysis.rules):
            return False
        if rule.windows:  # the leftovers are not neighbours
            return False
        own = rule.measured(cells, rule.obeyed(cells))
        error = own.typical_error if rule.exact_to is None else 0.0
        return any(
            error <= LOOSER * noise[name] * abs(weight)
            for name, weight in rule.coef.items()
            if name in noise
        )

    views = [[r for r in found if r.view == v and belongs(r)] for v in {r.view for r in found}]
    return max(views, key=lambda rules: sum(rule.strength for rule in rules), default=[])


def _with_groups(
    review: Review, view: int, rare: list[Rule], leftovers: pd.DataFrame, labels: Ints
) -> Review:
    """The sample may hold no row of a rare group, and a rule is measured on its rows."""
    witnesses = [leftovers[labels == group].head(_WITNESSES) for group in groups_of(rare)]
    reading = replace(review.reading, table=pd.concat([review.reading.table, *witnesses]))
    return Review.reopened(review.analysis, reading).with_found(view, -1, rare)
