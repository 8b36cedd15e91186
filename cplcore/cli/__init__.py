"""The `cpl` command. Commands import their libraries when they run, so `--help` is quick."""

import atexit
import gc
from typing import Any

import click

from cplcore.cli.analyses import check
from cplcore.cli.app import app
from cplcore.cli.cluster import cluster
from cplcore.cli.planes import extract, kplans
from cplcore.cli.predict import predict
from cplcore.errors import InputError

_COLLECT_AFTER = 100_000  # new objects; the imports alone make many times that, and keep them


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cpl-explorer")
def main() -> None:
    """Find the linear equations that a table's rows obey, and the rows that obey none.

    The exit code is 0 for an answer ("no equation" is one), 1 if the file or a setting cannot
    be used, 2 for a mistake in the command, and 3 if a file fails `cpl check`.
    """


main.add_command(app)
main.add_command(extract)
main.add_command(kplans)
main.add_command(cluster)
main.add_command(check)
main.add_command(predict)


def run() -> None:
    """`main` as a process of its own, which need not spend its time on collecting garbage."""
    gc.set_threshold(_COLLECT_AFTER)
    atexit.register(gc.freeze)  # Python would go through every object once more as it ends
    main(prog_name="cpl")
