"""A row's tolerance follows from how exactly its cells are written."""

import numpy as np
import pandas as pd
import pytest

from cplcore.rules.evaluator import Evaluator
from cplcore.rules.parser import parse_rule
from cplcore.rules.rounding import explaining, precision_of
from cplcore.rules.rule import Rule
from cplcore.rules.tolerance import Precision

A, B = np.random.default_rng(0).lognormal(3, 1.2, (2, 600))


def significant(values, digits):
    return np.array([float(f"{value:.{digits}g}") for value in values])


def rule_for(text, **columns):
    table = pd.DataFrame(columns)
    equation = parse_rule(text, table).equation
    found = explaining(equation, Evaluator(table), np.arange(len(table)))
    return Rule(equation, found.tolerance, exact_to=found.exact_to), table


def obeying(rule, table, **changed):
    return rule.obeyed(Evaluator(table.assign(**changed))).mean()


@pytest.mark.parametrize(
    ("values", "precision"),
    [
        (A.round(2), Precision(0.01)),
        (A.round(), Precision(1.0)),
        ((1e9 * A).round(2), Precision(0.01)),
        (np.append(A.round(1), [1.2345, np.nan, 0]), Precision(0.1)),
        (significant(A, 4), Precision(0.001, 4)),
        (A, Precision(digits=15)),
    ],
)
def test_a_column_shows_its_precision(values, precision):
    assert precision_of(values) == precision


def test_one_cent_on_a_billion_is_a_misfit():
    a, b = (1e9 + 1e6 * A).round(2), (1e9 + 1e6 * B).round(2)
    rule, table = rule_for("y = a + b", a=a, b=b, y=(a + b).round(2))
    assert (rule.precision, obeying(rule, table, y=table.y + 0.01)) == ("exact", 0)


def test_significant_digits_are_allowed_at_each_size():
    rule, table = rule_for(
        "lb = 2.20462*kg", kg=A.round(1), lb=significant(2.20462 * A.round(1), 4)
    )
    assert rule.precision == "exact to 4 digits"
    larger = 100 * table.kg
    assert obeying(rule, table, kg=larger, lb=significant(2.20462 * larger, 4)) == 1
    assert obeying(rule, table[table.lb > 1], lb=lambda t: t.lb * 1.002) == 0


def test_inputs_count_only_if_they_were_rounded_afterwards():
    before, table = rule_for(
        "y = a*b", a=A.round(2), b=B.round(2), y=(A.round(2) * B.round(2)).round(2)
    )
    assert [*before.tolerance.rounding] == ["y"]
    assert obeying(before, table, y=table.y + 0.02) == 0
    after, table = rule_for("y = a + b", a=A.round(1), b=B.round(1), y=(A + B).round(1))
    assert (after.precision, obeying(after, table, y=table.y + 0.3)) == ("exact to 0.1", 0)


def test_whole_counts_have_no_half_width():
    qty, price = A.round() + 1, B.round(2)
    table = pd.DataFrame({"qty": qty, "price": price, "y": (qty * price * 1.001).round(2)})
    equation = parse_rule("y = qty*price", table).equation
    assert explaining(equation, Evaluator(table), np.arange(600)) is None


@pytest.mark.parametrize("stored", [np.float32, lambda v: significant(v, 7)])
def test_what_storage_lost_is_exact(stored):
    a, b, y = (np.asarray(stored(v), dtype=float) for v in (A, B, np.log(A / B)))
    rule, table = rule_for("y = log(a/b)", a=a, b=b, y=y)
    assert (rule.precision, obeying(rule, table, y=y + 1e-4)) == ("exact", 0)


def test_a_left_side_in_logarithms_is_judged_in_its_own_units():
    rule, table = rule_for(
        "log(y) = 2*log(a)", a=A.round(1) + 1, y=((A.round(1) + 1) ** 2).round(1)
    )
    assert np.abs(rule.residuals(Evaluator(table))).max() == pytest.approx(0.05)
    assert obeying(rule, table, y=table.y + 0.2) == 0
