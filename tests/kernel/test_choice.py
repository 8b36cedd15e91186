"""Choosing K, and saying when there is none to choose."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from cplcore import InputError, KernelKMeans, Spectral


def auto(X):
    return Spectral("auto", random_state=0).fit(X)


@pytest.mark.parametrize(("k", "columns"), [(2, 10), (3, 5), (6, 4), (16, 8)])
def test_blobs_are_counted(k, columns):
    X, truth = datasets.make_blobs(60 * k, columns, centers=k, random_state=k)
    model = auto(X)
    assert (model.n_clusters_, model.choice_.structure) == (k, "clusters")
    assert adjusted_rand_score(truth, model.labels_) > 0.95


def test_shapes_are_not_cut_into_arcs(rings, rng):
    assert auto(rings[0]).n_clusters_ == 2
    assert auto(datasets.make_moons(500, noise=0.07, random_state=0)[0]).n_clusters_ == 2
    assert auto(rng.normal(6 * (np.arange(900) % 3))[:, None]).n_clusters_ == 3


@pytest.mark.parametrize("rows", [300, 600, 1500])
@pytest.mark.parametrize("noise", [0.02, 0.07])
def test_chance_gaps_along_a_ring_do_not_part_it(rows, noise, rng):
    angle, radius = rng.uniform(0, 2 * np.pi, rows), rng.choice([0.35, 1], (rows, 1))
    X = radius * np.column_stack([np.cos(angle), np.sin(angle)])
    assert auto(rng.normal(X, noise)).n_clusters_ == 2


def test_one_column_with_groups_is_not_drowned_by_columns_of_noise(rng):
    X = np.column_stack([rng.normal(7 * (np.arange(900) % 3)), rng.rand(900, 5)])
    assert auto(X * 10.0 ** np.arange(6)).n_clusters_ == 3


@pytest.mark.parametrize("make", [Spectral, KernelKMeans])
def test_the_chosen_k_gives_what_asking_for_it_gives(make, blobs):
    model = make("auto", random_state=3).fit(blobs[0])
    assert_array_equal(model.labels_, make(3, random_state=3).fit_predict(blobs[0]))
    assert_array_equal(model.predict(blobs[0]), model.labels_)
    assert str(model.choice_).startswith("K = 3 suits these rows best, ahead of")
    assert len(model.choice_.runners_up) == 2


CLOUDS = {
    "gaussian": lambda rng, *shape: rng.randn(*shape),
    "correlated": lambda rng, rows, width: rng.randn(rows, width) @ rng.randn(width, width),
    "uniform": lambda rng, *shape: rng.rand(*shape),
    "skewed": lambda rng, *shape: np.exp(rng.randn(*shape)),
    "ratings": lambda rng, *shape: rng.randint(1, 6, shape),
    "gaps": lambda rng, *shape: np.where(rng.rand(*shape) < 0.2, np.nan, rng.randn(*shape)),
    "text": lambda rng, rows, width: pd.DataFrame(rng.randn(rows, width)).assign(
        town=rng.choice(list("abc"), rows)
    ),
}


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize("shape", [(80, 2), (400, 3), (500, 9)])
def test_one_cloud_has_no_clusters(cloud, shape, rng):
    model = auto(CLOUDS[cloud](rng, *shape))
    assert model.labels_.max() == 0
    assert "The rows form no clusters" in model.notes_[0]


def test_an_uneven_cloud_is_divided_but_said_to_have_no_gap(rng):
    X = rng.gamma(6, size=(400, 1)) + rng.gamma(1.5, size=(400, 3)) - 20
    model = auto(X)
    assert (model.choice_.structure, model.n_clusters_ > 1) == ("slices", True)
    assert "may be slices of one cloud" in model.notes_[0]


@pytest.mark.parametrize("make", [Spectral, KernelKMeans])
@pytest.mark.parametrize("rows", [1, 2, 9, 10, 13, 25])
def test_tiny_and_constant_tables(make, rows, rng):
    assert make("auto").fit(rng.randn(rows, 3)).n_clusters_ == 1
    assert make("auto").fit(np.ones((rows, 2))).n_clusters_ == 1


def test_a_few_rows_that_are_often_repeated_are_the_clusters():
    assert auto(np.tile([[0, 5], [3, 1], [9, 9]], (40, 1))).n_clusters_ == 3


def test_the_order_of_the_rows_does_not_matter(rng):
    X = datasets.load_wine().data
    assert auto(X).choice_ == auto(rng.permutation(X)).choice_


def test_another_word_is_refused(blobs):
    with pytest.raises(InputError, match="n_clusters must be"):
        Spectral("best").fit(blobs[0])
