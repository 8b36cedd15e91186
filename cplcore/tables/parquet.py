"""Parquet files, and the plain types that their columns, or any Arrow table's, are given."""

from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from pandas.api.types import infer_dtype

from cplcore.errors import InputError
from cplcore.tables import codes, limits
from cplcore.tables.findings import Findings
from cplcore.tables.header import tidy_names
from cplcore.tables.options import ReadOptions

_STORED = ("decimal", "date", "time")  # which pandas holds as objects, or in Arrow's own types


def opened(file: IO[bytes] | pa.NativeFile, **options: Any) -> pyarrow.parquet.ParquetFile:
    # In nanoseconds, Spark's and Hive's 9999-12-31 would wrap round to 1816.
    return pyarrow.parquet.ParquetFile(file, coerce_int96_timestamp_unit="us", **options)


def parquet_table(content: bytes) -> pa.Table:
    file = opened(pa.BufferReader(content))
    about = file.metadata
    limits.check_shape(about.num_rows, about.num_columns)
    groups = map(about.row_group, range(about.num_row_groups))
    limits.check_bytes(sum(group.total_byte_size for group in groups), unpacked=True)
    return file.read()


def plain_columns(
    table: pa.Table, options: ReadOptions, findings: Findings
) -> dict[str, pd.Series]:
    written, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_nested(column.type) or "binary" in str(column.type):
            findings.remarks.append(f"{name} was left out, since it holds lists or raw bytes.")
        elif not name.startswith("__index_level_"):  # the row numbers that pandas saves
            written.append(f"{name} (s)" if pa.types.is_duration(column.type) else name)
            columns.append(column)
    if not (columns and len(table)):
        raise InputError("The file holds no rows of numbers, dates or text.")
    named = dict(zip(tidy_names(written, findings), columns, strict=True))
    for name, column in named.items():
        if name in options.text_columns:
            named[name] = column.cast(pa.string())
        elif name not in options.number_columns and _are_long_ids(column):
            findings.remarks.append(codes.KEPT.format(name))
            named[name] = column.cast(pa.string())
    return {name: _plain(column) for name, column in named.items()}


def long_ids(file: pyarrow.parquet.ParquetFile) -> list[str]:
    """The columns that the file's own statistics show to hold ids, before any row is read."""
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    whole = {each.name for each in file.schema_arrow if _is_whole(each.type)}
    found = (
        chunk.path_in_schema
        for chunk in chunks
        if chunk.path_in_schema in whole and chunk.is_stats_set and chunk.statistics.has_min_max
        if codes.outgrows_floats(chunk.statistics.min, chunk.statistics.max)
    )
    return list(dict.fromkeys(found))


def _is_whole(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale == 0)


def _are_long_ids(column: pa.ChunkedArray) -> bool:
    if not _is_whole(column.type) or column.null_count == len(column):
        return False
    return codes.outgrows_floats(*pc.min_max(column).as_py().values())


def as_read(frame: pd.DataFrame) -> pd.DataFrame:
    """A table that another library got from Parquet, with its decimals, dates and single-precision
    numbers as `read_parquet` gives them."""
    stored = (n for n, c in frame.items() if c.dtype == "float32" or infer_dtype(c) in _STORED)
    plain = {name: _plain(pa.chunked_array(pa.array(frame[name]))).array for name in stored}
    return frame.assign(**plain)


def _plain(column: pa.ChunkedArray) -> pd.Series:
    """In the types that a CSV file of the same table would give."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_decimal(kind) or kind == pa.float32():
        # By way of the digits, so that 0.1 stays 0.1 and does not become 0.10000000149.
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_date(kind):
        column = column.cast(pa.timestamp("us"))
    elif pa.types.is_timestamp(kind) and kind.unit in ("s", "ms"):
        column = column.cast(pa.timestamp("us", kind.tz), safe=False)
    elif pa.types.is_time(kind):
        return column.cast(pa.time64("us"), safe=False).to_pandas(types_mapper=pd.ArrowDtype)
    elif pa.types.is_duration(kind):
        return column.to_pandas().dt.total_seconds()
    elif pa.types.is_boolean(kind):
        column = pc.if_else(column, "True", "False")
    elif pa.types.is_integer(kind) and kind != pa.uint64():
        column = column.cast(pa.int64())
    elif pa.types.is_null(kind):
        column = column.cast(pa.float64())
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64())
        column = pc.if_else(pc.is_inf(column), None, column)
    return column.to_pandas()
