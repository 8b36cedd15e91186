"""The progress bar that all commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from cplcore.progress import ProgressCallback

_STEPS = 1000


@contextmanager
def progress_bar() -> Iterator[ProgressCallback]:
    """A `progress` callback that draws on standard error, if that is a terminal."""
    from cplcore.compiling import while_compiling

    status = ""
    with click.progressbar(
        range(_STEPS),
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
        show_eta=False,
        item_show_func=lambda _: status,
        update_min_steps=0,
        width=24,
    ) as bar:

        def report(done: float, message: str) -> None:
            nonlocal status
            status = message
            bar.update(max(round(done * _STEPS) - bar.pos, 0))

        with while_compiling(lambda message: report(0.0, message)):
            yield report
        report(1.0, "Done")
