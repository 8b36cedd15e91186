"""The best regression for one column: as it is, in its logarithm, or above a floor."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cplcore.arrays import Floats
from cplcore.linear.relations.fitting import Fit, Regression, noise_scale, solve, surprise
from cplcore.linear.relations.stepwise import Library, Stepwise
from cplcore.linear.relations.variables import Sample, Variable

_FEWEST_ROWS = 12
ROUNDING = 0.3  # the standard deviation of rounding, in steps
_LOG_RATIO = 2.0  # over a smaller ratio of values, a logarithm changes little
# Nats a row that a logarithm must save if it makes the errors no smaller, only more even.
_EVENER = 0.2
_LOG_COST = 2.0
_AT_BOUND = 0.08  # the share of the rows at a floor or a cap, from which on it is tried
# A column whose autocorrelation is above the first may be a random walk. It is not, if the
# residuals' is clearly below the second.
WANDERS, SETTLED = 0.7, 0.65
_MOST_MEMORY = 0.95
_WILD = 10.0  # scales from the middle; such a row may hold a code for "missing"


@dataclass(frozen=True)
class Budget:
    """How long a regression may be."""

    terms: int
    charge: float
    """The share by which a plain term must lower the error."""
    detail: float
    """The share of the column's spread below which errors hardly matter."""
    variables: int
    """How many of the likeliest are tried."""


@dataclass(frozen=True, eq=False)
class Model:
    left: Variable
    regression: Regression
    fit: Fit
    bound: tuple[str, float] | None = None
    """("max", floor) or ("min", cap). The terms were chosen on the rows that are not at it."""

    @property
    def is_log(self) -> bool:
        return self.regression.is_log

    @property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(each for term in self.fit.terms for each in term.variables))

    @property
    def columns(self) -> set[str]:
        return {each.name for each in (self.left, *self.variables)}

    @property
    def is_plain(self) -> bool:
        """Whether it is a hyperplane in the columns as they are."""
        return not (self.is_log or self.bound) and all(term.is_plain for term in self.fit.terms)

    @property
    def wording(self) -> float:
        return sum(map(self.regression.wording, self.fit.terms))

    @cached_property
    def gain(self) -> float:
        """The nats that it saves, less its wording.

        Rows that follow their neighbours count for less: any two random walks are related. So it
        must do better than the previous row does, or else do with its effective number of rows.
        """
        null, fit = self.regression.empty, self.fit
        tame = np.abs(null.residuals) < _WILD * null.scale
        before, after = null.residuals[tame], fit.residuals[tame]
        count, memory = len(after), autocorrelation(after)
        saved = self._length(before) - self._length(after)
        if memory < 2 / math.sqrt(count):
            return saved - self.wording
        # Fitting takes some of the memory out of the residuals, the more the more terms it has.
        likely = min(memory * (1 + 4 * (1 + len(fit.terms)) / count), 1)
        discounted = saved * (1 - likely) / (1 + likely)
        drift = autocorrelation(before)
        is_grouped = any(v.values is None and not v.is_setting for v in self.variables)
        if drift > WANDERS and memory + 2 / math.sqrt(count) > SETTLED and not is_grouped:
            discounted = 0.0
        steps, design = _whitened(before, memory), _whitened(fit.design[:, tame], memory)
        steps -= solve(design @ design.T, design @ steps) @ design
        alone = _whitened(before, drift)
        stepwise = self._length(alone - alone.mean()) - self._length(steps)
        return max(discounted, stepwise) - self.wording

    def _length(self, residuals: Floats) -> float:
        return float(surprise(residuals, noise_scale(residuals, self.regression.finest)).sum())


def autocorrelation(residuals: Floats) -> float:
    """Of each row with the next, or 0 if that is negative."""
    centred = residuals - residuals.mean()
    reach = 4 * np.abs(centred).mean()
    centred = centred.clip(-reach, reach)
    return max(1 - float(np.sum(np.diff(centred) ** 2) / (2 * centred @ centred + 1e-300)), 0.0)


def variance_inflation(residuals: Floats) -> float:
    """How many rows that follow one another are worth one on its own."""
    memory = min(autocorrelation(residuals), _MOST_MEMORY)
    return (1 + memory) / (1 - memory) if memory > 2 / math.sqrt(len(residuals)) else 1.0


def _whitened(values: Floats, memory: float) -> Floats:
    return values[..., 1:] - memory * values[..., :-1]


def candidate_models(
    left: Variable, helpers: Sequence[Variable], sample: Sample, budget: Budget
) -> Iterator[Model]:
    """The best without a bound, and then one with a bound if many rows are at it."""
    assert left.values is not None
    rows = sample.searched[~np.isnan(left.values[sample.searched])]
    y, distinct = left.values[rows], left.distinct
    if len(rows) < _FEWEST_ROWS or not helpers or not np.ptp(y):
        return
    finest = ROUNDING * float(np.median(np.diff(distinct)) if len(distinct) < len(y) / 4 else 0)
    finest = max(finest, 1e-9 * np.ptp(y))

    def searched(regression: Regression, library: Library) -> tuple[Regression, Fit]:
        return regression, Stepwise(regression, library, budget.terms).run()

    library = Library(helpers[: budget.variables], rows)
    plain = Regression(y, rows, finest, len(helpers), budget.charge, budget.detail)
    best = Model(left, *searched(plain, library))
    if distinct[-1] > _LOG_RATIO * distinct[0] > 0 and len(distinct) > _FEWEST_ROWS:
        in_logs = replace(plain, y=np.log(y), finest=finest / np.median(y), is_log=True)
        logged = Model(left, *searched(in_logs, library))
        best = logged if _is_straighter(logged, best) else best
    yield best
    for function, bound in (("max", distinct[0]), ("min", distinct[-1])):
        free = y != bound
        is_common = 1 - free.mean() >= max(_AT_BOUND, 5 / len(distinct))
        if is_common and free.sum() >= 2 * _FEWEST_ROWS:
            library = Library(helpers[: budget.variables], rows[free])
            found = searched(replace(plain, y=y[free], rows=rows[free]), library)
            yield Model(left, *found, bound=(function, float(bound)))


def _is_straighter(logged: Model, plain: Model) -> bool:
    y, log_y = plain.regression.y, logged.regression.y
    saved = plain.fit.length - (logged.fit.length + log_y.sum() + _LOG_COST)
    errors = np.abs(y - np.exp(log_y - logged.fit.residuals))
    charge = plain.regression.charge
    is_closer = errors.mean() < (1 - 2 * charge) * np.abs(plain.fit.residuals).mean()
    return bool(logged.fit.terms and saved > (0 if is_closer else _EVENER * len(y)))
