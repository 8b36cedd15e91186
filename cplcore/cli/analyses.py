"""The commands that use a saved analysis."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from cplcore.cli.output import row_options, save_rows
from cplcore.cli.reading import File, file_input

TOO_MANY_MISFITS = 3
"""An exit code of its own, so that a script can tell it from a file that could not be read."""


class _Share(click.ParamType):
    name = "SHARE"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        text = str(value).strip()
        number: Any = text.removesuffix("%")
        share = click.FLOAT.convert(number, param, ctx)
        share /= 100 if text.endswith("%") else 1
        if not 0 <= share <= 1:
            self.fail(f"{value} is not a share. Write 5% or 0.05.", param, ctx)
        return share


_ANALYSIS = click.argument("analysis_file", metavar="ANALYSIS", type=click.Path(path_type=Path))
_VIEW = click.option(
    "--view", type=click.IntRange(min=0), help="[default: the one chosen in the analysis]"
)


@click.command()
@_ANALYSIS
@click.option(
    "--max-misfits",
    "limit",
    type=_Share(),
    help="Fail past this share of the rows, such as 5%.  [default: a little over their share in "
    "the analysed table]",
)
@click.option("--accepted-only", is_flag=True, help="Count only the accepted equations.")
@_VIEW
@row_options
@file_input
def check(
    analysis_file: Path,
    file: File,
    limit: float | None,
    accepted_only: bool,
    view: int | None,
    in_json: bool,
    output: Path | None,
) -> None:
    """Check the rows of FILE against the equations of a saved ANALYSIS.

    Columns are matched by name. The exit code is 3 if too many rows fit no rule.
    """
    from cplcore.export import checks
    from cplcore.review import Checker, load
    from cplcore.review.rereading import read_like

    analysis, _ = load(analysis_file)
    checker = Checker.of(analysis, view, accepted_only)
    table = file.read(partial(read_like, analysis)).table
    outcome = checker.outcome(table)
    if output is not None:
        save_rows(checks.flagged_rows(outcome, table), output)
    tally = checker.tally(outcome.rows)
    click.echo((checks.as_json if in_json else checks.as_text)(tally, limit), nl=False)
    if not tally.passes(limit):
        raise click.exceptions.Exit(TOO_MANY_MISFITS)
