"""Growing one view: steps 2, 3 and 6 of Algorithm 1, until no further group beats chance."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search import fitting
from cplcore.linear.search.chance import Chance
from cplcore.linear.search.curves import BENT, Curve, bend, joined, surface
from cplcore.linear.search.evidence import holds_within_clumps, refines, share_rows, weigh
from cplcore.linear.search.plane import THINNER, Plane, owners, unclaimed
from cplcore.linear.search.proposals import Proposer, Rough, level, parallels, turns
from cplcore.linear.search.sample import GAUSSIAN_MEAN_ABS, Sample
from cplcore.progress import Progress

# At each scale, a round looks at this many proposals at most, and gives up after this many in a
# row have been fitted in vain. All planes thinner than `_THINNEST` count as one scale.
_LOOKED_AT, _PATIENCE, _THINNEST = 120, 4, 0.002
# A proposal is skipped when this share of its rows was in one that has been fitted already.
_TRIED = 0.7
# A level regime must hold this share of the rows that the view's other groups leave.
_REST = 0.6
_MOST_OF_CURVE = 0.7
DEBUG = False


@dataclass(frozen=True)
class Limits:
    """What counts as a group, and how hard to look for one."""

    loosest: float
    """The largest Φ of a dependency. Anything looser is a trend."""
    fewest: float
    """The fewest distinct rows of the sample that make a group, rather than an exception."""
    subsets: int
    """Subsets of columns tried in the last, hardest round."""
    climbs: int


@dataclass
class Growth:
    """The search for one view, given the `earlier` ones and the `chance` table that obeys them."""

    sample: Sample
    limits: Limits
    earlier: Sequence[Sequence[Plane]]
    chance: Chance
    rng: np.random.Generator
    curves: list[Curve]
    """The curves found so far, in any view. This search adds to them."""
    planes: list[Plane] = field(default_factory=list)
    deferred: list[Plane] = field(default_factory=list)
    """Good planes that share rows with this view's, and so belong to another view."""
    _tried: list[tuple[Mask, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._tried_level = -1
        self._known = [plane for view in self.earlier for plane in view]
        self._set_aside = fitting.explained(self._known, self.sample)
        self._free = unclaimed(self.planes, self.sample.z)

    def run(self, leads: Sequence[Plane], progress: Progress) -> None:
        """Search in rounds. After one that finds nothing, the next tries harder, up to a limit."""
        efforts = (0.04, 0.2, 1.0)
        tier = 0
        while tier < len(efforts) and self._free.sum() >= self.limits.fewest:
            progress(1 - self._free.mean() * (1 - tier / 4), "Looking for equations")
            before = self._free.sum()
            self._consider(self._proposals(efforts[tier], leads))
            if self._free.sum() < before - self.limits.fewest / 2:
                self.settle()
                if len(self.planes) >= 4:
                    self._join_pieces()
            else:
                tier += 1
        self._join_pieces()
        self.settle(tails=True)

    def _pool(self) -> Ints:
        return np.flatnonzero(self._free > 0.5)

    def _proposals(self, effort: float, leads: Sequence[Plane]) -> Iterable[Plane]:
        pool = self._pool()
        if len(pool) < self.limits.fewest:
            return []
        proposer = Proposer(self.sample, pool, self.chance.table, self.rng)
        roughs = [Rough.of([(plane.cols, plane.w, plane.theta) for plane in leads])]
        if effort < 0.1:
            roughs.append(proposer.regressions(pool, self._set_aside))
            roughs += self._within_groups(proposer)
        bands = [plane.cols for plane, _ in zip(proposer.ranked(roughs), range(3), strict=False)]
        hints = [plane.cols for plane in (*self.planes, *self._known)] + bands
        # A small pool has no room for a rare group, and soon shows the others.
        effort *= min(1.0, 0.2 + len(pool) / self.sample.rows)
        roughs.append(
            proposer.pencils(max(int(effort * self.limits.subsets), 64), hints, self._known)
        )
        roughs.append(proposer.climbs(max(int(effort * self.limits.climbs), 8), self._set_aside))
        return proposer.ranked(roughs)

    def _within_groups(self, proposer: Proposer) -> list[Rough]:
        """Regressions on the rows of each earlier group, which may obey a further equation."""
        roughs = []
        for view in self.earlier:
            labels = owners(view, self.sample.z)
            for k in range(min(len(view), 4) if len(view) > 1 else 0):
                rows = np.flatnonzero((labels == k) & (self._free > 0.5))
                if len(rows) > max(self.limits.fewest, 2 * self.sample.width):
                    own = [p for p in self._known if p.hits(self.sample.z)[rows].mean() > 0.5]
                    roughs.append(proposer.regressions(rows, fitting.explained(own, self.sample)))
        return roughs

    def _consider(self, proposals: Iterable[Plane]) -> None:
        failures: Counter[int] = Counter()
        looked: Counter[int] = Counter()
        for rough in proposals:
            # Each scale has its own patience, or thick slabs would use up that for thin planes.
            scale = round(math.log(max(rough.thickness, _THINNEST), 8))
            looked[scale] += 1
            if failures[scale] >= _PATIENCE or looked[scale] > _LOOKED_AT:
                continue
            hits = rough.hits(self.sample.z)
            fresh = hits & (self._free > 0.5)
            count = np.count_nonzero(fresh)
            if count < max(self.limits.fewest / 2, 0.3 * np.count_nonzero(hits)):
                continue
            if self._was_tried(fresh, rough.thickness):
                continue
            clutter = self._free.sum() * rough.chance_density
            if self._offer(replace(rough, size=float(count), clutter=clutter)):
                failures[scale] = 0
            else:
                self._tried.append((fresh, rough.thickness))
                failures[scale] += 1

    def _was_tried(self, fresh: Mask, thickness: float) -> bool:
        """Whether a plane that was not much thicker has been fitted in vain to much the same rows."""
        count = np.count_nonzero(fresh)
        for rows, other in self._tried:
            if other < THINNER * thickness:
                common, theirs = np.count_nonzero(fresh & rows), np.count_nonzero(rows)
                if common > _TRIED * min(count, theirs) and 3 * common > max(count, theirs):
                    return True
        return False

    def _offer(self, rough: Plane) -> bool:
        """Fit a proposal, and take it into the view, with its parallels, if it earns a place."""
        plane = self._fitted(rough, self._free)
        if DEBUG:
            print(
                "   try",
                rough.cols,
                round(rough.gain),
                f"{rough.scale:.2g}",
                "->",
                plane
                and (
                    plane.cols,
                    plane.w.round(3),
                    round(plane.theta, 3),
                    f"{plane.scale:.2g}",
                    round(plane.size),
                    round(plane.gain),
                ),
            )
        if plane is None or not self._admissible(plane, self._free):
            if DEBUG and plane and plane.gain > 0:
                print("      inadmissible")
            return False
        z = self.sample.z
        hits = plane.hits(z)
        if self._is_on_curve(plane, hits & (self._free > 0.5)):
            if DEBUG:
                print("      curve")
            return False
        rivals = [other for other in self.planes if not _supersedes(plane, hits, other, z)]
        # Rows that obey an equation for another column are no bar to this one in a view of its own.
        free = unclaimed([other for other in rivals if other.left == plane.left], z)
        forms = [plane, *turns(plane, self.sample, free)]
        shared = [
            other
            for other in rivals
            if any(
                share_rows(p, other, self.sample)
                for p in forms[: 1 if other.left == plane.left else None]
            )
        ]
        if not all(refines(plane, other, self.sample.width) for other in shared):
            if DEBUG:
                print("      deferred")
            self.deferred.append(plane)
            self._tried.append((hits & (self._free > 0.5), plane.thickness))
            return False
        if DEBUG:
            print("      ACCEPT")
        self.deferred += shared
        self.planes = [other for other in rivals if other not in shared] + [plane]
        self._free = unclaimed(self.planes, z)
        if not plane.borrowed:
            for parallel in parallels(plane, self.sample, self._pool(), self.limits.fewest):
                self._offer(parallel)
            if len(pool := self._pool()) >= self.limits.fewest and self._tried_level != plane.left:
                self._tried_level = plane.left
                self._offer(level(plane, self.sample, pool))
        return True

    def _is_on_curve(self, plane: Plane, members: Mask) -> bool:
        """Whether it is a piece of a curve: of a known one, or of one that its bend gives away."""
        sample = self.sample
        if any(curve.takes_in(plane, sample, members) for curve in self.curves):
            return True
        if bend(plane, sample, members) > BENT:
            return False
        unrelated = [other for other in self.planes if not set(plane.cols) <= set(other.cols)]
        curve = surface(plane.cols, sample, members | (unclaimed(unrelated, sample.z) > 0.5))
        # A slab around all of it may yet give way to straight regimes, so that decides nothing.
        if np.count_nonzero(members) > _MOST_OF_CURVE * np.count_nonzero(curve.rows):
            return False
        if (
            curve.rows[members].mean() > 0.5
            and np.nanmean(curve.distance[curve.rows]) < self.limits.loosest
        ):
            self._add_curve(curve)
        return True

    def _add_curve(self, curve: Curve, pieces: Sequence[Plane] = ()) -> None:
        """Put one plane in the place of the curve's pieces, if that is thin enough to report."""
        sample = self.sample
        self.curves.append(curve)
        self.planes = [
            plane
            for plane in self.planes
            if plane not in pieces and not curve.takes_in(plane, sample, plane.hits(sample.z))
        ]
        self._free = unclaimed(self.planes, sample.z)
        chord = self._weighed(curve.chord(sample), self._free)
        if self._admissible(chord, self._free) and not any(
            share_rows(chord, other, sample) for other in self.planes
        ):
            self.planes.append(chord)
            self._free = unclaimed(self.planes, sample.z)

    def _join_pieces(self) -> None:
        if len(self.planes) > 1:
            labels = owners(self.planes, self.sample.z)
            pieces = [(p, labels == k) for k, p in enumerate(self.planes) if not p.curved]
            if found := joined(pieces, self.sample, labels < 0):
                self._add_curve(*found)

    def _fitted(self, rough: Plane, free: Floats) -> Plane | None:
        """The proposal polished and weighed, and extended for as long as that pays."""
        best = self._polished(rough, free)
        if best is not None and best.borrowed and best.gain > 0:
            own = self._fitted(replace(best, borrowed=False), free)
            lent = any(not p.borrowed and _same_slopes(p, best) for p in self.planes)
            return best if lent and (own is None or own.gain <= best.gain) else own
        while best is not None and best.gain > 0:
            wider = (self._polished(plane, free) for plane in turns(best, self.sample, free))
            longer = max(filter(None, wider), key=lambda plane: plane.gain, default=best)
            if DEBUG and longer is not best:
                print(
                    "      turn",
                    best.w.round(3),
                    round(best.size),
                    round(best.gain),
                    longer.w.round(3),
                    round(longer.size),
                    round(longer.gain),
                )
            if longer.gain <= best.gain + 1:
                break
            best = longer
        return best

    def _polished(self, rough: Plane, free: Floats) -> Plane | None:
        plane = fitting.polish_either_way(rough, self.sample, free, self._known)
        return None if plane is None else self._weighed(plane, free)

    def _weighed(self, plane: Plane, free: Floats) -> Plane:
        """The plane with its gain, which is 0 for one that is too small or does not stand out."""
        evidence = weigh(plane, self.sample, free, self.chance.table)
        if not evidence.stands_out and self._is_regime(plane, free) and not self.earlier:
            evidence = weigh(plane, self.sample, free, None)
        fewest = max(self.limits.fewest, 2 * len(plane.cols) + 1)
        counts = evidence.stands_out and evidence.distinct >= fewest
        if DEBUG and not counts:
            print("      ", evidence)
        return replace(plane, gain=evidence.gain if counts else 0.0)

    def _is_regime(self, plane: Plane, free: Floats) -> bool:
        """Whether it is what a column does on the rest of the rows, having a rule on some.

        Such a plane may be nearly level. The column's peak at that level is then the plane's own
        doing, and no argument against it.
        """
        return plane.size > _REST * free.sum() and any(
            other.left == plane.left and set(plane.cols) <= set(other.cols) and other.size > 0
            for other in self.planes
            if other.theta != plane.theta
        )

    def _admissible(self, plane: Plane, free: Floats) -> bool:
        if plane.gain <= 0 or plane.raw_scale * GAUSSIAN_MEAN_ABS > self.limits.loosest:
            return False
        members = fitting.membership(plane, self.sample, free) > 0.5
        return self._is_regime(plane, free) or (
            holds_within_clumps(plane, self.sample, members, self.chance)
        )

    def _engulfs(self, plane: Plane) -> bool:
        """Whether it has grown into a slab around a thinner group."""
        thinner = (p for p in self.planes if p.size and refines(p, plane, self.sample.width))
        return any(share_rows(plane, other, self.sample) for other in thinner)

    def settle(self, *, tails: bool = False) -> None:
        """Refit the groups together, then drop those that no longer pay, weakest first."""
        z = self.sample.z
        self.planes.sort(key=lambda plane: plane.size)
        odds = [plane.claim(z) for plane in self.planes]

        def free(k: int) -> Floats:
            return 1 / sum(odds[:k] + odds[k + 1 :], np.ones(self.sample.rows))

        for sweep in range(3 if tails else 1):
            for k, plane in enumerate(self.planes):
                if plane.curved:
                    continue
                rest = free(k)
                if tails and sweep == 1:
                    plane = fitting.with_best_tail(plane, self.sample, rest)
                polished = self._fitted(plane, rest)
                self.planes[k] = polished or replace(plane, size=0.0)
                odds[k] = self.planes[k].claim(z)
        while self.planes:
            self.planes = [self._weighed(plane, free(k)) for k, plane in enumerate(self.planes)]
            failing = [
                k
                for k, plane in enumerate(self.planes)
                if not (
                    plane.size and (self._admissible(plane, free(k)) if tails else plane.gain > 0)
                )
            ]
            failing += [k for k, plane in enumerate(self.planes) if self._engulfs(plane)]
            if not failing:
                break
            weakest = min(failing, key=lambda k: self.planes[k].size)
            if DEBUG:
                print("   DROP", self.planes[weakest].w, self.planes[weakest].size)
            if self._engulfs(self.planes[weakest]):
                self.deferred.append(self.planes[weakest])
            self._tried.append((self.planes[weakest].hits(z), self.planes[weakest].thickness))
            del self.planes[weakest], odds[weakest]
        self._free = unclaimed(self.planes, z)


def _same_slopes(one: Plane, other: Plane) -> bool:
    width = max(*one.cols, *other.cols) + 1
    return bool(np.linalg.norm(one.weights(width) - other.weights(width)) < one.core)


def _supersedes(plane: Plane, hits: Mask, other: Plane, z: Floats) -> bool:
    """Whether `other` is a special case of `plane`: no sharper, and holding on some of its rows."""
    return bool(plane.scale < 2 * other.scale and hits[other.hits(z)].mean() > 0.85)
