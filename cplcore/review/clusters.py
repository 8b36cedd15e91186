"""A kernel run's clusters as an analyst meets them: explained, named, and taken to other rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cplcore.arrays import Ints
from cplcore.errors import InputError
from cplcore.kernel.contrasts import Contrast, contrasts, deciding_column
from cplcore.kernel.study import Clustering
from cplcore.progress import Progress, ProgressCallback
from cplcore.review.analysis import Analysis, Run
from cplcore.review.cluster_columns import left_out_by_hand, without_setting
from cplcore.review.insight.describing import Description, describe_groups
from cplcore.review.review import Review
from cplcore.tables import Prepared, Reading, Recipe

MOST_EXPLAINED = 16
"""Nobody reads about more clusters than this, and Leader can make thousands."""

LONGEST_NAME = 60

STABLE, UNSTABLE = 0.85, 0.6
"""Hennig's bounds on a cluster's mean Jaccard overlap with its like in refits."""

_MOST_ROWS = 60_000  # enough to measure a precision to within a point


@dataclass(frozen=True)
class Portrait:
    """One cluster. Its description and contrasts hold users' text."""

    description: Description
    contrasts: list[Contrast]
    stability: float

    @property
    def verdict(self) -> str:
        if self.stability >= STABLE:
            return "stable"
        return "fairly stable" if self.stability >= UNSTABLE else "unstable"

    @property
    def evidence(self) -> str:
        """The condition's precision and coverage, in a sentence."""
        found = self.description
        if not found.conditions:
            return "No short condition picks these rows out."
        return (
            f"{found.precision:.0%} of such rows are in this group (precision), and they make up "
            f"{found.coverage:.0%} of it (coverage)."
        )


@dataclass(frozen=True)
class Explanation:
    portraits: list[Portrait]
    """Of the largest clusters, by their number. One cluster that holds every row has none."""
    deciding_column: str | None

    @property
    def alone(self) -> bool:
        """Whether the clusters differ in the deciding column, and clearly in no other."""
        differing = {each.column for portrait in self.portraits for each in portrait.contrasts}
        return self.deciding_column is not None and differing <= {self.deciding_column}

    @property
    def remark(self) -> str | None:
        if self.alone:
            return (
                f"The column {self.deciding_column} alone makes these groups: the others hardly "
                "differ between them. Leave it out to see whether those form any."
            )
        return self.deciding_column and (
            f"The column {self.deciding_column} alone is enough to tell these groups apart, though "
            "other columns go along with it."
        )


def explain(result: Clustering, progress: ProgressCallback | None = None) -> Explanation:
    """Describe the clusters by the columns that made them."""
    count, report = min(int(np.count_nonzero(result.sizes)), MOST_EXPLAINED), Progress(progress)
    if count < 2:
        return Explanation([], None)
    report(0, "Describing the groups")
    descriptions = _descriptions(result.table, result.labels, count)
    apart = contrasts(result.table, result.labels, count)
    deciding = deciding_column(result.table, result.labels)
    stability = result.stability(report.part(0.3, 1))[:count].tolist()
    return Explanation(list(map(Portrait, descriptions, apart, stability)), deciding)


def saved_run(analysis: Analysis, run: Run, prepared: Prepared) -> Run | None:
    """The run in the history that `run` repeats, even one from before text columns were used."""

    def in_full(each: Run) -> Run:
        without = without_setting(left_out_by_hand(each.settings, prepared))
        return replace(each, settings=each.settings | {"without": without})

    runs = (each for each in reversed(analysis.runs) if each.method == "cluster")
    return next((each for each in runs if in_full(each).repeats(in_full(run))), None)


def names_of(run: Run) -> list[str]:
    """One for each cluster: what the user calls it, or else "Group 0" and so on."""
    count = int(run.labels.max()) + 1
    given = [*run.names, *[""] * count][:count]
    return [name or f"Group {group}" for group, name in enumerate(given)]


def named(run: Run, group: int, name: str) -> Run:
    """With a name for one cluster. An empty one takes its name away."""
    name, shown = " ".join(name.split()), names_of(run)
    if not 0 <= group < len(shown):
        raise InputError(f"There is no group {group}. They go from 0 to {len(shown) - 1}.")
    if len(name) > LONGEST_NAME:
        raise InputError(f"A name can have at most {LONGEST_NAME} characters.")
    if (name or f"Group {group}") in shown[:group] + shown[group + 1 :]:
        raise InputError(f"Another group is called {name or f'Group {group}'} already.")
    names = [*run.names, *[""] * (group + 1 - len(run.names))]
    names[group] = name
    return replace(run, names=tuple(names))


def group_columns(run: Run, labels: Ints) -> dict[str, np.ndarray]:
    """What goes beside the rows of an export: `group`, and `group_name` once any has a name."""
    if not any(run.names):
        return {"group": labels}
    return {"group": labels, "group_name": _names_by_row(run, labels)}


def assign(review: Review, run: Run, result: Clustering, table: pd.DataFrame) -> Ints:
    """The cluster of each row of another table; -1 for those that the run's filters leave out."""
    recipe = run.recipe.pinned(review.reading.table)
    cells = replace(review.analysis, recipe=recipe).replayed(table, result.table.columns)
    labels = np.full(len(table), -1)
    if cells.scope.any():
        labels[cells.scope] = result.predict(cells.table[cells.scope])
    return labels


def shares(run: Run, labels: Ints) -> pd.DataFrame:
    """Each cluster's rows in a new table, and its share there and in the analysed one."""
    names = names_of(run)
    before, now = (
        np.bincount(each[each >= 0], minlength=len(names)) for each in (run.labels, labels)
    )
    counts = {"rows": now, "before": before / before.sum(), "now": now / max(now.sum(), 1)}
    return pd.DataFrame(counts, pd.Index(names, name="group"))


def with_clusters(review: Review, run: Run) -> Review:
    """A review of a copy of the table, which has the clusters as a text column, and `run`."""
    reading, prepared = review.reading, run.recipe.apply(review.reading.table)
    column = _free_name("cluster", [*reading.table, *prepared.table])
    names = pd.Series(_names_by_row(run, run.labels), prepared.table.index, dtype="str")
    table = reading.table.assign(**{column: names})
    name = f"{reading.name.rsplit('.', 1)[0]} with clusters"
    extended = Reading(table, name, reading.options, reading.used, format="saved")
    recipe = run.recipe.with_role(column, "describe")
    without = without_setting([*left_out_by_hand(run.settings, prepared), column])
    run = replace(run, recipe=recipe, settings=run.settings | {"without": without})
    return Review.of(extended, recipe).after(run)


def _names_by_row(run: Run, labels: Ints) -> np.ndarray:
    return np.array([*names_of(run), None], dtype=object)[labels]


def _free_name(name: str, taken: Sequence[str]) -> str:
    return _free_name(f"{name}_", taken) if name in taken else name


def _descriptions(table: pd.DataFrame, labels: Ints, count: int) -> list[Description]:
    """Cluster k is the group of the rule `cluster = k`, and is described as any such group is."""
    rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))[:_MOST_ROWS])
    table = table.rename(columns=str).iloc[rows]
    column = _free_name("cluster", list(table))
    table = pd.concat([table, pd.Series(labels[rows], table.index, name=column)], axis=1)
    review = Review.of(table, Recipe({column: "use"}))
    for group in range(count):
        review = review.with_typed(f"{column} = {group} within 0.1", 0 if group else None)
    found = describe_groups(review, 0)
    return [found[rule.group] for rule in sorted(review.rules, key=lambda rule: rule.id)]
