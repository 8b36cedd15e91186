"""Formats, encodings, damaged files and limits."""

import datetime
import gzip
import io
import json
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from cplcore import InputError, read_table
from cplcore.tables import ReadOptions, limits, read
from cplcore.tables.sources import TYPED_FORMATS

CSV = "day,size µm,price,shop\n2025-01-31,1,1.234,north\n2025-02-01,2,,café\n2025-02-02,3,7.5,x\n"
TABLE = read_table(CSV.encode())


def workbook(change=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(file := io.BytesIO())
    return file.getvalue()


def archive(**files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name, text in files.items():
            packed.writestr(name, text)
    return file.getvalue()


def xlsx(table):
    table.to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()


def written(method, table=TABLE, **options):
    getattr(table.reset_index(drop=True), method)(file := io.BytesIO(), **options)
    return file.getvalue()


SAVED = {
    "cp1252": CSV.encode("cp1252"),
    "utf-16": CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-8-sig": CSV.encode("utf-8-sig"),
    "gzip": gzip.compress(CSV.encode()),
    "zip": archive(table=CSV),
    "xlsx": xlsx(TABLE),
    "xls": Path(__file__).with_name("small.xls").read_bytes(),
    "ods": Path(__file__).with_name("small.ods").read_bytes(),
    "parquet": TABLE.reset_index(drop=True).to_parquet(),
    "feather": written("to_feather"),
    "json lines": written(
        "to_json", TABLE.astype({"day": "str"}), orient="records", lines=True, force_ascii=False
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_format_gives_the_same_table_whatever_the_file_is_called(form, tmp_path):
    path = tmp_path / "table.dat"
    path.write_bytes(SAVED[form])
    with path.open("rb") as file:
        readings = read(path), read(str(path)), read(file)
    for reading in readings:
        assert reading.name == "table.dat"
        expected = TABLE.set_axis(TABLE.index - (reading.format in TYPED_FORMATS))
        pd.testing.assert_frame_equal(reading.table, expected, check_exact=True)


def test_a_late_accent_decides_the_encoding():
    content = ("a,b\n" + "1,x\n" * 100_000 + "2,é\n").encode("cp1252")
    assert read(content).table["b"].iloc[-1] == "é"


@pytest.mark.parametrize(
    ("encoding", "byte"), [("utf-8", b"\xff"), ("utf-8", b"\x81"), ("cp1252", b"\x81")]
)
def test_a_byte_that_the_encoding_lacks_is_replaced(encoding, byte):
    reading = read(CSV.encode(encoding).replace(b"north", b"nor" + byte + b"th"))
    assert reading.table["shop"].tolist() == ["nor\ufffdth", "café", "x"]
    assert "first on line 2" in reading.notices[0]


def test_other_encodings_are_an_option_and_the_guess_is_stated():
    reading = read("цена;вес\n1;2\n".encode("cp1251"))
    assert "choose its encoding" in reading.notices[0]
    assert list(reading.again(ReadOptions(encoding="cp1251")).table) == ["цена", "вес"]


def test_the_first_sheet_with_a_table_is_read_unless_another_is_named():
    content = workbook(cover=[["Read me"]], a=[[], [None, "x", "y"], [None, 1, 2]], b=[["z"], [3]])
    reading = read(content)
    assert reading.sheets == ("cover", "a", "b")
    assert reading.table.to_dict("index") == {3: {"x": 1, "y": 2}}
    assert read_table(content, sheet="b")["z"].tolist() == [3]
    with pytest.raises(InputError, match="cover, a, b"):
        read_table(content, sheet="c")


SALES = [["net", "tax"], *([n * n % 17 + 1, n % 5] for n in range(20))]


def test_a_summary_sheet_is_passed_over_and_sheets_of_the_same_columns_are_counted():
    summary = [["what", "sum"], ["net", 5], ["tax", 7]]
    reading = read(workbook(summary=summary, may=SALES, june=[["June"], *SALES[:8]], none=[]))
    assert reading.used.sheet == "may"
    assert reading.findings.other_sheets == {"june": 7}
    assert "Its 7 rows were not read" in reading.notices[-1]


def test_positions_are_those_of_the_sheet():
    reading = read(workbook(s=[[None, net, None, tax] for net, tax in SALES]))
    assert (reading.positions, reading.first_free_column) == ({"net": 1, "tax": 3}, 4)


def test_long_ids_keep_their_digits_in_parquet_and_workbooks():
    ids = ["1008877665544332211", None, "908877665544332212"]
    whole = pd.array([id and int(id) for id in ids], "Int64")
    decimals = [id and Decimal(id) for id in ids]
    files = [pd.DataFrame({"id": it, "x": [1, 5, 2]}).to_parquet() for it in (whole, decimals)]
    for content in (*files, xlsx(pd.DataFrame({"id": ids, "x": [1, 5, 2]}))):
        assert read(content).table["id"].fillna("").tolist() == [id or "" for id in ids]
        assert read(content, ReadOptions(number_columns=["id"])).table["id"].dtype == float


def test_numbers_stored_as_text_do_not_change_true_numbers():
    rows = [["a", "b"], [1.234, "2,5"], ["1.000,25", 7.125], [3, "#DIV/0!"]]
    reading = read(workbook(s=rows))
    np.testing.assert_array_equal(reading.table, [[1.234, 2.5], [1000.25, 7.125], [3, np.nan]])
    assert reading.findings.strays[0].cells == {4: "#DIV/0!"}


def test_a_cell_merged_over_rows_counts_for_each():
    rows = [["shop", "net"], ["north", 1], [None, 5], [None, 2], ["south", 4], [None, 9]]
    content = workbook(lambda book: book["s"].merge_cells("A2:A4"), s=rows)
    assert read(content).table["shop"].fillna("").tolist() == [*["north"] * 3, "south", ""]


def test_day_numbers_in_a_workbook_of_1904():
    rows = [["date", "x"], [44226, 1], [44227, 5]]
    content = workbook(lambda book: setattr(book, "epoch", CALENDAR_MAC_1904), s=rows)
    assert read(content).table["date"].iloc[0] == pd.Timestamp("2025-01-31")


def test_durations_are_hours():
    rows = [["worked", "x"], *([datetime.timedelta(hours=h), 1] for h in (7.5, 37.25, 120))]
    assert read(workbook(s=rows)).table["worked"].tolist() == [7.5, 37.25, 120]


def test_a_space_in_the_last_column_of_a_sheet_changes_nothing():
    rows = [[], *([None, *row] for row in SALES)]
    reading = read(workbook(lambda book: book["s"].cell(2, 16_384, " "), s=rows))
    assert reading.table.equals(read(workbook(s=rows)).table)
    assert (reading.positions, reading.first_free_column) == ({"net": 1, "tax": 2}, 3)


@pytest.mark.parametrize("result", ["none", 0, 7])
def test_formulas_that_were_never_computed_are_named(result):
    rows = [["net", "tax", "gross"], *([*row, "=A2+B2"] for row in SALES[1:])]
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
            if at:
                sheet.write_formula(at, 2, row[2], None, result)
    reading = read(workbook(s=rows) if result == "none" else file)
    assert reading.table["gross"].count() == (20 if result == 7 else 0)
    assert ("column C were never computed" in str(reading.notices)) == (result != 7)


def test_the_end_of_time_in_parquet_from_spark():
    table = pd.DataFrame({"until": np.array(["9999-12-31"], "M8[us]")})
    content = table.to_parquet(use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(content).table["until"].iloc[0].year == 9999


@pytest.mark.parametrize("version", [114, 118])
def test_stata(version):
    table = TABLE.rename(columns={"size µm": "size"})
    labelled = table.astype({"shop": "category"})
    content = written("to_stata", labelled, write_index=False, version=version)
    pd.testing.assert_frame_equal(read(content).table, table.set_axis(table.index - 1))
    with pytest.raises(InputError, match="Stata file is cut off"):
        read(content[: len(content) // 2])


@pytest.mark.parametrize("name", ["small.xpt", "small.sas7bdat.gz"])
def test_sas(name):
    table = read(Path(__file__).with_name(name)).table
    assert table.fillna(-1).to_dict("list") == {"size": [0, 2.5, -1], "shop": ["north", "x", "y"]}


def test_parquet_types_become_plain_ones():
    table = pd.DataFrame(
        {
            "money": [Decimal("1.10")],
            "single": np.float32([0.1]),
            "day": [datetime.date(2025, 1, 31)],
            "kind": pd.Categorical(["a"]),
            "took": [pd.Timedelta(minutes=2)],
            "tags": [[1, 2]],
        }
    )
    assert read(table.to_parquet()).table.loc[1].to_dict() == {
        "money": 1.1,
        "single": 0.1,
        "day": pd.Timestamp("2025-01-31"),
        "kind": "a",
        "took (s)": 120,
    }


DAMAGED = {
    "nothing": (b"", "empty"),
    "blank lines": (b"\n \n,,\n", "empty"),
    "a byte-order mark": (b"\xef\xbb\xbf", "empty"),
    "spaces": (b"   ", "empty"),
    "an empty workbook": (workbook(a=[]), "empty"),
    "a header": (b"a,b,c\n", "no rows"),
    "noise": (np.random.default_rng(0).bytes(4000), "binary"),
    "a picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
    "a web page": (b"<!DOCTYPE html><table></table>", "web page"),
    "JSON": (b'[{"a": 1, "b": 2}]', "JSON"),
    "half a row": (b"a,b,c\n1,2,3\n4,5,6\n7,8", "cut off.*line 4"),
    "half a quote": (b'a,b\n1,"x"\n2,"y\n3,z\n', "line 3 is never closed"),
    "half a letter": ("a,b\n1,é\n2,é".encode()[:-1], "cut off"),
    "two files": (archive(a=CSV, b=CSV), "2 files"),
    **{
        f"half of {form}": (SAVED[form][: len(SAVED[form]) // 2], "cut off")
        for form in ("gzip", "zip", "xlsx", "xls", "ods", "parquet", "feather", "json lines")
    },
}


@pytest.mark.parametrize("what", DAMAGED)
def test_what_cannot_be_read_gets_a_sentence_that_names_the_cause(what):
    content, cause = DAMAGED[what]
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize("form", SAVED)
def test_random_damage_gives_a_table_or_a_sentence(form):
    rng = np.random.default_rng(0)
    for _ in range(15):
        content = bytearray(SAVED[form])
        for at in rng.integers(len(content), size=3):
            content[at] = rng.integers(256)
        try:
            assert len(read(bytes(content)).table)
        except InputError as error:
            assert str(error).endswith(".")


def test_a_path_that_is_not_a_file(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="cannot be opened"):
            read(path)


def test_the_limits_are_above_what_people_bring():
    assert limits.MAX_BYTES >= 500e6
    assert limits.allows(5_000_000, 50)
    assert limits.allows(100_000, 2_000)


@pytest.mark.parametrize(
    ("limit", "value", "content", "message"),
    [
        ("MAX_BYTES", 50, CSV.encode(), "holds more than"),
        ("MAX_BYTES", 5000, gzip.compress(CSV.encode() * 100), "unpacks to"),
        ("MAX_BYTES", 5000, archive(a=CSV * 100), "unpacks to"),
        ("MAX_BYTES", len(SAVED["xlsx"]), SAVED["xlsx"], "unpacks to"),
        *(("MAX_ROWS", 2, SAVED[form], "rows") for form in ("cp1252", "xlsx", "parquet")),
        *(("MAX_COLUMNS", 3, SAVED[form], "4 columns") for form in ("cp1252", "xlsx", "parquet")),
        ("MAX_CELLS", 10, CSV.encode(), "cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_past_a_limit_is_refused(limit, value, content, message, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_stray_cell_in_a_sheets_far_corner_is_refused():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(file := io.BytesIO())
    with pytest.raises(InputError, match="too far apart"):
        read(file)


@pytest.mark.parametrize(
    ("name", "shape", "numeric", "gaps"),
    [
        ("AirQualityUCI.csv", (9357, 15), 13, 0),
        ("auto-mpg.data", (398, 9), 8, 6),
        ("GLB.Ts+dSST.csv", (139, 19), 19, 19),
        ("Datagov_FY10_EDU_recp_by_State.csv", (53, 9), 7, 0),
        ("ENB2012_data.xlsx", (768, 10), 10, 0),
    ],
)
def test_published_files(shared, name, shape, numeric, gaps):
    reading = read(shared / "messy" / name)
    numbers = reading.table.select_dtypes("number")
    assert (reading.table.shape, numbers.shape[1], numbers.isna().sum().sum()) == (
        shape,
        numeric,
        gaps,
    )
    assert not reading.findings.questions
    assert [code.value for code in reading.suspected_codes] == [-200] * name.startswith("Air")


def test_csv_spectrum(shared):
    paths = list((shared / "messy/csv-spectrum/csvs").glob("*.csv"))
    assert paths
    for path in paths:
        twin = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_bytes())
        cells = read(path).table.convert_dtypes().astype("string").fillna("")
        assert cells.to_dict("records") == twin, path.name


def test_an_ods_file_with_merged_cells_long_durations_and_days_from_1904():
    table = read(Path(__file__).with_name("timesheet.ods")).table
    assert table["date"].iloc[0] == pd.Timestamp("2025-01-31")
    assert table["shop"].count() == 4
    assert table["worked"].tolist() == [7.5, 16.5, 25.5, 34.5, 43.5, 52.5]
