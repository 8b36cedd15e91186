"""The last look at the views as a list: the shortest identities, and no pile of regressions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cplcore.arrays import Floats
from cplcore.linear.search.fitting import best_left
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample

# A plane that is noisier than this many spreads is loose: a regression rather than a rule.
LOOSE = 0.03
# A plane is about each column whose scaled weight is at least this share of its largest.
_MAJOR = 0.5
# An identity holds on this share of the rows, and a regression on most of them.
_EVERYWHERE, _MOST = 0.99, 0.5
# Other forms of the identities are met in this many exchanges of basis for each identity.
_EXCHANGES = 30
# A weight this much smaller than an identity's largest is what arithmetic left of 0.
_CANCELLED = 1e-7


def without_trends(
    views: Sequence[Sequence[Plane]], sample: Sample
) -> tuple[list[list[Plane]], list[Plane]]:
    """The views less the loose regressions that are about no new column, and those regressions.

    Correlated columns give one for nearly every column, each telling the same story again.
    """
    broad = [view[0] for view in views if len(view) == 1 and view[0].size > _MOST * sample.rows]
    told, trends = np.zeros(sample.width, dtype=bool), []
    for plane in sorted(broad, key=lambda plane: (_is_loose(plane, sample), -plane.gain)):
        major = plane.cols[np.abs(plane.w) >= _MAJOR * np.abs(plane.w).max()]
        if _is_loose(plane, sample) and told[major].all():
            trends.append(plane)
        else:
            told[plane.cols] = True
    return [list(view) for view in views if view[0] not in trends], trends


def _is_loose(plane: Plane, sample: Sample) -> bool:
    return plane.raw_scale > LOOSE and not plane.is_exact(sample)


def with_shortest_identities(
    views: Sequence[Sequence[Plane]], sample: Sample, rng: np.random.Generator
) -> list[list[Plane]]:
    """Any mix of exact identities is one too. Take the shortest that together say the same."""
    identities = [
        plane
        for plane, *others in views
        if not others
        and plane.raw_scale < sample.floor[plane.left] / 2
        and plane.hits(sample.z).mean() > _EVERYWHERE
    ]
    own = {frozenset(plane.cols.tolist()): plane for plane in identities}
    forms = _mixes(identities, sample, rng) | own if len(own) > 1 else own
    chosen: list[Plane] = []
    for cols in sorted(forms, key=lambda cols: (len(cols), cols not in own)):
        weights = [plane.weights(sample.width) for plane in (*chosen, forms[cols])]
        if np.linalg.matrix_rank(weights, tol=_CANCELLED) > len(chosen):
            chosen.append(forms[cols])
    lost, new = (
        [p for p in identities if p not in chosen],
        [p for p in chosen if p not in identities],
    )
    swaps = {old: replace(plane, gain=old.gain) for old, plane in zip(lost, new, strict=False)}
    return [[swaps.get(plane, plane) for plane in view] for view in views]


def _mixes(
    identities: Sequence[Plane], sample: Sample, rng: np.random.Generator
) -> dict[frozenset[int], Plane]:
    """Forms by their columns, met by solving one identity after another for a random column."""
    system = np.array([np.append(p.weights(sample.width), p.theta) for p in identities])
    longest = max(len(plane.cols) for plane in identities)
    found: dict[frozenset[int], Floats] = {}
    for k in rng.integers(len(system), size=_EXCHANGES * len(system)).tolist():
        if not system[k, :-1].any():
            continue
        col = rng.choice(np.flatnonzero(system[k, :-1]))
        shares = system[:, col] / system[k, col] * (np.arange(len(system)) != k)
        system -= np.outer(shares, system[k])
        system[np.abs(system) < _CANCELLED] = 0
        system /= np.abs(system[:, :-1]).max(axis=1, keepdims=True).clip(_CANCELLED)
        for row in system[np.count_nonzero(system[:, :-1], axis=1) < longest]:
            found.setdefault(frozenset(np.flatnonzero(row[:-1]).tolist()), row)
    planes = {cols: _identity(row, identities[0], sample) for cols, row in found.items()}
    return {cols: plane for cols, plane in planes.items() if plane}


def _identity(row: Floats, like: Plane, sample: Sample) -> Plane | None:
    """The plane with those weights and θ, if it is a dependency and holds as `like` does."""
    cols = np.flatnonzero(row[:-1])
    plane = replace(like, cols=cols, w=row[cols], theta=float(row[-1]), raw_scale=0.0)
    if len(cols) < 2 or (left := best_left(plane, sample)) is None:
        return None
    plane = replace(plane.solved_for(left), scale=float(sample.floor[cols[left]]))
    return plane if plane.hits(sample.z).mean() > _EVERYWHERE else None
