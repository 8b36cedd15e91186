"""The search for a threshold at which the Leader algorithm makes K leaders.

The count falls about as a power of the threshold, which leads to it in a few passes. It does not
fall steadily, though: it can jump over K, and meet it a little further on.
"""

import math

import numpy as np

from cplcore.arrays import Floats
from cplcore.kernel.functions import Kernel
from cplcore.kernel.leader_pass import ROUNDING, TIE, Pass, Ruler, one_pass, rounding
from cplcore.progress import Progress

NARROWINGS = 40
"""Passes that close in on a threshold. A guard: the range closes by itself, in about ten."""

PROBES = 30
"""Further thresholds tried on each side of one at which the count jumps over K."""

FIRST_POWER = 2.0
"""Until two passes say better, the count is taken to fall as this power of the reach."""


def reach_for(wanted: int, points: Floats, kernel: Kernel, progress: Progress) -> float:
    """The squared threshold that gives `wanted` leaders, or else the nearest count found."""
    search = _Search(wanted, points, kernel, progress)
    if (jump := search.narrowed()) is not None:
        search.probe_around(*jump)
    return min(search.counts, key=lambda reach: abs(search.counts[reach] - wanted))


class _Search:
    def __init__(self, wanted: int, points: Floats, kernel: Kernel, progress: Progress) -> None:
        self.wanted, self.points = wanted, points
        self.kernel, self.progress = kernel, progress
        self.counts: dict[float, int] = {}

    def narrowed(self) -> tuple[float, float] | None:
        """The two sides of a reach at which the count jumps over K; None if nothing is left."""
        # Everything is within this reach of the first point.
        farthest = self.kernel.distances(self.points, self.points[:1]).max(initial=0)
        reach = high = 1.001 * float(farthest) or 1.0
        low = float(np.median(rounding(self.kernel, self.points))) or ROUNDING**2 * high
        for _ in range(NARROWINGS):
            done = self._pass(reach)
            if self.counts[reach] == self.wanted:
                return None
            if self.counts[reach] > self.wanted:
                low = max(reach, done.least_apart)
            else:  # a pass cannot tell distances far below its reach from zero
                high = _just_below(min(reach, max(done.most_joined, TIE * reach)))
            if low >= high:
                break
            reach = self._guess()
            if not low < reach < high:  # halve the range, or step down until it has a lower end
                reach = math.sqrt(low) * math.sqrt(high) if self._overshot() else high / 1.01
        return (high, low) if self._overshot() else None

    def probe_around(self, below: float, above: float) -> None:
        """Step outwards on both sides, until the count is too far from K to come back."""
        nudge = 1 + min(0.01, 0.4 / self.wanted)  # the more leaders, the less changes them
        wander = 3 + math.sqrt(self.wanted) / 8
        sides = [(below / nudge, False), (above * nudge, True)]
        for _ in range(2 * PROBES):
            if not sides:
                return
            reach, upwards = sides.pop(0)
            done = self._pass(reach)
            if self.counts[reach] == self.wanted:
                return
            following = (
                max(reach * nudge, done.least_apart)
                if upwards
                else min(reach / nudge, _just_below(done.most_joined))
            )
            if abs(self.counts[reach] - self.wanted) <= wander and 0 < following < math.inf:
                sides.append((following, upwards))

    def _overshot(self) -> bool:
        return max(self.counts.values()) > self.wanted

    def _pass(self, reach: float) -> Pass:
        share = len(self.counts) / (len(self.counts) + 10)
        ruler, report = Ruler(self.kernel, reach), self.progress.part(share, share)
        done = one_pass(self.points, self.points[:0], ruler, report, most=2 * self.wanted)
        self.counts[reach] = len(done.leaders)
        return done

    def _guess(self) -> float:
        """Where the power through the two counts that were nearest to K meets it."""
        off = {reach: math.log(count / self.wanted) for reach, count in self.counts.items()}
        best, *others = sorted(off, key=lambda reach: abs(off[reach]))
        # Counts that are close differ by chance, and say nothing of the power.
        other = next((reach for reach in others if abs(off[reach] - off[best]) > 0.2), None)
        power = FIRST_POWER if other is None else (off[other] - off[best]) / math.log(best / other)
        return best * math.exp(off[best] / float(np.clip(power, 0.25, 25)))


def _just_below(reach: float) -> float:
    return reach * (1 - 10 * TIE)
