"""A file's cells as text, before anything is known about what they mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cplcore.arrays import Ints
from cplcore.tables.cells import Cells, filled, trimmed
from cplcore.tables.limits import MAX_COLUMNS

_LOW = 100  # rows up to which copying a column costs less than picking cells from it


@dataclass(frozen=True, eq=False)
class Grid:
    columns: list[Cells]
    lines: Ints
    """The line on which each row starts, counted from 1."""
    widths: Ints
    """How many cells each row was written with, empty ones included."""
    spans: Ints
    """How many lines each row takes: a cell in quotes may hold line ends."""
    separator: str | None = None
    """None for a sheet."""
    ends_mid_line: bool = False
    positions: Sequence[int] = range(MAX_COLUMNS)
    """Where each column is in the sheet, with A as 0."""

    @classmethod
    def of_lines(cls, lines: Cells, separator: str, width: int) -> "Grid":
        """The first `width` cells of each line, cut at every separator with no regard to quotes."""
        parts = pc.split_pattern_regex(lines, " +" if separator == " " else re.escape(separator))
        padded = pc.list_slice(parts, 0, width, return_fixed_size_list=True).flatten()
        cells, rows = trimmed(pc.utf8_trim(padded, '"')), np.arange(len(lines))
        columns = [cells.take(rows * width + at) for at in range(width)]
        widths = pc.list_value_length(parts).to_numpy()
        return cls(columns, rows + 1, widths, np.ones_like(rows), separator)

    @cached_property
    def fill(self) -> Ints:
        """How many cells of each row are not empty."""
        counts = np.full(len(self.lines), len(self.columns))
        for column in self.columns:
            if column.null_count:
                counts -= ~filled(column)
        return counts

    @cached_property
    def _end_to_end(self) -> Cells:
        return pa.concat_arrays(self.columns)

    def cells_of(self, rows: Ints) -> Cells:
        """The cells of these rows, column after column."""
        height = len(self.lines)
        if height > _LOW:
            positions = pa.array(rows)
            return pa.concat_arrays([column.take(positions) for column in self.columns])
        return self._end_to_end.take(
            (height * np.arange(len(self.columns))[:, None] + rows).ravel()
        )

    def row(self, position: int) -> list[str]:
        return [column[position].as_py() or "" for column in self.columns]

    def text(self, position: int) -> str:
        """A row's filled cells, to quote in a message."""
        return " | ".join(filter(None, self.row(position)))

    def written(self, rows: Ints) -> Cells:
        """These rows as lines of text again, without their quotes and trailing separators."""
        separator = self.separator or "\t"
        cells = (column.take(rows).fill_null("") for column in self.columns)
        return pc.utf8_rtrim(pc.binary_join_element_wise(*cells, separator), separator)

    def head(self, rows: int, columns: int) -> pd.DataFrame:
        """The top left corner, by line."""
        corner = [column[:rows].fill_null("").to_pylist() for column in self.columns[:columns]]
        return pd.DataFrame(dict(enumerate(corner, 1)), pd.Index(self.lines[:rows], name="line"))
