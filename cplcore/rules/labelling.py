"""Which group each row of a table belongs to, under one view's rules."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column, Condition, all_of
from cplcore.rules.rule import Likelihood, Rule, groups_of

_OFF = Column("off")


@dataclass(frozen=True, eq=False)
class Labelling:
    labels: Ints
    """Each row's group; -1 for none."""
    shared: Mask
    """It also fits another group of the same rank."""
    covered: Mask
    """It passes the filters, and meets the condition of some group."""
    checked: Mask
    """It is in a group, or breaks every group that covers it. A row that one of those cannot judge
    may well belong there, and so is not checked."""
    barred: Ints
    """For a checked row in no group, one whose equations it obeys but not its condition; or -1."""
    broken: Ints
    """For a row in a group, another group whose own condition it meets and whose equations it
    breaks; or -1."""


def label(rules: Sequence[Rule], cells: Evaluator | pd.DataFrame) -> Labelling:
    """A row goes to the likeliest group whose condition it meets and whose equations it obeys."""
    cells = cells if isinstance(cells, Evaluator) else Evaluator(cells)
    groups, rows = groups_of(rules), len(cells)
    covered = np.zeros(rows, dtype=bool) if groups else cells.scope.copy()
    blind, barred = np.zeros(rows, dtype=bool), np.full(rows, -1)
    fits = {group[0].rank: np.zeros(rows, dtype=np.int16) for group in groups.values()}
    breaking: dict[int, Mask] = {}

    def scores() -> Iterable[Floats]:
        for number, group in groups.items():
            score, where = group_score(group, cells), condition_of(group)
            met, obeys = cells.scope & cells.holds(where), score > -np.inf
            covered[met] = True
            blind[met & np.isnan(score)] = True
            fits[group[0].rank] += met & obeys
            if where is not None:
                barred[~met & obeys] = number
                breaking[number] = met & np.isneginf(score)
                score[~met] = np.nan
            yield score

    places = np.where(cells.scope, likeliest(scores(), rows)[0], -1)
    labels = np.array([*groups, -1])[places]
    ranks = np.array([*(group[0].rank for group in groups.values()), 0])[places]
    shared = np.zeros(rows, dtype=bool)
    for rank, count in fits.items():
        shared |= (ranks == rank) & (count > 1)
    broken = np.full(rows, -1)
    for number, mask in breaking.items():
        # Groups with the very same condition are alternatives, as a rule and its exception are.
        unlike = [k for k in groups if condition_of(groups[k]) != condition_of(groups[number])]
        broken[mask & np.isin(labels, unlike)] = number
    lost = covered & ~blind & (labels < 0)
    checked = lost | (labels >= 0)
    return Labelling(labels, shared, covered, checked, np.where(lost, barred, -1), broken)


def condition_of(group: Sequence[Rule]) -> Condition | None:
    return all_of(rule.where for rule in group)


def group_score(group: Sequence[Rule], cells: Evaluator) -> Floats:
    """Log odds: -inf if a row breaks one of the equations, and NaN if none can judge it."""
    total, judged = np.full(len(cells), group[0].bonus), np.zeros(len(cells), dtype=bool)
    for rule in group:
        off = cells.numbers(rule.equation.difference)
        known = ~np.isnan(off)
        obeys = np.abs(off) <= cells.numbers(rule.allowed)
        total[known & ~obeys] = -np.inf
        total[obeys] += log_odds(rule.likelihood, off[obeys])
        judged |= known
    total[~judged] = np.nan
    return total


def log_odds(likelihood: Likelihood, differences: Floats) -> Floats:
    """Of rows that obey a rule, from the differences between its sides."""
    rows = Evaluator(pd.DataFrame({_OFF.name: differences}, copy=False))
    return rows.numbers(likelihood.log_odds(_OFF))


def likeliest(scores: Iterable[Floats], rows: int) -> tuple[Ints, Mask]:
    """The place of each row's highest score, or -1, and whether it has several above -inf.

    A tie goes to the earlier.
    """
    labels, best, fits = np.full(rows, -1), np.full(rows, -np.inf), np.zeros(rows, dtype=np.int32)
    for k, score in enumerate(scores):
        fits += score > -np.inf
        labels[score > best] = k
        best = np.fmax(best, score)
    return labels, fits > 1
