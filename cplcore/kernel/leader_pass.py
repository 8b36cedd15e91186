"""The Leader algorithm's one pass.

A row joins the nearest leader within the threshold, or else becomes a leader. Rows are taken in
blocks for speed, with exactly the result of taking them one by one.
"""

from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.kernel.functions import Kernel, Reals
from cplcore.kernel.rows import BLOCK_ENTRIES, blocks
from cplcore.progress import Progress

STRANGERS = 128
"""Rows beyond every leader's reach that are compared with one another at a time."""

TIE = 1e-10
"""Squared distances within this share of the squared threshold are equal, but for rounding.

The older of two such leaders wins, and a row just at the threshold is within it. Whole-number
tables are full of both cases.
"""

ROUNDING = 1e-13
"""A squared distance within this share of a point's own k(x, x) is zero, but for rounding."""


def rounding(kernel: Kernel, points: Floats) -> Reals:
    """The error in each point's squared distances to those near it. A wild cell has a large one."""
    return ROUNDING * np.abs(kernel.diagonal(points))


@dataclass(frozen=True)
class Ruler:
    """How distances are measured, and `reach`, the squared threshold."""

    kernel: Kernel
    reach: float

    def distances(self, A: Floats, B: Floats) -> Reals:
        """Squared distances. Under the sigmoid they can be negative."""
        return self.kernel.distances(A, B)

    def beyond(self, distances: Reals) -> Mask:
        return distances > self.reach * (1 + TIE)

    def nearer(self, new: Reals, old: Reals) -> Mask:
        return new < old - TIE * self.reach

    def nearest(self, distances: Reals) -> tuple[Ints, Reals]:
        """Each line's nearest leader, and its distance. Columns go from oldest to newest."""
        handicap = TIE * self.reach * np.arange(distances.shape[1])
        distances += handicap
        which = distances.argmin(axis=1)
        return which, distances[np.arange(len(which)), which] - handicap[which]


@dataclass(frozen=True)
class Pass:
    leaders: Ints
    """The positions of the points that became leaders, in order."""
    labels: Ints
    distances: Floats
    """Each point's squared distance to the leader that it joined."""
    least_apart: float
    """The least squared distance from a new leader to an earlier one."""

    @property
    def most_joined(self) -> float:
        """Every reach from this up to `least_apart` makes the same pass."""
        return float(self.distances.max(initial=0))


def one_pass(
    points: Floats,
    earlier: Floats,
    ruler: Ruler,
    progress: Progress,
    most: float = np.inf,
) -> Pass:
    """Pass over `points`, after the leaders `earlier`.

    The pass is abandoned as soon as it has made more than `most` leaders.
    """
    labels = np.zeros(len(points), dtype=np.int64)
    closest = np.full(len(points), np.inf)
    leaders, found = earlier, np.empty(0, dtype=np.int64)
    start, least_apart = 0, np.inf
    while start < len(points) and len(found) <= most:
        progress(start / len(points), f"Passing over the rows: {len(leaders):,} leaders so far")
        # Blocks start small and grow, since new leaders come mostly at the start.
        size = max(STRANGERS, min(2 * start, BLOCK_ENTRIES // max(len(leaders), 1)))
        rows = np.arange(start, min(start + size, len(points)))
        if len(leaders):
            labels[rows], closest[rows] = ruler.nearest(
                ruler.distances(points[start : start + size], leaders)
            )
        strangers = rows[ruler.beyond(closest[rows])]
        slack = rounding(ruler.kernel, points[strangers])
        far = ruler.beyond(closest[strangers] - slack)
        strangers, slack = strangers[far], slack[far][:STRANGERS]
        if len(strangers) > STRANGERS:  # the rest wait for the next block
            rows, strangers = rows[rows < strangers[STRANGERS]], strangers[:STRANGERS]
        if len(strangers):
            apart = ruler.beyond(ruler.distances(points[strangers], points[strangers]) - slack)
            new = strangers[_leading(apart)]
            to_new = ruler.distances(points[rows], points[new])
            to_new[rows[:, None] <= new] = np.inf  # a row can only join a leader that came before
            which, distance = ruler.nearest(to_new)
            nearer = ruler.nearer(distance, closest[rows])
            labels[rows[nearer]] = len(leaders) + which[nearer]
            closest[rows[nearer]] = distance[nearer]
            least_apart = min(least_apart, closest[new].min())
            labels[new], closest[new] = len(leaders) + np.arange(len(new)), 0
            leaders, found = np.vstack([leaders, points[new]]), np.append(found, new)
        start = rows[-1] + 1
    closest[ruler.beyond(closest)] = 0  # these joined a leader that only rounding set apart
    return Pass(found, labels[:start], closest[:start], float(least_apart))


def reassigned(
    done: Pass, points: Floats, leaders: Floats, ruler: Ruler, progress: Progress
) -> Ints:
    """Labels by the nearest of all `leaders`. Only those that came after a point are new to it."""
    labels = done.labels.copy()
    earlier = len(leaders) - len(done.leaders)
    last = done.leaders[-1] if len(done.leaders) else 0
    start = 0
    while start < last:
        progress(start / last, "Giving rows to later leaders")
        first = earlier + int(np.searchsorted(done.leaders, start, side="right"))
        block = slice(start, start + max(STRANGERS, BLOCK_ENTRIES // (len(leaders) - first)))
        which, distance = ruler.nearest(ruler.distances(points[block], leaders[first:]))
        labels[block] = np.where(
            ruler.nearer(distance, done.distances[block]), first + which, labels[block]
        )
        start = block.stop
    return labels


def nearest_leader(points: Floats, leaders: Floats, ruler: Ruler, progress: Progress) -> Ints:
    """Each point's nearest leader, however far."""
    labels = np.empty(len(points), dtype=np.int64)
    for block in blocks(len(points), len(leaders)):
        progress(block.start / len(points), "Labelling the rows")
        labels[block], _ = ruler.nearest(ruler.distances(points[block], leaders))
    return labels


def _leading(apart: Mask) -> list[int]:
    """Which of some strangers become leaders, in order, given which pairs are out of reach."""
    free = np.ones(len(apart), dtype=bool)
    leading = []
    for row in range(len(apart)):
        if free[row]:
            leading.append(row)
            free &= apart[row]
    return leading
