"""A table's columns as a regression reads them: as measures, as categories, or as both."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints
from cplcore.kinds import kind_of
from cplcore.linear.columns import Columns
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import NAMES, Column, DatePart, Expression, Part
from cplcore.rules.text import number
from cplcore.tables.roles import name_words, reason_to_describe

_FITTED = 5000  # rows to which coefficients are fitted
_SEARCHED = 1000  # of those, the rows on which terms are chosen
_MOST_LEVELS = 60  # nobody reads a longer list
_PER_LEVEL = 3  # rows, on average
_FEW_LEVELS = 12  # whole numbers with more values are labels only if all are about as common
_EVEN = 0.985  # the correlation of a serial number with the row's position
_BESIDE_AN_AXIS = 2  # with no more other measures, a counter is the x that they depend on
_ABSURD = 1e9  # spreads from the middle: such a cell counts as a gap
_DATE_PARTS: tuple[Part, ...] = ("year", "month", "weekday", "hour")
_LABEL_WORDS = re.compile(
    r"^(subject|subj|patient|person|individual|student|participant|firm|company|school|country|county"
    r"|state|region|district|site|plot|block|batch|lot|tree|plant|animal|store|team|group|family|.*code)$"
)
_COUNTER_WORDS = ("index", "obs", "case", "row", "rownames")
_TIME_WORDS = re.compile(
    r"(^| )(t|time|timestamp|year|yr|quarter|month|week|day|date|hour|period)s?$"
)


@dataclass(frozen=True, eq=False)
class Variable:
    """A column, or a part of a date, on the rows of a sample."""

    expression: Expression
    sources: frozenset[Hashable]
    """The original columns that it is computed from."""
    values: Floats | None = None
    """If it is a measure."""
    codes: Ints | None = None
    """If it may be taken as categories: each row's place in `levels`."""
    levels: tuple[str, ...] = ()
    cost: float = 1.0
    is_setting: bool = False
    """It says when or how a row was taken, and so is not a thing to explain."""

    @property
    def name(self) -> str:
        return self.expression.columns[0]

    @cached_property
    def distinct(self) -> Floats:
        assert self.values is not None
        return np.unique(self.values[~np.isnan(self.values)])

    def dummies(self, rows: Ints) -> Floats:
        """For each category that occurs on `rows`, 1 where it does and 0 elsewhere."""
        assert self.codes is not None
        codes = self.codes[rows]
        return (codes == np.flatnonzero(np.bincount(codes))[:, None]).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of a table's rows, in the table's order."""

    variables: list[Variable]
    origin: Ints
    """Each row's position in the table."""
    prices: Floats
    searched: Ints
    """The rows on which terms are chosen."""


def draw_sample(
    table: pd.DataFrame, columns: Columns, prices: Floats, rng: np.random.Generator
) -> Sample:
    """`columns` are those of the table that may be measures."""
    rows = _some(np.flatnonzero(prices > 0), _FITTED, rng)
    variables = list(_variables(Evaluator(table.iloc[rows]), columns, rows))
    searched = _some(_originals(variables, len(rows)), _SEARCHED, rng)
    return Sample(variables, rows, prices[rows], searched)


def _some(rows: Ints, most: int, rng: np.random.Generator) -> Ints:
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def _originals(variables: list[Variable], count: int) -> Ints:
    """Without the copies of a row, unless the table has so few values that rows must repeat."""
    measures = [each for each in variables if each.values is not None and not each.is_setting]
    key = np.zeros(count)
    for place, each in enumerate(measures):
        assert each.values is not None
        key += np.searchsorted(each.distinct, each.values) * np.sqrt(np.pi + place)
    first = np.sort(np.unique(key, return_index=True)[1])
    possible = sum(np.log(len(each.distinct)) for each in measures)
    return first if len(measures) > 1 and possible > 1.5 * np.log(count) else np.arange(count)


def _variables(cells: Evaluator, columns: Columns, rows: Ints) -> Iterator[Variable]:
    for name, column in cells.table.items():
        own = Variable(Column(name), frozenset([name]))
        found: list[Variable]
        if name in columns.names:
            j = columns.names.get_loc(name)
            own = replace(own, sources=columns.sources[j], cost=float(columns.costs[j]))
            values = columns.values[j][rows]
            is_absurd = np.abs(values - columns.centre[j]) / _ABSURD > columns.spread[j]
            own = replace(own, values=np.where(is_absurd, np.nan, values))
            is_plain = kind_of(column) == "number" and j != columns.target
            found = [_numeric(own, len(columns.names)) if is_plain else own]
        elif kind_of(column) == "date":
            found = [_date_part(own, part, cells) for part in _DATE_PARTS]
        elif kind_of(column) == "time":
            found = [_date_part(own, "hour", cells)]
        elif kind_of(column) == "text":
            codes, levels = pd.factorize(cells.cells(own.expression).fillna(""), sort=True)
            found = [_with_levels(own, codes, list(levels))]
        else:
            continue
        for each in found:
            if each.codes is not None or (each.values is not None and len(each.distinct) > 1):
                yield each


def _numeric(own: Variable, measures: int) -> Variable:
    """An id is at most a label, and a row number is nothing. Other whole numbers may be both."""
    assert own.values is not None
    known, distinct = own.values[~np.isnan(own.values)], own.distinct
    if len(distinct) < 2:
        return own
    words, steps = name_words(str(own.name)), np.diff(known)
    counts = np.bincount(np.searchsorted(distinct, known))
    is_time = bool(_TIME_WORDS.search(words)) or 1800 < distinct[0] < distinct[-1] < 2100
    # Equally many rows at each of a few values are a design. Equal steps are a clock.
    is_balanced = counts.min() > 1 and counts.max() <= 2 * counts.min() + 2
    is_design = counts.min() > 1 and counts.max() <= 1.25 * counts.min()
    is_clock = np.ptp(steps) < 0.01 * abs(steps[0])
    own = replace(own, is_setting=bool(is_design or is_clock or (is_time and is_balanced)))
    if (distinct % 1).any():
        return own
    is_year = 1800 < distinct[0] < distinct[-1] < 2100
    is_counter = (steps > 0).all() and np.median(steps) <= 2
    own = replace(own, is_setting=own.is_setting or is_year or bool(is_counter))
    # Serial numbers rise evenly down the table, with gaps or repeats. A sorted measure bunches.
    is_serial = (is_counter and distinct[0] < 10) or (
        len(distinct) > _MOST_LEVELS
        and (steps >= 0).all()
        and np.corrcoef(known, np.arange(len(known)))[0, 1] > _EVEN
    )
    is_label = bool(
        _LABEL_WORDS.search(words)
        or reason_to_describe(str(own.name), pd.Series(known))
        or (is_serial and not is_time and measures > _BESIDE_AN_AXIS + 1)
    )
    if words in _COUNTER_WORDS and len(distinct) > 2 and (is_balanced or counts.max() == 1):
        return replace(own, values=None)
    if is_label or (len(distinct) > 2 and (len(distinct) <= _FEW_LEVELS or is_balanced)):
        own = _numbered(own)
    return replace(own, values=None) if is_label else own


def _date_part(date: Variable, part: Part, cells: Evaluator) -> Variable:
    term = DatePart(part, date.expression)
    own = replace(date, expression=term, values=cells.numbers(term), is_setting=True)
    if part not in NAMES:
        return own if part == "year" else _numbered(own)
    named = _numbered(own)
    levels = tuple(NAMES[part][int(level) - 1] for level in named.levels if level)
    return replace(named, values=None, levels=levels + ("",) * ("" in named.levels))


def _numbered(own: Variable) -> Variable:
    """With its values as categories too, if they are few enough."""
    assert own.values is not None
    if len(own.distinct) > _MOST_LEVELS:
        return own
    levels = [*map(number, own.distinct), *[""] * bool(np.isnan(own.values).any())]
    return _with_levels(own, np.searchsorted(own.distinct, own.values), levels)


def _with_levels(own: Variable, codes: Ints, levels: list[str]) -> Variable:
    """A gap is a category like any other."""
    if not 2 <= len(levels) <= min(_MOST_LEVELS, len(codes) / _PER_LEVEL):
        return own
    return replace(own, codes=codes, levels=tuple(levels))
