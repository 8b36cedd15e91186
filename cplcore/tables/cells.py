"""Columns of cells as they are written, held in Arrow so that no Python runs per cell.

Patterns here are in RE2's syntax. An empty cell is null.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cplcore.arrays import Ints, Mask

Cells = pa.Array

TEXT_GAP = r"NA|N/A|n/a|#N/A|NaN|nan|NULL|null|<NA>|\\N|\?"
"""Marks that mean "no value" even among words."""
GAP = rf"{TEXT_GAP}|(?i:n[./]?a\.?|nan|nat|null|none|nil|missing|#NV)|[-–—.…*?:]+"
"""Marks that mean "no value" among numbers or dates."""
SPREADSHEET_ERROR = r"#[A-Z/0]+[!?]|#+"

_PADDING = " \t\r\n\0\u00a0\u2009\u200b\u202f\ufeff"
_SAMPLE = 300  # cells of a column: enough to tell its kind, and to meet a mark that 2% of it has
_SAMPLED_IN_ALL = 100_000  # so that a very wide table is not sampled whole
_LEAST_SAMPLE = 30


def matches(cells: Cells, pattern: str) -> Mask:
    """Which cells are the pattern, from end to end."""
    found = pc.match_substring_regex(cells, f"^(?:{pattern})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def filled(cells: Cells) -> Mask:
    return cells.is_valid().to_numpy(zero_copy_only=False)


def emptied(cells: Cells, where: Mask) -> Cells:
    return pc.if_else(where, None, cells) if where.any() else cells


def trimmed(cells: Cells) -> Cells:
    cells = pc.utf8_trim(cells, _PADDING)
    return emptied(cells, pc.binary_length(cells).fill_null(1).to_numpy() == 0)


def spread(count: int, columns: int) -> Ints:
    """The positions to sample among `count` rows. They are irregular, so no period hides a value."""
    size = int(np.clip(_SAMPLED_IN_ALL // max(columns, 1), _LEAST_SAMPLE, _SAMPLE))
    if count <= size:
        return np.arange(count)
    golden = (np.sqrt(5) - 1) / 2
    return np.unique((np.arange(size) * golden % 1 * count).astype(np.int64))


@dataclass(frozen=True)
class Samples:
    """Some filled cells of every column, end to end, so that one match serves all columns."""

    cells: Cells
    column: Ints
    """The column that each cell is from."""
    columns: int

    @classmethod
    def of(cls, columns: Sequence[Cells]) -> "Samples":
        present = (column.drop_null() for column in columns)
        parts = [cells.take(spread(len(cells), len(columns))) for cells in present]
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return cls(pa.concat_arrays([pa.array([], pa.string()), *parts]), owners, len(parts))

    def count(self, which: Mask) -> Ints:
        """For each column, how many of its sampled cells are among `which`."""
        return np.bincount(self.column[which], minlength=self.columns)
