"""Growing one view: steps 2, 3 and 6 of Algorithm 1, until no further group beats chance."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cplcore.arrays import Mask
from cplcore.linear.search.curves import Curve
from cplcore.linear.search.moves import halves, level, parallels
from cplcore.linear.search.noise import BOX
from cplcore.linear.search.overlap import Footprint, refines
from cplcore.linear.search.plane import THINNER, Plane
from cplcore.linear.search.proposals import Budget, propose
from cplcore.linear.search.roster import Roster
from cplcore.linear.search.sample import Sample
from cplcore.linear.search.settling import settle
from cplcore.linear.search.tracing import Tracer
from cplcore.progress import Progress

# The shares of the budget that a round may spend. Only one that finds nothing goes up a tier.
_TIERS = (0.06, 0.25, 1.0)
_MOST_ROUNDS = 20
# A round gives up on a scale after this many proposals in a row have been fitted in vain.
# Scales are eight times apart, and all planes thinner than `_THINNEST` count as one.
# Thick proposals nearly all settle on the same few planes, so fewer are tried.
_PATIENCE, _THICK_PATIENCE, _THINNEST = 5, 3, 0.002
# Two planes that blur into one thinner than this are found one at a time.
_THICK = 0.08
# A proposal is worth fitting if this share of its rows is still open to it.
_FRESH = 0.3
# A proposal up to this many times as noisy as a column's rounding may be an exact rule for it.
_ROUGH = 8.0
# This many proposals at each scale contend to be the first plane of a view.
_CONTENDERS = 3
# A slab's gain is swollen by the sharp rules inside it, so a sharp plane needs only this share.
_NEARLY_AS_GOOD = 0.5


class Growth:
    """Fills a roster. It adds the curves that it meets to `curves`."""

    def __init__(self, roster: Roster, curves: list[Curve], rng: np.random.Generator) -> None:
        self._roster, self._judge, self._sample = roster, roster.judge, roster.sample
        self._tracer, self._rng = Tracer(roster, curves), rng
        self._halved = False
        self._levelled: set[int] = set()

    def run(
        self, leads: Sequence[Plane], budget: Budget, progress: Progress, wanted: int = 0
    ) -> None:
        """`leads` are the planes that the view before deferred. If only the largest few planes are
        `wanted`, it stops when the rest of the rows are too few to hold another as large."""
        roster, fewest = self._roster, self._judge.fewest
        tier, rounds = 0, 0
        while tier < len(_TIERS) and len(wide := roster.pool(wide=True)) >= fewest:
            before, free, pool = roster.planes, roster.free, roster.pool()
            # Beside exact rules, a noisy group is likely to be a blur of further ones.
            if tier == 1 or len(pool) < fewest or any(plane.tail == BOX for plane in before):
                pool = wide
            report = progress.part(*[1 - free.mean() * (1 - tier / 4)] * 2)
            share = replace(budget.share(_TIERS[tier]), regressions=tier == 0)
            found = [*before, *leads]
            proposals = list(propose(self._judge, pool, found, share, self._rng, report))
            if not before:
                proposals = self._open_with(proposals, report)
            self._consider(proposals, report)
            if roster.planes != before:
                settle(roster)
            # A plane that was taken in may have been dropped again, and would be every time.
            moved = len(roster.planes) != len(before) or np.abs(roster.free - free).sum() > fewest
            if not moved or (rounds := rounds + 1) >= _MOST_ROUNDS:
                tier += 1
            if wanted and sum(plane.size > roster.free.sum() for plane in roster.planes) >= wanted:
                return

    def finish(self) -> None:
        self._tracer.join_pieces()
        settle(self._roster, final=True)

    def _open_with(self, proposals: Sequence[Plane], progress: Progress) -> list[Plane]:
        """An empty view takes its character from its first plane, so that one is chosen with care.

        The best few proposals at each scale are fitted, and offered by their true gain until one
        is taken. Returns the rest, and then the proposals that were not looked at.
        """
        roster = self._roster
        fitted: list[Plane] = []
        waiting, seen, counts = [], list(roster.tried), Counter[int]()
        for rough in proposals:
            hits = rough.hits(self._sample.z) if counts[_scale(rough)] < _CONTENDERS else None
            if hits is None or (footprint := Footprint.of(rough, hits)).repeats(seen):
                waiting.append(rough)
                continue
            progress(0.0, "Looking for equations")
            counts[_scale(rough)] += 1
            plane = self._fitted(rough, hits, seen)
            if plane is not None and plane.gain > -np.inf:
                fitted.append(plane)
                seen.append(roster.footprint(plane))
            else:
                seen.append(footprint)
        ranked: list[Plane] = []
        fitted.sort(key=lambda plane: -plane.gain)
        for slab in fitted:
            sharper = [plane for plane in fitted if _goes_before(plane, slab, self._sample)]
            ranked += [plane for plane in (*sharper, slab) if plane not in ranked]
        while ranked and not roster.planes:
            self._offer(ranked.pop(0))
        return ranked + waiting

    def _consider(self, proposals: Sequence[Plane], progress: Progress) -> None:
        roster, failures = self._roster, Counter[int]()
        for rough in proposals:
            # Each scale has its own patience, or thick slabs would use up that for thin planes.
            scale = _scale(rough)
            if failures[scale] >= (_PATIENCE if rough.thickness < _THICK / 4 else _THICK_PATIENCE):
                continue
            hits = rough.hits(self._sample.z)
            fresh = hits & (roster.open_to(rough) > 0.5)
            footprint = Footprint.of(rough, fresh)
            least = max(self._judge.fewest / 2, _FRESH * np.count_nonzero(hits))
            # A contender has shown its worth, however much it is like something that failed.
            tried = [] if rough.size else roster.tried
            if footprint.count < least or footprint.repeats(tried):
                continue
            progress(0.0, "Looking for equations")
            if self._offer(self._fitted(rough, fresh, tried)):
                failures[scale] = 0
            else:
                roster.tried.append(footprint)
                failures[scale] += 1

    def _fitted(
        self, rough: Plane, rows: Mask | None = None, seen: Sequence[Footprint] = ()
    ) -> Plane | None:
        """A proposal that holds `rows`, fitted to those open to it; None if it has been `seen`."""
        roster, judge, free = self._roster, self._judge, self._roster.open_to(rough)
        if rows is not None and not rough.size:
            rough = replace(rough, size=rows.sum() + 0.0, clutter=free.sum() * rough.chance_density)
            ruled = any(plane.tail == BOX and plane.left == rough.left for plane in roster.planes)
            # Rules for one column are written alike, and in their crowd a rough one looks thick.
            if ruled and (floor := self._sample.floor[rough.left]) < rough.scale < _ROUGH * floor:
                rough = replace(rough, scale=floor, size=rough.size * floor / rough.scale)

        def stale(plane: Plane) -> bool:
            return bool(seen) and roster.footprint(plane).repeats(seen)

        plane = judge.fitted(rough, free, roster.planes, roster.deferred, stale)
        if plane is not None and (own := roster.open_to(plane)).sum() < free.sum():
            return judge.weighed(plane, own, roster.planes)
        return plane

    def _offer(self, plane: Plane | None) -> bool:
        """Take a fitted plane into the view, with its relatives, if it earns a place."""
        roster = self._roster
        if plane is None:
            return False
        if self._offer_halves(plane) or roster.widen_to(plane):
            return True
        admitted = self._judge.admits(plane, roster.open_to(plane), roster.planes)
        # A plane that stands out but does not pay may be a stretch of a curve, and show the way.
        curved = plane.gain > -np.inf and self._tracer.takes(plane, admitted)
        if curved or not (admitted and roster.take(plane)):
            roster.tried.append(roster.footprint(plane))
            return False
        if not plane.borrowed:
            self._offer_relatives(plane)
        return True

    def _offer_halves(self, plane: Plane) -> bool:
        """A thick plane may be two that lie close together. Each view tries that once."""
        free = self._roster.free
        if self._halved or plane.thickness < _THICK or plane.size < 0.5 * free.sum():
            return False
        self._halved = True
        return self._roster.take_together(halves(plane, self._sample, free))

    def _offer_relatives(self, plane: Plane) -> None:
        roster, fewest = self._roster, self._judge.fewest
        for parallel in parallels(plane, self._sample, roster.pool(), fewest):
            found = self._fitted(parallel)
            if found and THINNER * found.scale < plane.scale:
                # The slopes of a slab are too rough to be lent to a sharper rule.
                found = self._fitted(replace(found, borrowed=False))
            self._offer(found)
        if plane.left not in self._levelled and len(pool := roster.pool()) >= fewest:
            self._levelled.add(plane.left)
            self._offer(self._fitted(level(plane, self._sample, pool)))


def _scale(plane: Plane) -> int:
    return round(math.log(max(plane.thickness, _THINNEST), 8))


def _goes_before(thin: Plane, slab: Plane, sample: Sample) -> bool:
    """Whether it would evict the slab, or is far sharper and pays nearly as well."""
    rival = THINNER * thin.thickness < slab.thickness and thin.gain > _NEARLY_AS_GOOD * slab.gain
    return thin.gain > 0 and (rival or refines(thin, slab, sample))
