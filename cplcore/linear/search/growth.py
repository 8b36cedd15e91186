"""Growing one view: steps 2, 3 and 6 of Algorithm 1, until no further group beats chance."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search import fitting
from cplcore.linear.search.curves import BENT, STRAIGHT, Curve, bend, broken_line, joined, surface
from cplcore.linear.search.judge import Judge
from cplcore.linear.search.moves import halves, level, parallels, realigned, shortened, turns
from cplcore.linear.search.overlap import (
    Footprint,
    refines,
    same_slopes,
    share_rows,
    supersedes,
    within_rounding,
)
from cplcore.linear.search.plane import THINNER, Plane, owners, unclaimed
from cplcore.linear.search.proposals import Budget, propose
from cplcore.progress import Progress

# The shares of the budget that a round may spend. Only one that finds nothing goes up a tier.
_TIERS = (0.06, 0.25, 1.0)
_MOST_ROUNDS = 20
# A round gives up on a scale after this many proposals in a row have been fitted in vain.
# Scales are eight times apart, and all planes thinner than `_THINNEST` count as one.
# Thick proposals nearly all settle on the same few planes, so fewer are tried.
_PATIENCE, _THICK_PATIENCE, _THINNEST = 5, 3, 0.002
# A bent plane that holds this share of its curve's rows is a slab around it, not a piece of it.
_MOST_OF_CURVE = 0.7
# Two planes that blur into one thinner than this are found one at a time.
_THICK = 0.08
# This many proposals at each scale contend to be the first plane of a view.
_CONTENDERS = 3
# Among rival rules, a term that only a few rows need stays if fewer than this share of the
# rows would do without it.
_SHORTER = 0.93


class Growth:
    """The search for one view. It adds the curves that it meets to `curves`."""

    def __init__(self, judge: Judge, curves: list[Curve], rng: np.random.Generator) -> None:
        self.planes: list[Plane] = []
        self.deferred: list[Plane] = []
        """Good planes that share rows with this view's, and so belong to another view."""
        self._judge, self._sample, self._curves, self._rng = judge, judge.sample, curves, rng
        self._claims: dict[Plane, Floats] = {}
        self._free = np.ones(judge.sample.rows)
        self._tried: list[Footprint] = []
        self._halved = False
        self._broken: set[frozenset[int]] = set()
        self._levelled: set[int] = set()

    def run(self, leads: Sequence[Plane], budget: Budget, progress: Progress) -> None:
        """`leads` are the planes that the view before deferred."""
        tier, rounds, fewest = 0, 0, self._judge.fewest
        while tier < len(_TIERS) and len(self._pool(wide=True)) >= fewest:
            before, pool = list(self.planes), self._pool()
            if tier == 1 or len(pool) < fewest:
                pool = self._pool(wide=True)
            report = progress.part(*[1 - self._free.mean() * (1 - tier / 4)] * 2)
            share = replace(budget.share(_TIERS[tier]), regressions=tier == 0)
            found = [*self.planes, *leads]
            self._consider(propose(self._judge, pool, found, share, self._rng, report), report)
            if self.planes != before and (rounds := rounds + 1) < _MOST_ROUNDS:
                self._settle()
            else:
                tier += 1
        self._join_pieces()
        self._settle(final=True)

    def _pool(self, *, wide: bool = False) -> Ints:
        """The rows of no group; if `wide`, also those of one so thick that it may hide others."""
        thinnest = min(self.planes, key=lambda plane: plane.thickness, default=None)
        return np.flatnonzero((self._open_to(thinnest) if wide and thinnest else self._free) > 0.5)

    def _open_to(self, plane: Plane) -> Floats:
        """Each row's chance of being unclaimed, but for groups that `plane` could be a part of."""
        firm = [other for other in self.planes if not _blurs(other, plane)]
        if len(firm) == len(self.planes):
            return self._free
        return 1 / sum((self._claims[other] for other in firm), np.ones(self._sample.rows))

    def _keep(self, planes: Iterable[Plane]) -> None:
        self.planes = list(planes)
        z, old = self._sample.z, self._claims
        self._claims = {p: old[p] if p in old else p.claim(z) for p in self.planes}
        self._free = 1 / sum(self._claims.values(), np.ones(self._sample.rows))

    def _consider(self, proposals: Iterable[Plane], progress: Progress) -> None:
        failures: Counter[int] = Counter()
        for rough in self._best_first(list(proposals), progress):
            # Each scale has its own patience, or thick slabs would use up that for thin planes.
            scale = _scale(rough)
            if failures[scale] >= (_PATIENCE if rough.thickness < _THICK / 4 else _THICK_PATIENCE):
                continue
            hits = rough.hits(self._sample.z)
            fresh = hits & (self._open_to(rough) > 0.5)
            count = np.count_nonzero(fresh)
            if count < max(self._judge.fewest / 2, 0.3 * np.count_nonzero(hits)):
                continue
            if Footprint.of(rough, fresh).repeats(self._tried):
                continue
            progress(0.0, "Looking for equations")
            if self._offer(self._fitted(rough, fresh)):
                failures[scale] = 0
            else:
                self._tried.append(Footprint.of(rough, fresh))
                failures[scale] += 1

    def _best_first(self, proposals: list[Plane], progress: Progress) -> list[Plane]:
        """An empty view takes its character from its first plane, so that one is chosen with care:
        the best few proposals at each scale are fitted, and go by their true gain."""
        if self.planes:
            return proposals
        fitted: list[Plane] = []
        footprints: list[Footprint] = []
        seen: Counter[int] = Counter()
        for rough in proposals:
            if seen[_scale(rough)] >= _CONTENDERS:
                continue
            hits = rough.hits(self._sample.z)
            if not Footprint.of(rough, hits).repeats(footprints + self._tried):
                progress(0.0, "Looking for equations")
                seen[_scale(rough)] += 1
                plane = self._fitted(rough, hits)
                if plane is not None and plane.gain > -np.inf:
                    fitted.append(plane)
                    footprints.append(self._footprint(plane))
                else:
                    self._tried.append(Footprint.of(rough, hits))
        return sorted(fitted, key=lambda plane: -plane.gain) + proposals

    def _footprint(self, plane: Plane) -> Footprint:
        return Footprint.of(plane, plane.hits(self._sample.z) & (self._free > 0.5))

    def _fitted(self, rough: Plane, rows: Mask | None = None) -> Plane | None:
        """A proposal, fitted to the rows that are open to it. `rows` are those that it holds."""
        judge, free = self._judge, self._open_to(rough)
        if rows is not None and not rough.size:
            rough = replace(rough, size=rows.sum() + 0.0, clutter=free.sum() * rough.chance_density)
        plane = judge.screened(rough, free)
        if plane is None or (plane is not rough and self._footprint(plane).repeats(self._tried)):
            return None
        plane = judge.fitted(plane, free, self.planes)
        if plane is not None and self._open_to(plane).sum() < free.sum():
            return judge.weighed(plane, self._open_to(plane), self.planes)
        return plane

    def _offer(self, plane: Plane | None) -> bool:
        """Take a fitted plane into the view, with its relatives, if it earns a place."""
        if plane is None:
            return False
        if self._offer_halves(plane) or self._widen_to(plane):
            return True
        admitted = self._judge.admits(plane, self._open_to(plane), self.planes)
        # A plane that stands out but does not pay may be a stretch of a curve, and show the way.
        curved = plane.gain > -np.inf and self._is_on_curve(plane, admitted)
        if curved or not (admitted and self._make_room(plane)):
            self._tried.append(self._footprint(plane))
            return False
        self._keep([*self.planes, plane])
        if not plane.borrowed:
            self._offer_relatives(plane)
        return True

    def _offer_halves(self, plane: Plane) -> bool:
        """A thick plane may be two that lie close together. Each view tries that once."""
        if self._halved or plane.thickness < _THICK or plane.size < 0.5 * self._free.sum():
            return False
        self._halved = True
        return self._offer_together(halves(plane, self._sample, self._free))

    def _offer_together(self, planes: Sequence[Plane], replaced: Sequence[Plane] = ()) -> bool:
        """Take in several planes at once, if each earns its place beside the others."""
        kept, weighed = [plane for plane in self.planes if plane not in replaced], []
        for plane in planes:
            others = [*kept, *(other for other in planes if other is not plane)]
            free = unclaimed(others, self._sample.z)
            weighed.append(self._judge.weighed(plane, free, others))
            if not self._judge.admits(weighed[-1], free, others):
                return False
        if weighed:
            self._keep([*kept, *weighed])
        return bool(weighed)

    def _widen_to(self, plane: Plane) -> bool:
        """A plane that differs from a group's by rounding alone is that group's noise."""
        sample = self._sample
        rule = next((p for p in self.planes if within_rounding(plane, p, sample)), None)
        if rule is None or plane.gain <= 0 or rule.curved:
            return False
        r = rule.residuals(sample.z)[rule.hits(sample.z) | plane.hits(sample.z)]
        scale = float(np.sqrt(np.nanmean(r**2)))
        if scale < 1.1 * rule.scale:
            return False
        clutter = self._free.sum() * rule.chance_density
        wider = replace(rule, scale=scale, raw_scale=scale, tail=0.0, size=len(r), clutter=clutter)
        self._keep(wider if other is rule else other for other in self.planes)
        return True

    def _make_room(self, plane: Plane) -> bool:
        """Remove the groups that it makes needless. False if it belongs to another view."""
        sample = self._sample
        rivals = [other for other in self.planes if not supersedes(plane, other, sample)]
        if any(within_rounding(plane, other, sample) for other in rivals):
            return False
        forms = [plane]
        if rivals and all(other.left != plane.left for other in rivals):
            # The rows of equations for other columns may hide how far this one reaches.
            forms += turns([plane], sample, np.ones(sample.rows))
        shared = [other for other in rivals if any(share_rows(p, other, sample) for p in forms)]
        if not all(refines(plane, other, sample) for other in shared):
            self.deferred.append(plane)
            return False
        self.deferred += shared
        self.planes = [other for other in rivals if other not in shared]
        return True

    def _offer_relatives(self, plane: Plane) -> None:
        sample = self._sample
        for parallel in parallels(plane, sample, self._pool(), self._judge.fewest):
            self._offer(self._fitted(parallel))
        if plane.left not in self._levelled and len(self._pool()) >= self._judge.fewest:
            self._levelled.add(plane.left)
            self._offer(self._fitted(level(plane, sample, self._pool())))

    def _is_on_curve(self, plane: Plane, admitted: bool) -> bool:
        """Whether it is a piece of a curve: of a known one, or of one that its bend gives away."""
        sample, hits = self._sample, plane.hits(self._sample.z)
        if any(curve.takes_in(plane, sample, hits) for curve in self._curves):
            return True
        members = hits & (self._free > 0.5)
        if (left_over := bend(plane, sample, members)) > STRAIGHT:
            return False
        unrelated = [other for other in self.planes if not set(plane.cols) <= set(other.cols)]
        curve = surface(plane.cols, sample, members | (unclaimed(unrelated, sample.z) > 0.5))
        related = [other for other in self.planes if other not in unrelated]
        if (cols := frozenset(plane.cols)) not in self._broken:
            self._broken.add(cols)
            if self._offer_together(broken_line(curve, sample), related):
                return True
        # A slab around all of it may yet give way to straight regimes, so that decides nothing.
        slab = members.sum() > _MOST_OF_CURVE * curve.rows.sum()
        if admitted and (slab or left_over > BENT):
            return False
        on_it = curve.rows[members].mean() > 0.5 and curve.loss(plane, sample, members) < 1
        if on_it and curve.distance[curve.rows].mean() < self._judge.loosest:
            self._add_curve(curve)
        return True

    def _join_pieces(self) -> None:
        if len(self.planes) > 1:
            labels = owners(self.planes, self._sample.z)
            pieces = [(p, labels == k) for k, p in enumerate(self.planes) if not p.curved]
            if found := joined(pieces, self._sample, labels < 0):
                self._add_curve(*found)

    def _add_curve(self, curve: Curve, pieces: Sequence[Plane] = ()) -> None:
        """Put one plane in the place of the curve's pieces, if that is thin enough to report."""
        sample, judge = self._sample, self._judge
        self._curves.append(curve)
        self._keep(
            plane
            for plane in self.planes
            if plane not in pieces and not curve.takes_in(plane, sample, plane.hits(sample.z))
        )
        chord = judge.weighed(curve.chord(sample), self._free, [])
        alone = not any(share_rows(chord, other, sample) for other in self.planes)
        if alone and judge.admits(chord, self._free, []):
            self._keep([*self.planes, chord])

    def _settle(self, *, final: bool = False) -> None:
        """Refit the groups in turn, then drop those that no longer pay, smallest first."""
        z, judge = self._sample.z, self._judge
        self._keep(realigned(self.planes, self._sample))
        claims = dict(sorted(self._claims.items(), key=lambda item: item[0].size))

        def without(plane: Plane) -> tuple[Floats, list[Plane]]:
            others = [other for other in claims if other is not plane]
            return 1 / sum((claims[other] for other in others), np.ones(z.shape[1])), others

        for sweep in range(2 if final else 1):
            for plane in [plane for plane in claims if not plane.curved]:
                refitted = self._refitted(plane, *without(plane), tails=final and sweep == 0)
                del claims[plane]
                if refitted is not None:
                    claims[refitted] = refitted.claim(z)
        while True:
            failing = [
                plane
                for plane in claims
                if self._yields(plane, claims, final) or not judge.admits(plane, *without(plane))
            ]
            if not failing:
                break
            weakest = min(failing, key=lambda plane: (plane.gain <= 0, plane.size))
            if self._yields(weakest, claims, final):
                self.deferred.append(weakest)
            self._tried.append(Footprint.of(weakest, weakest.hits(z)))
            del claims[weakest]
            claims = {judge.weighed(plane, *without(plane)): claims[plane] for plane in claims}
        dropped = len(claims) < len(self.planes)
        self._claims = claims
        self._keep(claims)
        if final and dropped:
            self._settle(final=True)

    def _refitted(
        self, plane: Plane, free: Floats, others: Sequence[Plane], *, tails: bool
    ) -> Plane | None:
        judge = self._judge
        if tails:
            plane = fitting.with_best_tail(plane, self._sample, free)
        if not plane.borrowed:
            fitted = judge.fitted(plane, free, others)
            if fitted is None or not tails:
                return fitted
            shorter = (judge.polished(p, free, others) for p in shortened(fitted, self._sample))
            plain = max(filter(None, shorter), key=lambda p: judge.held(p, free), default=fitted)
            return (
                plain if judge.held(plain, free) > _SHORTER * judge.held(fitted, free) else fitted
            )
        own = replace(plane, borrowed=False)
        if not any(
            not other.borrowed and same_slopes(other, plane, self._sample) for other in others
        ):
            return judge.fitted(own, free, others)
        options = (judge.polished(option, free, others) for option in (plane, own))
        return max(filter(None, options), key=lambda option: option.gain, default=None)

    def _yields(self, plane: Plane, view: Iterable[Plane], final: bool) -> bool:
        """Whether it has come to share rows with a group that is thinner or, at last, stronger."""
        sample = self._sample
        return any(
            share_rows(plane, other, sample)
            for other in view
            if refines(other, plane, sample)
            or (final and other.gain > plane.gain and other.left != plane.left)
        )


def _scale(plane: Plane) -> int:
    return round(math.log(max(plane.thickness, _THINNEST), 8))


def _blurs(thick: Plane, thin: Plane) -> bool:
    return thick.left == thin.left and thick.thickness > THINNER * thin.thickness
