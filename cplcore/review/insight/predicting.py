"""Predicting a missing column: choose each row's group without it, then solve for it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from cplcore.arrays import Floats, Ints, Mask
from cplcore.errors import InputError
from cplcore.kinds import kind_of
from cplcore.linear.lines import weighted_median
from cplcore.linear.remarks import listed
from cplcore.progress import Progress, ProgressCallback
from cplcore.review.analysis import Analysis
from cplcore.review.insight.phrases import percent, rough
from cplcore.review.insight.sampling import fingerprints, held_out, stratified
from cplcore.review.insight.solving import INVERSES, Solver
from cplcore.review.insight.traits import Trait, encoded, traits_of
from cplcore.review.review import Review
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column, Comparison
from cplcore.rules.rule import Rule, groups_of
from cplcore.rules.solving import error_in, estimate_by, explains

_MOST_ROWS = 30_000  # to learn from and test on; a forest gains little from more
_HELD_OUT = 0.25
_TREES, _TREES_AT_ONCE = 60, 10
_LEAF = 3  # rows; single rows would make the forest surer than it has cause to be
_UNSEEN = 1e-3  # a group's least chance, so that one is left when conditions rule out the rest
_DONORS = 30  # rows whose values stand in for an unseen one
_ROWS_AT_ONCE = 100_000
_LARGEST = 1e30  # trees work in single precision


@dataclass(frozen=True)
class Accuracy:
    """Of predicting rows of the analysed table that the choice of group was not learnt from."""

    column: str
    rows: int
    """Held-out rows that got a value. The figures below are theirs, misfits included."""
    unanswered: int
    error: float
    """The mean absolute error."""
    median_error: float
    error_if_known: float
    """The mean absolute error with each row's own group, or for a misfit the nearest."""
    right: float
    """The share of rows whose value is the one that their own group gives."""
    held_out: bool = True
    """False if the rules say which group a row is in. Nothing is learnt then, and the figures are
    those saved with the rules, for the rows that obey them."""

    def __str__(self) -> str:
        if not self.held_out:
            return (
                f"The rules alone give {self.column}. On the {self.rows:,} analysed rows that obey "
                f"them, it was off by {rough(self.error)} on average."
            )
        if not self.rows:
            return f"No held-out row could be given a value for {self.column}, so none was tested."
        text = (
            f"On {self.rows:,} held-out rows, {self.column} was off by {rough(self.error)} on "
            f"average, and the right equation was chosen for {percent(self.right)}. With the "
            f"group known, it would be off by {rough(self.error_if_known)}."
        )
        return text + f" Another {self.unanswered:,} got no value." * bool(self.unanswered)


@dataclass(frozen=True, eq=False)
class Prediction:
    rows: pd.DataFrame
    """For each row of the new table: `group`, `sureness` and `predicted`, all found without the
    column; and `filled`, which is the row's own value if it has one, else the predicted one.

    `sureness` is the estimated chance that the row obeys that group's equation. The group is -1
    where none applies. `predicted` is NaN there, at a gap in another column of the equation, and
    in a group whose equations lack the column.
    """
    accuracy: Accuracy

    def __str__(self) -> str:
        return str(self.accuracy)


def predictable(review: Review, view: int | None = None) -> list[str]:
    """The columns of a view's equations, and those whose logarithm, reciprocal or root is one."""
    groups = review.outcome(view).groups.values()
    terms = dict.fromkeys(
        name
        for group in groups
        for rule in group
        for name in rule.equation.columns
        if kind_of(review.table[name]) == "number"
    )
    made = [review.prepared.derived.get(name) for name in terms]
    sources = (each["sources"][0] for each in made if each and each["kind"] in INVERSES)
    return list(dict.fromkeys([*terms, *sources]))


def view_for(analysis: Analysis, column: str) -> int:
    """The main view if it explains the column, and else the first that does."""
    numbers = [analysis.split().number, *(split.number for split in analysis.views)]
    live = ((n, rules) for n in numbers for rules in groups_of(analysis.rules_in(n)).values())
    return next((n for n, rules in live if explains(rules, column)), numbers[0])


def predict_by_rules(
    analysis: Analysis, table: pd.DataFrame, column: str, view: int | None = None
) -> Prediction | None:
    """Without the analysed table. None unless the rules say which group a row is in."""
    split = analysis.split(view_for(analysis, column) if view is None else view)
    groups = groups_of(analysis.rules_in(split.number))
    rules = [rule for group in groups.values() for rule in group]
    hidden = {column}
    for feature in analysis.steps_for(n for rule in rules for n in rule.columns).features:
        hidden |= {feature.name} if hidden.intersection(feature.sources) else set()
    read = {name for rule in rules for name in rule.columns}
    if not _are_stated(groups, column) or read & hidden != {column}:
        return None
    table = analysis.renamed(table.rename(columns=str))
    if column not in table and column not in analysis.source.kinds:  # a step would have made it
        return None
    table = table if column in table else table.assign(**{column: np.nan})
    new = _unfiltered(analysis, hidden).replayed(table, read)
    found, own = estimate_by(rules, new, column), new.numbers(Column(column))
    is_given = new.scope & (found.groups >= 0)
    values = np.where(is_given, found.values, np.nan)
    columns = {
        "group": np.where(is_given, found.groups, -1),
        "sureness": np.where(is_given, 1 - split.misfits / max(split.checked, 1), np.nan),
        "predicted": values,
        "filled": np.where(np.isnan(own), values, own),
    }
    sizes = [rule.rows for rule in rules]
    error = sum(rule.rows * error_in(rule, column) for rule in rules) / max(sum(sizes), 1)
    accuracy = Accuracy(column, sum(sizes), 0, error, np.nan, error, 1.0, held_out=False)
    return Prediction(pd.DataFrame(columns, new.table.index), accuracy)


def _are_stated(groups: dict[int, list[Rule]], column: str) -> bool:
    """Whether each group has one equation, for the column, and a condition that no other meets."""
    if not all(len(group) == 1 and explains(group, column) for group in groups.values()):
        return False
    conditions = [group[0].where for group in groups.values()]
    if len(conditions) == 1:
        return conditions[0] is None or column not in conditions[0].columns
    named = [c for c in conditions if isinstance(c, Comparison) and c.relation == "="]
    values = [value for each in named for value in each.values]
    is_one_key = len({each.subject for each in named}) == 1 and column not in named[0].columns
    return len(named) == len(conditions) and is_one_key and len({*values}) == len(values)


def predict(
    review: Review,
    table: pd.DataFrame,
    column: str,
    view: int | None = None,
    progress: ProgressCallback | None = None,
) -> Prediction:
    """`table` is a new table as it was read, in which `column` may be absent or have gaps.

    Unless the rules state it, the choice of group is learnt from the analysed table, using the
    columns that both have.
    """
    view = view_for(review.analysis, column) if view is None else view
    if stated := predict_by_rules(review.analysis, table, column, view):
        return stated
    outcome, report = review.outcome(view), Progress(progress)
    if column not in (choices := predictable(review, view)):
        hint = f"Choose {listed(list(map(repr, choices)), 'or')}." if choices else "None is left."
        raise InputError(f"No equation of this view has the column {column!r}. {hint}")
    solver = Solver(review, outcome.groups, column)
    new, shared = _replayed(review, review.analysis.renamed(table.rename(columns=str)), solver)

    actual = review.cells.numbers(Column(column))
    rows = np.flatnonzero(outcome.checked & ~np.isnan(actual))
    if not (outcome.labels[rows] >= 0).any():
        raise InputError(f"No analysed row has both a group and a value in {column!r}.")
    chosen, weights = stratified(outcome.labels[rows], _MOST_ROWS)
    rows = rows[chosen]
    old = review.table.iloc[rows]
    places = pd.Index(solver.numbers).get_indexer(outcome.labels[rows])
    held = held_out(fingerprints(old), places, _HELD_OUT)
    held &= np.isin(places, places[~held])  # a group of one row is there to be learnt
    traits = traits_of(review, old.loc[~held, shared], solver.hidden)
    chooser = _Chooser(solver, traits)
    chooser.learn(
        review.cells.take(rows[~held]), places[~held], weights[~held], report.part(0, 0.7)
    )
    accuracy = chooser.tested(
        review.cells.take(rows[held]), places[held], actual[rows][held], weights[held]
    )

    parts = []
    for start in range(0, max(len(new), 1), _ROWS_AT_ONCE):
        report(0.7 + 0.3 * start / max(len(new), 1), "Predicting")
        span = np.arange(start, min(start + _ROWS_AT_ONCE, len(new)))
        parts.append(chooser.choose(new.take(span))[0])
    found = pd.concat(parts)
    own = new.numbers(Column(column))
    return Prediction(
        found.assign(filled=np.where(np.isnan(own), found["predicted"], own)), accuracy
    )


class _Chooser:
    """A random forest over a row's traits, and over what each group would make of it."""

    def __init__(self, solver: Solver, traits: list[Trait]) -> None:
        self.solver, self.traits = solver, traits
        self.forest = RandomForestClassifier(
            min_samples_leaf=_LEAF, max_features=0.5, warm_start=True, random_state=0
        )

    def learn(self, cells: Evaluator, places: Ints, weights: Floats, report: Progress) -> None:
        """`places` are those of the rows' groups, and -1 for misfits."""
        features = self._features(cells.table, *self.solver.solved(cells))
        self.learnt = features[:, : len(self.traits)]
        for trees in range(0, _TREES, _TREES_AT_ONCE):
            report(trees / _TREES, "Learning which rows are in which group")
            self.forest.set_params(n_estimators=trees + _TREES_AT_ONCE)
            self.forest.fit(features, places, weights)

    def choose(self, cells: Evaluator) -> tuple[pd.DataFrame, Floats]:
        """The likeliest group of each row; and groups x rows, the values of all."""
        table, (values, possible) = cells.table, self.solver.solved(cells)
        chances = np.zeros((len(values) + 1, len(table)))  # the last is that of a misfit
        if len(table):
            features = self._features(table, values, possible)
            chances[self.forest.classes_] = self._chances(features).T
        chances[:-1] = np.maximum(chances[:-1], _UNSEEN) * (possible & cells.scope)
        best, each = chances[:-1].argmax(axis=0), np.arange(len(table))
        some = chances[best, each] > 0
        columns = {
            "group": np.where(some, self.solver.numbers[best], -1),
            "sureness": chances[best, each] / np.where(some, chances.sum(axis=0), np.nan),
            "predicted": np.where(some, values[best, each], np.nan),
        }
        return pd.DataFrame(columns, table.index), values

    def tested(self, cells: Evaluator, places: Ints, actual: Floats, weights: Floats) -> Accuracy:
        found, values = self.choose(cells)
        errors = np.abs(found["predicted"].to_numpy() - actual)
        answered = ~np.isnan(errors)
        counts = (self.solver.column, int(answered.sum()), int((~answered).sum()))
        if not answered.any():
            return Accuracy(*counts, np.nan, np.nan, np.nan, np.nan)
        own = np.where(places >= 0, values[places, np.arange(len(cells))], np.nan)
        nearest = np.fmin.reduce(np.abs(values - actual))
        known = np.where(np.isnan(own), nearest, np.abs(own - actual))
        right = np.isclose(found["predicted"], own, rtol=1e-9, atol=0)
        weights, errors = weights[answered], errors[answered]
        return Accuracy(
            *counts,
            error=float(np.average(errors, weights=weights)),
            median_error=weighted_median(errors, weights),
            error_if_known=float(np.average(known[answered], weights=weights)),
            right=float(np.average(right[answered], weights=weights)),
        )

    def _chances(self, features: Floats) -> Floats:
        """A tree would take a category or a gap that it has never seen for its neighbour. Such a
        value tells nothing, so the chances are averaged over those of the rows learnt from."""
        chances = self.forest.predict_proba(features)
        unseen = np.zeros((len(features), len(self.traits)), dtype=bool)
        for k, trait in enumerate(self.traits):
            nameless = features[:, k] >= trait.bins - (2 if trait.shape == "names" else 1)
            unseen[:, k] = nameless & ~np.isin(features[:, k], self.learnt[:, k])
        if len(rows := np.flatnonzero(unseen.any(axis=1))):
            own, chances[rows] = features[rows], 0.0
            for donor in np.random.default_rng(0).choice(self.learnt, _DONORS):
                np.copyto(own[:, : len(self.traits)], donor, where=unseen[rows])
                chances[rows] += self.forest.predict_proba(own) / _DONORS
        return chances

    def _features(self, table: pd.DataFrame, values: Floats, possible: Mask) -> Floats:
        told = np.where(possible, values.clip(-_LARGEST, _LARGEST), -2 * _LARGEST)
        return np.hstack([encoded(self.traits, table), np.nan_to_num(told, nan=2 * _LARGEST).T])


def _unfiltered(analysis: Analysis, hidden: set[str]) -> Analysis:
    """A filter on the missing column would turn away the very rows that need it."""
    filters = tuple(each for each in analysis.recipe.filters if hidden.isdisjoint(each.columns))
    return replace(analysis, recipe=replace(analysis.recipe, filters=filters))


def _replayed(review: Review, table: pd.DataFrame, solver: Solver) -> tuple[Evaluator, list[str]]:
    """The new table prepared, and the columns to choose groups by."""
    analysis, old = review.analysis, review.reading.table
    empty = [n for n in old if n in solver.hidden and (n not in table or table[n].isna().all())]
    table = table.assign(**dict.fromkeys(empty, np.nan))
    alike = {n for n in old if n in table and kind_of(table[n]) == kind_of(old[n])}
    alike = {name for name in alike if table[name].notna().any()}
    steps = analysis.steps_for(review.table.columns)
    alike |= {join.name for join in steps.joins if {join.date, join.time} <= alike}
    for feature in steps.features:
        if {*feature.sources} <= alike:
            alike.add(feature.name)
    new = _unfiltered(analysis, solver.hidden).replayed(
        table, [*alike, *solver.columns, solver.column]
    )
    solver.solved(
        new.take(np.arange(min(len(new), 1)))
    )  # names a column that is absent, before anything is learnt
    return new, [name for name in review.table.columns if name in alike]
