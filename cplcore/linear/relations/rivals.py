"""Weighing a regression against hidden groups that explain the same column."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.linear.relations.coefficients import Solution
from cplcore.linear.relations.fitting import filled, noise_scale, surprise
from cplcore.linear.relations.models import ROUNDING, SETTLED, WANDERS, autocorrelation
from cplcore.linear.relations.terms import KNOTTED
from cplcore.linear.relations.variables import Sample
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.rule import Rule
from cplcore.rules.solving import estimate_by, solution_for

# The share of the rows that a finding must take to have explained its column.
_GENERAL, _GENERAL_IF_EXACT = 0.75, 0.65
_STEPS_LEFT, _PICKED = 0.8, 0.2  # a share of the steps, and an autocorrelation
_MINOR = 0.3  # of the rows; groups that take more bend any regression towards them
_HELPS = 0.96  # the share of an error that a regression may leave
_SCALE = 2.0  # nats to state the size of a noise
_MARGIN, _MARGIN_PER_ROW = 3.0, 0.02  # nats by which a regression must beat a single plane


@dataclass(frozen=True, eq=False)
class Earlier:
    """A formula, or groups of rows on planes."""

    rules: Sequence[Rule]
    labels: Ints
    """Of the rows of the sample ..."""
    cells: Evaluator
    """... which are these."""

    @property
    def left(self) -> str:
        return self.rules[0].left

    @property
    def is_exact(self) -> bool:
        return self.rules[0].tier == "exact"

    @cached_property
    def columns(self) -> set[str]:
        return {name for rule in self.rules for name in rule.columns}

    @cached_property
    def is_general(self) -> bool:
        """Whether it takes most of the rows that it can judge."""
        taken = self.labels >= 0
        judged = taken | ~np.isnan(self.rules[0].residuals(self.cells))
        return bool(
            taken.sum() >= (_GENERAL_IF_EXACT if self.is_exact else _GENERAL) * judged.sum()
        )

    @property
    def is_open(self) -> bool:
        """Whether a regression could say all that it says: no group has two equations."""
        groups = {rule.group for rule in self.rules}
        return not self.is_exact and len(groups) == len(self.rules)

    @property
    def links(self) -> list[tuple[str, set[str]]]:
        """Each column that it explains, with those that it is explained from."""
        return [(rule.left, {*rule.columns}) for rule in self.rules]

    @property
    def is_whole(self) -> bool:
        """Whether it is one equation, for most rows."""
        return self.is_general and len(self.rules) == 1

    @property
    def is_minor(self) -> bool:
        return not self.is_general and bool(np.mean(self.labels >= 0) < _MINOR)

    def accounts_for(self, solution: Solution) -> bool:
        """Whether a regression in the same columns is only what this looks like from afar."""
        model = solution.model
        if not model.columns <= self.columns:
            return False
        if self.is_whole:  # the parts of a formula may well be related on their own
            return model.is_plain and not self.is_exact
        outside = self.labels[solution.rows] < 0
        if not (self.is_minor and outside.any()):
            return True
        y = solution.y[outside]
        return bool(
            np.abs(solution.errors[outside]).sum() > _HELPS * np.abs(y - np.median(y)).sum()
        )

    def estimates_as_well_as(self, solution: Solution) -> bool:
        """Without knowing a row's group. A plane between the groups is not counted as better."""
        if self.is_general and solution.model.is_plain and self.accounts_for(solution):
            return True
        found = estimate_by(self.rules, self.cells, solution.model.left.name).values[solution.rows]
        found = np.where(np.isnan(found), np.median(solution.y), found)
        return bool(solution.error > _HELPS * np.abs(solution.y - found).mean())

    def is_spurious(self, sample: Sample) -> bool:
        """Whether it rests on ids, or on series that only wander side by side."""
        measures = {each.name: each for each in sample.variables if each.values is not None}
        read = {name for rule in self.rules for name in rule.equation.columns}
        if self.is_exact:
            return read.isdisjoint(measures) and not any(rule.windows for rule in self.rules)
        if not read <= {*measures}:
            return not self.is_general or self.left not in measures
        series = [measures[name] for name in read]
        if any(v.is_setting or autocorrelation(filled(v.values)) < WANDERS for v in series):  # type: ignore[arg-type]
            return False
        return not any(self._moves_together(rule) for rule in self.rules)

    def _moves_together(self, rule: Rule) -> bool:
        """Whether it explains the steps from row to row, or what it leaves has no memory."""
        own, cells = self.labels == rule.group, self.cells
        left, off = cells.numbers(rule.equation.left), cells.numbers(rule.equation.difference)
        own &= ~np.isnan(off)
        if not (pairs := own[1:] & own[:-1]).any():
            return True
        steps, misses = (np.abs(np.diff(values)[pairs]).mean() for values in (left, off))
        # Rows that were picked for lying near a line seem to have less memory than they have.
        is_forgetful = autocorrelation(off[own]) < (SETTLED if self.is_whole else _PICKED)
        return bool(misses < _STEPS_LEFT * steps or is_forgetful)

    def gives_way_to(self, rival: Solution) -> bool:
        """Whether the regression alone describes its column in fewer nats than it does with these
        groups on their rows. A category costs nothing to name, while a hidden group does."""
        model, name, count = rival.model, rival.model.left.name, len(rival.rows)
        is_single = len(self.rules) == 1
        says_the_same = model.is_plain if is_single else self._are_regimes(rival)
        if says_the_same and self.is_general and not any(rule.curved for rule in self.rules):
            return False
        finest = ROUNDING * float(np.median(np.diff(model.left.distinct)))
        alone, labels = _row_nats(rival, finest), self.labels[rival.rows]
        own = np.full(count, np.nan)
        for rule in self.rules:
            if name != self.left and not rule.equation.isolated(name):
                return False
            rows = labels == rule.group
            residuals = (rival.y - solution_for(rule, name, self.cells)[rival.rows])[rows]
            own[rows] = _nats(residuals, finest) - math.log(max(rows.mean(), 1 / count))
        lost = np.isnan(own)
        together = np.where(lost, alone - math.log(max(lost.mean(), 1 / count)), own).sum()
        wording = (sum(len(rule.coef) for rule in self.rules) - 1) * (math.log(count) / 2 + 1)
        margin = (_MARGIN + _MARGIN_PER_ROW * count) * self.is_whole
        return bool(alone.sum() + model.wording * self.is_general + margin < together + wording)

    def _are_regimes(self, rival: Solution) -> bool:
        """Whether the regression only pieces together these very lines, which read better apart."""
        return not rival.model.is_log and all(
            term.shape is not None
            and term.factor is None
            and term.shape.kind in ("plain", *KNOTTED)
            and term.shape.variable.name in self.columns
            for term in rival.model.fit.terms
        )


def _row_nats(solution: Solution, finest: float) -> Floats:
    """With noise of its own size in each category, as hidden groups have, if that pays."""
    y, residuals, stretch = solution.y, solution.errors, np.zeros(len(solution.rows))
    if solution.model.is_log:
        residuals, stretch = np.log(y / (y - residuals)), np.log(y)
        finest /= float(np.median(y))
    nats = _nats(residuals, finest)
    if factor := solution.parts[0].factor:
        apart = nats.copy()
        for rows in factor.dummies(solution.rows) > 0:
            apart[rows] = _nats(residuals[rows], finest) + _SCALE / rows.sum()
        nats = min(nats, apart, key=np.sum)
    return nats + stretch


def _nats(residuals: Floats, finest: float) -> Floats:
    known = residuals[~np.isnan(residuals)]
    return surprise(residuals, noise_scale(known, finest)) if len(known) else residuals
