"""`cpl predict`."""

import json
from dataclasses import asdict
from functools import partial
from math import isfinite
from pathlib import Path

import click

from cplcore.cli.analyses import ANALYSIS, VIEW
from cplcore.cli.output import row_options, save_rows
from cplcore.cli.progress import progress_bar
from cplcore.cli.reading import File, file_input
from cplcore.errors import InputError


@click.command()
@ANALYSIS
@click.option("--column", required=True, help="The column to predict.")
@click.option(
    "--table",
    type=click.Path(path_type=Path),
    help="The analysed table, if the analysis does not hold it.",
)
@VIEW
@row_options
@file_input
def predict(
    analysis_file: Path,
    file: File,
    column: str,
    table: Path | None,
    view: int | None,
    in_json: bool,
    output: Path | None,
) -> None:
    """Predict a column that FILE lacks, by the equations of a saved ANALYSIS.

    Where the rules say which group a row is in, they are all that it takes. Otherwise the choice of
    group is learnt from the analysed table, and its error on held-out rows is printed.
    """
    from cplcore.export.checks import predicted_rows
    from cplcore.review import Review, load
    from cplcore.review.insight import predicting
    from cplcore.review.rereading import read_like, read_same
    from cplcore.review.sharing import shared_columns

    analysis, analysed = load(analysis_file)
    if table is not None and (analysed := read_same(analysis, table)) is None:
        raise InputError(f"{table} cannot be read as the table that was analysed.")
    new = file.read(partial(read_like, analysis)).table
    if analysed is not None:
        with progress_bar() as progress:
            review = Review.reopened(analysis, analysed)
            found = predicting.predict(review, new, column, view, progress)
    elif stated := predicting.predict_by_rules(analysis, new, column, view):
        found = stated
    else:
        raise InputError(
            f"The rules alone do not give {column!r}: choosing a group takes the analysed table. "
            f"Add --table {analysis.source.name}, or save the analysis with its table."
        )
    if output is not None:
        save_rows(predicted_rows(found, shared_columns(analysis, new)), output)
    figures = asdict(found.accuracy).items()
    plain = {name: v if isinstance(v, str) or isfinite(v) else None for name, v in figures}
    click.echo(json.dumps(plain, indent=2) if in_json else str(found))
