"""Each kind of rule gets its own picture, and the map says what comes from what."""

import numpy as np
import pandas as pd
import pytest

from cplcore import Review
from cplcore.figures.column_map import column_map
from cplcore.figures.pictures import own_picture


@pytest.fixture(scope="module")
def review():
    rng = np.random.default_rng(0)
    t = pd.DataFrame({"x": rng.uniform(1, 90, 200).round(2), "kind": rng.choice(["a", "b"], 200)})
    t["by_kind"], t["hinge"] = t.x * t.kind.map({"a": 2, "b": 3}), (t.x - 21).clip(0)
    t["law"], t["balance"], t['"idle"'] = t.x**1.5, t.x.cumsum(), rng.random(200)
    return Review.of(t)


def picture(review, text):
    return own_picture(review.table, review.typed(text).view)[1]()


def lines(figure):
    return [trace for trace in figure.data if trace.mode == "lines"]


def test_a_rate_by_category_is_a_line_for_each(review):
    drawn = lines(picture(review, "by_kind = x*by(kind, a: 2, b: 3)"))
    assert sorted(round(line.y[-1] / line.x[-1], 4) for line in drawn) == [2, 3]


def test_a_hinge_shows_its_threshold(review):
    assert [shape.x0 for shape in picture(review, "hinge = max(x - 21, 0)").layout.shapes] == [21]


def test_a_power_law_has_log_axes(review):
    layout = picture(review, "law = x^1.5").layout
    assert (layout.xaxis.type, layout.yaxis.type) == ("log", "log")


def test_a_balance_runs_along_its_rows(review):
    [line] = lines(picture(review, "balance = previous(balance) + x"))
    assert list(line.y) == pytest.approx(review.table["balance"].tolist())


def test_the_map_has_an_arrow_to_each_result_and_lists_the_idle_columns(review):
    drawn = column_map(review.typed("law = x^1.5").rules, ["x", "law", '"idle"'])
    assert '0 [label="law"' in drawn
    assert "1 -> 0 [style=solid]" in drawn
    assert r"In no finding: \"idle\"" in drawn
