"""What both plane estimators promise, whatever they find."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from cplcore import Cancelled, DependencyExtractor, InputError, KPlans, load_example

ESTIMATORS = [DependencyExtractor(random_state=0), KPlans(3, n_init=2, random_state=0)]
PRINTED = [clone(estimator).set_params(method="paper", random_state=1) for estimator in ESTIMATORS]
EXCEPTIONS = {
    DependencyExtractor: {"check_clustering": "Round blobs are not planes."},
    KPlans: {"check_sample_weight_equivalence_on_dense_data": "The starts are random."},
}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda model: EXCEPTIONS[type(model)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=["bills", "sparse_planes", "two_lines"])
def table(request):
    value = request.getfixturevalue(request.param)
    return value[0] if isinstance(value, tuple) else value


def least_mean_residual(rows, dependency, prices):
    """The dual of the CPL criterion on the dependency's terms, by an independent solver."""
    design = np.column_stack([rows[dependency.slopes.index], np.ones(len(rows))])
    dual = linprog(
        -rows[dependency.left].to_numpy(),
        A_eq=design.T,
        b_eq=np.zeros(design.shape[1]),
        bounds=np.column_stack([-prices, prices]),
    )
    return -dual.fun / prices.sum()


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=type)
def test_each_equation_is_the_cpl_minimiser_on_its_rows(estimator, table, rng):
    prices = rng.uniform(0.5, 2, len(table))
    model = clone(estimator).fit(table, sample_weight=prices)
    assert model.dependencies_
    for found in model.dependencies_:
        rows, own = table.iloc[found.rows], prices[found.rows]
        mean = np.average(np.abs(found.residuals(rows)), weights=own)
        assert mean == pytest.approx(found.typical_error, abs=1e-9)
        assert mean <= 1.025 * least_mean_residual(rows, found, own) + 1e-9
        assert found.phi <= found.tau2


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=type)
def test_labels_rows_and_predictions_agree(estimator, table):
    before = table.copy()
    model = clone(estimator).fit(table)
    assert table.equals(before)
    sizes = np.bincount(model.labels_[model.labels_ >= 0])
    assert (np.diff(sizes) <= 0).all()
    for found in model.views_[model.view_].dependencies:
        assert np.array_equal(found.rows, np.flatnonzero(model.labels_ == found.group))
        assert np.abs(found.residuals(table)[found.rows]).max() <= found.tolerance
        assert found.coef.iloc[0] == 1
    restored = pickle.loads(pickle.dumps(model))
    assert np.array_equal(restored.predict(table.iloc[:, ::-1]), model.labels_)
    assert np.array_equal(clone(estimator).fit(table).labels_, model.labels_)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=type)
def test_a_missing_column_is_named(estimator, two_lines):
    with pytest.raises(InputError, match="no column 'y'"):
        clone(estimator).fit(two_lines).predict(two_lines[["x"]])


@pytest.mark.parametrize("estimator", ESTIMATORS + PRINTED)
def test_progress_is_reported_and_can_cancel(estimator, two_lines):
    seen = []
    clone(estimator).fit(two_lines, progress=lambda done, _: seen.append(done))
    assert 0 <= min(seen) < seen[-1] == 1
    with pytest.raises(Cancelled):
        clone(estimator).fit(two_lines, progress=lambda *_: False)


@pytest.mark.parametrize("estimator", PRINTED, ids=type)
def test_the_printed_procedures_give_equations_and_a_trace(estimator):
    table = load_example("three_lines")
    table.iloc[0, 0] = np.nan
    model = clone(estimator).set_params(**({"n_init": 10} if hasattr(estimator, "n_init") else {}))
    model.fit(table)
    slopes = sorted(d.solved_for("y").slopes["x"] for d in model.dependencies_)
    assert slopes == pytest.approx([-0.5, 0.25, 2], abs=0.03)
    assert all(len(str(d)) < 32 for d in model.dependencies_)
    assert model.labels_[0] == -1
    assert {len(step.labels) for step in model.trace_} == {len(table)}


@pytest.mark.parametrize("model", [DependencyExtractor(random_state=0), KPlans(1, random_state=0)])
def test_the_second_argument_is_the_prices_unless_it_is_class_labels(model):
    x = np.random.default_rng(0).uniform(0, 10, 300)
    first = np.arange(300) < 100
    table = pd.DataFrame({"x": x, "y": np.where(first, 2 * x, 3 * x + 40)})

    def found(*given, **named):
        return [str(each) for each in model.fit(table, *given, **named).dependencies_]

    assert found(1.0 * first) == found(5 * first) == found(sample_weight=first) != found()
    assert found(1 * first) == found(np.where(first, "a", "b")) == found()
