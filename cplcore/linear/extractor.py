"""Algorithm 1: extract the linear dependencies hidden in a table, their number not given."""

import copy
from collections.abc import Hashable, Sequence
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from cplcore.arrays import Floats
from cplcore.errors import InputError
from cplcore.kinds import column_named
from cplcore.linear.dependency import Note
from cplcore.linear.discovery import Discovery
from cplcore.linear.drafts import Draft
from cplcore.linear.estimator import FeatureCosts, PlaneEstimator, setting
from cplcore.linear.paper import printed_extraction
from cplcore.linear.printed import PrintedTable
from cplcore.linear.relations.joining import with_relations
from cplcore.linear.relations.relation import Relation
from cplcore.linear.search.views import EFFORTS
from cplcore.progress import Progress, ProgressCallback
from cplcore.rules.solving import estimate
from cplcore.threads import one_blas_thread

TERMS = ("auto", "columns")


class DependencyExtractor(PlaneEstimator):
    """Finds which equations the rows obey, which rows obey which, and which obey none.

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
    terms : "auto" or "columns"
        "auto" also tries products, ratios, logarithms, caps, rates by category, other rows and
        dates. "columns" takes the columns as they are, as the paper does.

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
        terms: str = "auto",
    ) -> None:
        self.tau1 = tau1
        self.tau2 = tau2
        self.lam = lam
        self.feature_costs = feature_costs
        self.target = target
        self.method = method
        self.random_state = random_state
        self.effort = effort
        self.terms = terms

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
        if self.terms not in TERMS:
            raise InputError(f'terms must be "auto" or "columns", not {self.terms!r}.')
        fitter, table = self._read(X, y, sample_weight), self._table(X, reset=False)
        self._drafts: Sequence[Draft | Relation] = []
        self._notes: list[Note] = []
        if self.method == "search":
            effort, sums_only = EFFORTS[self.effort], self.terms == "columns"
            search = Discovery(table, fitter, tau1, effort, sums_only, self._generator())
            drafts = search.run(Progress(progress).part(0, 0.95))
            self._drafts = drafts
            if not sums_only:
                rest = Progress(progress).part(0.95, 1)
                self._drafts, self._notes = with_relations(search, drafts, rest)
        self._reduce(Progress(progress))
        return self

    def estimate(self, X: Any, column: Hashable) -> Floats:
        """That column's value on each row, from the others, by the best finding that explains it.

        NaN where there is none. The table need not hold the column.
        """
        check_is_fitted(self)
        column_named(pd.DataFrame(columns=self._names), column)  # type: ignore[arg-type]
        findings = [[each.rule for each in view.dependencies] for view in self.views_]
        return estimate(findings, self._table(X, reset=False), column)  # type: ignore[arg-type]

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
        views = [draft.view(v, tau2, lam) for v, draft in enumerate(self._drafts)]
        judges = [[each.rule for each in view.dependencies] for view in views]
        self._expose(views, judges, self._notes)
        progress(1.0, "Done")
