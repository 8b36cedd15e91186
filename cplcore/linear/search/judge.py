"""Whether a plane earns a place in a view: the criterion, and the limits on what is a group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cplcore.arrays import Floats, Mask
from cplcore.linear.search import fitting
from cplcore.linear.search.chance import Chance
from cplcore.linear.search.evidence import LOCALLY_SHARP, local_sharpness, weigh
from cplcore.linear.search.moves import turns
from cplcore.linear.search.overlap import same_slopes, within_rounding
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import GAUSSIAN_MEAN_ABS, ROUNDING_NOISE, Sample

# A level regime must hold this share of the rows that the view's other groups leave.
_REST = 0.6
# Where one relation holds, what it leaves is seldom pure noise, and invites loose planes. So a
# noisy plane in a later view must save this many nats more, in all and per row. Unless it holds
# on nearly the whole table, it must be this sharp locally as well.
_LATER, _LATER_PER_ROW, _LATER_SHARP, _WHOLE = 6.0, 0.3, 6.0, 0.85
# Proposals are screened on this many rows, if that leaves them about this many for each term.
_FEW, _ROWS_PER_TERM = 1500, 15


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

    @cached_property
    def _few(self) -> tuple[Sample, Floats]:
        return self.sample.head(_FEW), self.chance.table[:, :_FEW].copy()

    def screened(self, rough: Plane, free: Floats) -> Plane | None:
        """A large, thick proposal fitted on a few rows, where most come to nothing at less cost."""
        share = _FEW / self.sample.rows
        large = share * rough.size > _ROWS_PER_TERM * (len(rough.cols) + 4)
        if share > 0.5 or not large or rough.borrowed or fitting.near_rounding(rough, self.sample):
            return rough
        (few, chance), free = self._few, free[:_FEW]
        small = replace(rough, size=rough.size * share, clutter=rough.clutter * share)
        plane = fitting.polish(small, few, free, self.known)
        if plane is None or (self.known and not weigh(plane, few, free, chance).stands_out):
            return None
        return replace(plane, size=plane.size / share, clutter=plane.clutter / share)

    def fitted(self, rough: Plane, free: Floats, view: Sequence[Plane]) -> Plane | None:
        """The plane polished and weighed, and turned for as long as that pays."""
        best = self.polished(rough, free, view)
        while best is not None and best.gain > 0 and not best.borrowed:
            turned = (self.polished(p, free, view) for p in turns([best], self.sample, free))
            held = self.held(best, free)
            fuller = (plane for plane in turned if plane and self.held(plane, free) > held)
            better = max(fuller, key=lambda plane: plane.gain, default=best)
            if better.gain <= best.gain + 1:
                break
            best = better
        return best

    def held(self, plane: Plane, free: Floats) -> float:
        return float(free @ plane.hits(self.sample.z))

    def polished(self, rough: Plane, free: Floats, view: Sequence[Plane]) -> Plane | None:
        plane = fitting.polish_either_way(rough, self.sample, free, self.known)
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
        members = fitting.membership(plane, self.sample, free) > 0.5
        if any(_rounds_coarsely(plane, members, other, self.sample) for other in view):
            return False
        sharpness = local_sharpness(plane, self.sample, members, self.chance)
        if self._is_afterthought(plane):
            return sharpness > (LOCALLY_SHARP if members.mean() > _WHOLE else _LATER_SHARP)
        return sharpness > LOCALLY_SHARP or _is_regime(plane, free, view)

    def _is_afterthought(self, plane: Plane) -> bool:
        return bool(self.known and plane.raw_scale > 2 * self.sample.floor[plane.left])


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
