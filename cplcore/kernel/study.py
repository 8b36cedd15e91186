"""Clustering a table as people bring it, and describing the result."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from cplcore.arrays import Floats, Ints, checked_prices
from cplcore.errors import InputError
from cplcore.kernel.base import KernelClusterer
from cplcore.kernel.functions import Kernel
from cplcore.kernel.kmeans import KernelKMeans
from cplcore.kernel.leader import Leader
from cplcore.kernel.quality import silhouette
from cplcore.kernel.reduction import Reduction
from cplcore.kernel.rows import sample
from cplcore.kernel.scaling import Scaling
from cplcore.kernel.settings import check_choice
from cplcore.kernel.spectral import Spectral
from cplcore.progress import Progress, ProgressCallback
from cplcore.threads import one_blas_thread

METHODS = {"spectral": Spectral, "kmeans": KernelKMeans, "leader": Leader}

MOSTLY_GAPS = 0.5
"""A column emptier than this is left out: it would cost most rows, or be mostly made up."""

SILHOUETTE_ROWS = 1500
"""The silhouette compares all pairs, and has settled to about 0.01 by this many rows."""


@dataclass(frozen=True)
class Map:
    """Coordinates to draw some rows at."""

    points: Floats
    axes: list[str]
    caption: str


@dataclass(frozen=True, eq=False)
class Clustering:
    """A fitted model, with the numbers that it was fitted to."""

    model: KernelClusterer
    values: pd.DataFrame
    """The columns in use, on every row. Filled gaps are filled here."""
    weights: Floats
    gap_notes: list[str]

    @property
    def labels(self) -> Ints:
        return self.model.labels_

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.labels[self.labels >= 0], minlength=self.model.n_clusters_)

    def notes(self) -> list[str]:
        """How the result came about, in sentences that may hold column names."""
        space = self.model.space_
        kernel = (
            f"Each row was linked to its {space.graph.n_neighbors} nearest neighbours."
            if space.graph
            else f"The kernel is {space.kernel}."
        )
        steps = [str(step) for step in (space.scaling, space.reduction) if step]
        if isinstance(self.model, Leader):
            kernel += f" {self.model.threshold_note()}"
        return [*self.gap_notes, *steps, kernel]

    def means(self) -> pd.DataFrame:
        """Each cluster's mean of each column, in the table's units."""
        rows = self._used
        weights = pd.Series(self.weights[rows])
        sums = self.values.iloc[rows].mul(weights.to_numpy(), axis=0).groupby(self.labels[rows])
        return sums.sum().div(weights.groupby(self.labels[rows]).sum(), axis=0)

    def profiles(self) -> pd.DataFrame:
        """`means`, in standard deviations from the mean of all clustered rows."""
        return ((self.means() - self.values.iloc[self._used].mean()) / self._spreads).fillna(0.0)

    def written_means(self) -> pd.DataFrame:
        """`means` as text, with the digits that a column needs to show its spread."""
        means = self.means()
        ratios = (means.abs().max() / self._spreads).to_numpy()
        digits = 1 + np.ceil(np.log10(ratios.clip(100, 1e14))).astype(int)
        cells = [list(map(_written, row, digits)) for row in means.to_numpy()]
        return pd.DataFrame(cells, means.index, means.columns)

    @one_blas_thread()
    def map(self, rows: Ints, dimensions: int, through_kernel: bool = False) -> Map:
        """The clustered `rows` on their principal components, or on those of the kernel's space."""
        space, values = self.model.space_, self.values.to_numpy()[rows]
        if not through_kernel and values.shape[1] <= dimensions:
            return Map(_padded(values, dimensions), _axes(self.values.columns, dimensions), "")
        points = (
            space.transform(values, Progress())
            if through_kernel
            else space.scaling.transform(values)
        )
        kernel = space.kernel if through_kernel and space.kernel.name != "linear" else None
        if not np.ptp(points, axis=0).any():
            return Map(np.zeros((len(rows), dimensions)), _axes([], dimensions), "")
        axes = Reduction.fit(points, np.ones(len(rows)), dimensions, kernel)
        names = [f"component {number + 1}" for number in range(len(axes.explained))]
        caption = (
            f"A shadow of the rows{' as the kernel sees them' if through_kernel else ''}, which "
            f"keeps {axes.explained.sum():.0%} of their variation."
        )
        scores = _padded(axes.transform(points, Progress()), dimensions)
        return Map(scores, _axes(names, dimensions), caption)

    @one_blas_thread()
    def silhouettes(self, most: int, progress: ProgressCallback | None = None) -> pd.DataFrame:
        """Refit a sample for K = 2 to `most`: the silhouette in the kernel's space, and plain."""
        chosen, weights = sample(
            self.weights[self._used], SILHOUETTE_ROWS, np.random.RandomState(0)
        )
        values = self.values.to_numpy()[self._used[chosen]]
        # Not the model's own scaling, which may be stretched in favour of its K.
        scaled = Scaling.fit(values, weights, self.model.get_params()["scale"], False).transform(
            values
        )
        most = min(most, len(np.unique(values, axis=0)) - 1)
        model = clone(self.model)
        if isinstance(model, Leader):
            model.set_params(threshold="auto")
        elif isinstance(model, KernelKMeans):  # one width for every K, or they cannot be compared
            model.set_params(gamma=self.model.space_.kernel.gamma)
        scores = {}
        for k in range(2, most + 1):
            report = Progress(progress).part((k - 2) / (most - 1), (k - 1) / (most - 1))
            model.set_params(n_clusters=k).fit(values, sample_weight=weights, progress=report)
            points = model.space_.transform(values, Progress())
            scores[model.n_clusters_] = (
                silhouette(model.space_.kernel, points, model.labels_),
                silhouette(Kernel("linear"), scaled, model.labels_),
            )
        return pd.DataFrame.from_dict(scores, "index", columns=["kernel", "columns"]).sort_index()

    @cached_property
    def _used(self) -> Ints:
        return np.flatnonzero((self.labels >= 0) & (self.weights > 0))

    @cached_property
    def _spreads(self) -> pd.Series:
        """Standard deviations. A constant column's is infinite, so that rounding shows nothing."""
        used = self.values.iloc[self._used]
        return used.std(ddof=0).where(used.max() > used.min(), np.inf)


def make_model(method: str, **settings: Any) -> KernelClusterer:
    """The estimator for `method`, with those of `settings` that it takes and that are not None."""
    check_choice("method", method, METHODS)
    model = METHODS[method]()
    taken = model.get_params().keys() & settings.keys()
    return model.set_params(
        **{name: settings[name] for name in taken if settings[name] is not None}
    )


def cluster_table(
    model: KernelClusterer,
    table: pd.DataFrame,
    weights: Floats | None = None,
    gaps: str = "drop",
    progress: ProgressCallback | None = None,
) -> Clustering:
    """Fit `model` to the numeric columns. `gaps` is "drop" (the row gets -1) or "median"."""
    check_choice("gaps", gaps, ("drop", "median"))
    values = table.select_dtypes(["number", "bool"]).astype(np.float64)
    values = values.where(np.isfinite(values))
    if values.empty:
        raise InputError("Clustering needs some rows, and at least one column of numbers.")
    notes = []
    sparse = values.isna().mean() > MOSTLY_GAPS
    if sparse.any() and not sparse.all():
        names = ", ".join(map(str, values.columns[sparse]))
        notes.append(f"Left out for being mostly empty: {names}.")
        values = values.loc[:, ~sparse]
    total, incomplete = len(values), int(values.isna().any(axis=1).sum())
    if not incomplete:
        summary = f"All {total:,} rows were used; none has a gap."
    elif gaps == "median":
        values = values.fillna(values.median())
        summary = (
            f"All {total:,} rows were used; on {incomplete:,} of them, "
            "gaps were filled with the column's median."
        )
    else:
        summary = (
            f"{total - incomplete:,} of {total:,} rows were used; "
            f"a gap leaves the other {incomplete:,} in no group."
        )
    model.fit(values.to_numpy(), sample_weight=weights, progress=progress)
    return Clustering(model, values, checked_prices(weights, total), [summary, *notes])


def _written(number: float, digits: int) -> str:
    whole = 10.0 ** (digits - 1) <= abs(number) < 10.0 ** (digits + 4)
    return f"{number:,.0f}" if whole else f"{number:,.{digits}g}"


def _padded(points: Floats, dimensions: int) -> Floats:
    return np.pad(points, [(0, 0), (0, dimensions - points.shape[1])])


def _axes(names: Any, dimensions: int) -> list[str]:
    return [*map(str, names), *[""] * (dimensions - len(names))]
