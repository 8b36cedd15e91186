"""The score of a regression: the nats that state it, and then its residuals.

Terms are chosen under Student's t, which is quick to fit and minds a wild row little. The
coefficients that are reported come later, from the CPL criterion.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.linear.formulas.score import OTHER_SIGN, SIGNS
from cplcore.linear.relations.terms import KNOTTED, Shape, Term

FREEDOM = 5.0
_RIDGE = 1e-9  # of the diagonal: one term may be a sum of others
# Nats for a shape's signs, as in a formula. Each is also that much harder to read.
_SHAPE_COSTS = {"plain": 0.0, "is": 0.0, "log": SIGNS["log"]}
_KNOT, _PRODUCT = OTHER_SIGN + SIGNS["-"], OTHER_SIGN + SIGNS["*"]
# On a long table every term pays its way. So a term must also lower the error by a share, the
# `charge`, and by these parts of that for each nat of its shape, and for each further number.
_PER_NAT, _PER_NUMBER, _PER_LABEL = 0.35, 0.12, 0.4


@dataclass(frozen=True, eq=False)
class Fit:
    terms: tuple[Term, ...]
    design: Floats
    """A row for the constant, and for each other number."""
    residuals: Floats
    scale: float
    length: float
    """Nats for the terms and the residuals, with the charge for reading."""

    @cached_property
    def weights(self) -> Floats:
        return _weights(self.residuals**2, self.scale)


@dataclass(eq=False)
class Regression:
    """Fits `y` on some rows of a sample. A gap in a term counts as the term's mean."""

    y: Floats
    rows: Ints
    finest: float
    """The scale of noise that rounding alone leaves."""
    choices: int
    """The number of columns that a term is chosen from."""
    charge: float
    detail: float
    """Errors below this share of `y`'s own scale are hardly worth a reader's while."""
    is_log: bool = False
    _blocks: dict[Term, Floats] = field(default_factory=dict, init=False)
    _costs: dict[Term, tuple[float, float]] = field(default_factory=dict, init=False)
    _fits: dict[frozenset[Term], Fit] = field(default_factory=dict, init=False)

    @cached_property
    def _centred(self) -> Floats:
        return self.y - np.median(self.y)

    @cached_property
    def empty(self) -> Fit:
        return self.fit((), _weights(self._centred**2, noise_scale(self._centred, self.finest)))

    def fit(self, terms: Sequence[Term], weights: Floats) -> Fit:
        """By reweighted least squares, from the `weights` of a similar fit."""
        key, y, count = frozenset(terms), self._centred, len(self.y)
        if key in self._fits:
            return self._fits[key]
        design = np.concatenate([np.ones((1, count)), *map(self.block, terms)])
        for _ in range(2):
            weighted = design * weights
            residuals = y - solve(weighted @ design.T, weighted @ y) @ design
            scale = noise_scale(residuals, self.finest)
            weights = _weights(residuals**2, scale)
        # With few rows to a number, the residuals flatter the fit (as in the corrected AIC).
        spare = count - len(design) - 2
        flattery = len(design) ** 2 / spare if spare > len(design) else math.inf
        detail = self.detail * (self.empty.scale if terms else scale)
        length = surprise(residuals, scale).sum() + flattery + sum(map(self.price, terms))
        length += count / 2 * math.log1p((detail / scale) ** 2)
        self._fits[key] = Fit(tuple(terms), design, residuals, scale, float(length))
        return self._fits[key]

    def block(self, term: Term) -> Floats:
        """Its rows of the design."""
        if term not in self._blocks:
            if term.factor is None:
                assert term.shape is not None
                block = standardised(term.shape.values(self.rows)[None])
            else:
                block = term.factor.dummies(self.rows)
                block = (
                    block * _near_zero(term.shape.values(self.rows)) if term.shape else block[1:]
                )
            self._blocks[term] = block
        return self._blocks[term]

    def wording(self, term: Term) -> float:
        """Nats to state it, with its numbers to the precision that the rows give them."""
        return self._cost(term)[0]

    def price(self, term: Term) -> float:
        """`wording`, and the charge for reading it."""
        return sum(self._cost(term))

    def _cost(self, term: Term) -> tuple[float, float]:
        if term not in self._costs:
            count, factor = len(self.y), term.factor
            hardness = _hardness(term.shape) if term.shape else 0.0
            naming, numbers, per_number = math.log(self.choices), 1, _PER_NUMBER
            if self.is_log and term.shape and term.shape.kind in ("log", "plain"):
                # A power law is plainer than growth at a fixed rate.
                hardness += _SHAPE_COSTS["log"] * (-1 if term.shape.kind == "log" else 0.5)
            if factor:
                assert factor.codes is not None
                numbers = len(np.unique(factor.codes[self.rows])) - (not term.shape)
                hardness += SIGNS["*"] * bool(term.shape)
                if factor.values is not None:  # a list says less of a measure than a curve does
                    hardness, per_number = hardness + OTHER_SIGN, _PER_LABEL
            naming += sum(math.log((1 + each.cost) / 2) for each in term.variables)
            # Each category's number rests on its own rows only.
            digits = numbers * math.log(max(count / max(numbers, 1) ** 1.3, 7)) / 2
            reading = 1 + _PER_NAT * hardness + per_number * (numbers - 1)
            self._costs[term] = naming + hardness + digits, self.charge * count * reading
        return self._costs[term]


def _near_zero(values: Floats) -> Floats:
    """Without an offset that would drown their variation. Their slopes have levels beside them."""
    values = filled(values)
    return values - values.mean() if abs(values.mean()) > 10 * np.ptp(values) else values


def _hardness(shape: Shape) -> float:
    own = _KNOT if shape.kind in KNOTTED else _SHAPE_COSTS.get(shape.kind, OTHER_SIGN)
    return own + (_PRODUCT + _hardness(shape.times) if shape.times else 0.0)


def solve(gram: Floats, right: Floats) -> Floats:
    steady = gram.copy()
    steady.flat[:: len(gram) + 1] = gram.diagonal() * (1 + _RIDGE) + 1e-200
    return np.asarray(np.linalg.solve(steady, right), dtype=np.float64)


def pseudoinverse(design: Floats) -> Floats:
    """Times `y`, it gives the least-squares numbers. Slower than `solve`, but exact far from 0."""
    sizes = np.abs(design).max(axis=1, keepdims=True)
    sizes[sizes == 0] = 1  # a term with no row here, as a category that lies wholly on a floor
    return np.asarray(np.linalg.pinv((design / sizes).T, 1e-13) / sizes, dtype=np.float64)


def filled(values: Floats) -> Floats:
    """With the mean of each row in its gaps."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    known = np.maximum((~gaps).sum(axis=-1, keepdims=True), 1)
    return np.where(gaps, np.nansum(values, axis=-1, keepdims=True) / known, values)


def standardised(values: Floats) -> Floats:
    """Each row `filled`, centred and of length 1; or 0 if it does not vary."""
    values = filled(values)
    values = values / (np.abs(values).max(axis=1, keepdims=True) + 1e-300)
    values -= values.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))[:, None]
    return values * ((lengths > 1e-12) / (lengths + 1e-300))


def noise_scale(residuals: Floats, finest: float) -> float:
    """The likeliest scale of Student's t, and at least `finest`."""
    squares, scale = residuals**2, max(float(np.abs(residuals).sum()) / len(residuals), finest)
    for _ in range(3):
        weights = _weights(squares, scale)
        scale = max(math.sqrt(weights @ squares / weights.sum()), finest)
    return scale


def surprise(residuals: Floats, scale: float) -> Floats:
    """Minus the logarithm of each residual's density."""
    peak = math.lgamma((FREEDOM + 1) / 2) - math.lgamma(FREEDOM / 2)
    width = scale * math.sqrt(FREEDOM)
    tails = (FREEDOM + 1) / 2 * np.log1p((residuals / width) ** 2)
    return tails + (math.log(width * math.sqrt(math.pi)) - peak)


def _weights(squares: Floats, scale: float) -> Floats:
    return 1 / (1 + squares * (1 / (FREEDOM * scale**2)))
