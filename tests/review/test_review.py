"""Judging and editing equations, and what later searches leave of that."""

import numpy as np
import pandas as pd
import pytest

from cplcore import DependencyExtractor, InputError, KPlans, Review, load_example
from cplcore.review import Checker
from cplcore.tables import Feature, Filter, MissingCode, Recipe


def rule_with(review, constant):
    [rule] = (rule for rule in review.rules if rule.threshold == constant)
    return rule


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("three_planes", DependencyExtractor(random_state=0)),
        ("invoices", DependencyExtractor(lam=0.5, random_state=0)),
        ("three_lines", KPlans(3, trim=0.05, random_state=0)),
        ("three_planes", KPlans(3, random_state=0)),
    ],
)
def test_rules_label_the_rows_as_the_model_did(name, model):
    review = Review.of(load_example(name)).searched(model)
    assert [str(rule) for rule in review.rules] == [str(each) for each in model.dependencies_]
    assert np.array_equal(review.outcome().labels, model.labels_)


def test_misfits_are_ranked_with_their_nearest_rule_and_extreme_rows_stand_apart(review):
    outcome = review.outcome()
    assert sorted(outcome.ranked) == list(range(20))
    assert outcome.ranked[:3].tolist() == [15, 18, 17]
    worst, bill = outcome.rows.iloc[15], review.table.iloc[15]
    assert worst["equation"] == "total = fare + tip + 4.3"
    assert worst["expected"] == pytest.approx(bill["fare"] + bill["tip"] + 4.3)
    assert worst["expected"] + worst["residual"] == pytest.approx(bill["total"])
    assert np.flatnonzero(outcome.extreme).tolist() == [20]


@pytest.mark.parametrize("as_group", [False, True])
def test_an_exception_stays_on_the_list_until_it_is_accepted(review, as_group):
    for rule in review.rules:
        review = review.removed(rule.id) if rule.threshold == 5.25 else review
    if as_group:
        review = review.accepting(review.outcome().exceptions[0])
        review = review.judged(rule_with(review, 5.25).id, "open")
    [exception] = review.outcome().exceptions
    assert str(exception) == "15 rows, 1.95 over each, 29.25 in all"
    assert (exception.base.threshold, review.analysis.split().misfits) == (3.3, 20)
    accepted = review.accepting(exception)
    assert sorted(accepted.outcome().ranked) == list(range(15, 20))
    assert rule_with(accepted, 5.25).rows == 15


def test_scattered_misfits_make_no_exception(review, bills):
    for seed in range(5):
        table = bills(seed=seed).iloc[21:].copy()
        wrong = np.random.default_rng(seed).uniform(0.02, 5, 400).round(2)
        table.iloc[:400, -1] += wrong
        exceptions = Checker.of(review.analysis).outcome(table).main.exceptions
        assert not [each for each in exceptions if each.rule is None]


def test_a_rejected_rule_gives_up_its_rows_and_is_not_offered_again(review):
    rule = rule_with(review, 0.8)
    rejected = review.judged(rule.id, "rejected").searched(DependencyExtractor(random_state=1))
    assert rule_with(rejected, 0.8).verdict == "rejected"
    assert rejected.outcome().misfits.sum() == 20 + rule.rows
    assert [each.difference for each in rejected.outcome().exceptions] == [1.95]


def test_accepted_and_typed_equations_outlast_a_search_that_would_blur_them(review):
    rule = rule_with(review, 4.3)
    kept = review.judged(rule.id, "accepted").annotated(rule.id, "Rush", "Seen")
    kept = kept.with_typed("total = fare + tip + 0.8 where kind = suburb", rule.view)
    later = kept.searched(DependencyExtractor(tau1=0.3, random_state=1))
    assert len(later.analysis.runs) == 2
    for own in (each for each in kept.rules if each.touched):
        now = later.analysis.rule(own.id)
        assert (str(now), now.rows, now.name, now.note) == (str(own), own.rows, own.name, own.note)
    back = later.after(later.analysis.runs[0])
    assert rule_with(back, 3.3).rows == rule_with(review, 3.3).rows
    assert back.analysis.rule(rule.id).note == "Seen"


def test_accepting_moves_no_row_even_where_groups_overlap():
    review = Review.of(load_example("three_lines")).searched(DependencyExtractor(random_state=0))
    assert review.outcome().labelling.shared.any()
    again = review.judged(review.rules[-1].id, "accepted").after(review.analysis.runs[0])
    assert np.array_equal(again.outcome().labels, review.outcome().labels)


def test_a_condition_is_enforced_on_a_new_table(review, bills):
    rule = rule_with(review, 0.8)
    strict = review.conditioned(rule.id, "kind = suburb")
    assert strict.analysis.rule(rule.id).rows == rule.rows
    april = bills(seed=1)
    cheat = april.index[21:][april["kind"][21:] == "suburb"][0]
    april.loc[cheat, "kind"] = "city"
    row = Checker.of(strict.analysis).outcome(april).rows.loc[cheat]
    assert (row["group"], row["flag"], row["residual"]) == (-1, "wrong condition", 0)


def test_solving_for_another_column_moves_no_row(review):
    rule = rule_with(review, 3.3)
    solved = review.solved_for(rule.id, "tip")
    assert str(solved.analysis.rule(rule.id)) == "tip = total - fare - 3.3"
    assert np.array_equal(solved.outcome().labels, review.outcome().labels)


def test_a_dropped_term_lets_go_of_the_rows_that_need_it_and_a_forbidden_one_stays_out():
    rng = np.random.default_rng(0)
    fare, toll = rng.integers(20, 200, 600) / 2, rng.integers(1, 30, 600) * (np.arange(600) < 120)
    table = pd.DataFrame({"fare": fare, "toll": toll, "total": fare + toll + 3})
    review = Review.of(table).searched(DependencyExtractor(random_state=0))
    short = review.without_term(review.rules[0].id, "toll", forbid=True)
    assert (str(short.rules[0]), short.rules[0].rows) == ("total = fare + 3", 480)
    later = short.searched(DependencyExtractor(random_state=0))
    assert not any("toll" in rule.coef for rule in later.rules)


def test_merged_groups_keep_their_rows_and_their_notes(review):
    day, rush = rule_with(review, 3.3), rule_with(review, 4.3)
    named = review.annotated(day.id, "Day", "one").annotated(rush.id, "Rush", "two")
    merged = named.merged(day.view, [day.group, rush.group])
    whole = merged.analysis.rule(day.id)
    assert (whole.name, whole.note, whole.rows) == ("Day + Rush", "one\ntwo", day.rows + rush.rows)
    assert rule_with(merged, 0.8).rows == rule_with(review, 0.8).rows


def test_searching_the_misfits_or_a_group_adds_only_what_is_new(review, bills):
    rule = rule_with(review, 0.8)
    fewer = review.removed(rule.id)
    found = fewer.with_found(0, -1, fewer.search_within(0, -1))
    assert (rule_with(found, 0.8).view, rule_with(found, 0.8).rows) == (0, rule.rows)

    table = bills().assign(miles=lambda t: t["miles"].mask(t["kind"] == "suburb", t["fare"] / 2))
    inner = Review.reopened(review.analysis, Review.of(table).reading)
    found = inner.with_found(0, rule.group, inner.search_within(0, rule.group))
    [new] = found.rules[len(inner.rules) :]
    assert (set(new.coef), new.view) == ({"miles", "fare"}, 1)


def test_a_check_replays_codes_features_and_filters_but_keeps_every_row():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(1, 9, 300), "shop": rng.choice(["a", "b"], 300)})
    table["y"] = 3 * table["x"] ** 2 + 1
    steps = (MissingCode(-999), Feature("square", ("x",)), Filter.on("shop", "=", ("a",)))
    recipe = Recipe.suggest(table).adding(*steps)
    review = Review.of(table, recipe).with_typed("y = 3*x^2 + 1")
    review = review.prepared_as(recipe.without(steps[1]))  # the equation still needs it
    new = pd.DataFrame({"shop": list("aaab"), "y": [13, 14, -999, 0], "x": 2, "x^2": 0})
    checker = Checker.of(review.analysis)
    rows = checker.outcome(new).rows
    assert rows["flag"].tolist() == ["fits", "misfit", "gap", "not covered"]
    assert checker.tally(rows).share == 0.5
    assert not checker.tally(rows[2:]).passes(1.0)


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda r: r.judged(99, "accepted"), "no equation 99"),
        (lambda r: r.judged(1, "maybe"), "not 'maybe'"),
        (lambda r: r.without_term(1, "total"), "no column 'total'"),
        (lambda r: r.merged(0, [0]), "two or more"),
        (lambda r: r.annotated(1, note="x" * 9999), "at most"),
        (lambda r: r.typed("total = kind"), "holds text"),
        (lambda r: Checker.of(r.analysis).outcome(r.table.assign(tip="none")), "holds text"),
    ],
)
def test_a_refusal_names_its_cause(review, action, cause):
    with pytest.raises(InputError, match=cause):
        action(review)


def test_each_equation_typed_as_a_view_gets_a_new_one(review):
    for text in ("tip = 1", "tip = 2", "tip = 3"):
        review = review.with_typed(text)
    assert [rule.view for rule in review.rules[-3:]] == [1, 2, 3]


def test_solving_for_another_column_changes_no_exception_and_no_ranking(review):
    solved = review.solved_for(rule_with(review, 3.3).id, "tip")
    [exception] = solved.outcome().exceptions
    assert (exception.base.left, str(exception)) == (
        "tip",
        "15 rows, 1.95 under each, 29.25 in all",
    )
    assert np.array_equal(solved.outcome().ranked, review.outcome().ranked)


def test_the_tail_of_a_rounded_rule_is_not_cut_into_exceptions():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 900, 3000).round(2)
    off = rng.normal(0, 3, 3000) * (np.arange(3000) < 1500)
    table = pd.DataFrame({"x": x, "y": (4 * x + off).round()})
    table.loc[2980:, "y"] += 60
    [exception] = Review.of(table).with_typed("y = 4*x").outcome().exceptions
    total = (table["y"] - 4 * table["x"])[exception.rows].sum()
    assert (exception.difference, exception.total) == (60, round(total))
    assert set(exception.rows) <= set(range(2980, 3000))


def test_a_loosened_rule_leaves_the_others_alone_even_after_a_search(review):
    suburb, day, rush = (rule_with(review, constant) for constant in (0.8, 3.3, 4.3))
    merged = review.merged(0, [suburb.group, rush.group])
    for each in (merged, merged.searched(DependencyExtractor(random_state=1))):
        assert rule_with(each, 3.3).rows == day.rows
        assert each.analysis.rule(suburb.id).rows >= suburb.rows + rush.rows
        assert not each.outcome().labelling.shared.any()


def test_rows_that_no_condition_covers_are_no_misfits(review):
    typed = review.typed("total = fare + tip + 3.3 where hour(when) < 6")
    flags = typed.rows["flag"][review.table["when"].dt.hour >= 6]
    assert set(flags) == {"not covered"}


def test_a_table_that_is_mostly_gaps_does_not_pass(review, bills):
    checker, april = Checker.of(review.analysis), bills(seed=1)
    for gaps, passes in ((200, True), (1900, False)):
        april.loc[:gaps, "total"] = np.nan
        assert checker.tally(checker.outcome(april).rows).passes() == passes


def test_a_new_table_may_spell_a_name_otherwise_unless_that_is_ambiguous(review, bills):
    checker, april = Checker.of(review.analysis), bills(seed=1)
    shouted = april.rename(columns={"total": "TO_TAL", "tip": "Tip"})
    assert checker.outcome(shouted).rows.equals(checker.outcome(april).rows)
    with pytest.raises(InputError, match="no column 'tip'"):
        checker.outcome(shouted.assign(TIP=0))


RUSH = "total = fare + tip + 4.3 where kind = city and weekday(when) <= Fri and hour(when) = 16|17"


def test_an_exception_keeps_to_its_rules_condition_and_is_added_once(bills):
    table = bills()
    meets = Review.of(table).typed(RUSH).labels == 0
    odd = np.flatnonzero(meets)[:8]
    table.loc[odd, "total"] -= 1  # which is what most other rows pay
    review = Review.of(table).with_typed(RUSH)
    [exception] = (each for each in review.outcome().exceptions if each.difference == -1)
    assert exception.rows.tolist() == odd.tolist()
    accepted = review.accepting(exception).accepting(exception)
    assert len(accepted.rules) == 2
    assert accepted.analysis.split().misfits == review.analysis.split().misfits - 8
    assert not accepted.outcome().contradicting.any()


def test_an_exception_is_set_only_against_rules_that_apply_to_its_rows(review):
    strict = review.conditioned(rule_with(review, 3.3).id, "fare > 1e9")
    assert all(each.base.threshold != 3.3 for each in strict.outcome().exceptions)


def test_a_row_that_breaks_its_own_rule_is_listed_though_it_fits_another(review, bills):
    strict, april = review.conditioned(rule_with(review, 0.8).id, "kind = suburb"), bills(seed=1)
    row = april.index[21:][april["kind"][21:] == "suburb"][0]
    april.loc[row, "total"] += 2.5
    rows = Checker.of(strict.analysis).outcome(april).rows[21:]
    assert rows.index[rows["flag"] == "fits another"].tolist() == [row]
    assert rows["residual"][row] == 2.5


def test_a_gap_in_a_column_that_one_group_needs_leaves_a_row_unchecked():
    x = np.arange(40.0)
    table = pd.DataFrame({"x": x, "z": x**2, "y": np.where(x < 20, 2 * x + 1, x**2 + 5)})
    table.loc[[3, 30], "z"] = np.nan
    review = Review.of(table).with_typed("y = 2*x + 1").with_typed("y = z + 5", 0)
    assert review.outcome().rows["flag"][[3, 30]].tolist() == ["fits", "gap"]


def test_the_estimators_own_target_and_costs_count(review):
    model = DependencyExtractor(target="tip", feature_costs={"miles": 3}, random_state=0)
    found = Review.of(review.reading).searched(model)
    assert {rule.left for rule in found.rules} == {"tip"}
    assert (found.analysis.recipe.target, found.analysis.recipe.costs) == ("tip", {"miles": 3})


def test_a_rule_of_any_terms_can_be_refitted_solved_and_merged():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"qty": rng.integers(1, 9, 200), "price": rng.uniform(1, 50, 200).round(2)}
    )
    table["post"] = np.where(table.index < 20, 4.9, 0)
    table["due"] = (table["qty"] * table["price"] + table["post"]).round(2)
    review = Review.of(table).with_typed("due = qty*price + post")
    short = review.without_term(1, "post").rules[0]
    assert (str(short), short.rows, short.precision) == ("due = qty*price", 180, "exact")
    assert str(review.solved_for(1, "post").rules[0]) == "post = due - qty*price"
    with pytest.raises(InputError, match="cannot be solved for 'qty'"):
        review.solved_for(1, "qty")
    both = Review.of(table).with_typed("due = qty*price").with_typed("due = qty*price + 4.9", 0)
    assert both.merged(0, [0, 1]).rules[0].rows == 200
