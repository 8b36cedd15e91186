"""Writing batches of rows in the format that a file's name promises."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cplcore.errors import InputError
from cplcore.export.spreadsheet import (
    arrow_columns,
    as_integers,
    check_fits_sheet,
    decoded,
    safe_csv,
    xlsx_writer,
)
from cplcore.files import replacing

Write = Callable[[pd.DataFrame], object]
Writer = Callable[[BinaryIO], AbstractContextManager[Write]]


@contextmanager
def _text_writer(separator: str, file: BinaryIO) -> Iterator[Write]:
    headers = chain([True], repeat(False))
    yield lambda rows: file.write(safe_csv(rows, next(headers), separator))


@contextmanager
def _parquet_writer(file: BinaryIO) -> Iterator[Write]:
    """A column has one type, which only all batches can settle. They wait on disk until then."""
    schemas: list[pa.Schema] = []
    with TemporaryFile() as spool:

        def write(rows: pd.DataFrame) -> None:
            names, columns = arrow_columns(rows)
            # An id is read as a float in batches, or beside a gap. A residual is one by nature.
            added = rows.attrs.get("added", ())
            pairs = zip(names, map(decoded, columns), strict=True)
            batch = pa.table(
                [it if name in added else as_integers(it) for name, it in pairs], names
            )
            schemas.append(batch.schema)
            with pa.ipc.new_stream(spool, batch.schema) as stream:
                stream.write(batch)

        yield write
        spool.seek(0)
        schema = pa.schema(map(_common_field, zip(*schemas, strict=True)))
        with pq.ParquetWriter(file, schema) as parquet:
            for _ in schemas:
                parquet.write(pa.ipc.open_stream(spool).read_all().cast(schema, safe=False))


def _common_field(fields: tuple[pa.Field, ...]) -> pa.Field:
    """Whole numbers and fractions make fractions. Types with nothing in common make text."""
    try:
        schemas = [pa.schema([each]) for each in fields]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return fields[0].with_type(pa.large_string())


_WRITERS: dict[str, Writer] = {
    ".csv": partial(_text_writer, ","),
    ".tsv": partial(_text_writer, "\t"),
    ".xlsx": xlsx_writer,
    ".parquet": _parquet_writer,
}


def writer_for(path: Path) -> Writer:
    """By the suffix. A name without one, such as /dev/stdout, gets CSV."""
    if (suffix := path.suffix.lower() or ".csv") not in _WRITERS:
        *others, last = _WRITERS
        raise InputError(
            f"Rows cannot be written as {path.suffix}. Give a name that ends in "
            f"{', '.join(others)} or {last}."
        )
    return _WRITERS[suffix]


@contextmanager
def row_writer(path: Path) -> Iterator[Write]:
    """What writes batches of rows. The file is replaced only once all are written."""
    try:
        with replacing(path) as file, writer_for(path)(file) as write:
            yield write
    except OSError as error:
        raise InputError(f"The rows cannot be saved as {path}: {error.strerror}.") from error


def write_rows(rows: pd.DataFrame, path: Path) -> None:
    with row_writer(path) as write:
        write(rows)


def check_room(path: Path, rows: int) -> None:
    """Refuse more rows than the format holds."""
    if writer_for(path) is xlsx_writer:
        check_fits_sheet(rows)
