"""Finding the row that names the columns, and making those names fit for use."""

import unicodedata
from collections import Counter

import numpy as np

from cplcore.arrays import Ints, Mask
from cplcore.tables.cells import matches
from cplcore.tables.findings import Findings
from cplcore.tables.grid import Grid
from cplcore.tables.shapes import UsualRow

_SEARCHED_CELLS = 20_000  # how far down to look: hundreds of rows, or a few very wide ones
_SEARCHED_ROWS = (12, 300)
_RUN = 3  # rows of data in a row that end the search; "Rows: 120" above a table is just one
_YEARS = range(1800, 2200)
_LEAST_STEPS = 5  # evenly spaced numbers that are not years can be chance if there are fewer


def find_header(usual: UsualRow, rows: Ints, findings: Findings) -> int | None:
    """The header's row in the grid: of those above the data, the most like a row of names."""
    grid = usual.grid
    rows = rows[: np.clip(_SEARCHED_CELLS // len(grid.columns), *_SEARCHED_ROWS)]
    # A header that has fewer cells than the rows still counts, so that the mismatch is reported.
    short = (grid.widths[rows] < usual.width) & (grid.fill[rows] >= max(2, usual.fill / 2))
    comment = _commented(grid, rows) & (grid.widths[rows] != usual.width)
    rows = rows[(usual.is_wide(rows) | short) & ~comment]
    if not usual.valued.any():
        return int(rows[0]) if len(rows) else None
    likeness = usual.compare(rows)
    runs = np.lib.stride_tricks.sliding_window_view(
        np.append(likeness.is_data, [True] * _RUN), _RUN
    )
    start = int(runs.all(axis=1).argmax())
    is_names = ~likeness.is_data & (likeness.clashes > 0)
    above = rows[:start][is_names[:start]]
    if start < len(rows) - 1 and not len(above):
        first, second = rows[start : start + 2]
        counts_off = _counts_off(grid.row(first)) and not _counts_off(grid.row(second))
        if counts_off or likeness.clashes[start]:
            findings.remarks.append(
                f"Line {grid.lines[first]:,} was taken for the column names, though it holds "
                "numbers. If it is data, say that there is no header."
            )
            return int(first)
    if not len(above):
        return None
    blanks = np.cumsum(grid.fill[: rows[-1] + 1] == 0)

    def merit(row: int) -> tuple[int, ...]:
        # Group names above the header, and units below it, are fewer or repeat themselves.
        misfit, distinct = abs(grid.widths[row] - usual.width), len({*grid.row(row)} - {""})
        plain = not _commented(grid, np.array([row]))[0]
        return -misfit, grid.fill[row], plain, distinct, blanks[row]

    return int(max(above, key=merit))


def _commented(grid: Grid, rows: Ints) -> Mask:
    return matches(grid.columns[0].take(rows), "#.+")


def _counts_off(cells: list[str]) -> bool:
    """Whether a row's numbers run like names: 2019, 2020, or 0, 1, 2, or 400, 410, 420, …"""
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    steps = set(np.diff(numbers))
    if len(steps) != 1 or steps == {0} or len(numbers) < sum(map(bool, cells)) / 2:
        return False
    from_zero = len(numbers) > 2 and numbers[:2] == [0, 1]
    return from_zero or len(numbers) >= _LEAST_STEPS or all(n in _YEARS for n in numbers)


def written_names(grid: Grid, header: int) -> list[str]:
    """The header's cells. Where they are blank or repeated, group names above them are added."""
    names = grid.row(header)
    if grid.separator == " ":
        names[0] = names[0].removeprefix("#")
    if header == 0 or grid.fill[header - 1] < 2 or grid.widths[header - 1] != grid.widths[header]:
        return names
    counts, group = Counter(names), ""
    for at, above in enumerate(grid.row(header - 1)):
        group = above or group
        if not names[at]:
            names[at] = above
        elif counts[names[at]] > 1:
            names[at] = f"{group} {names[at]}"
    return names


def tidy_names(written: list[str], findings: Findings) -> list[str]:
    """Names without padding or line breaks, none blank, and no two alike."""
    plain = [" ".join(unicodedata.normalize("NFC", name).split()) for name in written]
    plain = [name or f"column {at}" for at, name in enumerate(plain, 1)]
    taken, seen, names = set(plain), Counter[str](), []
    for name in plain:
        seen[name] += 1
        if seen[name] > 1:
            while (numbered := f"{name} ({seen[name]})") in taken:
                seen[name] += 1
            taken.add(numbered)
            findings.remarks.append(f"Another column named {name} is now called {numbered}.")
            name = numbered
        names.append(name)
    return names
