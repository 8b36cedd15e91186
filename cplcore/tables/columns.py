"""From cells as they are written to columns of numbers, dates, times and text."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cplcore.arrays import Floats, Ints
from cplcore.errors import InputError
from cplcore.kinds import Kind
from cplcore.tables import codes, dates, numbers
from cplcore.tables.cells import (
    GAP,
    SPREADSHEET_ERROR,
    TEXT_GAPS,
    Cells,
    Samples,
    among,
    count_of,
    emptied,
    filled,
    is_ascii,
    matches,
)
from cplcore.tables.findings import LISTED, Findings, Strays, excerpt
from cplcore.tables.options import ReadOptions
from cplcore.tables.shapes import MOST_STRAYS, Shape, shapes_of

_TIMES = f"{dates.TIME}|{dates.DURATION}"
# From this share of values on, a column is tried as values, and the user hears if it stays text.
_LEAST_VALUES = 0.5
# Times are durations if more than this share of them, which is more than slips, fit no clock.
_MOST_PAST_A_DAY = 0.01
_PAST_A_DAY = r"(?:-\d+|2[5-9]|[3-9]\d|\d{3,}):.*"


@dataclass(frozen=True)
class Plan:
    """How to read each column, as far as a sample of its cells shows."""

    kinds: dict[str, Kind]
    marks: dict[str, str]
    """Each column's decimal mark."""
    decimal: str | None
    """The file's, where it or the options settle that."""
    units: dict[str, str]
    """What follows each number, in the columns that are written like 12 kg."""
    bare: frozenset[str]
    """The columns of numbers that have no thousands marks, brackets or units."""
    whole: frozenset[str]
    """Those that are nothing but digits, and may yet turn out to hold codes."""
    gaps: tuple[str, ...]
    """The marks for a gap that were seen among numbers."""
    negative: dict[str, str | None]
    """Which of DR and CR is a minus, in the columns whose sample has either."""
    durations: frozenset[str]
    """The columns of times that are numbers of hours."""
    epoch: str = dates.EPOCH


def plan_columns(
    cells: dict[str, Cells], options: ReadOptions, separator: str | None, findings: Findings
) -> Plan:
    samples = Samples.of(list(cells.values()))
    shapes = shapes_of(samples.cells)
    worded = compress(enumerate(cells), samples.count(shapes == Shape.WORD))
    units = {
        name: unit
        for at, name in worded
        if name not in options.text_columns and (unit := numbers.unit_of(samples.of_column(at)))
    }
    if units:
        samples = Samples.of(list(_without_units(cells, units).values()))
        shapes = shapes_of(samples.cells)
    kinds = _likely_kinds(cells, samples, shapes, options, findings)
    numeric = np.array([kind == "number" for kind in kinds.values()], bool)
    marks = numbers.decimal_marks(samples, numeric, options.decimal, separator, findings)
    if marks.of_file is None and not findings.questions:  # the sample may have missed a rare mark
        marked = Samples.of([_marked(column) for column in cells.values()])
        marks = numbers.decimal_marks(marked, numeric, None, separator, findings)
    gaps = matches(samples.cells, GAP)
    bare = numeric & np.array([name not in units for name in cells], bool)
    for mark in set(marks.of_column):
        dressed = samples.count(~gaps & ~matches(samples.cells, numbers.bare_number(mark)))
        bare &= (dressed == 0) | (np.array(marks.of_column) != mark)
    amounts = samples.count((shapes == Shape.NUMBER) & ~matches(samples.cells, codes.DIGITS))
    whole = frozenset(compress(cells, numeric & (amounts == 0)))
    sided = samples.count(numbers.on_side(samples.cells, "[DC]R")) * numeric
    late = samples.count(matches(samples.cells, _PAST_A_DAY))
    durations = compress(cells, late > _MOST_PAST_A_DAY * samples.count(shapes > Shape.GAP))
    return Plan(
        kinds,
        marks=dict(zip(cells, marks.of_column, strict=True)),
        decimal=marks.of_file,
        units=units,
        bare=frozenset(compress(cells, bare)),
        whole=whole - {*units, *options.number_columns},
        gaps=tuple(samples.cells.filter(gaps & bare[samples.column]).unique().to_pylist()),
        negative={name: numbers.negative_side(cells[name]) for name in compress(cells, sided)},
        durations=frozenset(name for name in durations if kinds[name] == "time"),
    )


def _marked(cells: Cells) -> Cells:
    return cells.filter(matches(cells, ".*[.,].*")) if count_of(".,", cells) else cells[:0]


def _without_units(cells: Mapping[str, Cells], units: dict[str, str]) -> dict[str, Cells]:
    stripped = {name: numbers.without_unit(cells[name], unit) for name, unit in units.items()}
    return {**cells, **stripped}


def typed_columns(
    cells: Mapping[str, Cells | pd.Series],
    plan: Plan,
    lines: Ints,
    options: ReadOptions,
    findings: Findings,
) -> tuple[dict[str, pd.Series], str | None]:
    """The columns, and the order of their dates. A Series is parsed already."""
    cells = _without_units(cells, plan.units)
    findings.remarks += (f"{name} is in {unit.strip()}." for name, unit in plan.units.items())
    direct = {"date": dates.parse_iso, "text": _text}
    parsed = {name for name, column in cells.items() if isinstance(column, pd.Series)}
    names = [name for name, kind in plan.kinds.items() if kind in direct and name not in parsed]
    with ThreadPoolExecutor() as pool:  # Arrow lets go of the GIL
        done = pool.map(lambda name: direct[plan.kinds[name]](cells[name]), names)
    finished = dict(zip(names, done, strict=True))
    dated = [name for name in names if finished[name] is None]
    orders, question = dates.date_orders([cells[name] for name in dated], options.dates)
    if question:
        findings.questions.append(question)
    order_of = dict(zip(dated, orders, strict=True))

    columns = {}
    for name, kind in plan.kinds.items():
        column = _Column(name, cells[name], lines, name in options.number_columns, plan, findings)
        if finished.get(name) is not None:
            columns[name] = finished[name]
        elif name in parsed:
            columns[name] = cells[name] if kind == "date" else column.numbers_or_dates(cells[name])
        elif name in plan.whole and codes.are_codes(cells[name]):
            findings.remarks.append(codes.KEPT.format(name))
            columns[name] = _text(cells[name])
        elif kind == "number":
            columns[name] = column.numbers()
        elif kind == "date" and order_of[name] != dates.UNCLEAR:
            columns[name] = column.checked(dates.parse_dates(cells[name], order_of[name]), kind)
        elif kind == "time" and name in plan.durations:
            findings.remarks.append(f"In {name}, durations are hours: 37:30 is 37.5.")
            columns[name] = column.checked(dates.parse_hours(cells[name]), kind)
        elif kind == "time":
            columns[name] = column.checked(dates.parse_times(cells[name]), kind)
        else:
            columns[name] = _text(cells[name])
    return columns, next((order for order in orders if order not in (None, dates.UNCLEAR)), None)


def _likely_kinds(
    cells: dict[str, Cells],
    samples: Samples,
    shapes: Ints,
    options: ReadOptions,
    findings: Findings,
) -> dict[str, Kind]:
    """What each column's sample looks like. Only reading all of it makes that certain."""
    for name in (*options.text_columns, *options.number_columns):
        if name not in cells:
            raise InputError(f"The table has no column {name!r} to read as text or as numbers.")
    held = samples.count(shapes > Shape.GAP)
    counts: dict[Kind, Ints] = {
        "number": samples.count(shapes == Shape.NUMBER),
        "date": samples.count(shapes == Shape.DATE),
        "time": samples.count((shapes != Shape.NUMBER) & matches(samples.cells, _TIMES)),
    }
    kinds: dict[str, Kind] = {}
    for at, name in enumerate(cells):
        kind = max(counts, key=lambda kind: counts[kind][at])
        if kind == "date" and counts["time"][at] == counts["date"][at]:  # 18.00.00, or 10.03.04
            kind = "time" if _more_times(samples.of_column(at)) else "date"
        if name in options.number_columns:
            kind = "number"
        elif name in options.text_columns or counts[kind][at] < _LEAST_VALUES * held[at]:
            kind = "text"
        kinds[name] = kind
    return kinds


def _more_times(cells: Cells) -> bool:
    return dates.parse_times(cells).count() > dates.parse_dates(cells, None).count()


def _text(cells: Cells) -> pd.Series:
    """With one spelling for what looks the same: accents joined, and spaces plain."""
    gaps = among(cells, TEXT_GAPS)
    if gaps.any() and matches(cells.drop_null(), "[A-Z]{2}").all():
        gaps[:] = False  # among country codes, NA is Namibia
    if not is_ascii(cells):
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFC"), "\u00a0", " ")
    return pd.Series(emptied(cells, gaps).cast(pa.large_string()), dtype="str")


@dataclass(frozen=True)
class _Column:
    name: str
    cells: Cells
    lines: Ints
    forced: bool
    """Whether the user asked for numbers."""
    plan: Plan
    findings: Findings

    def numbers(self) -> pd.Series:
        mark = self.plan.marks[self.name]
        values = numbers.parse_bare(self.cells, mark) if self.name in self.plan.bare else None
        if values is None:
            values = self._signed(numbers.parse_numbers(self.cells, mark))
            column = self.checked(pd.Series(values, copy=False), "number")
            if column.dtype.kind != "f":
                return column
            self._tell_of_units(self.cells.filter(~np.isnan(values)))
        return self.numbers_or_dates(pd.Series(values, copy=False))

    def numbers_or_dates(self, values: pd.Series) -> pd.Series:
        days = None if self.forced else dates.dates_in_numbers(self.name, values, self.plan.epoch)
        if days is None:
            return values
        self.findings.remarks.append(f"The numbers in {self.name} were read as dates.")
        return days

    def checked(self, values: pd.Series, kind: Kind) -> pd.Series:
        """`values`, with the cells that they lose listed; or text, if they lose too many."""
        lost = np.flatnonzero(values.isna().to_numpy() & filled(self.cells))
        strays = lost[~matches(self.cells.take(lost), GAP)] if len(lost) else lost
        if not len(strays):
            return values
        cells = self.cells.take(strays)
        words = (~matches(cells, SPREADSHEET_ERROR)).sum()
        if words > MOST_STRAYS * (words + values.count()) and not self.forced:
            self.findings.remarks.append(
                f"{self.name} was kept as text: {words:,} of its {words + values.count():,} "
                f"cells cannot be read as {kind}s, such as {excerpt(cells[0].as_py())!r} on line "
                f"{self.lines[strays[0]]:,}."
            )
            return _text(self.cells)
        listed = zip(self.lines[strays[:LISTED]].tolist(), cells[:LISTED].to_pylist(), strict=True)
        self.findings.strays.append(Strays(self.name, kind, len(strays), dict(listed)))
        return values

    def _signed(self, values: Floats) -> Floats:
        side = self.plan.negative.get(self.name) or numbers.negative_side(self.cells)
        if side is None:
            return values
        self.findings.remarks.append(f"In {self.name}, only amounts marked {side} are negative.")
        return np.where(numbers.on_side(self.cells, side), 0 - values, values)

    def _tell_of_units(self, cells: Cells) -> None:
        cells = cells.filter(matches(cells, rf".*(%|{numbers.CURRENCY}).*"))
        units = pc.extract_regex(cells, f"(?P<unit>%|{numbers.CURRENCY})").field("unit")
        found = sorted(units.unique().to_pylist())
        if "%" in found:
            self.findings.remarks.append(f"In {self.name}, percentages are shares: 5% is 0.05.")
        if len(found) > 1:
            self.findings.remarks.append(
                f"{self.name} mixes {' and '.join(found)}. Nothing was converted between them."
            )
