from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import pairwise_kernels

from cplcore import KernelKMeans, load_example

KERNELS = [
    ("linear", {}),
    ("rbf", {"gamma": 0.3}),
    ("poly", {"gamma": 0.2, "degree": 5, "coef0": 1.0}),
    ("sigmoid", {"gamma": 0.1, "coef0": -0.2}),
]


def equation_3(K, weights, labels):
    """Each row's squared distance to each centre, term by term."""
    distances = []
    for cluster in np.unique(labels):
        w = weights * (labels == cluster)
        distances.append(K.diagonal() - 2 * K @ w / w.sum() + w @ K @ w / w.sum() ** 2)
    return np.column_stack(distances)


def objective(K, weights, labels):
    return weights @ equation_3(K, weights, labels)[np.arange(len(K)), labels]


@pytest.mark.parametrize("rows", [200, 2300], ids=["stored", "streamed"])
@pytest.mark.parametrize(("kernel", "parameters"), KERNELS)
def test_ends_at_a_fixed_point_of_equation_3(kernel, parameters, rows, rng):
    X, weights = rng.normal(size=(rows, 3)), rng.uniform(0.2, 3, rows)
    model = KernelKMeans(4, kernel, 1, scale="none", random_state=0, **parameters)
    labels = model.fit_predict(X, sample_weight=weights)
    K = pairwise_kernels(X, metric=kernel, **parameters)
    assert_array_equal(equation_3(K, weights, labels).argmin(axis=1), labels)
    assert_allclose(model.inertia_, objective(K, weights, labels), rtol=1e-5)


@pytest.mark.parametrize(("kernel", "parameters"), KERNELS)
def test_reaches_the_best_of_all_partitions(kernel, parameters, rng):
    X, weights = rng.normal(size=(9, 2)), rng.uniform(0.5, 2, 9)
    K = pairwise_kernels(X, metric=kernel, **parameters)
    partitions = (np.array([0, *rest]) for rest in product((0, 1), repeat=8) if any(rest))
    best = min(objective(K, weights, labels) for labels in partitions)
    model = KernelKMeans(2, kernel, 40, scale="none", random_state=0, **parameters)
    assert model.fit(X, sample_weight=weights).inertia_ == pytest.approx(best)


def test_the_linear_kernel_is_ordinary_k_means(rng):
    X, weights, first = rng.normal(size=(500, 4)), rng.uniform(1, 3, 500), rng.randint(5, size=500)
    centres = [np.average(X[first == j], axis=0, weights=weights[first == j]) for j in range(5)]
    theirs = KMeans(5, init=np.array(centres), tol=0).fit(X, sample_weight=weights)
    ours = KernelKMeans(5, "linear", init=first, scale="none").fit(X, sample_weight=weights)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert ours.inertia_ == pytest.approx(theirs.inertia_)


def test_empty_clusters_are_refilled(blobs):
    X, _ = blobs
    model = KernelKMeans(3, init=np.zeros(len(X), int)).fit(X)
    assert np.bincount(model.labels_, minlength=3).all()
    assert model.inertia_ < KernelKMeans(1, gamma=model.space_.kernel.gamma).fit(X).inertia_


def test_as_many_clusters_as_rows(rng):
    assert sorted(KernelKMeans(5).fit_predict(rng.normal(size=(5, 20)))) == [0, 1, 2, 3, 4]


def test_defaults_separate_rings_that_plain_k_means_cannot(rings):
    example = load_example("two_rings")
    for X, truth in rings, (example[["x", "y"]], example["ring"]):
        assert adjusted_rand_score(truth, KernelKMeans(2, random_state=0).fit_predict(X)) == 1
        assert adjusted_rand_score(truth, KernelKMeans(2, "linear").fit_predict(X)) < 0.3


def test_one_spectral_start_finds_the_rings(rings):
    X, truth = rings
    model = KernelKMeans(2, n_init=1, init="spectral", gamma=20, random_state=0)
    assert adjusted_rand_score(truth, model.fit_predict(X)) == 1


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
def test_landmarks_come_close_to_the_exact_objective(kernel, pendigits):
    X = pendigits[0][:2500]
    exact = KernelKMeans(10, kernel, 2, random_state=0).fit(X)
    rough = KernelKMeans(10, kernel, init=exact.labels_, memory_mb=8, random_state=0).fit(X)
    assert (exact.n_landmarks_, rough.n_landmarks_) == (None, 512)
    K = exact.space_.kernel(*2 * [exact.space_.scaling.transform(X)])
    assert objective(K, np.ones(len(X)), rough.labels_) == pytest.approx(exact.inertia_, rel=1e-3)
    assert_array_equal(rough.predict(X), rough.labels_)
