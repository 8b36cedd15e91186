"""Who is in a group: the planted rule is found, and nothing is where there is none."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cplcore import Review, read_table
from cplcore.review.insight import describing
from cplcore.review.insight.describing import describe_groups
from cplcore.rules.expressions import all_of
from cplcore.rules.parser import parse_condition
from cplcore.tables import Feature, Recipe

TAXIS = Path(__file__).parents[2].parent / "shared" / "tables" / "taxis.csv"


def others(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "when": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.uniform(0, 730, rows), "D"),
            "shop": rng.choice([f"shop {k}" for k in range(40)], rows),
            "kind": rng.choice(["a", "b", None], rows),
            "weight": rng.lognormal(6, 1, rows).round(1),
            "store_id": rng.integers(100, 110, rows),
            "member": rng.random(rows) < 0.3,
            "x": rng.uniform(1, 50, rows).round(2),
        }
    )


def split_by(table, chosen, recipe=None):
    """Group 1 is the `chosen` rows."""
    table = table.assign(y=table["x"] + np.where(chosen, 7, 2))
    return Review.of(table, recipe).with_typed("y = x + 2").with_typed("y = x + 7", 0)


def test_the_surcharge_is_tied_to_weekday_late_afternoons(review):
    [rush] = (rule.group for rule in review.rules if rule.threshold == 4.3)
    found = describe_groups(review, 0)
    assert str(found[rush]) == "kind is city, when on weekdays, 16-20 h"
    assert found[rush].precision > 0.95  # some of the odd bills fall in those hours
    assert found[rush].coverage == 1
    assert found[rush].base_rate == pytest.approx(0.8 * 5 / 7 / 6, abs=0.02)
    assert "100% of the rows here" in found[rush].evidence
    assert found.keys() == {*review.outcome(0).groups, -1}
    assert (found[-1].conditions, str(found[-1])) == ((), "nothing found")


@pytest.mark.parametrize(
    ("words", "chosen"),
    [
        ("when 22-5 h", lambda t: (t.when.dt.hour >= 22) | (t.when.dt.hour < 5)),
        ("when outside 16-20 h", lambda t: ~t.when.dt.hour.between(16, 19)),
        ("when in Nov to Feb", lambda t: t.when.dt.month.isin([11, 12, 1, 2])),
        ("when from 2026-04-01", lambda t: t.when >= "2026-04-01"),
        ("member is True, when at weekends", lambda t: t.member & (t.when.dt.day_of_week > 4)),
        ("weight is at least 300 and under 500", lambda t: (t.weight >= 300) & (t.weight < 500)),
        ("shop is shop 12 or shop 3", lambda t: t.shop.isin(["shop 3", "shop 12"])),
        ("kind is missing", lambda t: t.kind.isna()),
        ("store_id is not 104", lambda t: t.store_id != 104),
    ],
)
def test_a_planted_rule_is_found_and_can_be_adopted(words, chosen):
    table = others()
    review = split_by(table, chosen(table))
    found = describe_groups(review, 0)[1]
    assert str(found) == words
    adopted = parse_condition(str(all_of(found.conditions)), review.table)
    assert np.array_equal(review.cells.holds(adopted), chosen(table))


@pytest.mark.parametrize(("rows", "copies"), [(12, 1), (150, 1), (3000, 1), (200, 10)])
def test_unrelated_groups_get_nothing(rows, copies):
    for seed in range(5):
        chosen = np.random.default_rng(100 + seed).random(rows) < 0.3
        again = np.arange(rows).repeat(copies)
        found = describe_groups(split_by(others(rows, seed).iloc[again], chosen[again]), 0)
        assert {str(each) for each in found.values()} == {"nothing found"}


def test_columns_that_would_give_the_answer_away_are_not_used():
    table = others().sort_values("x", ignore_index=True)
    chosen = table["x"] > 30
    table = table.assign(order_id=table.index, secret=chosen, code=[f"n{k}" for k in table.index])
    recipe = Recipe.suggest(table).with_role("secret", "ignore").adding(Feature("log", ("x",)))
    assert describe_groups(split_by(table, chosen, recipe), 0)[1].conditions == ()


def test_rows_that_fit_two_groups_teach_nothing():
    table = others()
    table["x"] *= table["member"]  # where x is 0, both rules hold
    table["y"] = table["x"] * np.where(table["kind"] == "a", 3, 2)
    review = Review.of(table).with_typed("y = 2*x").with_typed("y = 3*x", 0)
    found = describe_groups(review, 0)[1]
    assert str(found) == "kind is a"
    assert found.precision == pytest.approx(0.3, abs=0.05)  # but they count: they went to group 0


def test_a_sample_keeps_a_rare_group_and_its_true_rates(monkeypatch):
    monkeypatch.setattr(describing, "_MOST_ROWS", 2000)
    table = others(20_000)
    chosen = (table["shop"] == "shop 7") & (np.random.default_rng(1).random(len(table)) < 0.5)
    found = describe_groups(split_by(table, chosen), 0)[1]
    assert str(found) == "shop is shop 7"
    assert found.held_out < 1000
    assert found.base_rate == pytest.approx(chosen.mean(), rel=0.2)
    assert found.precision == pytest.approx(0.5, abs=0.2)


def test_empty_and_rejected_groups(review):
    edited = review.with_typed("total = fare + 1000", 0).judged(review.rules[0].id, "rejected")
    found = describe_groups(edited, 0)
    assert review.rules[0].group not in found
    assert found[max(found)].conditions == ()
    assert "kind is city" in str(found[-1])


@pytest.mark.skipif(not TAXIS.exists(), reason="the taxi bills are not part of the project")
def test_the_taxi_surcharges():
    review = Review.of(read_table(TAXIS))
    for group, extra in enumerate((3.3, 3.8, 4.3, 0.8, 1.3, 1.8)):
        review = review.with_typed(f"total = fare + tip + tolls + {extra}", 0 if group else None)
    found = describe_groups(review, 0)
    assert "pickup 20-6 h" in str(found[1])
    assert "pickup on weekdays, 16-20 h" in str(found[2])


def test_the_figures_count_rows_that_no_rule_covers():
    table = others()
    chosen = table["member"] & (table["x"] < 30)
    review = split_by(table, chosen).conditioned(1, "member = False")
    found = describe_groups(review, 0)[1]
    assert found.conditions
    met = review.cells.holds(found.condition)
    assert found.precision == pytest.approx(chosen[met].mean(), abs=0.06)


@pytest.mark.parametrize(("start", "end", "joint"), [(22, 5, "or"), (9, 17, "and")])
def test_a_run_of_hours_is_adopted_as_a_range(start, end, joint):
    table = others()
    chosen = (table["when"].dt.hour - start) % 24 < (end - start) % 24
    found = describe_groups(split_by(table, chosen), 0)[1]
    assert str(found.condition) == f"hour(when) >= {start} {joint} hour(when) < {end}"
