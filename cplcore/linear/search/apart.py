"""The search for groups, with the computed columns set aside.

Each identity doubles the forms that a group's rule can take. With several, one rule would be found
piecemeal, in a different form on each part of its rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from cplcore.arrays import Ints
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample
from cplcore.linear.search.views import Effort, find_views
from cplcore.progress import Progress

# A shorter form of a rule may have this many times its error, and this share of its scale more.
_AS_GOOD, _PERFECT = 1.1, 1e-6
_ONE_VALUE = 0.9  # the share of a plane's rows that must have it


@dataclass(frozen=True)
class Computed:
    aside: Sequence[int] = ()
    """Columns that say nothing beside the others."""
    sums: Sequence[Ints] = ()
    """The columns of each formula that is a plain sum."""


def find_views_apart(
    sample: Sample,
    computed: Computed,
    effort: Effort,
    loosest: float,
    rng: np.random.Generator,
    progress: Progress,
) -> list[list[Plane]]:
    """`find_views` on the other columns. A computed one comes back where it shortens a rule."""
    others = np.setdiff1d(np.arange(sample.width), computed.aside)
    if len(others) < 2:
        return []
    views = find_views(_narrowed(sample, others), effort, loosest, rng, progress)
    views = [
        [_shortened(replace(p, cols=others[p.cols]), computed.sums, sample) for p in view]
        for view in views
    ]
    views = [[p for p in view if not _is_one_value(p, computed, sample)] for view in views]
    return list(filter(None, views))


def _shortened(plane: Plane, sums: Sequence[Ints], sample: Sample) -> Plane:
    """With a computed column in the place of its parts, where that fits as well."""
    rows = np.flatnonzero(plane.hits(sample.z))
    for own in sums:
        parts = np.isin(plane.cols[1:], own)
        whole = np.setdiff1d(own, plane.cols)
        if parts.sum() < 2 or len(whole) != 1 or plane.curved:
            continue
        cols = np.concatenate([plane.cols[:1], plane.cols[1:][~parts], whole])
        z = sample.z[np.ix_(cols, rows)]
        *slopes, theta = np.linalg.lstsq(np.vstack([z[1:], np.ones(len(rows))]).T, z[0])[0]
        short = replace(plane, cols=cols, w=np.append(1.0, np.negative(slopes)), theta=theta)
        errors = [np.abs(each.residuals(sample.z)[rows]).mean() for each in (short, plane)]
        if errors[0] <= _AS_GOOD * errors[1] + _PERFECT * plane.scale:
            plane = short
    return plane


def _is_one_value(plane: Plane, computed: Computed, sample: Sample) -> bool:
    """Whether it only says, through a formula, that a column set aside has a certain value."""
    rows = plane.hits(sample.z)
    for own in computed.sums:
        if np.isin(plane.cols, own).all():
            keys = sample.keys[np.setdiff1d(own, plane.cols)][:, rows].sum(axis=0)
            if np.unique(keys, return_counts=True)[1].max(initial=0) > _ONE_VALUE * len(keys):
                return True
    return False


def _narrowed(sample: Sample, cols: Ints) -> Sample:
    if len(cols) == sample.width:
        return sample
    whole = ("origin", "target", "kin")
    parts = {f.name: getattr(sample, f.name)[cols] for f in fields(sample) if f.name not in whole}
    return replace(sample, **parts, kin=sample.kin[np.ix_(cols, cols)])
