"""A column's value on each row, from the other columns and the rules alone."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Sum, parts_of
from cplcore.rules.rule import Rule, groups_of

_PARTIAL = 0.75  # a finding with a smaller share of the fullest one's rows is a last resort


class Estimate(NamedTuple):
    values: Floats
    """NaN where no rule gives one."""
    groups: Ints
    """The group that each value is from, or -1."""
    error: float
    """To be expected: the rules' own, and that of not knowing a row's group."""


def solution_for(rule: Rule, name: str, cells: Evaluator) -> Floats:
    """What the equation makes of a column; NaN throughout if it cannot be solved for that."""
    equation = rule.equation
    found = equation.computed if name == rule.left else equation.isolated(name)
    solved = Sum.of(found or np.nan)
    size = abs(solved.constant) + sum(np.abs(w * cells.numbers(term)) for w, term in solved.items())
    return without_dust(cells.numbers(solved), np.asarray(size))


def could_be_in(
    group: Sequence[Rule], cells: Evaluator, unknown: Collection[str], column: str, values: Floats
) -> Mask:
    """The rows that nothing known keeps out of the group, were `values` their `column`."""
    possible = np.ones(len(cells), dtype=bool)
    for rule in group:
        if {*rule.equation.columns}.isdisjoint(unknown):
            possible &= rule.obeyed(cells) | np.isnan(rule.residuals(cells))
        for condition in parts_of(rule.where):
            missing = {*condition.columns}.intersection(unknown)
            if not missing:
                possible &= cells.holds(condition)
            elif missing == {column}:
                filled = cells.table.copy(deep=False)
                filled[column] = values
                possible &= Evaluator(filled).holds(condition)
    return possible


def explains(rules: Iterable[Rule], column: str) -> bool:
    """A formula holds for any of its columns. A regression, turned round, would overshoot."""
    return any(
        rule.left == column or (rule.tier == "exact" and rule.equation.isolated(column))
        for rule in rules
    )


def estimate(findings: Iterable[Sequence[Rule]], table: pd.DataFrame, column: str) -> Floats:
    """By the finding that is expected to be closest, and where that has no value, by the next."""
    if column not in table.columns:
        table = table.copy(deep=False)
        table[column] = np.nan
    cells, able = Evaluator(table), [rules for rules in findings if explains(rules, column)]
    # If the table lacks a column of each, the evaluator names one.
    findings = [f for f in able if all(n in table for rule in f for n in rule.columns)] or able
    sizes = [sum(group[0].rows for group in groups_of(rules).values()) for rules in findings]
    found = [
        (size < _PARTIAL * max(sizes), estimate_by(rules, cells, column))
        for size, rules in zip(sizes, findings, strict=True)
    ]
    values = np.full(len(cells), np.nan)
    for _, each in sorted(found, key=lambda pair: (pair[0], pair[1].error)):
        values = np.where(np.isnan(values), each.values, values)
    return values


def estimate_by(rules: Sequence[Rule], cells: Evaluator, column: str) -> Estimate:
    """Where a row could be in several groups, the median of their values, by the groups' sizes."""
    groups = groups_of(rules)
    values = np.full((len(groups), len(cells)), np.nan)
    sizes, errors = np.zeros(len(groups)), np.zeros(len(groups))
    for k, group in enumerate(groups.values()):
        for rule in sorted(group, key=lambda rule: error_in(rule, column), reverse=True):
            if column in rule.equation.columns:
                own = solution_for(rule, column, cells)
                values[k], errors[k] = (
                    np.where(np.isnan(own), values[k], own),
                    error_in(rule, column),
                )
        values[k, ~could_be_in(group, cells, {column}, column, values[k])] = np.nan
        sizes[k] = max(group[0].rows, 1)
    weights, each = sizes[:, None] * ~np.isnan(values), np.arange(len(cells))
    order = np.argsort(values, axis=0)
    below = np.cumsum(np.take_along_axis(weights, order, axis=0), axis=0)
    chosen = order[np.argmax(below >= below[-1] / 2, axis=0), each]
    middle = values[chosen, each]
    off = np.nan_to_num(np.abs(values - middle)) + errors[:, None]
    error = float((weights * off).sum() / max(weights.sum(), 1))
    return Estimate(middle, np.where(np.isnan(middle), -1, np.array([*groups])[chosen]), error)


def error_in(rule: Rule, column: str) -> float:
    """Its typical error, in the units of that column."""
    return rule.typical_error / abs(rule.coef.get(column) or 1)


def without_dust(values: Floats, size: Floats, digits: int = 14) -> Floats:
    """`values` to so many digits of `size`, so that 1.9500000000000028 reads 1.95."""
    with np.errstate(all="ignore"):
        unit = 10.0 ** (digits - 1 - np.floor(np.log10(np.fmax(np.abs(size), np.abs(values)))))
        rounded = np.round(values * unit) / unit
    return np.where(np.isfinite(rounded), rounded, values) + 0.0
