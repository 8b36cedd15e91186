"""The terms that are offered to a fit. Most are grown from those that it has already."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cplcore.arrays import Floats
from cplcore.linear.formulas.fitting import Fit, quantile
from cplcore.linear.formulas.score import DIGIT, column_cost, cost
from cplcore.linear.formulas.sheet import Rows, cells_of
from cplcore.linear.formulas.terms import CONSTANT, Knot, Term
from cplcore.rules.expressions import NAMES, Column, DatePart, Expression, Shifted, call
from cplcore.rules.functions import FUNCTIONS

_KNOTS = np.linspace(0.06, 0.94, 9)  # the quantiles at which a knot starts
_UNITS = (1, 5, 10, 15, 50, 60, 100, 1000)  # that may be charged for once they are started
_FEWEST_ACTIVE, _ACTIVE = 3, 6  # cells from which terms are grown
# A table of numbers by category must explain this share of what is left, and more if it is long.
_TABLE_GAIN, _MOST_TABLES = 0.3, 2
_NEW = 1e-12  # the least share of a term's squares that must lie outside a fit's span


@dataclass(frozen=True)
class Offer:
    """Terms by their values on some rows, since few of them are ever built."""

    values: Floats
    """A row for each term, with 0 for a gap."""
    costs: Floats
    term: Callable[[int], Term]

    @classmethod
    def of(cls, expressions: Sequence[Expression], rows: Rows) -> "Offer":
        values = np.array([rows(each) for each in expressions]).reshape(len(expressions), len(rows))
        values[np.isnan(values)] = 0
        known = rows.sheet.wordings
        known.update((each, cost(each, rows.sheet)) for each in expressions if each not in known)
        costs = np.array([known[each] for each in expressions])
        return cls(values, costs, lambda k: Term.of(expressions[k]))

    @classmethod
    def of_terms(cls, terms: Sequence[Term], rows: Rows) -> "Offer":
        plain = cls.of([term.expression for term in terms], rows)
        return cls(plain.values, plain.costs, terms.__getitem__)

    def __add__(self, other: "Offer") -> "Offer":
        """The terms of both."""
        count = len(self.costs)
        return Offer(
            np.concatenate([self.values, other.values]),
            np.concatenate([self.costs, other.costs]),
            lambda k: self.term(k) if k < count else other.term(k - count),
        )

    def __mul__(self, other: "Offer") -> "Offer":
        """Each term of one times each of the other."""
        values, count = self.values[:, None] * other.values, len(other.costs)
        return Offer(
            values.reshape(-1, values.shape[2]),
            np.add.outer(self.costs, other.costs).ravel() + 1,
            lambda k: self.term(k // count) * other.term(k % count),
        )

    def inverse(self) -> "Offer":
        return Offer(_finite(1 / self.values), self.costs + 0.2, lambda k: self.term(k).inverse())

    def mapped(self, function: str, plus: float = 0) -> "Offer":
        """The function of each term, `plus` a number."""
        return Offer(
            _finite(FUNCTIONS[function].compute(self.values + plus)),
            self.costs + 1.5 + 2 * plus + (function != "log"),
            lambda k: Term.of(call(function, self.term(k).expression + plus)),
        )

    def gains(self, fit: Fit) -> Floats:
        """The share of the fit's weighted squares that each term would explain."""
        along, size = self.values @ fit.directions, self._squares @ fit.weights**2
        new = size - np.einsum("ij,ij->i", along[:, :-1], along[:, :-1])
        found = along[:, -1] ** 2 / new / fit.squares
        return np.where((new > _NEW * size) & (found < 1.01), found, 0.0)

    def best_pair(self, y: Floats, weights: Floats) -> tuple[float, list[Term]]:
        """The two terms that leave the least share of the squares of `y`, with that share."""
        z = np.vstack([y, self.values])
        z = (z - (z @ weights**2)[:, None] / (weights @ weights)) * weights
        z /= np.linalg.norm(z, axis=1, keepdims=True)
        own, mutual = z[1:] @ z[0], z[1:] @ z[1:].T
        apart = 1 - mutual**2
        left = 1 - (own**2 + own[:, None] ** 2 - 2 * mutual * np.outer(own, own)) / apart
        best = np.unravel_index(np.where(apart > 1e-9, left, np.inf).argmin(), left.shape)
        return float(left[best]) if apart[best] > 1e-9 else 1.0, [self.term(int(k)) for k in best]

    @cached_property
    def _squares(self) -> Floats:
        return self.values**2


def curves(cells: Sequence[Expression], rows: Rows) -> Offer:
    """The cells, their logarithms, and each column's change from a neighbouring row.

    The two parts of a change are no use one at a time. The logarithm of 1 more suits a count.
    """
    plain = Offer.of(cells, rows)
    offer = plain + plain.mapped("log") + plain.mapped("log", 1) + plain.mapped("log10")
    beside = [cell for cell in cells if isinstance(cell, Shifted) and cell.value in cells]
    if not beside:
        return offer
    here, there = np.array([[rows(cell.value), rows(cell)] for cell in beside]).swapaxes(0, 1)
    ratios = np.concatenate([here / there, there / here])
    costs = np.array([2 * cost(cell, rows.sheet) for cell in beside])

    def ratio(k: int) -> Term:
        cell = beside[k % len(beside)]
        term = Term.of(cell.value) * Term.of(cell, -1)
        return term if k < len(beside) else term.inverse()

    def change(k: int) -> Term:
        return Term.of(beside[k].value - beside[k])

    growth = Offer(_finite(ratios), np.tile(costs, 2), ratio)
    return offer + Offer(_finite(here - there), costs, change) + growth + growth.mapped("log")


@dataclass(frozen=True)
class Growth:
    """Offers products, bends and rates by category of the cells and terms that a fit uses."""

    plain: Offer
    keys: Sequence[Column]
    rows: Rows
    multiplies: bool = True
    bends: bool = True

    def offers(self, fit: Fit) -> Iterator[Offer]:
        terms = [Term(t.factors, t.knot) for t in fit.terms if not t.is_constant]
        used = [cell for term in terms for cell in cells_of(term.expression)]
        cells = list(dict.fromkeys([*used, *self._suspects(fit)]))
        cells = sorted(
            cells[: min(max(len({*used}) + 1, _FEWEST_ACTIVE), _ACTIVE)], key=self.rows.sheet.place
        )
        seeds = list(dict.fromkeys([*map(Term.of, cells), *terms]))
        own = Offer.of_terms(seeds, self.rows)
        yield self._factors if self.multiplies else self.plain
        if self.multiplies:
            yield own * (self._factors + own)
            yield Offer.of(cells, self.rows) * self._divisors(cells)
        if self.bends:
            axes = [seed.expression for seed in seeds if not seed.knot]
            bends = self._knots(axes) + self._pairs(axes) + self._wholes(cells)
            active = Offer.of(cells, self.rows)
            yield bends + active.mapped("log") + active.mapped("sqrt")
            if self.multiplies:
                yield bends * Offer.of(axes, self.rows)

    def by_category(self, fit: Fit) -> Iterator[tuple[float, float, Term]]:
        """For each key, the best term to have a number for each level, with its gain and cost."""
        if not self.keys or sum(term.key is not None for term in fit.terms) >= _MOST_TABLES:
            return
        rows = self.rows
        own = dict.fromkeys([CONSTANT, *(term for term in fit.terms if term.key is None)])
        offer = Offer.of_terms(list(own), rows) + self.plain
        weighted, (members, starts) = offer.values * fit.weights, self._members
        pull = (weighted * (fit.residuals * fit.weights)) @ members
        gains = np.add.reduceat(pull**2 / (weighted**2 @ members + 1e-300), starts, axis=1)
        gains /= fit.squares
        for j, key in enumerate(self.keys):
            best, levels = int(np.argmax(gains[:, j] - 1e-3 * offer.costs)), rows.sheet.levels[key]
            # Each level's number explains a row's worth by luck.
            gain = 1 - (1 - gains[best, j]) / (1 - len(levels) / len(rows))
            price = offer.costs[best] + column_cost(rows.sheet) + 4 + 0.3 * len(levels)
            if gain > _TABLE_GAIN + len(levels) / len(rows):
                yield gain, price, offer.term(best) * Term(key=key)

    def _suspects(self, fit: Fit) -> list[Expression]:
        """The cells that go most with the residuals or with their size, as a factor does."""
        size = np.abs(fit.residuals)
        size = np.minimum(size, quantile(size, 0.9))
        closeness = np.abs(self._standard @ (size - size.mean())) / (size.std() * len(size))
        closeness = np.nan_to_num(closeness**2) + self.plain.gains(fit)
        return [self.plain.term(k).expression for k in np.argsort(-closeness)[:_ACTIVE].tolist()]

    @cached_property
    def _standard(self) -> Floats:
        values = self.plain.values - self.plain.values.mean(axis=1, keepdims=True)
        return _finite(values / values.std(axis=1, keepdims=True))

    @cached_property
    def _factors(self) -> Offer:
        return self.plain + self.plain.inverse()

    @cached_property
    def _members(self) -> tuple[Floats, list[int]]:
        """A column for each level of each key, and where each key's columns start."""
        sizes = [len(self.rows.sheet.levels[key]) for key in self.keys]
        members = [
            self.rows.codes(key)[:, None] == np.arange(size)
            for key, size in zip(self.keys, sizes, strict=True)
        ]
        return np.hstack(members) * 1.0, np.cumsum([0, *sizes[:-1]]).tolist()

    def _knots(self, axes: Sequence[Expression]) -> Offer:
        """Hinges and steps along each axis. Months and weekdays go round, and have none."""
        axes = [axis for axis in axes if not (isinstance(axis, DatePart) and axis.part in NAMES)]
        own = Offer.of(axes, self.rows)
        knots = np.sort(own.values, axis=1)[:, (_KNOTS * len(self.rows)).astype(np.int64)]
        past = own.values[:, None] - knots[:, :, None]
        costs = np.repeat(own.costs + 3 * DIGIT, len(_KNOTS))

        def term(k: int) -> Term:
            is_step, axis, place = np.unravel_index(k, (2, *knots.shape))
            at = float(knots[axis, place])
            return Term(knot=Knot("step" if is_step else "hinge", axes[int(axis)], at))

        both = np.concatenate([np.maximum(past, 0), past >= 0]).reshape(-1, len(self.rows))
        return Offer(both, np.append(costs, costs + 2), term)

    def _pairs(self, axes: Sequence[Expression]) -> Offer:
        """The larger and the smaller of two terms, and their distance, if they ever cross."""
        own = Offer.of(axes, self.rows)
        crossings = (own.values[:, None] > own.values).sum(axis=2)
        a, b = np.nonzero(np.triu(np.minimum(crossings, crossings.T) > 2))
        x, y = own.values[a], own.values[b]
        values = [
            np.maximum(x, y),
            np.minimum(x, y),
            np.abs(x - y),
            (x - y).clip(0),
            (y - x).clip(0),
        ]

        def term(k: int) -> Term:
            x, y = axes[a[k % len(a)]], axes[b[k % len(a)]]
            calls = (
                ("max", x, y),
                ("min", x, y),
                ("abs", x - y),
                ("max", x - y, 0),
                ("max", y - x, 0),
            )
            return Term.of(call(*calls[k // len(a)]))

        costs = np.add.outer([2.5, 2.5, 4, 4, 4], own.costs[a] + own.costs[b]).ravel()
        return Offer(np.concatenate(values), costs, term)

    def _divisors(self, cells: Sequence[Expression]) -> Offer:
        """1 over the sum and over the difference of two cells, and over 1 more than a cell."""
        a, b = np.triu_indices(len(cells), 1)
        own = Offer.of(cells, self.rows)
        values = [own.values[a] + own.values[b], own.values[a] - own.values[b], own.values + 1]

        def term(k: int) -> Term:
            if k >= 2 * len(a):
                return Term.of(cells[k - 2 * len(a)] + 1)
            one, other = cells[a[k % len(a)]], cells[b[k % len(a)]]
            return Term.of(one + other if k < len(a) else one - other)

        costs = [own.costs[a] + own.costs[b]] * 2 + [own.costs + DIGIT]
        return Offer(np.concatenate(values), np.concatenate(costs) + 1, term).inverse()

    def _wholes(self, cells: Sequence[Expression]) -> Offer:
        """The whole units in each cell, and those that are started."""
        own = Offer.of(cells, self.rows)
        counts = np.ptp(own.values, axis=1)[:, None] / _UNITS
        cell, unit = np.nonzero((counts > 3) & (counts < 300))
        units = np.array(_UNITS)[unit]
        scaled = Offer(
            own.values[cell] / units[:, None],
            own.costs[cell] + DIGIT,
            lambda k: Term.of(cells[cell[k]] / float(units[k])),
        )
        return scaled.mapped("ceil") + scaled.mapped("floor")


def _finite(values: Floats) -> Floats:
    values[~np.isfinite(values)] = 0
    return values
