"""Which rows a chart draws when the table has more than a browser handles well."""

import numpy as np

from cplcore.arrays import Floats, Ints, Mask

MAX_POINTS = 3000  # more add no shape to a chart, and slow down every redraw
_SPOTS = 240  # along each axis: two pixels each, where a marker covers four
_CROWD = 300  # a group with no more rows than this is drawn whole


def sample_rows(labels: Ints, limit: int = MAX_POINTS) -> Ints:
    """Sorted positions of at most `limit` rows, the same at every call.

    Small groups are kept whole, rows in no group counting as one; large ones share what is left.
    """
    if len(labels) <= limit:
        return np.arange(len(labels))
    groups, sizes = np.unique(labels, return_counts=True)
    rng = np.random.default_rng(0)
    kept, room = [], limit
    for done, place in enumerate(np.argsort(sizes, kind="stable")):
        count = min(sizes[place], room // (len(groups) - done))
        kept.append(rng.choice(np.flatnonzero(labels == groups[place]), count, replace=False))
        room -= count
    return np.sort(np.concatenate(kept))


def uncovered(points: Floats, labels: Ints, bounds: Floats) -> Mask:
    """Which points add something to a flat chart: one on each spot, in each large group.

    Rows that obey an equation pile up on a line, where most of them cannot be seen.
    """
    spots = np.floor((points - bounds[0]) / np.ptp(bounds, axis=0).clip(1e-300) * _SPOTS)
    shown = (labels < 0) | (np.bincount(labels + 1)[labels + 1] <= _CROWD)
    shown[np.unique(np.column_stack([labels, spots]), axis=0, return_index=True)[1]] = True
    return shown


def sample_note(total: int, limit: int = MAX_POINTS) -> str:
    """The sentence that goes under a chart of `sample_rows`; empty if all rows are drawn."""
    if total <= limit:
        return ""
    return f"Drawn from {limit:,} of {total:,} rows, keeping small groups whole."
