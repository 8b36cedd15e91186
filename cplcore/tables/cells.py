"""Columns of cells as they are written, held in Arrow so that no Python runs per cell.

Patterns here are in RE2's syntax. An empty cell is null.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cplcore.arrays import Ints, Mask

Cells: TypeAlias = pa.Array

TEXT_GAPS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N", "?")
"""Marks that mean "no value" even among words."""
GAP = r"(?i:#?n[./]?a\.?|<na>|nan|nat|null|none|nil|missing|#NV)|\\N|[-–—.…*?:]+"
"""Marks that mean "no value" among numbers or dates."""
SPREADSHEET_ERROR = r"#[A-Z/0]+[!?]|#+"
LINE_END = r"\r\n|\r|\n"

_PADDING = " \t\r\n\0\u00a0\u2009\u200b\u202f\ufeff"
_FULL_WIDTH = "[-.,0-9０-９．，－％]+"  # a number, as East Asian keyboards type it
_ASCII = 128
_SAMPLE = 300  # cells of a column: enough to tell its kind, and to meet a mark that 2% of it has
_SAMPLED_IN_ALL = 100_000  # so that a very wide table is not sampled whole
_LEAST_SAMPLE = 30
_TRIMMED_AT_ONCE = 10_000  # cells: on fewer, the calls cost more than the work


def matches(cells: Cells, pattern: str) -> Mask:
    """Which cells are the pattern, from end to end."""
    found = pc.match_substring_regex(cells, f"^(?:{pattern})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def filled(cells: Cells) -> Mask:
    return cells.is_valid().to_numpy(zero_copy_only=False)


def emptied(cells: Cells, where: Mask) -> Cells:
    return pc.if_else(where, None, cells) if where.any() else cells


def trimmed(cells: Cells) -> Cells:
    """With plain digits and no padding, and null where nothing else is left."""
    text, offsets = _buffers(cells)
    if len(text) and np.count_nonzero(offsets[1:] == offsets[:-1]) == cells.null_count:
        edges = (text.take(at, mode="clip") for at in (offsets[:-1], offsets[1:] - 1))
        if all(edge.min() > ord(" ") and edge.max() < _ASCII for edge in edges):
            return cells
    cells = pc.utf8_trim(cells, _PADDING)
    if not is_ascii(cells):  # on these cells alone, since it would also turn 10² into 102
        cells = pc.if_else(matches(cells, _FULL_WIDTH), pc.utf8_normalize(cells, "NFKC"), cells)
    return emptied(cells, np.array(pc.equal(cells, "").fill_null(False)))


def trim_all(columns: list[Cells]) -> None:
    """Trim columns of one length in place, so that a file is not held twice over."""
    rows = len(columns[0])
    together = max(1, _TRIMMED_AT_ONCE // max(rows, 1))
    for start in range(0, len(columns), together):
        some = columns[start : start + together]
        cells = trimmed(pa.concat_arrays(some) if len(some) > 1 else some[0])
        columns[start : start + together] = [
            cells.slice(at * rows, rows) for at in range(len(some))
        ]


def among(cells: Cells, words: Sequence[str]) -> Mask:
    """Which cells are one of `words`. First letters rule most columns out, far more quickly."""
    initials = initials_and_lengths(cells)[0].tobytes()
    if not any(word.encode()[:1] in initials for word in words):
        return np.zeros(len(cells), bool)
    return np.array(pc.is_in(cells, pa.array(words, cells.type)))


def _buffers(cells: Cells) -> tuple[NDArray[np.uint8], Ints]:
    """The bytes of all cells, and where each starts: far quicker to search than the cells are."""
    _, starts, text = cells.buffers()
    width = 8 if cells.type == pa.large_string() else 4
    offsets = np.frombuffer(starts, f"i{width}", len(cells) + 1, cells.offset * width)
    return np.frombuffer(text or b"", np.uint8, offsets[-1]), offsets


def initials_and_lengths(cells: Cells) -> tuple[NDArray[np.uint8], Ints]:
    """Each cell's first byte, which means nothing if it is empty, and its number of bytes."""
    text, offsets = _buffers(cells)
    initials = text.take(offsets[:-1], mode="clip") if len(text) else np.zeros(len(cells), np.uint8)
    return initials, np.diff(offsets)


def highest_byte(cells: Cells) -> int:
    text, offsets = _buffers(cells)
    return int(text[offsets[0] :].max(initial=0))


def is_ascii(cells: Cells) -> bool:
    return highest_byte(cells) < _ASCII


def count_of(characters: str, cells: Cells) -> int:
    """How often any of these ASCII characters stands in the cells."""
    text, offsets = _buffers(cells)
    text, codes = text[offsets[0] :], characters.encode()
    if text.min(initial=_ASCII) > max(codes):
        return 0
    return sum(int(np.count_nonzero(text == code)) for code in codes)


def spread(count: int, columns: int) -> Ints:
    """The positions to sample among `count` rows. Being irregular, they miss no period."""
    size = min(max(_SAMPLED_IN_ALL // max(columns, 1), _LEAST_SAMPLE), _SAMPLE)
    if count <= size:
        return np.arange(count)
    golden = (np.sqrt(5) - 1) / 2
    return np.unique((np.arange(size) * golden % 1 * count).astype(np.int64))


def _thinned(cells: Cells, columns: int) -> Cells:
    positions = spread(len(cells), columns)
    return cells if len(positions) == len(cells) else cells.take(positions)


@dataclass(frozen=True)
class Samples:
    """Some filled cells of every column, end to end, so that one match serves all columns."""

    cells: Cells
    column: Ints
    """The column that each cell is from."""
    columns: int

    @classmethod
    def of(cls, columns: Sequence[Cells]) -> "Samples":
        present = (column.drop_null() if column.null_count else column for column in columns)
        parts = [_thinned(cells, len(columns)) for cells in present]
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return cls(pa.concat_arrays([pa.array([], pa.string()), *parts]), owners, len(parts))

    def of_column(self, column: int) -> Cells:
        start, end = np.searchsorted(self.column, [column, column + 1])
        return self.cells[start:end]

    def count(self, which: Mask) -> Ints:
        """For each column, how many of its sampled cells are among `which`."""
        return np.bincount(self.column[which], minlength=self.columns)
