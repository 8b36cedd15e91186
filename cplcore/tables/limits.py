"""How large a table may be. Each limit is checked before the memory for it is spent."""

from cplcore.errors import InputError

MAX_BYTES = 1_000_000_000
"""Of a file, and of what it unpacks to."""
MAX_ROWS = 10_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 300_000_000
"""Rows times columns: a small file of mostly empty cells can still fill the memory."""
LIMITS = f"{MAX_BYTES // 10**9} GB, {MAX_ROWS // 10**6} million rows and {MAX_COLUMNS:,} columns"


class TooLarge(InputError):
    """A table that could be read in batches, but not all at once."""


def check_bytes(size: int, unpacked: bool = False) -> None:
    if size > MAX_BYTES:
        raise TooLarge(
            f"The file {'unpacks to' if unpacked else 'holds'} more than the limit of "
            f"{MAX_BYTES / 1e6:,g} MB. Split it, or keep only the columns that you need."
        )


def allows(rows: int, columns: int) -> bool:
    return rows <= MAX_ROWS and columns <= MAX_COLUMNS and rows * columns <= MAX_CELLS


def check_shape(rows: int, columns: int) -> None:
    for count, limit, what in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise (InputError if what == "columns" else TooLarge)(
                f"The table has {count:,} {what}, and the limit is {limit:,}. Split it into parts."
            )
