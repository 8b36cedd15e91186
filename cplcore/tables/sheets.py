"""The cells of one sheet of an xlsx, xls or ods workbook."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Sheet:
    grid: Grid
    name: str
    all_names: tuple[str, ...]
    decimal: str
    """The mark with which the grid's numbers are written."""


def read_sheet(content: bytes, name: str | None, decimal: str | None, findings: Findings) -> Sheet:
    """The named sheet, or the first that holds a table."""
    try:
        workbook = calamine.CalamineWorkbook.from_filelike(BytesIO(content))
        sheet = _chosen(workbook, name)
        limits.check_shape(sheet.height, sheet.width)
        rows = sheet.to_python(preserve_errors=True)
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
    others = [other for other in workbook.sheet_names if other != sheet.name]
    if others and name is None:
        findings.remarks.append(f"The sheet {sheet.name} was read, not {' or '.join(others)}.")

    columns = list(zip(*rows, strict=True))
    mark = _mark_of_typed_numbers(columns, decimal, findings)
    cells = [pa.array([_written(value, mark) for value in column]) for column in columns]
    lines = np.arange(len(rows)) + (sheet.start or (0, 0))[0] + 1
    grid = Grid([*map(trimmed, cells)], lines, np.full(len(rows), len(cells)))
    return Sheet(grid, sheet.name, tuple(workbook.sheet_names), mark)


def _chosen(workbook: calamine.CalamineWorkbook, name: str | None) -> calamine.CalamineSheet:
    if name is not None:
        if name not in workbook.sheet_names:
            names = ", ".join(workbook.sheet_names)
            raise InputError(f"The workbook has no sheet {name!r}. Its sheets are {names}.")
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
    seen = []
    for about in workbook.sheets_metadata:
        shown = about.visible == calamine.SheetVisibleEnum.Visible
        if shown and about.typ == calamine.SheetTypeEnum.WorkSheet:
            seen.append(_chosen(workbook, about.name))
            if min(seen[-1].height, seen[-1].width) > 1:  # a cover page is one column of prose
                return seen[-1]
    if not seen:
        raise InputError("The workbook shows no sheet of cells.")
    return max(seen, key=lambda sheet: sheet.height * sheet.width)


def _mark_of_typed_numbers(
    columns: list[tuple[object, ...]], chosen: str | None, findings: Findings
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
