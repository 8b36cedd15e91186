"""Intervals cover the planted numbers, and weak equations are called weak."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.coverage import CASES, trials
from cplcore import DependencyExtractor, KPlans, Review
from cplcore.errors import InputError
from cplcore.progress import Cancelled
from cplcore.review.insight import trust
from cplcore.review.insight.trust import assess
from cplcore.tables import Recipe


def line(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    x, idle = rng.uniform(0, 10, (2, rows))
    return pd.DataFrame({"x": x, "idle": idle, "y": 2.137 * x + 5 + rng.normal(0, 0.5, rows)})


def typed(table, text):
    [found] = assess(Review.of(table).with_typed(text)).rules
    return found


@pytest.mark.parametrize(
    "name", ["One line", "Two parallel lines, 4 σ apart", "One line, neighbours correlated 0.9"]
)
def test_the_intervals_cover_the_planted_numbers(name, monkeypatch):
    monkeypatch.setattr(trust, "_RESAMPLES", 40)
    found = list(trials(CASES[name], 20))
    assert len(found) >= 18
    assert np.mean([covered for _, covered in found]) >= 0.85
    assert {result.block > 1 for result, _ in found} == {CASES[name].memory > 0}
    assert ("in blocks" in found[0][0].method) == (CASES[name].memory > 0)


def test_an_interval_is_as_wide_as_theory_says():
    table = line(2000)
    found = typed(table, "y = 2.137*x + 5 within 3")
    error = math.sqrt(math.pi / 2) * 0.5 / (table["x"].std() * math.sqrt(len(table)))
    slope = found.estimates[0]
    assert slope.high - slope.low == pytest.approx(2 * 1.96 * error, rel=0.3)
    assert found.error < found.held_out_error == pytest.approx(0.5 * 0.8, rel=0.1)
    assert found.seen["x"] == (table["x"].min(), table["x"].max())
    assert (found.doubts, slope.needed) == ([], 1)


def test_exact_rules_leave_no_doubt(review):
    found = assess(review, 0)
    assert "equations hold up" in str(found)
    for each in found.rules:
        assert (each.stability, each.held_out_error) == (1, 0)
        assert all(e.low == e.value == e.high for e in each.estimates)
    assert found.rules[0].estimates[-1].interval == "exactly 3.3"


def test_a_term_that_rests_on_one_row_or_none_is_doubted():
    table = line().round(1).assign(toll=0.0)
    table.loc[0, "toll"] = 4
    table["y"] = table["x"] + table["toll"]
    found = typed(table, "y = x + toll")
    assert found.estimates[1].needed == pytest.approx(1 - 1 / math.e, abs=0.1)
    assert found.doubts == ["The evidence that it needs toll is thin."]
    found = typed(table, "y = x + 3*toll")
    assert [each.interval for each in found.estimates] == [
        "exactly 1",
        "not determined",
        "exactly 0",
    ]


def test_an_idle_term_and_a_wrong_number_are_doubted():
    assert "needs idle is thin" in str(typed(line(), "y = 2.137*x + 0.001*idle + 5 within 3"))
    assert "another value for the coefficient of x" in str(typed(line(), "y = 2*x + 5.7 within 3"))


def test_groups_that_cut_one_line_in_two_are_doubted():
    review = Review.of(line()[["x", "y"]]).searched(KPlans(2, random_state=0))
    found = assess(review)
    assert str(found).startswith("2 of 2 equations are in doubt")
    assert all("may be another group's" in str(each) for each in found.rules)


def test_a_typed_rules_claim_on_shared_rows_is_not_taken_for_instability():
    table = line(600)
    table["y"] += 3 * (table.index % 2)
    review = Review.of(table).with_typed("y = 2.137*x + 5 within 3")
    review = review.with_typed("y = 2.137*x + 8 within 3", 0)
    assert review.outcome().labelling.shared.mean() > 0.4
    assert min(each.stability for each in assess(review).rules) > trust.STABLE


def test_solving_for_another_column_turns_the_interval_round():
    review = Review.of(line(), Recipe({"x": "use", "y": "explain"}))
    review = review.searched(DependencyExtractor(random_state=0))
    before = assess(review).rules[0].estimates[0]
    after = assess(review.solved_for(review.rules[0].id, "x")).rules[0].estimates[0]
    assert (after.low, after.high) == pytest.approx((1 / before.high, 1 / before.low), rel=2e-3)


def test_a_group_with_two_equations_gaps_and_an_empty_neighbour():
    table = line()
    table["z"] = 3 * table["idle"] + np.random.default_rng(1).normal(0, 0.1, len(table))
    table.loc[::7, "z"] = np.nan
    review = Review.of(table).with_typed("y = 2.137*x + 5 within 3")
    review = review.with_typed("z = 3*idle within 1", 0).with_typed("y = x + 999", 0)
    first, second, empty = review.rules
    review = review._with([first, replace(second, group=first.group), empty])
    found = assess(review).rules
    assert [each.doubts for each in found] == [[], [], ["No row obeys it."]]
    assert found[1].held_out_error == pytest.approx(0.08, rel=0.2)


def test_it_is_seeded_samples_large_tables_and_can_be_cancelled(monkeypatch):
    monkeypatch.setattr(trust, "_MOST_ROWS", 200)
    review = Review.of(line(1000)).with_typed("y = 2.137*x + 5 within 3")
    assert assess(review) == assess(review) != assess(review, random_state=1)
    assert "of the 1,000 rows" in assess(review).method
    with pytest.raises(Cancelled):
        assess(review, progress=lambda done, _: done < 0.1)
    with pytest.raises(InputError, match="No row obeys"):
        assess(review.judged(review.rules[0].id, "rejected"))


def test_a_small_group_keeps_its_tails_among_groups_with_conditions():
    table = line(340).assign(kind=np.repeat(["a", "b", "c"], [150, 120, 70])).round(1)
    table["y"] = (table["y"] + np.random.default_rng(1).normal(0, 6, 340)).round(1)
    review = Review.of(table)
    for place, kind in enumerate("abc"):
        review = review.with_typed(
            f"y = 2*x + 5 within 21 where kind = {kind}", 0 if place else None
        )
    own, slope = table[table["kind"] == "c"], assess(review).rules[2].estimates[0]
    error = 6 / (own["x"].std() * math.sqrt(len(own)))
    assert slope.high - slope.low > 2 * 1.96 * error


@pytest.mark.parametrize(("apart", "twins"), [(0, [(1,), (0,)]), (2.5, [(), ()])])
def test_a_split_of_noise_is_told_from_two_lines(apart, twins):
    table = line(150)[["x", "y"]]
    table["y"] += apart * (table.index % 2)
    found = assess(Review.of(table).searched(KPlans(2, random_state=0)))
    assert [each.twins for each in found.rules] == twins
