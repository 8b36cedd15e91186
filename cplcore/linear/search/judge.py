"""Whether a plane earns a place in a view: the criterion, and the limits on what is a group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cplcore.arrays import Floats, Mask
from cplcore.linear.search import fitting
from cplcore.linear.search.chance import Chance
from cplcore.linear.search.combs import is_tooth
from cplcore.linear.search.evidence import LOCALLY_SHARP, local_sharpness, weigh
from cplcore.linear.search.moves import reworded, turns
from cplcore.linear.search.noise import BOX
from cplcore.linear.search.overlap import is_fringe, outdone, restates, same_slopes, within_rounding
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import GAUSSIAN_MEAN_ABS, ROUNDING_NOISE, Sample

# A level regime must hold this share of the rows that the view's other groups leave.
_REST = 0.6
# Where one relation holds, what it leaves is seldom pure noise, and invites loose planes. So a
# noisy plane in a later view must save this many nats more, in all and per row. Unless it holds
# on nearly the whole table, it must be this sharp locally as well.
_LATER, _LATER_PER_ROW, _LATER_SHARP, _WHOLE = 6.0, 0.3, 6.0, 0.85
# A rule counts as noisy there if even its rounding leaves this many spreads.
_COARSE = 0.02
# In a crowd, a rule picks up a few percent more rows by luck wherever it is turned.
_FULLER = 1.05


@dataclass(frozen=True)
class Judge:
    """Fits and weighs planes, given the `known` planes of earlier views and `chance` under them.

    In its methods, `free` is each row's chance of belonging to none of the view's other planes.
    """

    sample: Sample
    known: Sequence[Plane]
    chance: Chance
    loosest: float
    """The largest Φ of a dependency. Anything looser is a trend."""
    fewest: float
    """The fewest distinct rows of the sample that make a group, rather than an exception."""

    def fitted(
        self,
        rough: Plane,
        free: Floats,
        view: Sequence[Plane],
        waiting: Sequence[Plane] = (),
        stale: fitting.Stale = None,
    ) -> Plane | None:
        """The plane polished and weighed, and moved for as long as that wins it rows.

        Those `waiting` for a later view may offer it other forms, as the known ones do.
        """
        best = self.polished(rough, free, view, stale)
        if best is not None and (form := reworded(best, [*self.known, *waiting], self.sample)):
            best = self.polished(form, free, view) or best
        while best and not best.borrowed and (best.gain > 0 or fitting.is_crowded(best)):
            moved = (self.polished(p, free, view) for p in turns([best], self.sample, free))
            held = {plane: self.held(plane, free) for plane in (best, *filter(None, moved))}
            # Reaching into a crowd gives a rule denser flanks, and so a lower gain, on the rows
            # that it had before as well. So a whole group's worth of new rows settles the matter.
            better = [
                plane
                for plane, rows in held.items()
                if ((rows > held[best] or best.gain <= 0) and plane.gain > best.gain + 1)
                or (
                    rows > _FULLER * held[best] + self.fewest
                    and plane.tail == BOX
                    and plane.gain > 0
                )
            ]
            if not better:
                break
            best = max(better, key=lambda plane: plane.gain)
        return best

    def held(self, plane: Plane, free: Floats) -> float:
        return float(free @ plane.hits(self.sample.z))

    def polished(
        self, rough: Plane, free: Floats, view: Sequence[Plane], stale: fitting.Stale = None
    ) -> Plane | None:
        plane = fitting.polish_either_way(rough, self.sample, free, self.known, stale)
        return None if plane is None else self.weighed(plane, free, view)

    def weighed(self, plane: Plane, free: Floats, view: Sequence[Plane]) -> Plane:
        """The plane with its gain: -inf for one that is too small or does not stand out."""
        evidence = weigh(plane, self.sample, free, self.chance.table)
        if not evidence.stands_out and not self.known and _is_regime(plane, free, view):
            evidence = weigh(plane, self.sample, free, None)
        enough = evidence.distinct >= max(self.fewest, 2 * len(plane.cols) + 1)
        gain = evidence.gain - self._is_afterthought(plane) * (
            _LATER + _LATER_PER_ROW * evidence.distinct
        )
        return replace(plane, gain=gain if evidence.stands_out and enough else -np.inf)

    def admits(self, plane: Plane, free: Floats, view: Sequence[Plane]) -> bool:
        """Whether a weighed plane pays, is thin, and is more than a row of clumps."""
        # Several terms of equal weight make a plane thinner than its explained column shows.
        allowance = np.clip(np.linalg.norm(plane.w) / np.sqrt(2), 1, 1.25)
        if plane.gain <= 0 or plane.raw_scale * GAUSSIAN_MEAN_ABS > self.loosest * allowance:
            return False
        if any(within_rounding(plane, rule, self.sample) for rule in self.known):
            return False
        if any(restates(plane, rule, self.sample) for rule in self.known):
            return False
        if any(is_fringe(plane, other, self.sample) for other in view):
            return False
        if is_tooth(plane, self.sample):
            return False
        members = fitting.membership(plane, self.sample, free) > 0.5
        if any(_rounds_coarsely(plane, members, other, self.sample) for other in view):
            return False
        if outdone(plane, members, view, self.sample):
            return False
        sharpness = local_sharpness(plane, self.sample, members, self.chance)
        if self._is_afterthought(plane):
            return sharpness > (LOCALLY_SHARP if members.mean() > _WHOLE else _LATER_SHARP)
        return sharpness > LOCALLY_SHARP or _is_regime(plane, free, view)

    def _is_afterthought(self, plane: Plane) -> bool:
        return bool(self.known) and (not plane.is_exact(self.sample) or plane.raw_scale > _COARSE)


def _rounds_coarsely(plane: Plane, members: Mask, rule: Plane, sample: Sample) -> bool:
    """Whether it is just a larger `rule`, on rows whose every value has one decimal fewer."""
    grids = 10 * sample.floor[plane.cols] / ROUNDING_NOISE
    if rule.size < plane.size or not sample.rounded[plane.cols].all() or not members.any():
        return False
    if abs(rule.theta - plane.theta) > np.abs(plane.w) @ grids / 2:
        return False
    steps = (sample.z[np.ix_(plane.cols, members)] - sample.zero[plane.cols, None]) / grids[:, None]
    coarse = (np.abs(steps - steps.round()) < 1e-6).all(axis=0)
    return bool(coarse.mean() > 0.5) and same_slopes(plane, rule, sample)


def _is_regime(plane: Plane, free: Floats, view: Sequence[Plane]) -> bool:
    """Whether it is what a column does on the rest of the rows, having a rule on some.

    Such a plane may be nearly level. The column's peak at that level is then the plane's own
    doing, and no argument against it.
    """
    return plane.size > _REST * free.sum() and any(
        set(plane.cols) <= set(other.cols) for other in view
    )
