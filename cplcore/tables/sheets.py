"""The cells of the sheets of an xlsx, xls or ods workbook."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from io import BytesIO

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from cplcore.errors import InputError
from cplcore.tables import limits
from cplcore.tables.cells import Samples, matches, trimmed
from cplcore.tables.findings import Findings
from cplcore.tables.grid import Grid
from cplcore.tables.numbers import NUMBER, decimal_marks

# A sheet with this many rows holds data. A shorter one, beside one twice its size, is a summary.
_LEAST_ROWS = 50
_LEAST_SHARE = 0.5


class Workbook:
    def __init__(self, content: bytes) -> None:
        with _refusing():
            self._book = calamine.CalamineWorkbook.from_filelike(BytesIO(content))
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
        mark = _mark_of_typed_numbers(list(columns.values()), decimal, findings)
        cells = [pa.array([_written(value, mark) for value in it]) for it in columns.values()]
        height, top = max(map(len, cells), default=0), (self._sheet(name).start or (0, 0))[0]
        lines, ones = np.arange(height) + top + 1, np.ones(height, np.int64)
        return Grid(
            [*map(trimmed, cells)], lines, ones * len(cells), ones, positions=[*columns]
        ), mark

    def _columns(self, name: str, rows: int | None) -> dict[int, list[object]]:
        """The values, by the position of their column in the sheet."""
        sheet = self._sheet(name)
        limits.check_shape(sheet.height, sheet.width)
        columns = zip(*sheet.to_python(nrows=rows, preserve_errors=True), strict=True)
        return dict(enumerate(map(list, columns), (sheet.start or (0, 0))[1]))

    def _sheet(self, name: str) -> calamine.CalamineSheet:
        if name not in self.names:
            names = ", ".join(self.names)
            raise InputError(f"The workbook has no sheet {name!r}. Its sheets are {names}.")
        if name not in self._loaded:
            with _refusing():
                self._loaded[name] = self._book.get_sheet_by_name(name, load_merged_cells=False)
        return self._loaded[name]


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError as error:
        raise InputError("The workbook is locked with a password. Save a copy without.") from error
    except calamine.CalamineError as error:
        if "limit" in str(error):
            raise InputError(
                "The sheet's cells lie too far apart to be held in memory. Delete those outside "
                "the table, or save it as CSV."
            ) from error
        raise InputError(
            "The file is not a workbook, or it is cut off or damaged. Save it again."
        ) from error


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
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return value.value if isinstance(value, calamine.CellError) else str(value)
