"""The K-means of the paper's section 1, under four norms."""

from collections.abc import Callable, Iterator
from functools import partial
from numbers import Integral
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from cplcore.arrays import Floats, Ints, checked_prices, largest_first
from cplcore.errors import InputError
from cplcore.progress import Progress, ProgressCallback

_TRACED_ROWS = 20_000  # a trace holds every iteration's labels, and nobody steps through more
_WEISZFELD_STEPS = 200  # each refit goes on from the last, so a slow case is not cut short for good
_SETTLED = 1e-9  # a centre's move, relative to its rows' mean distance, that no longer matters
_DESCENT_STEPS = 5  # as with Weiszfeld's, the next refit goes on from there
_STEP_LENGTHS = (0, 1 / 8, 1 / 2, 1, 2, 4)  # in mean distances, for each unit of slope

_Refit = Callable[[Floats, Floats, Floats], Floats]


def _mean(X: Floats, prices: Floats, _start: Floats) -> Floats:
    return prices @ X / prices.sum()


def _median(X: Floats, prices: Floats, _start: Floats) -> Floats:
    return np.quantile(X, 0.5, axis=0, weights=prices, method="inverted_cdf")


def _geometric_median(X: Floats, prices: Floats, centre: Floats) -> Floats:
    """Weiszfeld's iteration, with Vardi and Zhang's step for a centre that sits on a row."""
    for _ in range(_WEISZFELD_STEPS):
        offsets = X - centre
        distances = np.linalg.norm(offsets, axis=1)
        settled = _SETTLED * np.average(distances, weights=prices)
        away = distances > settled
        weights = prices[away] / distances[away]
        pull = weights @ offsets[away]
        force, hold = np.linalg.norm(pull), prices[~away].sum()
        if force - hold <= settled * weights.sum():
            break
        centre = centre + (1 - hold / force) * pull / weights.sum()
    return centre


def _chebyshev_median(X: Floats, prices: Floats, centre: Floats) -> Floats:
    """The exact minimiser of Σ αⱼ maxᵢ |xⱼᵢ − wᵢ| (eq. 3 with eq. 8).

    It is CPL but no sum of absolute values, so it takes linear programmes. Each covers a box around
    the centre, and the function is convex, so a minimum that the box does not hold back is global.
    """
    spread = partial(_total, X, prices, "chebyshev")
    value = spread(centre)
    radius = 2 * value / prices.sum() / np.sqrt(len(X))  # about the centre's standard error
    while value > 0:
        move = _best_move((X - centre) / radius, prices / prices.mean())
        lower = spread(centre + radius * move)
        if lower >= value * (1 - _SETTLED):
            break
        centre, value = centre + radius * move, lower
        if np.abs(move).max() < 1 - _SETTLED:
            break
        radius *= 2
    return centre


def _chebyshev_descent(X: Floats, prices: Floats, centre: Floats) -> Floats:
    """A few steps down the slope of the same sum, which end near its minimiser and never rise."""
    rows, shares = np.arange(len(X)), prices / prices.sum()
    for _ in range(_DESCENT_STEPS):
        offsets = X - centre
        farthest = np.abs(offsets).argmax(axis=1)
        largest = offsets[rows, farthest]
        downhill = np.bincount(farthest, shares * np.sign(largest), len(centre))
        trials = centre + np.outer(_STEP_LENGTHS, downhill * (shares @ np.abs(largest)))
        best = (shares @ cdist(X, trials, "chebyshev")).argmin()
        if best == 0:
            break
        centre = trials[best]
    return centre


def _best_move(offsets: Floats, prices: Floats) -> Floats:
    """The w in [-1, 1]ⁿ that minimises Σ αⱼ maxᵢ |offsetsⱼᵢ − wᵢ|, by the dual programme."""
    n = offsets.shape[1]
    pieces = np.hstack([offsets, -offsets])
    pieces -= pieces.max(axis=1, keepdims=True)
    # In the box a piece changes by 1 at most. A row with one piece in reach of the top is linear.
    in_reach = pieces >= -2
    linear = in_reach.sum(axis=1) == 1
    slopes = np.hstack([np.eye(n), -np.eye(n)])
    fixed = slopes @ (prices[linear] @ in_reach[linear])
    rows, kinds = np.nonzero(in_reach[~linear])
    # Each other row shares its price among its pieces; 2n slacks pay for any slope left over.
    shares = sparse.coo_array(
        (np.ones(len(rows)), (rows, np.arange(len(rows)))),
        shape=(np.count_nonzero(~linear), len(rows) + 2 * n),
    )
    result = linprog(
        np.concatenate([-pieces[~linear][rows, kinds], np.ones(2 * n)]),
        A_eq=sparse.vstack([sparse.coo_array(np.hstack([slopes[:, kinds], slopes])), shares]),
        b_eq=np.concatenate([-fixed, prices[~linear]]),
        options={"presolve": False},
    )
    return -result.eqlin.marginals[:n]


def _total(X: Floats, prices: Floats, metric: str, centre: Floats) -> float:
    return float(prices @ cdist(X, centre[None], metric)[:, 0])


class _Norm(NamedTuple):
    metric: str
    centre: _Refit
    """From rows, their prices and the last centre to the minimiser of eq. 3."""
    rough: _Refit | None = None
    """A quick stand-in for a slow `centre`. The starts use it, and only the best is finished."""


_NORMS = {
    "sqeuclidean": _Norm("sqeuclidean", _mean),
    "l2": _Norm("euclidean", _geometric_median),
    "l1": _Norm("cityblock", _median),
    "linf": _Norm("chebyshev", _chebyshev_median, _chebyshev_descent),
}


class _State(NamedTuple):
    labels: Ints
    centres: Floats
    inertia: float


class _Run(NamedTuple):
    labels: Ints
    visited: list[Floats]
    inertia: float


class KCenters(ClusterMixin, BaseEstimator):
    """K clusters around central points, each the minimiser of eq. 3 on its rows.

    `norm` is "sqeuclidean" (the mean), "l2" (the geometric median), "l1" (the median of each
    column) or "linf". A start ends when no centre moves by more than `tol` times the columns'
    typical spread (eq. 5). Columns are not scaled. Of a DataFrame, the numeric columns are used,
    and a row with a gap gets the label -1.

    After `fit`: `labels_` (0 is the largest cluster), `cluster_centers_`, `inertia_` (eq. 3 summed
    over the clusters), `n_iter_`, and `trace_`, the labels and centres at each iteration of the
    best start, which is empty for large tables.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        norm: str = "sqeuclidean",
        n_init: int = 10,
        max_iter: int = 100,
        tol: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.norm = norm
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        progress: ProgressCallback | None = None,
    ) -> Self:
        """Cluster the rows of X. `sample_weight` holds the paper's prices."""
        self._check_settings()
        X = self._numbers(X, reset=True)
        prices = checked_prices(sample_weight, len(X))
        counted = ~np.isnan(X).any(axis=1) & (prices > 0)
        if not counted.any():
            raise InputError("Every row has a gap or a price of zero: there is nothing to cluster.")
        rows, prices = X[counted], prices[counted]
        rng, report = check_random_state(self.random_state), Progress(progress)
        traced = len(X) <= _TRACED_ROWS

        norm = _NORMS[self.norm]

        def run(centres: list[Floats], refit: _Refit, done: float, message: str) -> _Run:
            """Iterate from the last of `centres`."""
            visited = centres[:-1]
            for state in self._iterations(rows, prices, centres[-1], refit):
                report(done, message)
                visited.append(state.centres)
            return _Run(state.labels, visited, state.inertia)

        count, refit = self.n_init, norm.rough or norm.centre
        runs = (
            run([self._seeds(rows, prices, rng)], refit, at / count, f"Start {at + 1} of {count}")
            for at in range(count)
        )
        labels, best, inertia = min(runs, key=attrgetter("inertia"))
        if norm.rough:
            labels, best, inertia = run(best, norm.centre, 1.0, "Finishing the best start")
        report(1.0, "Done")

        order = largest_first(labels, self.n_clusters)[1]
        self.cluster_centers_ = best[-1][order]
        self.labels_ = self._nearest(X, self.cluster_centers_)
        self.inertia_, self.n_iter_ = inertia, len(best) - 1
        self.trace_ = [(self._nearest(X, at[order]), at[order]) for at in best if traced]
        return self

    def predict(self, X: Any) -> Ints:
        """Each row's nearest centre (eq. 2), or -1 if the row has a gap."""
        check_is_fitted(self)
        return self._nearest(self._numbers(X, reset=False), self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_settings(self) -> None:
        if self.norm not in _NORMS:
            raise InputError(f"norm must be one of {', '.join(_NORMS)}, but is {self.norm!r}.")
        for name in ("n_clusters", "n_init", "max_iter"):
            value = getattr(self, name)
            if not isinstance(value, Integral) or value < 1:
                raise InputError(f"{name} must be a whole number from 1 up, but is {value!r}.")
        if not self.tol >= 0:
            raise InputError(f"tol must not be negative, but is {self.tol!r}.")

    def _numbers(self, X: Any, reset: bool) -> Floats:
        if isinstance(X, pd.DataFrame):
            names = None if reset else getattr(self, "feature_names_in_", None)
            known = names is not None and set(names) <= set(X.columns)
            X = X[names] if known else X.select_dtypes("number", exclude="timedelta")
            if X.shape[1] == 0:
                raise InputError("K-centres needs at least one numeric column.")
        try:
            return validate_data(
                self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"
            )
        except ValueError as error:
            raise InputError(str(error)) from error

    def _distances(self, X: Floats, centres: Floats) -> Floats:
        return cdist(X, centres, _NORMS[self.norm].metric)

    def _nearest(self, X: Floats, centres: Floats) -> Ints:
        return np.where(np.isnan(X).any(axis=1), -1, self._distances(X, centres).argmin(axis=1))

    def _seeds(self, X: Floats, prices: Floats, rng: np.random.RandomState) -> Floats:
        """K distinct rows, each drawn with odds that grow with its distance from the others."""
        seeds = np.empty((self.n_clusters, X.shape[1]))
        odds, nearest = prices, np.full(len(X), np.inf)
        for k in range(self.n_clusters):
            if not odds.any():
                raise InputError(
                    f"{self.n_clusters} clusters need as many distinct rows, but the table has "
                    f"only {k}. Ask for fewer clusters."
                )
            seeds[k] = X[rng.choice(len(X), p=odds / odds.sum())]
            nearest = np.minimum(nearest, self._distances(X, seeds[k : k + 1])[:, 0])
            odds = prices * nearest
        return seeds

    def _assigned(self, X: Floats, prices: Floats, centres: Floats) -> _State:
        """Rows join their nearest centre. A centre that gets none moves to the farthest row."""
        while True:
            distances = self._distances(X, centres)
            labels = distances.argmin(axis=1)
            nearest = distances[np.arange(len(X)), labels]
            sizes = np.bincount(labels, minlength=len(centres))
            if sizes.all():
                return _State(labels, centres, float(prices @ nearest))
            centres[sizes.argmin()] = X[nearest.argmax()]

    def _iterations(
        self, X: Floats, prices: Floats, seeds: Floats, refit: _Refit
    ) -> Iterator[_State]:
        epsilon = self.tol * np.sqrt(X.var(axis=0).mean())
        state, changed = self._assigned(X, prices, seeds), np.arange(len(seeds))
        yield state
        for _ in range(self.max_iter):
            before, centres = state, state.centres.copy()
            for k in changed:
                rows = state.labels == k
                centres[k] = refit(X[rows], prices[rows], centres[k])
            state = self._assigned(X, prices, centres)
            yield state
            moved = state.labels != before.labels
            changed = np.union1d(state.labels[moved], before.labels[moved])
            if not moved.any() or np.linalg.norm(centres - before.centres, axis=1).max() <= epsilon:
                return
