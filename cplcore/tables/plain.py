"""A large file whose rows are all alike: decide on a sample, and let pandas parse the whole.

This short cut is several times faster than cutting every cell out as text first. It gives up,
with None, on anything that the long way would treat differently from pandas.
"""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cplcore.kinds import Kind
from cplcore.tables import codes, limits
from cplcore.tables.cells import Cells, count_of, matches, trimmed
from cplcore.tables.columns import Plan
from cplcore.tables.dates import parse_iso
from cplcore.tables.delimited import TEXT_FORMULA, decoded, text_grid
from cplcore.tables.findings import Findings
from cplcore.tables.grid import Grid
from cplcore.tables.layout import Layout, find_layout
from cplcore.tables.options import ReadOptions
from cplcore.tables.sources import Content

LARGE = 2_000_000
"""Bytes from which the short cut is worth trying."""

_HEAD_BYTES = 1 << 15
_SLICES = 16
_SLICE_BYTES = 1 << 11
_ASCII_BASED = ("utf-8", "utf-8-sig", "windows-1252")  # in which a line ends at the byte \n
_TYPED_BY_PANDAS = r"(?i)true|false|[-+]?\d*[.,]?\d*(e[-+]?\d+)?"


@dataclass(frozen=True, eq=False)
class Sample:
    """A file's first and last lines, and a few at even steps between, read the long way."""

    grid: Grid
    layout: Layout
    encoding: str
    padded: bool
    """Whether a space stands between a separator and a quotation mark."""

    @classmethod
    def of(cls, content: Content, options: ReadOptions, findings: Findings) -> "Sample | None":
        """None unless every line, from the first row of data on, is a row of full width."""
        lines = _some_lines(content)
        if len(lines) > len(content) / 2 or TEXT_FORMULA in lines:
            return None
        data, encoding = decoded(lines, options.encoding, findings)
        if encoding not in _ASCII_BASED:
            return None
        grid = text_grid(data, options.separator)
        layout = find_layout(grid, options, findings)
        first, rows, width = layout.rows[0], len(layout.rows), len(layout.cells)
        alike = (
            grid.separator != " "
            and rows == len(grid.lines) - first == grid.lines[-1] - grid.lines[first] + 1
            and (grid.widths[first:] == width).all()
        )
        # The long way counts the lines, and refuses too many before spending memory on them.
        if not (alike and limits.allows(rows * len(content) // len(lines), width)):
            return None
        return cls(grid, layout, encoding, padded=f'{grid.separator} "'.encode() in data)

    def parse_whole(
        self, content: Content, source: Path | bytes, plan: Plan
    ) -> dict[str, Cells | pd.Series] | None:
        """Bare numbers and ISO dates as finished columns, and the others as cells."""
        decimal = "," if plan.decimal == "," != self.grid.separator else "."
        bare = {name for name in plan.bare if plan.marks[name] == decimal}
        bare -= {name for name in plan.whole if codes.may_be_codes(self.layout.cells[name])}
        try:
            table = self._read_csv(source, decimal, bare, plan.gaps)
        except ValueError:
            return None
        limits.check_shape(*table.shape)
        with ThreadPoolExecutor() as pool:
            texts = {
                name: pool.submit(_dates_or_cells, table[name], kind)
                for name, kind in plan.kinds.items()
                if name not in bare
            }
            columns = {
                name: _finite(column) if name in bare else texts[name].result()
                for name, column in table.items()
            }
        if any(column is None for column in columns.values()):
            return None
        whole = (table[name] for name in bare & plan.whole)
        if any(codes.outgrows_floats(column.min(), column.max()) for column in whole):
            return None
        if plan.decimal is None and (table.select_dtypes("float") % 1 > 0).any(axis=None):
            return None  # a decimal point that the sample did not show may be a thousands mark
        if table.iloc[:, -1].hasnans and not self._has_whole_rows(table, content):
            return None
        return columns

    def _read_csv(
        self, source: Path | bytes, decimal: str, bare: set[str], gaps: tuple[str, ...]
    ) -> pd.DataFrame:
        cells = self.layout.cells
        others = [name for name in cells if name not in bare]
        # Naming a column's type slows pandas down, so that is done only where it could go wrong.
        named = [name for name in others if matches(cells[name], _TYPED_BY_PANDAS).any()]
        marks = {name: ["", *gaps] if name in bare else [""] for name in cells}
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                source if isinstance(source, Path) else BytesIO(source),  # a path: on all cores
                sep=self.grid.separator,
                decimal=decimal,
                encoding=self.encoding,
                compression=None,
                names=list(cells),
                skiprows=int(self.layout.rows[0]),
                dtype=dict.fromkeys(named, "str") or None,
                na_values=marks if gaps else [""],
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=self.padded,
            )

    def _has_whole_rows(self, table: pd.DataFrame, content: Content) -> bool:
        """pandas fills blank and short lines up with gaps. Counting the separators shows them."""
        if table[table.iloc[:, -1].isna()].isna().all(axis=1).any():
            return False
        start, separator = 0, str(self.grid.separator)
        for _ in range(self.grid.lines[self.layout.rows[0]] - 1):
            start = content.find(b"\n", start) + 1
        between = len(table) * (table.shape[1] - 1)
        texts = (_cells(column) for _, column in table.items() if column.dtype == "str")
        within = sum(count_of(separator, cells) for cells in texts)
        written = np.count_nonzero(np.frombuffer(content, np.uint8, offset=start) == ord(separator))
        return bool(written == between + within)


def _some_lines(content: Content) -> bytes:
    parts, end = [], 0
    for start in np.linspace(0, len(content) - _SLICE_BYTES, _SLICES + 1, dtype=int):
        begin = max(end, content.rfind(b"\n", 0, start) + 1)
        end = content.find(b"\n", begin + _SLICE_BYTES if start else _HEAD_BYTES) + 1
        end = end or len(content)
        parts.append(content[begin:end])
    return b"".join([*parts, content[end:]])


def _finite(column: pd.Series) -> pd.Series | None:
    kind = column.dtype.kind
    return (
        column if kind == "i" or (kind == "f" and not np.isinf(column.to_numpy()).any()) else None
    )


def _dates_or_cells(column: pd.Series, kind: Kind) -> Cells | pd.Series | None:
    """None if the column is not text, or a cell of it runs over several lines."""
    if column.dtype != "str":
        return None
    if kind == "date" and (days := parse_iso(pa.chunked_array(column))) is not None:
        return days
    cells = _cells(column)
    return None if count_of("\r\n", cells) else trimmed(cells)


def _cells(column: pd.Series) -> Cells:
    return pa.chunked_array(column).combine_chunks()
