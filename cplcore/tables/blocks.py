"""A file of any size, unpacked as it is read and cut into blocks of whole rows."""

import codecs
import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from cplcore.errors import InputError
from cplcore.tables.delimited import decoded, text_grid
from cplcore.tables.findings import Findings
from cplcore.tables.grid import Grid
from cplcore.tables.options import ReadOptions
from cplcore.tables.sources import (
    GZIP,
    NOT_UNPACKED,
    OPENING,
    TYPED_FORMATS,
    XLS,
    ZIP,
    format_of,
    is_workbook,
    only_file,
)

BLOCK_BYTES = 1 << 23
"""Large enough that the cost of a call is lost in it. Reading one takes some 15 times as much."""

_LONGEST_ROW = 1 << 25  # bytes after which a row with no end is a quotation mark left open
_LOOKED_BACK = 1000  # lines, for an end of a row: more than a cell is likely to hold
_SNIFFED = 4096  # bytes that show whether an encoding is a wide one. Even, to cut no letter.


@dataclass(frozen=True, eq=False)
class Block:
    data: bytes
    """In UTF-8."""
    grid: Grid
    """With the lines of the whole file."""
    encoding: str | None
    """None as long as the file has been ASCII, which shows nothing."""
    remarks: list[str]
    is_last: bool
    """The last block is never a short one, so it holds all of a table's footnotes."""
    done: float
    """The share of the file that has been read."""


@contextmanager
def unpacking(path: Path) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    """The table's own bytes, and what tells the share of the file that has been read."""
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(path.open("rb"))
            size, start = max(path.stat().st_size, 1), raw.peek(len(ZIP))
            file: Any = stack.enter_context(gzip.open(raw)) if start.startswith(GZIP) else raw
            if start.startswith(ZIP) and is_zipfile(path):
                archive = stack.enter_context(ZipFile(raw))
                file = None if is_workbook(archive) else stack.enter_context(only_file(archive))
            if file is None or file.peek(len(ZIP)).startswith((ZIP, XLS)):
                raise InputError(
                    "A workbook cannot be read in batches. Save the table as CSV or Parquet."
                )
            yield file, lambda: raw.tell() / size
    except (BadZipFile, EOFError, gzip.BadGzipFile, zlib.error, NotImplementedError) as error:
        raise InputError(NOT_UNPACKED) from error
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror or error}.") from error


def blocks(path: Path, options: ReadOptions) -> Iterator[Block]:
    """The first block settles the separator, and the first that is not ASCII the encoding."""
    with unpacking(path) as (file, done):
        if name := TYPED_FORMATS.get(format_of(file.read(OPENING))):
            raise InputError(f"{name} cannot be read in batches. Save the table as CSV or Parquet.")
        file.seek(0)
        more, wide = _reader(file, options.encoding)
        encoding, separator = "utf-8" if wide else options.encoding, options.separator
        rest, ahead, before = b"", more(), 0
        if not ahead:
            raise InputError("The file is empty.")
        while ahead:
            rest, ahead = rest + ahead, more()
            if len(ahead) < BLOCK_BYTES:
                rest, ahead = rest + ahead, b""
            trouble = "A line runs on and on, so this is not a table."
            for end in _row_ends(rest) if ahead else [len(rest)]:
                findings = Findings()
                try:
                    data, used = decoded(rest[:end], encoding, findings)
                except InputError as error:
                    raise InputError(_shifted(str(error), before)) from error
                try:
                    grid = text_grid(data, separator)
                    break
                except InputError as error:  # the cut may have been inside quotation marks
                    trouble = _shifted(str(error), before)
            else:
                if ahead and len(rest) < _LONGEST_ROW:
                    continue
                raise InputError(trouble)
            encoding = encoding or (None if rest[:end].isascii() else used)
            rest, separator = rest[end:], grid.separator
            remarks = [_shifted(remark, before) for remark in findings.remarks]
            grid = replace(grid, lines=grid.lines + before)
            yield Block(data, grid, wide or encoding, remarks, not ahead, done())
            before += count_lines(data)


def count_lines(data: bytes) -> int:
    lone_returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + lone_returns


def _reader(file: Any, encoding: str | None) -> tuple[Callable[[], bytes], str | None]:
    """What gives the next bytes. UTF-16 and UTF-32 cannot be cut at a byte, so they are recoded."""
    start = file.peek(_SNIFFED)[:_SNIFFED]
    if encoding is None and b"\0" in start and len(start) % 2 == 0:
        encoding = decoded(start, None, Findings())[1]
    decoded(b"", encoding or "utf-8", Findings())  # refuses an unknown name
    if not codecs.lookup(encoding or "utf-8").name.startswith(("utf-16", "utf-32")):
        return lambda: file.read(BLOCK_BYTES), None
    text = TextIOWrapper(file, encoding, newline="")

    def recoded() -> bytes:
        try:
            return text.read(BLOCK_BYTES).encode()
        except UnicodeError as error:
            raise InputError(f"The file is cut off, or not all of it is {encoding}.") from error

    return recoded, encoding


def _row_ends(data: bytes) -> list[int]:
    """The last line end after an even number of quotation marks, and the last after an odd one.

    The first ends a row, unless a mark stands alone in a cell, as in 5" nail. Then the second does.
    """
    mark = b"\n" if b"\n" in data else b"\r"
    ends: dict[int, int] = {}
    end, quotes = len(data), data.count(b'"')
    for _ in range(_LOOKED_BACK if quotes else 1):
        if len(ends) == 2 or (at := data.rfind(mark, 0, end)) < 0:
            break
        quotes -= data.count(b'"', at, end)
        ends.setdefault(quotes % 2, at + 1)
        end = at
    return [ends[parity] for parity in sorted(ends)]


def _shifted(sentence: str, lines: int) -> str:
    """With the line that it names counted from the start of the file, not of the block."""
    number = r"(?<=[Ll]ine )\d+(?:,\d{3})*"
    return re.sub(number, lambda n: f"{int(n[0].replace(',', '')) + lines:,}", sentence, count=1)
