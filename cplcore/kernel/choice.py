"""Choosing K: one neighbour graph is cut into 2, 3, 4... clusters, and each cut is scored."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from cplcore.arrays import Floats, Ints, Mask
from cplcore.kernel.clusterability import (
    Peaks,
    density_peaks,
    has_valley,
    is_featureless,
    is_one_cloud,
    valley_columns,
)
from cplcore.kernel.eigen import smallest_eigenpairs
from cplcore.kernel.functions import Kernel
from cplcore.kernel.gram import LinearGram
from cplcore.kernel.graph import damped, middles, neighbour_links
from cplcore.kernel.lloyd import lloyd, membership
from cplcore.progress import Progress

CHOICE_ROWS = 2048
"""K is chosen on this many rows, which still show a cluster that holds 1% of the table."""

MOST_CUT = 12
"""The largest K that is tried, unless the graph falls into more pieces than that by itself."""

MOST_PIECES = 50
"""More separate pieces than this are repeated measurements, or the values of a code."""

LEAST_ROWS = 5
"""Fewer rows than this are strays, and no cluster."""

ROWS_PER_CUT = 10
"""Parts smaller than this stand apart in any small table, by chance."""

USUAL_K = 6
"""The graph has as many neighbours as a fit with this K would have."""

LEAK_WEIGHT = 0.25
"""A cut that leaks four times as much as the next eigenvalue loses half of its score."""

LEAK_FLOOR = 1e-4
"""Leaks smaller than this are a chance link or two, and count as alike."""

LEAST_SILHOUETTE = 0.05
"""A cluster that surrounds another has a silhouette near 0, and must still be able to win."""

CURVE_POWER = 6
"""Any cut across a curve looks crisp, so there a K beyond the peaks is discounted far more."""

VALLEY_STRETCH = 3.0
"""A column with peaks of its own counts this much more, if columns of noise drown it."""

ROUNDING_STEPS = 10
"""Steps of k-means for each K. Later ones move a few rows, and the score hardly at all."""


@dataclass(frozen=True)
class Choice:
    """The number of clusters that the rows suggest."""

    scores: dict[int, float]
    """For each K tried, the best first: near 1 for many crisp clusters, and near 0 for none."""
    structure: Literal["clusters", "slices", "none"]
    """With "slices", the rows are one cloud, but skewed or uneven enough to be worth dividing.
    With "none" it is featureless, such as one Gaussian or a uniform cloud."""

    @property
    def k(self) -> int:
        return 1 if self.structure == "none" else next(iter(self.scores))

    @property
    def runners_up(self) -> list[int]:
        return [] if self.structure == "none" else list(self.scores)[1:3]

    def __str__(self) -> str:
        if not self.scores:
            return "There are too few different rows to tell whether they form clusters."
        if self.structure == "none":
            return (
                "The rows form no clusters: they are one cloud, with no thin place to part it. "
                "A number of groups set by hand would only slice it."
            )
        others = " and ".join(map(str, self.runners_up))
        best = f"K = {self.k} suits these rows best" + (f", ahead of {others}." if others else ".")
        if self.structure == "slices":
            return f"No gap was found between the groups: they may be slices of one cloud. {best}"
        return best


def choose_k(
    points: Floats,
    weights: Floats,
    gaps: Mask,
    sources: Ints,
    n_neighbors: int | None,
    rng: np.random.RandomState,
    progress: Progress,
) -> Choice:
    """Score each K on distinct, scaled `points`.

    `gaps` marks the values that were filled in, and `sources` the columns that stand for one.
    """
    if len(points) < 2 * LEAST_ROWS:  # each is a cluster if many rows repeat it
        repeated = weights.min() >= LEAST_ROWS
        return Choice({len(points): 1.0}, "clusters") if repeated else Choice({}, "none")
    peaks = density_peaks(points, LEAST_ROWS)
    scores, cuts = _scored_cuts(points, weights, peaks, n_neighbors, rng, progress.part(0, 0.7))
    if not scores:
        return Choice({}, "none")
    progress(0.7, "Comparing the rows with one cloud")
    telling = [cuts[k] for k in {next(iter(scores)), min(scores)}]
    if has_valley(points, telling, rng) or not is_one_cloud(points, weights, gaps, sources, rng):
        return Choice(scores, "clusters")
    if not (valleys := valley_columns(points, gaps, rng)).any():
        featureless = is_featureless(points, gaps, sources, rng)
        return Choice(scores, "none" if featureless else "slices")
    stretched = points * np.where(valleys, VALLEY_STRETCH, 1)
    again, _ = _scored_cuts(stretched, weights, peaks, n_neighbors, rng, progress.part(0.7, 1))
    return Choice(again or scores, "clusters")


def _link_shares(links: sparse.csr_array, labels: Ints) -> tuple[float, float]:
    """The modularity, and the mean share of a cluster's links that leave it (its conductance)."""
    members = membership(labels, np.ones(len(labels)), labels.max() + 1)
    shares = members.T @ (links @ members) / links.sum()
    inside, volumes = shares.diagonal(), shares.sum(axis=1)
    return float(inside.sum() - volumes @ volumes), float(np.mean(1 - inside / volumes))


def _scored_cuts(
    points: Floats,
    weights: Floats,
    peaks: Peaks | None,
    n_neighbors: int | None,
    rng: np.random.RandomState,
    progress: Progress,
) -> tuple[dict[int, float], dict[int, Ints]]:
    """By K, the best first: the cut's score, and its labels (-1 for strays).

    Modularity alone rises as one cloud is cut finer, so it is discounted in three ways:
    - clarity: how closely the nodes' spectral coordinates gather at their clusters' centres;
    - finality: how much less this cut leaks than one more would, by the next eigenvalue;
    - shape: how far K exceeds the density's `peaks` or, if those cannot be counted, the silhouette.
      It counts only by a root, since it is the roughest of the three.
    """
    if len(points) < 2 * LEAST_ROWS:
        return {}, {}
    links, _, _ = neighbour_links(points, weights, USUAL_K, n_neighbors, progress.part(0, 0.3))
    pieces, piece = connected_components(links, directed=False)
    large = np.bincount(piece) >= LEAST_ROWS
    solid: Mask = large[piece]
    if large.sum() > MOST_PIECES or solid.mean() < 0.5:
        if pieces == len(points):
            return {}, {}
        scores, cuts = _scored_cuts(
            *middles(points, weights, piece), None, n_neighbors, rng, progress
        )
        return scores, {k: labels[piece] for k, labels in cuts.items()}

    nodes, mass, links = points[solid], weights[solid], links[solid][:, solid]
    fewest = max(int(large.sum()), 2)  # below that, no cut of the graph is better than another
    most = max(min(MOST_CUT, len(mass) // ROWS_PER_CUT), min(fewest + 2, len(mass) // 2))
    if peaks:
        counted = min(max(peaks.number, 2), MOST_PIECES)
        fewest, most = min(fewest, counted), min(counted + 2, len(mass) // 2)
    values, vectors = smallest_eigenpairs(links, 2 * most + 2, rng, progress.part(0.3, 0.7))
    scores, cuts = {}, {}
    for k in range(fewest, most + 1):
        gram = LinearGram(Kernel("linear"), damped(values, vectors, k))
        report = progress.part(0.7 + 0.3 * (k - 1) / most, 0.7 + 0.3 * (k - 1) / most)
        run = lloyd(gram, mass, _pivoted_labels(vectors[:, :k]), k, ROUNDING_STEPS, report)
        clarity = 1 - run.objective / mass.sum()
        modularity, leak = _link_shares(links, run.labels)
        following = values[min(k, len(values) - 1)] + LEAK_FLOOR
        finality = following / (following + LEAK_WEIGHT * leak + LEAK_FLOOR)
        if peaks is None:
            shape = _silhouette(nodes, mass, run.labels)
        else:
            shape = min(1, counted / k) ** (CURVE_POWER if peaks.along_curves else 1)
        scores[k] = float(modularity * clarity**2 * finality * shape**0.5)
        cuts[k] = np.full(len(points), -1)
        cuts[k][solid] = run.labels
    return dict(sorted(scores.items(), key=lambda each: -each[1])), cuts


def _silhouette(points: Floats, weights: Floats, labels: Ints) -> float:
    """The simplified silhouette, which measures to the clusters' means, kept above 0."""
    members = membership(labels, weights, labels.max() + 1)
    means = members.T @ points / members.sum(axis=0)[:, None]
    distances = cdist(points, means)
    own, other = distances[members > 0], np.where(members > 0, np.inf, distances).min(axis=1)
    widths = (other - own) / np.maximum(np.maximum(own, other), np.finfo(float).tiny)
    return max(float(np.average(widths, weights=weights)), LEAST_SILHOUETTE)


def _pivoted_labels(vectors: Floats) -> Ints:
    """First labels that need no restarts, by pivoted QR (Damle, Minden and Ying)."""
    _, pivots = linalg.qr(vectors.T, mode="r", pivoting=True, check_finite=False)
    left, _, right = np.linalg.svd(vectors[pivots[: vectors.shape[1]]].T)
    return np.abs(vectors @ left @ right).argmax(axis=1)
