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
from cplcore.review.carrying import restates
from cplcore.review.labelling import label, residuals
from cplcore.review.large.batches import Batches, Counts, Sample, outcome_of
from cplcore.review.review import Review
from cplcore.review.rules import Rule, groups_of, rules_of
from cplcore.review.runs import fitted, run_of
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

    def labelled(self, batch: pd.DataFrame) -> tuple[View | None, pd.DataFrame]:
        """The groups of the rows that pass the filters, and those rows as they are prepared."""
        table, scope = self.analysis.replayed(batch, self.review.table.columns)
        table, view = table if scope.all() else table[scope], self.analysis.view
        return None if view is None else outcome_of(self.analysis, view, table).view, table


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
    run = run_of(fitted(model, review.prepared, stage(0, 0.1)), review.analysis.recipe)
    if view is not None and view >= len(model.views_):
        raise InputError(f"There is no view {view}, so nothing was written.")
    review = review.after(run if view is None else replace(run, view=view))
    reported = list(zip(run.rules, model.dependencies_, strict=True))
    view = review.analysis.view
    if view is None or sample.is_complete:
        outcomes = {split.number: review.outcome(split.number) for split in review.analysis.views}
        counts = Counts.of(outcomes, sample.wanted)
    else:
        step = partial(_verified, review.analysis, sample.size, seed_of(model))
        first = batches.summed(step, stage(0.1, 0.55), "Verifying on every row")
        counts, leftovers, known = first.counts, first.leftovers.table, review.rules
        with suppress(InputError):  # they may be too few to search, or too much alike
            prepared = run.recipe.pinned(review.reading.table).apply(leftovers)
            table, _ = review.analysis.replayed(leftovers, review.table.columns)
            second = fitted(clone(model), prepared, stage(0.55, 0.6))
            reported += zip(found := rules_of(second), second.dependencies_, strict=True)
            if rare := _rare_groups(found, review.analysis, table):
                review = _with_groups(review, view, rare, leftovers, label(rare, table).labels)
        if len(review.rules) > len(known):
            step = partial(_verified, review.analysis, sample.size, seed_of(model))
            counts = batches.summed(step, stage(0.6, 1), "Counting the rare groups").counts
    analysis = counts.written_into(review.analysis)
    analysis = replace(analysis, source=replace(analysis.source, rows=sample.rows))
    dependencies = {
        rule.id: dependency
        for rule in analysis.rules
        for its, dependency in reported
        if (its.admission, its.coef) == (rule.admission, rule.coef)
    }
    return Found(analysis, counts, review, model, dependencies)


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
    analysis: Analysis, size: int, seed: int, batch: pd.DataFrame, start: int
) -> _Verified:
    table, scope = analysis.replayed(batch, (n for rule in analysis.rules for n in rule.columns))
    table = table if scope.all() else table[scope]
    outcomes = {split.number: outcome_of(analysis, split.number, table) for split in analysis.views}
    outcome = outcomes[analysis.split().number]
    lost: Mask = (outcome.labels < 0) & outcome.judged
    for rule in outcome.rules:
        if rule.exact_to is None and rule.verdict != "rejected":
            lost &= ~(np.abs(residuals(rule, table)) <= TAILS * rule.tolerance)
    wanted = scope.copy()
    wanted[scope] = lost
    leftovers = Sample.of(batch, start, size, seed, wanted).only_wanted()
    return _Verified(Counts.of(outcomes, len(table)), leftovers)


def _rare_groups(found: Sequence[Rule], analysis: Analysis, table: pd.DataFrame) -> list[Rule]:
    """One view of `found`: the rules that are new, about the same columns, and about as sharp."""
    noise: dict[str, float] = {}
    for rule in analysis.rules_in():
        error = rule.typical_error if rule.exact_to is None else 0.0
        noise[rule.left] = max(noise.get(rule.left, 0.0), error)

    def belongs(rule: Rule) -> bool:
        if any(restates(rule, known, table) for known in analysis.rules):
            return False
        off = np.abs(residuals(rule, table))
        off = off[off <= rule.tolerance]
        error = 0.0 if rule.exact_to is not None or not len(off) else off.mean()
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
