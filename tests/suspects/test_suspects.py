"""Which cell is named, given the rules, and what is done with the answer."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cplcore import DependencyExtractor, InputError, Review
from cplcore.export import suspects as exported
from cplcore.review.file import dumps, loads
from cplcore.suspects import SURE
from cplcore.tables import Filter

RULES = [
    "net = qty*price",
    "tax = net*by(land, DE: 0.19, FR: 0.2, CH: 0.077)",
    "gross = net + tax",
    "balance = previous(balance) + gross",
    "growth = 100*(price - before)/before",
]


def orders(rows=300):
    rng = np.random.default_rng(0)
    t = pd.DataFrame(
        {"land": rng.choice(["DE", "FR", "CH"], rows), "qty": rng.integers(2, 9, rows)}
    )
    t["price"], t["before"] = rng.uniform(10, 90, (2, rows)).round(2)
    t.loc[5, "price"], t.loc[6, "land"] = 16.9, "DE"
    t["net"] = (t.qty * t.price).round(2)
    t["tax"] = (t.net * t.land.map({"DE": 0.19, "FR": 0.2, "CH": 0.077})).round(2)
    t["gross"] = (t.net + t.tax).round(2)
    t["balance"] = t.gross.cumsum().round(2)
    t["growth"] = (100 * (t.price - t.before) / t.before).round(2)
    return t


def reviewed(table, rules=RULES):
    review = Review.of(table)
    for text in rules:
        review = review.with_typed(text)
    return review


def with_cell(row, column, change):
    table = orders()
    table.loc[row, column] = change(table.loc[row, column])
    return table


def test_a_clean_table_has_no_suspect():
    assert reviewed(orders()).suspects.empty


@pytest.mark.parametrize(
    ("row", "column", "change", "reason"),
    [
        (5, "price", lambda value: 1.69, "decimal point"),
        (5, "price", lambda value: 61.9, "swapped"),
        (9, "tax", lambda value: -value, "sign"),
        (9, "net", lambda value: value + 137.43, "Three formulas"),
        (9, "before", lambda value: value * 10, "decimal point"),
        (40, "balance", lambda value: value + 100, "digit"),
        (6, "land", lambda value: "CH", ""),
    ],
)
def test_one_wrong_cell_is_one_entry_with_its_value(row, column, change, reason):
    found = reviewed(with_cell(row, column, change)).suspects
    assert found[["row", "column", "expected"]].to_numpy().tolist() == [
        [row, column, orders().loc[row, column]]
    ]
    assert reason in found["reason"].iat[0]


def test_a_wrong_part_is_one_entry_though_it_breaks_every_share_of_its_total():
    table = orders(120).assign(team=np.arange(120) // 6).eval("double = 2*net")
    table["share"] = (100 * table.net / table.groupby("team").net.transform("sum")).round(2)
    right, table.loc[8, "net"] = table.loc[8, "net"], table.loc[8, "net"] * 10
    found = reviewed(table, ["share = 100*net/sum(net per team)"]).suspects
    assert (found["row"].tolist(), found["expected"].tolist()) == ([8], [pytest.approx(right)])


def test_where_the_rules_cannot_tell_the_candidates_are_listed():
    table = pd.DataFrame(np.random.default_rng(0).integers(100, 999, (200, 2)), columns=["a", "b"])
    table.loc[3] = [512, 434]
    table["c"] = table.a + table.b + (table.index == 3)
    found = reviewed(table, ["c = a + b"]).suspects
    assert dict(zip(found["column"], found["expected"], strict=True)) == {
        "a": 513,
        "b": 435,
        "c": 946,
    }
    assert (exported.count(found), found["chance"].max() < SURE) == (1, True)
    assert found["reason"].str.contains("cannot tell").all()


def test_rows_that_are_off_by_one_amount_are_no_clear_repair():
    table = with_cell(9, "gross", lambda value: -value)
    table.loc[20:23, "gross"] += 7
    found = reviewed(table, RULES[:3]).suspects.drop_duplicates("entry")
    assert (found["chance"] >= SURE).tolist() == [True, False, False, False, False]
    assert found["reason"].iat[1].startswith("3 other rows are off by the same amount")


def test_an_estimator_names_the_cell_with_the_rules_that_it_found():
    table = with_cell(5, "price", lambda value: 1.69)
    found = DependencyExtractor(random_state=0).fit(table).suspects(table)
    assert found[["row", "column", "expected"]].to_numpy().tolist() == [[5, "price", 16.9]]


def test_a_filter_does_not_move_the_rows():
    review = reviewed(with_cell(6, "gross", lambda value: -value), RULES[:3])
    review = review.prepared_as(review.analysis.recipe.adding(Filter.parse("land=DE")))
    assert review.suspects["row"].tolist() == [6]


def test_repairs_are_saved_and_reach_the_workbooks_and_never_the_table():
    table = with_cell(5, "price", lambda value: 1690)
    table.loc[9, "tax"] *= -1
    review = reviewed(table)
    assert review.suspects["column"].tolist() == ["price", "tax"]
    marked = openpyxl.load_workbook(io.BytesIO(exported.marked_workbook(review)))["Rows"]
    notes = {cell.value: cell.comment.text for row in marked for cell in row if cell.comment}
    assert list(notes) == [1690, table.loc[9, "tax"]]
    assert notes[1690].startswith("Expected 16.9.")

    review = review.repaired([(5, "price", "16.9"), (9, "tax", None)])
    review = Review.reopened(loads(dumps(review.analysis))[0], review.reading)
    assert review.undecided(review.suspects).empty
    assert review.reading.table.loc[5, "price"] == 1690
    content = io.BytesIO(exported.corrected_workbook(review))
    rows, log = pd.read_excel(content, sheet_name=None, engine="openpyxl").values()
    assert (rows.loc[5, "price"], rows.loc[9, "tax"]) == (16.9, table.loc[9, "tax"])
    assert log["decision"].tolist() == ["changed", "left as it is"]
    with pytest.raises(InputError, match="holds numbers"):
        review.repaired([(5, "price", "a lot")])
