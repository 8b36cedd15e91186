"""Where the table lies in a file: its header and rows, among titles, units, notes and repeats."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cplcore.arrays import Ints, Mask
from cplcore.errors import InputError
from cplcore.tables.cells import LINE_END, Cells, count_of, filled, matches, spread
from cplcore.tables.findings import Findings
from cplcore.tables.grid import Grid
from cplcore.tables.header import find_header, tidy_names, written_names
from cplcore.tables.options import SEPARATORS, ReadOptions
from cplcore.tables.shapes import Shape, UsualRow, shapes_of

_MOST_UNIT_ROWS = 3
_FORM_LENGTH = 4  # enough to tell "Printed on" from "Ann Lee"
_MOST_FOOTNOTES = 100
_LEAST_NUMBERED = 0.5  # of the rows' labels; the rest may be notes
# If more of the rows than this have too many cells, the file was split wrongly, not mistyped.
_MOST_OVERLONG = 0.2
_NO_ROW = r"(?s)#.*|[^\d,;\t|]*:\W.*"  # a comment, or a detail such as "Rows: 120"
_PROSE = re.compile(r"(?i)^[*#†`(\[]|^(notes?|sources?|end)\b|:( |$)|\b(\w+ +){4}")


@dataclass(frozen=True, eq=False)
class Layout:
    cells: dict[str, Cells]
    rows: Ints
    """The table's rows, as positions in the grid."""
    header: int
    """The header's line, or 0."""
    positions: dict[str, int]
    """Where each column is in the sheet, with A as 0."""
    first_free_column: int
    """The first one to the right of all that stands on the table's lines."""
    usual: UsualRow


def find_layout(
    grid: Grid, options: ReadOptions, findings: Findings, known: UsualRow | None = None
) -> Layout:
    """Rows are judged against the grid's own usual row, unless the file's is `known`."""
    rows = np.flatnonzero(grid.fill)
    if not len(rows):
        raise InputError("The file is empty: none of its cells holds anything.")
    top = options.first_line or (options.header or 0) + 1
    inside = (grid.lines[rows] >= top) & (grid.lines[rows] <= (options.last_line or np.inf))
    if not inside.any():
        raise InputError(f"There are no rows there. The last is on line {grid.lines[rows[-1]]:,}.")
    usual = known.in_grid(grid) if known else UsualRow.of(grid, rows[inside])
    header = _header(usual, rows, options, findings)
    body = _Body(usual, rows, findings)

    if header is None:
        names, width = [""] * len(grid.columns), usual.width
        body.take_miscut()
        body.take_titles(options.first_line)
    else:
        names, width = _names_and_width(usual, header, options, findings)
        body.take_text("a title", body.rows < header)
        body.rows = body.rows[body.rows != header]
        body.take_miscut()
        body.take_units(options.first_line)
    if options.last_line:
        body.take("past the last line", grid.lines[body.rows] > options.last_line)
    if header is not None:
        body.take_other_headers(grid.row(header), may_end=not options.last_line)
    if not options.last_line:
        body.refuse_if_cut_off()
        body.take_notes()
    body.take_uneven(width)
    if not len(body.rows):
        raise InputError("The file has column names, but no rows below them.")

    columns = [_cut(column, body.rows) for column in grid.columns[:width]]
    kept = [at for at, cells in enumerate(columns) if names[at] or cells.null_count < len(cells)]
    names = tidy_names([names[at] for at in kept], findings)
    start = body.rows[0] if header is None else header
    used = (column[start : body.rows[-1] + 1] for column in grid.columns)
    last = max(at for at, cells in enumerate(used) if cells.null_count < len(cells))
    return Layout(
        {name: columns[at] for name, at in zip(names, kept, strict=True)},
        body.rows,
        header=0 if header is None else int(grid.lines[header]),
        positions={name: grid.positions[at] for name, at in zip(names, kept, strict=True)},
        usual=usual,
        first_free_column=grid.positions[max(last, kept[-1])] + 1,
    )


def _cut(column: Cells, rows: Ints) -> Cells:
    unbroken = rows[-1] - rows[0] == len(rows) - 1
    return column[rows[0] : rows[-1] + 1] if unbroken else column.take(rows)


def _form(cell: str) -> str:
    """How a cell starts, whatever its letters and digits: "Aa A" for Ann Lee, "0-0-" for a date."""
    kinds = (
        "0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in cell
    )
    return "".join(kind for kind, _ in groupby(kinds))[:_FORM_LENGTH]


def _header(usual: UsualRow, rows: Ints, options: ReadOptions, findings: Findings) -> int | None:
    lines = usual.grid.lines[rows]
    if options.header == 0:
        return None
    if options.header is not None:
        if options.header not in lines:
            raise InputError(f"Line {options.header:,} is empty, so it cannot be the header.")
        return int(rows[lines == options.header][0])
    header = find_header(usual, rows[lines < (options.first_line or np.inf)], findings)
    if header is None:
        findings.remarks.append("No line looks like a header, so the columns are numbered.")
    return header


def _names_and_width(
    usual: UsualRow, header: int, options: ReadOptions, findings: Findings
) -> tuple[list[str], int]:
    grid = usual.grid
    names, width = written_names(grid, header), int(grid.widths[header])
    if grid.separator == " " and width > usual.width:
        raise InputError(
            f"Line {grid.lines[header]:,} has {width:,} names for {usual.width:,} columns. Put "
            "quotes around names that hold a space, or choose the separator or the header's line."
        )
    if usual.width == width + 1 and usual.shapes[width] != Shape.EMPTY:
        labels = grid.columns[0][header + 1 :].drop_null()
        # With commas between the cells, one cell too many may be a decimal comma's doing.
        counted = labels[:2].to_pylist() == ["1", "2"] or (
            grid.separator != "," and matches(labels, r"\d+(\.\d+)?").mean() > _LEAST_NUMBERED
        )
        if (counted or usual.shapes[0] == Shape.WORD) and len(labels.unique()) == len(labels):
            findings.remarks.append(
                "The header is one name short, as R writes it, so the first column was taken for "
                "the rows' labels."
            )
            return ["", *names], usual.width
    return names, max(width, usual.width) if options.header else width


@dataclass
class _Body:
    """The rows that are still taken for data, as the others are set aside."""

    usual: UsualRow
    rows: Ints
    findings: Findings

    @property
    def grid(self) -> Grid:
        return self.usual.grid

    def take(self, reason: str, which: Mask, may_be_data: bool = False) -> None:
        if which.any():
            self.findings.put_aside(reason, self.grid, self.rows[which], may_be_data)
            self.rows = self.rows[~which]

    def take_text(self, reason: str, which: Mask) -> None:
        """Titles or notes. Those that would be rows, if cut or placed otherwise, are told apart."""
        rows = self.rows[which]
        self._take_rows_cut_by(SEPARATORS.values(), rows)
        self.take(reason, self.among(rows))

    def take_miscut(self) -> None:
        """Lines that were not cut into the cells that they were meant to have."""
        self._take_swallowed()
        first = self.grid.columns[0]
        # Decimal commas can make a line of semicolons or tabs as wide as a row of commas.
        if self.grid.separator == "," and self.usual.valued.any() and count_of(";\t", first):
            rows = self.rows[matches(first.take(self.rows), ".*[;\t].*")]
            self._take_rows_cut_by(";\t", rows)

    def _take_rows_cut_by(self, separators: Iterable[str], rows: Ints) -> None:
        if not len(rows):
            return
        lines = self.grid.written(rows)
        plain = ~matches(lines, _NO_ROW)
        for separator in separators:
            found = rows[plain & self.usual.recognises(lines, separator)]
            own = separator == (self.grid.separator or "\t")
            why = "lying outside the table" if own else "having another separator"
            self.take(why, self.among(found), may_be_data=True)

    def _take_swallowed(self) -> None:
        """A quotation mark that is left open takes the rows up to the next one into its cell."""
        grid, rows = self.grid, self.rows[self.grid.spans[self.rows] > 1]
        if not len(rows):
            return
        texts = pc.split_pattern_regex(grid.written(rows), LINE_END)
        lines, owners = texts.flatten(), pc.list_parent_indices(texts).to_numpy()
        found = np.bincount(owners, self.usual.recognises(lines, str(grid.separator)))
        written = np.bincount(owners, matches(lines, ".+"))
        swallowed = rows[(found > 1) & (found > written / 2)]
        self.take("run together by a quotation mark", self.among(swallowed), may_be_data=True)

    def among(self, rows: Ints) -> Mask:
        return np.isin(self.rows, rows)

    def take_titles(self, first_line: int | None) -> None:
        if first_line:
            self.take("a title", self.grid.lines[self.rows] < first_line)
            return
        top = self.rows[: int(self.usual.is_wide(self.rows).argmax())]
        self.take_text("a title", self.among(top[self.usual.compare(top).words > 0]))

    def take_units(self, first_line: int | None) -> None:
        if first_line:
            self.take("above the first line", self.grid.lines[self.rows] < first_line)
            return
        top = self.rows[: _MOST_UNIT_ROWS + 1]
        likeness = self.usual.compare(top)
        dashes = np.array([{*self.grid.row(row)} <= {"-", ""} for row in top], bool)  # "no unit"
        units = np.logical_and.accumulate((likeness.fits == 0) & (likeness.clashes > 0) | dashes)
        if units.sum() <= _MOST_UNIT_ROWS:  # more are rows, of a column that starts with words
            self.take("units or a subheading", self.among(top[units]))

    def take_other_headers(self, names: list[str], may_end: bool) -> None:
        """Repeats of the header go. A different one starts another table, and this one ends."""
        if not len(self.rows):
            return
        valued = self.usual.valued
        cells = _cut(self.grid.columns[valued.argmax()], self.rows)
        suspect = np.array(pc.is_in(cells, pa.array(names)))
        after_blank = np.flatnonzero(self.grid.fill[self.rows - 1] == 0)
        for below in (after_blank, after_blank[after_blank < len(cells) - 1] + 1):  # or its title
            suspect[below] |= shapes_of(cells.take(below)) == Shape.WORD
        rows = self.rows[suspect]
        if not len(rows):
            return
        same = np.ones(len(rows), bool)
        for name, column in zip(names, self.grid.columns, strict=True):
            same &= np.asarray(
                pc.equal(pc.utf8_lower(column.take(rows).fill_null("")), name.lower())
            )
        self.take("a repeat of the header", self.among(rows[same]))

        others = rows[~same & self.usual.is_wide(rows) & (rows < self.rows.max(initial=0))]
        if may_end and len(others):
            likeness = self.usual.compare(others)
            for row in others[(likeness.fits == 0) & (likeness.clashes > 1)]:
                if len({*self.grid.row(row)} - {""}) == self.grid.fill[row]:
                    self.take("another table", self.rows >= row, may_be_data=True)
                    return

    def refuse_if_cut_off(self) -> None:
        grid, last = self.grid, len(self.grid.lines) - 1
        if not (grid.ends_mid_line and last in self.rows[-1:] and grid.fill[last - 1]):
            return
        above = self.rows[:-1]
        narrowest = grid.widths[above[grid.fill[above] > 1]].min(initial=self.usual.width)
        if grid.widths[last] < narrowest and self._starts_a_row(last, above):
            line = grid.lines[last]
            raise InputError(
                f"The file is cut off: it ends in the middle of line {line:,}. Save or download "
                f"it again, or set the last line to {line - 1} to read what is there."
            )

    def _starts_a_row(self, row: int, others: Ints) -> bool:
        """Whether a short line is like the beginning of the `others`, rather than like a note."""
        grid, at = self.grid, self.grid.widths[row] - 1
        end, column = grid.row(row)[at], grid.columns[at].take(others).drop_null()
        likeness = self.usual.compare(np.array([row]))
        if pc.any(pc.starts_with(column, end)).as_py() and likeness.clashes[0] <= 1:
            return True
        forms = {_form(cell) for cell in column.take(spread(len(column), 1)).to_pylist()}
        alike = any(form.startswith(_form(end)) for form in forms)
        if alike and self.usual.valued[at] and likeness.clashes[0] <= 1:
            return True
        usual_too = any(_PROSE.search(grid.text(it)) for it in others[spread(len(others), 1)])
        return (alike or likeness.is_data[0]) and (usual_too or not _PROSE.search(grid.text(row)))

    def take_notes(self) -> None:
        """Footnotes at the end, and comments or headings that stand alone on a line."""
        grid, usual = self.grid, self.usual
        if usual.fill < 2:  # in a table of one column, a note cannot be told from a stray cell
            return
        tail = self.rows[-_MOST_FOOTNOTES:]
        narrow = ~usual.is_wide(tail) | (grid.widths[tail] < usual.width)
        tail = tail[len(tail) - int(np.argmin([*narrow[::-1], False])) :]
        likeness = usual.compare(tail)
        apart = np.logical_or.accumulate(grid.fill[tail - 1] == 0)
        prose = np.array([bool(_PROSE.search(grid.text(row))) for row in tail], bool)
        worded, clashing = likeness.words > 0, likeness.clashes > 0
        with_values = worded & ((apart & prose) | (clashing & (apart | prose)))  # "Rows: 120"
        is_note = np.where(likeness.fits > 0, with_values, clashing | (worded & (apart | prose)))
        footnotes = tail[np.logical_and.accumulate(is_note[::-1])[::-1]]

        alone = self.rows[grid.fill[self.rows] == 1]
        likeness = usual.compare(alone)
        short = grid.widths[alone] < usual.width
        comments = alone[(likeness.words > 0) & (short | (likeness.clashes > 0))]
        self.take_text("a note", self.among(np.union1d(footnotes, comments)))

    def take_uneven(self, width: int) -> None:
        """Rows with too many or too few cells, whose values may stand in the wrong columns."""
        grid = self.grid
        long = np.zeros(len(self.rows), bool)
        for column in grid.columns[width:]:
            long |= filled(column)[self.rows]
        if long.sum() > max(1, _MOST_OVERLONG * len(long)) or (long.all() and len(long)):
            raise InputError(
                f"The table has {width:,} columns, but {long.sum():,} rows have more cells than "
                f"that, the first on line {grid.lines[self.rows[long][0]]:,}. Choose the "
                "separator or the header's line, or put quotes around cells that hold a separator."
            )
        self.take("having too many cells", long, may_be_data=True)

        needed = np.flatnonzero(self.usual.shapes[:width] != Shape.EMPTY).max(initial=0) + 1
        short = grid.widths[self.rows] < needed
        if grid.separator == " ":  # spaces do not show which cell is missing
            self.take("having too few cells", short, may_be_data=True)
        elif short.any():
            self.findings.remarks.append(
                f"Too few cells are on {short.sum():,} of the lines, the first being line "
                f"{grid.lines[self.rows[short][0]]:,}. Their last columns were left as gaps."
            )
