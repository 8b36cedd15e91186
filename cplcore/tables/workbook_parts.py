"""What calamine does not tell: a workbook's day 0, formulas with no result, merges in ods."""

import re
from collections.abc import Iterator
from io import BytesIO
from xml.etree import ElementTree
from zipfile import ZipFile

from cplcore.tables.sources import ZIP

_BOOK, _ODS_BOOK = "xl/workbook.xml", "content.xml"
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_XLS_1904 = b"\x22\x00\x02\x00\x01\x00"  # the record DATEMODE, of two bytes, set to 1
_XLS_BOOK = b"\x09\x08\x10\x00\x00\x06\x05\x00"  # the record that opens a workbook's settings
_XLS_SETTINGS = 2_000  # bytes of those, within which DATEMODE stands
_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"([^>]*)><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v>([^<]*)</v>)?</c>'
)


def is_ods(content: bytes) -> bool:
    return b"opendocument" in _part(content, "mimetype")


def counts_from_1904(content: bytes) -> bool:
    """Whether day 0 is 1 January 1904, as in workbooks that began on an old Mac."""
    if not content.startswith(ZIP):
        start = content.find(_XLS_BOOK)
        return start >= 0 and _XLS_1904 in content[start : start + _XLS_SETTINGS]
    if is_ods(content):
        return b'null-date table:date-value="1904' in _part(content, _ODS_BOOK)
    return bool(re.search(rb'date1904="(1|true)"', _part(content, _BOOK)))


def uncomputed(content: bytes, sheet: str) -> list[tuple[int, int]]:
    """The row and column, from 0, of each formula that was saved without its result.

    Programs that cannot compute leave the result out, or store 0 for every formula and ask the
    spreadsheet to compute them when it opens the file.
    """
    cells = _sheet_part(content, sheet)
    formulas = _FORMULA.findall(cells) if b"</f>" in cells else []
    only_zeros = {result for *_, result in formulas} == {b"0"}
    placeholders = only_zeros and b'fullCalcOnLoad="1"' in _part(content, _BOOK)
    return [
        (int(row) - 1, _position(letters))
        for letters, row, attributes, result in formulas
        if placeholders or not (result or b't="str"' in attributes)  # "" is a result too
    ]


def merged_in_ods(content: bytes, sheet: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The first and the last row of each cell that spans several, both with its column."""
    book = _part(content, _ODS_BOOK)
    if not re.search(rb'number-rows-spanned="(?!1")', book):
        return
    tables = ElementTree.fromstring(book).iter(f"{_ODS}table")
    top = 0
    for table in (each for each in tables if each.get(f"{_ODS}name") == sheet):
        for row in table.iter(f"{_ODS}table-row"):
            at = 0
            for cell in row:
                if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                    yield (top, at), (top + height - 1, at)
                at += int(cell.get(f"{_ODS}number-columns-repeated", 1))
            top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _position(letters: bytes) -> int:
    return sum((it - ord("A") + 1) * 26**at for at, it in enumerate(reversed(letters))) - 1


def _sheet_part(content: bytes, name: str) -> bytes:
    book, links = _part(content, _BOOK), _part(content, "xl/_rels/workbook.xml.rels")
    if not (book and links):
        return b""
    targets = {each.get("Id"): each.get("Target", "") for each in ElementTree.fromstring(links)}
    for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet"):
        if sheet.get("name") == name:
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            target = targets.get(link, "")
            return _part(content, target[1:] if target.startswith("/") else f"xl/{target}")
    return b""


def _part(content: bytes, path: str) -> bytes:
    if not content.startswith(ZIP):
        return b""
    with ZipFile(BytesIO(content)) as archive:
        return archive.read(path) if path in archive.namelist() else b""
