"""Rare groups of a large table: the rows that a view leaves over are searched again.

A group of 0.1% of the rows is a handful in the search's sample, but a good part of the leftovers.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from cplcore.arrays import Mask
from cplcore.linear import grouping
from cplcore.linear.finding import Findings, Search
from cplcore.linear.lines import Fitter
from cplcore.linear.search.combs import combs
from cplcore.linear.search.noise import FLANK
from cplcore.linear.search.overlap import restates, share_rows, within_rounding
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample
from cplcore.linear.search.views import Effort
from cplcore.linear.sides import solved_like
from cplcore.progress import Progress

TAILS = 3.0
"""Misfits within this many tolerances of a noisy rule are the tails of its noise.

A large table has enough of them to pass for two more groups, one on each side.
"""

LOOSER = 3.0
"""A rare group may be this many times noisier than the view's noisiest.

Looser ones are the misfits themselves, which are off a rule by any amount and so lie in a thick
slab around it.
"""

# A second look is no closer than the first unless the table holds this many samples, and the
# leftovers are at most this share of it.
_LARGE, _MOST_LOST = 4, 0.5
# A rule of another view holds on the grouped rows too: more than this share as often.
_ELSEWHERE = 0.25


def with_rare_groups(
    split: grouping.Split,
    view: Sequence[Sequence[Plane]],
    first: Findings,
    search: Search,
    effort: Effort,
    progress: Progress,
) -> grouping.Split:
    """`split`, which a `view` of the `first` findings made, with the groups among its leftovers."""
    fitter, sample = search.fitter, first.sample
    counted = np.count_nonzero(fitter.prices)
    saw_every_distinct_row = sample.rows < effort.rows
    if saw_every_distinct_row or counted < _LARGE * effort.rows:
        return split
    lost = _leftovers(split, fitter)
    count, fewest = np.count_nonzero(lost), effort.rarest * effort.rows
    if not fewest <= count <= _MOST_LOST * counted:
        return split
    # However few the leftovers, a group needs as many rows as it would in the first sample.
    second = search.among(
        lost, replace(effort, rarest=max(effort.rarest, fewest / count)), progress
    )
    planes = [group[0] for group in view]
    known = list(chain(*first.views))
    among, grouped = second.sample, split.labels[sample.origin] >= 0
    noisiest = max(_noise(plane, sample) for plane in planes)

    def belongs(plane: Plane) -> bool:
        return (
            plane.size >= fewest
            and not plane.curved
            and _noise(plane, among) <= LOOSER * noisiest
            and _share(plane, sample, grouped) < _ELSEWHERE * plane.size / among.rows
            and not any(combs(plane, among))  # as misfits are that are off by whole amounts
            and not any(restates(plane, old, among) for old in known)
            and not any(within_rounding(plane, old, among) for old in known)
        )

    rare: list[Plane] = []
    for plane in sorted(chain(*second.views), key=lambda plane: -plane.gain):
        if belongs(plane) and not any(share_rows(plane, old, among) for old in rare):
            rare.append(plane)
    if not rare:
        return split
    progress(1.0, "Fitting the rare groups")
    shrink = count / among.rows * sample.rows / counted  # to the rows of the first sample
    groups = [
        [replace(plane, size=shrink * plane.size, clutter=shrink * plane.clutter)]
        for plane in solved_like(planes, rare, among, fitter)
    ]
    return grouping.split([*view, *groups], fitter, search.tau1) or split


def _leftovers(split: grouping.Split, fitter: Fitter) -> Mask:
    """The rows that the view could judge, and that are well clear of all its groups."""
    lost = (split.labels < 0) & (fitter.prices > 0)
    rows = np.flatnonzero(lost)
    judged = np.zeros(len(rows), dtype=bool)
    for equation in split.equations:
        distance = np.abs(equation.line.on(fitter.columns, rows))
        judged |= ~np.isnan(distance)
        reach = max(equation.tolerance, fitter.columns.step[equation.line.cols[0]])
        lost[rows[distance <= TAILS * reach]] = False
    lost[rows[~judged]] = False
    return lost


def _noise(plane: Plane, sample: Sample) -> float:
    return 0.0 if plane.is_exact(sample) else plane.thickness


def _share(plane: Plane, sample: Sample, rows: Mask) -> float:
    """The share of `rows` that obey the plane, less those that merely cross it."""
    distance = np.abs(plane.residuals(sample.z)[rows]) / plane.core
    beside = np.count_nonzero((distance > 1) & (distance <= FLANK)) / (FLANK - 1)
    return (np.count_nonzero(distance <= 1) - beside) / max(len(distance), 1)
