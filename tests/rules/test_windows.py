"""Terms that read other rows come out the same however the table is cut into batches."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from cplcore.rules import windows
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.parser import parse_rule

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "y": 0.0,
        "x": np.where(RNG.random(200) < 0.2, np.nan, RNG.integers(100, size=200)),
        "key": RNG.choice(
            ["a", "b", "c", None, *"defghij"], 200, p=[0.22] * 3 + [0.06] + [0.04] * 7
        ),
        "at": RNG.integers(50, size=200),
    }
)
SCOPE = RNG.random(200) < 0.8
KEPT = TABLE[SCOPE]
BY_KEY, SORTED = KEPT.groupby("key").x, KEPT.sort_values("at", kind="stable")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("previous(x)", KEPT.x.shift()),
        ("next(x per key)", BY_KEY.shift(-1)),
        ("previous(x per key by at)", SORTED.groupby("key").x.shift()),
        ("sum(x per key)", BY_KEY.transform("sum", min_count=1)),
        ("mean(x)", pd.Series(KEPT.x.mean(), KEPT.index)),
    ],
)
def test_whole_and_in_batches(text, expected):
    [term] = parse_rule(f"y = {text}", TABLE).equation.right.terms
    expected, whole = expected.reindex(TABLE.index), Evaluator(TABLE, SCOPE)
    np.testing.assert_allclose(whole.numbers(term), expected)
    np.testing.assert_allclose(whole.take(np.arange(5, 200, 7)).numbers(term), expected[5::7])

    def batches(context=None):
        cuts = pairwise([0, 1, 3, 3, 90, 199, 200])
        return [Evaluator(TABLE[a:b], SCOPE[a:b], a, context) for a, b in cuts]

    context = {term: windows.resolved(term, [batch.digest(term) for batch in batches()])}
    found = np.concatenate([batch.numbers(term) for batch in batches(context)])
    np.testing.assert_allclose(found, expected)
