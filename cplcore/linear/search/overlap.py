"""How two planes stand to each other: side by side in a view, one within the other, or across."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Mask
from cplcore.linear.search import noise
from cplcore.linear.search.evidence import OVER_FLANKS
from cplcore.linear.search.plane import THINNER, Plane
from cplcore.linear.search.sample import ROUNDING_NOISE, Sample

# Two groups overlap if this share of either is in both, and that stands out from their flanks.
_SHARED = 0.03
# One lies within the other if this share of its rows is within this many scales of it.
_NESTED, _NESTED_SCALES = 0.8, 3.5
# Planes whose scaled weights differ by less than this cross so slowly that they share many rows.
_ALMOST_PARALLEL = 0.3
_PARALLEL = 0.02
# A plane whose noise is more than this share of the worst that rounding can do is a slab.
_ROUNDED = 0.75
# Between two groups that run side by side, the density must fall to this share of the smaller's.
_SIDE_BY_SIDE, _DIP = 0.1, 0.6
# Unless the smaller has this share of the larger's rows, which is more than any tail holds.
_FRINGE = 0.15
# A rival tells a column about as well if most of its residuals are at most this many times as
# large, on this many rows.
_AS_WELL, _ROWS_CHECKED = 2.0, 200
# Broad correlation makes planes cross at most this many times as often as in independent columns.
# Past that, the rows beside one of them obey a looser form of it, and so overlap the other too.
_CORRELATED = 6.0
# A proposal repeats a plane when this share of the smaller one's rows is in both, unless
# the larger has this many times as many as that.
_REPEATED, _SIZES_APART = 0.7, 3
# Widths are proposed by powers of two, so a ratio above this is a step down.
_SHARPER = 1.5


def same_slopes(one: Plane, other: Plane, sample: Sample) -> bool:
    return bool(np.linalg.norm(one.weights(sample.width) - other.weights(sample.width)) < one.core)


def supersedes(plane: Plane, other: Plane, sample: Sample) -> bool:
    """Whether `other` is a special case of `plane`: no sharper, and holding on some of its rows."""
    if plane.scale >= 2 * other.scale:
        return False
    theirs = other.hits(sample.z)
    return bool(np.sum(plane.hits(sample.z) & theirs) > _NESTED * np.sum(theirs))


def refines(thin: Plane, thick: Plane, sample: Sample) -> bool:
    """Whether `thin` is much thinner than `thick` and runs along it, or explains its column."""
    if THINNER * thin.thickness >= thick.thickness:
        return False
    return thin.left == thick.left or _angle(thin, thick, sample) < _ALMOST_PARALLEL


def outdone(plane: Plane, members: Mask, view: Iterable[Plane], sample: Sample) -> bool:
    """Whether a thinner plane tells its column about as well on its rows: they are near misses."""
    rivals = [other for other in view if THINNER * other.thickness < plane.thickness]
    z = sample.z.take(np.flatnonzero(members)[:_ROWS_CHECKED], axis=1)
    own = np.abs(plane.residuals(z))
    return any(
        2 * np.count_nonzero(np.abs(other.residuals(z)) < _AS_WELL * own * abs(weight)) > len(own)
        for other in rivals
        if (weight := other.weights(sample.width)[plane.left])
    )


def is_fringe(plane: Plane, other: Plane, sample: Sample) -> bool:
    """Whether it is a slice of the tail of a larger noisy group, with no gap between them."""
    noisy = other.raw_scale > sample.floor[other.left]
    if (
        not noisy
        or plane.size > _FRINGE * other.size
        or _angle(plane, other, sample) > _SIDE_BY_SIDE
    ):
        return False
    r = plane.residuals(sample.z) / plane.core
    inwards = r * np.sign(np.nansum(r[other.hits(sample.z)]))
    own, between = np.abs(r) <= 1, (inwards > 1) & (inwards <= 2)
    return bool(np.count_nonzero(between) > _DIP * np.count_nonzero(own) / 2)


def restates(plane: Plane, known: Plane, sample: Sample) -> bool:
    """Whether it is much the same equation as one no thicker, on much the same rows."""
    if plane.left != known.left or THINNER * plane.thickness < known.thickness:
        return False
    if _angle(plane, known, sample) > _ALMOST_PARALLEL:
        return False
    theirs = np.abs(known.residuals(sample.z)[plane.hits(sample.z)])
    return bool(np.count_nonzero(theirs <= known.core) > np.count_nonzero(theirs > known.core))


def within_rounding(plane: Plane, rule: Plane, sample: Sample) -> bool:
    """Whether `plane` only picks out rows on which the rounding in `rule` fell a certain way."""
    if not sample.rounded[rule.left] or _angle(plane, rule, sample) > _PARALLEL:
        return False
    steps = np.abs(rule.w) * sample.floor[rule.cols] / ROUNDING_NOISE
    # A column whose steps are far coarser than the explained one's was not rounded, but counted.
    error = max(steps[steps < 10 * steps[0]].sum() / 2, steps[0])
    if rule.raw_scale > _ROUNDED * error:
        return False
    distance = np.abs(rule.residuals(sample.z)[plane.hits(sample.z)])
    return bool(np.sum(distance <= 1.1 * error) > len(distance) / 2)


def _angle(one: Plane, other: Plane, sample: Sample) -> float:
    a, b = one.weights(sample.width), other.weights(sample.width)
    return math.acos(min(abs(float(a @ b)) / math.sqrt((a @ a) * (b @ b)), 1.0))


def share_rows(one: Plane, other: Plane, sample: Sample) -> bool:
    """Whether two planes hold the same rows by more than crossing: then they are two views."""
    thin, thick = sorted((one, other), key=lambda plane: plane.thickness)
    alike = thick.thickness < THINNER * thin.thickness
    distances = [np.abs(plane.residuals(sample.z)) / plane.core for plane in (thin, thick)]
    around_thin = distances[1][distances[0] <= 1] * noise.CORE <= _NESTED_SCALES
    if not alike and np.count_nonzero(around_thin) > _NESTED * len(around_thin):
        return True

    in_both = (distances[0] <= 1) & (distances[1] <= 1)
    both = int(np.count_nonzero(in_both))
    difference = thin.weights(sample.width) - thick.weights(sample.width)
    differing = np.flatnonzero(np.abs(difference) > thin.core)
    # Two rules for one column agree wherever the terms in which they differ have some special
    # value, as two prices for tolls do on free roads. That is one crossing, however crowded.
    rivals = len(differing) == 1 or (alike and np.linalg.norm(difference) < _ALMOST_PARALLEL)
    if thin.left == thick.left and len(differing) and rivals:
        return False
    if len(differing):
        both = len(np.unique(sample.keys[np.ix_(differing, in_both)].sum(axis=0)))
    # Merely by crossing, each takes in as many of the other's rows as lie just beside it.
    by_crossing = 0.0
    for plane, mine, theirs in zip((thin, thick), distances, distances[::-1], strict=True):
        on_theirs = mine[theirs <= 1]
        beside = int(np.sum((on_theirs > 1) & (on_theirs <= noise.FLANK))) / (noise.FLANK - 1)
        independent = math.erf(plane.core * plane.chance_density * math.sqrt(math.pi))
        most = math.inf if thin.left == thick.left else _CORRELATED * independent
        by_crossing += len(on_theirs) * min(max(beside / max(len(on_theirs), 1), independent), most)
    smaller = min(int(np.sum(distance <= 1)) for distance in distances)
    return both > max(
        _SHARED * smaller, OVER_FLANKS * (by_crossing + 3 * math.sqrt(by_crossing + 1))
    )


@dataclass(frozen=True)
class Footprint:
    """What is remembered of a plane, to recognise proposals that would come to the same."""

    rows: int
    """One bit for each row."""
    count: int
    cols: frozenset[int]
    thickness: float
    exact: bool

    @classmethod
    def of(cls, plane: Plane, rows: Mask) -> "Footprint":
        bits = int.from_bytes(np.packbits(rows).tobytes())
        return cls(
            bits,
            bits.bit_count(),
            frozenset(plane.cols.tolist()),
            plane.thickness,
            plane.tail == noise.BOX,
        )

    def repeats(self, earlier: Iterable["Footprint"]) -> bool:
        """Whether an earlier plane on like columns, not much thicker, held much these rows."""
        return any(
            self._is_like(other)
            for other in earlier
            if other.thickness < THINNER * self.thickness
            and self.count / _SIZES_APART < other.count < self.count * _SIZES_APART
            and len(self.cols & other.cols) > 1
        )

    def _is_like(self, other: "Footprint") -> bool:
        fewer, more = sorted((self.count, other.count))
        # Rounded rules in a crowd share many rows, and a sharper plane may be one inside the other.
        wholly = other.exact or other.thickness > _SHARPER * self.thickness
        common = (self.rows & other.rows).bit_count()
        return common > max(_REPEATED * (more if wholly else fewer), more / _SIZES_APART)
