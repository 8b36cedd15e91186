"""The whole search: one view after another, until what is left restates them or is luck."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cplcore.linear.search.chance import shuffled
from cplcore.linear.search.evidence import share_rows, weigh
from cplcore.linear.search.growth import Growth, Limits
from cplcore.linear.search.plane import Plane, unclaimed
from cplcore.linear.search.sample import Sample
from cplcore.progress import Progress

# Φ = 1/3 is R² of about 0.9. A relation looser than that is a trend, not an equation.
LOOSEST = 1 / 3
_MOST_VIEWS = 24


@dataclass(frozen=True)
class Effort:
    rows: int
    """The size of the sample."""
    tries: float
    """Proposals, relative to the normal effort."""
    rarest: float
    """The least share of the rows that makes a group."""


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
    most: int = _MOST_VIEWS,
) -> list[list[Plane]]:
    views: list[list[Plane]] = []
    leads: list[Plane] = []
    for done in range(most):
        # More rows can vouch for rarer groups, which take more luck to hit.
        tries = effort.tries * max(sample.rows / 4096, 0.4) ** 2 / (1 if done == 0 else 4)
        limits = Limits(
            loosest=loosest,
            fewest=max(effort.rarest * sample.rows, 5),
            subsets=int(4000 * tries),
            climbs=int(min(sample.width, 30) ** 2 * effort.tries / (6 if done == 0 else 24)),
        )
        growth = Growth(sample, limits, views, shuffled(sample, views, rng), rng)
        growth.run(leads, progress.part(1 - 0.6**done, 1 - 0.6 ** (done + 1)))
        if not growth.planes:
            break
        leads = growth.deferred
        views = _without_restatements([*views, growth.planes], sample, rng)
    return views


def _without_restatements(
    views: list[list[Plane]], sample: Sample, rng: np.random.Generator
) -> list[list[Plane]]:
    """Drop the earlier groups that the newest view makes needless, such as a slab around it."""
    dropped = False
    for v in range(len(views) - 1):
        chance = shuffled(sample, [view for view in views[:v] + views[v + 1 :] if view], rng)
        kept = [
            plane
            for plane in views[v]
            if weigh(plane, sample, unclaimed(_but(plane, views[v]), sample.z), chance).stands_out
        ]
        dropped |= len(kept) < len(views[v])
        views[v] = kept
    if not dropped:
        return views
    merged: list[list[Plane]] = []
    for view in filter(None, views):
        home = next((old for old in merged if not _overlap(old, view, sample)), None)
        if home is None:
            merged.append(view)
        else:
            home += view
    return merged


def _but(plane: Plane, view: Sequence[Plane]) -> list[Plane]:
    return [other for other in view if other is not plane]


def _overlap(one: Sequence[Plane], other: Sequence[Plane], sample: Sample) -> bool:
    return any(share_rows(a, b, sample) for a in one for b in other)
