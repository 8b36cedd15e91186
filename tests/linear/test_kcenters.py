import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.utils.estimator_checks import parametrize_with_checks

from cplcore import Cancelled, InputError, KCenters

SIZES = {
    "sqeuclidean": lambda offsets: (offsets**2).sum(axis=1),
    "l2": lambda offsets: np.linalg.norm(offsets, axis=1),
    "l1": lambda offsets: np.abs(offsets).sum(axis=1),
    "linf": lambda offsets: np.abs(offsets).max(axis=1),
}
TRUTH = np.repeat([0, 1, 2], [60, 40, 20])


@pytest.fixture
def blobs():
    centres = np.array([[0, 0], [12, 0], [0, 12]])
    return centres[TRUTH] + np.random.default_rng(0).normal(size=(120, 2))


@parametrize_with_checks(
    [KCenters(2, n_init=2), KCenters(2, norm="linf", n_init=3)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "Repeating rows changes the random starts."
    },
)
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("norm", SIZES)
def test_blobs_are_found_largest_first(blobs, norm):
    model = KCenters(3, norm=norm, random_state=0).fit(blobs)
    np.testing.assert_array_equal(model.labels_, TRUTH)
    np.testing.assert_array_equal(model.predict(blobs), TRUTH)
    assert model.inertia_ == pytest.approx(SIZES[norm](blobs - model.cluster_centers_[TRUTH]).sum())
    inertias = [SIZES[norm](blobs - centres[labels]).sum() for labels, centres in model.trace_]
    assert inertias == sorted(inertias, reverse=True)
    assert inertias[-1] == pytest.approx(model.inertia_)


@pytest.mark.parametrize("norm", SIZES)
@pytest.mark.parametrize("decimals", [0, 6])
def test_a_general_optimiser_finds_no_better_centre(norm, decimals):
    rng = np.random.default_rng(1)
    X, prices = rng.exponential(2, (300, 4)).round(decimals), rng.uniform(0.5, 3, 300)
    model = KCenters(1, norm=norm, n_init=1, random_state=0).fit(X, sample_weight=prices)
    rival = minimize(
        lambda w: prices @ SIZES[norm](X - w),
        X.mean(axis=0),
        method="Nelder-Mead",
        options={"xatol": 1e-9, "fatol": 1e-9, "maxiter": 3000},
    )
    assert model.inertia_ <= rival.fun * (1 + 1e-9)


def test_a_data_frame_is_taken_as_it_comes(blobs):
    frame = pd.DataFrame(blobs, columns=["a", "b"]).assign(name="text")
    frame.loc[0, "a"] = np.nan
    model = KCenters(3, random_state=0).fit(frame)
    np.testing.assert_array_equal(model.labels_, [-1, *TRUTH[1:]])
    np.testing.assert_array_equal(model.predict(frame[["name", "b", "a"]]), model.labels_)


@pytest.mark.parametrize(
    ("model", "X", "cause"),
    [
        (KCenters(5), np.tile(np.eye(3), (100, 1)), "only 3"),
        (KCenters(2, norm="l3"), np.eye(3), "norm must be"),
        (KCenters(0), np.eye(3), "n_clusters"),
        (KCenters(1), pd.DataFrame({"name": ["a", "b"]}), "numeric column"),
        (KCenters(1), np.full((3, 2), np.nan), "gap"),
    ],
)
def test_bad_input_is_explained(model, X, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(X)


def test_a_fit_can_be_cancelled(blobs):
    with pytest.raises(Cancelled):
        KCenters(3).fit(blobs, progress=lambda done, message: False)
