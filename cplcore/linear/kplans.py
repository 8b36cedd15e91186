"""K-plans: K-means with a hyperplane in the place of each centre."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cplcore.arrays import Floats, Ints, Mask, largest_first
from cplcore.errors import InputError
from cplcore.linear import grouping
from cplcore.linear.alternation import WILD, Alternation
from cplcore.linear.assignment import Gate, Group, assign
from cplcore.linear.dependency import Dependency, Note, View
from cplcore.linear.estimator import FeatureCosts, PlaneEstimator, setting
from cplcore.linear.lines import Fitter, Line, weighted_median
from cplcore.linear.paper import printed_kplans
from cplcore.linear.printed import PrintedTable
from cplcore.linear.reduction import reduced
from cplcore.linear.search import terms
from cplcore.linear.search.chance import Chance
from cplcore.linear.search.evidence import weigh
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample, draw
from cplcore.linear.search.views import EFFORTS, largest_groups
from cplcore.linear.sides import solved_for_reading
from cplcore.progress import Progress, ProgressCallback
from cplcore.threads import one_blas_thread

# Random starts run on this many rows per plane, in heats: so many rounds, after which this share
# of them goes on. A start that will come good is among the better ones after a few rounds.
_START_ROWS, _HEATS = 150, ((3, 0.3), (9, 1.0))
# They use at most this many columns: with more, random rows are all but never of one group.
_START_COLUMNS = 12
_SCALE_PER_MEDIAN = 1.4826  # a Gaussian's standard deviation over its median absolute value
_INLIER_SCALES = 3.0


class KPlans(PlaneEstimator):
    """Splits the rows among `n_clusters` hyperplanes. Every usable row gets one, bar `trim`.

    Parameters
    ----------
    lam : float or "auto"
        The cost level λ of every refit. With "auto" it is 0, which the dependencies report, and
        then each plane keeps the terms that pay for themselves.
    feature_costs, target, method :
        As for `DependencyExtractor`.
    trim : float
        The share of rows, furthest from their planes, that is left out with the label -1.
    n_init : int
        Starts. The first takes its planes from Algorithm 1's search; the others are random.
    tol : float
        The paper's ε: a start ends when no plane moves further, in scaled columns.

    Attributes
    ----------
    dependencies_, views_, labels_, notes_, columns_ :
        As for `DependencyExtractor`, with one view.
    criterion_ : the mean of Φ over the labelled rows; their mean distance if `method="paper"`
    """

    def __init__(
        self,
        n_clusters: int = 2,
        lam: float | str = "auto",
        feature_costs: FeatureCosts = None,
        target: Hashable | None = None,
        method: str = "search",
        trim: float = 0.0,
        n_init: int = 10,
        random_state: Any = None,
        max_iter: int = 50,
        tol: float = 1e-4,
    ) -> None:
        self.n_clusters = n_clusters
        self.lam = lam
        self.feature_costs = feature_costs
        self.target = target
        self.method = method
        self.trim = trim
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.tol = tol

    @one_blas_thread()
    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        progress: ProgressCallback | None = None,
    ) -> Self:
        """`sample_weight` holds the rows' prices. `progress` cancels the fit by returning False."""
        lam = self._checked_settings()
        fitter, rng, report = self._read(X, y, sample_weight), self._generator(), Progress(progress)
        if not self.columns_:
            raise InputError("Every numeric column is constant, so there are no planes to find.")
        sample = draw(fitter.columns, fitter.prices > 0, EFFORTS["normal"].rows, 0.0, rng)
        if sample.rows < self.n_clusters:
            raise InputError(
                f"The table has only {sample.rows} different rows, too few for "
                f"{self.n_clusters} planes. Ask for fewer."
            )
        if self.method == "paper":
            groups, view = self._as_printed(lam or 0.0, rng, report)
        else:
            groups, view = self._presented(self._planes(sample, lam, rng, report), sample, lam, rng)
        notes = []
        if view.groups < self.n_clusters:
            text = f"The rows need only {view.groups} of the {self.n_clusters} planes asked for."
            notes.append(Note("rows", text))
        self._publish([groups], [view], notes)
        report(1.0, "Done")
        return self

    def _checked_settings(self) -> float | None:
        for name in ("n_clusters", "n_init", "max_iter"):
            if not isinstance(value := getattr(self, name), Integral) or value < 1:
                raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}.")
        if not 0 <= self.trim < 1:
            raise InputError(f"trim must be at least 0 and below 1, not {self.trim!r}.")
        return setting(self.lam, "lam", zero=True)

    def _as_printed(
        self, lam: float, rng: np.random.Generator, progress: Progress
    ) -> tuple[tuple[Group, ...], View]:
        table = PrintedTable.of(self._fitter)
        result = printed_kplans(
            table.X,
            self.n_clusters,
            lam=lam,
            n_init=self.n_init,
            max_iter=self.max_iter,
            tol=self.tol,
            trim=self.trim,
            rng=rng,
            progress=progress,
            **table.weights,
        )
        self.trace_, self.criterion_ = table.trace(result), result.value
        self.n_iter_ = sum(step.title.endswith("refit") for step in result.trace)
        return table.outcome(result, bounded=self.trim > 0)

    def _planes(
        self, sample: Sample, lam: float | None, rng: np.random.Generator, progress: Progress
    ) -> list[Plane]:
        """The best start, run to its end on the whole table."""
        columns, prices, count = self._fitter.columns, self._fitter.prices, self.n_clusters
        on_sample = Alternation(sample.z, prices[sample.origin], sample, lam or 0.0, self.trim)
        few = slice(_START_ROWS * (count + 2))
        quick = replace(on_sample, z=sample.z[:, few].copy(), prices=on_sample.prices[few])

        found = (
            largest_groups(sample, count, rng, progress.part(0, 0.5)) if sample.width > 1 else []
        )
        cols = _start_columns(sample, found)
        if lam is not None:
            found = [_widened(plane, cols, sample) for plane in found]
        pause = partial(progress, 0.6, "Trying other starts")
        starts = [quick.completed([] if k else found, count, cols, rng) for k in range(self.n_init)]
        settled = [starts.pop(0)] if len(found) == count else []
        for rounds, share in _HEATS:
            rounds = min(self.max_iter, rounds)
            starts = [quick.run(planes, rounds, self.tol, pause)[0] for planes in starts]
            starts = sorted(starts, key=on_sample.misfit)[: math.ceil(share * len(starts))]
        best = min(settled + starts, key=on_sample.misfit)
        pause = partial(progress, 0.9, "Fitting the planes to every row")
        z = columns.scaled(columns.every, np.arange(len(prices)))
        whole = replace(on_sample, z=z, prices=prices)
        planes, self.n_iter_ = whole.run(best, self.max_iter, self.tol, pause)
        return planes

    def _presented(
        self, planes: list[Plane], sample: Sample, lam: float | None, rng: np.random.Generator
    ) -> tuple[tuple[Group, ...], View]:
        """The planes as groups that label every row, largest first, and as dependencies."""
        fitter, columns = self._fitter, self._fitter.columns
        planes, gates = self._gated(planes, sample, lam)
        gates, labels = self._refitted(gates)
        for _ in range(2):  # ties go to the first plane, so the order can move a few rows
            order = largest_first(labels, len(gates))[1]
            planes = [planes[k] for k in order]
            gates, labels = self._labelled([gates[k] for k in order])
        gates = gates[: labels.max() + 1]
        chance, unclaimed = Chance(sample, [], rng).table, np.ones(sample.rows)
        dependencies, close = [], []
        for k, gate in enumerate(gates):
            rows = np.flatnonzero(labels == k)
            strength = weigh(planes[k], sample, unclaimed, chance).gain / math.log(10)
            dependency = _dependency(fitter, gate.line, rows, k, max(strength, 0.0))
            dependencies.append(replace(dependency, lam=lam or 0.0))
            close.append(_inliers(fitter, gate.line, rows))
        errors = [d.typical_error / gates[d.group].scale for d in dependencies]
        weights = [fitter.prices[d.rows].sum() for d in dependencies]
        self.criterion_ = float(np.average(errors, weights=weights))
        shared = assign(close, columns.values)[1]
        return tuple(Group((gate,)) for gate in gates), View(labels, tuple(dependencies), shared)

    def _gated(
        self, planes: list[Plane], sample: Sample, lam: float | None
    ) -> tuple[list[Plane], list[Gate]]:
        """Each plane with its terms and left side chosen, and its gate in the table's units."""
        fitter, columns = self._fitter, self._fitter.columns
        on_sample = Alternation(sample.z, fitter.prices[sample.origin], sample, lam or 0, self.trim)
        own = on_sample.assigned(planes)[0]
        planes = [
            _with_terms(p, sample, on_sample.prices * (own == k), lam) for k, p in enumerate(planes)
        ]
        # A row's distance stays in the units that the criterion had, whatever goes on the left.
        lefts = [plane.left for plane in planes]
        planes = solved_for_reading(planes, sample, fitter)
        return planes, [
            Gate(
                Line.unscaled(columns, plane.cols, plane.w, plane.theta),
                scale=float(columns.spread[plane.left] * abs(plane.w[plane.cols == left][0])),
                height=-on_sample.penalty(plane),
            )
            for plane, left in zip(planes, lefts, strict=True)
        ]

    def _refitted(self, gates: Sequence[Gate]) -> tuple[list[Gate], Ints]:
        """Label the rows and refit the equations without λ, in turns."""
        gates, labels = self._labelled(gates)
        for _ in range(grouping.TURNS):
            fitted = {
                k: rows for k in range(len(gates)) if len(rows := self._tame(gates[k], labels == k))
            }
            lines = self._fitter.lines([(gates[k].line.cols, rows) for k, rows in fitted.items()])
            for k, line in zip(fitted, lines, strict=True):
                gates[k] = replace(gates[k], line=line)
            before, (gates, labels) = labels, self._labelled(gates)
            if np.array_equal(labels, before):
                break
        return gates, labels

    def _labelled(self, gates: Sequence[Gate]) -> tuple[list[Gate], Ints]:
        """The gates, closed to the share `trim` of the rows, and the labels that they give."""
        values = self._fitter.columns.values
        gates = [replace(gate, tolerance=math.inf) for gate in gates]
        if self.trim:
            best = np.fmax.reduce([gate.score(values) for gate in gates])
            best = np.sort(best[~np.isnan(best)])
            omitted = int(self.trim * len(best))
            edge = (best[omitted - 1] + best[omitted]) / 2 if omitted else -math.inf
            dust = [gate.line.dust(self._fitter.columns) for gate in gates]
            gates = [
                replace(gate, tolerance=max((gate.height - edge) * gate.scale, least))
                for gate, least in zip(gates, dust, strict=True)
            ]
        return gates, assign([Group((gate,)) for gate in gates], values)[0]

    def _tame(self, gate: Gate, members: Mask) -> Ints:
        rows = np.flatnonzero(members & (self._fitter.prices > 0))
        return rows[np.abs(self._fitter.columns.scaled(gate.line.cols, rows)).max(axis=0) < WILD]


def _dependency(fitter: Fitter, line: Line, rows: Ints, group: int, strength: float) -> Dependency:
    """Its tolerance lets in all of its rows, however far."""
    distance = np.abs(line.on(fitter.columns, rows))
    exact = grouping.exactness(line, distance, fitter, np.zeros(3))
    widest = float(distance.max()) + line.dust(fitter.columns)
    exact_to = exact and exact[1]
    equation = grouping.equation(fitter, line, rows, group, widest, exact_to, strength, None)
    return reduced(fitter, equation, 0, None, None)


def _inliers(fitter: Fitter, line: Line, rows: Ints) -> Group:
    """The group of the rows that fit the line as well as its own usually do."""
    typical = float(np.median(np.abs(line.on(fitter.columns, rows))))
    usual = _INLIER_SCALES * _SCALE_PER_MEDIAN * typical
    return Group((Gate(line, max(usual, line.rounding_errors(fitter.columns)[0])),))


def _start_columns(sample: Sample, found: Sequence[Plane]) -> Ints:
    """The target, then the search's columns, then the most complete, while most rows have all."""
    gaps = np.isnan(sample.z)
    wanted = np.isin(np.arange(sample.width), [col for plane in found for col in plane.cols])
    order = np.lexsort((gaps.sum(axis=1), ~wanted, np.arange(sample.width) != sample.target))
    cols = [order[0]]
    for col in order[1:]:
        enough = gaps[[*cols, col]].any(axis=0).mean() <= max(0.5, gaps[cols[0]].mean())
        if len(cols) < _START_COLUMNS and enough and not sample.kin[col, cols].any():
            cols.append(col)
    return np.array(cols)


def _widened(plane: Plane, cols: Ints, sample: Sample) -> Plane:
    """The plane with weights of 0 on further columns, for a λ set by hand to choose among."""
    more = [col for col in cols if col not in plane.cols and not np.isnan(sample.z[col]).any()]
    wide = np.append(plane.cols, more).astype(np.int64)
    return replace(plane, cols=wide, w=np.pad(plane.w, (0, len(more))))


def _with_terms(plane: Plane, sample: Sample, prices: Floats, lam: float | None) -> Plane:
    """The plane with its noise measured, and with the terms that λ left or that pay their way."""
    distance = np.abs(plane.residuals(sample.z))
    members = prices > 0
    raw = (
        _SCALE_PER_MEDIAN * weighted_median(distance[members], prices[members])
        if members.any()
        else 1.0
    )
    scale = max(raw, sample.floor[plane.left])
    cols, w, theta = plane.cols[plane.w != 0], plane.w[plane.w != 0], plane.theta
    inliers = members & (distance <= _INLIER_SCALES * scale)
    if lam is None and inliers.sum() > 2 * len(cols):
        # The rows have been shared out by now, so no term may come in that some of them lack.
        lacking = np.isnan(sample.z[:, members]).sum(axis=1) > 0
        cols, w, theta = terms.select(
            sample, cols, inliers * prices / prices[inliers].mean(), scale, lacking, lacking
        )
    return Plane(cols, w, theta, scale, size=members.sum() + 1.0, raw_scale=raw)
