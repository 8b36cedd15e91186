"""What Algorithm 1 and K-plans share as scikit-learn estimators: input, settings and results."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from cplcore.arrays import Ints, checked_prices, checked_weights, prices_given
from cplcore.errors import InputError
from cplcore.linear.assignment import Gate, Group
from cplcore.linear.columns import describe
from cplcore.linear.dependency import Dependency, Note, View
from cplcore.linear.lines import Fitter
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.labelling import label
from cplcore.rules.rule import GENERAL, Likelihood, Rule
from cplcore.rules.tolerance import Tolerance
from cplcore.suspects import find_suspects
from cplcore.tables.features import derived_terms

# A line takes two rows to draw, and some more to mean anything.
_FEWEST_ROWS = 6

FeatureCosts = Mapping[Hashable, float] | Sequence[float] | None


class PlaneEstimator(ClusterMixin, BaseEstimator):
    """Takes a table as it comes, with text columns and gaps, and exposes what was found in it."""

    feature_costs: FeatureCosts
    target: Hashable | None
    method: str
    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def predict(self, X: Any, view: int | None = None) -> Ints:
        """The group of each row in a view, by default the one of `labels_`; -1 for none.

        Columns are taken by name, and only those in the view's equations have to be there.
        """
        check_is_fitted(self)
        view = self.view_ if view is None else view
        if view is not None and view not in range(len(self.views_)):
            raise InputError(f"There is no view {view}: this result has {len(self.views_)}.")
        return label(() if view is None else self._judges[view], self._table(X, reset=False)).labels

    def suspects(self, table: Any) -> pd.DataFrame:
        """The likeliest wrong cell behind each row that breaks a formula, the largest first.

        It has `row` (a position), `column`, `value`, `expected`, `chance` and `reason`. Where the
        rules cannot tell, a row's other candidates follow its first, with the same `entry`.
        """
        check_is_fitted(self)
        table = self._table(table, reset=False)
        cells = Evaluator(table)
        formulas = [view.rules for view in self.views_ if _is_formula(view, cells)]
        return find_suspects(formulas, cells, derived_terms(table))

    def _read(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> Fitter:
        if self.method not in ("search", "paper"):
            raise InputError(f'method must be "search" or "paper", not {self.method!r}.')
        table = self._table(X, reset=True)
        self._names = table.columns
        weights = prices_given(y, sample_weight)
        prices = checked_prices(weights, len(table)) if len(table) else np.ones(0)
        if (rows := np.count_nonzero(prices)) < _FEWEST_ROWS:
            raise InputError(
                f"Finding an equation takes at least {_FEWEST_ROWS} rows, and more rows than the "
                f"equation has columns. This table has {rows} (n_samples={rows})."
            )
        target = self.target
        if isinstance(target, int) and not isinstance(X, pd.DataFrame):
            target = f"x{target}"
        columns = describe(table, prices > 0, target, self._costs(table))
        self.columns_ = list(columns.names[np.argsort(columns.place)])
        self._fitter = Fitter(columns, prices)
        return self._fitter

    def _table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            values = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
            names = [f"x{j}" for j in range(values.shape[1])] if reset else self._names
            return pd.DataFrame(values, columns=names, copy=False)
        if X.columns.has_duplicates:
            name = X.columns[X.columns.duplicated()][0]
            raise InputError(f"Two columns are named {name!r}. Rename one, to tell them apart.")
        if reset:
            self.n_features_in_ = X.shape[1]
            if all(isinstance(name, str) for name in X.columns):
                self.feature_names_in_ = X.columns.to_numpy(dtype=object)
        return X

    def _costs(self, table: pd.DataFrame) -> dict[Hashable, float]:
        costs: Any = self.feature_costs
        if not isinstance(costs, Mapping | pd.Series):
            values = checked_weights(costs, table.shape[1], "feature_costs")
            return dict(zip(table.columns, values, strict=True))
        costs = dict(costs)
        if unknown := [name for name in costs if name not in table.columns]:
            raise InputError(f"There is a feature cost for {unknown[0]!r}, but no such column.")
        checked_weights(list(costs.values()), len(costs), "feature_costs")
        return costs

    def _generator(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.Generator):
            return self.random_state
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

    def _publish(
        self, groups: Sequence[Sequence[Group]], views: Sequence[View], notes: Sequence[Note]
    ) -> None:
        """Expose the `views`, whose rules rank rows as the gates of each one's `groups` do."""
        views = [_ranked(view, own) for view, own in zip(views, groups, strict=True)]
        judges = [
            [_for_prediction(each.rule, own[each.group]) for each in view.dependencies]
            for view, own in zip(views, groups, strict=True)
        ]
        self._expose(views, judges, notes)

    def _expose(
        self, views: Sequence[View], judges: Sequence[Sequence[Rule]], notes: Sequence[Note]
    ) -> None:
        """`judges` holds, for each view, the rules by which `predict` labels rows."""
        self._judges, self.views_ = judges, list(views)
        self.dependencies_ = [dependency for view in views for dependency in view.dependencies]
        self.notes_ = [*notes, *self._fitter.columns.notes]
        firm = [v for v, view in enumerate(views) if not view.is_loose] or [*range(len(views))]
        main = main_view([views[v].groups for v in firm])
        self.view_ = None if main is None else firm[main]
        nothing = np.full(len(self._fitter.prices), -1)
        self.labels_ = nothing if self.view_ is None else views[self.view_].labels


def _ranked(view: View, groups: Sequence[Group]) -> View:
    """Two equations of a group can come to the same, and are then listed once."""
    gates = [gate for group in groups for gate in group.gates]
    distinct: dict[tuple[int, str], Dependency] = {}
    for each, gate in zip(view.dependencies, gates, strict=True):
        rule = replace(_gated(each, gate), log_share=float(groups[each.group].log_share))
        distinct.setdefault((each.group, str(each)), replace(each, rule=rule))
    return replace(view, dependencies=tuple(distinct.values()))


def _gated(dependency: Dependency, gate: Gate) -> Rule:
    rule = dependency.rule
    if rule.reach > gate.tolerance:  # it has lost terms, and so has noise that the gate had not
        noise = Likelihood.within(rule.reach, dependency.phi_unit, exact=False)
        return replace(rule, likelihood=noise)
    tolerance = Tolerance(float(gate.tolerance)) if gate.tolerance < math.inf else rule.tolerance
    return replace(rule, tolerance=tolerance, likelihood=gate.likelihood)


def _for_prediction(rule: Rule, group: Group) -> Rule:
    """K-plans gives every row a group, however far off it is. A check must not."""
    unbounded = math.isinf(group.gates[0].tolerance)
    return replace(rule, tolerance=Tolerance(math.inf)) if unbounded else rule


def _is_formula(view: View, cells: Evaluator) -> bool:
    """Whether it is exact, and nearly all rows obey it: of those fitted, or of those checked."""
    if any(rule.tier != "exact" for rule in view.rules):
        return False
    if np.mean(view.labels < 0) <= GENERAL:
        return True
    found = label(view.rules, cells)
    return bool(np.sum(found.checked & (found.labels < 0)) <= GENERAL * found.checked.sum())


def main_view(groups: Sequence[int]) -> int | None:
    """Of views with this many `groups` each, the first that splits the rows, or else the first."""
    return next((v for v, count in enumerate(groups) if count > 1), 0 if groups else None)


def setting(value: float | str, name: str, *, zero: bool = False) -> float | None:
    """A number set by hand, or None for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    if isinstance(value, Real) and np.isfinite(value) and (value > 0 or (zero and value == 0)):
        return float(value)
    least = "0 or more" if zero else "above 0"
    raise InputError(f'{name} must be "auto" or a number {least}, not {value!r}.')
