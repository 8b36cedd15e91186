import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from sklearn import datasets
from sklearn.cluster import SpectralClustering
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from cplcore import Spectral
from cplcore.kernel.eigen import smallest_eigenpairs
from cplcore.kernel.quality import agreement
from cplcore.progress import Progress


def clumps(rng, *places):
    """A round clump for each (x, rows), and the number of each row's clump."""
    X = np.vstack([rng.normal([x, 0], 1, (rows, 2)) for x, rows in places])
    return X, np.repeat(np.arange(len(places)), [rows for _, rows in places])


def fit(k, X):
    return Spectral(k, scale="none", random_state=0).fit(X)


def test_pendigits_with_defaults(pendigits):
    X, digits = pendigits
    scores = [agreement(Spectral(10, random_state=s).fit_predict(X), digits) for s in range(3)]
    assert np.mean([score.nmi for score in scores]) >= 0.85
    assert np.mean([score.accuracy for score in scores]) >= 0.88


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize("name", ["digits", "iris", "wine", "breast_cancer"])
def test_does_not_lose_to_scikit_learn(name):
    X, truth = getattr(datasets, f"load_{name}")(return_X_y=True)
    k = len(set(truth))
    theirs = SpectralClustering(k, affinity="nearest_neighbors", random_state=0).fit_predict(X)
    ours = Spectral(k, random_state=0).fit_predict(X)
    assert agreement(ours, truth).nmi >= agreement(theirs, truth).nmi - 0.01


def test_the_eigensolver_finds_repeated_eigenvalues(rng):
    piece = kneighbors_graph(rng.normal(size=(250, 3)), 8)
    links = sparse.csr_array(sparse.block_diag(3 * [piece + piece.T]))
    values, vectors = smallest_eigenpairs(links, 14, rng, Progress())
    exact = np.linalg.eigvalsh(laplacian(links, normed=True).toarray())
    assert_allclose(values[:7], exact[:7], atol=0.02 * exact[6])
    assert_allclose(vectors.T @ vectors, np.eye(14), atol=1e-6)


def test_as_many_pieces_as_clusters_however_uneven(rng):
    X, truth = clumps(rng, (0, 2000), (50, 200), (100, 20))
    assert fit(3, X).labels_.tolist() == truth.tolist()


def test_more_pieces_than_clusters_join_their_nearest(rng):
    X, truth = clumps(rng, *((x, 60) for x in (0, 20, 40, 200, 220, 500)))
    model = fit(3, X)
    assert model.labels_.tolist() == np.array([0, 0, 0, 1, 1, 2])[truth].tolist()
    assert "unconnected pieces" in model.notes_[0]


def test_fewer_pieces_than_clusters_are_cut_where_they_are_thin(rng):
    X, truth = clumps(rng, (0, 300), (6, 300), (100, 300))
    assert adjusted_rand_score(truth, fit(3, X).labels_) > 0.97


def test_stray_rows_do_not_take_a_cluster(rng):
    X, truth = clumps(rng, (0, 500), (6, 500), (-300, 1), (400, 3), (900, 10), (-900, 12))
    assert adjusted_rand_score(truth[:1000], fit(2, X).labels_[:1000]) > 0.97


def test_copies_of_one_row_do_not_take_a_cluster(rings):
    X, truth = rings
    labels = fit(2, np.vstack([X, np.tile(X[0], (100, 1))])).labels_
    assert adjusted_rand_score(truth, labels[: len(X)]) == 1


def test_repeated_measurements_count_as_one_place(rings, rng):
    X, truth = (np.repeat(values, 20, axis=0) for values in rings)
    assert adjusted_rand_score(truth, fit(2, X + rng.normal(0, 1e-9, X.shape)).labels_) == 1


def test_rows_along_curves_get_fewer_neighbours(rng):
    arm, radius = np.arange(600) % 3, np.linspace(0.15, 1, 600)
    angle = 2 * np.pi * (1.5 * radius + arm / 3)
    X = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    spirals = fit(3, X + rng.normal(0, 0.005, X.shape))
    assert adjusted_rand_score(arm, spirals.labels_) == 1
    lumps = fit(2, clumps(rng, (0, 300), (6, 300))[0])
    assert spirals.space_.graph.n_neighbors < lumps.space_.graph.n_neighbors


def test_a_long_thin_chain_is_cut_in_the_middle():
    labels = fit(2, np.arange(3000.0)[:, None]).labels_
    (cut,) = np.flatnonzero(np.diff(labels))
    assert abs(cut - 1500) < 150


@pytest.mark.parametrize("rows", [2, 3, 4, 7, 12])
def test_tiny_tables(rows, rng):
    for k in range(1, rows + 1):
        assert set(fit(k, rng.normal(size=(rows, 2))).labels_) == set(range(k))


def test_columns_that_part_the_clusters_count_for_more(rng):
    X, truth = clumps(rng, (0, 300), (7, 300), (14, 300))
    X = np.column_stack([X, rng.uniform(size=(len(X), 4))])
    units = 10.0 ** np.arange(X.shape[1])
    model = Spectral(3, random_state=0).fit(X * units)
    assert adjusted_rand_score(truth, model.labels_) > 0.97
    by_range = Spectral(3, scale="range", random_state=0).fit(X * units)
    assert adjusted_rand_score(truth, by_range.labels_) < 0.8
    other_units = Spectral(3, random_state=0).fit_predict(X * units[::-1])
    assert adjusted_rand_score(model.labels_, other_units) > 0.99


def test_long_tails_do_not_pass_for_a_shared_unit(rng):
    X = rng.normal(size=(1000, 4)) * [10, 10, 1, 1]
    X[:30, 2:] *= 15
    assert Spectral(2, random_state=0).fit(X).space_.scaling.method == "stretched"
    assert Spectral(2, random_state=0).fit(X[:, :2]).space_.scaling.method == "centre"
