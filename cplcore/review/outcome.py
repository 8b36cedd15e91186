"""How each row of a table fares under one view: its group, its flag, and what it is off by."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.dependency import View
from cplcore.review.conditions import all_hold
from cplcore.review.evidence import Evidence
from cplcore.review.labelling import Labelling, residuals, rows_of, values_of
from cplcore.review.rules import Rule, groups_of
from cplcore.review.variants import Departure, Variant, find_departures, variants_in

FLAGS = {
    "fits": "It obeys its group's equation.",
    "extreme": "It obeys its group's equation, with a value far outside the usual ones.",
    "exception": "It is one of a few rows that are off a rule by the same amount.",
    "wrong condition": "It obeys an equation, but does not meet that equation's condition.",
    "misfit": "It obeys no equation.",
    "gap": "It cannot be checked, because a value is missing.",
    "not covered": "No equation applies to it, because of a filter or of their conditions.",
}
BREAKING = ("exception", "wrong condition", "misfit")
"""The flags of the rows that count as misfits."""

_CODES = {flag: code for code, flag in enumerate(FLAGS)}


@dataclass(frozen=True, eq=False)
class Outcome:
    """Each part is computed when it is first asked for."""

    rules: Sequence[Rule]
    """One view's, in the order of their groups."""
    table: pd.DataFrame
    labelling: Labelling
    departures: Sequence[Departure] | None = None
    """Those of the whole table, if this is a batch of it. Otherwise they are found here."""

    @property
    def labels(self) -> Ints:
        return self.labelling.labels

    @cached_property
    def groups(self) -> dict[int, list[Rule]]:
        return groups_of(self.rules)

    @cached_property
    def view(self) -> View:
        """The groups that have rows, as the charts take them."""
        found = (
            rule.dependency(rows)
            for group in self.groups.values()
            for rule in group
            if len(rows := rows_of(rule, self.table, self.labels))
        )
        return View(self.labels, tuple(found), self.labelling.shared)

    @cached_property
    def misfits(self) -> Mask:
        """Rows in no group although they could be checked, and rows of exceptions."""
        rare = [rule.group for rule in self.rules if rule.is_exception]
        lost = (self.labels < 0) & self.judged
        return lost | np.isin(self.labels, rare)

    @property
    def judged(self) -> Mask:
        return self.labelling.checked | (self.labelling.barred >= 0)

    @cached_property
    def exceptions(self) -> list[Variant]:
        """The variants that have not been accepted, the largest first."""
        departures = self.departures
        if departures is None:
            departures = find_departures(self.rules, self.evidence)
        variants = variants_in(self.table, self.labels, self._free, departures, self.rules)
        return [each for each in variants if each.rule is None or each.rule.is_exception]

    @property
    def evidence(self) -> Evidence:
        return Evidence.of(self.rules, self.table, self.labels, self.misfits, self._free)

    @cached_property
    def marks(self) -> pd.DataFrame:
        """The `group` and `flag` of `rows`, which are all that a tally needs."""
        flags = pd.Categorical.from_codes(self._flags, list(FLAGS))
        return pd.DataFrame({"group": self.labels, "flag": flags}, self.table.index)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """A line for each row: `group`, `flag`, `equation`, `expected`, `residual` and `shared`.

        The equation is the row's own, or for a misfit the nearest one. `expected` is its right
        side, and `residual` the actual value less that.
        """
        places, off = self._nearest
        live = self._live
        texts = pd.Index([str(rule) for rule in live], dtype="str")
        codes = np.append(texts.unique().get_indexer(texts), -1)[places]
        actual = np.full(len(self.table), np.nan)
        for place, rule in enumerate(live):
            own = places == place
            actual[own] = values_of(self.table, [rule.left])[0][own]
            off[own] = _clean(off[own], rule)
        columns = {
            "equation": pd.Categorical.from_codes(codes, texts.unique()),
            "expected": without_dust(actual - off, actual),
            "residual": off,
            "shared": self.labelling.shared,
        }
        return self.marks.assign(**columns)

    @cached_property
    def ranked(self) -> Ints:
        """Positions of the misfits, the furthest from its equation first."""
        places, off = self._nearest
        rows = np.flatnonzero(self.misfits)
        spreads = np.array([*(rule.spread for rule in self._live), 1.0])
        away = np.abs(off[rows]) / spreads[places[rows]]
        return rows[np.argsort(-without_dust(away, np.ones(1)), kind="stable")]  # ties by line

    @cached_property
    def extreme(self) -> Mask:
        """Rows that do fit, with a value far outside those of the analysed table."""
        far = np.zeros(len(self.table), dtype=bool)
        for rule in self._live:
            own = self.labels == rule.group
            for name, (low, high) in rule.usual.items():
                values = values_of(self.table, [name])[0]
                far |= own & ((values < low) | (values > high))
        return far & ~self.misfits

    @property
    def _live(self) -> list[Rule]:
        return [rule for group in self.groups.values() for rule in group]

    @cached_property
    def _free(self) -> Mask:
        """The misfits that may turn out to be exceptions."""
        free = self.misfits & (self.labels < 0) & (self.labelling.barred < 0)
        for rule in self.rules:  # a rejected rule is not offered again as an exception
            if rule.verdict == "rejected" and set(rule.coef) <= set(self.table):
                free &= ~(np.abs(residuals(rule, self.table)) <= rule.tolerance)
        return free

    @property
    def _flags(self) -> Ints:
        found, rare = self.labelling, self.misfits & (self.labels >= 0)
        for variant in self.exceptions:
            rare[variant.rows] = True
        causes = {
            "exception": rare,
            "wrong condition": found.barred >= 0,
            "misfit": self.misfits,
            "extreme": self.extreme,
            "fits": self.labels >= 0,
            "gap": found.covered,
        }
        return np.select([*causes.values()], [_CODES[f] for f in causes], _CODES["not covered"])

    @cached_property
    def _nearest(self) -> tuple[Ints, Floats]:
        """Each row's equation, as a place in `_live` or -1, and its residual."""
        live, found = self._live, self.labelling
        place_of = {rule.id: place for place, rule in enumerate(live)}
        places = np.full(len(self.table), -1)
        lost = np.flatnonzero((self.labels < 0) & found.checked)
        places[lost] = _closest(self.groups, self.table.iloc[lost], place_of)
        off = np.full(len(self.table), np.nan)
        for place, rule in reversed(list(enumerate(live))):  # a group's first equation prevails
            own = (self.labels == rule.group) | (found.barred == rule.group)
            own &= ~np.isnan(residuals(rule, self.table))
            places[own] = place_of.get(rule.variant_of or 0, place) if rule.is_exception else place
        for variant in self.exceptions:
            if variant.rule is None:
                places[variant.rows] = place_of[variant.base.id]
        for place, rule in enumerate(live):
            if (own := places == place).any():
                off[own] = residuals(rule, self.table)[own]
        return places, off


def _closest(groups: dict[int, list[Rule]], table: pd.DataFrame, place_of: dict[int, int]) -> Ints:
    """Of the group that each row comes closest to, the equation that it is furthest from."""
    places, least = np.full(len(table), -1), np.full(len(table), np.inf)
    for group in groups.values():
        if group[0].is_exception:
            continue
        away = np.array([np.abs(residuals(rule, table)) / rule.spread for rule in group])
        away = np.nan_to_num(away, nan=-1.0)
        worst = away.max(axis=0)
        met = all_hold((each for rule in group for each in rule.conditions), table)
        closer = met & (worst >= 0) & (worst < least)
        least[closer] = worst[closer]
        places[closer] = np.array([place_of[rule.id] for rule in group])[
            away.argmax(axis=0)[closer]
        ]
    return places


def _clean(off: Floats, rule: Rule) -> Floats:
    """Residuals without the error that arithmetic leaves behind."""
    if rule.exact_to == 0:
        off = np.where(np.abs(off) <= rule.tolerance, 0.0, off)
    return without_dust(off, np.maximum(np.abs(off), rule.spread))


def without_dust(values: Floats, size: Floats) -> Floats:
    """`values` to 11 digits of `size`, so that 1.9500000000000028 reads 1.95."""
    with np.errstate(all="ignore"):
        unit = 10.0 ** (10 - np.floor(np.log10(np.fmax(np.abs(size), np.abs(values)))))
        rounded = np.round(values * unit) / unit
    return np.where(np.isfinite(rounded), rounded, values) + 0.0
