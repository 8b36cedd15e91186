"""Which rows of each block belong to the table, judged as if the file had been read whole.

`find_layout` is shown each block between the file's own first rows and one more ordinary row. So it
meets the header every time, and takes nothing for a footnote that is not at the end of the file.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from cplcore.arrays import Ints, Mask
from cplcore.errors import InputError
from cplcore.tables.blocks import Block
from cplcore.tables.cells import Cells, filled
from cplcore.tables.findings import Findings
from cplcore.tables.grid import Grid
from cplcore.tables.layout import Layout, find_layout
from cplcore.tables.options import ReadOptions
from cplcore.tables.shapes import UsualRow
from cplcore.tables.totals import labelled_totals

_FIRST_ROWS = 10  # of data, shown with every block: R's row labels take two to recognise
_ENDINGS = ("another table", "past the last line")


@dataclass(frozen=True, eq=False)
class Rows:
    """A block's part of the table, still as text."""

    cells: dict[str, Cells]
    block: Block
    grid: Grid
    places: Ints
    """In `grid`."""
    layout: Layout
    findings: Findings
    is_last: bool

    @property
    def lines(self) -> Ints:
        return self.grid.lines[self.places]

    def without(self, which: Mask) -> "Rows":
        cells = {name: column.filter(~which) for name, column in self.cells.items()}
        return replace(self, cells=cells, places=self.places[~which])


def table_rows(blocks: Iterator[Block], options: ReadOptions) -> Iterator[Rows]:
    first = next(blocks)
    layout = find_layout(first.grid, options, Findings())
    whole = layout.rows[first.grid.widths[layout.rows] >= np.median(first.grid.widths[layout.rows])]
    fullest = _taken(first.grid, whole[[first.grid.fill[whole].argmax()]])
    if fullest.fill[0] > 2:  # it can spare its first cell, which as R's row label must not recur
        fullest = replace(fullest, columns=[pa.nulls(1, pa.string()), *fullest.columns[1:]])
    # A column with no name is kept only if it holds something, so each one's first value is shown.
    values = [layout.rows[filled(cells).argmax()] for cells in layout.cells.values()]
    shown = np.union1d(np.arange(layout.rows[0]), [*whole[:_FIRST_ROWS], *values]).astype(int)
    top, names = _taken(first.grid, shown), list(layout.cells)
    settled = replace(options, header=layout.header, first_line=int(top.lines[layout.rows[0]]))

    usual = layout.usual.in_grid(top)  # or a block of faulty lines would make those the rule
    rows = _rows(first, None, fullest, options, names, usual)
    del first, layout
    while not rows.is_last:
        yield rows
        rows = _rows(next(blocks), top, fullest, settled, names, usual)
    aside = rows.findings.set_aside
    if beyond := sum(np.count_nonzero(block.grid.fill) for block in blocks):
        at = next(at for at, each in enumerate(aside) if each.reason in _ENDINGS)
        aside[at] = replace(aside[at], count=aside[at].count + int(beyond))
    yield rows


def _rows(
    block: Block,
    top: Grid | None,
    ordinary: Grid,
    options: ReadOptions,
    names: list[str],
    usual: UsualRow,
) -> Rows:
    start, end = block.grid.lines[[0, -1]]
    below = replace(ordinary, lines=np.array([end]))
    for is_last in (block.is_last, True):
        grid = _stacked([*([top] if top else []), block.grid, *([] if is_last else [below])])
        findings = Findings(remarks=list(block.remarks))
        layout = find_layout(grid, options, findings, usual)
        if is_last or not any(each.reason in _ENDINGS for each in findings.set_aside):
            break
    findings.set_aside[:] = [each for each in findings.set_aside if max(each.lines) >= start]
    first = int(np.searchsorted(grid.lines[layout.rows], start))
    last = int(np.searchsorted(layout.rows, len(grid.lines) - (not is_last)))
    cells = _named(layout, names, int(start), findings)
    drops_totals = is_last and not (options.keep_totals or options.last_line)
    if drops_totals and (totals := labelled_totals(list(cells.values()))):
        findings.put_aside("a total", grid, layout.rows[-totals:])
        last -= totals
    cells = {name: column[first:last] for name, column in cells.items()}
    return Rows(cells, block, grid, layout.rows[first:last], layout, findings, is_last)


def _named(layout: Layout, names: list[str], line: int, findings: Findings) -> dict[str, Cells]:
    """The columns `names`. One that has no name, and held nothing at first, is not among them."""
    if list(layout.cells) != names:
        numbered = any(re.fullmatch(r"column \d+", name) for name in names)
        if numbered or not {*names} <= layout.cells.keys():
            raise InputError(
                f"Past line {line:,}, the rows have other columns than at the start of the file. "
                "Give every column a name, or split the file there."
            )
        findings.remarks.append("A column with no name, which is empty at first, was left out.")
    return {name: layout.cells[name] for name in names}


def _taken(grid: Grid, rows: Ints) -> Grid:
    columns = [column.take(rows) for column in grid.columns]
    return Grid(columns, grid.lines[rows], grid.widths[rows], grid.spans[rows], grid.separator)


def _stacked(grids: Sequence[Grid]) -> Grid:
    def column(grid: Grid, at: int) -> Cells:
        there = at < len(grid.columns)
        return grid.columns[at] if there else pa.nulls(len(grid.lines), pa.string())

    width = max(len(grid.columns) for grid in grids)
    return replace(
        grids[-1],
        columns=[pa.concat_arrays([column(grid, at) for grid in grids]) for at in range(width)],
        lines=np.concatenate([grid.lines for grid in grids]),
        spans=np.concatenate([grid.spans for grid in grids]),
        widths=np.concatenate([grid.widths for grid in grids]),
    )
