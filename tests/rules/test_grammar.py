"""Typed equations and conditions are parsed, never run, and what is written reads back."""

import msgspec
import numpy as np
import pandas as pd
import pytest

from cplcore import InputError
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Comparison, all_of
from cplcore.rules.parser import parse_condition, parse_filter, parse_rule
from cplcore.rules.rule import Rule
from cplcore.rules.tolerance import Tolerance

NAMES = ["y", "a", "b", "a*b*c", "<b>x</b>", "=1+1", 'x"; DROP', "net price", "net", "2024"]
TABLE = pd.DataFrame(np.arange(33.0).reshape(3, 11), columns=[*NAMES, "where to"]).assign(
    kind=["Food and Drink", 'a "b"|c', None],
    zone=["N", "S", "N"],
    day=pd.date_range("2026-03-06 17:00", periods=3),
    end=pd.date_range("2026-03-07 05:00", periods=3, freq="2D"),
)


@pytest.mark.parametrize(
    ("text", "coef", "threshold"),
    [
        ("y = a + b + 3.3", {"y": 1, "a": -1, "b": -1}, 3.3),
        ("2y - 4 = 3(a − b/2) ", {"y": 1, "a": -1.5, "b": 0.75}, 2),
        ("y = 1/4*a - -1e2", {"y": 1, "a": -0.25}, 100),
        ("y + a = a + 7", {"y": 1}, 7),
        ("5 = y", {"y": 1}, 5),
        ("net price = net + 2024", {"net price": 1, "net": -1}, 2024),
        ('y = 2*"2024" + where to', {"y": 1, "2024": -2, "where to": -1}, 0),
        (
            '=1+1 = a*b*c + <b>x</b> + x"; DROP',
            dict(zip(NAMES[3:7], [-1, -1, 1, -1], strict=True)),
            0,
        ),
        ("Y = 2*A * 3*b", {"y": 1, "a*b": -6}, 0),
        ("max(a, b) = y", {"y": 1, "max(a, b)": -1}, 0),
        ("LN(y) = 0.75 log(a) + 2", {"log(y)": 1, "log(a)": -0.75}, 2),
        ("y = -a^2", {"y": 1, "a^2": 1}, 0),
    ],
)
def test_an_equation_is_read_as_a_person_means_it(text, coef, threshold):
    rule = Rule(parse_rule(text, TABLE).equation, Tolerance())
    assert (rule.coef, rule.threshold) == (coef, threshold)


@pytest.mark.parametrize(
    ("right", "values"),
    [
        ("a*b + 1", [3, 157, 553]),
        ("100*(b - a)/b", [50, 100 / 13, 100 / 24]),
        ("net price/a^2", [7, 18 / 144, 29 / 529]),
        ("2/(a - 1)", [np.nan, 2 / 11, 2 / 22]),
        ("log(a - 12)", [np.nan, np.nan, np.log(11)]),
        ("8.5*a^(2/3)", 8.5 * np.array([1, 12, 23]) ** (2 / 3)),
        ("sqrt(b - 2) - abs(1 - a)", [0, 11**0.5 - 11, 22**0.5 - 22]),
        ("max(a - 10, 0) + min(0.5*b, 7)", [1, 8.5, 20]),
        ("ceil(a/b) + floor(0.1*b) + round(0.125*a, 2)", [1.13, 3.5, 5.88]),
        ("a*by(zone, N: 0.5, S: -1)", [0.5, -12, 11.5]),
        ('by(kind, "Food and Drink": 1, (gap): 3)', [1, np.nan, 3]),
        ("by(weekday(day), Fri: 5, Sat: 6)", [5, 6, np.nan]),
        ("3*if(zone = N and a > 5, 1, 0)", [0, 0, 3]),
        ("previous(y) + a", [np.nan, 12, 34]),
        ("ifblank(next(a), 0)", [12, 23, 0]),
        ("previous(a per zone)", [np.nan, np.nan, 1]),
        ("next(a by zone)", [23, np.nan, 12]),
        ("a/sum(a per zone) + mean(b)", [13 + 1 / 24, 14, 13 + 23 / 24]),
        ("days(end - day) + hour(end)", [5.5, 6.5, 7.5]),
        ('2*"a*b*c"*"2024"', [54, 560, 1550]),
    ],
)
def test_every_kind_of_term_has_its_value_and_reads_back(right, values):
    equation = parse_rule(f"y = {right}", TABLE).equation
    np.testing.assert_allclose(Evaluator(TABLE).numbers(equation.computed), values)
    assert str(equation) == f"y = {right}"
    rule = Rule(equation, Tolerance(rounding={}))
    assert msgspec.json.decode(msgspec.json.encode(rule), type=Rule) == rule


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("y = __import__('os').getcwd()", "no column '__import__'"),
        ("y = a; b", "has ';' where the end"),
        ("y = a/0", "divides by zero"),
        ("y = log(0)", "divides by zero"),
        ("y = nett", "Did you mean 'net'"),
        ("y = 1,5*a", "decimal point"),
        ("y = 1e999", "too large"),
        ("y + a", "ends where '='"),
        ("y = a = b", "where the end"),
        ("y = y", "says nothing"),
        ("a*b = net*y", "one column on the left"),
        ("y = kind", "holds text"),
        ("y = days(a - b)", "dates are needed"),
        ("y = log(a, b)", "takes one value"),
        ("y = previous(sum(a))", "twice over"),
        ("y = by(zone, N: 1, N: 2)", "twice"),
        ("y = by(zone, W: 1)", "No row has 'W'"),
        ("y = by(zone, N: a)", "where a number"),
        ("y = " + "(" * 200 + "a" + ")" * 200, "too many brackets"),
        ("y = a where " + "(" * 200 + "a > 1" + ")" * 200, "too many brackets"),
        ("y = a" + "*a" * 99, "at most"),
        ("y = a" + " + a" * 9999, "at most"),
        ("y = a where kind = food", "No row has 'food'"),
        ("y = a where kind", "not a condition"),
        ("y = a where knd = x", "Did you mean 'kind'"),
        ("y = a where b >", "lacks a value"),
        ("y = a where b > many", "a value like 2.5"),
        ("y = a where zone > N", "numbers or dates"),
        ("y = a where (b > 1", r"ends where '\)'"),
        ("y = a where weekday(day) = payday", "one of Mon"),
        ("y = a where hour(b) = 3", "dates are needed"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_rule(text, TABLE)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("kind = Food and Drink or (gap)", [0, 2]),
        ("kind = Food and Drink and a < 5", [0]),
        ('kind != "a ""b""|c"', [0, 2]),
        ("=1+1 >= 16", [1, 2]),
        ("weekday(day) = saturday or Sun", [1, 2]),
        ("weekday(day) <= Fri", [0]),
        ("month(day) = Apr", []),
        ("hour(end) >= 20 or hour(end) < 6", [0, 1, 2]),
        ("zone = S or a > 20", [1, 2]),
        ("ZONE = s OR A > 20 AND HOUR(day) <> 17", [1]),
        ("(zone = S or a > 20) and b != 13", [2]),
        ("((a + b)/2) > 12 and (zone = N | S)", [1, 2]),
        ("a = 1 or 23", [0, 2]),
        ("2*a > b", [1, 2]),
        ("end > day and day <= 2026-03-07", [0, 1]),
        ("day > 2026-03-07 16:59", [1, 2]),
    ],
)
def test_a_condition_picks_its_rows_and_reads_back(text, rows):
    condition = parse_condition(text, TABLE)
    assert np.flatnonzero(Evaluator(TABLE).holds(condition)).tolist() == rows
    assert parse_condition(str(condition), TABLE) == condition


def test_a_filter_needs_no_table():
    assert parse_filter("net-price>=5 and hour(at)<6 and color=green|") == all_of(
        [
            Comparison.of("net-price", ">=", [5]),
            Comparison.of("at", "<", [6], "hour"),
            Comparison.of("color", "=", ["green", ""]),
        ]
    )


def test_a_column_may_have_the_name_of_a_keyword_or_a_function():
    table = pd.DataFrame({"within": [1, 2], "where": [3, 4], "max": [5, 6]})
    typed = parse_rule("within = 2*where + max(max, 0) within 0.5 where where > 3", table)
    assert (typed.equation.columns, typed.within) == (["within", "where", "max"], 0.5)
    assert typed.where == Comparison.of("where", ">", [3])
    assert parse_rule(str(typed.equation), table).equation == typed.equation


@pytest.mark.parametrize(
    ("text", "column", "value"),
    [
        ("y = a*b + 1", "b", 10 / 12),
        ("log(y) = 2*log(a)", "a", 11**0.5),
        ("y = a/b^2", "b", 1.0445),
    ],
)
def test_a_column_can_be_isolated(text, column, value):
    alone = parse_rule(text, TABLE).equation.isolated(column)
    assert Evaluator(TABLE).numbers(alone)[1] == pytest.approx(value, 1e-4)


@pytest.mark.parametrize("text", ["y = a*b + b", "y = max(b, 3)", "y = a"])
def test_a_column_that_cannot_be_isolated_is_not(text):
    assert parse_rule(text, TABLE).equation.isolated("b") is None
