"""An equation under review, as plain data: what it says, whom it lets in, and the verdict on it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from cplcore.arrays import Ints
from cplcore.linear.assignment import Gate
from cplcore.linear.dependency import Dependency
from cplcore.linear.lines import Line
from cplcore.review.conditions import Condition, written

if TYPE_CHECKING:
    from cplcore.linear.estimator import PlaneEstimator

Verdict = Literal["open", "accepted", "rejected"]

LAST = 1000
"""The rank of a rule that an edit has made much looser: it takes only rows that no other does."""

# Log odds between one rank and the next: more than any residual within a tolerance can make up.
_RANK_GAP = 1e6
_NO_ROWS = np.zeros(0, dtype=np.int64)


@dataclass(frozen=True)
class Admission:
    """A `Gate` by column name. Solving or shortening the equation that is shown moves no row."""

    coef: dict[str, float]
    """The column that it was fitted for comes first."""
    threshold: float
    tolerance: float
    scale: float | None = None
    """None where every residual within the tolerance is as good."""
    tail: float | None = None
    height: float = 0.0

    def __post_init__(self) -> None:
        if not self.coef or (self.scale is not None and self.scale <= 0):
            raise ValueError("an equation needs a column, and a scale above 0")

    @classmethod
    def of(cls, gate: Gate, names: pd.Index) -> "Admission":
        line = gate.line
        return cls(
            {str(names[j]): float(w) for j, w in zip(line.cols, line.coef, strict=True)},
            float(line.threshold),
            float(gate.tolerance),
            float(gate.scale) if math.isfinite(gate.scale) else None,
            None if gate.tail is None else float(gate.tail),
            float(gate.height),
        )

    def gate(self, names: Sequence[str]) -> Gate:
        """For an array that has a row for each of `names`."""
        cols = np.array([names.index(name) for name in self.coef], dtype=np.int64)
        line = Line(cols, np.array([*self.coef.values()], dtype=np.float64), float(self.threshold))
        return Gate(line, self.tolerance, self.scale or math.inf, self.tail, self.height)


@dataclass(frozen=True)
class Rule:
    """The fields that `Dependency` has too mean the same here."""

    id: int
    view: int
    group: int
    coef: dict[str, float]
    threshold: float
    tolerance: float
    admission: Admission
    left: str = ""
    """The column that it is solved for, which is the first of `coef`."""
    exact_to: float | None = None
    curved: bool = False
    strength: float = 0.0
    log_share: float = 0.0
    rank: int = 0
    """A row that fits several groups goes to one of the lowest rank, and there to the likeliest."""

    origin: Literal["found", "edited", "typed"] = "found"
    verdict: Verdict = "open"
    name: str = ""
    note: str = ""
    conditions: tuple[Condition, ...] = ()

    # Measured on the analysed table, so that a new file can be compared with it in its absence.
    rows: int = 0
    typical_error: float = 0.0
    spread: float = 1.0
    """Of the left-hand column: the unit in which residuals of different columns are compared."""
    usual: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For each column, the bounds past which a value is extreme."""
    variant_of: int | None = None
    """The id of the large rule of which this is a rare variant."""

    def __post_init__(self) -> None:
        left = self.left or next(iter(self.coef), "")
        if self.coef.get(left) != 1 or self.group < 0 or self.spread <= 0:
            raise ValueError("an equation needs a left side, a group and a spread")
        object.__setattr__(self, "left", left)
        object.__setattr__(self, "coef", {left: 1.0} | self.coef)

    @property
    def columns(self) -> list[str]:
        """All that a table must have for this rule to be checked."""
        conditioned = (condition.column for condition in self.conditions)
        return list(dict.fromkeys([*self.coef, *self.admission.coef, *conditioned]))

    @property
    def bonus(self) -> float:
        """What is added, once, to the scores of its group's gates."""
        return self.log_share - _RANK_GAP * self.rank

    @property
    def touched(self) -> bool:
        """Whether the user has put work into it, which no later search may undo."""
        untouched = (self.origin, self.verdict, self.name, self.note, self.conditions)
        return untouched != ("found", "open", "", "", ())

    @property
    def is_exception(self) -> bool:
        return self.variant_of is not None and self.verdict == "open"

    def as_found(self) -> "Rule":
        """Solved for the column that it was first solved for."""
        left = next(iter(self.admission.coef))
        same = left == self.left or left not in self.coef
        return self if same else self.showing(self.dependency().solved_for(left))

    def dependency(self, rows: Ints = _NO_ROWS) -> Dependency:
        return Dependency(
            pd.Series(self.coef, dtype=np.float64),
            self.threshold,
            self.tolerance,
            rows,
            view=self.view,
            group=self.group,
            typical_error=self.typical_error,
            exact_to=self.exact_to,
            curved=self.curved,
            strength=self.strength,
            phi_unit=self.spread,
        )

    def showing(self, dependency: Dependency) -> "Rule":
        """With the equation and the precision of `dependency`."""
        return replace(
            self,
            coef={str(name): float(value) for name, value in dependency.coef.items()},
            left=str(dependency.left),
            threshold=float(dependency.threshold),
            tolerance=float(dependency.tolerance),
            exact_to=None if dependency.exact_to is None else float(dependency.exact_to),
            curved=bool(dependency.curved),
            strength=float(dependency.strength),
            typical_error=float(dependency.typical_error),
        )

    def __str__(self) -> str:
        where = f" where {written(self.conditions)}" if self.conditions else ""
        return f"{self.dependency()}{where}"


def new_rule(dependency: Dependency, admission: Admission) -> Rule:
    """A rule in the dependency's view and group. It gets its id when it joins an analysis."""
    blank = Rule(0, int(dependency.view), int(dependency.group), {"": 1}, 0, 0, admission)
    return blank.showing(dependency)


def numbered(new: Iterable[Rule], old: Iterable[Rule]) -> list[Rule]:
    """`new`, with the ids that follow those of `old`."""
    last = max((rule.id for rule in old), default=0)
    return [replace(rule, id=id) for id, rule in enumerate(new, last + 1)]


def rules_of(model: "PlaneEstimator") -> tuple[Rule, ...]:
    """A fitted estimator's equations. They label a table as its `predict` does."""
    rules = []
    for number, view in enumerate(model.views_):
        names, groups = model.gates(number)
        gates = [(gate, group.log_share) for group in groups for gate in group.gates]
        for dependency, (gate, log_share) in zip(view.dependencies, gates, strict=True):
            if math.isinf(gate.tolerance):  # K-plans takes in any row, but a check must not
                gate = replace(gate, tolerance=dependency.tolerance)
            rule = new_rule(dependency, Admission.of(gate, names))
            rules.append(replace(rule, log_share=float(log_share)))
    return tuple(rules)


def groups_of(rules: Iterable[Rule]) -> dict[int, list[Rule]]:
    """One view's rules by their group, in the order of its number. Rejected ones are left out."""
    groups: dict[int, list[Rule]] = {}
    for rule in sorted(rules, key=lambda rule: rule.group):
        if rule.verdict != "rejected":
            groups.setdefault(rule.group, []).append(rule)
    return groups
