"""From a rough plane to a fitted one: its weights, noise, explained column and terms."""

from dataclasses import replace

import numpy as np

from cplcore.arrays import Floats, Mask
from cplcore.linear.search import noise, terms
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample
from cplcore.linear.search.scan import merits

_ROUNDS = 25
# The explained column changes only for one that the plane pins down this much better.
_BETTER_LEFT = 1.1
# Heavier tails must save this many nats.
_TAIL_COST = 4.0


def refit(plane: Plane, sample: Sample, unclaimed: Floats, rounds: int = _ROUNDS) -> Plane:
    """Fit the weights and the noise, keeping the columns. A size of 0 means that it faded away."""
    w = plane.w.copy()
    floor = sample.floor[plane.left]
    state = np.array([plane.theta, max(plane.scale, floor), plane.size, plane.clutter])
    moving = 0 if plane.borrowed else len(w) - 1
    raw = noise.refine(sample.z, plane.cols, w, state, plane.tail, floor, unclaimed, moving, rounds)
    theta, scale, size, clutter = state.tolist()
    return replace(plane, w=w, theta=theta, scale=scale, size=size, clutter=clutter, raw_scale=raw)


def membership(plane: Plane, sample: Sample, unclaimed: Floats) -> Floats:
    odds = unclaimed * plane.odds(sample.z)
    return odds / (1 + odds)


def polish(plane: Plane, sample: Sample, unclaimed: Floats, set_aside: Mask) -> Plane | None:
    """Refit and choose terms in turn until they agree. None if no equation is left."""
    for _ in range(5):
        plane = refit(plane, sample, unclaimed)
        if plane.size <= len(plane.cols) or plane.scale > 2:
            return None
        if plane.borrowed:
            return plane
        left = best_left(plane, sample)
        if left is None:
            return None
        solved = plane.solved_for(left)
        chosen = _with_best_terms(solved, sample, unclaimed, set_aside)
        if len(chosen.cols) < 2:
            return None
        if left == 0 and set(chosen.cols) == set(plane.cols):
            return plane
        plane = chosen
    plane = refit(plane, sample, unclaimed)
    return plane if plane.size > len(plane.cols) and best_left(plane, sample) is not None else None


def left_merits(plane: Plane, sample: Sample) -> Floats:
    """How fit each of the plane's columns is to be the explained one; 0 if it may not be."""
    merit = merits(plane.cols, plane.w, plane.raw_scale, sample.grain, sample.counter)
    allowed = ~sample.kin[np.ix_(plane.cols, plane.cols)].any(axis=1)
    if sample.target >= 0:
        allowed &= plane.cols == sample.target
    return merit * allowed


def best_left(plane: Plane, sample: Sample) -> int | None:
    merit = left_merits(plane, sample)
    merit[0] *= _BETTER_LEFT
    return int(merit.argmax()) if merit.any() else None


def _with_best_terms(plane: Plane, sample: Sample, unclaimed: Floats, set_aside: Mask) -> Plane:
    odds = unclaimed * plane.odds(sample.z)
    plane = _without_props(plane, sample, unclaimed, odds)
    squares = np.nan_to_num(plane.residuals(sample.z) / plane.scale) ** 2
    weights = membership(plane, sample, unclaimed) / (1 + plane.tail * squares)
    if weights.max() <= 0.05:
        return replace(plane, cols=plane.cols[:1])
    cols, w, theta = terms.select(sample, plane.cols, weights, plane.scale, set_aside)
    if set(cols) == set(plane.cols):
        return plane
    return replace(plane, cols=cols, w=w, theta=theta)


def _without_props(plane: Plane, sample: Sample, unclaimed: Floats, odds: Floats) -> Plane:
    """Drop each term whose column has one value on all but a few of the group's rows.

    Such a term only props up those few, which may well be another group's or nobody's.
    """
    members = odds > 1
    if not members.any():
        return plane
    z = sample.z[plane.cols][:, members]
    usual = np.median(z[:, :101], axis=1)
    saved = (z != usual[:, None]) @ np.log1p(odds[members])
    cost = terms.coefficient_cost(plane.scale, 1) + np.log(sample.width)
    kept = saved > 3 * cost
    kept[0] = True
    theta = plane.theta - plane.w[~kept] @ usual[~kept]
    return replace(plane, cols=plane.cols[kept], w=plane.w[kept], theta=float(theta))


def with_best_tail(plane: Plane, sample: Sample, unclaimed: Floats) -> Plane:
    """Try ever heavier tails while they describe the rows around the plane better."""
    best, most = plane, -np.inf
    if plane.raw_scale < sample.floor[plane.left]:
        return plane  # exact up to rounding: what lies further out is a misfit
    for tail in noise.TAILS:
        trial = refit(replace(best, tail=tail), sample, unclaimed)
        if not trial.size:
            break
        fit = _local_fit(trial, sample, unclaimed, plane.core * noise.FLANK**2) - _TAIL_COST * tail
        if fit < most + _TAIL_COST:
            break
        best, most = trial, fit
    return best


def _local_fit(plane: Plane, sample: Sample, unclaimed: Floats, window: float) -> float:
    """Poisson log-likelihood of the residuals within `window`, as the group on top of clutter."""
    r = plane.residuals(sample.z)
    near = (np.abs(r) < window) & (unclaimed > 0.5)
    grid = np.linspace(0, min(window, noise.reach(plane.tail) * plane.scale), 200)
    mass = 2 * np.trapezoid(noise.density(grid, plane.scale, plane.tail), grid)
    own = noise.density(r[near], plane.scale, plane.tail) / mass
    # Clutter thins out like any mix of the columns, which matters once the window is that wide.
    broad = float(np.linalg.norm(plane.w)) * 1.25
    clutter = np.exp(-0.5 * (r[near] / broad) ** 2) + 1e-6
    grid = np.linspace(0, window, 200)
    clutter /= 2 * np.trapezoid(np.exp(-0.5 * (grid / broad) ** 2) + 1e-6, grid)
    share = 0.8
    for _ in range(10):
        mixed = share * own + (1 - share) * clutter
        share = min(float(np.sum(share * own / mixed)) / max(len(own), 1), 1 - 1e-6)
    return float(np.log(mixed).sum())
