"""Sharp rules that are only one tooth of a comb which the columns' grids make.

A day's number less its weekday is a multiple of 7, and stays one whatever multiples of 7 are added.
So a loose trend in such a term falls apart into exact rules, 7 apart, that say nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample, cells

# A comb has this many teeth, each with this share of the rule's rows, and no further off an even
# grid than this share of a step. One of the rule's terms keeps this closely in step with it.
_TEETH, _LIKE_TOOTH, _OFF_GRID, _IN_STEP = 10, 0.25, 0.2, 0.7
# A table of fees is a comb too, but has at most this many teeth over a tenth of the tallest. It is
# certainly one if half of them are over this share of it, since a trend's fall off to both sides.
_FEES, _FLAT = 25, 0.7
# With more teeth than that, the term may keep to a grid up to this many times as fine.
_PARTS = 12
_ROWS = 300


@dataclass(frozen=True)
class Comb:
    step: float
    rows: Ints
    """Those on the teeth near the rule."""
    heights: Floats
    """Of all the teeth that count, over that of the tallest."""
    plain: bool
    """Whether its step is that to the rule's nearest neighbour."""


def is_tooth(plane: Plane, sample: Sample) -> bool:
    """Whether the columns' grids explain a comb around it."""
    return any(_is_of_grids(comb, plane, sample) for comb in combs(plane, sample))


def combs(plane: Plane, sample: Sample) -> Iterator[Comb]:
    """The ways in which it is one of many evenly spaced parallels."""
    if not sample.tied[plane.cols].any():
        return
    r = plane.residuals(sample.z)
    own = np.count_nonzero(np.abs(r) <= plane.core)
    cores = np.round(r[np.abs(r) > 2 * plane.core] / plane.core)
    places, counts = np.unique(cores * plane.core, return_counts=True)
    tall = places[counts > _LIKE_TOOTH * own / 2]  # a tooth may straddle two places
    if len(tall) < _TEETH - 1:
        return
    # The very next tooth may be missing, and short teeth may stand between the long ones.
    nearest, long = np.abs(tall).min(), np.abs(places[2 * counts > own]).min(initial=np.inf)
    for guess in (g for g in {nearest, nearest / 2, long} if 2 * plane.core < g < np.inf):
        teeth = np.round(r / (step := _period(tall, guess)))
        near, on = np.abs(teeth) <= _TEETH, np.abs(r - teeth * step) < _OFF_GRID * step
        numbers, counts = np.unique(teeth[on], return_counts=True)
        alike = np.count_nonzero(counts[np.abs(numbers) <= _TEETH] > _LIKE_TOOTH * own)
        rows = np.flatnonzero(on & near)
        if alike >= _TEETH and 2 * len(rows) >= np.count_nonzero(near):
            step = float(teeth[rows] @ r[rows] / (teeth[rows] @ teeth[rows]))
            heights = counts / counts.max()
            yield Comb(step, rows, heights[heights > 0.1], guess == nearest)


def _period(places: Floats, guess: float) -> float:
    """The step near `guess` that the places keep best. Rounded teeth are not evenly apart."""
    steps = guess * 1.005 ** np.arange(-50, 51)
    near = places[np.abs(places) < _TEETH * guess]
    return float(steps[np.cos(2 * np.pi * near / steps[:, None]).sum(axis=1).argmax()])


def _is_of_grids(comb: Comb, plane: Plane, sample: Sample) -> bool:
    few = len(comb.heights) <= _FEES
    if few and (not comb.plain or np.median(comb.heights) > _FLAT):
        return False
    turns = cells(sample.z, plane.cols, comb.rows[:_ROWS]) * (plane.w / comb.step)[:, None]
    parts = np.arange(1, (1 if few else _PARTS) + 1)[:, None, None]
    return bool(np.abs(np.exp(2j * np.pi * parts * turns).mean(axis=2)).max() > _IN_STEP)
