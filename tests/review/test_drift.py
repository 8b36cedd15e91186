"""A planted drift is told, and chance is not taken for one."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from cplcore import Review
from cplcore.errors import InputError
from cplcore.kinds import TIME_OF_DAY
from cplcore.review.insight import drift as drifting
from cplcore.review.insight.drift import Axis, axes, drift


def two_lines(seed=0, rows=1200, shift=0.0, wild=0.02, memory=0.0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, rows)
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(0, 0.3, rows))
    y = x + 20 * (rng.random(rows) < 0.3) + noise + shift + 50 * (rng.random(rows) < wild)
    when = pd.date_range("2025-01-01", periods=rows, freq="7h", tz="Europe/Warsaw")
    shop = rng.choice([*(f"shop {k}" for k in range(30)), None], rows)
    table = pd.DataFrame({"x": x, "y": y, "when": when, "time": when.time, "shop": shop})
    table["time"] = table["time"].astype(TIME_OF_DAY)
    return Review.of(table).with_typed("y = x within 3").with_typed("y = x + 20 within 3", 0)


@pytest.mark.parametrize("memory", [0.0, 0.7])
def test_chance_is_not_called_drift(memory):
    reviews = [two_lines(seed, memory=memory) for seed in range(10)]
    assert sum(bool(drift(review).findings) for review in reviews) <= 1


def test_every_axis_on_offer_can_be_followed():
    review = two_lines()
    assert axes(review)[:3] == [Axis(), Axis("when"), Axis("when", "hour")]
    for axis in axes(review):
        found = drift(review, 0, *axis)
        assert found.counts.sum().sum() == review.table[axis.column or "x"].count()
        assert np.allclose(found.shares.sum(axis=1), 1)
        assert bool(found.findings) == (axis.column == "y")


def test_a_creeping_residual_is_found():
    found = drift(two_lines(shift=np.linspace(0, 0.6, 1200)), 0, "when")
    assert "With when, the median residual of y (constant 0) goes from" in str(found)
    medians = found.residuals[0][1]["median"]
    assert medians.iloc[-1] - medians.iloc[0] == pytest.approx(0.55, abs=0.15)
    assert found.ticks[0] == "2025-01-01"


def test_a_burst_of_misfits_comes_first():
    found = drift(two_lines(wild=np.where(np.arange(1200) >= 1100, 0.4, 0.01)))
    assert found.findings[0].startswith("the share of misfits")
    assert found.findings[0].endswith("(rows 1,101 to 1,200)")


def test_shares_by_hour_and_weekday(review):
    [rush] = (rule.group for rule in review.rules if rule.threshold == 4.3)
    by_hour = drift(review, 0, "when", "hour")
    assert list(by_hour.shares.index[by_hour.shares[rush] > 0]) == ["16 h", "17 h", "18 h", "19 h"]
    assert by_hour.residuals == ()
    by_day = drift(review, 0, "when", "weekday")
    assert list(by_day.shares.index[by_day.shares[rush] == 0]) == ["Sat", "Sun"]
    assert by_hour.findings and by_day.findings


def test_a_large_table_is_sampled(monkeypatch):
    monkeypatch.setattr(drifting, "_MOST_ROWS", 500)
    found = drift(two_lines())
    assert (found.rows, found.checked, found.counts.sum().sum()) == (500, 1200, 500)


def test_what_cannot_be_followed_is_refused():
    with pytest.raises(InputError, match="no column 'z'"):
        drift(two_lines(), 0, "z")
    with pytest.raises(InputError, match="dates are needed"):
        drift(two_lines(), 0, "x", "weekday")
    with pytest.raises(InputError, match="too few"):
        drift(two_lines(rows=26))
