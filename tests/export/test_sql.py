import json
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from cplcore import InputError, Review
from cplcore.export.sql import DIALECTS, as_sql
from cplcore.kinds import kind_of
from cplcore.review import Checker
from cplcore.review.file import dumps, loads
from cplcore.tables import MissingCode, Recipe

REVIEWS = ["review", "awkward", "derived", "noisy", "planes", "twofold", "ledger", "filtered"]
ENGINES = ["duckdb", "sqlite", "postgres"]


@pytest.fixture
def run(request):
    def run_query(query, dialect, table):
        """The query's result, by column."""
        if dialect == "duckdb":
            connection = duckdb.connect(config={"autoinstall_known_extensions": False})
            connection.register("my_table", table)
        elif dialect == "sqlite":
            connection = sqlite3.connect(":memory:")
            times = {name: "str" for name in table if kind_of(table[name]) == "time"}
            table.astype(times).to_sql("my_table", connection, index=False)
        else:
            connection = request.getfixturevalue("postgres")(table)
        with closing(connection):
            result = connection.execute(query)
            names = [column[0] for column in result.description]
            return dict(zip(names, map(list, zip(*result.fetchall(), strict=True)), strict=True))

    return run_query


@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize("name", [*REVIEWS, "sprawling"])
def test_the_query_flags_the_rows_that_the_check_does(request, run, expected, name, dialect):
    review = request.getfixturevalue(name)
    wanted = expected(review)
    found = run(as_sql(review.analysis, dialect=dialect), dialect, review.reading.table)
    assert set(review.outcome().groups) <= set(wanted["group"])
    assert {name: found[name] for name in wanted} == wanted


def test_each_kind_of_term_is_put_to_the_test(ledger, expected):
    """Without rows that fit and rows that do not, the test above would show nothing."""
    for split in ledger.analysis.views:
        assert ledger.analysis.rules_in(split.number)[0].tier == "exact"
        assert 0 < split.misfits < 0.2 * split.checked
    assert None in expected(ledger)["misfit_1"]


@pytest.mark.parametrize("dialect", ENGINES)
def test_a_time_span_counts_a_change_of_the_clocks(run, dialect):
    start = pd.date_range("2026-03-28", periods=48, freq="h", tz="Europe/Berlin")
    table = pd.DataFrame({"start": start, "end": start + pd.Timedelta(hours=9), "shift": 9.0})
    analysis = Review.of(table).with_typed("shift = hours(end - start)").analysis
    query = as_sql(analysis, dialect=dialect)
    if dialect == "duckdb":
        query = f"SET TimeZone = 'Europe/Berlin'; {query}"
    assert set(run(query, dialect, table)["misfit"]) == {False}


@pytest.fixture(scope="module")
def described(bills):
    """Columns that only describe: numbers with a missing code, and text that looks like more."""
    table = bills(200)
    table["shop"] = np.resize([1, 2, -999, 3, np.nan], 200)
    table["lot"] = np.resize(["1.50", "1.5", "2026-03-01", "-999", "12:30", "x", None], 200)
    recipe = Recipe.suggest(table).with_role("shop", "describe")
    recipe = recipe.adding(MissingCode(-999), MissingCode(1.5, ("lot",)))
    return Review.of(table, recipe).with_typed("total = fare + tip + 3.3")


def groups(run, analysis, dialect, table):
    """By the query, and by the checker."""
    labels = Checker.of(analysis).outcome(table).labels.tolist()
    assert set(labels) == {0, -1}
    return run(as_sql(analysis, dialect=dialect), dialect, table)["group"], labels


@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize(
    "condition",
    [
        *("shop = (gap)", "shop != (gap)", "shop != 1 or (gap)", "shop != -999", "shop = 2"),
        *("lot = 1.50", "lot = 2026-03-01", "lot != 12:30", "lot = -999", "lot = (gap)"),
    ],
)
def test_a_condition_goes_by_the_kind_that_was_saved(run, described, condition, dialect):
    analysis, _ = loads(dumps(described.conditioned(1, condition).analysis))
    by_query, by_checker = groups(run, analysis, dialect, described.reading.table)
    assert by_query == by_checker
    assert "guessed" not in as_sql(analysis)


def test_a_column_that_was_empty_may_hold_words(run, bills):
    review = Review.of(bills(200).assign(remark=np.nan))
    review = review.with_typed("total = fare + tip + 3.3 where remark = (gap)")
    table = bills(200).assign(remark=np.resize(["void", None], 200))
    by_query, by_checker = groups(run, review.analysis, "duckdb", table)
    assert by_query == by_checker


def test_without_saved_kinds_the_query_names_its_guesses_until_the_table_is_given(run):
    content = (Path(__file__).parents[1] / "review" / "version-1.cpl").read_bytes()
    reading = loads(content)[1]
    analysis, _ = loads(json.dumps(json.loads(content) | {"table": None}).encode())
    by_query, by_checker = (
        run(as_sql(analysis), "duckdb", reading.table)["group"],
        Checker.of(analysis).outcome(reading.table).labels.tolist(),
    )
    assert by_query == by_checker
    assert "guessed: kind, when." in as_sql(analysis)
    assert "guessed" not in as_sql(Review.reopened(analysis, reading).analysis)


@pytest.mark.parametrize("name", ["noisy", "planes", "twofold"])
def test_scores_decide_between_overlapping_groups(request, name):
    """Without this, the test above could pass on tolerances alone."""
    outcome = request.getfixturevalue(name).outcome()
    assert len(np.unique(outcome.labels[outcome.labelling.shared])) > 1


def test_the_result_is_the_table_and_its_verdicts(run, review, awkward):
    table = review.reading.table
    assert [*run(as_sql(review.analysis), "duckdb", table)] == [*table, "group", "misfit"]
    table = awkward.reading.table
    found = run(as_sql(awkward.analysis), "duckdb", table)
    assert [*found] == [*table.rename(columns={"group": "group_"}), "group", "misfit"]
    assert found["group_"][0] == table["group"].iloc[0]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_users_text_stays_in_one_statement(awkward, derived, filtered, dialect):
    for review in (awkward, derived, filtered):
        text = as_sql(review.analysis, dialect=dialect, table='sales.a"; `b')
        [query] = [s for s in sqlglot.parse(text, dialect) if not isinstance(s, exp.Semicolon)]
        assert ("sales", 'a"; `b') in {(t.db, t.name) for t in query.find_all(exp.Table)}
        read = {column.name for column in query.find_all(exp.Column) if column.table}
        assert {name for name in read if not name.startswith("cpl")} <= set(review.reading.table)


def test_an_absent_column_is_an_error_in_sqlite(run, review):
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run(as_sql(review.analysis, dialect="sqlite"), "sqlite", review.table.drop(columns="tip"))


@pytest.mark.parametrize("given", [{"dialect": "oracle"}, {"table": " "}, {"view": 9}])
def test_a_wrong_choice_is_refused(review, given):
    with pytest.raises(InputError):
        as_sql(review.analysis, **given)
