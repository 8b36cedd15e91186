"""The charts of intervals, shares and labels: one colour per group, and users' text as text."""

import numpy as np
import pandas as pd
import pytest

from cplcore import Review
from cplcore.figures.by_label import fits_by_label
from cplcore.figures.intervals import intervals
from cplcore.figures.palette import colour
from cplcore.figures.shares import residuals_along, shares
from cplcore.review.insight.by_label import fit_by_label
from cplcore.review.insight.drift import drift
from cplcore.review.insight.known import compare
from cplcore.review.insight.trust import assess

X, Y, BY = "<i>x</i>", "<i>y</i>", "<i>by</i>"


@pytest.fixture(scope="module")
def marked():
    """Its groups are 1 and 2."""
    rng = np.random.default_rng(0)
    (x, z), high = rng.uniform(0, 10, (2, 300)), rng.random(300) < 0.4
    y = x + 20 * high + z / 10 + rng.normal(0, 0.1, 300)
    y[:3] = 70
    review = Review.of(pd.DataFrame({X: x, "z": z, Y: y, BY: np.where(high, "<i>a", "%{y}<i>")}))
    for group, constant in enumerate((99, 0.5, 20.5)):
        review = review.with_typed(f"{Y} = {X} + {constant} within 2", 0 if group else None)
    return review.removed(1)


def is_text(chart):
    return "<i>" not in str(chart.to_dict()) and "&lt;i&gt;" in str(chart.to_dict())


def test_each_interval_is_drawn_in_its_groups_colour(marked):
    found = assess(marked)
    chart, slope = intervals(found), found.rules[0].estimates[0]
    assert [trace.line.color for trace in chart.data] == [colour(1), colour(2)] * 2
    assert chart.data[0].x == (slope.low, slope.high, None, slope.value)
    assert is_text(chart)


def test_shares_add_up_with_the_misfits_at_the_foot(marked):
    found = drift(marked, 0, BY)
    for chart in (
        shares(found.counts, BY, found.ticks),
        shares(compare(marked, 0, BY).counts.T, BY),
    ):
        assert [trace.marker.color for trace in chart.data] == [colour(g) for g in (-1, 1, 2)]
        assert np.allclose(sum(trace.y for trace in chart.data), 1)
        assert is_text(chart)
    assert is_text(residuals_along(found, *found.residuals[0]))


@pytest.mark.parametrize(("terms", "lines"), [([], 2), ([X], 2), ([X, "z"], 1)])
def test_labels_are_drawn_with_their_lines_or_a_diagonal(marked, terms, lines):
    chart = fits_by_label(marked.table, fit_by_label(marked, BY, Y, terms))
    assert [trace.mode for trace in chart.data] == ["markers"] * 2 + ["lines"] * lines
    assert sum(len(trace.x) for trace in chart.data[:2]) == 300
    assert is_text(chart)
