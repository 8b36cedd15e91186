"""What reading a file has to tell: what it left out, and what it could not decide."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from cplcore.arrays import Ints
from cplcore.tables.grid import Grid
from cplcore.tables.options import ReadOptions

_EXCERPT = 80  # characters of a line that are enough to recognise it
LISTED = 100
"""How many lines or cells of one kind are quoted. All are counted."""


@dataclass(frozen=True)
class SetAside:
    """Lines of the file that are not rows of the table, for one reason."""

    reason: str
    count: int
    lines: dict[int, str]
    """The text of the first of them, by line."""
    may_be_data: bool = False
    """Whether they may be rows that could not be read, rather than titles, notes or totals."""

    def __str__(self) -> str:
        line, text = next(iter(self.lines.items()))
        more = f" and {self.count - 1:,} more were" if self.count > 1 else " was"
        return f"Line {line:,}{more} set aside as {self.reason}: {excerpt(text)}"


@dataclass(frozen=True)
class Strays:
    """The cells of a column of numbers, dates or times that hold something else."""

    column: str
    expected: str
    count: int
    cells: dict[int, str]
    """The first of them, by line."""

    def __str__(self) -> str:
        shown = [f"{excerpt(text)!r} on line {line:,}" for line, text in self.cells.items()][:3]
        more = f" and {self.count - len(shown):,} more" if self.count > len(shown) else ""
        return (
            f"In {self.column}, what is not a {self.expected} became a gap: "
            f"{', '.join(shown)}{more}."
        )


@dataclass(frozen=True)
class Question:
    """Something that the file leaves open. Setting `option` in `ReadOptions` answers it."""

    option: str
    text: str
    choices: dict[str, str]
    """What each of the option's values would mean."""
    required: bool = True
    """Whether the table may be wrong until it is answered, rather than just less useful."""

    def answered(self, options: ReadOptions, value: str) -> ReadOptions:
        answer: dict[str, Any] = {self.option: value}
        return replace(options, **answer)

    def with_answers(self, setting: Callable[[str, str], str]) -> str:
        """The question and its answers. `setting` writes an option and a value as users give it."""
        answers = (f"{setting(self.option, value)} for {it}" for value, it in self.choices.items())
        return f"{self.text} Add {', or '.join(answers)}."


@dataclass
class Findings:
    """Collects all this while a file is read."""

    set_aside: list[SetAside] = field(default_factory=list)
    strays: list[Strays] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    other_sheets: dict[str, int] = field(default_factory=dict)
    """The sheets that were not read though they have the same columns, with their rows' number."""

    def put_aside(self, reason: str, grid: Grid, rows: Ints, may_be_data: bool = False) -> None:
        """Record that these rows of the grid, if there are any, are not in the table."""
        if len(rows):
            lines = {int(grid.lines[row]): grid.text(row) for row in rows[:LISTED]}
            count = grid.spans[rows].sum() if may_be_data else len(rows)
            self.set_aside.append(SetAside(reason, int(count), lines, may_be_data))

    def lines_set_aside(self) -> pd.DataFrame:
        rows = [(at, it.reason, text) for it in self.set_aside for at, text in it.lines.items()]
        return pd.DataFrame(sorted(rows), columns=["line", "as", "text"]).set_index("line")

    def stray_cells(self) -> pd.DataFrame:
        rows = [(at, it.column, text) for it in self.strays for at, text in it.cells.items()]
        return pd.DataFrame(sorted(rows), columns=["line", "column", "text"]).set_index("line")


def excerpt(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _EXCERPT else f"{line[: _EXCERPT - 1]}…"
