"""How each row of a table fares under one view: its group, its flag, and what it is off by."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.dependency import Dependency, View
from cplcore.review.evidence import Evidence
from cplcore.review.variants import Departure, Variant, find_departures, variants_in
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column
from cplcore.rules.labelling import Labelling, condition_of, label
from cplcore.rules.rule import Rule, groups_of
from cplcore.rules.solving import without_dust

FITTING = {
    "fits": "obey their group's equation",
    "extreme": "fit, with a value far outside the usual ones",
    "zeros": "fit only because all their values are 0",
    "fits another": "meet one rule's condition and break it, but fit another rule",
}
BREAKING = {
    "exception": "are off a rule by a recurring amount",
    "wrong condition": "obey an equation, but not its condition",
    "misfit": "obey no equation",
}
UNCHECKED = {
    "gap": "lack a value that a rule needs",
    "undefined": "give a term no value, as with a division by 0 or no previous row",
    "new category": "have a category that the analysed table had not",
    "not covered": "are left out by a filter, or by every rule's condition",
}
FLAGS = FITTING | BREAKING | UNCHECKED
"""Each row has one. The words go on from "rows that"."""

_CODES = {flag: code for code, flag in enumerate(FLAGS)}


@dataclass(frozen=True, eq=False)
class Outcome:
    """Each part is computed when it is first asked for."""

    rules: Sequence[Rule]
    """One view's, in the order of their groups."""
    cells: Evaluator
    labelling: Labelling
    departures: Sequence[Departure] | None = None
    """Those of the whole table, if this is a batch of it. Otherwise they are found here."""
    strangers: Mask | None = None
    """Rows with a category that the analysed table had not."""

    @classmethod
    def of(
        cls,
        rules: Sequence[Rule],
        cells: Evaluator,
        departures: Sequence[Departure] | None = None,
        strangers: Mask | None = None,
    ) -> "Outcome":
        return cls(rules, cells, label(rules, cells), departures, strangers)

    @property
    def table(self) -> pd.DataFrame:
        return self.cells.table

    @property
    def labels(self) -> Ints:
        return self.labelling.labels

    @property
    def checked(self) -> Mask:
        return self.labelling.checked

    @cached_property
    def groups(self) -> dict[int, list[Rule]]:
        return groups_of(self.rules)

    @property
    def live(self) -> list[Rule]:
        """The rules that are not rejected."""
        return [rule for group in self.groups.values() for rule in group]

    def rows_of(self, rule: Rule) -> Ints:
        """Positions of its group's rows, less those on which it has no value."""
        return np.flatnonzero((self.labels == rule.group) & ~np.isnan(rule.residuals(self.cells)))

    @cached_property
    def view(self) -> View:
        """The groups that have rows, as the charts take them."""
        found = (
            Dependency(rule, rows, phi_unit=rule.spread)
            for rule in self.live
            if len(rows := self.rows_of(rule))
        )
        return View(self.labels, tuple(found), self.labelling.shared)

    @cached_property
    def misfits(self) -> Mask:
        """Rows in no group although they could be checked, and rows of exceptions."""
        rare = [rule.group for rule in self.rules if rule.is_exception]
        return (self.labels < 0) & self.checked | np.isin(self.labels, rare)

    @property
    def contradicting(self) -> Mask:
        """Rows that meet one rule's condition and break it, but fit another."""
        return (self.labelling.broken >= 0) & ~self.misfits

    @cached_property
    def zeros(self) -> Mask:
        """Rows that fit a rule of several terms, all of which are 0 there."""
        found = np.zeros(len(self.table), dtype=bool)
        for rule in self.live:
            if rule.equation.right.terms and not rule.threshold:
                blank = [self.cells.numbers(term) == 0 for term in rule.equation.terms]
                found |= np.logical_and.reduce([self.labels == rule.group, *blank])
        return found & ~self.misfits & ~self.contradicting

    @cached_property
    def extreme(self) -> Mask:
        """Rows that do fit, with a value far outside those of the analysed table."""
        far = np.zeros(len(self.table), dtype=bool)
        for rule in self.live:
            own = self.labels == rule.group
            for name, (low, high) in rule.usual.items():
                values = self.cells.numbers(Column(name))
                far |= own & ((values < low) | (values > high))
        return far & ~self.misfits

    @cached_property
    def exceptions(self) -> list[Variant]:
        """The variants that have not been accepted, the largest first."""
        departures = self.departures
        if departures is None:
            departures = find_departures(self.rules, self.evidence)
        variants = variants_in(self.cells, self.labels, self._free, departures, self.rules)
        return [each for each in variants if each.rule is None or each.rule.is_exception]

    @property
    def evidence(self) -> Evidence:
        return Evidence.of(self.rules, self.cells, self.labels, self.misfits, self._free)

    @cached_property
    def marks(self) -> pd.DataFrame:
        """The `group` and `flag` of `rows`, which are all that a tally needs."""
        flags = pd.Categorical.from_codes(self._flags, list(FLAGS))
        return pd.DataFrame({"group": self.labels, "flag": flags}, self.table.index)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """A line for each row: `group`, `flag`, `equation`, `expected`, `residual` and `shared`.

        The equation is the row's own; for a misfit the nearest one; and for a row that fits another
        rule, the one that it breaks. `expected` is what that gives, and `residual` the actual value
        less that.
        """
        places, off = self._nearest
        texts = pd.Index([str(rule) for rule in self.live], dtype="str")
        codes = np.append(texts.unique().get_indexer(texts), -1)[places]
        actual, off = np.full(len(self.table), np.nan), off.copy()
        for place, rule in enumerate(self.live):
            if (own := places == place).any():
                actual[own] = self.cells.numbers(Column(rule.left))[own]
                if rule.exact_to == 0:
                    off[own & rule.obeyed(self.cells)] = 0.0
                off[own] = without_dust(off[own], np.fmax(np.abs(actual[own]), rule.spread))
        columns = {
            "equation": pd.Categorical.from_codes(codes, texts.unique()),
            "expected": without_dust(actual - off, actual),
            "residual": off,
            "shared": self.labelling.shared,
        }
        return self.marks.assign(**columns)

    @cached_property
    def distances(self) -> Floats:
        """How far each row is from its equation, in spreads of the explained column."""
        places, off = self._nearest
        spreads = np.array([*(rule.spread for rule in self.live), 1.0])
        return np.abs(off) / spreads[places]

    @cached_property
    def ranked(self) -> Ints:
        """Positions of the misfits, the furthest from its equation first."""
        return furthest_first(self.misfits, self.distances)

    @cached_property
    def _free(self) -> Mask:
        """The misfits that may turn out to be exceptions."""
        free = self.misfits & (self.labels < 0) & (self.labelling.barred < 0)
        needed = {name for rule in self.live for name in rule.columns}
        for rule in self.rules:  # a rejected rule is not offered again as an exception
            if rule.verdict == "rejected" and {*rule.columns} <= needed:
                free &= ~rule.obeyed(self.cells)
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
            "fits another": self.contradicting,
            "zeros": self.zeros,
            "extreme": self.extreme,
            "fits": self.labels >= 0,
            "new category": False if self.strangers is None else self.strangers,
            "not covered": ~found.covered,
            "gap": self._lacking,
        }
        masks = [np.broadcast_to(mask, len(self.table)) for mask in causes.values()]
        return np.select(masks, [_CODES[flag] for flag in causes], _CODES["undefined"])

    @property
    def _lacking(self) -> Mask:
        """Unchecked rows with a gap of their own, in a column of a rule that covers them."""
        lacking = np.zeros(len(self.table), dtype=bool)
        if (self.labelling.covered & ~self.checked).any():
            for rule in self.live:
                blank = self.table[rule.equation.columns].isna().any(axis=1).to_numpy()
                lacking |= blank & self.cells.holds(rule.where)
        return lacking

    @cached_property
    def _nearest(self) -> tuple[Ints, Floats]:
        """Each row's equation, as a place in `live` or -1, and its residual."""
        live, found = self.live, self.labelling
        place_of = {rule.id: place for place, rule in enumerate(live)}
        places = np.full(len(self.table), -1)
        lost = np.flatnonzero((self.labels < 0) & found.checked)
        places[lost] = _closest(self.groups, self.cells.take(lost), place_of)
        home = np.where(self.contradicting, found.broken, np.maximum(self.labels, found.barred))
        for place, rule in reversed(list(enumerate(live))):  # a group's first equation prevails
            own = (home == rule.group) & ~np.isnan(rule.residuals(self.cells))
            if rule.is_exception:
                place = place_of.get(rule.variant_of or 0, place)
            places[own] = place
        for variant in self.exceptions:
            if variant.rule is None:
                places[variant.rows] = place_of[variant.base.id]
        off = np.full(len(self.table), np.nan)
        for place, rule in enumerate(live):
            if (own := places == place).any():
                off[own] = rule.residuals(self.cells)[own]
        return places, off


def furthest_first(chosen: Mask, distances: Floats) -> Ints:
    """Positions of the chosen rows. Ties go by line."""
    rows = np.flatnonzero(chosen)
    return rows[np.argsort(-without_dust(distances[rows], np.ones(1), 11), kind="stable")]


def _closest(groups: dict[int, list[Rule]], cells: Evaluator, place_of: dict[int, int]) -> Ints:
    """Of the group that each row comes closest to, the equation that it is furthest from."""
    places, least = np.full(len(cells), -1), np.full(len(cells), np.inf)
    for group in groups.values():
        if group[0].is_exception:
            continue
        away = np.array([np.abs(rule.residuals(cells)) / rule.spread for rule in group])
        away = np.nan_to_num(away, nan=-1.0)
        worst = away.max(axis=0)
        closer = cells.holds(condition_of(group)) & (worst >= 0) & (worst < least)
        least[closer] = worst[closer]
        own = np.array([place_of[rule.id] for rule in group])
        places[closer] = own[away.argmax(axis=0)[closer]]
    return places
