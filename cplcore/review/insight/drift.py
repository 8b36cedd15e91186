"""Does it drift? Group shares and residuals along the rows, along time, or against any column."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import xlogy

from cplcore.arrays import Floats, Ints, Mask
from cplcore.errors import InputError
from cplcore.kinds import column_named, kind_of
from cplcore.review.insight.phrases import percent, rough
from cplcore.review.insight.stretches import Stretches, stretches_of
from cplcore.review.insight.traits import kin, part_of, parts_of
from cplcore.review.review import Review
from cplcore.rules.expressions import Part
from cplcore.rules.naming import group_names
from cplcore.rules.rule import Rule

_MOST_ROWS = 200_000  # enough to see a share move by a fraction of a point
_GLANCE = 5000  # rows, evenly spaced, that show whether a column varies
_LUCK = 0.01  # how often a table without drift may be said to have some, over all the tests
# A change matters from this many points of share, or this share of a rare group's own, ...
_POINTS, _OF_ITS_SHARE = 0.02, 0.5
_TYPICAL_ERRORS = 0.5  # ... and from this many typical errors in the median residual.
_QUARTILES = {"low": 0.25, "median": 0.5, "high": 0.75}


class Axis(NamedTuple):
    """What to follow the rows along. With no column, their order."""

    column: str | None = None
    part: Part | None = None

    def __str__(self) -> str:
        if self.column is None:
            return "row order"
        return f"the {self.part} of {self.column}" if self.part else self.column


@dataclass(frozen=True, eq=False)
class Drift:
    """Its sentences hold users' text."""

    axis: Axis
    ticks: tuple[str, ...]
    """A short name for each stretch: its value, or its lowest."""
    counts: pd.DataFrame
    """Rows, by stretch and group. Misfits, exceptions among them, are under -1."""
    residuals: tuple[tuple[Rule, pd.DataFrame], ...]
    """For each equation with noise: the `low` quartile, `median` and `high` one, by stretch."""
    findings: tuple[str, ...]
    """What moves by more than chance, and by enough to matter. The misfits come first."""
    rows: int
    """How many were looked at, of the `checked` rows that the view can judge."""
    checked: int

    @property
    def shares(self) -> pd.DataFrame:
        return self.counts.div(self.counts.sum(axis=1), axis=0)

    def __str__(self) -> str:
        if not self.findings:
            return f"Nothing drifts with {self.axis}: what varies is slight, or could be chance."
        return f"With {self.axis}, {self.findings[0]}, which is more than chance."


def axes(review: Review) -> list[Axis]:
    """Row order, then dates and times with their parts, then the other columns that vary."""
    table = review.table.iloc[:: len(review.table) // _GLANCE + 1]
    names = [name for name in table.columns if name not in review.prepared.ignored]
    names.sort(key=lambda name: kind_of(table[name]) not in ("date", "time"))
    every = ((name, part) for name in names for part in parts_of(table[name]))
    return [Axis(), *(Axis(*each) for each in every if part_of(table, *each).nunique() > 1)]


def drift(
    review: Review, view: int | None = None, column: str | None = None, part: Part | None = None
) -> Drift:
    """Against `column`, or the hour, weekday or month of its dates; by default, row order."""
    outcome, axis = review.outcome(view), Axis(column, part)
    rows = np.flatnonzero(outcome.checked)
    checked = len(rows)
    if checked > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))
    table = review.table.iloc[rows]
    if column is None:
        along = pd.Series(rows + 1)
    else:
        part = part or parts_of(column_named(table, column))[0]  # a time of day goes by its hour
        along = part_of(table, column, part)
    cut = stretches_of(along)
    if len(cut.names) < 2:
        raise InputError(f"The rows are too few, or too much alike, to follow along {axis}.")
    form = "rows {}" if column is None else "{} h" if part == "hour" else "{}"
    cut = replace(cut, names=tuple(map(form.format, cut.names)))
    labels = np.where(outcome.misfits, -1, outcome.labels)[rows[cut.rows]]
    groups = [*np.unique(labels[labels >= 0]).tolist(), -1]
    counts = pd.DataFrame({group: cut.totals(labels == group) for group in groups}, cut.names)

    names = group_names(outcome.rules)
    tests = list(_share_tests(cut, labels, groups, names))
    quartiles = []
    for rule in (rule for group in groups[:-1] for rule in outcome.groups[group]):
        off = np.where(labels == rule.group, rule.residuals(review.cells)[rows[cut.rows]], np.nan)
        # A residual is part of the left-hand column, and so rises with it in any case.
        circular = column in kin(review, [rule.left])
        if rule.exact_to is None and not circular and not np.isnan(off).all():
            quartiles.append((rule, _quartiles(cut, off)))
            tests.append(_residual_test(cut, off, *quartiles[-1], names[rule.group]))
    tests.sort(key=lambda test: (not test.misfits, test.luck))
    findings = (test.words for test in tests if test.matters and test.luck * len(tests) < _LUCK)
    return Drift(axis, cut.ticks, counts, tuple(quartiles), tuple(findings), len(rows), checked)


class _Test(NamedTuple):
    luck: float
    matters: bool
    words: str
    misfits: bool = False


def _share_tests(
    cut: Stretches, labels: Ints, groups: list[int], names: dict[int, str]
) -> Iterator[_Test]:
    everyone = np.ones(len(labels), dtype=bool)
    for group in groups:
        inside = labels == group
        shares = pd.Series(cut.totals(inside) / cut.totals(everyone), cut.names)
        who = "misfits" if group < 0 else f"the group ({names[group]})"
        yield _Test(
            _luck(cut, inside.astype(float), everyone, _binomial),
            np.ptp(shares) >= min(_POINTS, _OF_ITS_SHARE * inside.mean()),
            f"the share of {who} {_ranges(shares, percent)}",
            group < 0,
        )


def _residual_test(
    cut: Stretches, off: Floats, rule: Rule, quartiles: pd.DataFrame, name: str
) -> _Test:
    """On ranks, so that a few wild rows do not make a drift."""
    own = ~np.isnan(off)
    scores = np.zeros(len(off))
    scores[own] = stats.rankdata(off[own]) - (own.sum() + 1) / 2
    scores /= scores[own].std() or 1.0
    medians = quartiles["median"].dropna()
    return _Test(
        _luck(cut, scores, own, _normal),
        np.ptp(medians) >= _TYPICAL_ERRORS * rule.typical_error,
        f"the median residual of {rule.left} ({name}) {_ranges(medians, rough)}",
    )


def _luck(
    cut: Stretches, values: Floats, counted: Mask, fit: Callable[[Floats, Floats], Floats]
) -> float:
    """The chance of stretches differing this much, given how their own batches differ.

    Neighbouring rows are often alike, and the batches measure that. `fit` gives twice the
    log-likelihood of sets of rows, each under its own mean, from their sums and sizes.
    """
    fits, sets = [], []
    for places in (np.zeros_like(cut.places), cut.places, cut.batches):
        sums, sizes = (np.bincount(places, each).astype(float) for each in (values, counted))
        fits.append(fit(sums[sizes > 0], sizes[sizes > 0]).sum())
        sets.append(np.count_nonzero(sizes))
    (between, within), (across, inside) = np.diff(fits), np.diff(sets)
    if not across:
        return 1.0
    if inside and within > inside:
        return float(stats.f.sf(between / across / (within / inside), across, inside))
    return float(stats.chi2.sf(between, across))


def _binomial(sums: Floats, sizes: Floats) -> Floats:
    return 2 * (xlogy(sums, sums / sizes) + xlogy(sizes - sums, 1 - sums / sizes))


def _normal(sums: Floats, sizes: Floats) -> Floats:
    return sums**2 / sizes


def _quartiles(cut: Stretches, off: Floats) -> pd.DataFrame:
    by_stretch = pd.Series(off).groupby(cut.places)
    columns = {name: by_stretch.quantile(q).to_numpy() for name, q in _QUARTILES.items()}
    return pd.DataFrame(columns, cut.names)


def _ranges(values: pd.Series, written: Callable[[float], str]) -> str:
    """From the earlier of the two extremes to the later."""
    ends = sorted([values.argmin(), values.argmax()])
    first, last = (f"{written(values.iloc[k])} ({values.index[k]})" for k in ends)
    return f"goes from {first} to {last}"
