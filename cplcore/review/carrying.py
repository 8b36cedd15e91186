"""Bringing newly found equations into an analysis, beside the ones that the user has touched."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd

from cplcore.rules.evaluator import Evaluator
from cplcore.rules.labelling import label
from cplcore.rules.rule import LAST, Rule, groups_of

# Two equations in the same columns are one if this share of the rows that obey either obey both.
_SAME_ROWS = 0.5
_COMPARED = 50_000  # rows, evenly spaced, that are enough to tell


def kept_groups(rules: Sequence[Rule]) -> list[Rule]:
    """The rules of every group in which the user has touched one."""
    touched = {(rule.view, rule.group) for rule in rules if rule.touched}
    return [replace(r, variant_of=None) for r in rules if (r.view, r.group) in touched]


def carried(
    before: Sequence[Rule], found: Sequence[Rule], cells: Evaluator
) -> tuple[list[Rule], dict[int, int]]:
    """What is kept of `before`, with what `found` adds, and the new number of each found view.

    A found view joins the kept one that it is most like. Kept rules have first claim on rows.
    """
    kept = kept_groups(before)
    homes: dict[int, int] = {}
    views = _by_view(found)
    for number, rules in views.items():
        likeness = {
            home: _likeness(rules, old, cells)
            for home, old in _by_view(kept).items()
            if home not in homes.values()
        }
        if likeness and max(likeness.values()) > (0, 0):
            homes[number] = max(likeness, key=likeness.__getitem__)
    taken = {rule.view for rule in kept}
    for number in sorted(views.keys() - homes.keys()):
        homes[number] = free_number(taken, number)
        taken.add(homes[number])
    added: list[Rule] = []
    for number, rules in views.items():
        rules = _unclaimed(rules, [r for r in before if r.view == homes[number]], cells)
        added += joined(kept, homes[number], rules, cells)
    return [*kept, *numbered(added, before)], homes


def joined(old: Sequence[Rule], view: int, found: Sequence[Rule], cells: Evaluator) -> list[Rule]:
    """The groups of `found` that restate no `old` rule, as further groups of `view`."""
    present = [rule for rule in old if rule.view == view]
    live = [rule for rule in present if rule.verdict != "rejected" and rule.rank != LAST]
    # Rules from the very same fit share out the rows as they did there.
    rivals = [r for r in live if not any(same_fit(r, new) for new in found)]
    rank = max((rule.rank + 1 for rule in rivals), default=0)
    rank = max([rank, *(rule.rank for rule in live)])
    sharp = [rule for rule in old if rule.rank != LAST]
    taken, added = {rule.group for rule in present}, []
    for number, group in groups_of(found).items():
        if not any(restates(new, rule, cells) for new in group for rule in sharp):
            number = free_number(taken, number)
            taken.add(number)
            added += [replace(new, view=view, group=number, rank=rank) for new in group]
    return added


def restates(one: Rule, other: Rule, cells: Evaluator) -> bool:
    """Whether they are the same equation, or one is a shorter form of the other."""
    own, its = set(one.coef), set(other.coef)
    if own != its and not (one.left == other.left and (own < its or its < own)):
        return False
    few = _some_of(cells)
    first, second = (rule.obeyed(few) for rule in (one, other))
    return bool((first & second).sum() > _SAME_ROWS * (first | second).sum())


def same_fit(one: Rule, other: Rule) -> bool:
    """Whether they came from one fit, whatever has been solved for since."""
    fits = ((rule.log_share, rule.likelihood.height, rule.strength) for rule in (one, other))
    return len(set(fits)) == 1 and set(one.coef) == set(other.coef)


def numbered(new: Iterable[Rule], old: Iterable[Rule]) -> list[Rule]:
    """`new`, with the ids that follow those of `old`."""
    last = max((rule.id for rule in old), default=0)
    return [replace(rule, id=id) for id, rule in enumerate(new, last + 1)]


def free_number(taken: Iterable[int], wanted: int = 0) -> int:
    """`wanted`, or the first number after it that is not taken."""
    used = set(taken)
    return next(number for number in count(wanted) if number not in used)


def _unclaimed(found: Sequence[Rule], old: Sequence[Rule], cells: Evaluator) -> list[Rule]:
    """Without the groups that would take back the rows of a rule that the user has loosened."""
    if not (loose := [rule.group for rule in old if rule.rank == LAST]):
        return list(found)
    few = _some_of(cells)
    claimed, labels = np.isin(label(old, few).labels, loose), label(found, few).labels
    shares = pd.Series(claimed).groupby(labels).mean()
    return [rule for rule in found if shares.get(rule.group, 0) <= _SAME_ROWS]


def _some_of(cells: Evaluator) -> Evaluator:
    step = len(cells) // _COMPARED + 1
    return cells if step == 1 else cells.take(np.arange(0, len(cells), step))


def _by_view(rules: Sequence[Rule]) -> dict[int, list[Rule]]:
    return {v: [r for r in rules if r.view == v] for v in sorted({rule.view for rule in rules})}


def _likeness(found: Sequence[Rule], old: Sequence[Rule], cells: Evaluator) -> tuple[int, int]:
    """Pairs that restate each other, and then pairs that explain one column by the same others."""
    pairs = [(new, rule) for new in found for rule in old]
    return (
        sum(restates(new, rule, cells) for new, rule in pairs),
        sum(set(new.coef) == set(rule.coef) for new, rule in pairs),
    )
