"""The tolerance that a typed equation gets, and its place among the others."""

import numpy as np
import pandas as pd
import pytest

from cplcore import Review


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
    assert 1 < found.rules[0].reach < 2.5
    assert (found.labels[:800] == 0).mean() > 0.95
    assert review.typed("y = 150 - x").rules[0].rows == 0
    assert review.typed("2y = 4x + 2 within 1").rules[0].reach == pytest.approx(0.5)


def test_a_row_between_two_typed_rules_goes_to_the_nearer():
    x = np.arange(40.0)
    review = Review.of(pd.DataFrame({"x": x, "y": x + np.linspace(0.013, 0.99, 40)}))
    review = review.with_typed("y = x within 2").with_typed("y = x + 1 within 2", 0)
    assert review.outcome().labels.tolist() == [0] * 20 + [1] * 20
