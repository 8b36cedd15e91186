"""From a file to a table, with an account of how it was read.

bytes -> grid of cells (`delimited`, `sheets`) -> header and rows (`layout`) -> typed `columns`
"""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from cplcore.arrays import Ints
from cplcore.errors import InputError
from cplcore.tables.columns import typed_columns
from cplcore.tables.delimited import decoded, text_grid
from cplcore.tables.findings import Findings
from cplcore.tables.grid import Grid
from cplcore.tables.layout import find_layout
from cplcore.tables.options import DECIMAL_MARKS, SEPARATORS, ReadOptions
from cplcore.tables.parquet import read_parquet
from cplcore.tables.sheets import read_sheet
from cplcore.tables.sources import Format, Source, content_of, name_of, unpacked
from cplcore.tables.totals import computed_totals, labelled_totals

_CORNER = (12, 20)  # rows and columns of the file that are kept as written, to show
_LARGEST_EXACT = 2**53  # past this, a float does not hold every whole number


class ReadingWarning(UserWarning):
    """`read_table` left something out, or made a choice that the caller should know of."""


@dataclass(frozen=True, eq=False)
class Reading:
    """A table, and how it was got out of its file."""

    table: pd.DataFrame
    """Indexed by each row's line in the file (for Parquet, its number from 1)."""
    name: str = "table"
    """The file's name, without its folder."""
    options: ReadOptions = field(default_factory=ReadOptions)
    """What the user chose. This is what to keep in order to read a similar file."""
    used: ReadOptions = field(default_factory=ReadOptions)
    """Every choice as it was made for this file; None where it did not arise."""
    findings: Findings = field(default_factory=Findings)
    format: Format = "text"
    sheets: tuple[str, ...] = ()
    corner: pd.DataFrame | None = None
    """The file's first cells, as they are written."""
    content: bytes = field(default=b"", repr=False)

    @property
    def unsettled(self) -> bool:
        """Whether the table may be wrong until a question in `findings` is answered."""
        return any(question.required for question in self.findings.questions)

    @property
    def notices(self) -> list[str]:
        """Sentences on what was left out or changed. They quote the file: show them as text."""
        found = self.findings
        return [*map(str, found.set_aside), *map(str, found.strays), *found.remarks]

    @property
    def summary(self) -> str:
        """The choices that were made, in a line."""
        used = self.used
        if self.format == "parquet":
            return "Parquet, with the column types that it states"
        words = {mark: word for word, mark in SEPARATORS.items()}
        parts = (
            f"Sheet {used.sheet}" if used.sheet else f"Text in {used.encoding}",
            used.separator and f"{words.get(used.separator, used.separator)}-separated",
            f"names on line {used.header:,}" if used.header else "no header",
            *(f"decimal {word}" for word, mark in DECIMAL_MARKS.items() if mark == used.decimal),
            used.dates and f"{used.dates} dates",
        )
        return ", ".join(filter(None, parts))

    def again(self, options: ReadOptions) -> "Reading":
        """The same file, read with other options."""
        return read(self.content, options, self.name)


def read(source: Source, options: ReadOptions | None = None, name: str | None = None) -> Reading:
    """Read a local path, a binary file or bytes. What is unclear is in `findings.questions`."""
    options, findings = options or ReadOptions(), Findings()
    content = content_of(source)
    data, file_format = unpacked(content)
    if not data:
        raise InputError("The file is empty.")
    used, sheets, corner = options, (), None
    if file_format == "parquet":
        table = read_parquet(data, findings)
        table.index = _line_index(np.arange(1, len(table) + 1), table)
    else:
        if file_format == "workbook":
            sheet = read_sheet(data, options.sheet, options.decimal, findings)
            grid, sheets = sheet.grid, sheet.all_names
            used = replace(options, sheet=sheet.name, decimal=sheet.decimal, separator=None)
        else:
            data, encoding = decoded(data, options.encoding)
            if encoding == "windows-1252" and not options.encoding:
                findings.remarks.append(
                    "The file was read as Western European (Windows-1252). If letters look wrong, "
                    "choose its encoding."
                )
            grid = text_grid(data, options.separator, findings)
            used = replace(options, sheet=None, encoding=encoding, separator=grid.separator)
        table, used = _table_in(grid, used, findings)
        corner = grid.head(*_CORNER)
    name = name or name_of(source)
    return Reading(table, name, options, used, findings, file_format, sheets, corner, content)


def read_table(source: Source, **options: Any) -> pd.DataFrame:
    """The table in a path or binary file, indexed by line. The keywords are `ReadOptions`'.

    Raises InputError if the numbers can be read in two ways, and warns of all that `read` would
    report: lines set aside, stray cells, dates left as text.
    """
    reading = read(source, ReadOptions(**options))
    for question in reading.findings.questions:
        message = question.with_answers(lambda option, value: f"{option}={value!r}")
        if question.required:
            raise InputError(message)
        warnings.warn(message, ReadingWarning, stacklevel=2)
    for notice in reading.notices:
        warnings.warn(notice, ReadingWarning, stacklevel=2)
    return reading.table


def _table_in(
    grid: Grid, options: ReadOptions, findings: Findings
) -> tuple[pd.DataFrame, ReadOptions]:
    layout = find_layout(grid, options, findings)
    rows, columns = layout.rows, layout.columns
    drop_totals = not (options.keep_totals or options.last_line)
    if drop_totals and (labelled := int(labelled_totals(columns).sum())):
        # Before the columns get their types, or "Total" would be a stray cell among dates.
        findings.put_aside("a total", grid, rows[-labelled:])
        rows, columns = rows[:-labelled], [cells[:-labelled] for cells in columns]

    cells = dict(zip(layout.names, columns, strict=True))
    typed = typed_columns(cells, grid.lines[rows], options, grid.separator, findings)
    table = typed.table
    if drop_totals and (totals := computed_totals(table, columns)).any():
        findings.put_aside("a total of other rows", grid, rows[totals])
        table, rows = table[~totals], rows[~totals]

    table = pd.DataFrame({name: _narrowed(column) for name, column in table.items()}, copy=False)
    table.index = _line_index(grid.lines[rows], table)
    return table, replace(
        options,
        header=layout.header,
        first_line=int(table.index[0]),
        last_line=int(table.index[-1]),
        decimal=typed.decimal,
        dates=typed.dates,
    )


def _narrowed(column: pd.Series) -> pd.Series:
    """Whole numbers as integers, whether they were written 12 or 12.0."""
    if column.dtype.kind != "f" or not column.iloc[0].is_integer():
        return column
    values = column.to_numpy()
    whole = (np.abs(values) <= _LARGEST_EXACT).all() and (values == np.rint(values)).all()
    return column.astype(np.int64) if whole else column


def _line_index(lines: Ints, table: pd.DataFrame) -> pd.Index:
    # pandas cannot sort or group by a name that both a column and the index have.
    return pd.Index(lines, name="line in file" if "line" in table.columns else "line")
