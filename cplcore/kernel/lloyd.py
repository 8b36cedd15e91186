"""One run of weighted kernel k-means (eqs. 1-3), on any `Gram`."""

from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.kernel.gram import Gram
from cplcore.progress import Progress

MAX_ITER = 300
"""A guard only: runs end by themselves, in a few dozen steps."""

RELOCATIONS = 4
"""Tries at moving a centre. A start has seldom more than two in the wrong place."""

RELOCATION_SEEDS = 20
"""Places tried for a moved centre: enough that one falls in any group worth having."""


@dataclass(frozen=True)
class Run:
    """A partition, with what eq. 3 needs to measure any point against its centres."""

    labels: Ints
    mix: Floats
    """(points, clusters): each point's share of its cluster's weight."""
    norms: Floats
    scores: Floats
    """(points, clusters): eq. 3 less its first term, which no choice of cluster changes."""
    objective: float
    """D of eq. 1."""
    steps: int


def plus_plus(
    gram: Gram, weights: Floats, n_clusters: int, rng: np.random.RandomState, progress: Progress
) -> Ints:
    """Labels from greedy k-means++ seeds, by distance in the kernel's space."""
    trials = 2 + int(np.log(n_clusters))  # Arthur and Vassilvitskii's advice
    labels = np.zeros(len(weights), dtype=np.int64)
    closest = np.full(len(weights), np.inf)
    for cluster in range(n_clusters):
        seed = _seed_distances(gram, weights, closest, trials if cluster else 1, rng, progress)
        labels[seed < closest] = cluster
        closest = np.minimum(closest, seed)
    return labels


def lloyd(
    gram: Gram, weights: Floats, labels: Ints, n_clusters: int, max_iter: int, progress: Progress
) -> Run:
    """Move every point to its nearest centre until none moves.

    Only the points that moved change the sums Σ w(b)·k(a, b), so a late step costs little.
    """
    everyone = np.arange(len(labels))
    labels = _refilled(labels, weights, n_clusters)
    members = membership(labels, weights, n_clusters)
    sums = gram.times(None, members, progress)
    constant = weights @ gram.diagonal
    best = None
    for step in range(1, max_iter + 1):
        mass = np.bincount(labels, weights, n_clusters)
        norms = np.bincount(labels, weights * sums[everyone, labels], n_clusters) / mass**2
        scores = sums * (-2 / mass)
        scores += norms
        objective = float(constant - mass @ norms)
        if best is not None and objective >= best.objective:
            break  # only rounding, or a kernel that is not positive definite, can fail to descend
        best = Run(labels, members / mass, norms, scores, objective, step)
        nearest = scores.argmin(axis=1)
        cost = weights * (gram.diagonal + scores[everyone, nearest])
        labels = _refilled(nearest, cost, n_clusters)
        moved = np.flatnonzero(labels != best.labels)
        if not moved.size:
            break
        done = step / (step + 10)
        progress(done, "Moving rows to their nearest cluster")
        change = membership(labels[moved], weights[moved], n_clusters) - members[moved]
        members[moved] += change
        sums += gram.times(moved, change, progress.part(done, done))
    assert best is not None
    return best


def relocated(
    gram: Gram,
    weights: Floats,
    labels: Ints,
    n_clusters: int,
    rng: np.random.RandomState,
    progress: Progress,
) -> Ints:
    """Escape the commonest poor optimum: two centres in one group, and one across two others.

    Each try closes a cluster that would be little missed, and opens one where it helps most.
    """
    best = lloyd(gram, weights, labels, n_clusters, MAX_ITER, progress)
    failures = 0
    for _ in range(RELOCATIONS if n_clusters > 2 else 0):
        first, second = np.partition(best.scores, 1, axis=1)[:, :2].T
        missed = np.bincount(best.labels, weights * (second - first), n_clusters)
        closed = np.argsort(missed)[failures % n_clusters]
        scores = np.where(np.arange(n_clusters) == closed, np.inf, best.scores)
        closest = (gram.diagonal + scores.min(axis=1)).clip(0)
        # Two points of a group are twice as far apart, squared, as either is from its mean.
        opened = _seed_distances(gram, weights, 2 * closest, RELOCATION_SEEDS, rng, progress)
        labels = np.where(opened < 2 * closest, closed, scores.argmin(axis=1))
        run = lloyd(gram, weights, labels, n_clusters, MAX_ITER, progress)
        best, failures = (run, 0) if run.objective < best.objective else (best, failures + 1)
    return best.labels


def _seed_distances(
    gram: Gram,
    weights: Floats,
    closest: Floats,
    trials: int,
    rng: np.random.RandomState,
    progress: Progress,
) -> Floats:
    """Squared distances to the best of some seeds, drawn in proportion to `closest`."""
    progress(0, "Choosing starting points")
    odds = weights * closest
    odds = odds if 0 < odds.sum() < np.inf else weights
    seeds = rng.choice(len(weights), trials, p=odds / odds.sum())
    products = gram.times(seeds, np.eye(trials), progress)
    distances = (gram.diagonal[:, None] - 2 * products + gram.diagonal[seeds]).clip(0)
    return distances[:, (weights @ np.minimum(distances, closest[:, None])).argmin()]


def membership(labels: Ints, weights: Floats, n_clusters: int) -> Floats:
    """(points, clusters): each point's weight, in its cluster's column."""
    members = np.zeros((len(labels), n_clusters))
    members[np.arange(len(labels)), labels] = weights
    return members


def _refilled(labels: Ints, cost: Floats, n_clusters: int) -> Ints:
    """Give each empty cluster the costliest point that another cluster can spare."""
    sizes = np.bincount(labels, minlength=n_clusters)
    if sizes.all():
        return labels
    labels = labels.copy()
    for empty in np.flatnonzero(sizes == 0):
        point = np.where(sizes[labels] > 1, cost, -np.inf).argmax()
        sizes[labels[point]] -= 1
        labels[point], sizes[empty] = empty, 1
    return labels
