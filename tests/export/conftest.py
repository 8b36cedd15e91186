"""Reviews that between them use every step, condition and kind of term."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cplcore import DependencyExtractor, KPlans, Review
from cplcore.review import Checker
from cplcore.review.outcome import BREAKING, FITTING
from cplcore.rules.expressions import Column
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

    twins = [
        replace(
            rule,
            id=rule.id + 10,
            equation=replace(rule.equation, left=Column("z")),
            usual={},
            likelihood=replace(rule.likelihood, tail=0.0),
        )
        for rule in noisy.analysis.rules_in()[:2]
    ]
    fresh = Review.of(table)
    analysis = replace(noisy.analysis, rules=(*noisy.rules, *twins))
    analysis = replace(analysis, source=fresh.analysis.source, recipe=fresh.analysis.recipe)
    return Review.reopened(analysis, fresh.reading)


LEDGER = [
    "net = qty*price*(1 - cut)",
    "tax = net*by(land, DE: 0.19, FR: 0.2, CH: 0.077)",
    "fee = min(0.05*net, 9) + 2*ceil(qty/4) + if(land = CH or (gap), 1.5, 0)",
    "balance = previous(balance) + ifblank(paid, 0) - net",
    "count = previous(count per land) + qty",
    "later = next(price per land, cut by start)",
    "share = 100*net/sum(net per land) - mean(qty)",
    "hours = round(hours(end - start), 1) + year(end) - day(start) "
    "where hour(end) >= 20 or hour(end) < 6",
    "log(size) = 0.75*log(price) + 2",
    "root = sqrt(qty - 2) + price^1.5 + exp(cut) - log10(price) + floor(max(price, qty))",
]


@pytest.fixture(scope="session")
def ledger():
    """A view for each of `LEDGER`, which has every kind of term. A few cells are wrong or blank."""
    rng, rows = np.random.default_rng(0), 120
    t = pd.DataFrame({"land": rng.choice(["DE", "FR", "CH", "de"], rows, p=[0.4, 0.3, 0.25, 0.05])})
    t["start"] = pd.Timestamp("2026-03-02") + pd.to_timedelta(rng.integers(0, 40, rows), "D")
    t["end"] = t.start + pd.to_timedelta(rng.integers(1, 4000, rows), "min")
    t["qty"], t["price"] = rng.integers(1, 9, rows), rng.lognormal(3, 1.5, rows).round(2)
    t["cut"], t["cpl_score_0"] = rng.choice([0, 0.1], rows), "taken"
    t["paid"] = np.where(rng.random(rows) < 0.5, rng.integers(900, size=rows), np.nan)
    t.loc[[3, 50], "land"], t.loc[7, "start"] = None, pd.NaT
    t["net"] = (t.qty * t.price * (1 - t.cut)).round(2)
    t["tax"] = (t.net * t.land.map({"DE": 0.19, "FR": 0.2, "CH": 0.077, "de": 0})).round(2)
    swiss = t.land.fillna("CH") == "CH"
    t["fee"] = (np.minimum(0.05 * t.net, 9) + 2 * np.ceil(t.qty / 4) + 1.5 * swiss).round(2)
    t["balance"] = (t.paid.fillna(0) - t.net).cumsum().round(2)
    t["count"] = t.groupby("land").qty.cumsum()
    t["later"] = (
        t.dropna(subset="start")
        .sort_values("start", kind="stable")
        .groupby(["land", "cut"])
        .price.shift(-1)
    )
    t["share"] = (100 * t.net / t.groupby("land").net.transform("sum") - t.qty.mean()).round(3)
    tenths = np.floor((t.end - t.start) / pd.Timedelta(minutes=6) + 0.5)
    t["hours"] = (tenths / 10 + 2026 - t.start.dt.day).round(1)
    t["size"] = [float(f"{value:.4g}") for value in np.exp(2) * t.price**0.75]
    t["root"] = (t.qty - 2).clip(0) ** 0.5 + t.price**1.5 + np.exp(t.cut) - np.log10(t.price)
    t["root"] += np.floor(np.maximum(t.price, t.qty))
    for place, name in enumerate(
        ["tax", "fee", "balance", "count", "later", "share", "size", "root"]
    ):
        t.loc[10 + place :: 37, name] += 3
    t.loc[60:70, "hours"] += 1
    t.loc[100, "cut"] = 0.5
    review = Review.of(read(t.to_csv(index=False).encode()))
    for text in LEDGER:
        review = review.with_typed(text)
    return review


@pytest.fixture(scope="session")
def filtered(ledger):
    return ledger.prepared_as(ledger.analysis.recipe.adding(Filter.parse("qty>1 or land=FR")))


@pytest.fixture(scope="session")
def sprawling():
    """A sum of 400 columns, 300 categories, and a condition on 300 values."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(99, size=(300, 400))).add_prefix("part ")
    table["total"] = 1.25 * table.sum(axis=1) + (np.arange(300) % 50 == 0)
    table["shop"] = [f"A shop with a long name, number {k}" for k in range(300)]
    table["rent"] = np.arange(300) + (np.arange(300) % 70 == 0)
    shops = [f'"{shop}"' for shop in table["shop"]]
    rents = ", ".join(f"{shop}: {k}" for k, shop in enumerate(shops[:-1]))
    parts = " + ".join(table.columns[:400])
    return (
        Review.of(table)
        .with_typed(f"total = 1.25*({parts}) where shop = {' or '.join(shops[1:])}")
        .with_typed(f"rent = by(shop, {rents})")
    )


def verdicts(review):
    """What an export must say of each row: its group, and True, False or None for a misfit."""
    found = Checker.of(review.analysis).outcome(review.reading.table).marks
    said = dict.fromkeys(FITTING, False) | dict.fromkeys(BREAKING, True)
    return {
        name.replace("flag", "misfit"): [said.get(v) if "flag" in name else v for v in column]
        for name, column in found.items()
    }


@pytest.fixture(scope="session")
def expected():
    return verdicts
