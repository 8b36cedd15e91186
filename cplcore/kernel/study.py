"""Clustering a table as people bring it, and describing the result."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics.cluster import contingency_matrix

from cplcore.arrays import Floats, Ints, checked_prices
from cplcore.errors import InputError
from cplcore.kernel.base import KernelClusterer
from cplcore.kernel.choice import Choice
from cplcore.kernel.encoding import Encoding, holds_numbers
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

GAPS = {
    "nearest": "filled from the most similar row",
    "median": "filled with the column's median",
    "drop": "",
}
"""What can be done about a gap. Under "drop", its row gets no cluster."""

REFITS, REFIT_SHARE, REFIT_ROWS = 6, 0.63, 2000
"""Stability is measured on so many refits, each on this share of the rows, up to so many.

The share is that of the different rows in a bootstrap sample, for which the usual bounds were set.
"""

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
    """A fitted model, with the table that it was fitted to."""

    model: KernelClusterer
    table: pd.DataFrame
    """The columns in use, as they were given."""
    weights: Floats
    gaps: str
    left_out: dict[str, str]
    """The other columns, each with the reason."""

    @cached_property
    def values(self) -> pd.DataFrame:
        """What was compared, in the table's units: gaps are filled, and text is 0/1 columns."""
        rows = self.model.encoded(self._treated(self.table))
        return pd.DataFrame(rows, self.table.index, self.model.encoding_.names)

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
        return [self.rows_note(), *self.column_notes(), *steps, kernel]

    def rows_note(self) -> str:
        total, used = len(self.labels), int(self.sizes.sum())
        incomplete = np.isnan(self.model.encoding_.transform(self.table)).any(axis=1)
        filled = int(np.sum(incomplete & (self.labels >= 0)))
        note = f"All {total:,} rows were used"
        if used < total:
            cause = "a gap" if self.gaps == "drop" else "having no value"
            note = f"{used:,} of {total:,} rows were used; {cause} leaves the other "
            note += f"{total - used:,} in no group"
        if filled:
            return f"{note}; on {filled:,} of them, gaps were {GAPS[self.gaps]}."
        return f"{note}." if used < total else f"{note}; none has a gap."

    def column_notes(self) -> list[str]:
        """Which columns were used, and why each of the others was not."""
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(name)
        return [
            f"Columns used: {', '.join(map(str, self.table.columns))}.",
            *(f"Left out: {', '.join(names)} ({why})." for why, names in by_reason.items()),
        ]

    def predict(self, table: pd.DataFrame) -> Ints:
        """The clusters of another table's rows, whose gaps are treated as the fitted ones were."""
        self.model.encoding_.check(table)
        return self.model.predict(self._treated(table.reindex(columns=self.table.columns)))

    def adopt(self, labels: Ints) -> None:
        """Take saved labels. If K was chosen and now comes out otherwise, fit the saved K."""
        model, count = self.model, int(labels.max()) + 1
        if model.choice_ is not None and model.n_clusters_ != count:
            model.set_params(n_clusters=count).fit(self._treated(self.table), None, self.weights)
        model.adopt(labels)

    def choice(self, progress: ProgressCallback | None = None) -> Choice:
        """How each K scores on these rows, even if this fit was given its K."""
        if self.model.choice_ is not None:
            return self.model.choice_
        model = make_model("spectral", **self.model.get_params() | {"n_clusters": "auto"})
        model.fit(self._treated(self.table), sample_weight=self.weights, progress=progress)
        assert model.choice_ is not None
        return model.choice_

    def stability(self, progress: ProgressCallback | None = None) -> Floats:
        """For each cluster, its mean Jaccard overlap with its best match in refits on samples.

        Over 0.85 it is found again whichever rows are drawn; under 0.6 it is not (Hennig).
        """
        rng, model = np.random.RandomState(0), clone(self.model)
        size = min(int(np.ceil(REFIT_SHARE * len(self._used))), REFIT_ROWS)
        overlaps = np.full((REFITS, len(self.sizes)), np.nan)
        for turn, overlap in enumerate(overlaps):
            rows = np.sort(rng.choice(self._used, size, replace=False))
            if self.model.n_clusters is not None:
                different = len(self.table.iloc[rows].drop_duplicates())
                model.set_params(n_clusters=min(self.model.n_clusters_, different))
            report = Progress(progress).part(turn / REFITS, (turn + 1) / REFITS)
            try:
                model.fit(self._treated(self.table.iloc[rows]), None, self.weights[rows], report)
            except InputError:  # a sample of a tiny table can lack what a fit needs
                continue
            both = contingency_matrix(self.labels[rows], model.labels_, sparse=True).tocoo()
            either = both.sum(axis=1).A1[both.row] + both.sum(axis=0).A1[both.col] - both.data
            np.fmax.at(overlap, np.unique(self.labels[rows])[both.row], both.data / either)
        return pd.DataFrame(overlaps).mean().fillna(0).to_numpy()

    def means(self) -> pd.DataFrame:
        """Each cluster's mean of each column of numbers, in the table's units."""
        rows = self._used
        weights = pd.Series(self.weights[rows])
        sums = self._numbers.iloc[rows].mul(weights.to_numpy(), axis=0).groupby(self.labels[rows])
        return sums.sum().div(weights.groupby(self.labels[rows]).sum(), axis=0)

    def profiles(self) -> pd.DataFrame:
        """`means`, in standard deviations from the mean of all clustered rows."""
        return ((self.means() - self._numbers.iloc[self._used].mean()) / self._spreads).fillna(0.0)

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
        rows = self._used[chosen]
        table, values = self._treated(self.table.iloc[rows]), self.values.to_numpy()[rows]
        # Not the model's own scaling, which may be stretched in favour of its K.
        scale, indicators = self.model.get_params()["scale"], self.model.encoding_.indicators
        scaled = Scaling.fit(values, weights, scale, indicators).transform(values)
        most = min(most, len(np.unique(values, axis=0)) - 1)
        model = clone(self.model)
        if isinstance(model, Leader):
            model.set_params(threshold="auto")
        elif isinstance(model, KernelKMeans):  # one width for every K, or they cannot be compared
            model.set_params(gamma=self.model.space_.kernel.gamma)
        scores = {}
        for k in range(2, most + 1):
            report = Progress(progress).part((k - 2) / (most - 1), (k - 1) / (most - 1))
            model.set_params(n_clusters=k).fit(table, sample_weight=weights, progress=report)
            points = model.space_.transform(model.encoded(table), Progress())
            scores[model.n_clusters_] = (
                silhouette(model.space_.kernel, points, model.labels_),
                silhouette(Kernel("linear"), scaled, model.labels_),
            )
        return pd.DataFrame.from_dict(scores, "index", columns=["kernel", "columns"]).sort_index()

    def _treated(self, table: pd.DataFrame) -> pd.DataFrame:
        return _with_gaps_treated(table, self.gaps, self.table)

    @cached_property
    def _numbers(self) -> pd.DataFrame:
        return self.values.loc[:, ~self.model.encoding_.indicators]

    @cached_property
    def _used(self) -> Ints:
        return np.flatnonzero((self.labels >= 0) & (self.weights > 0))

    @cached_property
    def _spreads(self) -> pd.Series:
        """Standard deviations. A constant column's is infinite, so that rounding shows nothing."""
        used = self._numbers.iloc[self._used]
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
    gaps: str = "nearest",
    progress: ProgressCallback | None = None,
    left_out: Mapping[str, str] | None = None,
) -> Clustering:
    """Fit `model` to the columns that can be compared. `gaps` is one of `GAPS`.

    `left_out` gives the reasons for columns that the caller has removed already.
    """
    check_choice("gaps", gaps, GAPS)
    if table.empty:
        raise InputError("Clustering needs some rows, and at least one column.")
    encoding = Encoding.fit(table)
    table = table[encoding.columns]
    treated = _with_gaps_treated(table, gaps, table)
    if treated.isna().all(axis=None):
        raise InputError("Every row has a gap. Fill the gaps or leave those columns out.")
    model.fit(treated, sample_weight=weights, progress=progress)
    unfit = {str(name): why for name, why in (encoding.left_out | model.encoding_.left_out).items()}
    prices = checked_prices(weights, len(table))
    return Clustering(model, table, prices, gaps, {**(left_out or {}), **unfit})


def _with_gaps_treated(table: pd.DataFrame, gaps: str, fitted: pd.DataFrame) -> pd.DataFrame:
    """The estimators fill what gaps are left, and give no cluster to a row that is all gaps."""
    if gaps == "nearest":
        return table
    numeric = [name for name, column in fitted.items() if holds_numbers(column)]
    table = table.astype(dict.fromkeys(numeric, np.float64)).replace([np.inf, -np.inf], np.nan)
    if gaps == "median":
        return table.fillna(fitted[numeric].astype(np.float64).median())
    return table.where(table.notna().all(axis=1), axis=0)


def _written(number: float, digits: int) -> str:
    whole = 10.0 ** (digits - 1) <= abs(number) < 10.0 ** (digits + 4)
    return f"{number:,.0f}" if whole else f"{number:,.{digits}g}"


def _padded(points: Floats, dimensions: int) -> Floats:
    return np.pad(points, [(0, 0), (0, dimensions - points.shape[1])])


def _axes(names: Any, dimensions: int) -> list[str]:
    return [*map(str, names), *[""] * (dimensions - len(names))]
