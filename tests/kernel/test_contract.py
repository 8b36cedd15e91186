"""What all three estimators promise."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from cplcore import Cancelled, InputError, KernelKMeans, Leader, Spectral

MAKERS = {
    "spectral": Spectral,
    "kmeans": KernelKMeans,
    "leader": Leader,
    "sigmoid": partial(KernelKMeans, kernel="sigmoid"),
    "graph-kmeans": partial(KernelKMeans, kernel="graph"),
    "graph-leader": partial(Leader, kernel="graph"),
    "poly-leader": partial(Leader, kernel="poly"),
    "pca": partial(Spectral, reduction="pca"),
    "kernel-pca": partial(KernelKMeans, reduction="kernel_pca"),
}


@pytest.fixture(params=MAKERS)
def model(request):
    return MAKERS[request.param](n_clusters=3, random_state=0)


def exceptions(estimator):
    reason = "the check shuffles the rows, and Leader depends on their order"
    by_order = {"check_sample_weight_equivalence_on_dense_data": reason}
    return by_order if isinstance(estimator, Leader) else {}


@parametrize_with_checks(
    [KernelKMeans(3, n_init=2), Spectral(3, n_init=2), Leader()], expected_failed_checks=exceptions
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_finds_blobs_and_numbers_the_largest_first(model, blobs):
    X, truth = blobs
    assert np.mean(model.fit_predict(X) == truth) > 0.9


def test_same_seed_clone_and_pickle_give_the_same_labels(model, rings):
    X, _ = rings
    labels = model.fit_predict(X)
    assert_array_equal(clone(model).fit_predict(X), labels)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), labels)


def test_new_rows_join_the_cluster_around_them(model, blobs):
    X, _ = blobs
    labels = model.fit_predict(X)
    assert np.mean(model.predict(X + 0.05) == labels) > 0.98


def test_rows_without_weight_are_labelled_but_change_nothing(model, blobs):
    X, _ = blobs
    more = np.vstack([X, X[:5] + 0.01])
    labels = clone(model).fit_predict(more, sample_weight=np.r_[np.ones(len(X)), np.zeros(5)])
    assert_array_equal(labels, model.fit(X).predict(more))


def test_an_offset_like_a_timestamp_changes_nothing(model, blobs):
    X, _ = blobs
    assert adjusted_rand_score(model.fit_predict(X), clone(model).fit_predict(X + 1.8e9)) > 0.99


def test_a_row_with_a_gap_gets_its_cluster_and_only_an_empty_row_gets_none(model, blobs):
    X, _ = blobs
    table = pd.DataFrame(X, columns=list("abc")).assign(note="text")
    whole = clone(model).fit_predict(table)
    table.loc[4, "b"], table.loc[7, list("abc")] = np.nan, np.nan
    labels = model.fit_predict(table)
    assert np.flatnonzero(labels < 0).tolist() == [7]
    assert labels[4] == whole[4]
    assert "note was left out: it has only one value" in model.notes_[0]
    assert_array_equal(model.predict(table), labels)


@pytest.mark.parametrize("names", [["a", "a", "b"], ["a", 1, 2.5]])
def test_any_column_names_and_any_unit_will_do(names, blobs):
    X, truth = blobs
    labels = Spectral(3, random_state=0).fit_predict(pd.DataFrame(X * 1e-200, columns=names))
    assert_array_equal(labels, truth)


def test_progress_rises_to_one_and_cancelling_keeps_the_earlier_fit(model, blobs, rings):
    shares = []
    labels = model.fit(blobs[0], progress=lambda done, _: shares.append(done)).labels_
    assert np.diff(shares).min() > -1e-9
    assert shares[-1] == 1
    with pytest.raises(Cancelled):
        model.fit(rings[0], progress=lambda done, _: done < 0.6)
    assert_array_equal(model.predict(blobs[0]), labels)


@pytest.mark.parametrize("make", [Spectral, KernelKMeans])
def test_the_order_of_rows_does_not_matter(make, rng):
    X = rng.normal(size=(300, 3))
    order = rng.permutation(len(X))
    model = make(4, random_state=0)
    assert_array_equal(model.fit_predict(X)[order], model.fit_predict(X[order]))


@pytest.mark.parametrize("make", [Spectral, KernelKMeans])
def test_too_few_distinct_rows_are_explained(make):
    with pytest.raises(InputError, match="only 3 distinct"):
        make(5).fit(np.tile(np.eye(3), (40, 1)))


@pytest.mark.parametrize("make", [Spectral, KernelKMeans])
def test_sixty_thousand_rows_use_landmarks_and_say_so(make):
    X, truth = make_blobs(60_000, n_features=5, centers=4, random_state=1)
    tracemalloc.start()
    model = make(4, n_init=2, memory_mb=64, random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * 2**20
    assert f"{model.n_landmarks_:,} landmark rows" in model.notes_[0]
    assert adjusted_rand_score(truth, model.labels_) > 0.99
    assert_array_equal(model.predict(X[:3000]), model.labels_[:3000])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (KernelKMeans(0), "n_clusters must be a whole number"),
        (KernelKMeans(2, "cubic"), "kernel must be one of"),
        (KernelKMeans(2, gamma=-1), "gamma must be a number above 0"),
        (KernelKMeans(2, init="random"), "init must be one of"),
        (KernelKMeans(2, init=[0, 1]), "init needs a label"),
        (Spectral(2, reduction="pca", n_components=1.5), "n_components must be"),
        (Spectral(2, n_neighbors=0), "n_neighbors must be"),
        (Leader(-1), "threshold must be"),
        (Leader(1.0, n_clusters=2), "not both"),
    ],
)
def test_bad_settings_name_their_cause(model, cause, blobs):
    with pytest.raises(InputError, match=cause):
        model.fit(blobs[0])


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pd.DataFrame({"name": ["a", "b"]}), "name: it has too many different values"),
        (np.full((3, 2), np.nan), "it is empty"),
        (np.array([[1e200], [0.0]]), "too large"),
        (np.empty((0, 2)), "0 sample"),
    ],
)
def test_bad_tables_name_their_cause(table, cause):
    with pytest.raises(InputError, match=cause):
        KernelKMeans(1).fit(table)


def test_adopted_labels_number_what_is_predicted(model, blobs):
    X, _ = blobs
    saved = np.array([2, 0, 1])[model.fit_predict(X)]
    predicted = saved.copy()
    saved[:3] = (saved[:3] + 1) % 3
    model.adopt(saved)
    assert_array_equal(model.labels_, saved)
    assert_array_equal(model.predict(X), predicted)
    assert "These are the saved clusters" in model.notes_[-1]


def test_adopting_another_number_of_clusters_gives_no_wrong_predictions(model, blobs):
    X, _ = blobs
    model.adopt(model.fit_predict(X) % 2)
    assert model.n_clusters_ == 2
    with pytest.raises(InputError, match="Fit again"):
        model.predict(X)
    assert_array_equal(model.fit(X).predict(X), model.labels_)
