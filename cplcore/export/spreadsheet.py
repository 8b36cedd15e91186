"""CSV and xlsx that are safe to open in a spreadsheet: users' text never becomes a formula."""

import codecs
import math
from contextlib import suppress
from datetime import date, time
from io import BytesIO
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import ArrayLike

from cplcore.errors import InputError
from cplcore.tables.kinds import kind_of

if TYPE_CHECKING:
    from xlsxwriter.worksheet import Worksheet

_FORMULA_START = r"^([\s\v\x{85}\pZ]*[=+\-@]|[\t\r])"

# What a sheet of Excel can hold. The first of its rows goes to the names.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 1_048_575, 16_384, 32_767
_MOST_DIGITS = 15
_FIRST_YEAR = 1901  # it has no dates before 1900, and takes that for a leap year
_WIDTHS = (11, 48)  # of a column, in characters
_AT_A_TIME = 10_000  # rows that are Python objects at once


def with_columns(table: pd.DataFrame, /, **columns: ArrayLike) -> pd.DataFrame:
    """`table` and then `columns`. One of the table's own that has such a name gains a `_`."""
    renamed = {}
    for name in columns.keys() & set(table.columns):
        renamed[name] = f"{name}_"
        while renamed[name] in table.columns:
            renamed[name] += "_"
    return table.rename(columns=renamed).assign(**columns)


def safe_csv(table: pd.DataFrame, header: bool = True) -> bytes:
    """`table` as CSV, with its index if that has a name. Without `header`, it continues a file.

    Text that a spreadsheet would compute gets a leading apostrophe. The byte-order mark is what
    tells Excel that the file is UTF-8.
    """
    names, columns = _in_arrow(table)
    cells = pa.table([*map(_defused, columns)], _defused(pa.array(names, pa.string())).to_pylist())
    file = BytesIO()
    file.write(codecs.BOM_UTF8 * header)
    pyarrow.csv.write_csv(cells, file, pyarrow.csv.WriteOptions(include_header=header))
    return file.getvalue()


def safe_xlsx(table: pd.DataFrame) -> bytes:
    """`table` as a workbook of one sheet, with its index if that has a name.

    Text is stored as text, so it needs no apostrophe. Dates keep their clock, without its zone.
    """
    import xlsxwriter

    names, columns = _in_arrow(table)
    columns = [
        each.dictionary_decode() if pa.types.is_dictionary(each.type) else each for each in columns
    ]
    longest = [
        max(len(name), _longest(column)) for name, column in zip(names, columns, strict=True)
    ]
    for count, limit, what in (
        (len(table), _MOST_ROWS, "rows"),
        (len(names), _MOST_COLUMNS, "columns"),
        (max(longest, default=0), _LONGEST_CELL, "characters in one cell"),
    ):
        if count > limit:
            raise InputError(
                f"The table has {count:,} {what}, and Excel holds {limit:,}. Save it as CSV."
            )
    file = BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet("Rows")
        sheet.set_row(0, None, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for at, column in enumerate(columns):
            shown = _date_format(column.type)
            width = min(max(_WIDTHS[0], longest[at] + 2, len(shown) + 1), _WIDTHS[1])
            sheet.set_column(at, at, width, book.add_format({"num_format": shown or "General"}))
        for at, name in enumerate(names):
            _write(sheet, 0, at, name)
        for start in range(0, len(table), _AT_A_TIME):
            part = (column[start : start + _AT_A_TIME].to_pylist() for column in columns)
            for row, cells in enumerate(zip(*part, strict=True), start + 1):
                for at, cell in enumerate(cells):
                    if cell is not None:
                        _write(sheet, row, at, cell)
    return file.getvalue()


def _in_arrow(table: pd.DataFrame) -> tuple[list[str], list[pa.Array]]:
    if table.index.name is not None:
        table = table.reset_index(allow_duplicates=True)
    return [*map(str, table.columns)], [_array(column) for _, column in table.items()]


def _array(column: pd.Series) -> pa.Array:
    """Text, truth values, and numbers, dates and times in the coarsest unit that loses nothing."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype != "str":
        column = pd.Series(column.to_numpy())
    if kind_of(column) == "text" and column.dtype.kind != "b" and column.dtype != "category":
        column = column.astype("str")
    cells = pa.array(column)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    with suppress(pa.ArrowInvalid):
        if pa.types.is_floating(cells.type):  # or Arrow writes 12345678901 with an exponent
            whole = cells.cast(pa.int64())
            return whole if whole.cast(cells.type).equals(cells) else cells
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
        return pc.replace_substring_regex(cells, _FORMULA_START, r"'\1", max_replacements=1)
    return cells


def _longest(cells: pa.Array) -> int:
    return (pc.max(pc.utf8_length(cells)).as_py() or 0) if _is_text(cells) else 0


def _date_format(kind: pa.DataType) -> str:
    day = "yyyy-mm-dd" * (pa.types.is_date(kind) or pa.types.is_timestamp(kind))
    clock = "hh:mm:ss" * (pa.types.is_time(kind) or pa.types.is_timestamp(kind))
    return f"{day} {clock}".strip()


def _write(sheet: "Worksheet", row: int, column: int, cell: Any) -> None:
    """What Excel cannot hold as it is, such as infinity or a number of 17 digits, is text."""
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (
        isinstance(cell, int) and abs(cell) < 10**_MOST_DIGITS
    ):
        sheet.write_number(row, column, cell)
    elif isinstance(cell, time) or (isinstance(cell, date) and cell.year >= _FIRST_YEAR):
        sheet.write_datetime(row, column, cell)
    elif (text := str(cell)).startswith("<r>"):  # XlsxWriter would take it for its own XML
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
