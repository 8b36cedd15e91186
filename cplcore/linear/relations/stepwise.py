"""Choosing a regression's terms: add, drop and swap them for as long as the score falls."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.linear.relations.fitting import Fit, Regression, solve, standardised
from cplcore.linear.relations.terms import (
    KNOTTED,
    Kind,
    Shape,
    Term,
    coarse,
    knots_of,
    shaped,
    shapes_of,
    square_of,
)
from cplcore.linear.relations.variables import Variable

Terms = tuple[Term, ...]

_TRIED = 3  # proposals that are fitted at each step
_HOPELESS = 0.5  # a proposal that promises a smaller share of its price is not fitted
_PER_COLUMN = 3  # terms: more would trace the noise
_PER_SLOPE = 4  # rows of each category, for a slope of its own
_NEAR_ZERO = 0.1  # of the largest value
_KNOTS_AT_ONCE = 16
_ROUNDER = 0.7  # nats that a knot may lose for having fewer digits
_FAMILIES = {"above": 1, "below": 1, "step": 2}  # of each, only the best shape is proposed
_FLIPPED: dict[Kind, Kind] = {"above": "below", "below": "above"}


class Library:
    """Every single term of some variables, on some rows."""

    def __init__(self, variables: Sequence[Variable], rows: Ints) -> None:
        shapes = [s for each in variables if each.values is not None for s in shapes_of(each, rows)]
        self.factors = [each for each in variables if each.codes is not None]
        self.terms = [*map(Term, shapes), *(Term(None, each) for each in self.factors)]
        blocks = [each.dummies(rows) for each in self.factors]
        self.dummies = dict(zip(self.factors, blocks, strict=True))
        values = [shape.values(rows)[None] for shape in shapes]
        self.matrix = standardised(np.concatenate([*values, *blocks]))
        sizes = np.array([1] * len(shapes) + [len(block) for block in blocks])
        self.starts = np.cumsum(sizes) - sizes
        self.shares = np.maximum(sizes - 1, 1) / sizes
        """Of a term's rows, the share that is free to vary."""


class Stepwise:
    def __init__(self, regression: Regression, library: Library, most: int) -> None:
        self.regression, self.library, self.most = regression, library, most
        self._prices = np.array([regression.price(term) for term in library.terms])

    def run(self) -> Fit:
        fit = self._grown(self.regression.empty)
        for _ in range(2):
            before, fit = fit, self._revised(fit)
            if fit is before:
                break
            fit = self._grown(fit)
        return fit

    def _grown(self, fit: Fit) -> Fit:
        for _ in range(2 * self.most):
            better = self._best(fit, self._proposals(fit, _TRIED))
            if better is fit:
                break
            fit = better
        return fit

    def _revised(self, fit: Fit) -> Fit:
        """With each term dropped, swapped for another or bent elsewhere, if that is better."""
        for term in fit.terms:
            if term not in fit.terms:
                continue
            rest = tuple(each for each in fit.terms if each != term)
            without = self.regression.fit(rest, fit.weights)
            options = [rest, *self._variants(term, rest, without)]
            if rest:
                options += self._proposals(without, 2)
            fit = self._best(fit, options)
        return fit

    def _best(self, fit: Fit, options: Iterable[Terms]) -> Fit:
        allowed = (terms for terms in options if self._is_allowed(terms))
        fits = [self.regression.fit(terms, fit.weights) for terms in allowed]
        return min([fit, *fits], key=lambda each: each.length)

    def _is_allowed(self, terms: Terms) -> bool:
        shapes = [term.shape for term in terms if term.shape]
        used = [shape.variable for shape in shapes]
        # A number is a label or a measure, and not both.
        labels = {term.factor for term in terms}
        return (
            len(terms) <= self.most
            and all(_has_levels(term, terms) for term in terms if term.shape and term.factor)
            and len({*terms}) == len(terms)
            and all(used.count(variable) <= _PER_COLUMN for variable in used)
            and labels.isdisjoint(v for s in shapes if s.kind != "is" for v in s.variables)
        )

    def _variants(self, term: Term, rest: Terms, without: Fit) -> Iterator[Terms]:
        shape = term.shape
        if shape is None and term.factor and term.factor.values is not None:
            line = Term(Shape(term.factor))
            yield (*rest, line)
            yield (*rest, line, Term(square_of(term.factor)))
        if shape is None or shape.times:
            return
        if term.factor:
            yield (*rest, Term(shape))
        if shape.kind in KNOTTED:
            yield (*rest, term._replace(shape=self._bent(shape, without)))
            if shape.kind != "step" and not term.factor:
                yield (*rest, Term(self._bent(shape._replace(kind="step"), without)))
        if shape.kind != "is" and (term.factor or shape.kind != "plain"):
            for each in self.library.terms:
                if each.shape and each.shape.variable is shape.variable:
                    smooth = ("plain", "log", "inverse") if term.factor else ("plain", "log")
                    if each.shape.kind in smooth:
                        yield (*rest, term._replace(shape=each.shape))
        # A line and a hinge may be one hinge that faces the other way.
        for other in rest if term.is_plain else ():
            if (
                (hinge := other.shape)
                and hinge.variable is shape.variable
                and hinge.kind in _FLIPPED
            ):
                flipped = hinge._replace(kind=_FLIPPED[hinge.kind])
                yield _swapped(rest, other, other._replace(shape=flipped))

    def _proposals(self, fit: Fit, count: int) -> Iterator[Terms]:
        """The additions that promise most by a score test, less their price."""
        library, pull = self.library, fit.weights * fit.residuals
        gram = fit.design @ fit.design.T
        pull = pull - solve(gram, fit.design @ pull) @ fit.design
        pull /= np.linalg.norm(pull) + 1e-300
        shares = _explained(library.matrix, fit.design, gram, pull)
        gains = self._nats(np.add.reduceat(shares, library.starts) * library.shares)
        offers: list[tuple[float, Term]] = []
        seen: set[object] = set()
        for place in np.argsort(self._prices - gains)[: 8 * count]:
            term = library.terms[place]
            family = (
                term.variables[0],
                not term.shape,
                term.shape and _FAMILIES.get(term.shape.kind, 0),
            )
            if gains[place] > _HOPELESS * self._prices[place] and family not in seen:
                seen.add(family)
                offers.append((gains[place] - self._prices[place], term))
        offers += self._interactions(fit, gram, pull)
        offers.sort(key=lambda offer: -offer[0])
        for _, term in offers[:count]:
            yield from self._with(fit, term)

    def _with(self, fit: Fit, term: Term) -> Iterator[Terms]:
        """The ways in which a term can join the others."""
        terms, shape = fit.terms, term.shape
        if shape and term.factor:
            is_indicator = shape.kind == "is"
            terms = _swapped(
                terms, Term(None, shape.variable) if is_indicator else Term(shape), term
            )
            yield terms
            if Term(None, term.factor) not in terms:
                yield (*terms, Term(None, term.factor))
            return
        if shape and shape.kind in KNOTTED and not shape.times:
            term = Term(self._bent(shape, fit))
        yield (*terms, term)
        for old in terms:
            if old.variables == term.variables:
                yield _swapped(terms, old, term)

    def _interactions(self, fit: Fit, gram: Floats, pull: Floats) -> Iterator[tuple[float, Term]]:
        """Slopes by category, and products, of the shapes that are in the fit."""
        regression = self.regression
        shapes = [t.shape for t in fit.terms if t.shape and not t.factor and not t.shape.times]
        levels = [term.factor for term in fit.terms if term.factor and not term.shape]
        flags = [Shape(each, "is", 1) for each in levels if len(each.levels) == 2]
        if not shapes + flags:
            return
        values = standardised(np.array([each.values(regression.rows) for each in shapes + flags]))
        for factor, dummies in self.library.dummies.items():
            counts = dummies.sum(axis=1)
            if counts.min() < _PER_SLOPE or (factor.values is not None and factor not in levels):
                continue
            means = values @ dummies.T / counts
            spread = values**2 @ dummies.T - means**2 * counts
            along = (values * pull) @ dummies.T - means * (dummies @ pull)
            gains = self._nats((along**2 / (spread + 1e-9)).sum(axis=1))
            for shape, gain in zip(shapes + flags, gains, strict=True):
                term = Term(shape, factor)
                if shape.variable is not factor and (shape in shapes or factor in levels):
                    price = regression.price(term) - regression.price(Term(shape))
                    if gain > _HOPELESS * price:
                        yield gain - price, term
        smooth = [shape for shape in shapes if shape.kind in ("plain", "log")]
        pairs = [(a, b) for a, b in combinations(smooth, 2) if a.variable is not b.variable]
        if products := [Term(a._replace(times=b)) for a, b in pairs]:
            matrix = np.concatenate([regression.block(term) for term in products])
            gains = self._nats(_explained(matrix, fit.design, gram, pull))
            for term, gain in zip(products, gains, strict=True):
                if gain > _HOPELESS * regression.price(term):
                    yield gain - regression.price(term), term

    def _bent(self, shape: Shape, without: Fit) -> Shape:
        """At the best knot: on a grid over its values, and then on a finer one near the best."""
        rows, variable = self.regression.rows, shape.variable
        assert variable.values is not None
        root = np.sqrt(without.weights)
        design, pull = without.design * root, without.residuals * root
        gram, knots = design @ design.T, np.unique(knots_of(variable, rows))
        x, pull = variable.values[rows], pull / (np.linalg.norm(pull) + 1e-300)

        def nats(tried: Floats) -> Floats:
            matrix = standardised(shaped(x, shape.kind, tried[:, None])) * root
            return self._nats(_explained(matrix, design, gram, pull))

        for _ in range(3):
            stride = len(knots) // _KNOTS_AT_ONCE + 1
            best = stride * int(np.argmax(nats(knots[::stride])))
            at, knots = knots[best], knots[max(best - stride, 0) : best + stride + 1]
            if stride == 1:
                break
        # The roundest number that does about as well.
        span = variable.distinct[-1] - variable.distinct[0]
        between = (at + variable.distinct[variable.distinct > at][0]) / 2
        units = np.minimum(span, max(abs(at), between - at) * 10) / 10 ** np.arange(0.5, 4)
        plain = np.array([coarse(near, unit) for unit in units for near in (at, between)])
        gains = nats(plain)
        return shape._replace(at=float(plain[np.argmax(gains >= gains.max() - _ROUNDER)]))

    def _nats(self, shares: Floats) -> Floats:
        """What it saves to explain these shares of the residuals' variance."""
        return -len(self.regression.y) / 2 * np.log1p(-np.minimum(shares, 0.999))


def _explained(matrix: Floats, design: Floats, gram: Floats, pull: Floats) -> Floats:
    """The share of `pull`, of length 1, that each row of `matrix` explains beside the design."""
    overlap = design @ matrix.T
    whole = np.einsum("ij,ij->i", matrix, matrix)
    own = whole - np.einsum("ij,ij->j", overlap, solve(gram, np.eye(len(gram))) @ overlap)
    return (matrix @ pull) ** 2 / np.maximum(own, 1e-300) * (own > 1e-6 * whole)


def _has_levels(slopes: Term, terms: Terms) -> bool:
    """Slopes by category need levels too, unless the lines may well fan out from a common point."""
    shape = slopes.shape
    assert shape is not None
    if Term(None, slopes.factor) in terms or shape.kind in KNOTTED:
        return True
    if shape.kind != "plain" or shape.times:
        return False
    low, high = shape.variable.distinct[[0, -1]]
    return bool(0 <= low < _NEAR_ZERO * high)


def _swapped(terms: Terms, old: Term, new: Term) -> Terms:
    return tuple(new if term == old else term for term in terms)
