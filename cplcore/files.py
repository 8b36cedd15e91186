"""Writing a file so that a failure or a kill leaves the old content or the new, and no draft."""

import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import BinaryIO

_OPEN_FILES = Path("/proc/self/fd")
_REMOVE_AT_END_OF_INPUT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], True)"


@contextmanager
def replacing(path: Path, check: Callable[[], object] = lambda: None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. Permissions and links stay.

    `check` is called at the last moment, and can raise to leave `path` as it is.
    """
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    draft = path.with_name(f"unfinished-{secrets.token_hex(4)}{path.suffix}")
    try:
        with _named_when_whole(draft, path.stat().st_mode if path.exists() else 0o666) as file:
            yield file
        if path.exists():
            shutil.copymode(path, draft)
        check()
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def stamp(path: Path) -> tuple[int, int, int] | None:
    """Changes whenever the file is saved. None if there is no file."""
    try:
        about = path.stat()
    except OSError:
        return None
    return about.st_ino, about.st_mtime_ns, about.st_size


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder that goes even if this process is killed: a second one waits for that."""
    with TemporaryDirectory(prefix="cpl-") as folder:
        command = [sys.executable, "-I", "-S", "-c", _REMOVE_AT_END_OF_INPUT, folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
            yield Path(folder)


@contextmanager
def _named_when_whole(path: Path, mode: int) -> Iterator[BinaryIO]:
    """The system frees a file without a name when its process ends, however that happens.

    Linux can give such a file a name. Elsewhere its content is copied to one that has a name.
    """
    with ExitStack() as stack:
        try:
            open_files = os.open(_OPEN_FILES, os.O_RDONLY)
            stack.callback(os.close, open_files)
            unnamed = os.open(path.parent, os.O_TMPFILE | os.O_RDWR, mode)
            file, can_link = stack.enter_context(os.fdopen(unnamed, "w+b")), True
        except (AttributeError, OSError):
            file, can_link = stack.enter_context(TemporaryFile(dir=path.parent)), False
        yield file
        if can_link:
            _flush_to_disk(file)
            os.link(str(unnamed), path, src_dir_fd=open_files)
            return
        file.seek(0)
        path.touch(mode | 0o200, exist_ok=False)
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy)
            _flush_to_disk(copy)


def _flush_to_disk(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
