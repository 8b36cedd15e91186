"""What the kernel estimators share: reading a table, their space, and numbering the clusters."""

from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from cplcore.arrays import Floats, Ints, Mask, checked_prices, largest_first
from cplcore.errors import InputError
from cplcore.kernel.check import KernelCheck, check_kernel
from cplcore.kernel.space import Recipe, Space
from cplcore.progress import Progress, ProgressCallback
from cplcore.threads import one_blas_thread

MOST_MATCHED = 2000
"""Pairing off two sets of clusters takes their number squared."""


class KernelClusterer(ClusterMixin, BaseEstimator, ABC):
    """A clusterer on a `Space`.

    It reads a DataFrame's numeric columns. A row with a gap in any of them gets the label -1.

    Attributes:
        labels_: one per row; 0 is the largest cluster.
        n_clusters_: how many clusters there are.
        space_: the scaling, reduction and kernel, with automatic values filled in.
        notes_: sentences on anything that was not done as asked, such as a switch to landmarks.
    """

    random_state: Any
    space_: Space
    notes_: list[str]
    n_clusters_: int
    _can_predict = True

    @one_blas_thread()
    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        progress: ProgressCallback | None = None,
    ) -> Self:
        """Cluster the rows of `X`. If `progress` cancels, an earlier fit stays as it was."""
        report = Progress(progress)
        before = dict(vars(self))
        try:
            report(0, "Reading the rows")
            rows, complete = self._read(X, reset=True)
            weights = checked_prices(sample_weight, len(rows))
            used = complete & (weights > 0)
            if not used.any():
                raise InputError("Every row has a gap. Fill the gaps or leave those columns out.")
            self.notes_, self._can_predict = [], True
            labels = np.full(len(rows), -1)
            rng = check_random_state(self.random_state)
            labels[used] = self._cluster(
                rows if used.all() else rows[used], weights[used], rng, report
            )
            if (idle := complete & ~used).any():
                labels[idle] = self._label(rows[idle], report.part(1, 1))
            self.labels_, order = largest_first(labels, self.n_clusters_)
            self._renumber(order)
            report(1, "Done")
        except BaseException:
            self.__dict__ = before
            raise
        return self

    @one_blas_thread()
    def predict(self, X: ArrayLike) -> Ints:
        """The cluster of each new row."""
        check_is_fitted(self)
        rows, complete = self._read(X, reset=False)
        labels = np.full(len(rows), -1)
        if complete.any():
            labels[complete] = self._label(rows[complete], Progress())
        return labels

    def check_kernel(self) -> KernelCheck:
        """Test the fitted kernel on a sample of the rows that it was fitted to."""
        check_is_fitted(self)
        return check_kernel(self.space_.kernel, self.space_.probe)

    def adopt(self, labels: Ints) -> None:
        """Take `labels` for the fitted rows, and make `predict` number its clusters as they do.

        If the two sets of clusters cannot be paired off, new rows are refused until the next fit.
        """
        count, both = int(labels.max()) + 1, (labels >= 0) & (self.labels_ >= 0)
        self._can_predict = self._can_predict and count == self.n_clusters_ <= MOST_MATCHED
        if self._can_predict:
            pairs = np.bincount(count * labels[both] + self.labels_[both], minlength=count**2)
            self._renumber(linear_sum_assignment(pairs.reshape(count, count), maximize=True)[1])
        self.labels_, self.n_clusters_ = labels, count
        self.notes_.append(
            "These are the saved clusters. The same settings now give somewhat different ones, "
            "and the notes on the method describe those."
        )

    @abstractmethod
    def _cluster(
        self, X: Floats, weights: Floats, rng: np.random.RandomState, progress: Progress
    ) -> Ints:
        """Set `space_` and `n_clusters_`, and label these complete rows of positive weight."""

    @abstractmethod
    def _nearest(self, points: Floats, progress: Progress) -> Ints:
        """The clusters of points in `space_`."""

    @abstractmethod
    def _renumber(self, order: Ints) -> None:
        """Make cluster j the one that was `order[j]`."""

    def _label(self, X: Floats, progress: Progress) -> Ints:
        return self._nearest(self.space_.transform(X, progress), progress)

    def _fit_space(
        self, X: Floats, weights: Floats, groups: int, rng: np.random.RandomState, report: Progress
    ) -> Floats:
        """Set `space_` from the parameters that a `Recipe` names, and give the points of `X`."""
        given = self.get_params()
        recipe = Recipe(**{f.name: given[f.name] for f in fields(Recipe) if f.name in given})
        self.space_, points = Space.fit(X, weights, recipe, groups, rng, report)
        if (graph := self.space_.graph) is not None:
            if len(graph.nodes) < len(X):
                self._note_landmarks(len(graph.nodes), len(X))
            if graph.pieces > groups and len(graph.nodes) > groups:
                self.notes_.append(
                    f"The neighbour graph falls into {graph.pieces:,} unconnected pieces, "
                    "so some were joined to their nearest."
                )
        return points

    def _note_landmarks(self, landmarks: int, rows: int) -> None:
        self.notes_.append(
            f"Comparing all pairs of {rows:,} distinct rows would pass the memory budget of "
            f"{self.get_params()['memory_mb']:,g} MB, so {landmarks:,} landmark rows stood in "
            "for them. No row was left out for that."
        )

    def _read(self, X: Any, reset: bool) -> tuple[Floats, Mask]:
        """The numbers in `X`, and which rows have them all."""
        if not (reset or self._can_predict):
            raise InputError(
                "The saved clusters cannot be paired with those that their settings now give. "
                "Fit again to label new rows."
            )
        if isinstance(X, pd.DataFrame):
            X = X.select_dtypes(["number", "bool"])
            if not X.shape[1]:
                raise InputError("Clustering needs at least one column of numbers.")
            if not X.columns.is_unique or X.columns.inferred_type != "string":
                X = X.set_axis(range(X.shape[1]), axis=1)  # such names cannot identify columns
        try:
            rows = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        except ValueError as error:
            raise InputError(str(error)) from error
        return rows, np.isfinite(rows).all(axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
