"""The criterion Ψ (eq. 24), checked and handed to the basis exchange."""

from contextlib import nullcontext
from dataclasses import dataclass
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike

from cplcore.arrays import Floats, Ints, checked_weights
from cplcore.errors import InputError
from cplcore.solver.exchange import has_offset, nudges
from cplcore.solver.reduction import (
    NO_BASIS,
    Problem,
    Solution,
    perfect_fit,
    solve,
    solve_on,
    vertex_of,
)
from cplcore.threads import one_blas_thread

_THREADED_CELLS = 50_000  # on fewer, the BLAS keeps to one thread by itself
_NOT_FINITE = "X and delta must hold finite numbers, with no gaps."


@dataclass(frozen=True)
class Vertex:
    """A minimiser of Ψ."""

    w: Floats
    """One weight for each feature. A reduced feature's is exactly 0 (eq. 29)."""
    value: float
    """Ψ at `w`: a sum over the rows, not a mean."""
    basis: Ints
    """The n hyperplanes that meet at `w`: j ≥ 0 is row j, and -1-i is unit vector i."""


def minimize_cpl(
    X: ArrayLike,
    *,
    delta: ArrayLike = 1.0,
    prices: ArrayLike | None = None,
    lam: float = 0.0,
    feature_costs: ArrayLike | None = None,
    basis: ArrayLike | None = None,
) -> Vertex:
    """The exact minimiser of Ψ(w) = Σ pricesⱼ |deltaⱼ − Xⱼ·w| + lam Σ feature_costsᵢ |wᵢ|.

    `X` is m x n, and `delta` is a number or one for each row. Prices and costs default to ones and
    may be 0. `basis`, from an earlier result, is only a place to start: a stale one is safe.
    """
    X, delta = checked_rows(X, delta)
    m, n = X.shape
    if not (isfinite(lam) and lam >= 0):
        raise InputError(f"lam must be finite and not negative, but is {lam}.")
    penalties = float(lam) * checked_weights(feature_costs, n, "feature_costs")
    row_prices = _plain(checked_weights(prices, m, "prices"))
    start = NO_BASIS if basis is None else np.array(basis, dtype=np.int64).ravel()
    problem = Problem(X, delta, row_prices, nudges(delta), penalties)
    with one_blas_thread() if X.size >= _THREADED_CELLS else nullcontext():
        solution = _centred(problem, start) or _solved(problem, start, prices is None)
    if not isfinite(solution.phi):
        raise InputError(_NOT_FINITE)
    value = solution.phi + float(penalties @ np.abs(solution.w)) if lam else solution.phi
    return Vertex(solution.w, value, solution.basis)


def _solved(problem: Problem, start: Ints, all_priced: bool = False) -> Solution:
    if all_priced or problem.prices.all():
        return perfect_fit(problem) or solve(problem, start)
    return solve_on(problem, np.flatnonzero(problem.prices > 0), start)


def _centred(problem: Problem, start: Ints) -> Solution | None:
    """The minimiser, if a column has a large offset that a free constant column can take up.

    That moves only the constant's weight, so the same rows make the basis. The descent finds them
    without the offsets, beside which it would take small residuals for rounding.
    """
    X, delta, prices, _, penalties = problem
    if not has_offset(X, delta):
        return None
    constant = (X[0] == X).all(axis=0) & (X[0] != 0) & (penalties == 0)
    if not constant.any():
        return None
    anchor = int(constant.argmax())
    origin = np.quantile(X, 0.5, axis=0, method="lower")
    origin[anchor] = 0
    with np.errstate(all="ignore"):
        rows, targets = X - origin, delta - np.quantile(delta, 0.5, method="lower")
    found = _solved(Problem(rows, targets, prices, nudges(targets), penalties), start)
    if not isfinite(found.phi) or -1 - anchor in found.basis:
        return None
    return vertex_of(problem, found.basis)._replace(phi=found.phi)


def checked_rows(X: ArrayLike, delta: ArrayLike) -> tuple[Floats, Floats]:
    """X as an m x n array, and one δ for each row."""
    try:
        rows, targets = np.asarray(X, dtype=np.float64), np.asarray(delta, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(_NOT_FINITE) from error
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise InputError(f"X needs rows and at least one column, but has shape {rows.shape}.")
    if targets.ndim == 0:
        targets = np.full(len(rows), targets)
    if targets.shape != (len(rows),):
        raise InputError(f"delta needs 1 or {len(rows)} values, but has shape {targets.shape}.")
    if np.count_nonzero(np.isfinite(targets)) < len(targets):  # quicker than all() on few rows
        raise InputError(_NOT_FINITE)
    return _plain(rows), _plain(targets)


def _plain(array: Floats) -> Floats:
    """C-ordered, aligned and writable: numba would compile again for any other kind of array."""
    return array if array.flags.carray else array.copy()
