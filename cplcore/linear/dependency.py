"""What the plane estimators find: dependencies, the views that they form, and notes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Condition
from cplcore.rules.naming import group_names
from cplcore.rules.rule import Rule, Tier, parallel_to


@dataclass(frozen=True)
class PathStep:
    """One stop on step 4's path: from `lam` on, Ψ keeps `terms`, and their refit has Φ = `phi`."""

    lam: float
    terms: tuple[Hashable, ...]
    phi: float


@dataclass(frozen=True, eq=False)
class Dependency:
    """A rule, `coef @ terms ≈ threshold`, and the rows that obey it (eq. 30)."""

    rule: Rule
    rows: Ints
    """Positions in the table of the group's rows."""
    phi: float = 0.0
    tau1: float = 0.0
    tau2: float = 0.0
    lam: float = 0.0
    phi_unit: float = 1.0
    """Φ, τ1 and τ2 times this are mean absolute residuals in the left-hand column's units."""
    path: tuple[PathStep, ...] = ()

    @property
    def coef(self) -> pd.Series:
        """By term; a plain column's term is its name. The first, 1, is the left side."""
        coef = self.rule.coef
        return pd.Series([*coef.values()], pd.Index([*coef], tupleize_cols=False), np.float64)

    @property
    def threshold(self) -> float:
        return self.rule.threshold

    @property
    def left(self) -> Hashable:
        """The column that the equation explains."""
        return self.rule.left

    @property
    def slopes(self) -> pd.Series:
        """The right-hand side's coefficients: left side = slopes @ terms + threshold."""
        return -self.coef.iloc[1:]

    @property
    def columns(self) -> list[str]:
        """The table's columns that the equation and its condition read."""
        return self.rule.columns

    @property
    def where(self) -> Condition | None:
        return self.rule.where

    @property
    def view(self) -> int:
        return self.rule.view

    @property
    def group(self) -> int:
        return self.rule.group

    @property
    def tolerance(self) -> float:
        """The largest difference between the two sides that is accepted on any of its rows."""
        return self.rule.reach

    @property
    def typical_error(self) -> float:
        """The price-weighted mean absolute residual on `rows`, in the left-hand column's units."""
        return self.rule.typical_error

    @property
    def tier(self) -> Tier:
        return self.rule.tier

    @property
    def exact_to(self) -> float | None:
        return self.rule.exact_to

    @property
    def curved(self) -> bool:
        return self.rule.curved

    @property
    def precision(self) -> str:
        return self.rule.precision

    @property
    def strength(self) -> float:
        return self.rule.strength

    @property
    def past_tau2(self) -> bool:
        """Whether a λ set by hand dropped more terms than τ2 allows."""
        return self.phi > self.tau2

    def computed(self, table: pd.DataFrame) -> Floats:
        """What the equation gives the left-hand column on each row; NaN where it has no value."""
        return Evaluator(table).numbers(self.rule.equation.computed)

    def residuals(self, table: pd.DataFrame) -> Floats:
        """The left-hand column less `computed`."""
        return self.rule.residuals(Evaluator(table))

    def term_values(self, table: pd.DataFrame) -> pd.DataFrame:
        """A column for each of `coef`."""
        cells = Evaluator(table)
        terms = self.rule.equation.terms
        return pd.DataFrame({term.key: cells.numbers(term) for term in terms}, table.index)

    def solved_for(self, column: Hashable) -> "Dependency":
        """The same hyperplane with `column` on the left: one of the paper's n′ regressions."""
        rule = self.rule.solved_for(column)  # type: ignore[arg-type]
        return replace(self, rule=rule, phi_unit=self.phi_unit * rule.spread / self.rule.spread)

    def written(self, constant: str | None = None) -> str:
        """As text, with `constant` in the place of its own if one is given."""
        return self.rule.written(constant)

    def __str__(self) -> str:
        return self.written()

    def __repr__(self) -> str:
        return f"<Dependency {self} | {len(self.rows):,} rows, {self.precision}>"


@dataclass(frozen=True, eq=False)
class View:
    """One way to split the rows. Its groups share no rows; a group may obey several equations."""

    labels: Ints
    """Each row's group, 0 for the largest and -1 for none."""
    dependencies: tuple[Dependency, ...]
    shared: Mask
    """Rows that also fit another group of this view, so that their label is a best guess."""

    @property
    def rules(self) -> list[Rule]:
        return [dependency.rule for dependency in self.dependencies]

    @property
    def names(self) -> dict[int, str]:
        """What each label is called."""
        return group_names(self.rules)

    @property
    def groups(self) -> int:
        return len({dependency.group for dependency in self.dependencies})

    @property
    def is_loose(self) -> bool:
        return all(dependency.tier == "loose" for dependency in self.dependencies)

    @property
    def strength(self) -> float:
        return sum(dependency.strength for dependency in self.dependencies)


@dataclass(frozen=True)
class Note:
    """Something worth knowing about the table that is not a dependency."""

    kind: Literal["constant", "skipped", "rows", "clusters"]
    text: str
    """A plain sentence. It holds column names as the user wrote them: show it as text."""
    columns: tuple[Hashable, ...] = ()

    def __str__(self) -> str:
        return self.text


def parallel_rules(dependencies: Sequence[Dependency]) -> list[list[Dependency]]:
    """Bundle the dependencies of a view that differ only in their constant, keeping the order."""
    bundles: dict[object, list[Dependency]] = {}
    for dependency in dependencies:
        bundles.setdefault(parallel_to(dependency.rule), []).append(dependency)
    return list(bundles.values())
