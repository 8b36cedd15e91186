"""Exceptions: a few rows that would obey a large rule, were it not for one fixed amount."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammainc

from cplcore.arrays import Floats, Ints, Mask
from cplcore.review.evidence import FREE, Evidence, needed_constant
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column
from cplcore.rules.rounding import precision_of
from cplcore.rules.rule import LAST, Rule, parallel_to
from cplcore.rules.text import number

RARE = 0.05
"""A variant is rare if it has less than this share of the rows of the largest parallel rule."""

# Misfits that are off by one amount are a variant if they have this many different values, ...
_FEWEST = 3
# ... if a table has such a crowd this seldom by chance, given the misfits within so many of its
# widths on either side, ...
_LUCK, _SURROUNDINGS = 0.01, 20
# ... and if it has this many times the rows that lie within so many widths.
_CONTRAST, _BESIDE = 3, 2


@dataclass(frozen=True, eq=False)
class Variant:
    base: Rule
    difference: float
    """Actual less expected under `base`, on each of `rows`."""
    total: float
    """The sum of that over the rows."""
    rows: Ints
    rule: Rule | None = None
    """Its own rule, if the rows are a group. Otherwise they are in none."""

    def __str__(self) -> str:
        """As in "15 rows, 1.95 over each, 29.25 in all"."""
        count, size = len(self.rows), abs(self.difference)
        side = "over" if self.difference > 0 else "under"
        about = "" if np.isclose(count * self.difference, self.total, 1e-9, 0) else "about "
        rows = f"{count:,} row{'s' * (count != 1)}"
        return f"{rows}, {about}{number(size)} {side} each, {number(abs(self.total))} in all"

    def against(self, base: Rule, rule: Rule | None) -> "Variant":
        """With the same rules, solved for other columns."""
        factor = base.equation.coef[self.base.equation.left]
        amounts = (float(f"{factor * amount:.12g}") for amount in (self.difference, self.total))
        return Variant(base, next(amounts), next(amounts), self.rows, rule)


@dataclass(frozen=True, eq=False)
class Departure:
    """A variant without its rows, by which they can be picked from any part of the table.

    Its rules are solved as they were found.
    """

    base: Rule
    difference: float
    rule: Rule | None
    lead: Rule
    """The largest of the rules that are parallel to `base`."""
    span: tuple[float, float]
    """The least and the greatest constant that `lead` would need to fit one of its rows."""
    size: int
    """Its rows in the evidence."""


def find_departures(rules: Sequence[Rule], evidence: Evidence) -> list[Departure]:
    """The rare groups, and the crowds among the free misfits, that are variants of large rules.

    `rules` are one view's, with their `rows` measured.
    """
    live = [r.as_fitted() for r in rules if r.verdict != "rejected" and r.rows and r.rank != LAST]
    alone = [rule for rule in live if sum(other.group == rule.group for other in live) == 1]
    departures: list[Departure] = []
    taken: set[int] = set()
    free = np.ones(evidence.values[FREE].shape[1], dtype=bool)
    for family in _families(alone):
        lead = family[0]
        if lead.group in taken:
            continue
        least = RARE * lead.rows
        constants = {
            part: evidence.numbers(part, needed_constant(lead)) for part in evidence.values
        }
        found: list[tuple[Floats, Rule | None]] = []
        for rule in alone:
            own = constants[rule.group][~np.isnan(constants[rule.group])]
            rare = 0 < len(own) * evidence.weight(rule.group) < least and rule.origin != "typed"
            covered = lead.where is None or len(own) == len(constants[rule.group])
            level = rare and covered and np.ptp(own) <= 2 * max(lead.reach, rule.reach)
            if level and rule.group not in taken:
                found.append((own, rule))
                taken.add(rule.group)
        if lead.exact_to is not None:
            found += [(crowd, None) for crowd in _crowds(free, constants, evidence, lead)]
        for each in _with_bases(found, [rule for rule in family if rule.rows >= least]):
            if each.rule is None:
                if evidence.weight(FREE) > 1:  # the rows that were not kept may lie further out
                    middle = sum(each.span) / 2
                    each = replace(each, span=(middle - lead.reach, middle + lead.reach))
                free &= ~_within(constants[FREE], each.span)
            departures.append(each)
    return departures


def variants_in(
    cells: Evaluator,
    labels: Ints,
    free: Mask,
    departures: Sequence[Departure],
    rules: Sequence[Rule],
) -> list[Variant]:
    """The departures that have rows in `cells`, in the terms of `rules`, the largest first."""
    shown, left = {rule.id: rule for rule in rules}, free.copy()
    by_lead: dict[int, Floats] = {}
    variants = []
    for each in departures:
        lead, base, rule = each.lead, each.base, each.rule
        if lead.id not in by_lead:
            by_lead = {lead.id: cells.numbers(needed_constant(lead))}
        constants = by_lead[lead.id]
        if rule is None:
            rows = np.flatnonzero(left & _within(constants, each.span))
            left[rows] = False
        else:
            rows = np.flatnonzero((labels == rule.group) & ~np.isnan(constants))
        if len(rows):
            total = _rounded(float(np.sum(constants[rows] - base.threshold)), base)
            variant = Variant(base, each.difference, total, rows)
            variants.append(variant.against(shown[base.id], rule and shown[rule.id]))
    return sorted(variants, key=lambda variant: -len(variant.rows))


def _within(constants: Floats, span: tuple[float, float]) -> Mask:
    return (span[0] <= constants) & (constants <= span[1])


def _families(rules: Sequence[Rule]) -> list[list[Rule]]:
    """Parallel rules with one condition together, the largest first. An amount that a rule in
    logarithms is off by would mean nothing to a reader."""
    families: dict[object, list[Rule]] = {}
    for rule in sorted(rules, key=lambda rule: -rule.rows):
        if isinstance(rule.equation.left, Column):
            families.setdefault(parallel_to(rule), []).append(rule)
    return list(families.values())


def _crowds(
    free: Mask, constants: dict[int, Floats], evidence: Evidence, lead: Rule
) -> Iterator[Floats]:
    """Sets of `free` misfits that need the same constant, by their constants.

    They are too many to be chance, and no slice of a hump.
    """
    rows = np.flatnonzero(free & ~np.isnan(constants[FREE]))
    if len(rows) < _FEWEST:
        return
    rows = rows[np.argsort(constants[FREE][rows], kind="stable")]
    left = evidence.numbers(FREE, Column(lead.left))
    # Chance puts misfits on the steps in which the result is written, however exact the rule.
    needed, width = constants[FREE][rows], 0.9995 * max(2 * lead.reach, precision_of(left).step)
    ends = np.searchsorted(needed, needed + width, "right")
    sizes = ends - np.arange(len(rows))

    def near(among: Floats, widths: float) -> Ints:
        below, above = needed - widths * width, needed + (1 + widths) * width
        return np.searchsorted(among, above) - np.searchsorted(among, below)

    # Beside a rule that is exact only up to rounding, its own rows are part of the hump.
    hump = constants if lead.exact_to else {FREE: needed}
    beside = -sizes + sum(
        near(np.sort(among), _BESIDE) * (evidence.weight(part) / evidence.weight(FREE))
        for part, among in hump.items()
    )
    around = near(needed, _SURROUNDINGS) - sizes
    used = np.zeros(len(rows), dtype=bool)
    starts = np.flatnonzero((sizes >= _FEWEST) & (sizes >= _CONTRAST * beside))
    for start in starts[np.argsort(-sizes[starts], kind="stable")]:
        span = slice(start, ends[start])
        if used[start] or used[span].any():
            continue
        used[span] = True
        distinct = len(np.unique(left[rows[span]]))
        lone = not around[start] and len(rows) <= 2 * _SURROUNDINGS * distinct
        # The first row only places the window; the others are what chance has to supply.
        chance = len(rows) * gammainc(distinct - 1, (around[start] + 1) / (2 * _SURROUNDINGS))
        if distinct >= _FEWEST and (chance < _LUCK or lone):
            yield needed[span]


def _with_bases(
    found: Sequence[tuple[Floats, Rule | None]], large: Sequence[Rule]
) -> list[Departure]:
    """Say of each variant which of the parallel rules it departs from.

    Large rules and small amounts are likelier, and so is an amount that several variants share.
    """
    amounts = [
        [_rounded(float(np.median(constants)) - base.threshold, base) for base in large]
        for constants, _ in found
    ]
    support: dict[float, float] = {}
    for (constants, _), row in zip(found, amounts, strict=True):
        for base, amount in zip(large, row, strict=True):
            weight = len(constants) * base.rows / (abs(amount) + base.reach + 1e-300)
            support[amount] = support.get(amount, 0.0) + weight
    departures = []
    for (constants, rule), row in zip(found, amounts, strict=True):
        best = max(range(len(large)), key=lambda k: support[row[k]])
        if amount := row[best]:
            span = (float(constants.min()), float(constants.max()))
            departures.append(Departure(large[best], amount, rule, large[0], span, len(constants)))
    return departures


def _rounded(amount: float, base: Rule) -> float:
    """Without the digits that lie within the rule's own noise or rounding."""
    noise = base.exact_to or (base.reach if base.exact_to == 0 else base.typical_error)
    return round(amount, -int(np.floor(np.log10(noise or 1e-12) + 1e-9)))
