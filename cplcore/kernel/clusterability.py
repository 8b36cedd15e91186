"""Do the rows form clusters at all? Any method cuts one cloud into K parts if it is asked to."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import ndtri
from scipy.stats import kurtosis, normaltest, rankdata

from cplcore.arrays import Floats, Ints, Mask
from cplcore.kernel.gaps import GapFiller
from cplcore.kernel.neighbours import nearest
from cplcore.kernel.rows import spaced
from cplcore.progress import Progress

VALLEY_ERRORS = 3.0
"""Standard errors by which the count between two clusters must fall short of that in either."""

COLUMN_BINS, COLUMN_ERRORS = 12, 4.0
"""A column's own valley is looked for in every bin, so it must be deeper to be beyond chance."""

LOW_DIMENSION = 2.5
"""Up to this local dimension, a few thousand rows are enough to map their density."""

CURVE_DIMENSION = 1.4
"""At the scale at which density is measured, rings come out near 1 and flat lumps near 1.8."""

PEAK_ERRORS = 5.0
"""Standard errors by which a peak of the log density must rise above the pass to a higher one.

Along a curve of even density, chance makes dips of up to about four.
"""

PASS_NEIGHBOURS, MOST_DENSITY_NEIGHBOURS = 8, 32
"""Density is measured on √rows neighbours within these bounds, so as not to blur a small table."""

CLOUD_ROWS = 600
"""Rows that are compared with a cloud. More would only detect departures too small to matter."""

REFERENCE_ROWS = 1000
"""Clouds are drawn until they hold about this many rows together, but at most `MOST_CLOUDS`."""

MOST_CLOUDS = 3

NEIGHBOURS = 6
"""The distances to this many neighbours measure how crowded the rows are."""

CROWDING, CROWDING_NOISE = 0.1, 1.6
"""One cloud has under CROWDING + CROWDING_NOISE / √rows nats less entropy than its reference.

The first covers the shapes that the references miss, such as a disc; the second, chance.
"""

FLAT = 0.1
"""A cloud is flat if its least spread is under this share of its largest."""

CHANCE = 0.002
"""How often a featureless cloud may fail one of the tests of its shape."""

LEAST_TESTED = 20
"""Fewer rows than this say nothing of a shape."""

FLAT_TOPPED = -0.6
"""An excess kurtosis nearer to a uniform's (-1.2) than to a Gaussian's (0)."""

CODE_VALUES = 3
"""A column with so few values names kinds of row. If it goes with others, the kinds are real."""


class Peaks(NamedTuple):
    """Of the rows' density."""

    number: int
    along_curves: bool


def has_valley(points: Floats, cuts: Sequence[Ints], rng: np.random.RandomState) -> bool:
    """Whether the rows thin out on the line between some two clusters of one of the `cuts`."""
    points = _dithered(points, rng)
    for labels in cuts:
        groups = [points[labels == k] for k in range(labels.max() + 1)]
        for first, second in combinations(groups, 2):
            start, end = first.mean(axis=0), second.mean(axis=0)
            line = (end - start) / np.sum((end - start) ** 2)
            # Other clusters can lie between the two, and then they fill the valley.
            along = (points - start) @ line
            near, middle, far = np.histogram(along, [-0.25, 0.25, 0.75, 1.25])[0]
            peak = min(near, far)
            if peak - middle > VALLEY_ERRORS * np.sqrt(peak + middle):
                return True
    return False


def valley_columns(points: Floats, gaps: Mask, rng: np.random.RandomState) -> Mask:
    """The columns of measurements whose histogram has two peaks or more."""
    found = ~_few_values(points)
    for place, column in zip(np.flatnonzero(found), _dithered(points, rng).T[found], strict=True):
        counts = np.histogram(column[~gaps[:, place]], COLUMN_BINS)[0]
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        found[place] = (peaks - counts > COLUMN_ERRORS * np.sqrt(peaks + counts)).any()
    return found


def density_peaks(points: Floats, least_rows: int) -> Peaks | None:
    """How many peaks the density has, by persistence (ToMATo); None in too many dimensions."""
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if spreads[3:].sum() > FLAT * spreads[0]:
        return None
    some = nearest(points, points[:: -(-len(points) // 200)], NEIGHBOURS + 1, Progress())[0]
    if _dimension(some[:, 1:], points.shape[1]) > LOW_DIMENSION:
        return None
    count = int(np.clip(np.sqrt(len(points)), PASS_NEIGHBOURS, MOST_DENSITY_NEIGHBOURS))
    distances, near = nearest(points, points, count + 1, Progress())
    logs = np.log(distances.clip(np.finfo(float).tiny))
    # A ring is a line at this scale, though it has some width among a row's very nearest.
    growth = max(np.median(logs[:, -1] - logs[:, count // 2]), 1e-9)
    dimension = min(np.log(count / (count // 2)) / growth, points.shape[1])
    depth = dimension * logs[:, -1]
    depth += 1 - depth.min()  # minus the log density, kept positive: a link of 0 would be none
    linked = max(count // 2, PASS_NEIGHBOURS)  # with fewer, chance would break a long curve
    starts, ends = np.repeat(np.arange(len(points)), linked), near[:, 1 : linked + 1].ravel()
    links = coo_array((np.maximum(depth[starts], depth[ends]), (starts, ends)), (len(points),) * 2)
    passes = minimum_spanning_tree(links).tocoo()
    order = np.argsort(passes.data, kind="stable")

    # Flood from the peaks down. Where two hills meet, the lower one ends.
    hills, tops, peaks = DisjointSet(range(len(points))), depth.tolist(), 0
    least_rise = PEAK_ERRORS / np.sqrt(count)
    for level, *joined in zip(
        *(each[order].tolist() for each in (passes.data, *passes.coords)), strict=True
    ):
        higher, lower = sorted((hills[end] for end in joined), key=tops.__getitem__)
        peaks += level - tops[lower] > least_rise and hills.subset_size(lower) >= least_rows
        hills.merge(higher, lower)
        tops[lower] = tops[higher]
    peaks += sum(len(hill) >= least_rows for hill in hills.subsets())
    return Peaks(int(peaks), along_curves=bool(dimension < CURVE_DIMENSION))


def is_one_cloud(
    points: Floats, weights: Floats, gaps: Mask, sources: Ints, rng: np.random.RandomState
) -> bool:
    """Whether distinct `points` are no more crowded than in a cloud that is made to match them."""
    if _few_values(points).all():  # in a table of codes, only the repeats can show crowding
        points = points[spaced(weights, int(np.clip(weights.sum(), len(points), CLOUD_ROWS)))]
    points = points[rng.permutation(len(points))[:CLOUD_ROWS]]
    own, dimension = _spacing(_dithered(points, rng))
    allowed = CROWDING + CROWDING_NOISE / np.sqrt(len(points))
    draws = range(int(np.clip(REFERENCE_ROWS // len(points), 1, MOST_CLOUDS)))

    def crowding(cloud: Floats) -> float:
        """Filling gaps crowds the rows by itself, so the cloud gets the same treatment."""
        if gaps.any():
            holes = gaps[rng.choice(len(gaps), len(cloud))]
            cloud = np.where(holes & ~holes.all(axis=0), np.nan, cloud)
            filler = GapFiller(cloud, sources, indicators=np.zeros(len(sources), bool))
            cloud = filler.transform(cloud, Progress())
        return dimension * (_spacing(_dithered(cloud, rng))[0] - own)

    if np.mean([crowding(_copula(points, sources, rng)) for _ in draws]) < allowed:
        return True
    # Ranks blur a very close correlation, which a Gaussian of the values themselves keeps.
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if _few_values(points).any() or spreads[-1] > FLAT * spreads[0]:
        return False
    return bool(crowding(_gaussian(points, rng)) < allowed)


def is_featureless(points: Floats, gaps: Mask, sources: Ints, rng: np.random.RandomState) -> bool:
    """Whether a cloud has independent columns, or is one Gaussian or a uniform box at any angle."""
    rows = rng.permutation(len(points))[:CLOUD_ROWS]
    varied = np.ptp(points[rows], axis=0) > 0
    points, gaps, sources = points[rows][:, varied], gaps[rows][:, varied], sources[varied]
    straight, bent = _related(np.where(gaps, np.nan, points), sources)
    codes = _few_values(points)
    if not straight.any() or straight[codes].any():
        return not (straight.any() or bent.any())
    numbers = points[~gaps.any(axis=1)][:, ~codes]
    if len(numbers) < LEAST_TESTED:
        return True
    components, spreads, _ = np.linalg.svd(numbers - numbers.mean(axis=0), full_matrices=False)
    components = components[:, spreads > 1e-9 * spreads[0]]
    shapes = np.hstack([numbers[:, np.ptp(numbers, axis=0) > 0], components])
    bell_shaped = normaltest(shapes).pvalue.min() > CHANCE / shapes.shape[1]
    return bool(bell_shaped or kurtosis(components).max() < FLAT_TOPPED)


def _related(points: Floats, sources: Ints) -> tuple[Mask, Mask]:
    """Which pairs of columns go together beyond chance: in a straight line, and in a bend."""
    ranks = pd.DataFrame(points).rank(pct=True).to_numpy() - 0.5
    width, known = len(sources), ~np.isnan(np.hstack([ranks, ranks]))
    terms = np.hstack([ranks, ranks**2])
    terms = np.where(known, terms - np.nanmean(terms, axis=0), 0)
    # Each product's sum over its standard error, had the two columns been shuffled apart.
    variances = (terms**2).sum(axis=0) / known.sum(axis=0)
    chance = np.sqrt(np.outer(variances, variances) * (known.T @ known.astype(np.float64)))
    beyond = np.abs(terms.T @ terms) > -ndtri(CHANCE / (2 * width) ** 2) * chance + 1e-9
    beyond = beyond.reshape(2, width, 2, width) & (sources[:, None, None] != sources)
    return beyond[0, :, 0], beyond[0, :, 1]


def _gaussian(points: Floats, rng: np.random.RandomState) -> Floats:
    """A normal sample with exactly the same covariance."""
    _, spreads, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    noise = rng.standard_normal((len(points), len(spreads)))
    return np.linalg.qr(noise - noise.mean(axis=0))[0] * spreads @ axes


def _few_values(points: Floats) -> Mask:
    return np.count_nonzero(np.diff(np.sort(points, axis=0), axis=0), axis=0) < CODE_VALUES


def _copula(points: Floats, sources: Ints, rng: np.random.RandomState) -> Floats:
    """The same values in each column, paired up anew with the same rank correlations.

    That is a Gaussian copula. Codes and categories are dealt out at random.
    """
    numeric = ~_few_values(points)
    cloud = np.empty_like(points)
    for source in np.unique(sources[~numeric]):
        cloud[:, sources == source] = rng.permutation(points[:, sources == source])
    if numeric.any():
        scores = ndtri(rankdata(points[:, numeric], axis=0) / (len(points) + 1))
        ranks = _gaussian(scores, rng).argsort(axis=0).argsort(axis=0)
        cloud[:, numeric] = np.take_along_axis(np.sort(points[:, numeric], axis=0), ranks, axis=0)
    return cloud


def _spacing(points: Floats) -> tuple[float, float]:
    """The mean logarithm of the distance to a near row, and the rows' local dimension.

    Their product is the entropy, but for a constant (Kozachenko and Leonenko).
    """
    distances = nearest(points, points, NEIGHBOURS + 1, Progress())[0][:, 1:]
    spacing = np.log(distances[:, 1:].clip(np.finfo(float).tiny)).mean()
    return float(spacing), _dimension(distances, points.shape[1])


def _dimension(distances: Floats, most: int) -> float:
    """Levina and Bickel's estimate, from each row's ascending distances to its neighbours."""
    logs = np.log(distances.clip(np.finfo(float).tiny))
    return min(1 / max(float(np.mean(logs[:, -1:] - logs[:, :-1])), 1e-9), most)


def _dithered(points: Floats, rng: np.random.RandomState) -> Floats:
    """Spread each value over its column's smallest step: the gap between 1 and 2 parts nothing."""
    steps = np.diff(np.sort(points, axis=0), axis=0)
    smallest = np.min(steps, axis=0, where=steps > 0, initial=np.ptp(points))
    return points + np.where(steps.any(axis=0), smallest, 0) * rng.random_sample(points.shape)
