"""Which column a person would put on the left of an equation."""

from collections.abc import Sequence

import numpy as np

from cplcore.arrays import Mask
from cplcore.linear.lines import Fitter
from cplcore.linear.search.fitting import left_merits
from cplcore.linear.search.noise import BOX
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample

# Columns whose scaled coefficients are within this factor of the largest are as good as tied.
_TIED = 0.7
# To match the view's other groups, a plane may explain a column down to this factor, if its noise
# stays below `_THIN` spreads. On thicker planes a weak column would tilt the fit.
_WEAKEST, _THIN = 0.2, 0.12
_FAINTEST = 0.005  # the same for a rare rule, which may be a slip of two decimal places
_AS_COARSE = 0.15  # two columns' rounding within this share of each other cannot be told apart
_PERFECT = 1e-6  # spreads: noise that only storing the numbers left
_FINE = 0.005  # spreads: a rounding that noise is unlikely to match by luck
_READ = 4  # the largest rules, whose numbers decide among tied columns


def solved_for_reading(view: Sequence[Plane], sample: Sample, fitter: Fitter) -> list[Plane]:
    """The planes solved for one common column if there is a fit one, else each for its own."""
    common = _left(view, sample, fitter)
    lefts = [_left([plane], sample, fitter) if common is None else common for plane in view]
    return [
        plane if left is None else _solved(plane, left)
        for plane, left in zip(view, lefts, strict=True)
    ]


def solved_like(
    view: Sequence[Plane], planes: Sequence[Plane], sample: Sample, fitter: Fitter
) -> list[Plane]:
    """`planes` that join `view`, solved for the column that it explains wherever they can be."""
    left = view[0].left

    def solved(plane: Plane) -> Plane:
        weight = abs(plane.weights(sample.width)[left])
        if weight > _FAINTEST * np.abs(plane.w).max() and plane.raw_scale <= _THIN * weight:
            return _solved(plane, left)
        return solved_for_reading([plane], sample, fitter)[0]

    return [solved(plane) for plane in planes]


def _rounded_result(plane: Plane, sample: Sample) -> Mask:
    """The other columns whose fine rounding is just what a noisy plane's noise comes to.

    A discount that is mostly 0 looks too coarse to explain, but its rows are exact once it is.
    """
    noise, floor = plane.raw_scale / np.abs(plane.w).clip(1e-300), sample.floor[plane.cols]
    like = (np.abs(noise / floor - 1) < _AS_COARSE) & (floor < _FINE) & sample.rounded[plane.cols]
    return like & (not plane.is_exact(sample))


def _is_total(plane: Plane, position: int, sample: Sample) -> bool:
    """Whether its column at `position` is not rounded, and is the plain sum of two or more."""
    if sample.rounded[plane.cols[position]]:
        return False
    coef = plane.coefficients(sample)
    parts = np.delete(coef, position) / coef[position]
    return plane.raw_scale < _PERFECT and len(parts) > 1 and np.allclose(parts, -1, atol=1e-4)


def _solved(plane: Plane, col: int) -> Plane:
    return plane.solved_for(list(plane.cols).index(col))


def _left(planes: Sequence[Plane], sample: Sample, fitter: Fitter) -> int | None:
    merit = np.zeros((len(planes), sample.width))
    for k, plane in enumerate(planes):
        own = left_merits(plane, sample)
        if own[widest := int(np.abs(plane.w).argmax())] and _is_total(plane, widest, sample):
            own[widest] = own.max()  # though storing it lost more than it did of its parts
        if (rounded := _rounded_result(plane, sample) & (own > 0)).any():
            own = rounded.astype(np.float64)
        own /= own.max() or 1
        if plane.tail == BOX and plane.raw_scale > plane.scale / 2:
            # The residuals are this column's rounding, so it was computed, or one as coarse was.
            steps = np.abs(plane.w) * sample.floor[plane.cols]
            own[np.abs(steps / steps[0] - 1) > _AS_COARSE] = 0
        thin = plane.raw_scale <= _THIN * np.abs(plane.w)
        merit[k, plane.cols] = own * (own >= np.where(thin, _WEAKEST, 0.9))
    shares = np.array([plane.size for plane in planes])
    overall = np.prod(merit ** (shares / shares.sum())[:, None], axis=0)
    if not overall.any():
        return None
    tied = np.flatnonzero(overall >= _TIED * overall.max()).tolist()
    largest = [planes[k] for k in np.argsort(-shares, kind="stable")[:_READ]]

    def awkwardness(col: int) -> tuple[int, int, int, int]:
        """Exact rules made inexact, their long numbers, minus signs, then an early name."""
        solved = [_solved(plane, col) for plane in largest]
        exact = [new for old, new in zip(largest, solved, strict=True) if old.is_exact(sample)]
        lines = (fitter.line(p.cols, sample.origin[p.hits(sample.z)][:500]) for p in exact)
        spoilt = sum(not plane.is_exact(sample) for plane in exact)
        return spoilt, sum(line.digits for line in lines), int(np.sum(solved[0].w > 0)), -col

    return tied[0] if len(tied) == 1 else min(tied, key=awkwardness)
