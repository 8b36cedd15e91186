"""Solving each group's equations for a column that a table lacks."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Mask
from cplcore.errors import InputError
from cplcore.review.conditions import all_hold
from cplcore.review.insight.traits import kin
from cplcore.review.labelling import residuals, values_of
from cplcore.review.outcome import without_dust
from cplcore.review.review import Review
from cplcore.review.rules import Rule

INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "reciprocal": np.reciprocal,
    "root": np.square,
}
"""The feature maps that can be undone."""


class Solver:
    """What each group says of a row, without looking at the column."""

    def __init__(self, review: Review, groups: dict[int, list[Rule]], column: str) -> None:
        self.groups, self.column, self.numbers = groups, column, np.array([*groups])
        self.hidden = kin(review, [column])
        derived = review.prepared.derived
        self.unknown = {column} if column in derived else self.hidden
        self.inverses: dict[str, Callable[[Floats], Floats]] = {column: np.positive} | {
            name: INVERSES[made["kind"]]
            for name, made in derived.items()
            if made["kind"] in INVERSES and made["sources"] == [column]
        }
        if not any(self._term(rule) for group in groups.values() for rule in group):
            raise InputError(f"No equation can be solved for {column!r}: it is in several terms.")

    @property
    def columns(self) -> set[str]:
        """Those that a new table must have."""
        rules = (rule for group in self.groups.values() for rule in group)
        names = (n for rule in rules for n in (*rule.coef, *(c.column for c in rule.conditions)))
        return {*names} - self.unknown

    def solved(self, table: pd.DataFrame) -> tuple[Floats, Mask]:
        """groups x rows: the column's value in each group, and whether the row could be in it."""
        values = np.full((len(self.groups), len(table)), np.nan)
        possible = np.ones(values.shape, dtype=bool)
        for k, group in enumerate(self.groups.values()):
            solvable = [(rule, term) for rule in group if (term := self._term(rule))]
            for rule, term in sorted(solvable, key=lambda s: s[0].tolerance / abs(s[0].coef[s[1]])):
                with np.errstate(all="ignore"):
                    value = self.inverses[term](_solution(rule, term, table))
                values[k] = np.where(np.isnan(values[k]) & np.isfinite(value), value, values[k])
            for rule in group:
                if not self.unknown & {*rule.coef}:
                    possible[k] &= ~(np.abs(residuals(rule, table)) > rule.tolerance)
                plain = [c for c in rule.conditions if c.column not in self.unknown]
                own = [c for c in rule.conditions if c.column == self.column]
                possible[k] &= all_hold(plain, table)
                possible[k] &= all_hold(own, pd.DataFrame({self.column: values[k]}))
        return values, possible

    def _term(self, rule: Rule) -> str | None:
        """The one term through which the column enters."""
        terms = [name for name in rule.coef if name in self.unknown]
        return terms[0] if len(terms) == 1 and terms[0] in self.inverses else None


def _solution(rule: Rule, term: str, table: pd.DataFrame) -> Floats:
    others = [name for name in rule.coef if name != term]
    slopes, values = np.array([rule.coef[name] for name in others]), values_of(table, others)
    size = (abs(rule.threshold) + np.abs(slopes) @ np.abs(values)) / abs(rule.coef[term])
    return without_dust((rule.threshold - slopes @ values) / rule.coef[term], size)
