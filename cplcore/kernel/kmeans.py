"""Weighted kernel k-means."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.errors import InputError
from cplcore.kernel.base import KernelClusterer
from cplcore.kernel.lloyd import MAX_ITER, plus_plus, relocated
from cplcore.kernel.partition import Start, partition
from cplcore.kernel.rows import distinct
from cplcore.kernel.settings import MEMORY_MB, check_choice, check_count, is_auto
from cplcore.kernel.starts import SpectralStart, kernel_for_gap
from cplcore.progress import Progress


class CentreClusterer(KernelClusterer):
    """Gives each row to the nearest of `n_clusters` centres in its space.

    Attributes:
        inertia_: the objective D of eq. 1.
        n_iter_: the steps that the best run took on all the rows.
        n_landmarks_: how many rows stood in for all; None if the fit is exact.
    """

    n_init: int
    max_iter: int
    memory_mb: float

    def _cluster(
        self, X: Floats, weights: Floats, count: Any, rng: np.random.RandomState, progress: Progress
    ) -> Ints:
        for name, value in {
            "n_clusters": count,
            "n_init": self.n_init,
            "max_iter": self.max_iter,
        }.items():
            check_count(name, value)
        self.n_clusters_ = count
        rows, mass, inverse = distinct(X, weights)
        progress(0, "Scaling the columns")
        if len(rows) < self.n_clusters_:
            raise InputError(
                f"{self.n_clusters_} clusters need at least as many different rows, but there "
                f"{'is' if len(rows) == 1 else 'are'} only {len(rows)} distinct "
                f"(n_samples={len(X)}). Ask for fewer clusters."
            )
        share = 0.8 if self.get_params().get("kernel", "graph") == "graph" else 0.1
        points = self._fit_space(rows, mass, self.n_clusters_, rng, progress.part(0, share))
        rest = progress.part(share, 1)
        # A graph's coordinates say no more of the other rows than they do of its nodes.
        most = len(graph.nodes if (graph := self.space_.graph) else rows)
        result = partition(
            self.space_.kernel, points, mass, self._starts(inverse, rng, rest), self.n_clusters_,
            max_iter=self.max_iter, memory_mb=self.memory_mb, most=most, rng=rng, progress=rest,
        )  # fmt: skip
        self.centres_, self.inertia_, self.n_iter_ = result.centres, result.objective, result.steps
        self.n_landmarks_ = result.landmarks
        if result.landmarks:
            self._note_landmarks(result.landmarks, len(rows))
        elif most < len(rows):
            self.n_landmarks_ = most
        if (found := len(np.unique(result.labels))) < self.n_clusters_:
            self.notes_.append(
                f"This kernel tells only {found} of the {self.n_clusters_} clusters apart."
            )
        return result.labels[inverse]

    @abstractmethod
    def _starts(
        self, inverse: Ints, rng: np.random.RandomState, progress: Progress
    ) -> Sequence[Start] | Ints:
        """Ways to start, or first labels for the distinct rows, which `inverse` gives by row."""

    def _seeded(self, rng: np.random.RandomState, progress: Progress) -> Start:
        report = progress.part(0.3, 0.3)
        return lambda gram, weights: plus_plus(gram, weights, self.n_clusters_, rng, report)

    def _nearest(self, points: Floats, progress: Progress) -> Ints:
        return self.centres_.nearest(points, progress)

    def _renumber(self, order: Ints) -> None:
        centres = self.centres_
        self.centres_ = replace(centres, mix=centres.mix[:, order], norms=centres.norms[order])


class KernelKMeans(CentreClusterer):
    """k-means in a kernel's space, with all three terms of eq. 3.

    Args:
        n_clusters: how many clusters to make, or "auto", which gives 1 if the rows form none.
        kernel: "rbf", "poly", "sigmoid", "linear", or "graph" for the neighbour graph.
        n_init: how many starts to try.
        init: "k-means++", "spectral", a first label for each row, or "auto": k-means++ with one
            spectral start, or only spectral ones if the automatic RBF found a clean gap.
        gamma, degree, coef0: as in scikit-learn, on the scaled columns.
        n_neighbors: links from each row, under the graph kernel.
        scale: "range", "standard", "none", or "auto": "range" unless the ranges are alike.
        reduction: None, "pca" or "kernel_pca", applied after scaling.
        n_components: how many components to keep, or what share of the variance.
        memory_mb: if the kernel matrix would pass this, landmarks stand in for it.
    """

    def __init__(
        self,
        n_clusters: int | str = 8,
        kernel: str = "rbf",
        n_init: int = 10,
        *,
        init: Any = "auto",
        max_iter: int = MAX_ITER,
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
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.n_init = n_init
        self.init = init
        self.max_iter = max_iter
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_neighbors = n_neighbors
        self.scale = scale
        self.reduction = reduction
        self.n_components = n_components
        self.memory_mb = memory_mb
        self.random_state = random_state

    def _starts(
        self, inverse: Ints, rng: np.random.RandomState, progress: Progress
    ) -> Sequence[Start] | Ints:
        if not isinstance(self.init, str):
            return self._given_labels(inverse)
        check_choice("init", self.init, ("auto", "k-means++", "spectral"))
        starts = [self._seeded(rng, progress)] * self.n_init
        if self.kernel == "graph":  # every start is then a spectral one
            return starts
        spectral = SpectralStart(self.n_clusters_, rng, progress.part(0.3, 0.3))
        # A cut across two rings can have a slightly lower objective than the rings themselves.
        if self.init == "spectral" or (self.init == "auto" and self._follows_gap):
            return [spectral] * self.n_init
        seeded, report = starts[0], progress.part(0.3, 0.3)
        starts[0] = lambda gram, weights: relocated(
            gram, weights, seeded(gram, weights), self.n_clusters_, rng, report
        )
        if self.init == "auto" and self.n_init > 1:
            starts[1] = spectral
        return starts

    def _fit_space(
        self, X: Floats, weights: Floats, groups: int, rng: np.random.RandomState, report: Progress
    ) -> Floats:
        points = super()._fit_space(X, weights, groups, rng, report)
        self._follows_gap = False
        if self.kernel == "rbf" and is_auto(self.gamma):
            wide = self.space_.kernel
            if kernel := kernel_for_gap(wide, points, weights, groups, rng, report.part(1, 1)):
                self.space_, self._follows_gap = replace(self.space_, kernel=kernel), True
        return points

    def _given_labels(self, inverse: Ints) -> Ints:
        given = np.asarray(self.init)
        if given.shape != inverse.shape or not np.isin(given, range(self.n_clusters_)).all():
            raise InputError(
                f"init needs a label from 0 to {self.n_clusters_ - 1} for each of the "
                f"{len(inverse):,} rows that have a value and some weight."
            )
        labels = np.empty(inverse.max() + 1, dtype=np.int64)
        labels[inverse] = given
        return labels
