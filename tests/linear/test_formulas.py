"""Spreadsheets with several computed columns give the formulas that were typed into them."""

import numpy as np
import pandas as pd
import pytest

from cplcore import DependencyExtractor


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
        "tax = 0.2*gross",
        "tax = 0.3*gross - 80",
    ]


def test_a_rule_is_given_in_a_computed_column_where_that_is_shorter():
    rng = np.random.default_rng(0)
    a, b, c, d = rng.lognormal(4, 0.7, (4, 2000)).round(2)
    fee = ((a + b) * rng.choice([0.05, 0.12], 2000)).round(2)
    columns = {"a": a, "b": b, "c": c, "d": d, "ab": a + b, "cd": c + d, "fee": fee}
    table = pd.DataFrame(columns).round(2)
    table.loc[:9, "cd"] += 7  # mistyped
    assert equations(table, 0) == ["ab = a + b", "cd = c + d", "fee = 0.05*ab", "fee = 0.12*ab"]
