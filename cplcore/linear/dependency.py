"""What the plane estimators find: dependencies, the views that they form, and notes."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.errors import InputError

LARGEST_DENOMINATOR = 400  # enough for the days of a year
_PARALLEL = 1e-9  # relative difference up to which two printed coefficients are one number


@dataclass(frozen=True)
class PathStep:
    """One stop on step 4's path: from `lam` on, Ψ keeps `terms`, and their refit has Φ = `phi`."""

    lam: float
    terms: tuple[Hashable, ...]
    phi: float


@dataclass(frozen=True, eq=False)
class Dependency:
    """A linear equation, `coef @ row ≈ threshold`, and the rows that obey it (eq. 30)."""

    coef: pd.Series
    """The non-zero terms by column name, in the table's units. The first, 1, is the left side."""
    threshold: float
    tolerance: float
    """The largest residual accepted, in the left-hand column's units."""
    rows: Ints
    """Positions in the table of the group's rows."""
    view: int = 0
    group: int = 0
    typical_error: float = 0.0
    """The price-weighted mean absolute residual on `rows`, in the left-hand column's units."""
    exact_to: float | None = None
    """0 if exact; the rounding step if rounding explains every residual; else None."""
    curved: bool = False
    """The rows lie on a smooth curve, which this equation only approximates."""
    strength: float = 0.0
    """Base-10 logarithm of the odds against chance, after allowing for the search."""
    phi: float = 0.0
    tau1: float = 0.0
    tau2: float = 0.0
    lam: float = 0.0
    phi_unit: float = 1.0
    """Φ, τ1 and τ2 times this are mean absolute residuals in the left-hand column's units."""
    path: tuple[PathStep, ...] = ()

    @property
    def left(self) -> Hashable:
        """The column that the equation is solved for."""
        return self.coef.index[0]

    @property
    def slopes(self) -> pd.Series:
        """The right-hand side's coefficients: left = slopes @ row + threshold."""
        return -self.coef.iloc[1:]

    @property
    def past_tau2(self) -> bool:
        """Whether a λ set by hand dropped more terms than τ2 allows."""
        return self.phi > self.tau2

    @property
    def precision(self) -> str:
        """How closely the rows obey the equation, in words."""
        if self.exact_to is None:
            within = f"typically within {number(float(f'{self.typical_error:.2g}'))}"
            return f"curved, {within}" if self.curved else within
        return f"exact to {number(self.exact_to)}" if self.exact_to else "exact"

    def computed(self, table: pd.DataFrame) -> Floats:
        """The right-hand side for each row of `table`; NaN where one of its columns has a gap."""
        terms = table[self.slopes.index].to_numpy(dtype=np.float64, na_value=np.nan)
        return terms @ self.slopes.to_numpy() + self.threshold

    def residuals(self, table: pd.DataFrame) -> Floats:
        """The left side less the right side for each row of `table`."""
        return table[self.left].to_numpy(dtype=np.float64, na_value=np.nan) - self.computed(table)

    def solved_for(self, column: Hashable) -> "Dependency":
        """The same hyperplane with `column` on the left: one of the paper's n′ regressions."""
        if column not in self.coef.index:
            raise InputError(f"The equation has no column {column!r} to solve for.")
        lead = float(self.coef[column])
        order = [column, *self.coef.index.drop(column)]
        return replace(
            self,
            coef=self.coef.loc[order] / lead,
            threshold=self.threshold / lead,
            tolerance=self.tolerance / abs(lead),
            typical_error=self.typical_error / abs(lead),
            exact_to=self.exact_to and self.exact_to / abs(lead),
            phi_unit=self.phi_unit / abs(lead),
        )

    def written(self, constant: str | None = None) -> str:
        """The equation as text, with `constant` in the place of its own if one is given."""
        terms = [
            (slope < 0, f"{name}" if number(abs(slope)) == "1" else f"{number(abs(slope))}*{name}")
            for name, slope in self.slopes.items()
        ]
        if constant is not None:
            terms.append((False, constant))
        elif self.threshold or not terms:
            terms.append((self.threshold < 0, number(abs(self.threshold))))
        terms = sorted(terms, key=lambda term: term[0]) if terms[0][0] else terms
        right = "".join(f" {'-' if minus else '+'} {text}" for minus, text in terms)
        return f"{self.left} = {'-' if terms[0][0] else ''}{right[3:]}"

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
    def groups(self) -> int:
        return len({dependency.group for dependency in self.dependencies})

    @property
    def strength(self) -> float:
        return sum(dependency.strength for dependency in self.dependencies)


@dataclass(frozen=True)
class Note:
    """Something worth knowing about the table that is not a dependency."""

    kind: Literal["constant", "skipped", "trend", "curve", "rows"]
    text: str
    """A plain sentence. It holds column names as the user wrote them: show it as text."""
    columns: tuple[Hashable, ...] = ()

    def __str__(self) -> str:
        return self.text


def parallel_rules(dependencies: Sequence[Dependency]) -> list[list[Dependency]]:
    """Bundle the dependencies of a view that differ only in their constant, keeping the order."""
    rules: list[list[Dependency]] = []
    for dependency in dependencies:
        twins = next((rule for rule in rules if _parallel(rule[0], dependency)), None)
        if twins is None:
            rules.append([dependency])
        else:
            twins.append(dependency)
    return rules


def _parallel(one: Dependency, other: Dependency) -> bool:
    return (
        one.view == other.view
        and one.coef.index.equals(other.coef.index)
        and np.allclose(one.coef, other.coef, rtol=_PARALLEL, atol=0)
    )


def number(value: float) -> str:
    """Every digit that the value has, short of the last few that arithmetic leaves behind.

    A recurring decimal is written as a fraction.
    """
    text = f"{value + 0.0:.14g}"
    if len(text) > 12 and math.isfinite(value):
        fraction = Fraction(value).limit_denominator(LARGEST_DENOMINATOR)
        if abs(fraction.numerator) < 1000 and math.isclose(fraction, value, rel_tol=1e-14):
            return str(fraction)
    return text
