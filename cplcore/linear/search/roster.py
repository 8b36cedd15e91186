"""The groups of a view while it grows: who claims which rows, and who may join."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.linear.search.judge import Judge
from cplcore.linear.search.moves import turns
from cplcore.linear.search.overlap import (
    Footprint,
    refines,
    share_rows,
    supersedes,
    within_rounding,
)
from cplcore.linear.search.plane import THINNER, Plane, unclaimed

# A group's noise is widened only if that makes it this many times as large.
_WIDER = 1.1


class Roster:
    def __init__(self, judge: Judge) -> None:
        self.judge, self.sample = judge, judge.sample
        self.planes: list[Plane] = []
        self.deferred: list[Plane] = []
        """Good planes that share rows with this view's, and so belong to another view."""
        self.tried: list[Footprint] = []
        """Planes that came to nothing."""
        self.free = np.ones(judge.sample.rows)
        """Each row's chance of belonging to none of the planes."""
        self._claims: dict[Plane, Floats] = {}

    def keep(self, planes: Iterable[Plane]) -> None:
        self.planes, old = list(planes), self._claims
        self._claims = {p: old[p] if p in old else p.claim(self.sample.z) for p in self.planes}
        self.free = self._unclaimed(self.planes)

    def others(self, plane: Plane) -> list[Plane]:
        return [other for other in self.planes if other is not plane]

    def open_to(self, plane: Plane) -> Floats:
        """`free` as `plane` sees it: no claim of its own counts, nor of a slab that may hide it."""
        firm = [other for other in self.others(plane) if not _blurs(other, plane)]
        return self.free if len(firm) == len(self.planes) else self._unclaimed(firm)

    def pool(self, *, wide: bool = False) -> Ints:
        """The rows of no group; if `wide`, also those of one so thick that it may hide others."""
        if not wide or not self.planes:
            return np.flatnonzero(self.free > 0.5)
        thinnest = min(self.planes, key=lambda plane: plane.thickness)
        firm = [other for other in self.planes if not _blurs(other, thinnest)]
        return np.flatnonzero(self._unclaimed(firm) > 0.5)

    def footprint(self, plane: Plane) -> Footprint:
        return Footprint.of(plane, plane.hits(self.sample.z) & (self.free > 0.5))

    def take(self, plane: Plane) -> bool:
        """Add it, in the place of the groups that it makes needless, if it belongs to this view."""
        sample = self.sample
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
        self.keep([*(other for other in rivals if other not in shared), plane])
        return True

    def take_together(self, planes: Sequence[Plane], replaced: Sequence[Plane] = ()) -> bool:
        """Add several planes at once, if each earns its place beside the others."""
        kept, weighed = [plane for plane in self.planes if plane not in replaced], []
        for plane in planes:
            others = [*kept, *(other for other in planes if other is not plane)]
            free = unclaimed(others, self.sample.z)
            weighed.append(self.judge.weighed(plane, free, others))
            if not self.judge.admits(weighed[-1], free, others):
                return False
        if weighed:
            self.keep([*kept, *weighed])
        return bool(weighed)

    def widen_to(self, plane: Plane) -> bool:
        """A plane that differs from a group's by rounding alone is that group's noise."""
        z = self.sample.z
        rule = next((p for p in self.planes if within_rounding(plane, p, self.sample)), None)
        if rule is None or plane.gain <= 0 or rule.curved:
            return False
        r = rule.residuals(z)[rule.hits(z) | plane.hits(z)]
        scale = float(np.sqrt(np.nanmean(r**2)))
        if scale < _WIDER * rule.scale:
            return False
        clutter = self.free.sum() * rule.chance_density
        wider = replace(rule, scale=scale, raw_scale=scale, tail=0.0, size=len(r), clutter=clutter)
        self.keep(wider if other is rule else other for other in self.planes)
        return True

    def _unclaimed(self, planes: Sequence[Plane]) -> Floats:
        total = np.ones(self.sample.rows)
        for plane in planes:
            total += self._claims[plane]
        return 1 / total


def _blurs(thick: Plane, thin: Plane) -> bool:
    return thick.left == thin.left and thick.thickness > THINNER * thin.thickness
