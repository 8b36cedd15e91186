"""Telling rows of data from rows of names and notes, by what their cells look like."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from cplcore.arrays import Ints, Mask
from cplcore.tables.cells import GAP, SPREADSHEET_ERROR, Cells, filled, matches, spread
from cplcore.tables.dates import DATE, DURATION, TIME
from cplcore.tables.grid import Grid
from cplcore.tables.numbers import NUMBER

# If fewer rows than this hold a number or a date, they are the notes of a table of words.
_LEAST_ROWS_WITH_VALUES = 0.1
_MOST_INTERRUPTIONS = 2  # rows of words that may be another header, or its units
MOST_STRAYS = 0.2
"""A column with up to this share of other things in it is still one of numbers (or of dates)."""


class Shape(IntEnum):
    EMPTY = 0
    GAP = 1
    NUMBER = 2
    DATE = 3
    TIME = 4
    WORD = 5


_PATTERNS = {  # the first that matches counts
    Shape.NUMBER: NUMBER,
    Shape.GAP: f"{GAP}|{SPREADSHEET_ERROR}",
    Shape.DATE: DATE,
    Shape.TIME: f"{TIME}|{DURATION}",
}
VALUES = (Shape.NUMBER, Shape.DATE, Shape.TIME)


def shapes_of(cells: Cells) -> Ints:
    shapes = np.where(filled(cells), Shape.WORD, Shape.EMPTY)
    for shape, pattern in _PATTERNS.items():
        unknown = np.flatnonzero(shapes == Shape.WORD)
        if len(unknown):
            shapes[unknown[matches(cells.take(unknown), pattern)]] = shape
    return shapes


def _row_shapes(grid: Grid, rows: Ints) -> Ints:
    """Shape (rows, columns). Times count as dates, since 10.03.04 may be either."""
    if not len(rows):
        return np.empty((0, len(grid.columns)), np.int64)
    shapes = shapes_of(grid.cells_of(rows)).reshape(len(grid.columns), len(rows)).T
    return np.where(shapes == Shape.TIME, Shape.DATE, shapes)


def _worded_among(shapes: Ints, with_values: Mask, fill: Ints) -> Mask:
    """The columns in which words stand between the values so often that they hold text."""
    first, last = np.flatnonzero(with_values)[[0, -1]]
    between = shapes[first : last + 1][fill[first : last + 1] >= np.median(fill[with_values])]
    words = (between == Shape.WORD).sum(axis=0)
    return (words > _MOST_INTERRUPTIONS) & (words > MOST_STRAYS * (between > Shape.GAP).sum(axis=0))


@dataclass(frozen=True)
class Likeness:
    """How some rows compare with the usual row. Each is a count of cells, for each row."""

    fits: Ints
    """Numbers and dates, in the columns that usually hold such."""
    clashes: Ints
    """Anything else in those columns, but for gaps."""
    words: Ints

    @property
    def is_data(self) -> Mask:
        return self.fits > self.clashes


@dataclass(frozen=True)
class UsualRow:
    """What most rows of a grid look like."""

    grid: Grid
    shapes: Ints
    fill: float
    width: int

    @classmethod
    def of(cls, grid: Grid, rows: Ints) -> "UsualRow":
        rows = rows[spread(len(rows), len(grid.columns))]
        shapes = _row_shapes(grid, rows)
        values = np.isin(shapes, VALUES).sum(axis=1)
        if np.mean(values > 0) >= _LEAST_ROWS_WITH_VALUES:
            usual = values >= np.median(values[values > 0]) / 2
            among = _worded_among(shapes, usual, grid.fill[rows])
            rows, shapes = rows[usual], np.where(among, Shape.WORD, shapes[usual])
        choices = np.array([Shape.EMPTY, Shape.NUMBER, Shape.DATE, Shape.WORD])
        votes = [(shapes == shape).sum(axis=0) * (shape != Shape.EMPTY) for shape in choices]
        fill = float(np.median(grid.fill[rows]))
        width = int(np.bincount(grid.widths[rows]).argmax())
        return cls(grid, choices[np.argmax(votes, axis=0)], fill, width)

    def in_grid(self, grid: Grid) -> "UsualRow":
        """The same, to judge the rows of another part of the file, which may be wider."""
        shapes = np.pad(self.shapes, (0, len(grid.columns) - len(self.shapes)))
        return replace(self, grid=grid, shapes=shapes)

    @property
    def valued(self) -> Mask:
        """The columns that usually hold numbers or dates."""
        return np.isin(self.shapes, VALUES)

    def is_wide(self, rows: Ints) -> Mask:
        """Whether rows fill more than half as many cells as is usual, which a title does not."""
        return self.grid.fill[rows] > self.fill / 2

    def recognises(self, lines: Cells, separator: str) -> Mask:
        """Which of these lines of text would be rows of data, if `separator` cut them."""
        grid = Grid.of_lines(lines, separator, len(self.shapes))
        rows = np.arange(len(lines))
        if not self.valued.any():  # nothing but the number of cells can tell, and prose has spaces
            return (grid.widths == self.width) & (separator != " ")
        return self.in_grid(grid).compare(rows).fits > self.valued.sum() / 2

    def compare(self, rows: Ints) -> Likeness:
        shapes = _row_shapes(self.grid, rows)
        held, expected = shapes[:, self.valued], self.shapes[self.valued]
        return Likeness(
            fits=(held == expected).sum(axis=1),
            clashes=((held != expected) & (held > Shape.GAP)).sum(axis=1),
            words=(shapes == Shape.WORD).sum(axis=1),
        )
