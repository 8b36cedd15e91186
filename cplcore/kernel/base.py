"""What the kernel estimators share: reading a table, their space, and numbering the clusters."""

from abc import ABC, abstractmethod
from dataclasses import fields, replace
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
from cplcore.kernel.choice import CHOICE_ROWS, Choice, choose_k
from cplcore.kernel.encoding import Encoding
from cplcore.kernel.gaps import GapFiller
from cplcore.kernel.rows import distinct, sample
from cplcore.kernel.settings import is_auto
from cplcore.kernel.space import Recipe, Space
from cplcore.progress import Progress, ProgressCallback
from cplcore.threads import one_blas_thread

MOST_MATCHED = 2000
"""Pairing off two sets of clusters takes their number squared."""

LARGEST_VALUE = 1e100
"""Past this, squares and their sums overflow."""


class KernelClusterer(ClusterMixin, BaseEstimator, ABC):
    """A clusterer on a `Space`.

    It reads a DataFrame's numbers and text. A gap is filled from the most similar row, and only a
    row with no value at all gets the label -1.

    Attributes:
        labels_: one per row; 0 is the largest cluster.
        n_clusters_: how many clusters there are.
        choice_: how each K scored, if `n_clusters` is "auto"; else None.
        encoding_: the columns in use, and why the others were left out.
        space_: the scaling, reduction and kernel, with automatic values filled in.
        notes_: sentences on anything that was not done as asked, such as a switch to landmarks.
    """

    random_state: Any
    n_clusters: Any
    choice_: Choice | None
    encoding_: Encoding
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
            self.notes_, self._can_predict = [], True
            rows, readable = self._read(X, reset=True)
            weights = checked_prices(sample_weight, len(rows))
            used = readable & (weights > 0)
            if not used.any():
                raise InputError("No row has both a value and some weight.")
            fitted, weights = rows if used.all() else rows[used], weights[used]
            self._filler = GapFiller.fit(fitted, weights, self.encoding_, self._recipe().scale)
            gaps, fitted = np.isnan(fitted), self._filler.transform(fitted, report.part(0, 0.05))
            count, start = self._count(fitted, weights, gaps, report.part(0.05, 0.4))
            labels = np.full(len(rows), -1)
            rng = check_random_state(self.random_state)
            labels[used] = self._cluster(fitted, weights, count, rng, report.part(start, 1))
            if (idle := readable & ~used).any():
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
        rows, readable = self._read(X, reset=False)
        labels = np.full(len(rows), -1)
        if readable.any():
            labels[readable] = self._label(rows[readable], Progress())
        return labels

    @one_blas_thread()
    def encoded(self, X: ArrayLike) -> Floats:
        """The rows as the numbers that are scaled and compared: text as indicators, gaps filled."""
        check_is_fitted(self)
        return self._filler.transform(self.encoding_.transform(self._table(X, False)), Progress())

    def _choice(self, X: Floats, weights: Floats, gaps: Mask, progress: Progress) -> Choice:
        """Score each K. The same rows give the same choice at every seed."""
        rng = np.random.RandomState(0)
        rows, mass, inverse = distinct(X, weights)
        chosen, mass = sample(mass, CHOICE_ROWS, rng)
        if len(chosen) == 1:
            return Choice({}, "none")
        recipe = replace(self._recipe(), kernel="linear", gamma="auto", coef0="auto")
        _, points = Space.fit(
            rows[chosen], mass, self.encoding_, recipe, 1, rng, progress.part(0, 0)
        )
        gaps, sources = (
            gaps[np.unique(inverse, return_index=True)[1][chosen]],
            self.encoding_.sources,
        )
        if recipe.reduction:
            gaps, sources = np.zeros(points.shape, bool), np.arange(points.shape[1])
        neighbours = None if is_auto(recipe.n_neighbors) else recipe.n_neighbors
        return choose_k(points, mass, gaps, sources, neighbours, rng, progress)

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
        self, X: Floats, weights: Floats, count: Any, rng: np.random.RandomState, progress: Progress
    ) -> Ints:
        """Set `space_` and `n_clusters_`, and put complete rows in `count` clusters."""

    @abstractmethod
    def _nearest(self, points: Floats, progress: Progress) -> Ints:
        """The clusters of points in `space_`."""

    @abstractmethod
    def _renumber(self, order: Ints) -> None:
        """Make cluster j the one that was `order[j]`."""

    def _count(
        self, X: Floats, weights: Floats, gaps: Mask, progress: Progress
    ) -> tuple[Any, float]:
        """The number of clusters to make, and how far the fit has then come."""
        self.choice_ = None
        if not (isinstance(self.n_clusters, str) and self.n_clusters == "auto"):
            return self.n_clusters, progress.start
        self.choice_ = self._choice(X, weights, gaps, progress)
        if self.choice_.structure != "clusters":
            self.notes_.append(str(self.choice_))
        return self.choice_.k, progress.end

    def _label(self, X: Floats, progress: Progress) -> Ints:
        filled = self._filler.transform(X, progress.part(0, 0))
        return self._nearest(self.space_.transform(filled, progress), progress)

    def _recipe(self) -> Recipe:
        given = self.get_params()
        return Recipe(**{f.name: given[f.name] for f in fields(Recipe) if f.name in given})

    def _fit_space(
        self, X: Floats, weights: Floats, groups: int, rng: np.random.RandomState, report: Progress
    ) -> Floats:
        """Set `space_` from the parameters that a `Recipe` names, and give the points of `X`."""
        self.space_, points = Space.fit(
            X, weights, self.encoding_, self._recipe(), groups, rng, report
        )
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
        """`X` encoded, with NaN for a gap, and which rows have any value."""
        if not (reset or self._can_predict):
            raise InputError(
                "The saved clusters cannot be paired with those that their settings now give. "
                "Fit again to label new rows."
            )
        table = self._table(X, reset)
        if reset:
            self.encoding_ = Encoding.fit(table)
            self.notes_ += [
                f"The column {name} was left out: {reason}."
                for name, reason in self.encoding_.left_out.items()
            ]
        rows = self.encoding_.transform(table)
        if max(np.fmax.reduce(rows, axis=None), -np.fmin.reduce(rows, axis=None)) > LARGEST_VALUE:
            raise InputError(f"Values beyond {LARGEST_VALUE:g} are too large to compare.")
        return rows, np.any(~np.isnan(rows), axis=1)

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        """`X` with the names that its columns had in the fit, which are their places if none."""
        is_table = isinstance(X, pd.DataFrame)
        named = is_table and X.columns.is_unique and X.columns.inferred_type == "string"
        if is_table and not len(X):
            raise InputError("Clustering needs some rows, and the table has none.")
        if named and not reset and hasattr(self, "feature_names_in_"):
            return X
        if is_table and not named:
            X = X.set_axis(range(X.shape[1]), axis=1)  # such names cannot identify columns
        try:
            X = validate_data(
                self, X, reset=reset, skip_check_array=is_table, dtype=np.float64,
                ensure_all_finite=False,
            )  # fmt: skip
        except ValueError as error:
            raise InputError(str(error)) from error
        names = getattr(self, "feature_names_in_", range(X.shape[1]))
        return pd.DataFrame(X, copy=False).set_axis(names, axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
