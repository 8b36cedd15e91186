"""The one type for a rule. What it shows is what is checked, saved and exported."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.errors import InputError
from cplcore.rules.equation import Equation
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Condition, Expression, Number, Window, call
from cplcore.rules.text import number
from cplcore.rules.tolerance import Tolerance

Verdict = Literal["open", "accepted", "rejected"]
Tier = Literal["exact", "close", "loose"]

CLOSE = 1 / 3
"""The largest Φ of a rule whose misfits are worth flagging."""
GENERAL = 0.25
"""With more misfits than this share, a finding describes some of the rows, as a tip of 20% does,
and a row is not wrong for being none of them."""
LAST = 1000
"""The rank of a rule that an edit has made much looser: it takes only rows that no other does."""

# Log odds between one rank and the next: more than any residual within a tolerance can make up.
_RANK_GAP = 1e6
_SCALES = 3.0  # standard deviations of the noise in a tolerance


@dataclass(frozen=True)
class Likelihood:
    """Which of several rules that a row obeys is the likeliest. It lets no row in or out."""

    height: float = 0.0
    """The log odds of a row with no residual."""
    scale: float | None = None
    """Of the noise; None where every residual within the tolerance is as good."""
    tail: float | None = None
    """1/ν of Student's t. None ranks by plain distance, as K-plans does."""

    def __post_init__(self) -> None:
        if self.scale is not None and not self.scale > 0:
            raise ValueError("noise needs a scale above 0")

    @classmethod
    def within(cls, tolerance: float, spread: float, exact: bool) -> "Likelihood":
        """A thin rule prevails over a thick one, and a near one over a far one."""
        width = max(tolerance / spread, 1e-300)
        height = -math.log(2 * width)
        return cls(height) if exact else cls(height, width * spread / _SCALES, 0.0)

    def log_odds(self, difference: Expression) -> Expression:
        """Of a row whose sides differ by this much, which is within its tolerance."""
        if self.scale is None:
            return Number(self.height)
        scaled = difference / self.scale
        if self.tail is None:
            return self.height - call("abs", scaled)
        if not self.tail:
            return self.height - scaled**2 / 2
        return self.height - (1 + 1 / self.tail) / 2 * call("log", 1 + self.tail * scaled**2)


@dataclass(frozen=True)
class Rule:
    """A row obeys it if it meets `where`, and the equation's sides differ by at most `allowed`."""

    equation: Equation
    tolerance: Tolerance
    where: Condition | None = None
    exact_to: float | None = None
    """0 if exact; the rounding step if rounding explains every residual; else None."""
    loose: bool = False
    curved: bool = False
    """The rows lie on a smooth curve, which this equation only approximates."""
    strength: float = 0.0
    """Base-10 logarithm of the odds against chance, after allowing for the search."""
    explained: float | None = None
    """The share of the explained column's variance that a noisy rule's finding accounts for."""
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Of a noisy rule's numbers, at 95%, by what each one is the coefficient of."""
    remarks: tuple[str, ...] = ()
    """Sentences on its finding that a reader should know. They hold users' text."""

    # Its place among the other rules. The groups of a view share no rows.
    view: int = 0
    group: int = 0
    rank: int = 0
    """A row that fits several groups goes to one of the lowest rank, and there to the likeliest."""
    log_share: float = 0.0
    likelihood: Likelihood = Likelihood()

    # What the user has made of it.
    id: int = 0
    origin: Literal["found", "edited", "typed"] = "found"
    verdict: Verdict = "open"
    name: str = ""
    note: str = ""
    conditioned: bool = False
    """Whether the user has set or lifted its condition."""
    fitted_for: str | None = None
    """The column that was on the left before it was solved for another."""
    formerly: str = ""
    """The text that an earlier release showed for it, while testing rows by this equation."""

    # Measured on the analysed table, so that a new file can be compared with it in its absence.
    rows: int = 0
    typical_error: float = 0.0
    """The mean absolute residual on its rows, in the explained column's units."""
    widest: float = 0.0
    """The largest tolerance on its rows, if that differs from row to row."""
    spread: float = 1.0
    """Of the explained column: the unit in which residuals of different columns are compared."""
    usual: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For each column, the bounds past which a value is extreme."""
    variant_of: int | None = None
    """The id of the large rule of which this is a rare variant."""

    def __post_init__(self) -> None:
        if self.group < 0 or not self.spread > 0:
            raise ValueError("a rule needs a group and a spread")

    @property
    def left(self) -> str:
        """The column that it explains."""
        return self.equation.column

    @property
    def coef(self) -> dict[str, float]:
        """Σ coef · term = `threshold`, by the terms' text. The first, 1, is the left side."""
        return {term.key: value for term, value in self.equation.coef.items()}

    @property
    def threshold(self) -> float:
        return self.equation.right.constant

    @property
    def columns(self) -> list[str]:
        """All that a table must have for this rule to be checked."""
        tested = self.where.columns if self.where else ()
        return list(dict.fromkeys([*self.equation.columns, *tested]))

    @property
    def solvable(self) -> list[str]:
        """The other columns that can go on the left."""
        names = self.equation.columns
        return [name for name in names if name != self.left and self.equation.leading(name)]

    @cached_property
    def allowed(self) -> Expression:
        """Each row's tolerance."""
        return self.tolerance.of(self.equation)

    @property
    def reach(self) -> float:
        """The largest tolerance on its rows."""
        return max(self.tolerance.within, self.widest)

    @property
    def windows(self) -> list[Window]:
        """The terms that read other rows."""
        trees = filter(None, (self.equation.difference, self.allowed, self.where))
        nodes = (node for tree in trees for node in tree.nodes())
        return list(dict.fromkeys(node for node in nodes if isinstance(node, Window)))

    @property
    def tier(self) -> Tier:
        return "exact" if self.exact_to is not None else "loose" if self.loose else "close"

    @property
    def precision(self) -> str:
        """How closely the rows obey it, in words."""
        if self.exact_to is None:
            within = f"typically within {number(float(f'{self.typical_error:.2g}'))}"
            return f"curved, {within}" if self.curved else within
        own = (self.tolerance.rounding or {}).get(self.left)
        if self.exact_to and own and own.digits:
            return f"exact to {own.digits} digits"
        return f"exact to {number(self.exact_to)}" if self.exact_to else "exact"

    @property
    def bonus(self) -> float:
        """What is added, once, to the log odds of its group's rules."""
        return self.log_share - _RANK_GAP * self.rank

    @property
    def touched(self) -> bool:
        """Whether the user has put work into it, which no later search may undo."""
        given = (self.origin, self.verdict, self.name, self.note, self.conditioned)
        return given != ("found", "open", "", "", False)

    @property
    def is_exception(self) -> bool:
        return self.variant_of is not None and self.verdict == "open"

    def obeyed(self, cells: Evaluator) -> Mask:
        """The rows within its tolerance, whether or not they meet its condition."""
        return np.abs(cells.numbers(self.equation.difference)) <= cells.numbers(self.allowed)

    def residuals(self, cells: Evaluator) -> Floats:
        """Actual less computed, in the explained column's units; NaN where it has no value."""
        return cells.numbers(self.equation.residual)

    def measured(self, cells: Evaluator, rows: Ints | Mask) -> "Rule":
        """With `rows`, `typical_error` and `widest` as on those of `rows` that it judges."""
        errors = np.abs(self.residuals(cells)[rows])
        judged = ~np.isnan(errors)
        widest = self.widest
        if self.tolerance.rounding is not None and judged.any():
            widest = float(np.fmax.reduce(cells.numbers(self.allowed)[rows][judged], initial=0))
        error = float(errors[judged].mean()) if judged.any() else 0.0
        return replace(self, rows=int(judged.sum()), typical_error=error, widest=widest)

    def solved_for(self, column: str) -> "Rule":
        """The same rule with `column` on the left. No row moves."""
        if (term := self.equation.leading(column)) is None:
            cause = "cannot be solved for" if column in self.equation.columns else "has no column"
            raise InputError(f"The equation {cause} {column!r}.")
        size, noise = abs(self.equation.coef[term]), self.likelihood
        first = self.left if self.fitted_for is None else self.fitted_for
        return replace(
            self,
            equation=self.equation.solved_for(term),
            tolerance=replace(self.tolerance, within=self.tolerance.within / size),
            likelihood=replace(noise, scale=noise.scale and noise.scale / size),
            exact_to=self.exact_to and self.exact_to / size,
            intervals={},
            fitted_for=None if column == first else first,
            typical_error=self.typical_error / size,
            widest=self.widest / size,
            spread=self.spread / size,
        )

    def as_fitted(self) -> "Rule":
        """Solved for the column that it was first solved for."""
        return self if self.fitted_for is None else self.solved_for(self.fitted_for)

    def written(self, constant: str | None = None) -> str:
        """As text, with `constant` in the place of its own if one is given."""
        return self.equation.written(constant) + (f" where {self.where}" if self.where else "")

    def __str__(self) -> str:
        return self.written()


def windows_of(rules: Iterable[Rule]) -> list[Window]:
    return list(dict.fromkeys(window for rule in rules for window in rule.windows))


def parallel_to(rule: Rule) -> Hashable:
    """What rules have in common if they differ only in their constant."""
    slopes = frozenset((term, f"{value:.9g}") for term, value in rule.equation.coef.items())
    return rule.view, rule.equation.left, slopes, rule.where


def groups_of(rules: Iterable[Rule]) -> dict[int, list[Rule]]:
    """One view's rules by their group, in the order of its number. Rejected ones are left out."""
    groups: dict[int, list[Rule]] = {}
    for rule in sorted(rules, key=lambda rule: rule.group):
        if rule.verdict != "rejected":
            groups.setdefault(rule.group, []).append(rule)
    return groups
