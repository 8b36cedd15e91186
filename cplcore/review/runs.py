"""From estimators to the runs of an analysis's history, and back.

Estimators are imported where they are made: checking a file should not wait for scikit-learn.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from cplcore.arrays import Ints, checked_weights
from cplcore.errors import InputError
from cplcore.progress import ProgressCallback
from cplcore.review.analysis import Run, Setting
from cplcore.review.cluster_columns import columns_to_cluster
from cplcore.rules.rule import Rule
from cplcore.tables import Prepared, Recipe

if TYPE_CHECKING:
    from cplcore.kernel.study import Clustering
    from cplcore.linear.estimator import PlaneEstimator

Model = TypeVar("Model", bound="PlaneEstimator")

_FROM_RECIPE = ("target", "feature_costs")


def fitted(
    model: Model,
    prepared: Prepared,
    progress: ProgressCallback | None = None,
    rows: Ints | slice = slice(None),
) -> Model:
    """Fit a plane estimator to `rows`, with the recipe's columns, target, prices and costs."""
    own = {name: getattr(model, name) for name in _FROM_RECIPE}
    costs = prepared.feature_costs
    named = None if costs is None else dict(zip(prepared.columns, costs, strict=True))
    model.set_params(target=prepared.target, feature_costs=named)
    prices = None if prepared.prices is None else prepared.prices[rows]
    try:
        return model.fit(prepared.with_keys.iloc[rows], sample_weight=prices, progress=progress)
    finally:  # or this recipe's would pass for its own choices the next time
        model.set_params(**own)


def with_choices_of(model: "PlaneEstimator", recipe: Recipe) -> Recipe:
    """With the target and the feature costs that the estimator was given, if it was."""
    costs: Any = model.feature_costs
    if costs is not None:
        if not hasattr(costs, "keys"):
            values = checked_weights(costs, len(recipe.columns), "feature_costs")
            costs = dict(zip(recipe.columns, values, strict=True))
        recipe = replace(recipe, costs=recipe.costs | {str(k): float(v) for k, v in costs.items()})
    return recipe if model.target is None else recipe.explaining(str(model.target))


def rules_of(model: "PlaneEstimator") -> tuple[Rule, ...]:
    return tuple(each.rule for each in model.dependencies_)


def run_of(model: "PlaneEstimator", recipe: Recipe) -> Run:
    """The run of a plane estimator that was fitted to the table as `recipe` prepares it."""
    return Run(
        "kplans" if hasattr(model, "n_clusters") else "extract",
        _plain({name: v for name, v in model.get_params().items() if name not in _FROM_RECIPE}),
        recipe,
        _now(),
        rules_of(model),
        model.view_,
        tuple(map(str, model.notes_)),
    )


def clustered(
    settings: Mapping[str, Any], prepared: Prepared, progress: ProgressCallback | None = None
) -> "Clustering":
    """`settings` are those of `make_model`, with `gaps`, and the `label` and `without` of
    `columns_to_cluster`."""
    from cplcore.kernel.study import cluster_table, make_model

    columns, left_out = columns_to_cluster(settings, prepared)
    gaps = settings.get("gaps", "drop")
    return cluster_table(make_model(**settings), columns, prepared.prices, gaps, progress, left_out)


def cluster_run(settings: Mapping[str, Any], recipe: Recipe, result: "Clustering") -> Run:
    """The run of `clustered`, with every parameter of its model written out."""
    own = {"method": settings["method"], "gaps": settings.get("gaps", "drop")}
    own |= {name: settings.get(name) for name in ("label", "without")} | result.model.get_params()
    return Run("cluster", _plain(own), recipe, _now()).with_labels(result.labels)


def as_saved(result: "Clustering", run: Run) -> "Clustering":
    """A repeat of `run` with the labels that were saved, should another version find others."""
    if len(labels := run.labels) != len(result.labels):
        raise InputError("The clusters in the analysis file are damaged.")
    if not np.array_equal(labels, result.labels):
        result.adopt(labels)
    return result


def model_for(run: Run | None) -> "PlaneEstimator":
    """An estimator that repeats a run of a plane estimator; with no run, the default search."""
    from cplcore.linear.extractor import DependencyExtractor
    from cplcore.linear.kplans import KPlans

    if run is None:
        return DependencyExtractor(random_state=0)
    return (KPlans() if run.method == "kplans" else DependencyExtractor()).set_params(
        **run.settings
    )


def _plain(settings: Mapping[str, Any]) -> dict[str, Setting]:
    """NumPy's numbers as Python's. A random generator cannot be kept, and becomes None."""

    def plain(value: Any) -> Setting:
        if isinstance(value, Real):
            return int(value) if isinstance(value, Integral) else float(value)
        return value if isinstance(value, str) else None

    return {name: plain(value) for name, value in settings.items()}


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
