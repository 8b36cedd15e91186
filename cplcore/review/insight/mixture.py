"""Refitting a view's equations to reweighted rows, which may change their group.

A row that could be in several groups is priced in each CPL fit by its chance of being there.
Giving it to the nearest group outright would push overlapping equations apart. Exact rules keep
their rows, since no doubt is left about those.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search import noise
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.labelling import condition_of, likeliest, log_odds
from cplcore.rules.rule import Rule
from cplcore.solver import minimize_cpl

_MOST_ROUNDS = 25
_SETTLED = 0.002  # the share of a group's rows that may still be changing hands
_NEGLIGIBLE = 1e-3  # a row with a smaller chance is left out of a group's fit
_FINEST = 1e-3  # the least scale of noise, in tolerances: tied rows would shrink it to nothing
# Rows in no group also fall within the tolerances, but are at most this many times those outside.
# With no bound they would take a group's tails, and its fit would shrink to a few rows in a line.
_MOST_CLUTTER = 2.0
_FLAT = 1e-12  # relative variance below which a mix of columns does not vary


@dataclass(frozen=True, eq=False)
class Regression:
    """A rule as a CPL problem: `design @ w` is near `target`, on scaled columns."""

    rule: Rule
    names: list[str]
    """The term that the rule was fitted for, then the others."""
    centre: Floats
    unit: Floats
    design: Floats
    target: Floats
    complete: Mask

    @classmethod
    def of(cls, rule: Rule, cells: Evaluator, own: Mask) -> "Regression":
        """A rule that was solved for another column is refitted the way that it was found."""
        terms = rule.as_fitted().equation.terms
        names, lead = [term.key for term in terms], terms[0].key
        values = np.array([cells.numbers(term) for term in terms])
        complete = ~np.isnan(values.sum(axis=0))
        seen = values[:, own & complete] if (own & complete).any() else np.zeros((len(names), 1))
        centre = np.median(seen, axis=1)
        unit = np.abs(seen - centre[:, None]).mean(axis=1)
        unit[unit == 0] = 1.0
        if rule.exact_to != 0:  # whose tolerance is too small to measure anything in
            unit[0] = rule.reach / abs(rule.coef[lead]) or unit[0]
        z = np.where(complete, (values - centre[:, None]) / unit[:, None], 0.0)
        design = np.column_stack([z[1:].T, np.ones(len(cells))])
        return cls(rule, names, centre, unit, design, z[0], complete)

    @property
    def shown(self) -> Floats:
        """The rule's own `w`. Residuals are in tolerances."""
        coef = np.array([self.rule.coef[name] for name in self.names])
        w = np.append(-coef[1:] * self.unit[1:], self.rule.threshold - coef @ self.centre)
        return w / (coef[0] * self.unit[0])

    @property
    def sizes(self) -> Floats:
        """Of `numbers`. The constant's is that of the terms which it balances."""
        coef = np.abs([self.rule.coef[name] for name in self.names])
        constant = coef @ (np.abs(self.centre) + self.unit)
        return np.append(np.abs([*self.rule.coef.values()][1:]), constant)

    def residuals(self, w: Floats) -> Floats:
        return self.target - self.design @ w

    def differences(self, w: Floats) -> Floats:
        """`residuals`, in the units of the side that it was fitted for."""
        return self.residuals(w) * self.unit[0]

    def score(self, w: Floats) -> Floats:
        """The log odds that the rule gives those residuals."""
        off = self.residuals(w)
        odds = log_odds(self.rule.likelihood, self.rule.reach * off)
        return np.where(np.abs(off) <= 1, odds, -np.inf)

    def numbers(self, w: Floats) -> Floats:
        """The slopes and the constant, as the rule is written."""
        coef = np.append(1.0, -w[:-1] * self.unit[0] / self.unit[1:])
        threshold = w[-1] * self.unit[0] + coef @ self.centre
        left, *right = map(self.names.index, self.rule.coef)
        return np.append(-coef[right], threshold) / (coef[left] or np.nan)

    def undetermined(self, prices: Floats) -> Mask:
        """Which of `numbers` the priced rows leave open, as when a column does not vary on them."""
        design = self.design[prices > 0]
        sizes, mixes = np.linalg.eigh(design.T @ design)
        free = mixes[:, sizes <= _FLAT * sizes[-1]]
        free[np.abs(free) < _FLAT**0.5] = 0.0
        shown = self.shown
        numbers = self.numbers(shown)
        moved = [np.abs(self.numbers(shown + mix) - numbers) for mix in free.T]
        return np.sum(moved, axis=0) > _FLAT * self.sizes


@dataclass(frozen=True)
class Fit:
    w: Floats
    scale: float = 1.0
    basis: Ints | None = None


@dataclass(frozen=True, eq=False)
class State:
    fits: list[Fit]
    """One for each regression."""
    chances: Floats
    """(groups + 1) x rows: of each row being in each group, and last in none."""


class Mixture:
    """`groups` are those of a view, and `labels` its labels on `cells`."""

    def __init__(self, groups: dict[int, list[Rule]], cells: Evaluator, labels: Ints) -> None:
        self.members = labels == np.array([*groups, -1])[:, None]
        self.members[-1] = ~self.members[:-1].any(axis=0)
        self.homes = [k for k, group in enumerate(groups.values()) for _ in group]
        self.regressions = [
            Regression.of(rule, cells, labels == number)
            for number, group in groups.items()
            for rule in group
        ]
        self.bonuses = np.array([group[0].bonus for group in groups.values()])
        exact = [any(rule.exact_to is not None for rule in group) for group in groups.values()]
        self.free = ~self.members[:-1][exact].any(axis=0)
        self.eligible = np.zeros_like(self.members)
        for each, home in zip(self.regressions, self.homes, strict=True):
            self.eligible[home] |= each.complete & self.free & (not exact[home])
        for home, group in enumerate(groups.values()):
            self.eligible[home] &= cells.holds(condition_of(group))
        self.eligible[-1] = self.free

    @property
    def start(self) -> State:
        """The view as it stands."""
        return State([Fit(each.shown) for each in self.regressions], self.members.astype(float))

    def settled(self, state: State, prices: Floats) -> State:
        """Refit and reassign in turn, from `state` on, until rows stop changing hands."""
        fits, chances = list(state.fits), state.chances
        moving = np.ones(len(chances), dtype=bool)
        for _ in range(_MOST_ROUNDS):
            for k, home in enumerate(self.homes):
                if moving[home]:
                    likely = chances[home] * (chances[home] > _NEGLIGIBLE)
                    fits[k] = _refitted(self.regressions[k], fits[k], prices * likely)
            if not self.eligible[:-1].any():
                break
            sizes = chances @ prices
            sizes[-1] = min(sizes[-1], _MOST_CLUTTER * (self.members[-1] @ prices))
            before, chances = chances, self._chances(fits, sizes)
            moving = np.abs(chances - before) @ prices > _SETTLED * sizes
            if not moving[:-1].any():
                break
        return State(fits, chances)

    def assigned(self, state: State) -> Mask:
        """groups x rows: how `label` would place the rows, were the gates moved to these fits."""
        scores = np.where(self.eligible[:-1], self.bonuses[:, None], -np.inf)
        for each, fit, home in zip(self.regressions, state.fits, self.homes, strict=True):
            if self.eligible[home].any():
                scores[home] += np.where(each.complete, each.score(fit.w), 0.0)
        places, _ = likeliest(scores, len(self.free))
        return np.where(self.free, places == np.arange(len(scores))[:, None], self.members[:-1])

    def _chances(self, fits: Sequence[Fit], sizes: Floats) -> Floats:
        odds = self.eligible * np.maximum(sizes, _NEGLIGIBLE * sizes.sum())[:, None]
        for each, fit, home in zip(self.regressions, fits, self.homes, strict=True):
            if each.rule.exact_to is None:
                off = each.residuals(fit.w)
                density = noise.density(off, fit.scale, _tail(each.rule)) * (np.abs(off) <= 1)
                by_chance = noise.CHANCE_DENSITY * each.rule.reach / each.rule.spread
                odds[home] *= np.where(each.complete, density / by_chance, 1.0)
        return np.where(self.free, odds / odds.sum(axis=0).clip(1e-300), self.members)


def _refitted(regression: Regression, fit: Fit, prices: Floats) -> Fit:
    if regression.rule.exact_to == 0:  # no rows can be fitted better
        return fit
    prices = prices * regression.complete
    rows = np.flatnonzero(prices)
    if len(rows) <= len(fit.w):
        return fit
    vertex = minimize_cpl(
        regression.design, delta=regression.target, prices=prices, basis=fit.basis
    )
    squares, tail = regression.residuals(vertex.w)[rows] ** 2, _tail(regression.rule)
    weights = prices[rows] * (1 + tail) / (1 + tail * squares / fit.scale**2)
    scale = max(float(np.sqrt(weights @ squares / prices.sum())), _FINEST)
    return Fit(vertex.w, scale, vertex.basis)


def _tail(rule: Rule) -> float:
    return float(rule.likelihood.tail or 0.0)
