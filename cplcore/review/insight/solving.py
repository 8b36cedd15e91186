"""Solving each group's equations for a column that a table lacks."""

from collections.abc import Callable

import numpy as np

from cplcore.arrays import Floats, Mask
from cplcore.errors import InputError
from cplcore.review.insight.traits import kin
from cplcore.review.review import Review
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.rule import Rule
from cplcore.rules.solving import could_be_in, solution_for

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
        return {name for rule in rules for name in rule.columns} - self.unknown

    def solved(self, cells: Evaluator) -> tuple[Floats, Mask]:
        """groups x rows: the column's value in each group, and whether the row could be in it."""
        values = np.full((len(self.groups), len(cells)), np.nan)
        possible = np.ones(values.shape, dtype=bool)
        for k, group in enumerate(self.groups.values()):
            solvable = [(rule, term) for rule in group if (term := self._term(rule))]
            for rule, term in sorted(
                solvable, key=lambda s: s[0].reach / abs(s[0].coef.get(s[1], 1))
            ):
                with np.errstate(all="ignore"):
                    value = self.inverses[term](solution_for(rule, term, cells))
                values[k] = np.where(np.isnan(values[k]) & np.isfinite(value), value, values[k])
            possible[k] = could_be_in(group, cells, self.unknown, self.column, values[k])
        return values, possible

    def _term(self, rule: Rule) -> str | None:
        """The one column through which the missing one enters, if it can be isolated."""
        names = [name for name in rule.equation.columns if name in self.unknown]
        alone = len(names) == 1 and names[0] in self.inverses
        return names[0] if alone and rule.equation.isolated(names[0]) else None
