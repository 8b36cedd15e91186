"""The rows from which exceptions are found. They are the same for a table whole or in batches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import BLANK, Column, Expression, If, Sum
from cplcore.rules.rule import Rule, groups_of

FREE = -1
"""The part that holds the misfits which may be exceptions. A group's rows go by its number."""
_OTHER_MISFITS = -2

MOST_FREE = 1_000_000
"""So many free misfits are kept, the first in the table, so that memory has a bound."""
_MOST_OTHERS = 50_000  # rows of each other part: they only show a level, or a hump


@dataclass(frozen=True, eq=False)
class Evidence:
    """That of consecutive batches adds up with `+`, in their order."""

    kept: list[Expression]
    """For each rule, its `needed_constant` and its explained column."""
    values: dict[int, Floats]
    """The first rows of each part, as an array with a row for each of `kept`."""
    sizes: Counter[int]
    """How many rows each part has in all."""

    @classmethod
    def of(
        cls, rules: Sequence[Rule], cells: Evaluator, labels: Ints, misfits: Mask, free: Mask
    ) -> "Evidence":
        """`free` are those of the `misfits` that may be exceptions."""
        groups = groups_of(rules)
        fitted = (rule.as_fitted() for group in groups.values() for rule in group)
        kept = list(dict.fromkeys(e for r in fitted for e in (needed_constant(r), Column(r.left))))
        parts = {FREE: free, _OTHER_MISFITS: misfits & (labels < 0) & ~free}
        rows = {
            part: np.flatnonzero(labels == part if part in groups else parts[part])
            for part in (*parts, *groups)
        }
        values = {
            part: np.empty((len(kept), len(own[: _most(part)]))) for part, own in rows.items()
        }
        for place, expression in enumerate(kept):
            numbers = cells.numbers(expression)
            for part, own in rows.items():
                values[part][place] = numbers[own[: _most(part)]]
        return cls(kept, values, Counter({part: len(own) for part, own in rows.items()}))

    def __add__(self, later: "Evidence") -> "Evidence":
        def joined(part: int, own: Floats) -> Floats:
            more = later.values[part][:, : _most(part) - own.shape[1]]
            return np.hstack([own, more]) if more.size else own

        values = {part: joined(part, own) for part, own in self.values.items()}
        return Evidence(self.kept, values, self.sizes + later.sizes)

    def numbers(self, part: int, expression: Expression) -> Floats:
        return self.values[part][self.kept.index(expression)]

    def weight(self, part: int) -> float:
        """How many of a part's rows each of those that are kept stands for."""
        return max(self.sizes[part] / _most(part), 1.0)


def needed_constant(rule: Rule) -> Expression:
    """The constant with which the rule would fit a row. A row that does not meet its condition has
    none."""
    difference = rule.equation.difference
    constant = Sum(difference.terms, difference.weights)
    return constant if rule.where is None else If(rule.where, constant, BLANK)


def _most(part: int) -> int:
    return MOST_FREE if part == FREE else _MOST_OTHERS
