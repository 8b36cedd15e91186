"""Which rows a chart draws when the table has more than a browser handles well."""

import numpy as np

from cplcore.arrays import Ints

MAX_POINTS = 3000  # more add no shape to a chart, and slow down every redraw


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


def sample_note(total: int, limit: int = MAX_POINTS) -> str:
    """The sentence that goes under a chart of `sample_rows`; empty if all rows are drawn."""
    if total <= limit:
        return ""
    return f"Drawn from {limit:,} of {total:,} rows, keeping small groups whole."
