"""What reading a file has to tell: what it left out, and what it could not decide."""

from dataclasses import dataclass, field

_EXCERPT = 80  # characters of a line that are enough to recognise it


@dataclass(frozen=True)
class SetAside:
    """A line of the file that is not a row of the table."""

    line: int
    reason: str
    text: str

    def __str__(self) -> str:
        return f"Line {self.line:,} was set aside as {self.reason}: {excerpt(self.text)}"


@dataclass(frozen=True)
class Strays:
    """The cells of a column of numbers or dates that hold something else, and became gaps."""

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


@dataclass
class Findings:
    """Collects all this while a file is read."""

    set_aside: list[SetAside] = field(default_factory=list)
    strays: list[Strays] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)


def excerpt(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _EXCERPT else f"{line[: _EXCERPT - 1]}…"
