"""Groups against a column of labels, and an equation for each label."""

import numpy as np
import pandas as pd
import pytest

from cplcore import Review, load_example
from cplcore.errors import InputError
from cplcore.review.insight import by_label
from cplcore.review.insight.by_label import fit_by_label
from cplcore.review.insight.known import compare, label_columns


@pytest.fixture(scope="module")
def labelled():
    rng = np.random.default_rng(0)
    fine, x = rng.integers(6, size=900), rng.uniform(1, 9, 900).round(2)
    group, luck = fine // 2, rng.integers(3, size=900)
    table = pd.DataFrame({"x": x, "y": x + 10 * group, "fine": fine, "luck": luck})
    table["same"] = np.array(["c", "a", "b"])[group]
    table["coarse"] = group == 0
    table["blurred"] = np.where(rng.random(900) < 0.5, group, luck)
    table.loc[:4, "y"] = 99
    table.loc[5:9, "same"] = None
    review = Review.of(table).with_typed("y = x")
    return review.with_typed("y = x + 10", 0).with_typed("y = x + 20", 0)


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("same", "match same: 100% of rows agree"),
        ("coarse", "split coarse further"),
        ("fine", "coarser than fine"),
        ("blurred", "partly agree"),
        ("luck", "no more relation to luck than chance"),
    ],
)
def test_the_agreement_is_put_in_words(labelled, column, words):
    assert column in label_columns(labelled)
    assert words in str(compare(labelled, 0, column))


def test_the_cross_table_has_the_misfits_and_no_gaps(labelled):
    counts = compare(labelled, 0, "same").counts
    assert (list(counts.index), list(counts.columns)) == ([0, 1, 2, -1], ["a", "b", "c"])
    assert (counts.loc[-1].sum(), counts.sum().sum(), counts.loc[0, "a"]) == (5, 895, 0)
    with pytest.raises(InputError, match="different values"):
        compare(labelled, 0, "x")


def test_bill_depth_rises_with_length_within_each_species():
    review = Review.of(load_example("penguins"))
    found = fit_by_label(review, "species", "bill_depth_mm", ["bill_length_mm"])
    assert [fit.label for fit in found.fits] == ["Adelie", "Gentoo", "Chinstrap"]
    assert all(fit.equation.slopes["bill_length_mm"] > 0 for fit in found.fits)
    assert "rises with bill_length_mm, although over all rows together it falls" in str(found)
    assert str(fit_by_label(review, "species", "bill_depth_mm")) == str(found)


def tips(names=("tip", "fare", "idle", "paid")):
    rng = np.random.default_rng(0)
    paid = rng.choice(["cash", "card or app", "voucher"], 600)
    fare, idle = rng.uniform(5, 50, (2, 600)).round(1)
    options = [0.0, 0.2 * fare + rng.normal(0, 0.3, 600)]
    tip = np.select([paid == "cash", paid == "card or app"], options, fare / 3 + 1).round(2)
    idle[::20] = np.nan
    return pd.DataFrame(dict(zip(names, (tip, fare, idle, paid), strict=True)))


def test_each_label_gets_just_the_terms_that_it_needs():
    found = fit_by_label(Review.of(tips()), "paid", "tip")
    assert {fit.label: (str(fit.equation), fit.equation.exact_to) for fit in found.fits} == {
        "cash": ("tip = 0", 0),
        "card or app": ("tip = 0.202*fare - 0.036", None),
        "voucher": ("tip = 1/3*fare + 1", 0.01),
    }
    assert str(found) == "Where paid is cash, tip is 0 on every row."


@pytest.mark.parametrize(
    "names",
    [
        ("tip", "fare", "idle", "paid"),
        ("a*b*c", 'x"; DROP', "<b>x</b>", "=1+1"),
        ("where to", "2", "2 + 1", "where it is"),
    ],
)
def test_the_text_can_be_added_to_the_review(names, monkeypatch):
    monkeypatch.setattr(by_label, "_MOST_ROWS", 300)
    review = Review.of(tips(names))
    found = fit_by_label(review, names[3], names[0])
    assert found.sampled
    for fit in found.fits:
        labels = review.with_typed(fit.text).outcome().labels
        assert np.array_equal(np.flatnonzero(labels == 0), fit.equation.rows)
        assert len(fit.equation.rows) > 0.98 * len(fit.rows) > 150


def test_labels_that_make_no_difference_are_said_not_to(labelled):
    assert "hardly better" in str(fit_by_label(labelled, "luck", "y", ["x"]))


@pytest.mark.parametrize(
    ("by", "column", "terms", "words"),
    [
        ("paid", "paid", None, "numbers are needed"),
        ("paid", "tip", ["tip"], "by itself"),
        ("paid", "tip", ["fair"], "no column 'fair'"),
        ("fare", "tip", None, "different values"),
    ],
)
def test_a_bad_question_gets_a_sentence(by, column, terms, words):
    with pytest.raises(InputError, match=words):
        fit_by_label(Review.of(tips()), by, column, terms)
