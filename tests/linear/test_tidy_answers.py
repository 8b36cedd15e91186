"""Tables with the habits of real ones, whose owners would not want a longer list."""

import numpy as np
import pandas as pd
import pytest

from cplcore import DependencyExtractor
from cplcore.linear.dependency import parallel_rules


def fit(table, seed=0, **settings):
    return DependencyExtractor(random_state=seed, **settings).fit(table)


def equations(model):
    return [str(dependency) for dependency in model.dependencies_]


def test_a_rare_surcharge_keeps_the_term_that_its_rows_lack(bills):
    untipped = bills.index[(bills.tip == 0) & (bills.index > 9)][:40]
    bills.loc[untipped, "total"] = (bills.fare + bills.tolls + 0.5).round(2)
    model = fit(bills)
    for result in (model, model.with_terms(tau2=0.01)):
        assert equations(result)[3] == "total = fare + tip + tolls + 0.5"
        assert len(parallel_rules(result.dependencies_)) == 1


@pytest.mark.parametrize("seed", range(3))
def test_identities_that_share_columns_come_in_their_shortest_forms(rng, seed):
    a, b, off_a, off_b = rng.integers(1, 200, (4, 500)) / 100 + [[2], [2], [0], [0]]
    table = pd.DataFrame({"a": a, "b": b, "off_a": off_a, "off_b": off_b, "gap": a - b})
    table = table.assign(net_a=a - off_a, net_b=b - off_b, net_gap=a - off_a - b + off_b)
    found = fit(table.round(2), seed).dependencies_
    assert [(len(d.coef), len(d.rows), d.precision) for d in found] == [(3, 500, "exact")] * 4


def test_series_that_merely_grow_together_give_no_regression(rng):
    table = pd.DataFrame(rng.normal(1, 1, (200, 6)).cumsum(axis=0), columns=list("abcdef"))
    table = table.assign(quarter=np.arange(200), total=table.a + table.b)
    broad = [str(d) for d in fit(table).dependencies_ if len(d.rows) > 100 and len(d.coef) > 2]
    assert broad == ["total = a + b"]


def test_correlated_columns_give_no_pile_of_regressions(rng):
    values = rng.normal(size=(400, 1)) + rng.normal(0, 0.12, (400, 7))
    model = fit(values)
    told = set()
    for dependency in model.dependencies_:
        assert not set(dependency.coef.index) <= told
        told |= set(dependency.coef.index)
    assert 1 <= len(model.dependencies_) <= 4


def test_loose_relations_of_separate_columns_are_all_given(rng):
    x = rng.normal(size=(600, 2))
    found = fit(np.hstack([x, x + rng.normal(0, 0.15, x.shape)])).dependencies_
    assert {frozenset(d.coef.index) for d in found} == {
        frozenset({"x0", "x2"}),
        frozenset({"x1", "x3"}),
    }


@pytest.mark.parametrize("seed", range(4))
def test_a_mean_of_rounded_parts_has_equal_weights(seed):
    rng = np.random.default_rng(seed)
    parts = rng.normal(0, 0.3, (140, 1)) + rng.normal(0, 0.1, (140, 3))
    table = pd.DataFrame(parts, columns=list("abc")).assign(mean=parts.mean(axis=1)).round(2)
    with_mean = [text for text in equations(fit(table)) if "mean" in text]
    assert with_mean == ["mean = 1/3*a + 1/3*b + 1/3*c"]


def test_a_rule_takes_the_form_that_holds_where_an_identity_does_not(rng):
    parts = rng.gamma(2, 6, (3000, 2)).round(2)
    rest = 100 - parts.sum(axis=1) + rng.normal(0, 3, 3000) * (rng.random(3000) < 0.3)
    table = pd.DataFrame(parts, columns=["a", "b"]).assign(rest=rest.round(2))
    table["energy"] = (parts @ [4, 9] + rng.normal(0, 30, 3000) * (rng.random(3000) < 0.5)).round()
    assert sorted(equations(fit(table))) == ["energy = 4*a + 9*b", "rest = 100 - a - b"]


def test_the_near_misses_of_a_rule_are_no_group(rng):
    table = pd.DataFrame(rng.gamma(3, 5, (2000, 2)), columns=["a", "b"])
    table["total"] = table.a + table.b + rng.normal(0, 0.3, 2000) * (rng.random(2000) < 0.4)
    assert equations(fit(table)) == ["total = a + b"]


def test_a_calendar_and_a_rounded_column_make_no_comb_of_rules(rng):
    day = np.repeat(np.arange(364), 12)
    warmth = (day / 500 + rng.normal(0, 0.12, len(day))) // 0.02 * 0.02
    table = pd.DataFrame({"day": day, "weekday": day % 7, "warmth": warmth.round(2)})
    assert [d for d in fit(table).dependencies_ if d.exact_to is not None] == []


def test_a_dozen_evenly_spaced_fees_are_a_dozen_rules(rng):
    price, zone = rng.gamma(3, 40, 3000).round(2), rng.integers(1, 13, 3000)
    model = fit(pd.DataFrame({"price": price, "total": (price + 5 * zone).round(2)}))
    assert set(equations(model)) == {f"total = price + {5 * k}" for k in range(1, 13)}


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_kink_is_two_lines_whichever_column_the_search_explains(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 3000)
    table = pd.DataFrame({"x": x, "y": x + np.maximum(x - 5, 0) + rng.normal(0, 0.2, 3000)})
    slopes = sorted(d.solved_for("y").slopes["x"] for d in fit(table, seed).dependencies_)
    assert slopes == pytest.approx([1, 2], abs=0.1)


def test_a_panel_s_dates_are_not_joined_by_columns_that_follow_the_date(rng):
    date = np.repeat(np.arange(12), 30)
    level, rate, index = rng.uniform(3, 5, (3, 12)).round(4)[:, date]
    own = rng.normal(0, 1, len(date)).round(4)
    table = pd.DataFrame({"own": own, "price": own + level, "rate": rate, "index": index})
    found = fit(table).dependencies_
    assert [(sorted(each.coef.index), len(each.rows)) for each in found] == [
        (["own", "price"], 30)
    ] * 12


def test_a_fee_for_a_yes_or_no_column_is_a_term(rng):
    table = pd.DataFrame({"net": rng.gamma(3, 9, 500).round(2), "express": rng.integers(0, 2, 500)})
    model = fit(table.assign(total=(table.net + 4.95 * table.express).round(2)))
    assert equations(model) == ["total = net + 4.95*express"]


def test_whole_degrees_that_went_through_another_unit_give_no_rule_for_each_gap(rng):
    def converted(fahrenheit):
        return (((fahrenheit - 32) / 1.8).round(1) * 1.8 + 32).round(2)

    warm, knots = rng.integers(10, 100, 6000), rng.poisson(9, 6000)
    dew = warm - knots - rng.normal(5, 6, 6000).round()
    table = pd.DataFrame({"air": converted(warm), "dew": converted(dew), "wind": 1.15078 * knots})
    assert len(fit(table).dependencies_) <= 1


@pytest.mark.parametrize(("fare_step", "fee_step"), [(1.5, 2.5), (0.5, 1.0), (0.5, 0.5)])
def test_a_dozen_evenly_spaced_fees_are_rules_even_on_the_fare_s_grid(rng, fare_step, fee_step):
    fare, tip = fare_step * rng.integers(6, 120, 3000), rng.uniform(0, 9, 3000).round(2)
    total = fare + tip + 0.3 + fee_step * rng.integers(0, 12, 3000)
    found = fit(pd.DataFrame({"fare": fare, "tip": tip, "total": total.round(2)})).dependencies_
    assert sorted(each.threshold for each in found) == pytest.approx(0.3 + fee_step * np.arange(12))


def test_a_two_valued_amount_at_the_same_rate_stays_a_term(rng):
    table = pd.DataFrame({"base": rng.gamma(9, 400, 900).round(2)})
    table["bonus"] = rng.choice([100, 350], 900)
    model = fit(table.assign(tax=(0.0765 * (table.base + table.bonus)).round(2)))
    assert equations(model) == ["tax = 0.0765*base + 0.0765*bonus"]


def test_a_few_rows_that_share_a_change_do_not_give_a_baseline_a_slope(rng):
    week, start = np.tile([0, 1, 2, 3], 100), np.repeat(rng.uniform(20, 90, 100).round(1), 4)
    value = start + week * rng.normal(0, 30, 400).round(1)
    value[[1, 5, 9, 13]] = start[[1, 5, 9, 13]] + 7.3
    model = fit(pd.DataFrame({"week": week, "start": start, "value": value.round(1)}))
    assert sorted(model.dependencies_[0].coef.index) == ["start", "value"]


@pytest.mark.parametrize("seed", range(4))
def test_a_bare_calendar_tells_only_of_the_day_of_the_year(seed):
    days = pd.date_range("1969-01-01", "1988-12-31")
    parts = ("year", "month", "day", "day_of_year", "day_of_week")
    found = fit(pd.DataFrame({n: getattr(days, n) for n in parts}), seed).dependencies_
    assert len(found) <= 3
    assert all({*each.columns} == {"day_of_year", "month", "day"} for each in found)


@pytest.mark.parametrize("seed", range(6))
def test_a_group_s_two_equations_say_two_things(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((2000, 6))
    for rows, count in ((slice(900), 1), (slice(900, 1700), 2)):
        normals = np.linalg.qr(rng.standard_normal((6, count)))[0]
        x[rows] += (rng.normal(0.4, 0.01, (len(x[rows]), count)) - x[rows] @ normals) @ normals.T
    table = pd.DataFrame(x, columns=list("abcdef"))
    found = [each for each in fit(table, seed).dependencies_ if np.median(each.rows) > 900]
    weights = [each.coef.reindex(table.columns, fill_value=0) for each in found]
    assert np.linalg.matrix_rank(weights, tol=0.05) == len(found) == 2
