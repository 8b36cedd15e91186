"""Algorithm 1: extract the linear dependencies hidden in a table, their number not given."""

import copy
from collections.abc import Hashable
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from cplcore.errors import InputError
from cplcore.linear import grouping
from cplcore.linear.dependency import Note, View
from cplcore.linear.estimator import FeatureCosts, PlaneEstimator, main_view, setting
from cplcore.linear.finding import Search
from cplcore.linear.leftovers import with_rare_groups
from cplcore.linear.paper import printed_extraction
from cplcore.linear.printed import PrintedTable
from cplcore.linear.products import product_notes
from cplcore.linear.reduction import reduced
from cplcore.linear.remarks import curve_notes, echo_notes, trend_note
from cplcore.linear.search.views import EFFORTS
from cplcore.linear.sides import solved_for_reading
from cplcore.progress import Progress, ProgressCallback
from cplcore.threads import one_blas_thread


class DependencyExtractor(PlaneEstimator):
    """Finds which linear equations the rows obey, which rows obey which, and which obey none.

    Parameters
    ----------
    tau1 : float or "auto"
        Deviations of this size are noise: every group has Φ ≤ τ1, and none is split finer.
        Φ is the mean absolute residual, in spreads of the explained column.
    tau2 : float or "auto"
        Terms are dropped, by raising λ, for as long as Φ ≤ τ2.
    lam : float or "auto"
        The cost level λ. Set by hand, it overrides τ2.
    feature_costs : mapping from column name to cost, or a cost per column
        Costlier columns leave an equation sooner. The default is 1.
    target : column name
        A column that every equation must explain.
    method : "search" or "paper"
        "paper" runs the steps as printed, with w·x = δ, and keeps a `trace_` of them.
    effort : "quick", "normal" or "thorough"
        How long to look for rare groups.

    Attributes
    ----------
    dependencies_ : list of Dependency, most important first
    views_ : list of View, strongest first
    view_ : the view that `labels_` comes from, or None
    labels_ : each row's group, 0 for the largest and -1 for none
    notes_ : list of Note
    columns_ : the columns that were searched
    """

    def __init__(
        self,
        tau1: float | str = "auto",
        tau2: float | str = "auto",
        lam: float | str = "auto",
        feature_costs: FeatureCosts = None,
        target: Hashable | None = None,
        method: str = "search",
        random_state: Any = None,
        effort: str = "normal",
    ) -> None:
        self.tau1 = tau1
        self.tau2 = tau2
        self.lam = lam
        self.feature_costs = feature_costs
        self.target = target
        self.method = method
        self.random_state = random_state
        self.effort = effort

    @one_blas_thread()
    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        progress: ProgressCallback | None = None,
    ) -> Self:
        """`sample_weight` holds the rows' prices. `progress` cancels the fit by returning False."""
        tau1, _, _ = self._margins()
        if self.effort not in EFFORTS:
            raise InputError(f"effort must be one of {', '.join(EFFORTS)}, not {self.effort!r}.")
        self._read(X, y, sample_weight)
        self._splits: list[grouping.Split] = []
        self._notes: list[Note] = []
        if self.method == "search" and len(self.columns_) > 1:
            self._search(tau1, Progress(progress))
        self._reduce(Progress(progress))
        return self

    def with_terms(self, tau2: float | str = "auto", lam: float | str = "auto") -> Self:
        """A copy with step 4 done again at another τ2 or λ. There is no new search."""
        check_is_fitted(self)
        model = copy.copy(self).set_params(tau2=tau2, lam=lam)
        model._reduce(Progress())
        return model

    def _margins(self) -> tuple[float | None, float | None, float | None]:
        tau1, tau2 = setting(self.tau1, "tau1"), setting(self.tau2, "tau2")
        if tau1 is not None and tau2 is not None and tau2 < tau1:
            raise InputError(f"tau2 ({tau2:g}) must be at least tau1 ({tau1:g}).")
        return tau1, tau2, setting(self.lam, "lam", zero=True)

    def _search(self, tau1: float | None, progress: Progress) -> None:
        fitter, effort = self._fitter, EFFORTS[self.effort]
        search = Search(fitter, tau1, self._generator())
        progress(0.0, "Measuring the columns")
        found = search.among(
            fitter.prices > 0, effort.for_rows(len(fitter.prices)), progress.part(0.05, 0.75)
        )
        sample = found.sample
        solved = [solved_for_reading(view, sample, fitter) for view in found.views]
        gathered, splits = grouping.gathered(solved, sample), []
        for done, view in enumerate(gathered):
            progress(0.75 + 0.15 * done / len(gathered), "Fitting the equations to every row")
            if split := grouping.split(view, fitter, tau1):
                splits.append((split, view))
        splits.sort(key=lambda pair: -sum(e.strength for e in pair[0].equations))
        self._splits = [split for split, _ in splits]
        if (main := main_view([len(split.groups) for split in self._splits])) is not None:
            rest = progress.part(0.9, 1)
            self._splits[main] = with_rare_groups(*splits[main], found, search, effort, rest)
        self._notes = [
            *product_notes(fitter.columns, found.products),
            *curve_notes(fitter.columns, sample, found.curves),
            *echo_notes(fitter.columns, found.trends),
        ]
        if not (self._splits or found.curves or found.products):
            self._notes = trend_note(fitter.columns, sample)

    def _reduce(self, progress: Progress) -> None:
        tau1, tau2, lam = self._margins()
        if self.method == "paper":
            table = PrintedTable.of(self._fitter)
            result = printed_extraction(
                table.X, tau1=tau1, tau2=tau2, lam=lam, progress=progress, **table.weights
            )
            self.trace_ = table.trace(result)
            groups, view = table.outcome(result, bounded=True)
            self._publish([groups] if groups else [], [view] if groups else [], [])
            return
        views = [
            View(
                split.labels,
                tuple(reduced(self._fitter, e, v, tau2, lam) for e in split.equations),
                split.shared,
            )
            for v, split in enumerate(self._splits)
        ]
        self._publish([split.groups for split in self._splits], views, self._notes)
        progress(1.0, "Done")
