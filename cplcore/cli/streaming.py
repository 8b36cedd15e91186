"""`--stream`: reading FILE in batches, when that is asked for or FILE is too large to load."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cplcore.errors import InputError
from cplcore.files import scratch_folder

if TYPE_CHECKING:
    from cplcore.tables import Reading, ReadOptions
    from cplcore.tables.stream import Stream

STREAM = click.option(
    "--stream",
    is_flag=True,
    help="Read FILE in batches, in bounded memory.  [default: if it is too large to load]",
)


@contextmanager
def opened(
    file: str,
    options: "ReadOptions",
    stream: bool,
    reader: Callable[..., "Reading"],
    streamer: Callable[..., "Stream"],
) -> Iterator["Reading | Stream"]:
    """`reader` and `streamer` each take a path, the options and a name."""
    from cplcore.tables.limits import TooLarge

    name = "Standard input" if file == "-" else Path(file).name
    with _on_disk(file) as path:
        try:
            reading = None if stream else reader(path, options, name)
        except TooLarge:
            reading = None
            click.echo(f"Note: {name} is too large to load, so it is read in batches.", err=True)
        yield reading or streamer(path, options, name)


@contextmanager
def _on_disk(file: str) -> Iterator[Path]:
    """A pipe can be read only once, so it is copied to a temporary file."""
    if file != "-" and not Path(file).is_fifo():
        yield Path(file)
        return
    with scratch_folder() as folder:
        copy = Path(folder, "table")
        try:
            with ExitStack() as stack:
                pipe = (
                    sys.stdin.buffer if file == "-" else stack.enter_context(Path(file).open("rb"))
                )
                shutil.copyfileobj(pipe, stack.enter_context(copy.open("wb")))
        except OSError as error:
            raise InputError(
                f"The input cannot be copied to {folder}: {error.strerror}."
            ) from error
        yield copy
