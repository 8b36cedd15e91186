"""The analysis file: one JSON document with a version. docs/review.md describes it."""

from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cplcore.errors import InputError
from cplcore.files import replacing
from cplcore.review.analysis import Analysis, Source, kinds_of, table_hash
from cplcore.review.key_order import in_order, with_order
from cplcore.review.migration import migrated
from cplcore.review.sharing import embedded
from cplcore.tables import Reading, limits

FORMAT = "cpl-analysis"
VERSION = 3

_DAMAGED_TABLE = "The table in the analysis file is damaged."


@dataclass(frozen=True)
class _Header:
    format: str = ""
    version: int = 0


@dataclass(frozen=True)
class _Document:
    format: str
    version: int
    analysis: Analysis
    table: bytes | None = None


def dumps(analysis: Analysis, table: pd.DataFrame | None = None) -> bytes:
    """`table` is the one that was analysed, as it was read. With it, the file reopens alone.

    Its ignored columns are left out.
    """
    if table is not None:
        analysis, table = embedded(analysis, table)
    document = _Document(FORMAT, VERSION, analysis, None if table is None else packed(table))
    return as_json(with_order(document), indent=1)


def as_json(document: object, indent: int) -> bytes:
    """NumPy's numbers are written as Python's."""
    content = msgspec.json.encode(document, enc_hook=lambda number: number.item())
    return msgspec.json.format(content, indent=indent) + b"\n"


def loads(content: bytes) -> tuple[Analysis, Reading | None]:
    """The analysis, and its table if the file holds that."""
    limits.check_bytes(len(content))
    content = content.removeprefix(BOM_UTF8)  # which Windows editors add
    if not is_analysis(content):
        raise InputError("This is not an analysis file of CPL Explorer.")
    try:
        if (version := msgspec.json.decode(content, type=_Header).version) > VERSION:
            raise InputError(
                f"This analysis was saved by a newer CPL Explorer (format {version}; this one "
                f"reads up to {VERSION}). Upgrade to open it."
            )
        plain = in_order(msgspec.json.decode(content, type=dict[str, Any]))
        held = plain.get("table")
        table = None if held is None else _unpacked_table(msgspec.convert(held, bytes))
        if version < VERSION:
            plain["analysis"] = _migrated(plain["analysis"], version, table)
        analysis = msgspec.convert(plain["analysis"], Analysis)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, KeyError) as error:
        raise InputError(f"The analysis file is cut off or damaged: {error}.") from error
    return analysis, None if table is None else _reading_of(table, analysis.source)


def _migrated(analysis: Any, version: int, table: pd.DataFrame | None) -> Any:
    try:
        return migrated(analysis, version, None if table is None else kinds_of(table))
    except (AttributeError, LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        raise msgspec.DecodeError(f"it is not of format {version}") from error


def save(
    path: str | Path,
    analysis: Analysis,
    table: pd.DataFrame | None = None,
    check: Callable[[], object] = lambda: None,
) -> None:
    """`check` is called just before the file is replaced, and can raise to prevent that."""
    content = dumps(analysis, table)
    try:
        with replacing(Path(path), check) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"The analysis cannot be saved as {path}: {error.strerror}.") from error


def load(path: str | Path) -> tuple[Analysis, Reading | None]:
    try:
        limits.check_bytes(Path(path).stat().st_size)
        return loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"The analysis {path} cannot be opened: {error.strerror}.") from error


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def packed(table: pd.DataFrame) -> bytes:
    """As Parquet, which keeps the types, so that no later reader has to work them out again."""
    return table.to_parquet(compression="zstd")


def unpacked(content: bytes, source: Source) -> Reading:
    return _reading_of(_unpacked_table(content), source)


def _unpacked_table(content: bytes) -> pd.DataFrame:
    try:
        about = pq.read_metadata(BytesIO(content))
        limits.check_bytes(about.num_rows * about.num_columns, unpacked=True)
        return pd.read_parquet(BytesIO(content))
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(_DAMAGED_TABLE) from error


def _reading_of(table: pd.DataFrame, source: Source) -> Reading:
    if table_hash(table) not in source.hashes:
        raise InputError(_DAMAGED_TABLE)
    reading = Reading(table, source.name, source.options, source.used, format="saved")
    return replace(reading, positions=source.positions, first_free_column=source.first_free_column)


def is_analysis(content: bytes) -> bool:
    """Also if it is cut off, or a JSON tool has put its keys in another order."""
    if FORMAT.encode() in content[:200]:
        return True
    try:
        return msgspec.json.decode(content.removeprefix(BOM_UTF8), type=_Header).format == FORMAT
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
