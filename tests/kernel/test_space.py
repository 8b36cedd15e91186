"""Kernels, their check, scaling and reduction."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA, KernelPCA
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import pairwise_kernels

from cplcore import InputError, KernelKMeans, Leader, Spectral
from cplcore.kernel import Kernel, check_kernel
from cplcore.kernel.reduction import Reduction
from cplcore.kernel.rows import sample
from cplcore.progress import Progress


@pytest.mark.parametrize("name", ["linear", "rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("degree", [1, 2, 5, 6])
def test_kernels_are_scikit_learns(name, degree, rng):
    A, B = rng.normal(size=(7, 3)), rng.normal(size=(5, 3))
    parameters = {"gamma": 0.4, "degree": degree, "coef0": 0.7}
    kernel = Kernel(name, **parameters)
    assert_allclose(kernel(A, B), pairwise_kernels(A, B, name, filter_params=True, **parameters))
    assert_allclose(kernel.diagonal(A), kernel(A, A).diagonal())


@pytest.mark.parametrize("name", ["linear", "rbf", "poly", "graph"])
def test_true_kernels_pass_the_check(name, blobs):
    check = KernelKMeans(3, name).fit(blobs[0]).check_kernel()
    assert check.is_kernel
    assert all(passed for _, passed, _ in check.findings())


def test_the_sigmoid_fails_all_but_symmetry(rng):
    check = check_kernel(Kernel("sigmoid", gamma=4), rng.normal(size=(200, 4)))
    assert [passed for _, passed, _ in check.findings()] == [True, False, False, False]


def test_asymmetry_is_found(rng):
    assert check_kernel(lambda A, B: A @ B.T + A[:, :1], rng.normal(size=(50, 2))).asymmetry > 0.1


@pytest.mark.parametrize("make", [KernelKMeans, Leader])
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kernel": "sigmoid", "gamma": 4}, "saturated.*stuck at 1 or -1"),
        ({"kernel": "sigmoid", "gamma": 0.0045, "coef0": 0.11, "scale": "none"}, "100% .* stuck"),
        ({"kernel": "sigmoid", "gamma": 0.0045, "coef0": 0.11}, "stuck at 1 or -1"),
        ({"kernel": "rbf", "gamma": 4}, "resemble no other row"),
        ({"kernel": "rbf", "gamma": 1e-20}, "the same value"),
        ({"kernel": "poly", "gamma": 1e9, "degree": 40}, "too large"),
    ],
)
def test_a_useless_kernel_is_refused_with_the_cause(make, settings, cause, pendigits):
    with pytest.raises(InputError, match=cause):
        make(**settings).fit(pendigits[0])


def test_a_steep_sigmoid_that_is_not_saturated_ends_without_nan(rings):
    model = KernelKMeans(4, "sigmoid", gamma=4, random_state=0).fit(rings[0])
    assert np.isfinite(model.inertia_)
    assert set(model.labels_) == {0, 1, 2, 3}


@pytest.mark.parametrize("make", [KernelKMeans, Spectral])
def test_unlike_units_and_a_wild_cell_hide_no_column(make, blobs):
    X, truth = blobs
    X = X * [1e6, 1, 1e-6]
    X[0, 1] = 1e9
    assert adjusted_rand_score(truth[1:], make(3, random_state=0).fit_predict(X)[1:]) > 0.98


@pytest.mark.parametrize("make", [KernelKMeans, Spectral])
def test_a_yes_or_no_column_does_not_tear_the_groups(make, blobs, rng):
    X, truth = blobs
    X = np.column_stack([X, rng.randint(2, size=len(X))])
    assert adjusted_rand_score(truth, make(3, random_state=0).fit_predict(X)) > 0.98


def test_columns_with_like_ranges_keep_their_units(pendigits):
    assert (Leader().fit(pendigits[0]).space_.scaling.unit == 1).all()


def test_pca_is_scikit_learns_and_loadings_are_correlations(pendigits):
    X = pendigits[0]
    reduction, theirs = Reduction.fit(X, np.ones(len(X))), PCA(0.9).fit(X)
    scores = reduction.transform(X, Progress())
    assert_allclose(scores, theirs.transform(X), atol=1e-6)
    assert_allclose(reduction.explained, theirs.explained_variance_ratio_)
    assert reduction.loadings[3, 1] == pytest.approx(np.corrcoef(X[:, 3], scores[:, 1])[0, 1])


def test_kernel_pca_is_scikit_learns(rings):
    X, _ = rings
    reduction = Reduction.fit(X * [1, 2], np.ones(len(X)), 3, Kernel("rbf", gamma=2))
    theirs = KernelPCA(3, kernel="rbf", gamma=2, eigen_solver="dense").fit(X * [1, 2])
    assert_allclose(abs(reduction.transform(X, Progress())), abs(theirs.transform(X)), atol=1e-8)
    assert 0 < reduction.explained.sum() < 1


def test_a_sample_stands_for_the_whole_weight_and_keeps_heavy_rows(rng):
    weights = np.r_[5000.0, np.ones(20_000)]
    rows, mass = sample(weights, 1000, rng)
    assert (len(set(rows)), rows[0], mass[0]) == (1000, 0, 5000)
    assert mass.sum() == pytest.approx(weights.sum(), rel=0.1)
