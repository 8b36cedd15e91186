"""Who is in a group? A short rule over the columns that its equations do not use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from cplcore.arrays import Floats, Mask
from cplcore.kinds import columns_of
from cplcore.review.insight.clauses import Clause, Search
from cplcore.review.insight.phrases import in_words, percent
from cplcore.review.insight.sampling import fingerprints, held_out, stratified
from cplcore.review.insight.traits import Trait, as_value, encoded, kin, traits_of
from cplcore.review.review import Review
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Comparison, Condition, all_of, any_of

NOTHING = "nothing found"
_HELD_OUT = 1 / 3
_UNCHECKED = -2  # the label of rows that are neither in a group nor misfits
_MOST_ROWS = 60_000  # enough to measure a precision to within a point
_MOST_LEARNT = 10_000  # more rows do not change a rule of three clauses
_LUCK = 0.001  # a rule is dropped if chance would do as well on the held-out rows more often


@dataclass(frozen=True)
class Description:
    """Its figures are measured on rows that it was not learnt from. `str()` holds users' text."""

    conditions: tuple[Comparison, ...] = ()
    """Empty if nothing was found."""
    words: str = NOTHING
    base_rate: float = 0.0
    """The group's share of all rows."""
    precision: float = 0.0
    """The group's share of the rows that meet the conditions."""
    coverage: float = 0.0
    """The share of the group's rows that meet them."""
    held_out: int = 0
    """How many rows those figures rest on."""

    @property
    def condition(self) -> Condition | None:
        """All of `conditions`, with a run of hours as a range."""
        return all_of(map(_as_range, self.conditions))

    @property
    def evidence(self) -> str:
        """The figures in a sentence, which holds no users' text."""
        if not self.conditions:
            return "No short rule over the other columns picks these rows out."
        return (
            f"{percent(self.precision).capitalize()} of such rows belong here, against "
            f"{percent(self.base_rate)} of all rows, and {percent(self.coverage)} of the rows "
            f"here are like that. Measured on {self.held_out:,} held-out rows."
        )

    def __str__(self) -> str:
        return self.words


def describe_groups(review: Review, view: int | None = None) -> dict[int, Description]:
    """For each group that is not rejected, and under -1 for the misfits.

    Rows that fit several groups, or that cannot be checked, teach nothing; but they count in the
    figures, as a reader would count them.
    """
    outcome = review.outcome(view)
    found = dict.fromkeys([*outcome.groups, -1], Description())
    clear = outcome.checked & ~outcome.labelling.shared
    if not clear.any():
        return found
    strata = np.where(outcome.checked, outcome.labels, _UNCHECKED)
    rows, weights = stratified(strata, _MOST_ROWS)
    table, labels = review.table.iloc[rows], strata[rows]
    prints = fingerprints(table)
    held = held_out(prints, labels, _HELD_OUT)
    teaching = np.flatnonzero(~held & clear[rows])
    learnt = teaching[stratified(labels[teaching], _MOST_LEARNT)[0]]

    used = kin(review, {name for rule in outcome.live for name in rule.equation.columns})
    lessons = table.iloc[learnt]
    traits = traits_of(review, lessons, used)
    codes = encoded(traits, lessons)
    trial = _Trial(table[held], weights[held], ~pd.Index(prints[held]).duplicated())
    for group in found:
        wanted = outcome.misfits[rows] if group < 0 else labels == group
        open_question = traits and 0 < wanted[learnt].sum() < len(learnt)
        clauses = Search(traits, codes, wanted[learnt]).best() if open_question else []
        found[group] = trial.of(_conditions(clauses, traits), wanted[held])
    return found


@dataclass(frozen=True)
class _Trial:
    """The held-out rows."""

    table: pd.DataFrame
    weights: Floats
    distinct: Mask
    """The first copy of each row. The others are no further evidence."""

    def of(self, conditions: tuple[Comparison, ...], wanted: Mask) -> Description:
        size, weights = len(wanted), self.weights
        base_rate = float(weights @ wanted / weights.sum()) if size else 0.0
        met = Evaluator(self.table).holds(all_of(conditions))
        counts = [np.count_nonzero(self.distinct & m) for m in (met & wanted, True, wanted, met)]
        if not conditions or not counts[0] or hypergeom.sf(counts[0] - 1, *counts[1:]) > _LUCK:
            return Description(base_rate=base_rate, held_out=size)
        precision = float(np.average(wanted[met], weights=weights[met]))
        coverage = float(np.average(met[wanted], weights=weights[wanted]))
        words = in_words(conditions, columns_of(self.table, "date"))
        return Description(conditions, words, base_rate, precision, coverage, size)


def _as_range(comparison: Comparison) -> Condition | None:
    if comparison.part != "hour" or len(comparison.values) < 3:
        return comparison
    start, end = int(comparison.values[0]), int(comparison.values[-1]) + 1
    ends = [Comparison(comparison.subject, ">=", (str(start),))] * (start > 0)
    ends += [Comparison(comparison.subject, "<", (str(end),))] * (end < 24)
    return all_of(ends) if start < end else any_of(ends)


def _conditions(clauses: Sequence[Clause], traits: Sequence[Trait]) -> tuple[Comparison, ...]:
    """What a row is comes before when it was, and the day before the hour."""
    conditions = []
    for clause in clauses:
        trait = traits[clause.trait]
        values = ["" if k < 0 else as_value(trait.marks[k]) for k in clause.marks]
        if trait.shape == "names":
            values.sort(key=lambda value: (not value, value))
        conditions.append(Comparison.of(trait.column, clause.relation, tuple(values), trait.part))
    timed = [each.columns for each in conditions if each.part]
    order = [None, "month", "weekday", "hour"]

    def place(each: Comparison) -> tuple[int, int]:
        return timed.index(each.columns) if each.columns in timed else -1, order.index(each.part)

    return tuple(sorted(conditions, key=place))
