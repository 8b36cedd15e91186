"""Writing a file so that a failure or a crash leaves the old content or the new."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. Permissions and links stay."""
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent, prefix=".saving-") as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
