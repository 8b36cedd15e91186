"""Spreadsheets with several computed columns give the formulas that were typed into them."""

import numpy as np
import pandas as pd
import pytest

from cplcore import DependencyExtractor, load_example
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.parser import parse_rule
from cplcore.tables import Recipe


def equations(table, seed):
    found = DependencyExtractor(random_state=seed).fit(table).dependencies_
    return sorted(str(each.solved_for("net") if "net" in each.coef else each) for each in found)


@pytest.mark.parametrize("digits", [0, 1])
@pytest.mark.parametrize("seed", [0, 3])
def test_a_payroll_gives_its_rates_its_tax_bands_and_its_sums(seed, digits):
    rng = np.random.default_rng(seed)
    hours = rng.uniform(10, 60, 2000).round(digits)
    gross = (hours * rng.choice([15.5, 18, 22.75], 2000)).round(2)
    tax, pension = np.maximum(0.3 * gross - 80, 0.2 * gross).round(2), (0.05 * gross).round(2)
    columns = {"hours": hours, "gross": gross, "tax": tax, "pension": pension}
    table = pd.DataFrame(columns).assign(net=(gross - tax - pension).round(2))
    assert equations(table, seed) == [
        "gross = 15.5*hours",
        "gross = 18*hours",
        "gross = 22.75*hours",
        "net = gross - tax - pension",
        "pension = 0.05*gross",
        "tax = 0.2*gross + 0.1*max(gross - 800, 0)",
    ]


def test_a_rule_is_given_in_a_computed_column_where_that_is_shorter():
    rng = np.random.default_rng(0)
    a, b, c, d = rng.lognormal(4, 0.7, (4, 2000)).round(2)
    fee = ((a + b) * rng.choice([0.05, 0.12], 2000)).round(2)
    columns = {"a": a, "b": b, "c": c, "d": d, "ab": a + b, "cd": c + d, "fee": fee}
    table = pd.DataFrame(columns).round(2)
    table.loc[:9, "cd"] += 7  # mistyped
    assert equations(table, 0) == ["ab = a + b", "cd = c + d", "fee = 0.05*ab", "fee = 0.12*ab"]


def fit(table, **settings):
    return DependencyExtractor(random_state=0, **settings).fit(table)


def stated(table, **settings):
    return sorted(map(str, fit(table, **settings).dependencies_))


def money(rng, typical, rows=400):
    return (typical * rng.lognormal(0, 0.6, rows)).round(2)


@pytest.fixture
def sheet(rng):
    start = pd.Timestamp("2025-01-06") + pd.to_timedelta(rng.integers(0, 300, 400), "D")
    return pd.DataFrame(
        {
            "zone": rng.choice(["east", "north", "west"], 400),
            "shop": rng.choice(list("ABCDEFGHIJKL"), 400),
            "start": start,
            "end": start + pd.to_timedelta(rng.integers(1, 40, 400), "D"),
            "qty": rng.integers(1, 30, 400),
            "a": money(rng, 50),
            "b": money(rng, 60),
            "c": money(rng, 20),
            "cut": rng.choice([0, 0.05, 0.15], 400),
            "member": rng.integers(0, 2, 400),
        }
    )


@pytest.mark.parametrize(
    "formula",
    [
        "qty*a",
        "qty*a + c",
        "qty*a - qty*a*cut",
        "a*b + 0.5*a*c",
        "0.0002*a*b*c",
        "100*a/b",
        "100*a/(a + b)",
        "100*a/b - 100",
        "10000*a/b^2",
        "100*log(a)",
        "8.5*a^0.75",
        "100*log10(a)",
        "max(a - 40, 0)",
        "min(0.3*a, 20)",
        "max(a, b)",
        "abs(a - b)",
        "0.1*a + 0.15*max(a - 60, 0)",
        "min(max(0.8*a - 0.8*c, 0), 50)",
        "1.5*a + c*max(qty - 20, 0)",
        "a + 7.5*if(qty >= 10, 1, 0)",
        "2.5*ceil(0.1*a) + c",
        "a*by(zone, east: 0.07, north: 0.19, west: 0.21)",
        "qty*a*by(zone, east: 0.9, north: 1, west: 1.25)",
        "1.8*a + by(zone, east: 4, north: 9.5, west: 12)",
        "a*member",
        "200*c/(a + b)",
        "a*days(end - start)",
        "a - previous(a)",
        "100*a/previous(a) - 100",
        "a - previous(a per zone)",
        "sum(a per zone)",
        "10000*a/sum(a per zone)",
        "a - mean(a per shop)",
    ],
)
def test_a_formula_comes_back_as_it_was_written(sheet, formula):
    right = parse_rule(f"y = {formula}", sheet.assign(y=0.0)).equation.right
    sheet["y"] = Evaluator(sheet).numbers(right).round(2)
    [found] = fit(sheet).dependencies_
    assert (str(found), found.tier, len(found.rows)) == (f"y = {formula}", "exact", sheet.y.count())


@pytest.mark.parametrize("rows", [30, 100])
@pytest.mark.parametrize("ones", [0, 0.5])
def test_short_order_lists_give_the_product_and_just_the_wrong_lines(rng, rows, ones):
    qty = np.where(rng.random(rows) < ones, 1, rng.integers(1, 9, rows))
    table = pd.DataFrame({"qty": qty, "price": money(rng, 20, rows)})
    table["amount"] = (
        table.qty * table.price + np.resize([0.5, 3, -2, 10, 1], rows) * (table.index < 5)
    ).round(2)
    model = fit(table)
    assert list(map(str, model.dependencies_)) == ["amount = qty*price"]
    assert np.flatnonzero(model.labels_ < 0).tolist() == [0, 1, 2, 3, 4]


def test_a_step_at_a_month_is_no_error(sheet):
    model = fit(sheet.assign(y=(sheet.a + 5 * (sheet.start.dt.month >= 7)).round(2)))
    assert (model.labels_ >= 0).all()


def test_a_charge_for_each_started_unit_in_two_bands_is_solved_for_the_charge(rng):
    weight = rng.uniform(1, 200, 500).round(1)
    units = np.ceil(weight / 10)
    table = pd.DataFrame({"weight": weight, "charge": np.minimum(3 * units, 2 * units + 8)})
    [found] = fit(table).dependencies_
    assert (found.left, found.tier, len(found.rows)) == ("charge", "exact", 500)


def test_a_row_at_another_category_s_rate_breaks_the_rule(sheet):
    rates = sheet.zone.map({"east": 0.07, "north": 0.19, "west": 0.21})
    wrong = sheet.index[sheet.zone == "east"][:3]
    rates[wrong] = 0.19
    labels = fit(sheet.assign(tax=(sheet.a * rates).round(2))).labels_
    assert np.flatnonzero(labels < 0).tolist() == wrong.tolist()


@pytest.fixture
def statement(rng):
    pays = rng.random(300) < 0.7
    table = pd.DataFrame({"day": pd.date_range("2025-01-01", periods=300)})
    table["out"], table["into"] = money(rng, 60, 300), money(rng, 150, 300)
    table.loc[~pays, "out"], table.loc[pays, "into"] = np.nan, np.nan
    return table.assign(
        balance=(900 + (table.into.fillna(0) - table.out.fillna(0)).cumsum()).round(2)
    )


@pytest.mark.parametrize(
    ("order", "before"),
    [
        (np.arange(300), "previous(balance)"),
        (np.arange(300)[::-1], "next(balance)"),
        (np.random.default_rng(0).permutation(300), "previous(balance by day)"),
    ],
)
def test_a_running_balance_is_followed_in_any_order(statement, order, before):
    expected = f"balance = {before} + ifblank(into, 0) - ifblank(out, 0)"
    assert stated(statement.iloc[order]) == [expected]


def test_parts_that_are_mostly_blank_make_one_sum_on_every_row(rng):
    parts = pd.DataFrame(money(rng, 40, (400, 5)), columns=list("abcde"))
    parts[list("bcde")] = parts[list("bcde")].mask(rng.random((400, 4)) < 0.8)
    [found] = fit(parts.assign(total=parts.sum(axis=1).round(2))).dependencies_
    assert (found.left, len(found.columns), len(found.rows)) == ("total", 6, 400)


def test_a_rare_part_is_looked_for_among_the_misfits(rng):
    table = pd.DataFrame(money(rng, 500, (3000, 3)), columns=list("abc"))
    table["c"] *= rng.random(3000) < 0.005
    assert stated(table.assign(total=table.sum(axis=1).round(2))) == ["total = a + b + c"]


def test_a_full_set_of_dummies_adds_up_to_one(rng):
    [found] = fit(pd.get_dummies(rng.choice(list("abcd"), 200), dtype=int)).dependencies_
    assert (str(found), len(found.rows)) == ("d = 1 - a - b - c", 200)


def test_the_left_side_is_the_column_whose_rounding_shows(sheet):
    table = sheet[["a", "b"]]
    table.insert(0, "share", (sheet.a / sheet.b).round(4))
    assert stated(table) == stated(table.iloc[:, ::-1]) == ["share = a/b"]


def test_what_follows_from_other_formulas_is_not_listed(sheet):
    table = sheet[["a", "b"]].assign(
        la=np.log(sheet.a), lb=np.log(sheet.b), ratio=sheet.a / sheet.b
    )
    found = stated(table.assign(gap=table.la - table.lb))
    assert len(found) == 4
    assert {"la = log(a)", "lb = log(b)", "ratio = a/b"} < set(found)


def test_four_significant_digits_are_one_rule_with_no_misfit(rng):
    kg = rng.lognormal(3, 1.5, 500).round(2)
    table = pd.DataFrame({"kg": kg, "lb": [float(f"{2.20462 * each:.4g}") for each in kg]})
    [found] = fit(table).dependencies_
    assert (found.left, len(found.rows), found.precision) == ("lb", 500, "exact to 4 digits")


@pytest.mark.parametrize(("size", "off"), [(1e9, 0.1), (1e11, 0.05)])
def test_a_few_cents_on_huge_amounts_are_misfits(rng, size, off):
    table = pd.DataFrame(rng.uniform(0.2, 1, (500, 2)) * size, columns=["a", "b"]).round(2)
    table["total"] = (table.a + table.b + off * (table.index < 10)).round(2)
    assert np.flatnonzero(fit(table).labels_ < 0).tolist() == list(range(10))


def test_a_few_cents_on_huge_amounts_break_groups_too(rng):
    table = pd.DataFrame(rng.uniform(0.2, 1, (900, 2)) * 1e9, columns=["a", "b"]).round(2)
    rate = rng.choice([1, 2], 900)
    table["total"] = (table.a + rate * table.b + 0.03 * (table.index < 10)).round(2)
    assert np.flatnonzero(fit(table).labels_ < 0).tolist() == list(range(10))


def test_a_rate_raises_no_false_alarm_on_larger_amounts(rng):
    def month(typical):
        net = money(rng, typical)
        return pd.DataFrame({"net": net, "tax": (0.08875 * net).round(2)})

    model = fit(month(40))
    assert list(map(str, model.dependencies_)) == ["tax = 0.08875*net"]
    assert (model.predict(month(40_000)) == 0).all()


def test_two_ids_that_rise_together_are_no_equation(rng):
    ids = np.arange(500)
    assert stated(pd.DataFrame({"order": ids + 1001, "invoice": ids + 70_250})) == []


def test_a_smooth_curve_is_not_passed_off_as_a_formula(rng):
    x = rng.uniform(0.5, 3, 500).round(2)
    found = fit(pd.DataFrame({"x": x, "y": (40 * np.sin(x) * np.cosh(x)).round(1)})).dependencies_
    assert not [each for each in found if each.tier == "exact" and len(each.rows) > 250]


def test_the_law_of_gravity_comes_from_its_raw_columns():
    [found] = fit(load_example("gravity")).dependencies_
    slopes = {"log(mass_1)": 1, "log(mass_2)": 1, "log(distance)": -2}
    assert (found.left, found.slopes.to_dict()) == ("force", pytest.approx(slopes, abs=0.002))


def test_a_law_is_stated_once_in_logarithms_that_the_user_has_added():
    table = load_example("gravity")
    [found] = fit(Recipe.suggest(table, power_laws=True).apply(table).X).dependencies_
    assert (found.left, len(found.columns)) == ("log(force)", 4)


def test_plain_sums_leave_every_other_term_out(sheet):
    table = sheet.assign(amount=sheet.a * sheet.b, total=(sheet.a + sheet.c).round(2))
    assert stated(table) == ["amount = a*b", "total = a + c"]
    found = fit(table, terms="columns").dependencies_
    assert "total = a + c" in map(str, found)
    assert all(set(each.coef.index) <= set(table.columns) for each in found)


def test_the_sliders_act_on_a_formula_and_move_no_row(sheet):
    model = fit(sheet.assign(y=(sheet.qty * sheet.a + 0.1 * sheet.c).round(2)))
    [found] = model.with_terms(tau2=0.01).dependencies_
    assert (list(found.slopes.index), found.tier, len(found.rows)) == (["qty*a"], "close", 400)


def test_another_rule_among_a_formula_s_misfits_joins_its_view(rng):
    table = pd.DataFrame({"qty": rng.integers(1, 30, 2000), "price": money(rng, 30, 2000)})
    is_rush = rng.random(2000) < 0.04
    model = fit(table.assign(amount=(table.qty * table.price + 15 * is_rush).round(2)))
    assert list(map(str, model.dependencies_)) == ["amount = qty*price", "amount = qty*price + 15"]
    assert (model.labels_ == is_rush).all()
