"""The commands that use a saved analysis."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cplcore.cli.output import SUSPECTS, refuse_suspects_in_batches, row_options, save_rows
from cplcore.cli.progress import progress_bar
from cplcore.cli.reading import File, file_input, tell
from cplcore.cli.streaming import STREAM

if TYPE_CHECKING:
    import pandas as pd

    from cplcore.review.checking import Checked, Checker
    from cplcore.review.tally import Tally
    from cplcore.tables import Reading
    from cplcore.tables.stream import Stream

CHECK_FAILED = 3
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


ANALYSIS = click.argument("analysis_file", metavar="ANALYSIS", type=click.Path(path_type=Path))
VIEW = click.option(
    "--view", type=click.IntRange(min=0), help="[default: the one chosen in the analysis]"
)


@click.command()
@ANALYSIS
@click.option(
    "--max-misfits",
    "limit",
    type=_Share(),
    help="Fail past this share of the rows, such as 5%.  [default: a little over their share in "
    "the analysed table]",
)
@click.option(
    "--max-unchecked",
    "unchecked",
    type=_Share(),
    help="Fail if more rows than this cannot be read or checked.  [default: a little over their "
    "share in the analysed table]",
)
@click.option("--accepted-only", is_flag=True, help="Count only the accepted equations.")
@click.option(
    "--view",
    type=click.IntRange(min=0),
    help="Check only the finding with this number.  [default: all]",
)
@row_options
@SUSPECTS
@STREAM
@file_input
def check(
    analysis_file: Path,
    file: File,
    limit: float | None,
    unchecked: float | None,
    accepted_only: bool,
    view: int | None,
    in_json: bool,
    output: Path | None,
    suspects: Path | None,
    stream: bool,
) -> None:
    """Check the rows of FILE against every finding of a saved ANALYSIS.

    Columns are matched by name. The exit code is 3 if any finding fails.
    """
    from cplcore.export import checks
    from cplcore.review import Checker, load
    from cplcore.review.large.restreaming import stream_like
    from cplcore.review.rereading import read_like
    from cplcore.review.tally import Limits

    analysis, _ = load(analysis_file)
    for notice in analysis.notices:
        tell(notice)
    checker = Checker.of(analysis, view, accepted_only)
    with file.open(stream, partial(read_like, analysis), partial(stream_like, analysis)) as source:
        tally = _checked(checker, source, output, suspects)
    click.echo(
        (checks.as_json if in_json else checks.as_text)(tally, Limits(limit, unchecked)), nl=False
    )
    if not tally.passes(limit, unchecked):
        raise click.exceptions.Exit(CHECK_FAILED)


def _checked(
    checker: "Checker", source: "Reading | Stream", output: Path | None, suspects: Path | None
) -> "Tally":
    import pandas as pd

    from cplcore.export.checks import flagged_rows
    from cplcore.export.suspects import listed
    from cplcore.export.writers import row_writer
    from cplcore.progress import Progress
    from cplcore.review.large.checking import checked
    from cplcore.review.sharing import shared_columns
    from cplcore.tables import Reading

    with row_writer(output) if output else nullcontext() as write:

        def write_rows(outcome: "Checked", table: "pd.DataFrame") -> None:
            if write:
                write(flagged_rows(outcome, shared_columns(checker.analysis, table)))

        if isinstance(source, Reading):
            write_rows(outcome := checker.outcome(source.table), source.table)
            if suspects:
                save_rows(listed(outcome.suspects, source.table), suspects)
            return checker.tally(outcome.marks).with_lines(source)
        refuse_suspects_in_batches(suspects)
        with progress_bar() as progress:
            tally = checked(checker, source, Progress(progress), write_rows if write else None)
    for notice in source.notices:
        tell(notice)
    return tally.with_lines(source.reading(pd.DataFrame()))
