"""From a rough plane to a fitted one: its weights, noise, explained column and terms."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search import noise, terms
from cplcore.linear.search.consensus import sharpened
from cplcore.linear.search.evidence import mixture_gain
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample, cells
from cplcore.linear.search.scan import merits
from cplcore.linear.search.selectors import without_selectors

_ROUNDS = 25
# Nats per row by which an exact rule must stick out of a smooth fit. A peaked band gives less.
_STICKS_OUT = 0.05
# This much clutter per scale, as a share of a plane's rows, is a tenth of its peak.
_SLICE = 0.04
# An exact rule is in a crowd when there is this much clutter per scale, as a share of its rows.
_CROWDED = 0.005
# Whether a group obeys a known plane is checked on this many of its rows, of which this share must.
_ROWS_CHECKED, _NEARLY_ALL = 200, 0.85
# A rule fails where a term matters if it holds there under this many times as often as elsewhere.
_RARER = 0.1
# The explained column changes only for one that the plane pins down this much better.
_BETTER_LEFT = 1.1
# Cauchy's tails must save this many nats over Gauss's, and those between in proportion.
_TAIL_COST = 8.0
# Noise of up to this many times the rounding's may be rounding, blurred by neighbouring groups.
_NEAR_ROUNDING = 3.5

Stale = Callable[[Plane], bool] | None
"""Tells whether a fit has come to a plane that was seen before, and can be given up."""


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


def polish(
    plane: Plane, sample: Sample, unclaimed: Floats, known: Sequence[Plane], stale: Stale = None
) -> Plane | None:
    """Refit and choose terms in turn until they agree. None if no equation is left."""
    for _ in range(5):
        plane = refit(plane, sample, unclaimed)
        if plane.size <= len(plane.cols) or plane.scale > noise.HOPELESS:
            return None
        if plane.borrowed:
            return plane
        if stale and stale(plane) and best_left(plane, sample) == 0:
            return None
        odds = unclaimed * plane.odds(sample.z)
        members = np.flatnonzero(odds > 1)
        obeyed = _obeyed(plane, sample, members[:_ROWS_CHECKED], known)
        simplified = _substituted(plane, obeyed, sample)
        left = best_left(simplified, sample)
        if left is None:
            return None
        solved = simplified.solved_for(left)
        barred = _barred(solved, [other for other, _ in obeyed], sample)
        if simplified is not plane:
            odds = unclaimed * solved.odds(sample.z)
            members = np.flatnonzero(odds > 1)
        firm = without_selectors(solved, sample, members[:_ROWS_CHECKED])
        if firm is solved:
            firm = _without_props(solved, sample, members, odds)
        if firm is not solved:
            odds = unclaimed * firm.odds(sample.z)
        chosen = _with_best_terms(firm, sample, odds, explained(known, sample), barred)
        if len(chosen.cols) < 2:
            return None
        if simplified is plane and left == 0 and set(chosen.cols) == set(plane.cols):
            return plane
        plane = (
            chosen
            if chosen.left == plane.left or plane.tail != noise.BOX
            else replace(chosen, tail=0.0)
        )
    plane = refit(plane, sample, unclaimed)
    return plane if plane.size > len(plane.cols) and best_left(plane, sample) is not None else None


def left_merits(plane: Plane, sample: Sample) -> Floats:
    """How fit each of the plane's columns is to be the explained one; 0 if it may not be."""
    merit = merits(plane.cols, plane.w, plane.raw_scale, sample.grain, sample.counter)
    allowed = ~sample.kin[plane.cols[:, None], plane.cols].any(axis=1)
    if sample.target >= 0:
        allowed &= plane.cols == sample.target
    return merit * allowed


def best_left(plane: Plane, sample: Sample) -> int | None:
    merit = left_merits(plane, sample)
    merit[0] *= _BETTER_LEFT
    return int(merit.argmax()) if merit.any() else None


def _with_best_terms(
    plane: Plane, sample: Sample, odds: Floats, set_aside: Mask, barred: Mask
) -> Plane:
    weights = odds / (1 + odds)
    if plane.tail > 0:
        weights /= 1 + plane.tail * np.fmax((plane.residuals(sample.z) / plane.scale) ** 2, 0)
    if weights.max() <= 0.05:
        return replace(plane, cols=plane.cols[:1])
    cols, w, theta = terms.select(sample, plane.cols, weights, plane.scale, set_aside, barred)
    if set(cols) == set(plane.cols):
        return plane
    return replace(plane, cols=cols, w=w, theta=theta)


def explained(planes: Sequence[Plane], sample: Sample) -> Mask:
    mask = np.zeros(sample.width, dtype=bool)
    mask[[plane.left for plane in planes]] = True
    return mask


def _obeyed(
    plane: Plane, sample: Sample, rows: Ints, known: Sequence[Plane]
) -> list[tuple[Plane, float]]:
    """The known planes, about as thin or thinner, that hold on most of `rows`, and the share."""
    thin = [other for other in known if other.thickness < 2 * plane.thickness]
    if not thin or not len(rows):
        return []
    z = sample.z.take(rows, axis=1)
    shares = [
        np.count_nonzero(np.abs(other.residuals(z)) <= max(other.tolerance, plane.core)) / len(rows)
        for other in thin
    ]
    return [(other, share) for other, share in zip(thin, shares, strict=True) if share > 0.5]


def _substituted(plane: Plane, obeyed: Sequence[tuple[Plane, float]], sample: Sample) -> Plane:
    """The shortest form of the plane given the identities, if possible without their left sides.

    What is new in `total = 1.1 a`, given `total = a + b`, is `b = 0.1 a`, and it is judged as that.
    """
    for other in (other for other, share in obeyed if share > _NEARLY_ALL):
        forms = [plane, *rewritten(plane, other, sample)]
        lengths = [(len(form.cols), other.left in form.cols.tolist()) for form in forms]
        plane = forms[lengths.index(min(lengths))]
    return plane


def rewritten(plane: Plane, identity: Plane, sample: Sample) -> Iterator[Plane]:
    """The plane's other forms where `identity` holds, each without a column that they share.

    None is longer than the plane, and none is solved for a column yet.
    """
    own, theirs = plane.weights(sample.width), identity.weights(sample.width)
    for col in np.flatnonzero(own * theirs).tolist():
        times = own[col] / theirs[col]
        w = own - times * theirs
        kept = np.abs(w) > plane.scale
        if 0 < np.count_nonzero(kept) <= len(plane.cols) and (
            sample.target < 0 or kept[sample.target]
        ):
            theta = plane.theta - times * identity.theta
            yield replace(plane, cols=np.flatnonzero(kept), w=w[kept], theta=theta)


def _barred(plane: Plane, obeyed: Sequence[Plane], sample: Sample) -> Mask:
    """One column of each plane that the rows obey, so that the terms cannot slide into it."""
    barred = np.zeros(sample.width, dtype=bool)
    for other in obeyed:
        if not barred[other.cols].any():
            spare = [col for col in other.cols if col not in plane.cols]
            barred[(spare or [col for col in other.cols if col != plane.left])[0]] = True
    return barred


def _without_props(plane: Plane, sample: Sample, members: Ints, odds: Floats) -> Plane:
    """Drop each term whose column has one value on all but a few of the group's rows.

    Such a term only props up those few, which may well be another group's or nobody's.
    """
    if not len(members) or not sample.tied[plane.cols[1:]].any():
        return plane
    first = np.sort(cells(sample.z, plane.cols, members[:101]), axis=1)
    usual = first[:, first.shape[1] // 2]
    tied = 2 * (first == usual[:, None]).sum(axis=1) > first.shape[1]
    if not tied[1:].any():
        return plane
    z = cells(sample.z, plane.cols, members)
    needed = np.abs(plane.w[:, None] * (z - usual[:, None])) > plane.core
    # Rows that repeat one another vouch for a term only once.
    saved = np.full(len(z), np.inf)
    for j in np.flatnonzero(tied[1:]) + 1:
        rows = members[needed[j]][:_ROWS_CHECKED]
        distinct = np.unique(sample.keys[plane.cols[:, None], rows].sum(axis=0), return_index=True)[
            1
        ]
        saved[j] = np.log1p(odds[rows[distinct]]).sum()
        if _fails_where_needed(plane, int(j), usual[j], needed[j], sample):
            saved[j] = 0
    cost = terms.coefficient_cost(plane.scale, 1) + np.log(sample.width)
    props = np.flatnonzero(~(saved > 3 * cost))
    return plane.without(props, usual[props]) if len(props) else plane


def _fails_where_needed(plane: Plane, j: int, usual: float, needed: Mask, sample: Sample) -> bool:
    """Whether the rule is far rarer among the rows that term j matters to than among the others.

    `needed` marks such rows among its own. Some slope suits a few of them by luck, but not 1.
    """
    away = np.abs(plane.w[j] * (sample.z[plane.cols[j]] - usual))
    matters, idle = np.count_nonzero(away > plane.core), np.count_nonzero(away <= plane.core)
    rarer = needed.sum() * idle < _RARER * np.count_nonzero(~needed) * matters
    return bool(rarer and abs(abs(plane.coefficients(sample)[j]) - 1) > 0.01)


def polish_either_way(
    rough: Plane, sample: Sample, unclaimed: Floats, known: Sequence[Plane], stale: Stale
) -> Plane | None:
    """`polish`, also as an exact rule if the noise is near the rounding, and the better result."""
    plane = polish(rough, sample, unclaimed, known, stale)
    if plane and plane.tail == 0 and not plane.borrowed:
        plane = _unsliced(plane, sample, unclaimed, known)
    start = next((p for p in (rough, plane) if p is not None and near_rounding(p, sample)), None)
    if start is None:
        return plane
    if rough.tail == noise.BOX:
        return _sharpened(rough, plane, sample, unclaimed)
    boxed = replace(start, tail=noise.BOX, scale=sample.floor[start.left])
    exact = _sharpened(boxed, polish(boxed, sample, unclaimed, known), sample, unclaimed)
    if plane is None or exact is None or exact.left != plane.left:
        return plane or exact
    # A smooth fit may have spread over several exact rules. Then this one sticks out of it.
    r = plane.residuals(sample.z)
    near = np.abs(r) < noise.reach(0) * plane.scale
    smooth = plane.size * noise.density(r[near], plane.scale, plane.tail) + plane.clutter
    sharp = noise.density(exact.residuals(sample.z)[near], exact.scale, exact.tail)
    ratio = sharp * unclaimed[near].sum() / smooth
    if (
        mixture_gain(ratio, unclaimed[near], np.ones(len(ratio)), 0.0)
        > _TAIL_COST + _STICKS_OUT * exact.size
    ):
        return exact
    return _best_noise([exact, plane], sample, unclaimed)


def _unsliced(
    plane: Plane, sample: Sample, unclaimed: Floats, known: Sequence[Plane]
) -> Plane | None:
    """A thin plane may be the top of a wider group, having taken the rest of that for clutter."""
    by_chance = unclaimed.sum() * plane.chance_density
    if plane.clutter * plane.scale < _SLICE * plane.size or plane.clutter < 2 * by_chance:
        return plane
    wide = replace(plane, scale=3 * plane.scale, size=3 * plane.size, clutter=by_chance)
    wide = refit(wide, sample, unclaimed)
    if (
        wide.size
        and wide.scale > plane.scale
        and _best_noise([plane, wide], sample, unclaimed) is wide
    ):
        return polish(wide, sample, unclaimed, known)
    return plane


def _sharpened(
    rough: Plane, plane: Plane | None, sample: Sample, unclaimed: Floats
) -> Plane | None:
    if plane is None or plane.borrowed or not is_crowded(plane):
        return plane
    same = rough.left == plane.left and set(rough.cols) == set(plane.cols)
    return sharpened([rough, plane] if same else [plane], sample, unclaimed)


def is_crowded(plane: Plane) -> bool:
    """Whether it is a rounded rule among so much clutter that least squares cannot place it."""
    rounded = plane.tail == noise.BOX and plane.raw_scale > plane.scale / 2
    return rounded and plane.clutter * plane.scale > _CROWDED * plane.size


def near_rounding(plane: Plane, sample: Sample) -> bool:
    """Whether the noise is so near the explained column's rounding that it may be nothing else."""
    return bool(
        sample.rounded[plane.left] and plane.scale < _NEAR_ROUNDING * sample.floor[plane.left]
    )


def with_best_tail(plane: Plane, sample: Sample, unclaimed: Floats) -> Plane:
    """Try ever heavier tails while they describe the rows around the plane better."""
    if plane.tail == noise.BOX or plane.raw_scale < sample.floor[plane.left]:
        return plane  # down to its floor: what lies further out is a misfit
    trials = [plane]
    for tail in noise.TAILS:
        trial = refit(replace(trials[-1], tail=tail), sample, unclaimed)
        if not trial.size or _best_noise([trials[-1], trial], sample, unclaimed) is not trial:
            if tail > plane.tail:
                break
        else:
            trials.append(trial)
    return trials[-1]


def _best_noise(planes: Sequence[Plane], sample: Sample, unclaimed: Floats) -> Plane:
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
