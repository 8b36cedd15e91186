import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def two_lines(rng):
    """300 rows on y = 2x + 1, then 200 on y = 9 - x, then 40 on neither."""
    x = rng.uniform(0, 10, 540)
    y = np.r_[2 * x[:300] + 1, 9 - x[300:500], rng.uniform(-1, 21, 40)]
    return pd.DataFrame({"x": x, "y": y + rng.normal(0, 0.05, 540)})


@pytest.fixture
def bills(rng):
    """Bills in cents under three surcharges, with a rare toll, and ten mistyped totals.

    No column tells the surcharge: it is in `attrs`.
    """
    rows = 1500
    table = pd.DataFrame(
        {
            "fare": rng.gamma(3, 4, rows).round(2),
            "tip": (rng.gamma(2, 1.2, rows) * (rng.random(rows) < 0.6)).round(2),
            "tolls": rng.choice([0, 5.76, 2.64, 11.52], rows, p=[0.9, 0.06, 0.02, 0.02]),
            "seats": rng.integers(1, 5, rows),
        }
    )
    surcharge = rng.choice([3.3, 3.8, 0.8], rows, p=[0.55, 0.3, 0.15])
    table["total"] = (table.fare + table.tip + table.tolls + surcharge).round(2)
    table["driver"] = np.resize(["Ann", "Bo"], rows)
    table.attrs["surcharge"] = surcharge.tolist()
    table.loc[:9, "total"] += rng.uniform(1, 30, 10).round(2)
    return table


@pytest.fixture
def sparse_planes(rng):
    """Three planes of three terms among ten columns, and each row's plane (-1 for a tenth)."""
    x = rng.standard_normal((1500, 10))
    labels = rng.choice([0, 1, 2, -1], 1500, p=[0.4, 0.3, 0.2, 0.1])
    for k, (left, a, b) in enumerate([(0, 1, 2), (3, 4, 1), (5, 6, 7)]):
        own = labels == k
        x[own, left] = 0.8 * x[own, a] - 0.6 * x[own, b] + 0.3 * k + rng.normal(0, 0.01, own.sum())
    return pd.DataFrame(x, columns=list("abcdefghij")), labels
