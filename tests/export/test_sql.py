import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import pytest
import sqlglot
from sqlglot import exp

from cplcore import InputError, Review
from cplcore.export import formulas, sql_columns
from cplcore.export.sql import DIALECTS, as_sql
from cplcore.review import Checker
from cplcore.review.file import dumps, loads
from cplcore.tables import FEATURE_MAPS, MissingCode, Recipe
from cplcore.tables.kinds import kind_of

REVIEWS = ["review", "awkward", "derived", "noisy", "planes", "twofold"]


def run(query, dialect, table):
    """The names and the rows of the query's result."""
    if dialect == "duckdb":
        connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        connection.register("my_table", table)
    else:
        connection = sqlite3.connect(":memory:")
        times = {name: "str" for name in table if kind_of(table[name]) == "time"}
        table.astype(times).to_sql("my_table", connection, index=False)
    with closing(connection):
        result = connection.execute(query)
        return [column[0] for column in result.description], result.fetchall()


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
@pytest.mark.parametrize("name", REVIEWS)
def test_the_query_gives_the_checkers_labels(request, name, dialect):
    review = request.getfixturevalue(name)
    table, outcome = review.reading.table, Checker.of(review.analysis).outcome(review.reading.table)
    names, rows = run(as_sql(review.analysis, dialect=dialect), dialect, table)
    assert set(outcome.groups) <= set(outcome.labels)
    assert [row[names.index("group")] for row in rows] == outcome.labels.tolist()


@pytest.fixture(scope="module")
def described(bills):
    """Columns that only describe: numbers with a missing code, and text that looks like more."""
    table = bills(200)
    table["shop"] = np.resize([1, 2, -999, 3, np.nan], 200)
    table["lot"] = np.resize(["1.50", "1.5", "2026-03-01", "-999", "12:30", "x", None], 200)
    recipe = Recipe.suggest(table).with_role("shop", "describe")
    recipe = recipe.adding(MissingCode(-999), MissingCode(1.5, ("lot",)))
    return Review.of(table, recipe).with_typed("total = fare + tip + 3.3")


def groups(analysis, dialect, table):
    """By the query, and by the checker."""
    names, rows = run(as_sql(analysis, dialect=dialect), dialect, table)
    labels = Checker.of(analysis).outcome(table).labels.tolist()
    assert set(labels) == {0, -1}
    return [row[names.index("group")] for row in rows], labels


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
@pytest.mark.parametrize(
    "condition",
    [
        *("shop = (gap)", "shop != (gap)", "shop != 1 or (gap)", "shop != -999", "shop = 2"),
        *("lot = 1.50", "lot = 2026-03-01", "lot != 12:30", "lot = -999", "lot = (gap)"),
    ],
)
def test_a_condition_goes_by_the_kind_that_was_saved(described, condition, dialect):
    analysis, _ = loads(dumps(described.conditioned(1, condition).analysis))
    by_query, by_checker = groups(analysis, dialect, described.reading.table)
    assert by_query == by_checker
    assert "guessed" not in as_sql(analysis)


def test_a_column_that_was_empty_may_hold_words(bills):
    review = Review.of(bills(200).assign(remark=np.nan))
    review = review.with_typed("total = fare + tip + 3.3 where remark = (gap)")
    table = bills(200).assign(remark=np.resize(["void", None], 200))
    by_query, by_checker = groups(review.analysis, "duckdb", table)
    assert by_query == by_checker


def test_without_saved_kinds_the_query_names_its_guesses_until_the_table_is_given(described):
    analysis = described.conditioned(1, "shop = 1 or (gap) and kind = city").analysis
    analysis = replace(analysis, source=replace(analysis.source, kinds={}))
    by_query, by_checker = groups(analysis, "duckdb", described.reading.table)
    assert by_query == by_checker
    assert "guessed: shop, kind." in as_sql(analysis)
    assert "guessed" not in as_sql(Review.reopened(analysis, described.reading).analysis)


@pytest.mark.parametrize("name", ["noisy", "planes", "twofold"])
def test_scores_decide_between_overlapping_groups(request, name):
    """Without this, the test above could pass on tolerances alone."""
    outcome = request.getfixturevalue(name).outcome()
    assert len(np.unique(outcome.labels[outcome.labelling.shared])) > 1


def test_the_result_is_the_table_and_its_group(review, awkward):
    table = review.reading.table
    assert run(as_sql(review.analysis), "duckdb", table)[0] == [*table, "group"]
    table = awkward.reading.table
    names, rows = run(as_sql(awkward.analysis), "duckdb", table)
    assert names == [*table.rename(columns={"group": "group_"}), "group"]
    assert rows[0][names.index("group_")] == table["group"].iloc[0]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_users_text_stays_in_one_statement(awkward, derived, dialect):
    for review in (awkward, derived):
        text = as_sql(review.analysis, dialect=dialect, table='sales.a"; `b')
        [query] = [s for s in sqlglot.parse(text, dialect) if not isinstance(s, exp.Semicolon)]
        assert ("sales", 'a"; `b') in {(t.db, t.name) for t in query.find_all(exp.Table)}
        read = {column.name for column in query.find_all(exp.Column) if column.table}
        assert read <= set(review.reading.table)


def test_an_absent_column_is_an_error_in_sqlite(review):
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run(as_sql(review.analysis, dialect="sqlite"), "sqlite", review.table.drop(columns="tip"))


@pytest.mark.parametrize("given", [{"dialect": "oracle"}, {"table": " "}, {"view": 9}])
def test_a_wrong_choice_is_refused(review, given):
    with pytest.raises(InputError):
        as_sql(review.analysis, **given)


def test_every_feature_map_can_be_written_out():
    assert sql_columns.FEATURES.keys() == formulas.FEATURES.keys() == FEATURE_MAPS.keys()
