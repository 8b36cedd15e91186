"""Where the app keeps visitors' work as it goes: a folder for each, under an unguessable name."""

import os
import re
import secrets
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import click
import pyarrow as pa

from cplcore.errors import InputError
from cplcore.files import stamp
from cplcore.review import file
from cplcore.review.analysis import Analysis
from cplcore.review.rereading import read_same
from cplcore.tables import Reading, read

_ID = re.compile("[0-9a-f]{32}")  # 128 random bits
_ANALYSIS, _TABLES = "analysis.cpl", "table-*.parquet"
_UPLOAD = "upload.zst"  # the file as it came, which alone can be read again in another way
_COPY = "copy-"  # an empty file, named after other work of the same visitor on the same table
_REVIEWED = "reviewed"  # an empty file, in the folder of work that holds a verdict or a note
_LEAST_BYTES = 500_000  # each piece of work counts for this much, which bounds their number too
_UNREVIEWED_DAYS = 30
_WRITING = threading.Lock()


class _Kept(NamedTuple):
    saved: float
    folder: Path
    size: int
    tables: int
    """The part of `size` that dropping its table and its upload would free."""
    reviewed: bool


@dataclass(frozen=True)
class Store:
    """It has no way to list its work: only whoever has an id can read or delete that piece."""

    root: Path
    budget: int
    """Bytes. Work without verdicts makes room first, then tables. Verdicts and notes never do."""

    @classmethod
    def configured(cls) -> "Store":
        """In `CPL_WORK_DIR`, within `CPL_WORK_MB`."""
        root = os.environ.get("CPL_WORK_DIR") or Path(click.get_app_dir("cpl-explorer"), "work")
        return cls(Path(root), int(float(os.environ.get("CPL_WORK_MB", 2000)) * 10**6))

    @staticmethod
    def new_id() -> str:
        return secrets.token_hex(16)

    def save(self, id: str, analysis: Analysis, reading: Reading) -> None:
        """The table and its upload are written once, and only if there is room for them."""
        folder, content = self._folder(id), file.dumps(analysis)
        table = folder / _table_name(analysis)
        # A table that was dropped or never fitted is not tried again at every click.
        first = not table.exists() and not table.with_suffix(".none").exists()
        parts = _parts(table, reading) if first else {}
        try:
            with _WRITING:
                self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
                size = max(len(content), _LEAST_BYTES)
                # Measuring all other work is slow, and most saves take no more room than the last.
                if first:
                    others = self._others(folder)
                    parts = self._fitting(parts, others, size, reading.unsettled)
                else:
                    own = _measured(folder)
                    needed = size + own.tables * table.exists()
                    if needed > min(own.size, self.budget):
                        self._require_room(self._others(folder), needed)
                folder.mkdir(mode=0o700, exist_ok=True)
                for path, part in parts.items():
                    file.write_whole(path, part)
                if first and not parts:
                    table.with_suffix(".none").touch()
                if first and folder / _UPLOAD not in parts:
                    (folder / _UPLOAD).unlink(missing_ok=True)
                if analysis.touched:
                    (folder / _REVIEWED).touch()
                file.write_whole(folder / _ANALYSIS, content)
                for old in set(folder.glob(_TABLES)) - {table}:
                    old.unlink()
        except OSError as error:
            raise InputError(f"The work cannot be written to disk: {error.strerror}.") from error

    def analysis(self, id: str) -> Analysis:
        if self.stamp(id) is None:
            raise InputError("No work is saved under this link. It may have been deleted.")
        return file.load(self._folder(id) / _ANALYSIS)[0]

    def reading(self, id: str, analysis: Analysis) -> Reading | None:
        """None if the table had to make room, or is damaged: the user can give it again."""
        folder = self._folder(id)
        try:
            saved = file.unpacked((folder / _table_name(analysis)).read_bytes(), analysis.source)
        except (OSError, InputError):
            return None
        with suppress(OSError, InputError):  # older work, and an analysis file, have no upload
            return _read_again(folder / _UPLOAD, analysis, saved)
        return saved

    def stamp(self, id: str) -> object:
        """Changes at each save, so that one tab can tell that another has saved. None before."""
        return stamp(self._folder(id) / _ANALYSIS)

    def link(self, id: str, other: str) -> None:
        """Note that one visitor has both, on the same table. Deleting either then deletes both."""
        with _WRITING, suppress(OSError):  # work that was never saved has no folder
            (self._folder(id) / f"{_COPY}{other}").touch()
            (self._folder(other) / f"{_COPY}{id}").touch()

    def copies(self, id: str) -> set[str]:
        """`id`, and all saved work that is linked to it, directly or not."""
        found, waiting = {id}, [id]
        while waiting:
            for link in self._folder(waiting.pop()).glob(f"{_COPY}*"):
                other = link.name.removeprefix(_COPY)
                if other not in found and self._folder(other).exists():
                    found.add(other)
                    waiting.append(other)
        return found

    def delete(self, id: str) -> None:
        """With its `copies`."""
        with _WRITING:
            for each in self.copies(id):
                shutil.rmtree(self._folder(each), ignore_errors=True)

    def _folder(self, id: str) -> Path:
        if not _ID.fullmatch(id):
            raise InputError("This link is not complete, so its work cannot be found.")
        return self.root / id

    def _others(self, own: Path) -> list[_Kept]:
        """The oldest first."""
        folders = (each for each in self.root.iterdir() if _ID.fullmatch(each.name) and each != own)
        return sorted(map(_measured, folders))

    def _fitting(
        self, parts: dict[Path, bytes], others: list[_Kept], size: int, unsettled: bool
    ) -> dict[Path, bytes]:
        """Those of `parts` for which room is made, beside an analysis of this `size`.

        A table may do without its upload, unless a question on how to read that is open.
        """
        alone = {path: part for path, part in parts.items() if path.name != _UPLOAD}
        for choice in [parts] if unsettled else [parts, alone]:
            if self._make_room(others, size + sum(map(len, choice.values()))):
                return choice
        self._require_room(others, size)
        return {}

    def _require_room(self, others: list[_Kept], needed: int) -> None:
        if not self._make_room(others, needed):
            raise InputError("The space for saved work is full.")

    def _make_room(self, others: list[_Kept], needed: int) -> bool:
        """Drop what it takes of other work, the oldest first. Nothing goes if that is in vain."""
        if needed + sum(each.size - each.tables for each in others if each.reviewed) > self.budget:
            return False
        excess = needed + sum(each.size for each in others) - self.budget
        stale = time.time() - _UNREVIEWED_DAYS * 86_400
        for each in others:
            if not each.reviewed and (excess > 0 or each.saved < stale):
                shutil.rmtree(each.folder, ignore_errors=True)
                excess -= each.size
        for each in others:
            if each.reviewed and excess > 0:
                for table in [*each.folder.glob(_TABLES), *each.folder.glob(_UPLOAD)]:
                    table.unlink()
                excess -= each.tables
        return True


def _table_name(analysis: Analysis) -> str:
    """By its hash, so that a crash between the two writes cannot pair the wrong files."""
    return _TABLES.replace("*", analysis.source.sha256[:16])


def _parts(table: Path, reading: Reading) -> dict[Path, bytes]:
    """The files that hold a reading. The table is the last, since it says that all are there."""
    parts = {}
    if isinstance(reading.source, bytes) and reading.source:
        packed = pa.BufferOutputStream()
        with pa.CompressedOutputStream(packed, "zstd") as stream:
            stream.write(reading.source)
        parts[table.with_name(_UPLOAD)] = packed.getvalue().to_pybytes()
    return parts | {table: file.packed(reading.table)}


def _read_again(upload: Path, analysis: Analysis, saved: Reading) -> Reading:
    """With its notes, questions and sheets. The cells are the saved ones, on which rules rest."""
    with pa.input_stream(upload, "zstd") as stream:
        content = stream.read()
    source = analysis.source
    fresh = read_same(analysis, content, source.name) or read(content, source.options, source.name)
    return replace(fresh, table=saved.table)


def _measured(folder: Path) -> _Kept:
    files = {each.name: each.stat() for each in os.scandir(folder)}
    tables = sum(it.st_size for name, it in files.items() if name.endswith((".parquet", _UPLOAD)))
    rest = sum(about.st_size for about in files.values()) - tables
    saved = max((about.st_mtime for about in files.values()), default=0.0)
    return _Kept(saved, folder, max(rest, _LEAST_BYTES) + tables, tables, _REVIEWED in files)
