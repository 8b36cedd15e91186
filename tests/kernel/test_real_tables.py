"""Text, gaps, long tails and known classes, and what is said of the clusters."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score

from cplcore import InputError, KernelKMeans, Leader, Spectral, load_example
from cplcore.kernel.contrasts import contrasts, deciding_column
from cplcore.kernel.likely_label import likely_label
from cplcore.kernel.study import cluster_table


@pytest.fixture
def customers(rng):
    """Three kinds of customer, who differ only in their answers, and a tenth of those are slips."""
    kind = np.arange(450) % 3
    slipped = (np.where(rng.rand(450) < 0.1, rng.randint(3, size=450), kind) for _ in range(6))
    table = pd.DataFrame({f"q{n}": np.array(list("abc"))[each] for n, each in enumerate(slipped)})
    return table.assign(age=rng.normal(40, 9, 450)), kind


@pytest.mark.parametrize("make", [Spectral, KernelKMeans])
def test_text_columns_make_clusters(make, customers):
    table, kind = customers
    assert adjusted_rand_score(kind, make(3, random_state=0).fit_predict(table)) > 0.95
    only_text = table.drop(columns="age").astype("category")
    assert adjusted_rand_score(kind, make(3, random_state=0).fit_predict(only_text)) > 0.95


def test_names_and_dates_are_left_out_with_the_reason(customers):
    table = customers[0].assign(
        name=[f"n{row}" for row in range(450)], day=pd.date_range("2024", periods=450), rare=np.nan
    )
    table.loc[:99, "rare"] = np.arange(100)
    assert Spectral(3).fit(table).encoding_.left_out == {
        "name": "it has too many different values to be a category",
        "day": "it holds dates or times",
        "rare": "it is mostly empty",
    }


def test_new_rows_are_matched_by_name_and_may_hold_new_categories(customers):
    table, _ = customers
    model = Spectral(3, random_state=0).fit(table)
    new = table[table.columns[::-1]].assign(q0="never seen", q1=None, extra=1)
    assert np.mean(model.predict(new) == model.labels_) > 0.95
    with pytest.raises(InputError, match="missing: q2"):
        model.predict(table.drop(columns="q2"))
    with pytest.raises(InputError, match="'age' held numbers"):
        model.predict(table.assign(age="old"))


@pytest.mark.parametrize("make", [Spectral, KernelKMeans, Leader])
def test_every_row_is_clustered_when_nearly_all_have_a_gap(make, rng):
    X, truth = make_blobs(600, n_features=20, centers=3, random_state=0)
    X[rng.rand(*X.shape) < 0.25] = np.nan
    assert np.isnan(X).any(axis=1).mean() > 0.98
    model = make(n_clusters="auto", random_state=0).fit(X)
    assert adjusted_rand_score(truth, model.labels_) > 0.99


def test_a_long_tail_does_not_hide_the_groups_at_its_foot(rng):
    kind = np.arange(600) % 3
    sizes = np.exp(rng.normal(2.5 * kind[:, None], 0.4, (600, 2)))
    table = np.column_stack([sizes, rng.normal(0, 1e4, 600)])
    assert adjusted_rand_score(kind, KernelKMeans(3, random_state=0).fit_predict(table)) > 0.7


def test_a_class_is_recognised_by_its_name_or_its_codes(rng):
    wine, kind = load_wine(return_X_y=True, as_frame=True)
    assert likely_label(wine) is None
    assert likely_label(load_example("penguins"))[0] == "species"
    assert likely_label(load_example("two_rings"))[0] == "ring"
    name, reason = likely_label(wine.assign(c=kind + 1).sample(frac=1, random_state=0))
    assert (name, "codes 1 to 3 beside" in reason) == ("c", True)
    traits = {"children": rng.randint(0, 4, len(wine)), "smoker": rng.randint(0, 2, len(wine))}
    assert likely_label(wine.assign(**traits, payment_type=traits["smoker"] + 7)) is None
    assert likely_label(wine.assign(c=kind, **traits))[0] == "c"


def test_contrasts_name_the_columns_that_set_a_cluster_apart():
    table = pd.DataFrame(
        {"size": [10, 11, 12, 1, 2, 3.0], "town": list("aaabba"), "idle": [1, 2, 3, 1, 2, 3.0]}
    )
    first, second = contrasts(table, np.array([0, 0, 0, 1, 1, 1]), 2)
    assert list(map(str, first)) == [
        "higher size (typically 11, against 2)",
        "town is a (100% of rows, against 33%)",
    ]
    assert (second[0].size, second[1].category) == (-1, "b")


def test_one_column_that_makes_the_clusters_is_named(blobs, rings, customers):
    table, kind = customers
    assert deciding_column(table, kind) is None
    assert deciding_column(table.assign(plan=np.array(list("xyz"))[kind]), kind) == "plan"
    assert deciding_column(table.assign(age=kind * 50 + table["age"] / 9), kind) == "age"
    assert deciding_column(pd.DataFrame(rings[0]), rings[1]) is None


def test_real_clusters_are_stable_and_slices_of_a_round_cloud_are_not(blobs, rng):
    real = cluster_table(Spectral(3, random_state=0), pd.DataFrame(blobs[0]))
    assert real.stability().min() > 0.95
    sliced = cluster_table(Spectral(4, random_state=0), pd.DataFrame(rng.normal(size=(300, 6))))
    assert sliced.stability().mean() < 0.7
