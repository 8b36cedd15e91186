"""Reviews that between them use every step, condition and kind of gate."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cplcore import DependencyExtractor, KPlans, Review
from cplcore.tables import Feature, Filter, Join, MissingCode, Recipe, read

NAMES = {"fare": "a*b*c", "tip": 'x"; DROP', "kind": "group", "total": "it's", "miles": "<b>x</b>"}
NOTE = "*/ DROP TABLE my_table; /*\nSELECT 1;\r'''\"\"\" </script><script>alert(1)</script> \\"


def group_with(review, threshold):
    return next(rule for rule in review.rules if rule.threshold == threshold)


@pytest.fixture(scope="session")
def awkward(bills):
    """Awkward names and notes; a condition, a rejection, a typed rule and a solved one."""
    table = bills().rename(columns=NAMES)
    table.loc[30:34, "a*b*c"] = np.nan
    table.loc[35:60, "group"] = None
    review = Review.of(read(table.to_csv(index=False).encode(), name="<i>.csv"))
    review = review.searched(DependencyExtractor(random_state=0))
    day, rush, suburb = (group_with(review, threshold).id for threshold in (3.3, 4.3, 0.8))
    return (
        review.annotated(day, "=1+1\t<img src=x>", NOTE)
        .judged(day, "accepted")
        .conditioned(day, "group != suburb and month(when) = Mar and when < 2026-03-27 12:30")
        .conditioned(rush, "weekday(when) != Mon or Sun and hour(when) >= 17 and when > 2026-03-03")
        .judged(suburb, "rejected")
        .with_typed('"it\'s" = "a*b*c" + "x""; DROP" + 0.8 where group = suburb or (gap)', 0)
        .solved_for(rush, "a*b*c")
    )


@pytest.fixture(scope="session")
def derived():
    """Typed equations in every feature map, with zeros, missing codes, a join and filters."""
    rng, rows = np.random.default_rng(0), 360
    a, b = rng.integers(-2, 9, rows), rng.integers(0, 7, rows)
    start = pd.Timestamp("2026-03-02") + pd.to_timedelta(rng.integers(0, 40_000, rows), "min")
    table = pd.DataFrame({"a": a, "b": b, "day": start.date, "clock": start.time})
    table["end"] = start + pd.to_timedelta(rng.integers(1, 9000, rows), "s")
    table["zone"] = rng.choice(["1", "2", "A", "B", "C"], rows)
    table["shop"] = rng.integers(0, 9, rows)
    sources = {"log": "a", "reciprocal": "b", "square": "a", "root": "a"}
    features = [Feature(kind, tuple(names)) for kind, names in sources.items()]
    features += [Feature("product", ("a", "log(a)")), Feature("ratio", ("a", "b"))]
    features += [Feature(unit, ("day clock", "end")) for unit in ("days", "hours", "minutes")]
    steps = Recipe().adding(Join("day", "clock"), *features)
    made = steps.extended(read(table.to_csv(index=False).encode()).table)
    values = made[[feature.name for feature in features]].fillna(0).to_numpy()
    own = np.arange(rows) % len(features)
    table["y"] = 100 * own + 2 * values[np.arange(rows), own]
    table.loc[::17, "a"], table.loc[::19, "shop"] = 5, -999
    reading = read(table.to_csv(index=False).encode())
    recipe = replace(steps, roles=Recipe.suggest(reading.table).roles).adding(
        MissingCode(5, ("a",)),
        MissingCode(-999),
        *map(Filter.parse, ["zone!=1", "shop<8", "clock>=01:30", "day clock<=2026-03-28"]),
    )
    review = Review.of(reading, recipe)
    for k, feature in enumerate(features):
        text = f'y = 2 * "{feature.name}" + {100 * k} within 0.0001'
        review = review.with_typed(text, 0 if k else None)
    return review.conditioned(1, "hour(clock) < 20").conditioned(2, "weekday(day clock) != Sat")


def crossing(tails):
    rng, rows = np.random.default_rng(1), 900
    x, own = rng.uniform(-5, 5, rows), rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    noise = np.array([0.1, 0.3, 0.2])[own] * rng.standard_t(tails, rows)
    return pd.DataFrame({"x": x, "y": np.array([2, -1, 0.4])[own] * x + own + noise})


@pytest.fixture(scope="session")
def noisy():
    return Review.of(crossing(4)).searched(DependencyExtractor(random_state=0))


@pytest.fixture(scope="session")
def planes():
    return Review.of(crossing(100)).searched(KPlans(3, n_init=2, random_state=0))


@pytest.fixture(scope="session")
def twofold(noisy):
    """Two groups of two equations each, some of whose columns have gaps."""
    table = noisy.table.assign(z=noisy.table["y"] + np.random.default_rng(2).normal(0, 0.2, 900))
    table.loc[::5, "z"], table.loc[::7, "y"] = np.nan, np.nan

    def in_z(coef):
        return {"z" if name == "y" else name: weight for name, weight in coef.items()}

    twins = [
        replace(
            rule,
            id=rule.id + 10,
            coef=in_z(rule.coef),
            left="",
            usual={},
            admission=replace(rule.admission, coef=in_z(rule.admission.coef), tail=0.0),
        )
        for rule in noisy.analysis.rules_in()[:2]
    ]
    fresh = Review.of(table)
    analysis = replace(noisy.analysis, rules=(*noisy.rules, *twins))
    analysis = replace(analysis, source=fresh.analysis.source, recipe=fresh.analysis.recipe)
    return Review.reopened(analysis, fresh.reading)
