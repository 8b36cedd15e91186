"""From a file to a table, with an account of how it was read."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import IO, Any

import pandas as pd

from cplcore.errors import InputError
from cplcore.tables.findings import Findings
from cplcore.tables.options import ReadOptions

Source = str | PathLike[str] | IO[bytes] | bytes


@dataclass(frozen=True, eq=False)
class Reading:
    """A table, and how it was got out of its file."""

    table: pd.DataFrame
    """Indexed by each row's line in the file."""
    name: str
    """The file's name, without its folder."""
    options: ReadOptions = field(default_factory=ReadOptions)
    """What the user chose. This is what to keep in order to read a similar file."""
    findings: Findings = field(default_factory=Findings)

    @property
    def unsettled(self) -> bool:
        """Whether the table may be wrong until a question in `findings` is answered."""
        return any(question.required for question in self.findings.questions)

    @property
    def notices(self) -> list[str]:
        """Sentences on what was left out or changed. They quote the file: show them as text."""
        return [*map(str, self.findings.set_aside), *map(str, self.findings.strays)]


def read(source: Source, options: ReadOptions | None = None, name: str | None = None) -> Reading:
    """Read a path, a binary file or bytes."""
    name = name or Path(str(getattr(source, "name", source))).name
    try:
        table = (
            pd.read_excel(source, engine="calamine")
            if name.endswith(".xlsx")
            else pd.read_csv(source)
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{name} cannot be read: {error}") from error
    table.index = pd.RangeIndex(2, len(table) + 2, name="line")
    return Reading(table, name, options or ReadOptions())


def read_table(source: Source, **options: Any) -> pd.DataFrame:
    """The table in a path or binary file. The keywords are those of `ReadOptions`."""
    return read(source, ReadOptions(**options)).table
