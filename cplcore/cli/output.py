"""The options that every fitting command ends with, and saving its labelled rows."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cplcore.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_SEED = click.option(
    "--seed",
    "random_state",
    type=click.IntRange(0, 2**32 - 1),
    metavar="NUMBER",
    default=0,
    help="The same seed gives the same result.",
)
_JSON = click.option("--json", "in_json", is_flag=True, help="Print the result as JSON.")
_OUTPUT = click.option(
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write the rows to this CSV file, each with its group (-1 for none).",
)


def result_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `random_state`, `in_json` and `output`."""
    return _SEED(_JSON(_OUTPUT(command)))


def save_rows(rows: "pd.DataFrame", output: Path) -> None:
    from cplcore.export.spreadsheet import safe_csv

    try:
        output.write_bytes(safe_csv(rows))
    except OSError as error:
        raise InputError(f"The rows cannot be saved as {output}: {error.strerror}.") from error
