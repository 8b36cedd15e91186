"""Ways to start kernel k-means, and the RBF width that lets it keep a good start."""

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

AGREEMENT = 0.98
"""A kernel keeps a cut if it leaves this share of the rows where they were."""

RIVALS = 6
"""Ordinary starts that a cut must beat, to count as the kernel's own choice."""

CLEAR_WIN = 0.99
"""A cut that beats its rivals by this factor on a sample will do so on all the rows too."""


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
        return _seeded_run(self.embedded, weights, count, rng, self.progress)


def narrowed(
    kernel: Kernel,
    points: Floats,
    weights: Floats,
    n_clusters: int,
    rng: np.random.RandomState,
    progress: Progress,
) -> Kernel:
    """The widest RBF that respects a clean gap in the data; `kernel` if there is no such gap.

    A wide RBF suits overlapping lumps but cuts straight through two rings, and a narrow one does
    the opposite. The neighbour graph tells which case this is.
    """
    rows, mass = sample(weights, TRIAL_ROWS, rng)
    if not 1 < n_clusters < np.sqrt(len(rows)):
        return kernel
    cut = SpectralStart(n_clusters, rng, progress).run(points[rows], mass)
    if cut.objective > CLEAN_CUT * mass.sum():
        return kernel
    best, lowest = kernel, 1.0
    for factor in NARROWINGS:
        gram = StoredGram(replace(kernel, gamma=kernel.gamma * factor), points[rows])
        kept = lloyd(gram, mass, cut.labels, n_clusters, MAX_ITER, progress)
        if np.mean(kept.labels == cut.labels) < AGREEMENT:
            continue
        rivals = (_seeded_run(gram, mass, n_clusters, rng, progress) for _ in range(RIVALS))
        rival = min((run.objective for run in rivals if not _same(run, kept)), default=np.inf)
        if kept.objective <= CLEAR_WIN * rival:
            return gram.kernel
        if kept.objective < lowest * rival:
            best, lowest = gram.kernel, kept.objective / rival
    return best


def _seeded_run(
    gram: Gram, weights: Floats, n_clusters: int, rng: np.random.RandomState, progress: Progress
) -> Run:
    seeds = plus_plus(gram, weights, n_clusters, rng, progress)
    return lloyd(gram, weights, seeds, n_clusters, MAX_ITER, progress)


def _same(one: Run, other: Run) -> bool:
    """Whether two runs made the same partition, under whatever numbers."""
    overlap = (one.mix > 0).T.astype(float) @ (other.mix > 0)
    return bool(overlap.max(axis=1).sum() >= AGREEMENT * len(one.labels))
