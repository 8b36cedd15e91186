"""The choices that reading a file takes. Each is worked out from the file unless it is given."""

import re
from dataclasses import dataclass

from cplcore.errors import InputError

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "bar": "|"}
DECIMAL_MARKS = {"point": ".", "comma": ","}
DATE_ORDERS = ("day-first", "month-first")


@dataclass(frozen=True)
class ReadOptions:
    """Plain values only: `ReadOptions(**dataclasses.asdict(options))` gives the same options."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    """One character. A space stands for any run of spaces and tabs."""
    header: int | None = None
    """The line that holds the column names, counted from 1; 0 if there is none."""
    first_line: int | None = None
    """The first line of data. What lies between it and the header is set aside."""
    last_line: int | None = None
    """The last line of data. If given, no row up to it is taken for a footnote or a total."""
    decimal: str | None = None
    """The decimal mark. The other one may then separate thousands."""
    dates: str | None = None
    """How to read 01/02/2025: one of `DATE_ORDERS`."""
    keep_totals: bool = False
    """Whether a row that totals the others counts as data."""
    text_columns: tuple[str, ...] = ()
    """Columns to leave as they are written."""
    number_columns: tuple[str, ...] = ()
    """Columns to read as numbers, however many of their cells are not."""

    def __post_init__(self) -> None:
        for name in ("text_columns", "number_columns"):  # JSON turns tuples into lists
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if self.separator is not None and not re.fullmatch("[\t !#-~]", self.separator):
            raise InputError(f"The separator must be one plain character, not {self.separator!r}.")
        if self.decimal not in (None, *DECIMAL_MARKS.values()):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, *DATE_ORDERS):
            raise InputError(f"Dates must be 'day-first' or 'month-first', not {self.dates!r}.")
        lines = [line for line in (self.first_line, self.last_line) if line is not None]
        lines.insert(0, (self.header or 0) + 1)
        if lines[0] < 1 or lines != sorted(lines):
            raise InputError(
                "The header, the first line of data and the last one must come in that order, "
                "with lines counted from 1."
            )
