"""Kernel k-means at any size: start on a sample, and finish the best starts on all the points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.kernel.functions import Kernel
from cplcore.kernel.gram import Centres, Gram, LandmarkGram, LinearGram, StoredGram, StreamedGram
from cplcore.kernel.lloyd import Run, lloyd
from cplcore.kernel.rows import rows_in_budget, sample
from cplcore.progress import Progress

Start = Callable[[Gram, Floats], Ints]
"""Gives first labels to the points of a Gram matrix, given their weights."""

START_ROWS = 2048
"""Starts run on this many points, which places the centres to a few percent of their spread."""

FINALISTS = 3
"""Starts finished on all the points, since a sample can misjudge a close race."""

LANDMARKS = 512
"""Enough to hold a centre, which is an average and so far smoother than any one point."""

CLOSE_CALL = 1e-4
"""A point this close to a tie (as a share of the scores' spread) is decided in full precision."""


@dataclass(frozen=True)
class Partition:
    labels: Ints
    centres: Centres
    objective: float
    steps: int
    landmarks: int | None
    """How many landmarks stood in for the kernel matrix; None if the result is exact."""


def partition(
    kernel: Kernel,
    points: Floats,
    weights: Floats,
    starts: Sequence[Start] | Ints,
    n_clusters: int,
    *,
    max_iter: int,
    memory_mb: float,
    most: int,
    rng: np.random.RandomState,
    progress: Progress,
) -> Partition:
    """The best partition of distinct `points`, from several starts or from given labels.

    At most `most` points place the centres, and the others go to the nearest.
    """
    limit = max(rows_in_budget(memory_mb), 2 * n_clusters)
    exact = kernel.name == "linear" or len(points) <= limit
    landmarks = min(max(LANDMARKS, 2 * n_clusters), limit)
    # Even the landmarks' features can pass the budget; the points left out are labelled last.
    fitted, mass = sample(weights, most if exact else min(most, limit**2 // landmarks), rng)
    stored = min(max(START_ROWS, 4 * n_clusters), limit)
    if exact:
        gram = _exact_gram(kernel, points[fitted], stored)
    else:
        chosen, _ = sample(mass, landmarks, rng)
        gram = LandmarkGram(kernel, points[fitted], chosen, progress.part(0, 0.3))

    def finish(firsts: Sequence[Ints], on: Gram, load: Floats, report: Progress) -> list[Run]:
        """The best runs, in order. Only their labels and figures are needed after this."""
        runs: list[Run] = []
        for index, labels in enumerate(firsts):
            part = report.part(index / len(firsts), (index + 1) / len(firsts))
            runs.append(lloyd(on, load, labels, n_clusters, max_iter, part))
            runs = _best_different(runs, FINALISTS if on is not gram else 1)
        return runs

    if isinstance(starts, np.ndarray):
        firsts = [starts[fitted]]
    else:
        rows, load = sample(mass, stored, rng)
        small = gram if len(rows) == len(fitted) else _exact_gram(kernel, gram.points[rows], stored)
        firsts = [start(small, load) for start in starts]
        if small is not gram:
            runs = finish(firsts, small, load, progress.part(0.3, 0.5))
            firsts = [_extended(run, rows, gram, progress.part(0.5, 0.5)) for run in runs]
    (run,) = finish(firsts, gram, mass, progress.part(0.5, 0.9))

    centres = gram.centres(run.mix, run.norms)
    labels = np.full(len(points), -1)
    labels[fitted] = _clear_labels(run.scores)
    labels[labels < 0] = centres.nearest(points[labels < 0], progress.part(0.9, 1))
    return Partition(labels, centres, run.objective, run.steps, None if exact else landmarks)


def _exact_gram(kernel: Kernel, points: Floats, stored: int) -> Gram:
    if kernel.name == "linear":
        return LinearGram(kernel, points)
    return (StoredGram if len(points) <= stored else StreamedGram)(kernel, points)


def _best_different(runs: list[Run], count: int) -> list[Run]:
    """The `count` lowest runs, counting those that reached the same objective once."""
    different = {f"{run.objective:.9e}": run for run in reversed(runs)}
    return sorted(different.values(), key=lambda run: run.objective)[:count]


def _extended(run: Run, rows: Ints, gram: Gram, progress: Progress) -> Ints:
    """All the points' labels, by the centres that `run` found on the sample `rows`."""
    return (run.norms - 2 * gram.times(rows, run.mix, progress)).argmin(axis=1)


def _clear_labels(scores: Floats) -> Ints:
    """The nearest centres, or -1 where single precision could disagree with `predict`."""
    margin = CLOSE_CALL * np.ptp(scores, axis=1).mean()
    close = (scores <= scores.min(axis=1, keepdims=True) + margin).sum(axis=1) > 1
    return np.where(close, -1, scores.argmin(axis=1))
