"""What storing a table did to its last digits is no part of its equations."""

import numpy as np
import pandas as pd
import pytest

from cplcore import DependencyExtractor


def found(table, **settings):
    model = DependencyExtractor(random_state=0, **settings).fit(table)
    return [(str(each), len(each.rows), each.precision) for each in model.dependencies_]


def written(table, digits):
    return table.astype(float).map(lambda value: float(f"{value:.{digits}g}"))


@pytest.mark.parametrize("digits", [17, 15, 10, 7])
@pytest.mark.parametrize("decimals", [1, 9])
def test_a_sum_in_single_precision_is_one_exact_equation(rng, digits, decimals):
    parts = rng.lognormal(2, 0.8, (3000, 3)).round(decimals).astype(np.float32)
    table = pd.DataFrame(parts, columns=["a", "b", "other"])
    table = written(table.assign(total=table.a + table.b), digits)
    assert found(table) == [("total = a + b", 3000, "exact")]


@pytest.mark.parametrize("digits", [6, 8, 10])
def test_significant_digits_leave_plain_numbers(rng, digits):
    table = pd.DataFrame({"grams": rng.integers(2, 900, 400), "other": rng.normal(size=400)})
    table["share"] = table.grams / 7
    [(equation, rows, precision)] = found(written(table, digits))
    assert equation in {"grams = 7*share", "share = 1/7*grams"}
    assert (rows, precision) == (400, "exact")


def test_one_large_round_amount_does_not_blur_the_cents(rng):
    table = pd.DataFrame(rng.uniform(100, 4900, (500, 2)).round(2), columns=["net", "fee"])
    table.loc[0] = 10_000.5, 200
    table["total"] = (table.net + table.fee).round(2)
    table.loc[1:5, "total"] += 0.03
    assert found(table) == [("total = net + fee", 495, "exact")]


def test_halves_that_are_rounded_up_leave_no_constant(rng):
    tenths = 10 * rng.integers(10, 350, 5000) + rng.choice([0, 1, 4, 5, 8], 5000)
    table = pd.DataFrame({"minutes": tenths / 10, "charge": (17 * tenths + 5) // 10 / 100})
    assert found(table) == [("charge = 0.17*minutes", 5000, "exact to 0.01")]


@pytest.mark.parametrize("seed", range(6))
def test_a_term_whose_slope_is_nothing_is_not_shown(seed):
    rng = np.random.default_rng(seed)
    age, month = rng.integers(15, 50, 4000), rng.integers(1, 13, 4000)
    born = 88 - age - (rng.random(4000) < 0.9 * (month > 9))
    [(equation, *_)] = found(
        pd.DataFrame({"age": age, "month": month, "born": born}), terms="columns"
    )
    assert equation in {"born = 88 - age", "age = 88 - born"}


@pytest.mark.parametrize("size", [50, 3e6])
def test_a_cent_off_is_a_misfit_where_the_other_rows_add_up(rng, size):
    table = pd.DataFrame(rng.uniform(0.2, 1, (1500, 2)) * size, columns=["a", "b"]).round(2)
    table["total"] = (table.a + table.b + 0.01 * (table.index < 30)).round(2)
    assert found(table)[0] == ("total = a + b", 1470, "exact")


def test_a_total_of_parts_that_were_rounded_afterwards_may_be_a_cent_off(rng):
    table = pd.DataFrame(rng.uniform(10, 50, (1500, 2)), columns=["a", "b"])
    table["total"] = table.a + table.b
    assert found(table.round(2)) == [("total = a + b", 1500, "exact to 0.01")]


def test_large_amounts_that_lost_their_cents_do_not_hide_errors_in_small_ones(rng):
    table = pd.DataFrame(rng.lognormal(7, 1.5, (1500, 2)).round(2), columns=["a", "b"])
    wrong = table.index[table.a + table.b < 5000][:30]
    table["total"] = (table.a + table.b + 0.05 * table.index.isin(wrong)).round(2)
    labels = DependencyExtractor(random_state=0).fit_predict(written(table, 6))
    assert (labels[wrong] != 0).all()
