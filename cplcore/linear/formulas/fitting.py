"""Least squares on terms: weighted, with knots that move, and with misfits that lose their say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from cplcore.arrays import Floats, Ints
from cplcore.linear.formulas.sheet import Rows
from cplcore.linear.formulas.terms import Knot, Term

_RANK = 1e-11  # singular values this far below the largest are arithmetic's
_ARITHMETIC = 1e-14  # of the terms: what solving for the numbers leaves
# The noise's scale is read at this share of the rows, so the others may be anything.
USUAL = 0.7
# Misfits keep this much of a say however exact the rest, or no term could be found among them.
_LEAST_SCALE = 1e-5


@dataclass(frozen=True, eq=False)
class Fit:
    """`y` as a sum of `terms`. A term has one number, or one for each level of its key."""

    rows: Rows
    y: Floats
    terms: tuple[Term, ...]
    weights: Floats
    """What each row's residual is multiplied by."""
    numbers: Floats
    owner: Ints
    """The term that each number belongs to."""
    design: Floats
    basis: Floats
    """Orthonormal columns that span the weighted design."""
    root: Floats
    """`root @ root.T` is the covariance of the numbers, for weighted residuals of size 1."""

    @cached_property
    def residuals(self) -> Floats:
        return self.y - self.design @ self.numbers

    @cached_property
    def squares(self) -> float:
        return float(np.sum((self.weights * self.residuals) ** 2))

    @cached_property
    def variance(self) -> float:
        """Of the weighted residuals, and no less than arithmetic leaves."""
        sizes = (np.abs(self.design) @ np.abs(self.numbers)) * self.weights
        spare = max(len(self.rows) - self.basis.shape[1], 1)
        return self.squares / spare + float(np.mean((_ARITHMETIC * sizes) ** 2))

    @cached_property
    def scale(self) -> float:
        """The size of a usual residual."""
        return quantile(np.abs(self.residuals), USUAL)

    @cached_property
    def directions(self) -> Floats:
        """Unweighted terms times this give their parts along the basis, and along the residuals."""
        return np.column_stack([self.basis, self.residuals * self.weights]) * self.weights[:, None]

    def numbers_of(self, term: int) -> Floats:
        return self.numbers[self.owner == term]

    def worth(self) -> Floats:
        """For each term, how much the weighted squares would grow without it."""
        found = np.bincount(self.owner, self.numbers**2 / ((self.root**2).sum(axis=1) + 1e-300))
        for k, term in enumerate(self.terms):
            if term.key is not None:
                own = self.owner == k
                found[k] = np.sum(np.linalg.lstsq(self.root[own], self.numbers[own])[0] ** 2)
        return found.astype(np.float64)

    def on(self, rows: Rows, y: Floats) -> Floats:
        """The residuals of other rows."""
        blocks = [_block(term, rows) for term in self.terms]
        return y - self.numbers @ np.concatenate(blocks)

    def with_terms(self, terms: Sequence[Term]) -> "Fit":
        return least_squares(self.rows, self.y, terms, self.weights)

    def without(self, term: int) -> "Fit":
        return self.with_terms(self.terms[:term] + self.terms[term + 1 :])

    def with_knots_moved(self) -> "Fit":
        """For as long as that keeps halving the squares."""
        moved = self._moved_once()
        return moved.with_knots_moved() if moved.squares < self.squares / 2 else moved

    def _moved_once(self) -> "Fit":
        """One Gauss-Newton step for the bends, and the best place for each step."""
        terms = list(self.terms)
        if bent := [k for k, term in enumerate(terms) if is_bend(term)]:
            design = np.column_stack([self.design, *map(self.knot_slope, bent)])
            moves = solved(design, self.y, self.weights)[0][-len(bent) :]
            for k, move in zip(bent, moves, strict=True):
                terms[k] = terms[k].bent(self.knot(k).at + move)
        for k, term in enumerate(terms):
            if term.knot and not is_bend(term) and term.key is None:
                terms[k] = term.bent(self._best_step(k))
        if terms == list(self.terms):
            return self
        moved = self.with_terms(terms)
        return moved if moved.squares <= self.squares else self

    def knot(self, k: int) -> Knot:
        knot = self.terms[k].knot
        assert knot
        return knot

    def knot_slope(self, k: int) -> Floats:
        """The derivative of the fitted values in a term's knot."""
        term, numbers = self.terms[k], self.numbers_of(k)
        number = numbers[0] if term.key is None else numbers[self.rows.codes(term.key)]
        return number * Term(term.factors).values(self.rows) * self.knot(k).slope(self.rows)

    def _best_step(self, k: int) -> float:
        knot = self.knot(k)
        axis = self.rows(knot.axis)
        rise = self.numbers_of(k)[0] * Term(self.terms[k].factors).values(self.rows)
        rest = self.residuals + rise * (axis >= knot.at)
        order = np.argsort(-axis)
        saved = np.cumsum((self.weights**2 * (rest**2 - (rest - rise) ** 2))[order])
        saved[:-1][np.diff(axis[order]) == 0] = -np.inf
        at = axis[order][saved.argmax()]
        return knot.at if np.isnan(at) else float(at)


def least_squares(rows: Rows, y: Floats, terms: Sequence[Term], weights: Floats) -> Fit:
    blocks = [_block(term, rows) for term in terms]
    owner = np.repeat(np.arange(len(terms)), [len(block) for block in blocks])
    design = np.concatenate(blocks).T
    numbers, basis, root = solved(design, y, weights)
    return Fit(rows, y, tuple(terms), weights, numbers, owner, design, basis, root)


def robust(fit: Fit, prior: Floats, turns: int = 2) -> Fit:
    """Refitted with Cauchy weights, under which a fit to exact rows converges quadratically."""
    for _ in range(turns):
        distance = np.abs(fit.residuals * prior)
        scale = max(1.5 * quantile(distance, USUAL), _LEAST_SCALE * quantile(distance, 0.98))
        weights = prior / np.sqrt(1 + (distance / (scale or 1.0)) ** 2)
        numbers, basis, root = solved(fit.design, fit.y, weights)
        fit = replace(fit, weights=weights, numbers=numbers, basis=basis, root=root)
        if any(term.knot for term in fit.terms):
            fit = fit.with_knots_moved()
    return fit


def solved(design: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The numbers, basis and root of a `Fit`. Columns that add nothing get the least numbers."""
    weighted = design * weights[:, None]
    norms = np.sqrt(np.einsum("ij,ij->j", weighted, weighted))
    norms[norms == 0] = np.inf
    # LAPACK directly, since NumPy's checks take as long as these small problems do.
    basis, sizes, turn, _ = lapack.dgesdd(weighted / norms, full_matrices=False)
    rank = np.count_nonzero(sizes > _RANK)
    basis, root = basis[:, :rank], turn[:rank].T / sizes[:rank] / norms[:, None]
    return root @ ((y * weights) @ basis), basis, root


def is_bend(term: Term) -> bool:
    """Whether it has a knot that can be fitted by its slope, as a step cannot."""
    return term.knot is not None and term.knot.shape != "step"


def joined(terms: Sequence[Term], new: Term) -> list[Term]:
    """With a new term, in the place of the one that it gives a number for each category."""
    return [*(term for term in terms if new.key is None or term != replace(new, key=None)), new]


def quantile(values: Floats, share: float) -> float:
    """At a fraction of the cost of `np.quantile`."""
    place = int(share * (len(values) - 1))
    return float(np.partition(values, place)[place])


def _block(term: Term, rows: Rows) -> Floats:
    values = term.values(rows)
    if term.key is None:
        return values[None]
    return values * (rows.codes(term.key) == np.arange(len(rows.sheet.levels[term.key]))[:, None])
