"""The Leader algorithm, in input space or in a kernel's."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cplcore.arrays import Floats, Ints, checked_weights
from cplcore.errors import InputError
from cplcore.kernel.base import KernelClusterer
from cplcore.kernel.functions import Kernel
from cplcore.kernel.leader_pass import Ruler, nearest_leader, one_pass, reassigned, rounding
from cplcore.kernel.leader_threshold import reach_for
from cplcore.kernel.rows import distinct
from cplcore.kernel.settings import MEMORY_MB, check_count, check_number, is_auto
from cplcore.progress import Progress, ProgressCallback
from cplcore.threads import one_blas_thread

GRAPH_GROUPS = 8
"""The graph kernel is made to show a number of groups; this one, if none is asked for."""

ANY_DISTANCE = 1e300
"""A squared threshold that every row is within, and that is still a number to compute with."""

FAR = 1.41
"""The RBF's distance levels off at √2. From here on, its digits no longer tell near from far."""

LOPSIDED = 0.95
"""With more of the weight than this in one cluster, the others hold only outlying rows."""


class Leader(KernelClusterer):
    """One pass: a row joins the nearest leader within `threshold`, or else becomes a leader.

    Distance is d² = k(x, x) - 2 k(x, l) + k(l, l); `kernel="linear"` gives input space. The
    sigmoid can make d² negative. Such a pair is within any threshold, the lowest d² is the
    nearest, and `notes_` says how often it happens.

    Args:
        threshold: the largest distance d to a leader, or "auto": a typical row's distance from
            the middle of the table.
        n_clusters: find the threshold that gives this many leaders, by repeated passes.
            "auto" chooses the number as `Spectral` does.
        reassign: afterwards, give each row to its nearest leader, even one that came later, so
            that `labels_` agrees with `predict`. False keeps the labels of the pass itself.
        shuffle: take the rows in a random order, since the result depends on the order.

    The other parameters are those of `KernelKMeans`.

    Attributes:
        threshold_: the threshold in force. The RBF's levels off at √2, so far-flung rows can
            need one that no number gives; `notes_` then says so.
        radius_: under the RBF, the threshold as a plain distance, with which the linear kernel
            gives the same clusters. None under other kernels.
        leaders_: (clusters, columns), the leading rows in the table's units, as `encoded`.
        negative_share_: the share of sampled pairs of rows whose d² is negative.
    """

    def __init__(
        self,
        threshold: float | str = "auto",
        kernel: str = "rbf",
        *,
        n_clusters: int | str | None = None,
        reassign: bool = True,
        shuffle: bool = False,
        gamma: float | str | None = "auto",
        degree: int = 3,
        coef0: float | str = "auto",
        n_neighbors: int | str = "auto",
        scale: str = "auto",
        reduction: str | None = None,
        n_components: float | str = "auto",
        memory_mb: float = MEMORY_MB,
        random_state: Any = None,
    ) -> None:
        self.threshold = threshold
        self.kernel = kernel
        self.n_clusters = n_clusters
        self.reassign = reassign
        self.shuffle = shuffle
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_neighbors = n_neighbors
        self.scale = scale
        self.reduction = reduction
        self.n_components = n_components
        self.memory_mb = memory_mb
        self.random_state = random_state

    @one_blas_thread()
    def partial_fit(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        progress: ProgressCallback | None = None,
    ) -> Self:
        """Continue the pass over one more batch, whose clusters become `labels_`.

        The first batch settles the scaling, the kernel and the threshold. After it, clusters
        keep their numbers and new ones take the next, so labels already given stay true.
        """
        if not hasattr(self, "leaders_"):
            return self.fit(X, y, sample_weight, progress)
        report = Progress(progress)
        rows, readable = self._read(X, reset=False)
        used = readable & (checked_weights(sample_weight, len(rows)) > 0)
        labels = np.full(len(rows), -1)
        if used.any():
            filled = self._filler.transform(rows[used], report.part(0, 0))
            points = self.space_.transform(filled, report.part(0, 0.2))
            labels[used] = self._advance(filled, points, report.part(0.2, 1))
        if (idle := readable & ~used).any():
            labels[idle] = self._label(rows[idle], Progress())
        self.labels_ = labels
        return self

    def threshold_note(self) -> str:
        """The threshold in a sentence, as a plain distance where the kernel's own says nothing."""
        if self.radius_ is not None and self.threshold_ >= FAR and is_auto(self.threshold):
            distance = f"{self.radius_:.4g} of its leader, by plain distance after scaling"
        else:
            distance = f"{self.threshold_:.4g} of its leader, as the kernel measures distance"
        return f"Each row is within {distance}."

    def _cluster(
        self, X: Floats, weights: Floats, count: Any, rng: np.random.RandomState, progress: Progress
    ) -> Ints:
        self._check_settings(count)
        groups = count or GRAPH_GROUPS
        if self.kernel == "graph":
            rows, mass, inverse = distinct(X, weights)
            points = self._fit_space(rows, mass, groups, rng, progress.part(0, 0.3))[inverse]
        else:
            points = self._fit_space(X, weights, groups, rng, progress.part(0, 0.3))
        order: Any = rng.permutation(len(X)) if self.shuffle else slice(None)
        X, points = X[order], points[order]

        self._settle_threshold(points, count, progress.part(0.3, 0.6))
        self.leaders_, self._points, self._numbers = X[:0], points[:0], np.arange(0)
        labels = np.empty(len(X), dtype=np.int64)
        labels[order] = self._advance(X, points, progress.part(0.6, 1))
        if count not in (None, self.n_clusters_):
            self.notes_.append(
                f"No threshold was found that gives {count} leaders on these rows, in "
                f"this order. The nearest gives {self.n_clusters_}."
            )
        share = np.bincount(labels, weights).max() / weights.sum()
        if share > LOPSIDED and self.n_clusters_ > 1 and count is not None:
            self.notes_.append(
                f"One cluster holds {share:.1%} of the rows, since Leader gives far-off rows "
                "clusters of their own. To part the rest, ask for more, or try another method."
            )
        return labels

    def _check_settings(self, count: Any) -> None:
        if count is not None:
            check_count("n_clusters", count)
        if not is_auto(self.threshold):
            check_number("threshold", self.threshold, above=0)
            if count is not None:
                raise InputError("Give a threshold or a number of clusters, not both.")

    def _settle_threshold(self, points: Floats, count: int | None, progress: Progress) -> None:
        kernel, probe = self.space_.kernel, self.space_.probe
        # The RBF's distance grows with the plain one, which is faster and never saturates.
        measure = Kernel("linear") if kernel.name == "rbf" else kernel
        first, second = np.triu_indices(len(probe), 1)
        pairs, errors = measure.distances(probe, probe)[first, second], rounding(measure, probe)
        slack = errors[first] + errors[second]
        self.negative_share_ = float(np.sum(pairs < -slack) / max(len(pairs), 1))
        if self.negative_share_:
            self.notes_.append(
                f"This kernel gives {self.negative_share_:.2%} of pairs of rows a negative "
                "squared distance. They count as within the threshold."
            )

        if not is_auto(self.threshold):
            self.threshold_ = float(self.threshold)
            reach = self.threshold_**2
            if kernel.name == "rbf":  # no two rows are √2 apart in its space
                reach = -np.log1p(-reach / 2) / kernel.gamma if reach < 2 else ANY_DISTANCE
        else:
            if count is not None:
                reach = reach_for(count, points, measure, progress)
            else:  # two typical rows are √2 times as far apart as either is from the middle
                apart = pairs[pairs > slack]
                reach = float(np.median(apart)) / 2 if apart.size else 1.0
            squared = -2 * np.expm1(-kernel.gamma * reach) if kernel.name == "rbf" else reach
            self.threshold_ = float(np.sqrt(squared))
        self._ruler = Ruler(measure, reach)
        self.radius_ = float(np.sqrt(reach)) if kernel.name == "rbf" else None
        if kernel.name == "rbf" and self.threshold_ >= FAR:
            here = f", where this threshold is {self.radius_:.4g}" if reach < ANY_DISTANCE else ""
            self.notes_.append(
                f"Under the RBF kernel, rows are about {FAR} apart at most, however far they lie. "
                f"To set so wide a threshold, use plain distance (the linear kernel){here}."
            )

    def _advance(self, X: Floats, points: Floats, progress: Progress) -> Ints:
        """Pass over more rows. `_points` holds the leaders by age, and `_numbers` their labels."""
        done = one_pass(points, self._points, self._ruler, progress.part(0, 0.6))
        leaders = np.vstack([self._points, points[done.leaders]])
        labels = done.labels
        if self.reassign:
            labels = reassigned(done, points, leaders, self._ruler, progress.part(0.6, 1))
        self._points, self.leaders_ = leaders, np.vstack([self.leaders_, X[done.leaders]])
        self._numbers = np.append(self._numbers, np.arange(len(self._numbers), len(leaders)))
        self.n_clusters_ = len(leaders)
        return self._numbers[labels]

    def _nearest(self, points: Floats, progress: Progress) -> Ints:
        return self._numbers[nearest_leader(points, self._points, self._ruler, progress)]

    def _renumber(self, order: Ints) -> None:
        self.leaders_, self._numbers = self.leaders_[order], np.argsort(order)[self._numbers]
