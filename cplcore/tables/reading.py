"""From a file to a table, with an account of how it was read.

bytes -> grid of cells (`delimited`, `sheets`) -> header and rows (`layout`) -> typed `columns`
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cplcore.arrays import Ints
from cplcore.errors import InputError
from cplcore.tables import codes, plain
from cplcore.tables.columns import Plan, plan_columns, typed_columns
from cplcore.tables.dates import EPOCH
from cplcore.tables.delimited import decoded, text_grid
from cplcore.tables.findings import Findings
from cplcore.tables.grid import Grid
from cplcore.tables.layout import Layout, find_layout
from cplcore.tables.missing import MissingCode, likely_missing_codes
from cplcore.tables.options import DECIMAL_MARKS, SEPARATORS, ReadOptions
from cplcore.tables.sheets import Workbook
from cplcore.tables.sources import (
    TYPED_FORMATS,
    Content,
    Format,
    Source,
    content_of,
    name_of,
    unpacked,
)
from cplcore.tables.totals import computed_totals, labelled_totals
from cplcore.tables.typed_files import read_typed

_CORNER = (12, 20)  # rows and columns of the file that are kept as written, to show
_HEADER_ROWS = 400  # of a sheet: enough to find its header, and rows to tell that from


class ReadingWarning(UserWarning):
    """`read_table` left something out, or made a choice that the caller should know of."""


@dataclass(frozen=True, eq=False)
class Reading:
    """A table, and how it was got out of its file."""

    table: pd.DataFrame
    """Indexed by each row's line in the file (in Parquet and the like, its number from 1)."""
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
    source: Path | bytes = field(default=b"", repr=False)
    """Where to get the file again."""
    positions: dict[str, int] = field(default_factory=dict)
    """Where each column is when a spreadsheet opens the file, with A as 0."""
    first_free_column: int = 0
    """The first one to the right of all that stands on the table's lines."""

    def __post_init__(self) -> None:
        if not self.positions:  # a table with no sheet behind it starts at A, and has no holes
            object.__setattr__(self, "positions", {n: at for at, n in enumerate(self.table)})
            object.__setattr__(self, "first_free_column", self.table.shape[1])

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
        if self.format in TYPED_FORMATS:
            return f"{TYPED_FORMATS[self.format]}, with the column types that it states"
        if self.format == "saved":
            return "The table as it was saved with the analysis"
        words = {mark: word for word, mark in SEPARATORS.items()}
        parts = (
            f"Sheet {used.sheet}" if used.sheet else f"Text in {used.encoding}",
            used.separator and f"{words.get(used.separator, used.separator)}-separated",
            f"names on line {used.header:,}" if used.header else "no header",
            *(f"decimal {word}" for word, mark in DECIMAL_MARKS.items() if mark == used.decimal),
            used.dates and f"{used.dates} dates",
        )
        return ", ".join(filter(None, parts))

    @cached_property
    def suspected_codes(self) -> dict[MissingCode, str]:
        """Numbers that may stand for "missing", each with a sentence that says why."""
        return {code: code.suspicion(self.table) for code in likely_missing_codes(self.table)}

    def again(self, options: ReadOptions) -> "Reading":
        """The same file, read with other options."""
        return read(self.source, options, self.name)


def read(source: Source, options: ReadOptions | None = None, name: str | None = None) -> Reading:
    """Read a local path, a binary file or bytes. What is unclear is in `findings.questions`."""
    options, findings = options or ReadOptions(), Findings()
    content = content_of(source)
    kept = content if isinstance(content, bytes) else Path(str(source)).absolute()
    data, file_format = unpacked(content)
    if not data:
        raise InputError("The file is empty.")
    if file_format in TYPED_FORMATS:
        columns = read_typed(bytes(data), file_format, options, findings)
        rows = len(next(iter(columns.values())))
        reading = Reading(_indexed(columns, np.arange(rows) + 1), findings=findings)
    elif file_format == "workbook":
        reading = _from_workbook(Workbook(bytes(data)), options, findings)
    else:
        reading = _from_text(data, data if isinstance(data, bytes) else kept, options)
    name = name or name_of(source)
    return replace(reading, name=name, options=options, format=file_format, source=kept)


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


def _from_workbook(book: Workbook, options: ReadOptions, findings: Findings) -> Reading:
    name = book.likeliest() if options.sheet is None else options.sheet
    if options.sheet is None and (others := [each for each in book.names if each != name]):
        findings.remarks.append(f"The sheet {name} was read, not {' or '.join(others)}.")
    reading = _from_sheet(book, replace(options, sheet=name), findings)
    for other in book.shown:
        if other != name and (rows := _rows_under(set(reading.table), book, other)):
            findings.other_sheets[other] = rows
            findings.remarks.append(
                f"The sheet {other} has the same columns. Its {rows:,} rows were not read."
            )
    return replace(reading, sheets=book.names)


def _from_sheet(book: Workbook, options: ReadOptions, findings: Findings) -> Reading:
    grid, mark = book.grid(str(options.sheet), options.decimal, findings)
    return _from_grid(grid, replace(options, encoding=None, decimal=mark), findings, book.epoch)


def _rows_under(names: set[str], book: Workbook, sheet: str) -> int:
    """How many rows a sheet holds, if its columns have these names; else 0."""
    with suppress(InputError):
        top, _ = book.grid(sheet, None, Findings(), _HEADER_ROWS)
        if set(find_layout(top, ReadOptions(), Findings()).cells) == names:
            return len(_from_sheet(book, ReadOptions(sheet=sheet), Findings()).table)
    return 0


def _from_text(content: Content, source: Path | bytes, options: ReadOptions) -> Reading:
    reading = None
    if len(content) >= plain.LARGE and not options.last_line:
        with suppress(InputError):  # the sample's lines are not the file's, so its message is wrong
            reading = _by_short_cut(content, source, options)
    if reading is None:
        findings = Findings()
        data, encoding = decoded(bytes(content), options.encoding, findings)
        grid = text_grid(data, options.separator)
        reading = _from_grid(grid, replace(options, sheet=None, encoding=encoding), findings)
    if reading.used.encoding == "windows-1252" and not options.encoding:
        reading.findings.remarks.append(
            "The file was read as Western European (Windows-1252). If letters look wrong, choose "
            "its encoding."
        )
    return reading


def _from_grid(grid: Grid, options: ReadOptions, findings: Findings, epoch: str = EPOCH) -> Reading:
    layout = find_layout(grid, options, findings)
    rows, cells = layout.rows, layout.cells
    drop_totals = not (options.keep_totals or options.last_line)
    if drop_totals and (labelled := labelled_totals(list(cells.values()))):
        # Before the columns get their types, or "Total" would be a stray cell among dates.
        findings.put_aside("a total", grid, rows[-labelled:])
        rows, cells = rows[:-labelled], {name: each[:-labelled] for name, each in cells.items()}

    def typed(findings: Findings) -> tuple[Plan, dict[str, pd.Series], str | None]:
        plan = replace(plan_columns(cells, options, grid.separator, findings), epoch=epoch)
        return plan, *typed_columns(cells, plan, grid.lines[rows], options, findings)

    plan, columns, order = typed(of_columns := Findings())
    if drop_totals and (totals := computed_totals(list(columns.values()))).any():
        findings.put_aside("a total of other rows", grid, rows[totals])
        rows, cells = rows[~totals], {name: each.filter(~totals) for name, each in cells.items()}
        plan, columns, order = typed(of_columns := Findings())  # now without the totals' labels
    findings.strays += of_columns.strays
    findings.remarks += of_columns.remarks
    findings.questions += of_columns.questions
    used = replace(options, decimal=plan.decimal, dates=order)
    return _reading(columns, grid.lines[rows], grid, layout, used, findings)


def _by_short_cut(content: Content, source: Path | bytes, options: ReadOptions) -> Reading | None:
    """What `_from_grid` would give, if the file is plain enough for `plain` to parse it."""
    findings = Findings()
    sample = plain.Sample.of(content, options, findings)
    if sample is None or labelled_totals(list(sample.layout.cells.values())):
        return None
    grid, layout = sample.grid, sample.layout
    plan = plan_columns(layout.cells, options, grid.separator, findings)
    cells = None if findings.questions else sample.parse_whole(content, source, plan)
    if cells is None:
        return None
    first = grid.lines[layout.rows[0]]
    lines = np.arange(first, first + len(next(iter(cells.values()))))
    columns, order = typed_columns(cells, plan, lines, options, findings)
    if findings.strays or computed_totals(list(columns.values())).any():
        return None  # stray cells may be a note or a repeated header
    used = replace(options, sheet=None, encoding=sample.encoding, decimal=plan.decimal, dates=order)
    return _reading(columns, lines, grid, layout, used, findings)


def _reading(
    columns: dict[str, pd.Series],
    lines: Ints,
    grid: Grid,
    layout: Layout,
    used: ReadOptions,
    findings: Findings,
) -> Reading:
    used = replace(used, first_line=int(lines[0]), last_line=int(lines[-1]), header=layout.header)
    return Reading(
        _indexed({name: _narrowed(column) for name, column in columns.items()}, lines),
        used=replace(used, separator=grid.separator),
        findings=findings,
        corner=grid.head(*_CORNER),
        positions=layout.positions,
        first_free_column=layout.first_free_column,
    )


def _narrowed(column: pd.Series) -> pd.Series:
    """Whole numbers as integers, whether they were written 12 or 12.0."""
    if column.dtype.kind != "f" or not (values := column.to_numpy())[0].is_integer():
        return column
    whole = (np.abs(values) <= codes.LARGEST_EXACT).all() and (values == np.rint(values)).all()
    return column.astype(np.int64) if whole else column


def _indexed(columns: dict[str, pd.Series], lines: Ints) -> pd.DataFrame:
    # pandas cannot sort or group by a name that both a column and the index have.
    index = pd.Index(lines, name="line in file" if "line" in columns else "line", copy=False)
    return pd.DataFrame({name: each.array for name, each in columns.items()}, index, copy=False)
