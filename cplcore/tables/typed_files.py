"""Files whose columns already have types: Parquet, Feather, JSON lines, Stata and SAS."""

import struct
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.json

from cplcore.errors import InputError
from cplcore.tables import limits
from cplcore.tables.findings import Findings, excerpt
from cplcore.tables.options import ReadOptions
from cplcore.tables.parquet import parquet_table, plain_columns
from cplcore.tables.sources import TYPED_FORMATS, XPORT, Format

_XPORT_ZERO = 2.0**-260  # what pandas makes of a transport file's 0
# pandas reports a damaged file with whichever error it runs into.
_DAMAGE = (pa.ArrowException, OSError, ValueError, LookupError, TypeError, struct.error)


def read_typed(
    content: bytes, file_format: Format, options: ReadOptions, findings: Findings
) -> dict[str, pd.Series]:
    try:
        table = _READERS[file_format](content)
        table.validate(full=True)
    except InputError:
        raise
    except (*_DAMAGE, StopIteration, OverflowError, AttributeError) as error:
        name = TYPED_FORMATS[file_format]
        raise InputError(f"The {name} file is cut off or damaged. Save it again.") from error
    limits.check_shape(*table.shape)
    return plain_columns(table, options, findings)


def _json_lines(content: bytes) -> pa.Table:
    try:
        return pyarrow.json.read_json(BytesIO(content.removeprefix(BOM_UTF8))).flatten()
    except pa.ArrowInvalid as error:
        raise InputError(
            "The JSON lines are cut off, or a field changes its type: "
            f"{excerpt(str(error).removeprefix('JSON parse error: ')).rstrip('.')}."
        ) from error


def _stata(content: bytes) -> pa.Table:
    """A column shows its labels if every value has one, and else its numbers."""
    table = pd.read_stata(BytesIO(content), convert_categoricals=False)
    with suppress(ValueError):  # two values with one label
        for name, column in pd.read_stata(BytesIO(content)).select_dtypes("category").items():
            if column.cat.categories.inferred_type == "string":
                table[name] = column.astype("str")
    return pa.Table.from_pandas(table.replace("", None), preserve_index=False)


def _sas(content: bytes) -> pa.Table:
    kind, encoding = ("xport", "latin-1") if content.startswith(XPORT) else ("sas7bdat", "infer")
    table = pd.read_sas(BytesIO(content), format=kind, encoding=encoding)
    return pa.Table.from_pandas(table.replace({_XPORT_ZERO: 0, "": None}), preserve_index=False)


_READERS: dict[Format, Callable[[bytes], pa.Table]] = {
    "parquet": parquet_table,
    "feather": lambda content: pyarrow.feather.read_table(pa.BufferReader(content)),
    "json lines": _json_lines,
    "stata": _stata,
    "sas": _sas,
}
