"""Sharp rules that are only one tooth of a comb which the columns' grids make.

A day's number less its weekday is a multiple of 7, and stays one whatever multiples of 7 are added.
So a loose trend in such a term falls apart into exact rules, 7 apart, that say nothing.
"""

import numpy as np

from cplcore.arrays import Floats
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample, cells

# A comb has this many teeth, each with this share of the rule's rows, and no further off an even
# grid than this share of a step. One of the rule's terms keeps this closely in step with it,
# or with a grid that is up to `_PARTS` times as fine.
_TEETH, _LIKE_TOOTH, _OFF_GRID, _IN_STEP = 10, 0.25, 0.2, 0.7
_PARTS = 5


def is_tooth(plane: Plane, sample: Sample) -> bool:
    if not sample.tied[plane.cols].any():
        return False
    r = plane.residuals(sample.z)
    own = int(np.count_nonzero(np.abs(r) <= plane.core))
    places, counts = np.unique(
        np.round(r[np.abs(r) > 2 * plane.core] / plane.core), return_counts=True
    )
    places *= plane.core
    tall = places[counts > _LIKE_TOOTH * own / 2]  # a tooth may straddle two places
    if len(tall) < _TEETH - 1:
        return False
    # The very next tooth may be missing, and short teeth may stand between the long ones.
    nearest, long = np.abs(tall).min(), np.abs(places[2 * counts > own]).min(initial=np.inf)
    guesses = (g for g in {nearest, nearest / 2, long} if 2 * plane.core < g < np.inf)
    return any(_is_comb(plane, sample, r, _period(tall, guess), own) for guess in guesses)


def _period(places: Floats, guess: float) -> float:
    """The step near `guess` that the places keep best. Rounded teeth are not evenly apart."""
    steps = guess * 1.005 ** np.arange(-50, 51)
    near = places[np.abs(places) < _TEETH * guess]
    return float(steps[np.cos(2 * np.pi * near / steps[:, None]).sum(axis=1).argmax()])


def _is_comb(plane: Plane, sample: Sample, r: Floats, step: float, own: int) -> bool:
    teeth = np.round(r / step)
    near = np.abs(teeth) <= _TEETH
    on = near & (np.abs(r - teeth * step) < _OFF_GRID * step)
    counts = np.unique(teeth[on], return_counts=True)[1]
    alike = np.count_nonzero(counts > _LIKE_TOOTH * own)
    if alike < _TEETH or 2 * counts.sum() < np.count_nonzero(near):
        return False
    step = float(teeth[on] @ r[on] / (teeth[on] @ teeth[on]))
    turns = cells(sample.z, plane.cols, np.flatnonzero(on)) * (plane.w / step)[:, None]
    parts = np.arange(1, _PARTS + 1)[:, None, None]
    return bool(np.abs(np.exp(2j * np.pi * parts * turns).mean(axis=2)).max() > _IN_STEP)
