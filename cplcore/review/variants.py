"""Exceptions: a few rows that would obey a large rule, were it not for one fixed amount."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import gammainc

from cplcore.arrays import Floats, Ints
from cplcore.linear.dependency import number, parallel_rules
from cplcore.review.labelling import residuals
from cplcore.review.rules import LAST, Rule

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
        factor = base.coef[self.base.left]
        amounts = (float(f"{factor * amount:.12g}") for amount in (self.difference, self.total))
        return Variant(base, next(amounts), next(amounts), self.rows, rule)


def find_variants(
    rules: Sequence[Rule], table: pd.DataFrame, labels: Ints, misfits: Ints
) -> list[Variant]:
    """The rare groups, and the crowds among the rows `misfits`, that are variants of large rules.

    `rules` are one view's, with their `rows` measured. The largest variant comes first.
    """
    shown = {rule.id: rule for rule in rules}
    live = [r.as_found() for r in rules if r.verdict != "rejected" and r.rows and r.rank != LAST]
    alone = [rule for rule in live if sum(other.group == rule.group for other in live) == 1]
    variants: list[Variant] = []
    taken = np.zeros(len(table), dtype=bool)
    for family in _families(alone):
        if taken[labels == family[0].group].any():
            continue
        least = RARE * family[0].rows
        large = [rule for rule in family if rule.rows >= least]
        lead = family[0]
        constants = residuals(lead, table) + lead.threshold
        found: list[tuple[Ints, Rule | None]] = []
        for rule in alone:
            rows = np.flatnonzero((labels == rule.group) & ~np.isnan(constants))
            rare = 0 < len(rows) < least and rule.origin != "typed"
            level = rare and np.ptp(constants[rows]) <= 2 * max(lead.tolerance, rule.tolerance)
            if level and not taken[rows].any():
                found.append((rows, rule))
        if lead.exact_to is not None:
            free = misfits[~taken[misfits] & ~np.isnan(constants[misfits])]
            left = table[lead.left].to_numpy(dtype=np.float64, na_value=np.nan)
            found += [(rows, None) for rows in _crowds(free, constants, left, lead)]
        for rows, _ in found:
            taken[rows] = True
        variants += _with_bases(found, large, constants)
    variants = [v.against(shown[v.base.id], v.rule and shown[v.rule.id]) for v in variants]
    return sorted(variants, key=lambda variant: -len(variant.rows))


def _families(rules: Sequence[Rule]) -> list[list[Rule]]:
    """Parallel rules together, the largest first."""
    by_group = {rule.group: rule for rule in sorted(rules, key=lambda rule: -rule.rows)}
    bundles = parallel_rules([rule.dependency() for rule in by_group.values()])
    return [[by_group[each.group] for each in bundle] for bundle in bundles]


def _crowds(rows: Ints, constants: Floats, left: Floats, lead: Rule) -> Iterator[Ints]:
    """Sets of `rows` that need the same constant: too many to be chance, and no slice of a hump."""
    rows = rows[np.argsort(constants[rows], kind="stable")]
    needed, width = constants[rows], 1.999 * lead.tolerance
    ends = np.searchsorted(needed, needed + width, "right")
    sizes = ends - np.arange(len(rows))

    def others(among: Floats, widths: float) -> Ints:
        below, above = needed - widths * width, needed + (1 + widths) * width
        return np.searchsorted(among, above) - np.searchsorted(among, below) - sizes

    # Beside a rule that is exact only up to rounding, its own rows are part of the hump.
    beside = others(np.sort(constants) if lead.exact_to else needed, _BESIDE)
    around = others(needed, _SURROUNDINGS)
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
            yield np.sort(rows[span])


def _with_bases(
    found: Sequence[tuple[Ints, Rule | None]], large: Sequence[Rule], constants: Floats
) -> list[Variant]:
    """Say of each variant which of the parallel rules it departs from.

    Large rules and small amounts are likelier, and so is an amount that several variants share.
    """
    amounts = [
        [_rounded(float(np.median(constants[rows])) - base.threshold, base) for base in large]
        for rows, _ in found
    ]
    support: dict[float, float] = {}
    for (rows, _), row in zip(found, amounts, strict=True):
        for base, amount in zip(large, row, strict=True):
            weight = len(rows) * base.rows / (abs(amount) + base.tolerance + 1e-300)
            support[amount] = support.get(amount, 0.0) + weight
    variants = []
    for (rows, rule), row in zip(found, amounts, strict=True):
        best = max(range(len(large)), key=lambda k: support[row[k]])
        if row[best]:
            total = _rounded(float(np.sum(constants[rows] - large[best].threshold)), large[best])
            variants.append(Variant(large[best], row[best], total, rows, rule))
    return variants


def _rounded(amount: float, base: Rule) -> float:
    """Without the digits that lie within the rule's own noise or rounding."""
    noise = base.exact_to or (base.tolerance if base.exact_to == 0 else base.typical_error)
    return round(amount, -int(np.floor(np.log10(noise or 1e-12) + 1e-9)))
