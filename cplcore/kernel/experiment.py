"""The kernel paper's experiment: Leader on pen digits, under a polynomial and a sigmoid kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from time import thread_time

import numpy as np
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import pairwise_kernels

from cplcore.arrays import Floats, Ints
from cplcore.kernel.functions import Kernel
from cplcore.kernel.leader import Leader
from cplcore.kernel.quality import held_out_accuracy
from cplcore.progress import Progress, ProgressCallback
from cplcore.threads import one_blas_thread

KERNELS = {"poly": "polynomial", "sigmoid": "sigmoid"}

DEGREE = 5
"""That of the paper's figure 2."""

HELD_OUT = 3498 / 10992
"""The share of rows that the data set's authors kept for testing."""

TIMED_ROWS = 1000
"""The kernel is timed on all pairs of this many rows. Leader itself never needs the matrix."""

BLOCK_ROWS = 10
"""Rows of the matrix that are built at a time. So few stay in the processor's cache, and the time
is then that of the kernel's arithmetic, not of how fast the system hands out memory."""

TIMED_SECONDS = 0.02
"""A timing repeats its work for this long: some systems count processor time in steps of 16 ms."""

TIMED_ROUNDS = 3
"""The trials are timed in turn, and each keeps its least time. Whatever else slows a round, such
as memory that a new process has yet to touch, then counts against none of them."""

MUCH_FASTER = 1.5
"""The least ratio of times that is worth the paper's "much less", and is beyond timing noise."""

ALIKE, UNRELATED = 0.75, 0.25
"""Adjusted Rand indices above and below which two clusterings are "alike" or "unrelated"."""

SAME_ACCURACY = 0.02
"""About two standard errors of a difference between accuracies on 3,500 rows."""


@dataclass(frozen=True)
class Trial:
    """Leader under one kernel, with or without PCA."""

    kernel: str
    pca: bool
    model: Leader
    kernel_seconds: float
    sklearn_kernel_seconds: float
    cluster_seconds: float
    accuracy: float
    """On the held-out rows, each taking the commonest digit of its nearest leader's cluster."""


@dataclass(frozen=True)
class Claim:
    claim: str
    holds: bool
    evidence: str


@dataclass(frozen=True)
class Experiment:
    trials: dict[tuple[str, bool], Trial]
    """By kernel, and whether PCA came first."""
    train: Ints
    test: Ints
    order_agreement: float
    """The adjusted Rand index between the sigmoid's clusters and its own on shuffled rows."""

    def agreement(self, pca: bool) -> float:
        """The adjusted Rand index between the two kernels' clusters: 1 is the same, 0 chance."""
        poly, sigmoid = (self.trials[name, pca].model.labels_ for name in ("poly", "sigmoid"))
        return float(adjusted_rand_score(poly, sigmoid))

    def outcome(self) -> str:
        """Which kernel sorted the digits better, in a sentence."""
        worse, better = sorted(
            (self.trials[name, False] for name in KERNELS), key=lambda trial: trial.accuracy
        )
        named = f"the {KERNELS[better.kernel]} names {better.accuracy:.1%} of new strokes rightly"
        scores = f"{named}, and the {KERNELS[worse.kernel]} {worse.accuracy:.1%}"
        if better.accuracy - worse.accuracy <= SAME_ACCURACY:
            return f"The two kernels do about equally well: {scores}."
        return f"The {KERNELS[better.kernel]} kernel does better: {scores}."

    def claims(self) -> list[Claim]:
        """The paper's conclusions, each judged by this run."""
        poly, sigmoid = self.trials["poly", False], self.trials["sigmoid", False]
        speed = poly.kernel_seconds / sigmoid.kernel_seconds
        library = poly.sklearn_kernel_seconds / sigmoid.sklearn_kernel_seconds
        alike = self.agreement(pca=False)
        losses = [
            self.trials[name, False].accuracy - self.trials[name, True].accuracy
            for name in ("poly", "sigmoid")
        ]
        reduction = self.trials["poly", True].model.space_.reduction
        counts = {trial.model.n_clusters_ for trial in self.trials.values()}
        return [
            Claim(
                "The sigmoid kernel takes much less time than the polynomial (section 6)",
                speed >= MUCH_FASTER,
                f"The polynomial takes {speed:.2f} times as long to build here, where the power is "
                f"three multiplications. With scikit-learn's general power it takes {library:.1f} "
                "times as long.",
            ),
            Claim(
                "The two kernels give much the same clusters (sections 6 and 8)",
                alike >= ALIKE,
                f"They agree at {alike:.2f}, where 1 is identical and 0 is chance. For scale, the "
                f"sigmoid agrees with itself at {self.order_agreement:.2f} when the rows are "
                "shuffled.",
            ),
            Claim(
                "The two kernels give completely different clusters (section 7)",
                alike <= UNRELATED,
                f"That would take an agreement under {UNRELATED}; it is {alike:.2f}.",
            ),
            Claim(
                "Fewer dimensions serve as well, judged on new rows (title and section 8)",
                max(losses) <= SAME_ACCURACY,
                f"{reduction} Held-out accuracy moves by {-100 * losses[0]:+.1f} points under the "
                f"polynomial and {-100 * losses[1]:+.1f} under the sigmoid."
                + (
                    "" if len(counts) == 1 else " The numbers of clusters differ, which counts too."
                ),
            ),
        ]


@one_blas_thread()
def run_experiment(
    strokes: Floats,
    digits: Ints,
    *,
    tightness: float = 0.7,
    n_clusters: int | None = None,
    seed: int = 0,
    progress: ProgressCallback | None = None,
) -> Experiment:
    """Run the four trials on a seeded split.

    Kernels measure in different units, so each one's threshold is `tightness` times its own
    automatic one, or else the one that gives `n_clusters`.
    """
    order = np.random.default_rng(seed).permutation(len(strokes))
    test, train = np.split(order, [round(HELD_OUT * len(order))])
    known, report = strokes[train], Progress(progress)
    models = {}
    for index, (pca, name) in enumerate(product((False, True), KERNELS)):
        model = Leader(kernel=name, degree=DEGREE, reduction="pca" if pca else None)
        part = report.part(index / 8, (index + 1) / 8)
        model.set_params(n_clusters=n_clusters).fit(known, progress=part)
        threshold = model.threshold_ * (1 if n_clusters else tightness)
        models[name, pca] = model.set_params(threshold=threshold, n_clusters=None).fit(known)
    seconds = _least_seconds(
        [work for model in models.values() for work in _timed_work(model, known)],
        report.part(0.5, 1),
    )
    trials = {}
    for ((name, pca), model), times in zip(models.items(), seconds.reshape(-1, 3), strict=True):
        predicted = model.predict(strokes[test])
        accuracy = held_out_accuracy(model.labels_, digits[train], predicted, digits[test])
        trials[name, pca] = Trial(name, pca, model, times[0], times[1], times[2], accuracy)
    sigmoid = trials["sigmoid", False].model
    shuffled = clone(sigmoid).set_params(shuffle=True, random_state=seed).fit(known)
    return Experiment(trials, train, test, adjusted_rand_score(sigmoid.labels_, shuffled.labels_))


def _timed_work(model: Leader, rows: Floats) -> list[Callable[[], object]]:
    """Building the kernel matrix, the same with scikit-learn, and clustering."""
    kernel, points = model.space_.kernel, model.space_.transform(rows[:TIMED_ROWS], Progress())
    parameters = {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    return [
        partial(_in_blocks, kernel, points),
        partial(pairwise_kernels, points, metric=kernel.name, filter_params=True, **parameters),
        partial(clone(model).fit, rows),
    ]


def _in_blocks(kernel: Kernel, points: Floats) -> None:
    left, right = kernel.left(points), np.ascontiguousarray(kernel.right(points).T)
    for start in range(0, len(points), BLOCK_ROWS):
        kernel.finish(left[start : start + BLOCK_ROWS] @ right)


def _least_seconds(works: list[Callable[[], object]], progress: Progress) -> Floats:
    least = np.full(len(works), np.inf)
    for done in range(TIMED_ROUNDS):
        progress(done / TIMED_ROUNDS, "Timing the kernels")
        least = np.minimum(least, [_seconds(work) for work in works])
    return least


def _seconds(work: Callable[[], object]) -> float:
    """The mean processor time of `work`, which other programs and visitors do not add to."""
    start, runs = thread_time(), 0
    while not runs or thread_time() - start < TIMED_SECONDS:
        work()
        runs += 1
    return (thread_time() - start) / runs
