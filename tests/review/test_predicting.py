"""A missing column is predicted without being looked at, and the error told is the error made."""

import numpy as np
import pandas as pd
import pytest

from cplcore import Review
from cplcore.errors import InputError
from cplcore.progress import Cancelled
from cplcore.review.insight import predicting
from cplcore.review.insight.predicting import predict, predictable
from cplcore.tables import Feature, Filter, Recipe


@pytest.fixture(autouse=True)
def small_forest(monkeypatch):
    monkeypatch.setattr(predicting, "_TREES", 20)


def coin(seed=0, rows=800):
    """Nothing but y itself tells which rule a row obeys."""
    rng = np.random.default_rng(seed)
    x, kind = rng.uniform(1, 9, rows).round(2), rng.choice(["a", "b"], rows)
    return pd.DataFrame({"x": x, "kind": kind, "y": x + 10 * rng.integers(1, 3, rows)})


def two_rules(table, *steps):
    review = Review.of(table, Recipe.suggest(table).adding(*steps))
    return review.with_typed("y = x + 10").with_typed("y = x + 20", 0)


@pytest.mark.parametrize("column", ["total", "fare"])
def test_next_months_bills_are_predicted(review, bills, column):
    new = bills(600, seed=1, start="2026-04-06")[21:]
    found = predict(review, new.drop(columns=column), column)
    assert found.rows.index.equals(new.index)
    assert (found.rows["predicted"] == new[column]).mean() > 0.97
    assert found.rows["sureness"].mean() > 0.9
    assert found.accuracy.right > 0.95
    assert found.accuracy.error_if_known <= found.accuracy.error
    assert f"held-out rows, {column} was off by" in str(found)


def test_the_column_and_what_is_made_from_it_are_not_looked_at():
    review, new = two_rules(coin(), Feature("log", ("y",)), Feature("ratio", ("y", "x"))), coin(1)
    gappy = new.assign(y=new["y"].where(new.index % 2 == 0))
    found = predict(review, gappy, "y")
    made = (found.rows["predicted"] - new["y"]).abs().mean()
    assert found.accuracy.error == pytest.approx(made, abs=1) == pytest.approx(5, abs=1)
    assert found.accuracy.error_if_known == pytest.approx(0, abs=1e-9)
    assert found.rows["sureness"].mean() < 0.75
    assert found.rows["filled"].equals(gappy["y"].fillna(found.rows["predicted"]))
    without = predict(review, new.drop(columns="y"), "y")
    assert without.rows["predicted"].equals(found.rows["predicted"])


def test_conditions_filters_and_gaps_are_honoured():
    review = two_rules(coin(), Filter.on("x", "<", ("8",)), Filter.on("y", ">", ("0",)))
    review = review.conditioned(1, "kind = a").conditioned(2, "kind = b and y < 25")
    new = pd.DataFrame({"x": [2, 2, 6, 2, 8.5], "kind": [*"abbca"], "y": [None] * 5})
    found = predict(review, new, "y").rows
    assert found["group"].tolist() == [0, 1, -1, -1, -1]
    assert found["predicted"].tolist()[:2] == [12, 22]
    assert found[["predicted", "sureness"]][2:].isna().all(axis=None)


def test_the_error_is_that_of_the_columns_that_the_new_table_has(review, bills):
    new = bills(50, seed=1).drop(columns=["total", "kind"]).assign(when="unknown")
    new.loc[0, "tip"] = np.nan
    found = predict(review, new, "total")
    assert found.accuracy.right < 0.8
    assert found.rows["predicted"].isna().tolist() == [True] + [False] * 49


def test_a_column_is_predicted_through_its_logarithm():
    table = coin().assign(y=lambda t: t["x"] ** 2)
    recipe = Recipe.suggest(table).adding(Feature("log", ("x",)), Feature("log", ("y",)))
    review = Review.of(table, recipe).with_typed("log(y) = 2*log(x)")
    assert predictable(review) == ["log(y)", "log(x)", "y", "x"]
    found = predict(review, pd.DataFrame({"y": [9.0, 49.0]}), "x")
    assert found.rows["predicted"].tolist() == pytest.approx([3, 7])


def test_bad_input_gets_a_sentence_and_no_rows_get_none():
    review = two_rules(coin())
    with pytest.raises(InputError, match="Choose 'y' or 'x'"):
        predict(review, coin(), "kind")
    with pytest.raises(InputError, match="no column 'x'"):
        predict(review, coin()[["kind"]], "y")
    with pytest.raises(Cancelled):
        predict(review, coin(), "y", progress=lambda *_: False)
    assert predict(review, coin().head(0), "y").rows.empty


@pytest.mark.parametrize("unseen", ["c", None])
def test_an_unseen_category_makes_it_unsure(unseen):
    table = coin()
    review = two_rules(table.assign(y=table["x"] + np.where(table["kind"] == "a", 10, 20)))
    new = coin(1).drop(columns="y")
    new.loc[:399, "kind"] = unseen
    sureness = predict(review, new, "y").rows["sureness"]
    assert sureness[:400].mean() < 0.7 < 0.9 < sureness[400:].mean()


def test_a_factor_of_a_product_is_predicted():
    table = coin().assign(qty=np.arange(800) % 7 + 1).eval("y = x*qty")
    found = predict(Review.of(table).with_typed("y = x*qty"), table.drop(columns="x"), "x")
    assert found.rows["predicted"].equals(table["x"])
