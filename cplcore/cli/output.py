"""The options that commands end with, and saving their rows and analyses."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cplcore.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from cplcore.cli.reading import Loaded
    from cplcore.review.analysis import Run

_SEED = click.option(
    "--seed",
    "random_state",
    type=click.IntRange(0, 2**32 - 1),
    metavar="NUMBER",
    default=0,
    help="The same seed gives the same result.",
)
_JSON = click.option("--json", "in_json", is_flag=True, help="Print the result as JSON.")
_NEW_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
_OUTPUT = click.option(
    "--output",
    type=_NEW_FILE,
    help="Write the rows to this .csv, .tsv, .xlsx or .parquet file, each with its group (-1 for "
    "none).",
)


_SAVE = click.option(
    "--save",
    type=_NEW_FILE,
    help="Save the analysis, for `cpl check` or the app. Verdicts and notes in that file stay.",
)
_WITH_TABLE = click.option(
    "--with-table", is_flag=True, help="Save the table in the analysis, less its ignored columns."
)


SUSPECTS = click.option(
    "--suspects",
    type=_NEW_FILE,
    help="Write the cells that are likely to be wrong to this file, with their expected values.",
)


def refuse_suspects_in_batches(suspects: Path | None) -> None:
    if suspects is not None:
        raise InputError(
            "--suspects needs the whole table in memory. Use --output to flag its rows."
        )


def row_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `in_json` and `output`."""
    return _JSON(_OUTPUT(command))


def result_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a fitting command those, and `random_state`, `save` and `with_table`."""
    return _SEED(row_options(_SAVE(_WITH_TABLE(command))))


def saver(loaded: "Loaded", path: Path | None, with_table: bool) -> Callable[["Run"], None]:
    """What saves a run to `path`. It is made before the fit, so that a refusal comes at once."""
    if path is None and not with_table:
        return lambda _: None
    from cplcore.cli.saving import Destination

    destination = Destination(loaded, path, with_table)
    return lambda run: destination.update(lambda review: review.after(run).analysis)


def save_rows(rows: "pd.DataFrame", output: Path) -> None:
    from cplcore.export.writers import write_rows

    write_rows(rows, output)
