"""The whole search: one view after another, until what is left restates them or is luck."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cplcore.linear.search.chance import Chance
from cplcore.linear.search.curves import BENT, Curve, bend
from cplcore.linear.search.evidence import LOCALLY_SHARP, local_sharpness, weigh
from cplcore.linear.search.fitting import membership
from cplcore.linear.search.fragments import fragments
from cplcore.linear.search.growth import Growth
from cplcore.linear.search.judge import Judge
from cplcore.linear.search.overlap import share_rows
from cplcore.linear.search.plane import Plane, owners, unclaimed
from cplcore.linear.search.proposals import Budget
from cplcore.linear.search.pruning import LOOSE
from cplcore.linear.search.roster import Roster
from cplcore.linear.search.sample import Sample
from cplcore.progress import Progress

# Φ = 1/3 is R² of about 0.9. A relation looser than that is a trend, not an equation.
LOOSEST = 1 / 3
_MOST_VIEWS = 24
# Subsets of columns tried on 4,096 rows of a dozen columns: enough to hit a 6% group of any three.
_SUBSETS = 5000
# Among hundreds of columns, a group shows only as faint correlations, which compete with those of
# every other pair. So there are this many subsets for each pair, up to a limit.
_PER_PAIR, _MOST_SUBSETS = 0.4, 60_000
# Long equations are found by climbing alone, which takes this many starts for a 10% group.
_CLIMBS = 80
# Past this many rows, tries grow with the table, up to this many times the usual.
_LARGE, _MOST_TRIES = 100_000, 4
# Views after the first start from its leads and hints, and get this share of its budget.
_LATER = 0.25
# Correlated columns give a loose regression for nearly every column. Once this many views are
# loose, each further one must be twice as thin as the last had to be.
_LOOSE_VIEWS = 2


@dataclass(frozen=True)
class Effort:
    rows: int
    """The size of the sample."""
    tries: float
    """Proposals, relative to the normal effort."""
    rarest: float
    """The least share of the rows that makes a group."""

    def for_rows(self, rows: int) -> "Effort":
        """On a very large table, more tries add little to the time that labelling takes anyway."""
        return replace(self, tries=self.tries * min(max(rows / _LARGE, 1), _MOST_TRIES))


EFFORTS = {
    "quick": Effort(rows=4096, tries=0.2, rarest=0.01),
    "normal": Effort(rows=8192, tries=1.0, rarest=0.005),
    "thorough": Effort(rows=16384, tries=6.0, rarest=0.002),
}


def find_views(
    sample: Sample,
    effort: Effort,
    loosest: float,
    rng: np.random.Generator,
    progress: Progress,
) -> list[list[Plane]]:
    """The views, in the order found."""
    curves: list[Curve] = []
    views: list[list[Plane]] = []
    leads: list[Plane] = []
    stalled = False
    for done in range(_MOST_VIEWS):
        loose = sum(min(plane.raw_scale for plane in view) > LOOSE for view in views)
        limit = loosest / 2 ** max(loose - _LOOSE_VIEWS + 1, 0)
        roster = _roster(sample, views, effort, limit, rng)
        report = progress.part(1 - 0.6**done, 1 - 0.6 ** (done + 1))
        budget = _budget(sample, effort).share(_LATER if done else 1)
        growth = Growth(roster, curves, rng)
        growth.run(leads, budget, report)
        growth.finish()
        pieces = fragments(roster.planes, sample)
        kept = [plane for plane in roster.planes if plane not in pieces]
        if kept:
            views = _without_restatements([*views, kept], sample, rng)
        elif stalled or not (roster.deferred or pieces):
            break
        sample = _without_more(pieces, sample)
        leads, stalled = roster.deferred, not kept
    return [_marked_if_bent(view, sample) for view in views]


def largest_groups(
    sample: Sample, count: int, rng: np.random.Generator, progress: Progress
) -> list[Plane]:
    """Up to `count` planes from a quick look at the first view, largest first."""
    effort = EFFORTS["quick"]
    roster = _roster(sample, [], effort, LOOSEST, rng)
    Growth(roster, [], rng).run([], _budget(sample, effort), progress, wanted=count)
    return sorted(roster.planes, key=lambda plane: -plane.size)[:count]


def _without_more(pieces: Sequence[Plane], sample: Sample) -> Sample:
    """The sample, in which the columns of each piece may no longer explain one another."""
    if not pieces:
        return sample
    kin = sample.kin.copy()
    for plane in pieces:
        kin[np.ix_(plane.cols, plane.cols)] = ~np.eye(len(plane.cols), dtype=bool)
    return replace(sample, kin=kin)


def _roster(
    sample: Sample,
    views: Sequence[Sequence[Plane]],
    effort: Effort,
    loosest: float,
    rng: np.random.Generator,
) -> Roster:
    known = [plane for view in views for plane in view]
    fewest = max(effort.rarest * sample.rows, 5)
    return Roster(Judge(sample, known, Chance(sample, views, rng), loosest, fewest))


def _budget(sample: Sample, effort: Effort) -> Budget:
    """More rows can vouch for rarer groups, and more columns hide them in more places."""
    rows = max(sample.rows / 4096, 0.4) ** 2
    places = float(np.clip(math.comb(sample.width, 3) / 150, 0.25, 1.5))
    climbs = max(min(sample.width, 30) ** 2 / 6, min(sample.width**2, _CLIMBS))
    subsets = max(
        _SUBSETS * rows * places, min(_PER_PAIR * math.comb(sample.width, 2), _MOST_SUBSETS)
    )
    return Budget(subsets, climbs).share(effort.tries)


def _marked_if_bent(view: list[Plane], sample: Sample) -> list[Plane]:
    """With the planes whose rows bend within their slabs marked as curved."""
    labels = owners(view, sample.z)
    return [
        replace(plane, curved=True)
        if not plane.curved and bend(plane, sample, labels == k) < BENT
        else plane
        for k, plane in enumerate(view)
    ]


def _without_restatements(
    views: list[list[Plane]], sample: Sample, rng: np.random.Generator
) -> list[list[Plane]]:
    """Drop the earlier groups that the newest view makes needless, such as a slab around it."""
    dropped, alone = False, Chance(sample, [], rng)
    for v in range(len(views) - 1):
        chance = Chance(sample, [view for view in views[:v] + views[v + 1 :] if view], rng)
        kept = [
            plane for plane in views[v] if not _restated(plane, views[v], sample, chance, alone)
        ]
        dropped |= len(kept) < len(views[v])
        views[v] = kept
    return _regrouped(views, sample, anywhere=dropped)


def _regrouped(views: list[list[Plane]], sample: Sample, *, anywhere: bool) -> list[list[Plane]]:
    """Move each group to the first view that has room for it and explains the same column.

    Once a slab that kept two views apart is gone, a group may go `anywhere` that has room.
    """
    result: list[list[Plane]] = []
    for view in views:
        stay: list[Plane] = []
        for plane in view:
            homes = (
                old
                for old in result
                if (anywhere or any(other.left == plane.left for other in old))
                and not any(_same_rows(plane, other, sample) for other in old)
            )
            next(homes, stay).append(plane)
        if stay:
            result.append(stay)
    return result


def _restated(
    plane: Plane, view: Sequence[Plane], sample: Sample, others: Chance, alone: Chance
) -> bool:
    """Whether the plane fails, given the other views, a test that it passes without them."""
    free = unclaimed([other for other in view if other is not plane], sample.z)
    members = membership(plane, sample, free) > 0.5

    def passes(chance: Chance) -> bool:
        stands_out = weigh(plane, sample, free, chance.table).stands_out
        return stands_out and local_sharpness(plane, sample, members, chance) > LOCALLY_SHARP

    return not passes(others) and passes(alone)


def _same_rows(one: Plane, other: Plane, sample: Sample) -> bool:
    hits = one.hits(sample.z)
    return bool(other.hits(sample.z)[hits].mean() > 0.5) or share_rows(one, other, sample)
