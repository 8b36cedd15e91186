from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import pairwise_kernels

from cplcore import Leader
from cplcore.kernel import leader_threshold

CASES = [
    ("linear", 0.9, {}),
    ("linear", 0.1, {}),
    ("rbf", 0.7, {"gamma": 0.3}),
    ("poly", 1.5, {"gamma": 0.2, "degree": 5, "coef0": 1.0}),
    ("sigmoid", 0.3, {"gamma": 0.5, "coef0": 0.1}),
]


def row_by_row(K, threshold):
    leaders, labels = [], []
    for row in range(len(K)):
        squared = K[row, row] - 2 * K[row, leaders] + K[leaders, leaders]
        if leaders and squared.min() <= threshold**2:
            labels.append(squared.argmin())
        else:
            labels.append(len(leaders))
            leaders.append(row)
    return leaders, labels


@pytest.mark.parametrize(("kernel", "threshold", "parameters"), CASES)
def test_blocks_give_what_single_rows_would(kernel, threshold, parameters, rng):
    X = rng.normal(size=(1500, 3))
    leaders, labels = row_by_row(pairwise_kernels(X, metric=kernel, **parameters), threshold)
    model = Leader(threshold, kernel, reassign=False, scale="none", **parameters).fit(X)
    assert sorted(map(tuple, model.leaders_)) == sorted(map(tuple, X[leaders]))
    assert adjusted_rand_score(labels, model.labels_) == 1
    assert_array_equal(model.set_params(reassign=True).fit_predict(X), model.predict(X))


@pytest.mark.parametrize(("kernel", "threshold", "parameters"), CASES)
def test_streaming_gives_the_same_leaders_and_keeps_numbers(kernel, threshold, parameters, rng):
    X = rng.normal(size=(900, 3))
    whole, stream = (Leader(threshold, kernel, scale="none", **parameters) for _ in range(2))
    first = stream.partial_fit(X[:100]).leaders_
    for batch in np.split(X[100:], [1, 400]):
        assert_array_equal(stream.partial_fit(batch).labels_, stream.predict(batch))
    assert_array_equal(stream.leaders_[: len(first)], first)
    assert adjusted_rand_score(whole.fit_predict(X), stream.predict(X)) == 1


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("wanted", [1, 10, 60])
def test_finds_the_threshold_for_a_number_of_clusters(kernel, wanted, pendigits):
    X = pendigits[0][:2000]
    model = Leader(kernel=kernel, n_clusters=wanted).fit(X)
    assert model.n_clusters_ == wanted
    assert_array_equal(Leader(model.threshold_, kernel).fit_predict(X), model.labels_)


def test_says_when_no_threshold_gives_the_number():
    model = Leader(n_clusters=5).fit(np.tile(np.eye(3), (40, 1)))
    assert model.n_clusters_ == 3
    assert "The nearest gives 3" in model.notes_[0]


def test_negative_distances_count_as_near_and_are_reported():
    X = np.array([[1.0], [3.0], [-1.0]])  # tanh(1) - 2 tanh(3) + tanh(9) < 0
    model = Leader(0.01, "sigmoid", gamma=1, scale="none").fit(X)
    assert model.labels_.tolist() == [0, 0, 1]
    assert model.negative_share_ == pytest.approx(1 / 3)
    assert "negative" in model.notes_[0]


def test_a_row_exactly_at_the_threshold_joins():
    model = Leader(1, "linear", reassign=False, scale="none").fit(np.arange(10.0)[:, None])
    assert model.leaders_.ravel().tolist() == [0, 2, 4, 6, 8]


def test_ties_on_a_grid_go_the_same_way_in_fit_and_predict():
    X = np.indices((40, 37)).reshape(2, -1).T
    model = Leader(5, "linear").fit(X)
    assert_array_equal(model.predict(X), model.labels_)


def test_no_rbf_distance_reaches_two(blobs):
    model = Leader(2.0).fit(blobs[0])
    assert model.n_clusters_ == 1
    assert model.notes_[0].endswith("use plain distance (the linear kernel).")


def test_a_threshold_past_the_rbfs_reach_is_given_as_a_plain_distance(rng, blobs):
    X = rng.standard_cauchy((2000, 3))
    model = Leader(n_clusters=3).fit(X)
    assert (model.n_clusters_, model.threshold_) == (3, np.sqrt(2))
    assert_array_equal(Leader(model.radius_, "linear").fit_predict(X), model.labels_)
    assert f"where this threshold is {model.radius_:.4g}." in model.notes_[0]
    assert f"{model.radius_:.4g} of its leader, by plain distance" in model.threshold_note()
    assert "One cluster holds 99." in model.notes_[1]

    assert model.fit(blobs[0]).notes_ == []
    assert f"{model.threshold_:.4g} of its leader, as the kernel" in model.threshold_note()


def test_shuffling_changes_the_leaders_but_not_the_order_of_labels(blobs):
    X, _ = blobs
    plain, shuffled = Leader().fit(X), Leader(shuffle=True, random_state=1).fit(X)
    assert set(map(tuple, plain.leaders_)) != set(map(tuple, shuffled.leaders_))
    assert_array_equal(shuffled.labels_, shuffled.predict(X))


@pytest.mark.parametrize("wanted", [10, 100, 700])
def test_the_threshold_takes_few_passes_even_on_whole_numbers(wanted, pendigits, monkeypatch):
    counted = Mock(wraps=leader_threshold.one_pass)
    monkeypatch.setattr(leader_threshold, "one_pass", counted)
    assert abs(Leader(n_clusters=wanted).fit(pendigits[0][:3000]).n_clusters_ - wanted) <= 1
    assert 0 < counted.call_count <= 25


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize(("kernel", "wild"), [("rbf", 1e10), ("linear", 1e12), ("poly", 1e9)])
def test_a_wild_row_leads_its_copies_and_hides_no_other_cluster(kernel, wild, copies, rng):
    X = rng.normal(size=(1000, 3))
    usual = Leader(kernel=kernel).fit(X).n_clusters_
    for row in wild * rng.normal(size=(5, 3)):
        X[:copies] = row  # the second row is among those that settle the defaults
        assert Leader(kernel=kernel).fit(X).n_clusters_ == pytest.approx(usual, rel=0.3)
        model = Leader(kernel=kernel, n_clusters=20).fit(X)
        assert model.n_clusters_ == pytest.approx(20, abs=1)
        assert (model.leaders_ == row).all(axis=1).sum() == 1
