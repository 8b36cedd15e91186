"""Cutting delimited text into cells. chardet names the encoding, and CleverCSV the separator."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable
from io import StringIO
from itertools import islice

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cplcore.arrays import Ints
from cplcore.errors import InputError
from cplcore.tables import limits
from cplcore.tables.cells import LINE_END, Cells, count_of, trim_all, trimmed
from cplcore.tables.findings import Findings
from cplcore.tables.grid import Grid
from cplcore.tables.options import SEPARATORS

TEXT_FORMULA = b'="'
"""How a cell starts that is written ="0012", to keep a spreadsheet from changing it."""

# A table holds too few words to tell one 8-bit encoding from another: given the choice, chardet
# takes a lone "µ" for Thai. So the only one on offer is the commonest, and the rest are an option.
_ENCODINGS = ("ascii", "cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_HEAD_BYTES = 200_000  # holds a few rows of the widest table, and is all that chardet looks at
_HEAD_LINES = 200  # reaches well past any title
_SNIFFED_CHARACTERS = 6_000  # CleverCSV is slow, and no surer for seeing more
_LEAST_SNIFFED_LINES = 3
_BLOCK_BYTES = 1 << 24  # Arrow's unit of work, which must hold the longest row
# CleverCSV favours the separator that leaves cells of known types, and knows no dressed numbers.
_ORNAMENTS = re.compile(r"(?<=\d) [€$£¥%]|[€$£¥%'’()\0\xa0\u202f]")
_REPLACED = "\N{REPLACEMENT CHARACTER}"
_ENDLESS_CELL = "A cell runs on and on. A quotation mark is not closed, or this is not a table."
_OTHER_FORMATS = {
    "a web page or XML": r"(?i)\s*<(!doctype|html|\?xml|table)\b",
    "JSON": r'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*\[',
}


def decoded(content: bytes, encoding: str | None, findings: Findings) -> tuple[bytes, str]:
    """The text in UTF-8, and the encoding that it was in."""
    # Bytes that are ASCII say nothing of the encoding, so chardet is shown the first that are not.
    starts = range(0, 0 if content.isascii() else len(content), _HEAD_BYTES)
    start = next((at for at in starts if not content[at : at + _HEAD_BYTES].isascii()), 0)
    shown = content[start : start + 2 * _HEAD_BYTES]  # more, so that it sees no end in mid-letter
    legible = shown.decode(errors="ignore")
    if len(shown) - len(legible.encode()) <= len(legible) - len(legible.encode("ascii", "ignore")):
        shown = legible.encode()  # or one bad byte would outweigh any number of accents in UTF-8
    encoding = encoding or chardet.detect(shown, include_encodings=_ENCODINGS)["encoding"]
    encoding = "utf-8" if encoding == "ascii" else encoding
    if encoding is None:
        raise InputError(
            "The file is binary, not a table. Save the table as CSV, xlsx, ods or Parquet."
        )
    try:
        text = content.decode(encoding, errors="replace")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"There is no text encoding called {encoding!r}.") from error
    replaced = _REPLACED in text and text.count(_REPLACED) > content.count(_REPLACED.encode())
    if replaced:
        if text.endswith(_REPLACED):
            raise InputError("The file is cut off in the middle of a letter. Save it again.")
        line = text.count("\n", 0, text.index(_REPLACED)) + 1
        findings.remarks.append(
            f"What is not {encoding} text was replaced by {_REPLACED}, first on line {line:,}. If "
            "many letters are, choose the file's encoding."
        )
    data = content if encoding == "utf-8" and not replaced else text.encode()
    return data.removeprefix(codecs.BOM_UTF8), encoding.lower()


def text_grid(data: bytes, separator: str | None) -> Grid:
    """The cells of UTF-8 text."""
    head = _head(data)
    for name, opening in _OTHER_FORMATS.items():
        if re.match(opening, head):
            raise InputError(f"The file is {name}, not a table. Save the table as CSV or xlsx.")
    separator = separator or _separator(head)
    if separator == " ":
        data = _single_spaced(data)
        head = _head(data)
    if b'"' in data and TEXT_FORMULA in data:
        data = _without_text_formulas(data, separator)
        head = _head(data)
    ends_mid_line = not data.endswith((b"\n", b"\r"))
    line_count = data.count(b"\n") + ends_mid_line
    if b"\r" in data:
        line_count += data.count(b"\r") - data.count(b"\r\n")

    width = _usual_width(head, separator)
    limits.check_shape(line_count, width)
    columns, widths = _parsed(data + b"\n" if ends_mid_line else data, separator, width)
    spans = _line_spans(columns) if b'"' in data else np.ones(len(widths), np.int64)
    lines = np.cumsum(spans) - spans + 1
    # An open quote takes the file's last line end into its cell, which makes one line too many.
    if spans[-1] > 1 and spans.sum() > line_count:
        raise InputError(
            f"The quotation mark on line {lines[-1]:,} is never closed. The file is cut off, or "
            "that mark is a slip."
        )
    trim_all(columns)
    if f'{separator} "' in head:
        columns = [*map(_unquoted, columns)]
    return Grid(columns, lines, widths, spans, separator, ends_mid_line)


def _head(data: bytes) -> str:
    return data[:_HEAD_BYTES].decode(errors="ignore")


def _separator(head: str) -> str:
    """Asked of the first lines, less comments, ornaments and the padding that lines columns up."""
    lines = [line for line in re.split(LINE_END, head) if line.strip()]
    lines = [line for line in lines if not line.startswith("# ")][:_HEAD_LINES]
    enough = int(np.searchsorted(np.cumsum([*map(len, lines)]), _SNIFFED_CHARACTERS))
    sample = "\n".join(line.strip(" ") for line in lines[: max(enough, _LEAST_SNIFFED_LINES)])
    sample = re.sub(" +", " ", _ORNAMENTS.sub("", sample))
    dialect = clevercsv.Detector().detect(sample, SEPARATORS.values())
    if dialect is None:
        raise InputError("It is unclear what separates the columns. Choose the separator.")
    return dialect.delimiter or "\t"  # none in a file of one column


def _single_spaced(data: bytes) -> bytes:
    data = re.sub(b"  +", b" ", data.replace(b"\t", b" ")).strip(b" ")
    for line_end in (b"\n", b"\r"):
        data = data.replace(line_end + b" ", line_end).replace(b" " + line_end, line_end)
    return re.sub(b"(?m)^# ", b"#", data)  # NumPy's header "# x y" names two columns, not three


def _without_text_formulas(data: bytes, separator: str) -> bytes:
    inside = f"[^{re.escape(separator)}\\r\\n]"
    cell = f'(?<!{inside})(?:="([^"\\r\\n]*)"|"=""([^"\\r\\n]*)""")(?!{inside})'
    return re.sub(cell.encode(), rb'"\1\2"', data)


def _split(lines: Iterable[str], separator: str, most: int | None = None) -> list[list[str]]:
    try:
        return list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), most))
    except csv.Error as error:
        raise InputError(_ENDLESS_CELL) from error


def _usual_width(head: str, separator: str) -> int:
    """The width of the rows that hold the most cells between them."""
    counts = Counter(map(len, _split(StringIO(head, newline=""), separator, _HEAD_LINES)))
    return max(1, max(counts, key=lambda width: width * counts[width], default=1))


def _parsed(data: bytes, separator: str, width: int) -> tuple[list[Cells], Ints]:
    """Every row's cells, and its width. Arrow takes only rows of one width; the rest are few."""
    uneven: dict[int, str] = {}

    def keep_apart(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    names = [str(column) for column in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            # Rows are numbered only when one thread reads them.
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=False,
                invalid_row_handler=keep_apart,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(_ENDLESS_CELL) from error
    rows = {at: _split([text], separator)[0] for at, text in uneven.items()}
    widths = np.full(len(table) + len(rows), width)
    widths[list(rows)] = [len(cells) for cells in rows.values()]
    if not rows:
        return [column.combine_chunks() for column in table.columns], widths
    limits.check_shape(len(widths), int(widths.max()))
    return _merged(table, rows, int(widths.max())), widths


def _merged(table: pa.Table, uneven: dict[int, list[str]], width: int) -> list[Cells]:
    """The columns of `table`, with the uneven rows put back in their places."""
    is_uneven = np.zeros(len(table) + len(uneven), bool)
    is_uneven[list(uneven)] = True
    order = np.where(is_uneven, len(table) + np.cumsum(is_uneven), np.cumsum(~is_uneven)) - 1
    columns = []
    for at in range(width):
        even = table[at].chunks if at < table.num_columns else [pa.nulls(len(table), pa.string())]
        rest = pa.array(
            [row[at] if at < len(row) else None for row in uneven.values()], pa.string()
        )
        columns.append(pa.concat_arrays([*even, rest]).take(order))
    return columns


def _line_spans(columns: list[Cells]) -> Ints:
    """How many lines each row takes: a cell in quotes may hold line ends."""
    spans = np.ones(len(columns[0]), np.int64)
    for column in columns:
        if count_of("\r\n", column):
            spans += pc.count_substring_regex(column, LINE_END).fill_null(0).to_numpy()
    return spans


def _unquoted(cells: Cells) -> Cells:
    """Arrow does not see the quotes of a cell that starts with a space."""
    inner = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    return trimmed(pc.if_else(pc.match_substring_regex(cells, '^".*"$'), inner, cells))
