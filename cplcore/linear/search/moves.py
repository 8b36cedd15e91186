"""Proposals that start from a plane already found: shifted, laid level, halved or turned."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from cplcore.arrays import Floats, Ints
from cplcore.linear.search import noise
from cplcore.linear.search.consensus import BESIDE
from cplcore.linear.search.fitting import best_left, is_crowded, membership, refit, rewritten
from cplcore.linear.search.plane import THINNER, Plane
from cplcore.linear.search.plane import unclaimed as unclaimed_by
from cplcore.linear.search.sample import Sample
from cplcore.linear.search.terms import covariance

_MOST_PARALLELS = 24
# A plane is turned about a term with one value on this share of its rows, or another such column.
_TIED_TERM, _TIED_OTHER = 0.3, 0.8
_ROWS_CHECKED, _ROWS_SWUNG = 200, 1500
_MOST = 0.6
# Another form of a plane is worth fitting if it holds this many times the rows.
_WIDER = 1.1
# Rules are made parallel if they keep this share of their rows: the rest were caught by luck.
_HARDLY_FEWER = 0.995
# The thinner half must have at most this share of the whole's noise. They must save this many
# nats per row and in all. A band that is merely flat-topped or lopsided saves about 0.1 per row
# by being cut in two.
_HALVES_SCALE, _HALVES_PER_ROW, _HALVES_COST = 0.8, 0.12, 8.0
_HALVES_ROUNDS = 40


def parallels(plane: Plane, sample: Sample, pool: Ints, least: float) -> list[Plane]:
    """The same slopes with other constants, wherever the pool's residuals bunch up."""
    r = np.sort(plane.residuals(sample.z)[pool])
    r = r[~np.isnan(r)]
    crowd, around = (
        np.searchsorted(r, r + half, "right") - np.searchsorted(r, r - half)
        for half in (plane.core, noise.FLANK * plane.core)
    )
    by_luck = len(r) * plane.chance_density * plane.core
    expected = np.maximum((around - crowd) / (noise.FLANK - 1), by_luck)
    crowd[crowd < 2 * expected + 3 * np.sqrt(expected)] = 0
    found: list[Plane] = []
    while len(r) and len(found) < _MOST_PARALLELS and crowd.max() >= least:
        shift = r[crowd.argmax()]
        found.append(replace(plane, theta=plane.theta + shift, size=crowd.max(), borrowed=True))
        crowd[np.abs(r - shift) <= 2 * plane.core] = 0
    return found


def level(plane: Plane, sample: Sample, pool: Ints) -> Plane:
    """The same columns with no slope, at the value that the explained one has on the pool."""
    values = sample.filled[plane.left, pool]
    middle = float(np.median(values))
    scale = float(np.median(np.abs(values - middle))) + plane.scale
    flat = np.eye(len(plane.cols))[0]
    return Plane(plane.cols, flat, middle, scale, size=len(pool), clutter=0.1 * len(pool))


def halves(plane: Plane, sample: Sample, unclaimed: Floats) -> list[Plane]:
    """Two much thinner planes that describe this one's rows clearly better, or none."""
    weights = membership(plane, sample, unclaimed)
    rows = np.flatnonzero(weights > 0.5)
    if len(rows) < 4 * len(plane.cols):
        return []
    z, r = sample.z[np.ix_(plane.cols[1:], rows)], plane.residuals(sample.z)[rows]
    mean, cov = covariance(z, np.ones(len(rows)))
    # Two planes that cross spread out along the direction in which they differ.
    ridge = 1e-9 * np.eye(len(cov))
    tilt = eigh(covariance(z, r**2 + 1e-30)[1], cov + ridge)[1][:, -1]

    def likelihood(planes: Sequence[Plane]) -> float:
        near = (p.size * noise.density(p.residuals(sample.z), p.scale, 0.0) for p in planes)
        return float(unclaimed @ np.log(sum(near, plane.clutter)) - sum(p.size for p in planes))

    best, most = [], likelihood([plane]) + _HALVES_PER_ROW * len(rows) + _HALVES_COST
    for turn, shift in ((0.0, 0.8), (0.8, 0.0)):
        w = np.append(0, turn * tilt) * plane.scale
        theta = w[1:] @ mean + shift * plane.scale
        small = replace(plane, scale=plane.scale / 2, size=plane.size / 2)
        pair = [replace(small, w=plane.w + s * w, theta=plane.theta + s * theta) for s in (1, -1)]
        for _ in range(_HALVES_ROUNDS):
            free = 1 / (1 / unclaimed + pair[1].odds(sample.z))
            pair = [pair[1], refit(pair[0], sample, free, rounds=1)]
        thin = (
            pair[0].size * pair[1].size and min(p.scale for p in pair) < _HALVES_SCALE * plane.scale
        )
        if thin and (fit := likelihood(pair)) > most:
            best, most = pair, fit
    return [half.solved_for(best_left(half, sample) or 0) for half in best]


def realigned(view: Sequence[Plane], sample: Sample) -> list[Plane]:
    """Exact rules that are parallel on most of their rows, made wholly so if no rows are lost.

    Alone, a rule may take its slope for a rare term from the rows of its parallels.
    """
    rest = sorted(view, key=lambda plane: -plane.size)
    result: list[Plane] = []
    while rest:
        leader, *rest = rest
        kin, family = [leader], [leader]
        if leader.raw_scale < sample.floor[leader.left]:
            r = leader.residuals(sample.z)
            for other in (other for other in rest if other.left == leader.left):
                theirs = r[other.hits(sample.z) & ~np.isnan(r)]
                shift = np.median(theirs) if len(theirs) else np.nan
                if np.count_nonzero(np.abs(theirs - shift) <= leader.core) > _MOST * other.size:
                    kin.append(other)
                    moved = replace(leader, theta=leader.theta + shift, borrowed=True)
                    family.append(replace(moved, size=other.size, clutter=other.clutter))
        rest = [other for other in rest if other not in kin]
        if len(kin) > 1:
            for turned in turns(family, sample, unclaimed_by(result + rest, sample.z))[:1]:
                shift = turned.theta - leader.theta
                family = [
                    replace(p, cols=turned.cols, w=turned.w, theta=p.theta + shift) for p in family
                ]
            held = [np.any([p.hits(sample.z) for p in ps], axis=0).sum() for ps in (family, kin)]
            kin = family if held[0] >= _HARDLY_FEWER * held[1] else kin
        result += kin
    return result


def shortened(plane: Plane, sample: Sample) -> list[Plane]:
    """An exact rule in a crowd, without its weakest term, or one that is mostly one value."""
    if not is_crowded(plane) or len(plane.cols) < 3:
        return []
    z = sample.z[np.ix_(plane.cols, plane.hits(sample.z))]
    usual = np.median(z, axis=1)
    tied = np.flatnonzero(np.mean(z == usual[:, None], axis=1)[1:] > _MOST) + 1
    tied = np.union1d(tied, np.abs(plane.w[1:]).argmin() + 1)
    return [plane.without(j, usual[j]) for j in tied[:, None]]


def reworded(plane: Plane, identities: Sequence[Plane], sample: Sample) -> Plane | None:
    """The plane's form that holds most rows, given a thinner identity, if it is another one.

    Where the identity holds, all forms are alike. The true one holds where it does not, too.
    """
    thinner = [other for other in identities if THINNER * other.thickness < plane.thickness]
    if not thinner or plane.borrowed or plane.gain <= 0:
        return None
    hits = plane.hits(sample.z)
    best, most = None, _WIDER * hits.sum()
    for other in thinner:
        if 2 * np.count_nonzero(other.hits(sample.z) & hits) > np.count_nonzero(hits):
            for form in rewritten(plane, other, sample):
                if plane.left in form.cols and (rows := form.hits(sample.z).sum()) > most:
                    best, most = form.solved_for(form.cols.tolist().index(plane.left)), rows
    return best


def turns(family: Sequence[Plane], sample: Sample, unclaimed: Floats) -> list[Plane]:
    """The first of some parallel planes, turned about a column to where they all stand out most.

    That is tried for the columns that have one value on much of the group. Those rows cannot tell
    the coefficient, since any price for tolls fits where there are none, and a local fit is easily
    caught by whichever rows happen to be near.
    """
    plane = family[0]
    r = np.array([member.residuals(sample.z) for member in family])
    members = np.flatnonzero((np.abs(r[0]) <= plane.core) & (unclaimed > 0.5))[:_ROWS_CHECKED]
    if not len(members):
        return []
    own = np.sort(sample.filled[:, members], axis=1)
    # A value that a third of the rows have is at one of the quartiles.
    usual = own[:, len(members) * np.arange(1, 4) // 4]
    shares = np.mean(own[:, None] == usual[..., None], axis=2)
    needed = np.where(plane.weights(sample.width), _TIED_TERM, _TIED_OTHER)
    tied = shares.max(axis=1) > needed
    # In a crowd, the rows far out along any term are too far away to draw a local fit to them.
    swung = (plane.weights(sample.width) != 0) & is_crowded(plane)
    found = []
    for col in np.flatnonzero((tied | swung) & ~sample.kin[plane.left]).tolist():
        axis = usual[col, shares[col].argmax()] if tied[col] else sample.zero[col]
        lever = sample.z[col] - axis
        rows = np.flatnonzero((np.abs(lever) > 0) & ~np.isnan(r[0]) & (unclaimed > 0.05))
        if col == plane.left or not len(rows := rows[: None if tied[col] else _ROWS_SWUNG]):
            continue
        half, weights = plane.core / np.abs(lever[rows]), unclaimed[rows]
        slope = _best_slope(r[:, rows] / lever[rows], half, weights)
        if slope:
            cols = plane.cols if col in plane.cols else np.append(plane.cols, col)
            w = plane.weights(sample.width)[cols] - slope * (cols == col)
            found.append(replace(plane, cols=cols, w=w, theta=plane.theta - slope * axis))
    return found


def _best_slope(middles: Floats, half: Floats, weights: Floats) -> float:
    """Each row fits the slopes within `half` of a middle. Gives the one that stands out most, or 0.

    To be worth a turn, it must beat 0, and the rows that it fits must be well above luck.
    """
    ends = np.concatenate([middles + times * half for times in (-1, 1, -3, 3)], axis=None)
    worths = np.repeat([1 + BESIDE, -1 - BESIDE, -BESIDE, BESIDE], len(middles))
    order = np.argsort(ends)
    depth = np.cumsum(np.outer(worths, weights).ravel()[order])
    best = int(depth[:-1].argmax())
    slope = float(ends[order[best : best + 2]].mean())
    now = depth[np.searchsorted(ends[order], 0) - 1]
    fitted = (np.abs(middles - slope) <= half).sum(axis=0) @ weights
    return slope if depth[best] > max(now + 0.02 * abs(now) + 2, 0.4 * fitted) else 0.0
