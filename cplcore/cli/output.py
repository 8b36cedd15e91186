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
    help="Write the rows to this CSV file, each with its group (-1 for none).",
)


_SAVE = click.option(
    "--save",
    type=_NEW_FILE,
    help="Save the analysis, for `cpl check` or the app. Verdicts and notes in that file stay.",
)
_WITH_TABLE = click.option(
    "--with-table", is_flag=True, help="Put the table in the saved analysis, too."
)


def row_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `in_json` and `output`."""
    return _JSON(_OUTPUT(command))


def result_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a fitting command those, and `random_state`, `save` and `with_table`."""
    return _SEED(row_options(_SAVE(_WITH_TABLE(command))))


def saver(loaded: "Loaded", path: Path | None, with_table: bool) -> Callable[["Run"], None]:
    """What saves a run to `path`. It is made before the fit, so that a refusal comes at once."""
    if path is None:
        if with_table:
            raise click.UsageError("--with-table goes with --save.")
        return lambda _: None
    from cplcore.review import Review, load, save

    review, table = Review.of(loaded.reading, loaded.recipe), loaded.reading.table
    if path.exists() and path.stat().st_size:
        try:
            earlier, its_table = load(path)
            with_table |= its_table is not None
            if earlier.touched or earlier.source.sha256 == review.analysis.source.sha256:
                review = Review.continued(earlier, loaded.reading, loaded.recipe)
        except InputError as error:
            raise InputError(f"{path} was not overwritten. {error}") from error
    return lambda run: save(path, review.after(run).analysis, table if with_table else None)


def save_rows(rows: "pd.DataFrame", output: Path) -> None:
    from cplcore.export.spreadsheet import safe_csv

    try:
        output.write_bytes(safe_csv(rows))
    except OSError as error:
        raise InputError(f"The rows cannot be saved as {output}: {error.strerror}.") from error
