"""The score of a formula, and the choice among formulas, without any search."""

import numpy as np
import pandas as pd
import pytest

from cplcore.linear.columns import describe
from cplcore.linear.formulas.forms import refitted
from cplcore.linear.formulas.numbers import plainest
from cplcore.linear.formulas.score import is_believed, number_cost, score
from cplcore.linear.formulas.selection import Relation, independent, oriented
from cplcore.linear.formulas.settling import settled
from cplcore.linear.formulas.sheet import Sheet
from cplcore.linear.formulas.terms import Term
from cplcore.rules.expressions import Column
from cplcore.rules.parser import parse_rule

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the search turns them off


def sheet_of(table):
    every = np.ones(len(table), dtype=bool)
    return Sheet(table, describe(table, every, None, {}), every, np.random.default_rng(0))


def scored(text, table):
    formula, sheet = parse_rule(text, table).equation, sheet_of(table)
    found = score(formula, sheet)
    return found, is_believed(formula, found, 0, sheet)


def relations(table, *texts):
    sheet, pool = sheet_of(table), []
    for text in texts:
        formula = parse_rule(text, table).equation
        terms = [Term.of(term) for term in formula.right.terms]
        pool.append(
            Relation(settled(formula.left, refitted(formula.left, terms, sheet, None)), sheet)
        )
    return pool


def chosen(pool):
    return sorted(str(each.formula) for each in oriented(independent(pool)))


@pytest.fixture
def orders(rng):
    qty, price = rng.integers(1, 20, 500), rng.lognormal(3, 0.7, 500).round(2)
    table = pd.DataFrame({"qty": qty, "price": price, "post": rng.uniform(2, 9, 500).round(2)})
    table["net"] = (qty * price).round(2)
    table["tax"] = (0.19 * table.net).round(2)
    return table.assign(total=(table.post + table.net + table.tax).round(2))


def test_a_true_formula_gains_and_a_false_one_loses(orders):
    (true, believed), (false, _) = (scored(f"net = qty*{n}", orders) for n in ("price", "post"))
    assert (true.gain > 500 * np.log(1000), true.misfits, true.slack, believed) == (
        True,
        0,
        0,
        True,
    )
    assert false.gain < 0


def test_of_two_formulas_that_hold_the_shorter_gains_more(orders):
    short, long = (scored(f"tax = 0.19*{net}", orders)[0] for net in ("net", "qty*price"))
    assert short.saved == pytest.approx(long.saved)
    assert (short.gain > long.gain, short.length < long.length) == (True, True)


def test_each_misfit_lowers_the_gain_and_widens_no_tolerance(orders):
    gains = []
    for wrong in (0, 1, 10):
        table = orders.assign(net=(orders.net + 0.01 * (orders.index < wrong)).round(2))
        found, believed = scored("net = qty*price", table)
        assert (np.count_nonzero(~found.held), found.is_perfect, believed) == (wrong, True, True)
        gains.append(found.gain)
    assert gains == sorted(gains, reverse=True)


def test_inputs_are_allowed_their_rounding_only_where_the_rows_show_it(rng):
    parts = pd.DataFrame(rng.uniform(1, 50, (500, 3)), columns=list("abc"))
    before, after = parts.round(2), parts.assign(y=parts.sum(axis=1)).round(2)
    exact = scored("y = a + b + c", before.assign(y=before.sum(axis=1).round(2)))[0]
    rounded = scored("y = a + b + c", after)[0]
    assert exact.rung.width.max() < 1e-11
    assert rounded.held.all()
    assert rounded.rung.width == pytest.approx(0.02)


def test_noise_of_the_size_of_the_rounding_is_not_rounding(orders, rng):
    noisy = orders.assign(tax=(0.19 * orders.net + rng.normal(0, 0.01, 500)).round(2))
    assert not scored("tax = 0.19*net", noisy)[1]


def test_a_formula_must_hold_where_its_inputs_matter(orders):
    table = orders.assign(qty=np.where(orders.index < 20, 3, 1), net=orders.price)
    found, believed = scored("net = qty*price", table)
    assert (found.held.sum(), believed) == (480, False)


def test_repeated_rows_vouch_for_no_number():
    table = pd.DataFrame({"x": [1.5, 4.0] * 200, "y": [7.25, 16.0] * 200})
    found, believed = scored("y = 3.5*x + 2", table)
    assert (found.held.all(), believed) == (True, False)


def test_plain_numbers_are_cheap():
    costs = [number_cost(value) for value in (100, 0.5, 1 / 3, 0.19, 1 / 365, 0.08875, np.pi)]
    assert costs == sorted(set(costs))
    assert plainest(0.33341, 1e-3) == 1 / 3
    assert plainest(0.0027397, 1e-7) == 1 / 365
    assert plainest(0.062003, 1e-4) == 0.062


def test_the_shortest_set_is_kept_whatever_the_order_of_the_pool(orders):
    short = ["net = qty*price", "tax = 0.19*net", "total = post + net + tax"]
    pool = relations(orders, "total = post + 1.19*net", "tax = 0.19*qty*price", *short)
    assert chosen(pool) == chosen(pool[::-1]) == short


def test_a_longer_formula_stays_until_the_shorter_ones_imply_it(orders):
    pool = relations(orders, "tax = 0.19*qty*price", "net = qty*price")
    assert len(independent(pool)) == 2
    assert pool[0] not in independent([*pool, *relations(orders, "tax = 0.19*net")])


def test_a_part_that_is_rarely_there_pays_for_itself(orders):
    table = orders[["price", "net"]].assign(rare=orders.post * (orders.index < 4))
    table["sum"] = table.sum(axis=1).round(2)
    pool = relations(table, "sum = price + net", "sum = price + net + rare")
    assert chosen(pool) == ["sum = price + net + rare"]


@pytest.mark.parametrize("found", ["net = 1*tax", "tax = 1*net"])
def test_a_formula_is_solved_for_the_column_that_was_rounded_last(orders, found):
    [form] = oriented(relations(orders[["tax", "net"]], found))
    assert (form.left, str(form.formula)) == (Column("tax"), "tax = 0.19*net")
