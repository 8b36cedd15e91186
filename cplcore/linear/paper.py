"""Algorithm 1 and K-plans as Bobrowski printed them, with a trace of their steps.

Planes are w·x = 1 and the data is never centred, so τ is a share of δ = 1. Φ is the price-weighted
mean residual, and λ is weighed against that mean. Clusters are numbered in the order found.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cplcore.arrays import Floats, Ints, Mask, checked_prices, checked_weights
from cplcore.errors import InputError
from cplcore.progress import Progress
from cplcore.solver import Vertex, kept_features, minimize_cpl

# Any n rows lie on a plane, and trimming finds a few more by luck. A cluster must be well above
# that, and hold this share of the table, which also bounds the number of clusters.
_ROWS_PER_FEATURE = 5
_SMALLEST_SHARE = 0.05
# Step 3 refits after omitting this share of the rows in play: one row at a time on small tables.
_BATCH = 0.02
# Past this many rows nobody follows single steps: batches grow and the trace keeps only outcomes.
_LARGE_TABLE = 20_000
_LARGE_BATCH = 0.1
_TRACED_SHRINK = 0.8  # step 3 is traced each time the rows in play shrink to this share
_NOISE_REACH = 4.0  # in mean residuals: 3.2 standard deviations, which holds 99.9% of normal noise
_NOISE_REFITS = 3  # the plane of a small core is tilted, and settles after a few
_TAU1_ROOM = 1.2  # lets a cluster that is a little noisier than the first stay whole
_TAU2_ROOM = 2.0  # a feature is worth keeping if Φ doubles without it
_ROUNDING = 1e-12  # the automatic τ1 of exact data

FeaturePath = list[tuple[float, Mask, float]]


@dataclass(frozen=True)
class Step:
    """The state of a printed procedure after one of its steps."""

    title: str
    text: str
    labels: Ints
    """Each row's cluster, or -1 for none yet."""
    active: Mask
    """The rows in play."""
    planes: Floats
    """K x n: the w of each plane so far, with the one being fitted last."""
    value: float


@dataclass(frozen=True)
class PaperResult:
    """The outcome of a printed procedure. K-plans has no paths, and NaN for τ1 and τ2."""

    labels: Ints
    planes: Floats
    """K x n, with exact zeros for dropped features."""
    phi: Floats
    lam: Floats
    paths: list[FeaturePath]
    """For each cluster, its λ path: λ, the kept features, and Φ of their refit."""
    tau1: float
    tau2: float
    value: float
    """The price-weighted mean over the labelled rows: of Φ, or for K-plans of the distance."""
    trace: list[Step]


class _Fit(NamedTuple):
    rows: Mask
    vertex: Vertex

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.rows))


@dataclass(frozen=True)
class _Table:
    X: Floats
    prices: Floats
    costs: Floats

    @classmethod
    def checked(cls, X: Floats, prices: Floats | None, costs: Floats | None) -> "_Table":
        X = np.ascontiguousarray(X, dtype=np.float64)
        if X.ndim != 2 or X.size == 0 or not np.isfinite(X).all():
            raise InputError("The printed procedures need a table of numbers with no gaps.")
        return cls(
            X, checked_prices(prices, len(X)), checked_weights(costs, X.shape[1], "feature_costs")
        )

    @property
    def large(self) -> bool:
        return len(self.X) > _LARGE_TABLE

    def shares(self, rows: Mask) -> Floats:
        """Prices that add up to 1 on `rows`, which makes Φ their mean."""
        prices = self.prices * rows
        return prices / prices.sum()

    def fit(self, rows: Mask, near: _Fit | None = None, lam: float = 0.0) -> _Fit:
        vertex = minimize_cpl(
            self.X,
            prices=self.shares(rows),
            lam=lam,
            feature_costs=self.costs,
            basis=None if near is None else near.vertex.basis,
        )
        return _Fit(rows, vertex)

    def residuals(self, w: Floats) -> Floats:
        return np.abs(1 - self.X @ w)

    def phi(self, rows: Mask, w: Floats) -> float:
        return float(self.shares(rows) @ self.residuals(w))

    def distances(self, planes: Floats) -> Floats:
        """m x K distances |w·x − 1| / ‖w‖ (eq. 10, corrected). No row is near w = 0."""
        with np.errstate(divide="ignore"):
            return np.abs(1 - self.X @ planes.T) / np.linalg.norm(planes, axis=1)


def printed_extraction(
    X: Floats,
    *,
    tau1: float | None,
    tau2: float | None,
    lam: float | None,
    prices: Floats | None,
    feature_costs: Floats | None,
    progress: Progress,
) -> PaperResult:
    """Algorithm 1. A setting of None is derived from the data; rows left over get -1."""
    table = _Table.checked(X, prices, feature_costs)
    m, n = table.X.shape
    left = table.prices > 0
    usable = int(left.sum())
    smallest = max(_ROWS_PER_FEATURE * n, int(_SMALLEST_SHARE * usable))
    if usable < smallest:
        raise InputError(f"With {n} columns, Algorithm 1 needs at least {smallest} rows.")
    tau1, tau2 = _margins(table, tau1, tau2, smallest, progress)

    labels, planes = np.full(m, -1), np.empty((0, n))
    levels: list[float] = []
    paths: list[FeaturePath] = []
    trace: list[Step] = []

    def note(title: str, text: str, rows: Mask, w: Floats | None = None) -> None:
        shown = planes if w is None else np.vstack([planes, w])
        value = 0.0 if w is None else table.phi(rows, w)
        trace.append(Step(title, text, labels, rows, shown, value))

    text = f"The margins are τ1 = {tau1:.3g} and τ2 = {tau2:.3g}. All {usable:,} rows are in play."
    note("Step 1: set the margins", text, left)
    while left.sum() >= smallest:
        traced = 0
        for fit in _trimmed(table, left, smallest):
            progress(1 - left.sum() / usable, f"Omitting rows for group {len(planes)}")
            w, phi = fit.vertex.w, fit.vertex.value
            if not traced:
                text = f"The plane that minimises Φ on all {fit.size:,} rows has Φ = {phi:.3g}."
                note("Step 2: fit one plane", text, left, w)
                traced = fit.size
            elif phi > tau1 and fit.size <= _TRACED_SHRINK * traced and not table.large:
                text = f"Without the farthest rows, {fit.size:,} have Φ = {phi:.3g}, above τ1."
                note("Step 3: omit rows", text, fit.rows, w)
                traced = fit.size
            if phi <= tau1:
                break
        if phi > tau1 or not w.any():  # w = 0 is no plane, though a τ1 of 1 lets it pass
            break
        fit = _readmitted(table, fit, left, tau1)
        text = f"These {fit.size:,} rows have Φ = {fit.vertex.value:.3g}, within τ1: a cluster."
        note("Step 3: a cluster", text, fit.rows, fit.vertex.w)

        level, w, path = _fewest_features(table, fit, tau2, lam)
        phi = table.phi(fit.rows, w)
        text = (
            f"At λ = {level:.3g}, {np.count_nonzero(w)} of the {n} features remain. Refitted, they "
            f"have Φ = {phi:.3g}, {'within' if phi <= tau2 else 'above'} τ2."
        )
        note("Step 4: omit features", text, fit.rows, w)

        labels = np.where(fit.rows, len(planes), labels)
        text = "The weights that are not zero form the cluster's equation, w·x = 1."
        note("Step 5: form the equation", text, fit.rows, w)

        planes, left = np.vstack([planes, w]), left & ~fit.rows
        levels.append(level)
        paths.append(path)
        note("Step 6: set the cluster aside", f"Rows still in play: {left.sum():,}.", left)
    if left.any():
        text = f"No plane was found for {smallest:,} or more of the rows left. They get no cluster."
        note("Step 6: stop", text, left)
    progress(1.0, "Done")

    phis = np.array([table.phi(labels == k, w) for k, w in enumerate(planes)])
    value = float(table.shares(labels >= 0) @ phis[labels]) if len(planes) else 0.0
    return PaperResult(labels, planes, phis, np.array(levels), paths, tau1, tau2, value, trace)


def _margins(
    table: _Table, tau1: float | None, tau2: float | None, smallest: int, progress: Progress
) -> tuple[float, float]:
    """Step 1: τ2 ≥ τ1 > 0, as given or from the noise around the first plane found."""
    if any(tau is not None and not 0 < tau < np.inf for tau in (tau1, tau2)):
        raise InputError("tau1 and tau2 must be positive numbers.")
    if tau1 is None:
        noise = _noise(table, smallest, progress)
        tau1 = min(max(_TAU1_ROOM * noise, _ROUNDING), tau2 or np.inf)
    if tau2 is None:
        tau2 = _TAU2_ROOM * tau1
    if tau2 < tau1:
        raise InputError(f"tau2 ({tau2:.3g}) must be at least tau1 ({tau1:.3g}).")
    return tau1, tau2


def _noise(table: _Table, smallest: int, progress: Progress) -> float:
    """Φ of the rows around the plane that trimming ends on, out to the first gap among them."""
    usable = table.prices > 0
    for fit in _trimmed(table, usable, smallest):  # noqa: B007 - the last one is wanted
        progress(0.0, "Measuring the noise")
    # The core was picked for its small residuals, so the gap just past it means nothing.
    first = min(2 * fit.size, int(usable.sum())) - 1
    for _ in range(_NOISE_REFITS):
        residuals = table.residuals(fit.vertex.w)
        rising = np.sort(residuals[usable])
        reach = _NOISE_REACH * np.cumsum(rising) / np.arange(1, len(rising) + 1) + _ROUNDING
        gaps = np.append(rising[1:] > reach[:-1], True)
        last = first + int(np.argmax(gaps[first:]))
        fit = table.fit(usable & (residuals <= rising[last]), fit)
    return fit.vertex.value


def _trimmed(table: _Table, rows: Mask, smallest: int) -> Iterator[_Fit]:
    """Steps 2 and 3: the fit on `rows`, then refits without the rows that raise Φ most."""
    fit = table.fit(rows)
    yield fit
    while fit.size > smallest:
        batch = int(fit.size * (_LARGE_BATCH if table.large else _BATCH))
        batch = min(max(batch, 1), fit.size - smallest)
        residuals = np.where(fit.rows, table.residuals(fit.vertex.w), -1.0)
        rows = fit.rows.copy()
        rows[np.argpartition(residuals, -batch)[-batch:]] = False
        fit = table.fit(rows, fit)
        yield fit


def _readmitted(table: _Table, fit: _Fit, left: Mask, tau1: float) -> _Fit:
    """Step 3 omits as few rows as it can: those that went while the plane was elsewhere return."""
    residuals = table.residuals(fit.vertex.w)
    nearest = np.flatnonzero(left)[np.argsort(residuals[left], kind="stable")]
    room = np.cumsum(table.prices[nearest] * (tau1 - residuals[nearest]))
    # A far row does not come back just because the mean has room for it.
    admitted = nearest[(room >= 0) & (residuals[nearest] <= _NOISE_REACH * tau1)]
    if len(admitted) <= fit.size:
        return fit
    rows = np.zeros_like(left)
    rows[admitted] = True
    return table.fit(rows, fit)


def _fewest_features(
    table: _Table, fit: _Fit, tau2: float, lam: float | None
) -> tuple[float, Floats, FeaturePath]:
    """Step 4: λ (unless given, where fewest features refit to Φ ≤ τ2), that refit, and the path."""
    X, shares = table.X[fit.rows], table.shares(fit.rows)[fit.rows]
    entries = kept_features(X, prices=shares, feature_costs=table.costs)
    path = [(level, kept, refit.value) for level, kept, refit in entries]
    # With no feature left there is no equation, however high λ or τ2 may be.
    equations = [entry for entry in entries if entry[2].w.any()] or entries
    if lam is None:
        within = [entry for entry in equations if entry[2].value <= tau2] or equations[:1]
        # Features can come back as λ rises, so the last entry need not have the fewest.
        level, _, refit = min(reversed(within), key=lambda entry: entry[1].sum())
        return level, refit.w, path
    kept = (table.fit(fit.rows, fit, lam).vertex.w != 0) | (table.costs == 0)
    w = minimize_cpl(X * kept, prices=shares).w
    return lam, w if w.any() else equations[-1][2].w, path


def printed_kplans(
    X: Floats,
    n_clusters: int,
    *,
    lam: float,
    prices: Floats | None,
    feature_costs: Floats | None,
    n_init: int,
    max_iter: int,
    tol: float,
    trim: float,
    rng: np.random.Generator,
    progress: Progress,
) -> PaperResult:
    """K-plans: assign rows by distance and refit Ψ, until no w moves by more than `tol` of itself.

    The two steps lower different criteria, so the loop need not descend. It is capped, and the
    planes with the least mean distance, over all starts and iterations, are kept.
    """
    table = _Table.checked(X, prices, feature_costs)
    if min(n_clusters, n_init, max_iter) < 1:
        raise InputError("n_clusters, n_init and max_iter must each be at least 1.")
    if not 0 <= trim < 1:
        raise InputError(f"trim must be at least 0 and below 1, but is {trim}.")
    if np.count_nonzero(table.prices) * (1 - trim) < n_clusters:
        raise InputError(f"{n_clusters} planes need at least {n_clusters} rows that count.")

    best: Step | None = None
    trace: list[Step] = []
    for start in range(n_init):
        planes = _random_planes(table, n_clusters, rng)
        steps, lowest = [], None
        for step, assigned in _iterations(table, planes, lam, trim, max_iter, tol):
            progress(start / n_init, f"Start {start + 1} of {n_init}")
            if not table.large:
                steps.append(step)
            if assigned and (lowest is None or step.value < lowest.value):
                lowest = step
        if lowest is not None and (best is None or lowest.value < best.value):
            best, trace = lowest, steps
    if best is None or not np.isfinite(best.value):
        raise InputError(
            f"No plane w·x = 1 is left at λ = {lam:.3g}. Lower λ, or use the default method if "
            "the rows lie around the origin."
        )
    progress(1.0, "Done")

    text = f"Of all starts and iterations, these planes lie nearest: {best.value:.3g} on average."
    trace.append(Step("Keep the best", text, best.labels, best.active, best.planes, best.value))
    members = [(best.labels == k) & (table.prices > 0) for k in range(n_clusters)]
    phi = [
        table.phi(rows, w) if rows.any() else 0.0
        for rows, w in zip(members, best.planes, strict=True)
    ]
    levels = np.full(n_clusters, float(lam))
    return PaperResult(
        best.labels, best.planes, np.array(phi), levels, [], np.nan, np.nan, best.value, trace
    )


def _random_planes(table: _Table, count: int, rng: np.random.Generator) -> Floats:
    """Planes through n random rows each. Rows far from the earlier planes are drawn more often."""
    planes = np.empty((count, table.X.shape[1]))
    odds = table.prices
    for k in range(count):
        size = min(planes.shape[1], int(np.count_nonzero(odds)))
        rows = rng.choice(len(odds), size, replace=False, p=odds / odds.sum())
        planes[k] = minimize_cpl(table.X[rows]).w
        far = table.distances(planes[: k + 1]).min(axis=1)
        if np.isfinite(far).all() and (table.prices * far).any():
            odds = table.prices * far
    return planes


def _iterations(
    table: _Table, planes: Floats, lam: float, trim: float, max_iter: int, tol: float
) -> Iterator[tuple[Step, bool]]:
    """One start's steps, each with whether it is a possible result: refitted planes, assigned."""
    m = len(table.X)
    labels, value = _assigned(table, planes, trim)
    text = "Each plane starts through a few rows drawn at random."
    yield Step("Start", text, np.full(m, -1), np.ones(m, bool), planes, value), False
    text = f"Each row joins its nearest plane (eq. 2). The mean distance is {value:.3g}."
    yield Step("Assign the rows", text, labels, labels >= 0, planes, value), False
    fits: list[_Fit | None] = [None] * len(planes)
    for iteration in range(1, max_iter + 1):
        before, planes = planes, planes.copy()
        text = "Each plane moves to the minimum of Ψ on its rows (eq. 24)."
        for k in range(len(planes)):
            rows = (labels == k) & (table.prices > 0)
            if not rows.any():
                rows = _farthest(table, planes)
                text += f" Group {k} had none: its plane restarts on the rows that fit worst."
            fits[k] = fit = table.fit(rows, fits[k], lam)
            planes[k] = fit.vertex.w
        title = f"Iteration {iteration}: "
        previous, (labels, value) = labels, _assigned(table, planes, trim)
        yield Step(title + "refit", text, previous, previous >= 0, planes, value), False

        moves = np.linalg.norm(planes - before, axis=1)
        settled = bool((moves <= tol * np.linalg.norm(before, axis=1)).all())
        text = (
            f"Each row joins its nearest plane: {np.count_nonzero(labels != previous):,} moved. "
            f"The mean distance is {value:.3g}."
        )
        text += " No plane moved by more than ε, so this start ends (eq. 5)." if settled else ""
        yield Step(title + "assign", text, labels, labels >= 0, planes, value), True
        if settled:
            return


def _assigned(table: _Table, planes: Floats, trim: float) -> tuple[Ints, float]:
    """Each row's nearest plane, -1 for the farthest share `trim`, and the others' mean distance."""
    distances = table.distances(planes)
    labels, nearest = distances.argmin(axis=1), distances.min(axis=1)
    usable = np.flatnonzero(table.prices)
    if omitted := int(trim * len(usable)):
        labels[usable[np.argpartition(nearest[usable], -omitted)[-omitted:]]] = -1
    rows = usable[labels[usable] >= 0]
    return labels, float(np.average(nearest[rows], weights=table.prices[rows]))


def _farthest(table: _Table, planes: Floats) -> Mask:
    """The n rows that lie farthest from every plane, through which an empty plane restarts."""
    usable = table.prices > 0
    far = np.where(usable, table.distances(planes).min(axis=1), -1.0)
    rows = np.zeros_like(usable)
    rows[np.argsort(far)[-planes.shape[1] :]] = True
    return rows & usable
