"""Typed equations and conditions are parsed, and never run."""

import numpy as np
import pandas as pd
import pytest

from cplcore import InputError, Review
from cplcore.review.conditions import Condition, parse_conditions, written
from cplcore.review.typed import parse_equation

NAMES = [
    "y",
    "a",
    "b",
    "a*b*c",
    "<b>x</b>",
    "=1+1",
    'x"; DROP',
    "net price",
    "net",
    "2024",
    "where to",
]
TABLE = pd.DataFrame(np.arange(33.0).reshape(3, 11), columns=NAMES).assign(
    kind=["Food and Drink", 'a "b"|c', None], day=pd.date_range("2026-03-06 17:00", periods=3)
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
    ],
)
def test_an_equation_is_read_as_a_person_means_it(text, coef, threshold):
    typed = parse_equation(text, TABLE)
    assert (typed.coef, typed.threshold) == (coef, threshold)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("y = __import__('os').getcwd()", "no column '__import__'"),
        ("y = a*b", "not linear"),
        ("y = 1/a", "not linear"),
        ("y = a^2", "A power is not linear"),
        ("y = a; b", "no meaning"),
        ("y = a/0", "divides by zero"),
        ("y = nett", "Did you mean 'net'"),
        ("y = 1,5*a", "decimal point"),
        ("y = 1e999", "too large"),
        ("y + a", "ends where '='"),
        ("y = a = b", "where the end"),
        ("y = y", "says nothing"),
        ("y = " + "(" * 200 + "a" + ")" * 200, "too many brackets"),
        ("y = a" + " + a" * 999, "at most"),
        ("y = a where kind = food", "No row has 'food'"),
        ("y = a where kind", "not a condition"),
        ("y = a where knd = x", "Did you mean 'kind'"),
        ("y = a where b >", "lacks a value"),
        ("y = a where b > many", "a value like 2.5"),
        ("y = a where weekday(day) = payday", "one of Mon"),
        ("y = a where hour(b) = 3", "dates are needed"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_equation(text, TABLE)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        (Condition("kind", "=", ("Food and Drink", "")), [0, 2]),
        (Condition("kind", "!=", ('a "b"|c',)), [0, 2]),
        (Condition("=1+1", ">=", ("16",)), [1, 2]),
        (Condition("day", "=", ("Sat", "Sun"), "weekday"), [1, 2]),
        (Condition("day", "<", ("18",), "hour"), [0, 1, 2]),
        (Condition("day", "=", ("Apr",), "month"), []),
    ],
)
def test_a_condition_picks_its_rows_and_reads_back(condition, rows):
    assert np.flatnonzero(condition.holds(TABLE)).tolist() == rows
    assert parse_conditions(written([condition] * 2), TABLE) == (condition,) * 2


def test_every_found_equation_can_be_typed_back(review):
    for rule in review.rules:
        assert review.typed(str(rule)).rules[0].rows == rule.rows


def test_a_noisy_equation_gets_the_width_of_its_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 2000)
    y = np.where(
        np.arange(2000) < 800, 2 * x + 1 + rng.normal(0, 0.5, 2000), rng.uniform(0, 200, 2000)
    )
    review = Review.of(pd.DataFrame({"x": x, "y": y}))
    found = review.typed("y = 2x + 1")
    assert 1 < found.rules[0].tolerance < 2.5
    assert (found.labels[:800] == 0).mean() > 0.95
    assert review.typed("y = 150 - x").rules[0].rows == 0
    assert review.typed("2y = 4x + 2 within 1").rules[0].tolerance == pytest.approx(0.5)


def test_a_column_may_have_the_name_of_a_keyword():
    table = pd.DataFrame({"within": [1, 2], "where": [3, 4]})
    typed = parse_equation("within = 2*where within 0.5 where where > 3", table)
    assert (typed.coef, typed.within) == ({"within": 1, "where": -2}, 0.5)
    assert typed.conditions == (Condition("where", ">", ("3",)),)


def test_a_row_between_two_typed_rules_goes_to_the_nearer():
    x = np.arange(40.0)
    review = Review.of(pd.DataFrame({"x": x, "y": x + np.linspace(0.013, 0.99, 40)}))
    review = review.with_typed("y = x within 2").with_typed("y = x + 1 within 2", 0)
    assert review.outcome().labels.tolist() == [0] * 20 + [1] * 20
