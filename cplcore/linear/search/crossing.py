"""Two exact splits that cross: each cell obeys two rules, and so every mix of the two.

The search may come upon a cell first, in a form that holds there alone. Such a form is exchanged
for the rule that holds more widely, and the views are put together again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cplcore.arrays import Floats, Mask
from cplcore.linear.search.chance import Chance
from cplcore.linear.search.evidence import weigh
from cplcore.linear.search.fitting import best_left
from cplcore.linear.search.noise import BOX
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import ROUNDING_NOISE, Sample

_WITHIN = 0.95  # one set of rows is in another if this share of it is
_WIDER = 1.15  # a form is taken if it holds on this many times the rows, and is no longer
_APART = 0.1  # the groups of a view have at most this share of their rows in common
_CANCELLED = 1e-3  # a weight this much smaller than the largest is what rounding left of 0
_MOST_RULES = 40  # each pair is compared


def uncrossed(
    views: Sequence[Sequence[Plane]], sample: Sample, rng: np.random.Generator
) -> list[list[Plane]]:
    """The views as they are, unless some rule was found in a form that holds on a cell alone."""
    if sample.target >= 0:
        return [list(view) for view in views]
    exact = [p for view in views for p in view if p.is_exact(sample) and not p.curved]
    hits = {plane: plane.hits(sample.z) for plane in exact[:_MOST_RULES]}
    rules = [plane for plane in hits if hits[plane].mean() < _WITHIN]
    wider = {plane: form for plane in rules if (form := _widest(plane, rules, hits, sample))}
    if not wider:
        return [list(view) for view in views]
    crossed = {col for plane in wider for col in (*plane.cols, *wider[plane].cols)}
    involved = [plane for plane in rules if {*plane.cols} <= crossed]
    chance = Chance(sample, [], rng).table
    placed: list[list[Plane]] = []
    forms = [_trimmed(wider.get(plane, plane)) for plane in involved]
    for form in sorted(forms, key=lambda plane: -plane.hits(sample.z).sum()):
        form = replace(form, size=float(form.hits(sample.z).sum()))
        gain = weigh(form, sample, np.ones(sample.rows), chance).gain
        _place(replace(form, gain=gain), placed, sample)
    others = ([plane for plane in view if plane not in involved] for view in views)
    return [view for view in others if view] + placed


def _widest(
    plane: Plane, rules: Sequence[Plane], hits: dict[Plane, Mask], sample: Sample
) -> Plane | None:
    own = hits[plane]
    around = [r for r in rules if r is not plane and own.any() and _holds_on(r, own, sample)]
    counts = {}
    for other in around:
        for form in _mixes(_trimmed(plane), other, own, sample):
            counts[form] = form.hits(sample.z).sum()
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best and counts[best] >= _WIDER * own.sum() else None


def _holds_on(plane: Plane, rows: Mask, sample: Sample) -> bool:
    """Within the rounding of any of its columns, since it may not be solved for the rounded one."""
    error = np.abs(plane.w) @ sample.floor[plane.cols] / ROUNDING_NOISE / 2
    return bool(np.mean(np.abs(plane.residuals(sample.z)[rows]) <= error) >= _WITHIN)


def _mixes(plane: Plane, other: Plane, rows: Mask, sample: Sample) -> Iterator[Plane]:
    """The forms in which one of the columns that they share has cancelled."""
    one, two = plane.weights(sample.width), _trimmed(other).weights(sample.width)
    for col in np.flatnonzero(one * two):
        weights: Floats = one - one[col] / two[col] * two
        cols = np.flatnonzero(np.abs(weights) > _CANCELLED * np.abs(one).max())
        if not 2 <= len(cols) <= len(plane.cols) or np.isnan(sample.z[cols][:, rows]).any():
            continue
        z = sample.z[cols][:, rows]
        weights[cols] = np.linalg.svd(z - z.mean(axis=1, keepdims=True), False)[0][:, -1]
        sums = weights[cols] @ z
        theta = float(np.median(sums))
        noise = 2 * ROUNDING_NOISE * float(np.quantile(np.abs(sums - theta), _WITHIN))
        form = replace(plane, cols=cols, w=weights[cols], theta=theta, raw_scale=noise, tail=BOX)
        if (left := best_left(form, sample)) is not None:
            form = form.solved_for(left)
            if form.is_exact(sample):
                yield replace(form, scale=max(form.raw_scale, float(sample.floor[form.left])))


def _trimmed(plane: Plane) -> Plane:
    kept = (np.abs(plane.w) > 1e-9) | (plane.cols == plane.left)
    return plane if kept.all() else replace(plane, cols=plane.cols[kept], w=plane.w[kept])


def _place(plane: Plane, views: list[list[Plane]], sample: Sample) -> None:
    """In a view of the same columns that has room, unless it is one of those rules again."""
    own = plane.hits(sample.z)
    for view in (view for view in views if {*view[0].cols} == {*plane.cols}):
        common = max(other.hits(sample.z)[own].mean() for other in view)
        if common <= _APART:
            view.append(plane)
        if common <= _APART or common >= _WITHIN:
            return
    views.append([plane])
