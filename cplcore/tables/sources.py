"""Getting a file's bytes, unpacked, and telling its format from them rather than from its name."""

import gzip
import re
import zlib
from io import BytesIO
from mmap import ACCESS_READ, mmap
from os import SEEK_END, PathLike, fstat
from pathlib import Path
from typing import IO, Literal
from zipfile import BadZipFile, ZipFile

from cplcore.errors import InputError
from cplcore.tables import limits

Source = str | PathLike[str] | IO[bytes] | bytes
Content = bytes | mmap
"""A file on disk is mapped, not read: copying it would cost a third as much as parsing it."""
Format = Literal["text", "workbook", "parquet", "feather", "json lines", "stata", "sas", "saved"]
TYPED_FORMATS: dict[Format, str] = {
    "parquet": "Parquet",
    "feather": "Feather",
    "json lines": "JSON lines",
    "stata": "Stata",
    "sas": "SAS",
}
"""The formats whose columns have types of their own, each with its name."""

GZIP = b"\x1f\x8b"
ZIP = b"PK\x03\x04"
XLS = b"\xd0\xcf\x11\xe0"
NOT_UNPACKED = (
    "The file is cut off or damaged, so it cannot be unpacked. Save or download it again."
)
XPORT = b"HEADER RECORD*******LIB"
OPENING = 1 << 16
"""How many of a file's first bytes tell its format."""
_OPENINGS: dict[Format, bytes] = {
    "workbook": ZIP + b"|" + XLS,
    "parquet": rb"PAR1\x15",
    "feather": rb"ARROW1\0\0|FEA1\0",
    "json lines": rb'(\xef\xbb\xbf)?\s*\{ *"[^"\n]*" *:[^\n]*(\}\s*\n\s*\{|\s*\Z)',
    "stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0",
    "sas": rb"\0{12}\xc2\xea\x81\x60|" + re.escape(XPORT),
}
_MAGIC = 8
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}  # of xlsx, and of ods
_BLOCK = 1 << 24


def name_of(source: Source) -> str:
    path = source if isinstance(source, str | PathLike) else getattr(source, "name", None)
    return Path(path).name if isinstance(path, str | PathLike) else "table"


def content_of(source: Source) -> Content:
    """The bytes of a local path or of an open file. A URL is never fetched."""
    if isinstance(source, bytes):
        limits.check_bytes(len(source))
        return source
    if not isinstance(source, str | PathLike):
        return _bounded(source)
    try:
        with Path(source).open("rb") as file:
            size = fstat(file.fileno()).st_size
            limits.check_bytes(size)
            return mmap(file.fileno(), 0, access=ACCESS_READ) if size else _bounded(file)
    except OSError as error:
        raise InputError(f"{source} cannot be opened: {error.strerror}.") from error


def _bounded(file: IO[bytes]) -> bytes:
    if not isinstance(file.read(0), bytes):
        raise InputError("The file must be opened in binary mode ('rb').")
    if file.seekable():
        limits.check_bytes(file.seek(0, SEEK_END))
        file.seek(0)
    content = file.read(limits.MAX_BYTES + 1)
    limits.check_bytes(len(content))
    return content


def unpacked(content: Content) -> tuple[Content, Format]:
    """The table's own bytes, out of gzip or out of a zip archive of one file."""
    try:
        if content[:_MAGIC].startswith(GZIP):
            content = _gunzipped(bytes(content))
        elif content[:_MAGIC].startswith(ZIP):
            content = _unzipped(bytes(content))
        if content[:_MAGIC].startswith(ZIP):  # a workbook is an archive too
            _checked_archive(bytes(content))
    except InputError:
        raise
    except (BadZipFile, EOFError, NotImplementedError, OSError, ValueError, zlib.error) as error:
        raise InputError(NOT_UNPACKED) from error
    return content, format_of(content[:OPENING])


def format_of(start: bytes) -> Format:
    return next((name for name, it in _OPENINGS.items() if re.match(it, start)), "text")


def is_workbook(archive: ZipFile) -> bool:
    return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())


def only_file(archive: ZipFile) -> IO[bytes]:
    """The archive's one file, opened. Folders and what macOS adds do not count."""
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise InputError(f"The archive holds {len(names)} files. Unpack it, and choose one.")
    try:
        return archive.open(names[0])
    except (NotImplementedError, RuntimeError) as error:
        raise InputError("The archive is locked or of an unusual kind. Unpack it first.") from error


def _gunzipped(content: bytes) -> bytes:
    # A gzip file does not state its size reliably, so measure it first, keeping nothing.
    with gzip.open(BytesIO(content)) as stream:
        while stream.read(_BLOCK):
            limits.check_bytes(stream.tell(), unpacked=True)
    return gzip.decompress(content)


def _checked_archive(content: bytes) -> ZipFile:
    archive = ZipFile(BytesIO(content))
    limits.check_bytes(sum(part.file_size for part in archive.infolist()), unpacked=True)
    return archive


def _unzipped(content: bytes) -> bytes:
    archive = _checked_archive(content)
    if is_workbook(archive):
        return content
    with only_file(archive) as file:
        return file.read()
