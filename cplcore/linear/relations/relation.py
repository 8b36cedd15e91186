"""A regression as a finding: its rules, measured on every row of the table."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cplcore.arrays import Ints, largest_first
from cplcore.linear import grouping
from cplcore.linear.columns import describe_terms
from cplcore.linear.dependency import Dependency, View
from cplcore.linear.drafts import Member
from cplcore.linear.lines import Fitter, Line
from cplcore.linear.relations.coefficients import Solution
from cplcore.linear.relations.remarks import remarks_on
from cplcore.linear.relations.statement import statements
from cplcore.linear.relations.terms import coarse
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.rule import CLOSE, Likelihood, Rule
from cplcore.rules.tolerance import Tolerance

# A row is unusual at this many mean absolute residuals. Real noise has long tails.
_UNUSUAL = 7.0


@dataclass(frozen=True, eq=False)
class Relation:
    dependencies: tuple[Dependency, ...]
    """One for each set of categories, the largest first."""
    labels: Ints
    fitter: Fitter
    cells: Evaluator

    @property
    def rules(self) -> list[Rule]:
        return [each.rule for each in self.dependencies]

    def view(self, number: int, tau2: float | None, lam: float | None) -> View:
        """The score has chosen its terms. Only a τ2 or λ set by hand takes any away."""
        is_auto = tau2 is None and lam is None
        found = (each if is_auto else self._reduced(each, tau2, lam) for each in self.dependencies)
        placed = tuple(replace(each, rule=replace(each.rule, view=number)) for each in found)
        return View(self.labels, placed, np.zeros(len(self.labels), dtype=bool))

    def _reduced(self, whole: Dependency, tau2: float | None, lam: float | None) -> Dependency:
        """Step 4, with each term as a column."""
        rule, prices = whole.rule, self.fitter.prices
        terms = rule.equation.terms
        columns = describe_terms(terms, self.cells, prices > 0, self.fitter.columns)
        if len(terms) < 3 or len(columns.terms) < len(terms):  # the last term always stays
            return replace(whole, tau2=whole.tau2 if tau2 is None else tau2, lam=lam or 0.0)
        cols = np.array([columns.terms.index(term) for term in terms])
        line = Line(cols, np.array(rule.equation.difference.weights), rule.threshold, allowed=0.0)
        fitter = Fitter(columns, prices)
        equation = grouping.equation(
            fitter, line, whole.rows, rule.group, rule.reach, None, rule.strength, None
        )
        found = Member(rule, equation, fitter).reduced(rule.view, tau2, lam)
        new = replace(found.rule, where=rule.where, loose=rule.loose or found.rule.loose)
        return replace(found, rule=new.measured(self.cells, whole.rows))


def relation_of(solution: Solution, fitter: Fitter, cells: Evaluator, is_aside: bool) -> Relation:
    """It is loose if Φ says so, or if it `is_aside` of groups that check the same rows."""
    model, columns = solution.model, fitter.columns
    unit = float(columns.spread[columns.names.get_loc(model.left.name)])
    is_loose = is_aside or bool(np.abs(solution.errors).mean() > CLOSE * unit)
    stated = list(statements(solution))
    shared = {
        "loose": is_loose,
        "strength": max(model.gain, 0) / math.log(10) / len(stated),
        "explained": round(solution.explained, 4),
        "remarks": remarks_on(solution),
    }
    labels, rules = np.full(len(cells), -1), []
    for group, each in enumerate(stated):
        distance = np.abs(cells.numbers(each.equation.difference))
        rows = np.flatnonzero(cells.holds(each.where) & ~np.isnan(distance))
        reach = distance[rows].max() if is_loose else _UNUSUAL * distance[rows].mean()
        reach = coarse(1.06 * reach, reach / 10) or 1e-9 * unit  # two digits, rounded up
        labels[rows[distance[rows] <= reach]] = group
        noise = Likelihood.within(reach, unit, exact=False)
        rule = Rule(each.equation, Tolerance(reach), each.where, intervals=each.intervals)
        rules.append(replace(rule, likelihood=noise, **shared))  # type: ignore[arg-type]
    labels, order = largest_first(labels, len(rules))
    found = []
    for group, place in enumerate(order):
        rows = np.flatnonzero(labels == group)
        rule = replace(rules[place], group=group).measured(cells, rows)
        phi = rule.typical_error / unit
        found.append(Dependency(rule, rows, phi, tau1=phi, tau2=phi, phi_unit=unit))
    return Relation(tuple(found), labels, fitter, cells)
