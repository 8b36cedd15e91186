"""The spectral start of kernel k-means, and the RBF width that keeps such a start."""

from dataclasses import replace

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.kernel.functions import Kernel
from cplcore.kernel.gram import Gram, LinearGram, StoredGram
from cplcore.kernel.graph import GraphEmbedding
from cplcore.kernel.lloyd import MAX_ITER, Run, lloyd, plus_plus
from cplcore.kernel.rows import sample
from cplcore.progress import Progress

TRIAL_ROWS = 800
"""Enough rows to show a gap between a few shapes."""

CLEAN_CUT = 0.05
"""Below this mean squared distance to a centre, a graph's unit coordinates are K tight knots."""

NARROWINGS = (1, 2, 4, 8, 16, 32)
"""Factors on gamma to try. Past the last, a row is like too few others for centres to mean much."""

AGREEMENT = 0.995
"""A kernel keeps a cut if it leaves this share of the rows where they were."""


class SpectralStart:
    """First labels from the neighbour graph, which finds shapes that no seed points can."""

    def __init__(self, n_clusters: int, rng: np.random.RandomState, progress: Progress) -> None:
        self.n_clusters, self.rng, self.progress = n_clusters, rng, progress
        self.embedded: Gram | None = None

    def __call__(self, gram: Gram, weights: Floats) -> Ints:
        return self.run(gram.points, weights).labels

    def run(self, points: Floats, weights: Floats) -> Run:
        """One rounding of the graph of `points`, which must be the same at every call."""
        count, rng = self.n_clusters, self.rng
        if self.embedded is None:
            graph = GraphEmbedding.fit(points, weights, count, None, rng, self.progress)
            self.embedded = LinearGram(Kernel("linear"), graph.coordinates)
        seeds = plus_plus(self.embedded, weights, count, rng, self.progress)
        return lloyd(self.embedded, weights, seeds, count, MAX_ITER, self.progress)


def kernel_for_gap(
    kernel: Kernel,
    points: Floats,
    weights: Floats,
    n_clusters: int,
    rng: np.random.RandomState,
    progress: Progress,
) -> Kernel | None:
    """The widest RBF, from `kernel` down, that respects a clean gap in the data, if there is one.

    A wide RBF suits overlapping lumps but cuts straight through two rings, and a narrow one does
    the opposite. The neighbour graph tells which case this is.
    """
    rows, mass = sample(weights, TRIAL_ROWS, rng)
    if not 1 < n_clusters < np.sqrt(len(rows)):
        return None
    cut = SpectralStart(n_clusters, rng, progress).run(points[rows], mass)
    if cut.objective > CLEAN_CUT * mass.sum():
        return None
    for factor in NARROWINGS:
        gram = StoredGram(replace(kernel, gamma=kernel.gamma * factor), points[rows])
        kept = lloyd(gram, mass, cut.labels, n_clusters, MAX_ITER, progress)
        if np.mean(kept.labels == cut.labels) >= AGREEMENT:
            return gram.kernel
    return None
