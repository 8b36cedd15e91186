"""From a rough plane to a fitted one: its weights, noise, explained column and terms."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search import noise, terms
from cplcore.linear.search.evidence import mixture_gain
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample
from cplcore.linear.search.scan import merits

_ROUNDS = 25
# The explained column changes only for one that the plane pins down this much better.
_BETTER_LEFT = 1.1
# Cauchy's tails must save this many nats over Gauss's, and those between in proportion.
_TAIL_COST = 8.0
# Noise of up to this many times the rounding's may be rounding, blurred by neighbouring groups.
_NEAR_ROUNDING = 3.5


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


def polish(plane: Plane, sample: Sample, unclaimed: Floats, known: Sequence[Plane]) -> Plane | None:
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
        chosen = _with_best_terms(solved, sample, unclaimed, known)
        if len(chosen.cols) < 2:
            return None
        if left == 0 and set(chosen.cols) == set(plane.cols):
            return plane
        plane = chosen if left == 0 or plane.tail != noise.BOX else replace(chosen, tail=0.0)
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


def _with_best_terms(
    plane: Plane, sample: Sample, unclaimed: Floats, known: Sequence[Plane]
) -> Plane:
    odds = unclaimed * plane.odds(sample.z)
    plane = _without_props(plane, sample, unclaimed, odds)
    squares = np.nan_to_num(plane.residuals(sample.z) / plane.scale) ** 2
    weights = membership(plane, sample, unclaimed) / (1 + max(plane.tail, 0) * squares)
    if weights.max() <= 0.05:
        return replace(plane, cols=plane.cols[:1])
    barred = _restating(plane, sample, np.flatnonzero(weights > 0.05)[:200], known)
    cols, w, theta = terms.select(
        sample, plane.cols, weights, plane.scale, explained(known, sample), barred
    )
    if set(cols) == set(plane.cols):
        return plane
    return replace(plane, cols=cols, w=w, theta=theta)


def explained(planes: Sequence[Plane], sample: Sample) -> Mask:
    mask = np.zeros(sample.width, dtype=bool)
    mask[[plane.left for plane in planes]] = True
    return mask


def _restating(plane: Plane, sample: Sample, rows: Ints, known: Sequence[Plane]) -> Mask:
    """One column of each known plane on these rows, so that the terms cannot slide into it."""
    barred = np.zeros(sample.width, dtype=bool)
    z = np.take(sample.z, rows, axis=1)
    for other in known:
        if not barred[other.cols].any() and other.hits(z).mean() > 0.5:
            spare = [col for col in other.cols if col not in plane.cols]
            barred[(spare or [col for col in other.cols if col != plane.left])[0]] = True
    return barred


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


def may_be_exact(plane: Plane, sample: Sample) -> bool:
    """Whether the noise is so near the explained column's rounding that it may be nothing else."""
    return bool(
        sample.rounded[plane.left] and plane.scale < _NEAR_ROUNDING * sample.floor[plane.left]
    )


def boxed(plane: Plane, sample: Sample) -> Plane:
    return replace(plane, tail=noise.BOX, scale=sample.floor[plane.left])


def with_best_tail(plane: Plane, sample: Sample, unclaimed: Floats) -> Plane:
    """Try ever heavier tails while they describe the rows around the plane better."""
    if plane.tail == noise.BOX or plane.raw_scale < sample.floor[plane.left]:
        return plane  # down to its floor: what lies further out is a misfit
    trials = [plane]
    for tail in noise.TAILS:
        trial = refit(replace(trials[-1], tail=tail), sample, unclaimed)
        if not trial.size or best_noise([trials[-1], trial], sample, unclaimed) is not trial:
            if tail > plane.tail:
                break
        else:
            trials.append(trial)
    return trials[-1]


def best_noise(planes: Sequence[Plane], sample: Sample, unclaimed: Floats) -> Plane:
    """Of several fits to one group, the one whose noise describes the rows around it best."""
    window = max(noise.reach(max(plane.tail, 0)) * plane.scale for plane in planes) * 2
    return max(planes, key=lambda p: _local_fit(p, sample, unclaimed, window) - _TAIL_COST * p.tail)


def _local_fit(plane: Plane, sample: Sample, unclaimed: Floats, window: float) -> float:
    """Log-likelihood ratio of the group on top of clutter to clutter alone, within `window`."""
    r = plane.residuals(sample.z)
    near = np.abs(r) < window
    r, unclaimed = r[near], unclaimed[near]
    # Clutter thins out like any mix of the columns, which matters once the window is that wide.
    broad = 1 / plane.chance_density / math.sqrt(2 * math.pi)
    clutter = noise.density(r, broad, 0.0) / math.erf(window / broad / math.sqrt(2)) + 1e-9
    ratio = noise.density(r, plane.scale, plane.tail) / clutter
    return mixture_gain(ratio, unclaimed, np.ones(len(r)), 0.0)
