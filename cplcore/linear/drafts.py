"""Findings as step 3 leaves them, and the views that step 4 makes of them at any τ2 or λ."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cplcore.arrays import Ints, Mask, largest_first
from cplcore.linear import grouping
from cplcore.linear.columns import describe_terms
from cplcore.linear.dependency import Dependency, View
from cplcore.linear.formulas.settling import Candidate
from cplcore.linear.lines import Fitter, Line
from cplcore.linear.reduction import Equation, reduced
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column
from cplcore.rules.labelling import label
from cplcore.rules.rounding import Rounding, explaining, precision_of
from cplcore.rules.rule import CLOSE, Likelihood, Rule

_COARSE, _PLAIN = 0.02, 1.5  # a rounding step in spreads, and digits for each term
_SPARE = 0.05  # the share of an exact group's rows that may turn out to be misfits


@dataclass(frozen=True)
class Member:
    """One equation of a view."""

    rule: Rule
    equation: Equation
    """The same as a line in the `fitter`'s columns, with its rows and its λ path."""
    fitter: Fitter

    def reduced(self, view: int, tau2: float | None, lam: float | None) -> Dependency:
        found = reduced(self.fitter, self.equation, view, tau2, lam)
        new, old = found.rule, replace(self.rule, view=view, group=self.equation.group)
        if new.equation.coef == old.equation.coef and new.threshold == old.threshold:
            # A line's error is weighted by the prices, but in its left term's units.
            error = (new if old.equation.left == Column(old.left) else old).typical_error
            return replace(found, rule=replace(old, typical_error=error))
        # It has lost terms, and may have gained noise.
        noise = Likelihood.within(new.reach, found.phi_unit, exact=False)
        likelihood = noise if new.reach > old.reach else old.likelihood
        return replace(found, rule=replace(new, likelihood=likelihood, log_share=old.log_share))


@dataclass(frozen=True)
class Draft:
    """A view before step 4, which moves no row."""

    members: tuple[Member, ...]
    labels: Ints
    shared: Mask

    @property
    def strength(self) -> float:
        return sum(member.rule.strength for member in self.members)

    def view(self, number: int, tau2: float | None, lam: float | None) -> View:
        """Two equations of a group can come to the same, and are then listed once."""
        found = (member.reduced(number, tau2, lam) for member in self.members)
        distinct = {(each.group, str(each)): each for each in found}
        return View(self.labels, tuple(distinct.values()), self.shared)


def labelled(members: list[Member], cells: Evaluator) -> Draft | None:
    """With the rows that the labeller gives each group, the largest first. None if none has any."""
    found = label([member.rule for member in members], cells)
    count = max((member.rule.group for member in members), default=0) + 1
    labels, order = largest_first(found.labels, count)
    placed = []
    for member in members:
        group = int(np.flatnonzero(order == member.rule.group)[0])
        known = ~np.isnan(member.equation.line.residuals(member.fitter.columns.values))
        rows = np.flatnonzero((labels == group) & known)
        line = member.equation.line
        if not np.array_equal(rows, member.equation.rows):
            phi = member.fitter.phi(line, rows)
            line = replace(line, phi=phi, allowed=max(line.allowed, phi))
        equation = replace(member.equation, line=line, rows=rows, group=group)
        rule = replace(member.rule, group=group).measured(cells, rows)
        placed.append(Member(rule, equation, member.fitter))
    kept = sorted((m for m in placed if len(m.equation.rows)), key=lambda m: m.rule.group)
    return Draft(tuple(kept), labels, found.shared) if kept else None


def members_of(
    split: grouping.Split, fitter: Fitter, cells: Evaluator, tau1: float | None
) -> list[Member]:
    """The rules of groups that were found among planes."""
    gates = [(gate, group) for group in split.groups for gate in group.gates]
    members = []
    for equation, (gate, group) in zip(split.equations, gates, strict=True):
        if _is_coarse_fit(equation, fitter):
            equation = replace(equation, exact_to=None)
        rule = equation.line.rule(
            fitter.columns,
            equation.tolerance,
            group=equation.group,
            exact_to=equation.exact_to,
            loose=equation.exact_to is None and equation.line.phi > CLOSE,
            curved=bool(equation.curved),
            strength=float(equation.strength),
            log_share=float(group.log_share),
            likelihood=gate.likelihood,
        )
        if tau1 is None and (own := _rounding(rule, equation.rows, cells)):
            rule = replace(rule, tolerance=own.tolerance, exact_to=own.exact_to)
        members.append(Member(rule, equation, fitter))
    return members


def _rounding(rule: Rule, rows: Ints, cells: Evaluator) -> Rounding | None:
    """An exact rule's tolerance for each row, from the precision of its cells."""
    if rule.exact_to is None:
        return None
    found = explaining(rule.equation, cells, rows, 0.0 if rule.exact_to else _SPARE)
    return found if found and bool(found.exact_to) == bool(rule.exact_to) else None


def _is_coarse_fit(equation: Equation, fitter: Fitter) -> bool:
    """Whether it takes long numbers to come within a coarse rounding, which is then no formula."""
    line = equation.line
    is_coarse = (equation.exact_to or 0) > _COARSE * fitter.columns.spread[line.cols[0]]
    return bool(is_coarse and line.digits > _PLAIN * len(line.cols))


def member_of(
    formula: Candidate, table: Fitter, cells: Evaluator, tau1: float | None
) -> Member | None:
    """A formula's rule. None if its rounding is more than a τ1 set by hand allows."""
    own, score = formula.formula, formula.score
    columns = describe_terms(own.terms, cells, table.prices > 0, table.columns)
    fitter = Fitter(columns, table.prices)
    cols = np.array([columns.terms.index(term) for term in own.terms])
    line = Line(cols, np.array(own.difference.weights), own.right.constant)
    unit = float(columns.spread[cols[0]])
    width = float(np.median(score.rung.width[score.held]))
    step = 0.0 if score.is_perfect else precision_of(columns.values[cols[0]]).step
    rule = Rule(own, score.rung.tolerance, exact_to=step, strength=score.gain / math.log(10))
    obeyed = rule.obeyed(cells)
    if tau1 is not None and (noise := grouping.TAU1_REACH * tau1 * unit) > width:
        wider = replace(rule, tolerance=replace(rule.tolerance, within=noise))
        if (wider.obeyed(cells) != obeyed).any():
            rule, width, obeyed = replace(wider, exact_to=None), noise, wider.obeyed(cells)
    rows = np.flatnonzero(obeyed)
    phi = fitter.phi(line, rows)
    if tau1 is not None and phi > tau1:
        return None
    rule = replace(
        rule.measured(cells, rows),
        likelihood=Likelihood.within(width, unit, exact=True),
        log_share=math.log(len(rows)),
    )
    line = replace(line, phi=phi, allowed=phi + line.dust(columns) / unit)
    equation = grouping.equation(
        fitter, line, rows, 0, rule.reach, rule.exact_to, rule.strength, tau1
    )
    return Member(rule, equation, fitter)
