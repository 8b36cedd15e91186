"""CSV and xlsx that are safe to open in a spreadsheet: users' text never becomes a formula."""

import codecs
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date, time
from io import BytesIO
from typing import TYPE_CHECKING, Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import ArrayLike

from cplcore.errors import InputError
from cplcore.files import scratch_folder
from cplcore.kinds import kind_of
from cplcore.review.ignoring import drop_ignored

if TYPE_CHECKING:
    from xlsxwriter import Workbook
    from xlsxwriter.format import Format
    from xlsxwriter.worksheet import Worksheet

_FORMULA_START = r"^([\s\v\x{85}\pZ]*[=+\-@]|[\t\r])"
_SIGNED_DIGITS = r"^[+-][0-9]+$"  # an id or a phone number, in which there is nothing to compute

# What a sheet of Excel can hold. The first of its rows goes to the names.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 1_048_575, 16_384, 32_767
_MOST_DIGITS = 15
_FIRST_YEAR = 1901  # it has no dates before 1900, and takes that for a leap year
_WIDTHS = (11, 48)  # of a column, in characters
_MARKED = "#ffe08a"
_AT_A_TIME = 10_000  # rows that are Python objects at once

Marks = Mapping[tuple[int, str], str]
"""Cells to highlight, by their row's position and their column, each with a comment."""


def with_columns(table: pd.DataFrame, /, **columns: ArrayLike) -> pd.DataFrame:
    """`table` and then `columns`. One of the table's own that has such a name gains a `_`.

    The columns that a prepared table marks as ignored are left out. `attrs["added"]` names the
    new ones.
    """
    table, renamed = drop_ignored(table), {}
    for name in columns.keys() & set(table.columns):
        renamed[name] = f"{name}_"
        while renamed[name] in table.columns:
            renamed[name] += "_"
    table = table.rename(columns=renamed).assign(**columns)
    table.attrs["added"] = list(columns)
    return table


def safe_csv(table: pd.DataFrame, header: bool = True, separator: str = ",") -> bytes:
    """`table` as CSV, with its index if that has a name. Without `header`, it continues a file.

    Text that a spreadsheet would compute gets a leading apostrophe. The byte-order mark is what
    tells Excel that the file is UTF-8.
    """
    names, columns = arrow_columns(table)
    columns = [_defused(_narrowed(column)) for column in columns]
    cells = pa.table(columns, _defused(pa.array(names, pa.string())).to_pylist())
    file = BytesIO()
    file.write(codecs.BOM_UTF8 * header)
    options = pyarrow.csv.WriteOptions(include_header=header, delimiter=separator)
    pyarrow.csv.write_csv(cells, file, options)
    return file.getvalue()


def safe_xlsx(table: pd.DataFrame) -> bytes:
    """`table` as a workbook of one sheet, with its index if that has a name."""
    return safe_workbook({"Rows": table})


def safe_workbook(sheets: Mapping[str, pd.DataFrame], marks: Marks | None = None) -> bytes:
    """`marks` are for the first sheet."""
    with _workbook(file := BytesIO()) as book:
        for place, (name, table) in enumerate(sheets.items()):
            _Sheet(book, name).append(table, None if place else marks)
    return file.getvalue()


@contextmanager
def xlsx_writer(file: BinaryIO) -> Iterator[Callable[[pd.DataFrame], object]]:
    """What adds batches of rows to a workbook of one sheet.

    Text is stored as text, so it needs no apostrophe. Dates keep their clock, without its zone.
    """
    with _workbook(file) as book:
        yield _Sheet(book, "Rows").append


@contextmanager
def _workbook(file: BinaryIO) -> Iterator["Workbook"]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with scratch_folder() as folder:
        options = {"constant_memory": True, "remove_timezone": True, "tmpdir": str(folder)}
        try:
            with Workbook(file, options) as book:
                yield book
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps


def check_fits_sheet(rows: int, columns: int = 0, longest_cell: int = 0) -> None:
    for count, limit, what in (
        (rows, _MOST_ROWS, "rows"),
        (columns, _MOST_COLUMNS, "columns"),
        (longest_cell, _LONGEST_CELL, "characters in one cell"),
    ):
        if count > limit:
            raise InputError(
                f"The table has {count:,} {what}, and Excel holds {limit:,}. Save it as CSV."
            )


def arrow_columns(table: pd.DataFrame) -> tuple[list[str], list[pa.Array]]:
    """The names and cells, the index first if it has a name. What has no other type is text."""
    if table.index.name is not None:
        table = table.reset_index(allow_duplicates=True)
    return [*map(str, table.columns)], [_array(column) for _, column in table.items()]


def decoded(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def as_integers(cells: pa.Array) -> pa.Array:
    """Floats that are all whole, as integers. Any other cells stay as they are."""
    with suppress(pa.ArrowInvalid):
        if pa.types.is_floating(cells.type):
            whole = cells.cast(pa.int64())
            return whole if whole.cast(cells.type).equals(cells) else cells
    return cells


class _Sheet:
    def __init__(self, book: "Workbook", name: str) -> None:
        self._book, self._sheet = book, book.add_worksheet(name)
        self._filled = 0  # rows, that of the names among them

    def append(self, table: pd.DataFrame, marks: Marks | None = None) -> None:
        names, columns = arrow_columns(table)
        columns = [decoded(_narrowed(column)) for column in columns]
        longest = [max(len(n), _longest(c)) for n, c in zip(names, columns, strict=True)]
        check_fits_sheet(max(self._filled - 1, 0) + len(table), len(names), max(longest, default=0))
        shown = [_date_format(column.type) for column in columns]
        if not self._filled:
            self._begin(
                names, [max(n + 2, len(s) + 1) for n, s in zip(longest, shown, strict=True)]
            )
        styles = [self._book.add_format({"num_format": each}) if each else None for each in shown]
        marked = self._book.add_format({"bg_color": _MARKED})
        places = {name: at for at, name in enumerate(names)}
        notes = {
            (self._filled + row, places.get(name)): text
            for (row, name), text in (marks or {}).items()
        }
        for start in range(0, len(table), _AT_A_TIME):
            part = (column[start : start + _AT_A_TIME].to_pylist() for column in columns)
            for row, cells in enumerate(zip(*part, strict=True), self._filled + start):
                for at, cell in enumerate(cells):
                    if cell is not None:
                        note = notes and notes.get((row, at))
                        _write(self._sheet, row, at, cell, marked if note else styles[at])
                        if note:
                            self._sheet.write_comment(row, at, note)
        self._filled += len(table)

    def _begin(self, names: list[str], widths: list[int]) -> None:
        self._sheet.set_row(0, None, self._book.add_format({"bold": True}))
        self._sheet.freeze_panes(1, 0)
        for at, (name, width) in enumerate(zip(names, widths, strict=True)):
            self._sheet.set_column(at, at, min(max(_WIDTHS[0], width), _WIDTHS[1]))
            _write(self._sheet, 0, at, name)
        self._filled = 1


def _array(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype != "str":
        column = pd.Series(column.to_numpy())
    if kind_of(column) == "text" and column.dtype.kind != "b" and column.dtype != "category":
        column = column.astype("str")
    cells = pa.array(column)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _narrowed(cells: pa.Array) -> pa.Array:
    """Numbers, dates and times in the coarsest unit that loses nothing."""
    cells = as_integers(cells)  # or Arrow writes 12345678901 with an exponent
    with suppress(pa.ArrowInvalid):
        if pa.types.is_time(cells.type):
            return cells.cast(pa.time32("s"))
        if pa.types.is_timestamp(cells.type):
            cells = cells.cast(pa.timestamp("s", cells.type.tz))
            if cells.type.tz is None and cells.cast(pa.date32()).cast(cells.type).equals(cells):
                return cells.cast(pa.date32())
    return cells


def _is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def _defused(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return pa.DictionaryArray.from_arrays(cells.indices, _defused(cells.dictionary))
    if _is_text(cells) and pc.any(pc.match_substring_regex(cells, _FORMULA_START)).as_py():
        quoted = pc.replace_substring_regex(cells, _FORMULA_START, r"'\1", max_replacements=1)
        return pc.if_else(pc.match_substring_regex(cells, _SIGNED_DIGITS), cells, quoted)
    return cells


def _longest(cells: pa.Array) -> int:
    return (pc.max(pc.utf8_length(cells)).as_py() or 0) if _is_text(cells) else 0


def _date_format(kind: pa.DataType) -> str:
    day = "yyyy-mm-dd" * (pa.types.is_date(kind) or pa.types.is_timestamp(kind))
    clock = "hh:mm:ss" * (pa.types.is_time(kind) or pa.types.is_timestamp(kind))
    return f"{day} {clock}".strip()


def _write(
    sheet: "Worksheet", row: int, column: int, cell: Any, style: "Format | None" = None
) -> None:
    """What Excel cannot hold as it is, such as infinity or a number of 17 digits, is text."""
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell, style)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (
        isinstance(cell, int) and abs(cell) < 10**_MOST_DIGITS
    ):
        sheet.write_number(row, column, cell, style)
    elif isinstance(cell, time) or (isinstance(cell, date) and cell.year >= _FIRST_YEAR):
        sheet.write_datetime(row, column, cell, style)
    elif (text := str(cell)).startswith("<r>"):  # XlsxWriter would take it for its own XML
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text, style)
