"""The last look at the views as a list: the shortest identities, and no pile of regressions."""

from collections.abc import Sequence

import numpy as np

from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample

# A plane that is noisier than this many spreads is loose: a regression rather than a rule.
LOOSE = 0.03
# A plane is about each column whose scaled weight is at least this share of its largest.
_MAJOR = 0.5
_MOST = 0.5  # the share of the rows on which a regression holds


def without_trends(views: Sequence[Sequence[Plane]], sample: Sample) -> list[list[Plane]]:
    """The views less the loose regressions that are about no new column.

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
    return [list(view) for view in views if view[0] not in trends]


def _is_loose(plane: Plane, sample: Sample) -> bool:
    return plane.raw_scale > LOOSE and not plane.is_exact(sample)
