"""The cells of the sheets of an xlsx, xls or ods workbook."""

import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from io import BytesIO
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import python_calamine as calamine
from xlsxwriter.utility import xl_col_to_name

from cplcore.errors import InputError
from cplcore.tables import dates, limits, workbook_parts
from cplcore.tables.cells import Samples, matches, trimmed
from cplcore.tables.findings import Findings
from cplcore.tables.grid import Grid
from cplcore.tables.numbers import NUMBER, decimal_marks

# A sheet with this many rows holds data. A shorter one, beside one twice its size, is a summary.
_LEAST_ROWS = 50
_LEAST_SHARE = 0.5
# A sheet wider than this may owe that to one stray cell, so its empty columns are not loaded.
_WIDE = 1000
_ODS_DURATION = re.compile(r"(-?)PT(\d+)H(\d\d)M([\d.]+)S")  # calamine leaves a day or more so

_Columns = dict[int, list[object]]
"""The values, by the position of their column in the sheet."""


class Workbook:
    def __init__(self, content: bytes) -> None:
        with _refusing():
            self._book = calamine.CalamineWorkbook.from_filelike(BytesIO(content))
            self.epoch = (
                dates.EPOCH_1904 if workbook_parts.counts_from_1904(content) else dates.EPOCH
            )
            self._is_ods = workbook_parts.is_ods(content)
        self._content = content
        self.names = tuple(self._book.sheet_names)
        self.shown = [
            about.name
            for about in self._book.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
            and about.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        self._loaded: dict[str, calamine.CalamineSheet] = {}

    def likeliest(self) -> str:
        """The first sheet that holds a table, and is not the summary of a larger one."""
        heights = {}
        for name in self.shown:
            sheet = self._sheet(name)
            # A cover page is one column of prose.
            heights[name] = (min(sheet.height, sheet.width) > 1, sheet.height)
            if heights[name] >= (True, _LEAST_ROWS) and len(heights) == 1:
                break
        if not heights:
            raise InputError("The workbook shows no sheet of cells.")
        is_table, tallest = max(heights.values())
        enough = (is_table, min(_LEAST_ROWS, _LEAST_SHARE * tallest))
        return next(name for name, height in heights.items() if height >= enough)

    def grid(
        self, name: str, decimal: str | None, findings: Findings, rows: int | None = None
    ) -> tuple[Grid, str]:
        """A sheet's cells, or its first `rows`, and the mark with which its numbers are written."""
        columns = self._columns(name, rows)
        top = (self._sheet(name).start or (0, 0))[0]
        if rows is None:
            self._fill_merged(name, columns, top, findings)
            self._empty_uncomputed(name, columns, top, findings)
            _tell_of_durations(columns, findings)
        mark = _mark_of_typed_numbers(list(columns.values()), decimal, findings)
        cells = [pa.array([_written(value, mark) for value in it]) for it in columns.values()]
        height = max(map(len, cells), default=0)
        lines, ones = np.arange(height) + top + 1, np.ones(height, np.int64)
        return Grid(
            [*map(trimmed, cells)], lines, ones * len(cells), ones, positions=[*columns]
        ), mark

    def _columns(self, name: str, rows: int | None) -> _Columns:
        sheet = self._sheet(name)
        left = (sheet.start or (0, 0))[1]
        if sheet.width <= _WIDE:
            limits.check_shape(sheet.height, sheet.width)
            columns = zip(*sheet.to_python(nrows=rows, preserve_errors=True), strict=True)
            return dict(enumerate(map(list, columns), left))

        def lines() -> Iterator[list[Any]]:
            every = sheet.iter_rows(preserve_errors=True)
            top = (sheet.start or (0, 0))[0]  # it starts at the sheet's first row, even if empty
            return islice(every, top, None if rows is None else top + rows)

        used = np.zeros(sheet.width, bool)
        for line in lines():
            if line.count("") + sum(line[at] != "" for at in np.flatnonzero(used)) < len(line):
                used |= np.array(line, object) != ""
        places = np.flatnonzero(used).tolist()
        limits.check_shape(sheet.height, len(places))
        columns = zip(*([line[at] for at in places] for line in lines()), strict=True)
        return {left + at: list(column) for at, column in zip(places, columns, strict=True)}

    def _fill_merged(self, name: str, columns: _Columns, top: int, findings: Findings) -> None:
        """A cell that is merged over several rows holds its value for each of them."""
        with _refusing():
            of_ods = workbook_parts.merged_in_ods(self._content, name)
            merged = list(of_ods) if self._is_ods else self._sheet(name).merged_cell_ranges
        filled = set()
        for (first, at), (last, _) in merged:
            cells = columns.get(at, [])
            if top <= first < last and (covered := cells[first - top : last - top + 1]):
                cells[first - top : last - top + 1] = covered[:1] * len(covered)
                filled.add(at)
        if filled:
            findings.remarks.append(
                f"In {_lettered(filled)}, a cell that is merged over several rows counts for each."
            )

    def _empty_uncomputed(self, name: str, columns: _Columns, top: int, findings: Findings) -> None:
        with _refusing():
            formulas = workbook_parts.uncomputed(self._content, name)
        for row, at in formulas:
            if 0 <= row - top < len(columns.get(at, [])):
                columns[at][row - top] = ""
        if formulas:
            findings.remarks.append(
                f"The formulas in {_lettered(at for _, at in formulas)} were never computed, so "
                f"{len(formulas):,} cells are gaps. Recalculate the workbook in a spreadsheet, and "
                "save it."
            )

    def _sheet(self, name: str) -> calamine.CalamineSheet:
        if name not in self.names:
            names = ", ".join(self.names)
            raise InputError(f"The workbook has no sheet {name!r}. Its sheets are {names}.")
        if name not in self._loaded:
            with _refusing():
                sheet = self._book.get_sheet_by_name(name, load_merged_cells=not self._is_ods)
            self._loaded[name] = sheet
        return self._loaded[name]


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError as error:
        raise InputError("The workbook is locked with a password. Save a copy without.") from error
    except (calamine.CalamineError, BadZipFile, ParseError, zlib.error) as error:
        if "limit" in str(error):
            raise InputError(
                "The sheet's cells lie too far apart to be held in memory. Delete those outside "
                "the table, or save it as CSV."
            ) from error
        raise InputError(
            "The file is not a workbook, or it is cut off or damaged. Save it again."
        ) from error


def _lettered(positions: Iterable[int]) -> str:
    letters = [*map(xl_col_to_name, sorted({*positions}))]
    return f"the sheet's column{'s' * (len(letters) > 1)} {', '.join(letters)}"


def _tell_of_durations(columns: _Columns, findings: Findings) -> None:
    if timed := [at for at, cells in columns.items() if timedelta in map(type, cells)]:
        findings.remarks.append(f"In {_lettered(timed)}, durations are hours: 37:30 is 37.5.")


def _mark_of_typed_numbers(
    columns: list[list[object]], chosen: str | None, findings: Findings
) -> str:
    """The decimal mark of the numbers that are stored as text. True numbers have none."""
    texts = (pa.array([v for v in column if isinstance(v, str)], pa.string()) for column in columns)
    numbers = [cells.filter(matches(cells, NUMBER)) for cells in map(trimmed, texts)]
    marks = decimal_marks(Samples.of(numbers), np.ones(len(numbers), bool), chosen, None, findings)
    return marks.of_file or "."


def _written(value: object, mark: str) -> str:
    """A cell as text that reads back as the same value."""
    if isinstance(value, str) and (long := _ODS_DURATION.fullmatch(value)):
        return long.expand(r"\1\2:\3:\4")
    if isinstance(value, timedelta):
        value = value / timedelta(hours=1)
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    return value.value if isinstance(value, calamine.CellError) else str(value)
