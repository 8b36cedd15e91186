"""Dates and times of day in their usual spellings."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cplcore.tables.cells import Cells
from cplcore.tables.findings import Question
from cplcore.tables.options import DATE_ORDERS

UNCLEAR = "unclear"
EPOCH, EPOCH_1904 = "1899-12-30", "1904-01-01"
"""A spreadsheet's day 0."""
DURATION = r"(?P<sign>-?)(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<name>(?:{'|'.join(_MONTHS)})[a-z]{{0,6}})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_EITHER_WAY = rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_YEAR}"
_DAYS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    _EITHER_WAY,
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",  # with dots, the day always comes first
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
    rf"{_DAY}[- /]?{_NAME},?[- /]?{_YEAR}",
    rf"{_NAME}[- ]{_DAY},?[- ]{_YEAR}",
    rf"{_NAME}[- ](?P<year>\d{{4}})",
    r"(?P<year>(?:19|20)\d\d)-(?P<month>0[1-9]|1[0-2])",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_CLOCK = (
    r"(?P<hour>\d\d?)[:.](?P<minute>[0-5]\d)(?:[:.](?P<seconds>[0-5]\d(?:[.,]\d+)?))?"
    "[ \u202f]?(?P<half>[ap]\\.?m\\.?)?"
)
_ZONE = r" ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)"
_DATES = [re.compile(rf"(?i){_WEEKDAY}{day}(?:(?:t|,? +){_CLOCK}(?:{_ZONE})?)?") for day in _DAYS]
_TIME = re.compile(f"(?i){_CLOCK}")
_CENTURY_PIVOT = 69  # POSIX reads 68 as 2068, and 69 as 1969
_LIKELY_SERIALS = (18_264, 73_051)  # 1950 to 2100
_LIKELY_DIGITS = (1900_01_01, 2100_01_01)
_DATE_WORD = re.compile(r"(?i)(^|[\W_])(date|datum|datetime|timestamp|fecha)$|(?-i:[a-z]Date)$")


def _for_arrow(*patterns: re.Pattern[str]) -> str:
    return "|".join(f"(?:{re.sub(r'[?]P<[a-z]+>', '?:', each.pattern)})" for each in patterns)


DATE = _for_arrow(*_DATES)
TIME = _for_arrow(_TIME)


def parse_iso(cells: Cells | pa.ChunkedArray) -> pd.Series | None:
    """The cells as dates, at speed, if all are like 2025-01-31 or 2025-01-31 16:30; else None."""
    try:
        cells[:1].cast(pa.timestamp("us"))  # Arrow is slow to fail on a whole column
        pieces = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
        with ThreadPoolExecutor() as pool:
            days = pool.map(lambda piece: piece.cast(pa.timestamp("us")), pieces)
        return pa.chunked_array(days, pa.timestamp("us")).to_pandas()
    except pa.ArrowInvalid:
        return None


def parse_dates(cells: Cells, order: str | None) -> pd.Series:
    """The cells as dates; NaT where one is not. Several time zones are brought to UTC."""
    written = _rewritten(cells, lambda text: _iso_date(text, order))
    zones = written.str.extract(r"T.*(Z|[-+].*)$")[0][written.notna()].nunique(dropna=False)
    dates = pd.to_datetime(written, format="ISO8601", errors="coerce", utc=zones > 1)
    return dates.dt.as_unit("us")


def parse_times(cells: Cells) -> pd.Series:
    """The cells as times of day, with a gap where one is not."""
    moments = pd.to_datetime(_rewritten(cells, _iso_time), format="ISO8601", errors="coerce")
    return (
        pa.array(moments.dt.as_unit("us"))
        .cast(pa.time64("us"))
        .to_pandas(types_mapper=pd.ArrowDtype)
    )


def parse_hours(cells: Cells) -> pd.Series:
    """Durations such as 37:30 as numbers of hours, with a gap where a cell is not one."""
    parts = cells.to_pandas().str.extract(f"^{DURATION}$")
    hours, minutes, seconds = (parts[it].astype(float) for it in ("hours", "minutes", "seconds"))
    return (hours + minutes / 60 + seconds.fillna(0) / 3600) * np.where(parts["sign"] == "-", -1, 1)


def _rewritten(cells: Cells, rewrite: Callable[[str], str | None]) -> pd.Series:
    distinct = cells.dictionary_encode()
    texts = pa.array(map(rewrite, distinct.dictionary.to_pylist()), pa.string())
    return texts.take(distinct.indices).to_pandas()


def _iso_date(text: str, order: str | None) -> str | None:
    found = next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)
    if found is None:
        return None
    parts = found.groupdict()
    month, day = parts.get("month"), parts.get("day") or 1
    if "name" in parts:
        month = _MONTHS.index(parts["name"][:3].lower()) + 1
    elif "first" in parts:
        month, day = parts["first"], parts["second"]
        if order == "day-first":
            month, day = day, month
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= _CENTURY_PIVOT else 2000
    zone = parts["zone"] or ""
    clock = _clock(parts) if parts["hour"] else "00:00:00"
    return f"{year:04}-{month:0>2}-{day:0>2}T{clock}{'Z' if zone.isalpha() else zone}"


def _iso_time(text: str) -> str | None:
    found = _TIME.fullmatch(text)
    return f"1970-01-01T{_clock(found.groupdict())}" if found else None


def _clock(parts: dict[str, str]) -> str:
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"][0] in "pP" else 0)
    return f"{hour:02}:{parts['minute']}:{(parts['seconds'] or '00').replace(',', '.')}"


def date_orders(
    columns: Sequence[Cells], chosen: str | None
) -> tuple[list[str | None], Question | None]:
    """For each column, how to read 01/02/2025: as chosen, or as its or the file's dates show.

    A column that needs an order and has none gets "unclear", and there is a question on it.
    """
    shown = [_order_shown(cells) for cells in columns]
    known = {order for order, _ in shown} - {None, UNCLEAR}
    usual = known.pop() if len(known) == 1 else UNCLEAR
    orders = [order and (chosen or (usual if order == UNCLEAR else order)) for order, _ in shown]
    if UNCLEAR not in orders:
        return orders, None
    return orders, _question(shown[orders.index(UNCLEAR)][1])


def _order_shown(cells: Cells) -> tuple[str | None, str]:
    """What a whole column shows of its order, and a date of it for which the order matters."""
    pattern = rf"(?i)^{_WEEKDAY}{_EITHER_WAY}"
    written = cells.filter(pc.match_substring_regex(cells, pattern)).unique()
    parts = pc.extract_regex(written, pattern)
    first, second = (np.asarray(parts.field(name).cast(pa.int8())) for name in ("first", "second"))
    if (first == second).all():
        return None, ""
    example = written.filter(first != second)[0].as_py()
    days_first, days_second = (first > len(_MONTHS)).any(), (second > len(_MONTHS)).any()
    if days_first == days_second:
        return UNCLEAR, example
    return "day-first" if days_first else "month-first", example


def _question(example: str) -> Question:
    dates = {order: parse_dates(pa.array([example]), order)[0] for order in DATE_ORDERS}
    return Question(
        "dates",
        f"The file does not show whether the day or the month comes first in {example}, so such "
        "dates are left as text.",
        {
            order: order.replace("-", " ") if pd.isna(day) else f"{day.day} {day:%B %Y}"
            for order, day in dates.items()
        },
        required=False,
    )


def dates_in_numbers(name: str, numbers: pd.Series, epoch: str = EPOCH) -> pd.Series | None:
    """A column that is named as a date and holds 20250131, or a spreadsheet's 45688."""
    if not _DATE_WORD.search(name) or not numbers.count():
        return None
    if numbers.dropna().between(*_LIKELY_SERIALS).all():
        dates = pd.to_datetime(numbers, unit="D", origin=epoch).dt.round("s")
    elif numbers.dropna().between(*_LIKELY_DIGITS).all():
        dates = pd.to_datetime(numbers.map("{:.0f}".format), format="%Y%m%d", errors="coerce")
    else:
        return None
    return dates.dt.as_unit("us") if dates.count() == numbers.count() else None
