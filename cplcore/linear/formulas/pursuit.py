"""Proposals for one column: orthogonal least squares, a term at a time, on a batch of rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cplcore.arrays import Floats, Mask
from cplcore.linear.formulas.fitting import Fit, joined, least_squares, robust
from cplcore.linear.formulas.library import Growth, Offer, curves
from cplcore.linear.formulas.sheet import Rows, Sheet, Walk
from cplcore.linear.formulas.terms import CONSTANT, Term
from cplcore.rules.expressions import Column, Expression

BATCH = 160  # rows
_MISFITS = 40  # of them, at most, when a formula is being mended
FEWEST = 6  # rows for any fit
_LONGEST_SUM, _LONGEST = 40, 8  # terms
# A term's cost is set against what it explains of this many rows, so that plain terms go first.
_WEIGHED = 40
# The share of what is left that a term must explain. Each of 24 equal parts explains 4% of a sum.
# And a term that mends a formula must explain a good part of its misfits.
_PART, _GROWN, _MENDS = 0.04, 0.15, 0.3
_PAIR = 1e-4  # the share of the left side's squares that two terms may leave
_IDLE = 0.03  # a term goes again once it explains less than this share
# Shares of the left side's spread: a fit is exact, close enough to be settled, or on its way. One
# that is no plain sum must be on its way after this many terms.
_EXACT, _CLOSE, _ON_ITS_WAY, _FIRST_TERMS = 1e-11, 0.1, 0.3, 2
# A cap or a floor is this many times as common as a usual value, among this many values, and has
# at most this share of the rows beyond it.
_PILED, _VALUES, _BEYOND = 4, 8, 0.03

Option = tuple[float, float, Term]
"""The share of a fit's squares that a term would explain, its cost, and the term."""


@dataclass(frozen=True)
class Quest:
    """The search for a formula for `left` in `inputs`, of which some are read along a `walk`."""

    sheet: Sheet
    left: Column
    inputs: Sequence[Expression]
    keys: Sequence[Column] = ()
    walk: Walk | None = None
    misfits: Mask | None = None
    """Rows that break the formula so far, of which the batch should have its fill."""
    may_be_bounded: bool = True

    @cached_property
    def rows(self) -> Rows:
        """A batch on which the left side is known, and not at a cap or a floor."""
        sheet, cell = self.sheet, self.sheet.cell(self.left)
        usable = ~np.isnan(cell.values) & ~(at_bounds(self.left, sheet) & self.may_be_bounded)
        if self.walk:
            usable &= sheet.neighbours(self.walk) >= 0
        # Or the rows at its usual value would pass for the rule, and the others for misfits.
        usual = usable & (cell.values == cell.median) & (self.misfits is None)
        others = np.count_nonzero(usable & ~usual)
        positions = np.flatnonzero(usable & ~(usual & (usual.cumsum() > min(others, BATCH / 2))))
        if self.misfits is not None:
            broken = self.misfits[positions]
            some = min(_MISFITS, np.count_nonzero(~broken) // 3)
            positions = np.append(positions[broken][:some], positions[~broken])
        return sheet.rows.where(positions[:BATCH])

    @cached_property
    def plain(self) -> Offer:
        return Offer.of(self.inputs, self.rows)

    @cached_property
    def curves(self) -> Offer:
        return curves(self.inputs, self.rows)

    def growth(self, multiplies: bool = True, bends: bool = True, tables: bool = True) -> Growth:
        keys = [key for key in self.keys if 2 * len(self.sheet.levels[key]) <= len(self.rows)]
        return Growth(self.plain, keys * tables, self.rows, multiplies, bends)

    def sum(self) -> Fit | None:
        """A sum of the inputs as they are.

        One term at a time can miss the shortest, as the difference of two like columns is, so every
        pair is tried too.
        """
        y, options = self.rows(self.left), _among(self.plain)
        fit = self._pursued(y, options, is_long=True)
        if (fit and len(fit.terms) <= 3) or len(self.inputs) < 2 or len(y) < FEWEST:
            return fit
        weights = fit.weights if fit else self.sheet.weights[self.rows.positions]
        share, pair = self.plain.best_pair(y, weights)
        if share > _PAIR:
            return fit
        short = self._pursued(y, options, [CONSTANT, *pair], is_long=True)
        return short if short and (not fit or len(short.terms) < len(fit.terms)) else fit

    def curved_sum(self) -> Fit | None:
        """A sum of the inputs, their logarithms and their changes."""
        return self._pursued(self.rows(self.left), _among(self.curves))

    def power_law(self) -> Fit | None:
        """The left side's logarithm as a sum of the inputs' logarithms."""
        logs = Offer(np.abs(self.plain.values), self.plain.costs, self.plain.term).mapped("log")
        return self._pursued(np.log(np.abs(self.rows(self.left))), _among(logs), patience=1)

    def grown(self, growth: Growth, terms: Sequence[Term] = (CONSTANT,)) -> Fit | None:
        def options(fit: Fit) -> list[Option]:
            offers = (offer for offer in growth.offers(fit) if len(offer.costs))
            return [*(_best(fit, offer) for offer in offers), *growth.by_category(fit)]

        return self._pursued(self.rows(self.left), options, terms, patience=1)

    def _pursued(
        self,
        y: Floats,
        options: Callable[[Fit], Iterable[Option]],
        terms: Sequence[Term] = (CONSTANT,),
        *,
        is_long: bool = False,
        patience: int = 0,
    ) -> Fit | None:
        """Add the best term for as long as one pays. None unless the fit has come close."""
        rows, known = self.rows, np.isfinite(y)
        if np.count_nonzero(known) < FEWEST or not self.inputs:
            return None
        y, prior = np.where(known, y, y[known][0]), self.sheet.weights[rows.positions] * known
        fit = robust(least_squares(rows, y, terms, prior), prior, 1 if len(terms) == 1 else 5)
        size, least = (
            np.abs(y - np.average(y, weights=prior)) @ prior / prior.sum(),
            _PART if is_long else _GROWN,
        )
        least = least if self.misfits is None else _MENDS
        doubtful = int(self.misfits is not None)
        for step in range(min(_LONGEST_SUM if is_long else _LONGEST, len(rows) // 3)):
            is_lost = fit.scale > _ON_ITS_WAY * size
            if np.abs(fit.residuals * prior).max() <= _EXACT * size or (
                is_lost and not is_long and step >= _FIRST_TERMS + patience
            ):
                break
            offered, spare = list(options(fit)), len(rows) - len(fit.numbers)
            paying = [o for o in offered if o[0] >= least and _nats(o[0], spare) > o[1]]
            gain, _, term = max(paying or offered, key=lambda o: _nats(o[0], _WEIGHED) - o[1])
            # One term that does not pay may yet open the way, where the fit is close already.
            doubtful += not paying
            if doubtful > max(not is_lost, self.misfits is not None) or not gain >= least / 2:
                break
            fit = fit.with_terms(joined(fit.terms, term))
            fit = _without_idle(robust(fit, prior, 1 + (fit.scale < _ON_ITS_WAY * size)))
        return robust(fit, prior) if fit.scale < _CLOSE * size else None


def at_bounds(left: Column, sheet: Sheet) -> Mask:
    """The rows at a smallest or largest value that is far more common than the others."""
    cell = sheet.cell(left)
    values, count = cell.values, np.count_nonzero(cell.repeats)
    piled = values[cell.repeats > max(_PILED * count / cell.distinct, 2)]
    found = np.zeros(len(values), dtype=bool)
    if cell.distinct > _VALUES and len(piled):
        for bound, beyond in ((piled.min(), np.less), (piled.max(), np.greater)):
            if np.count_nonzero(beyond(values, bound)) <= _BEYOND * count:
                found |= values == bound
    return found


def _among(offer: Offer) -> Callable[[Fit], list[Option]]:
    return lambda fit: [_best(fit, offer)]


def _best(fit: Fit, offer: Offer) -> Option:
    gains = offer.gains(fit)
    best = int(np.argmax(_nats(gains, _WEIGHED) - offer.costs))
    return float(gains[best]), float(offer.costs[best]), offer.term(best)


def _nats(gain: Floats | float, rows: int) -> Floats:
    """What explaining that share saves on so many rows. Past a point, all terms are as good."""
    return -rows / 2 * np.log(np.maximum(1 - gain, 1e-6))


def _without_idle(fit: Fit) -> Fit:
    while len(fit.terms) > 2:
        worth = np.where([term == CONSTANT for term in fit.terms], np.inf, fit.worth())
        if worth.min() > _IDLE * fit.squares:
            break
        fit = fit.without(int(worth.argmin()))
    return fit
