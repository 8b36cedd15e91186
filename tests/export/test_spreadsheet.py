import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cplcore import InputError
from cplcore.export.spreadsheet import safe_csv, safe_xlsx, with_columns
from cplcore.tables import read


def cells(table):
    return list(csv.reader(io.StringIO(safe_csv(table).decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "  =1+1", "\t=1", "\r=1"])
@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_text_cannot_become_a_formula(text, dtype):
    table = pd.DataFrame({text: pd.Series([text], dtype=dtype)})
    assert cells(table) == [[f"'{text}"], [f"'{text}"]]


def test_numbers_gaps_and_ordinary_text_are_kept():
    table = pd.DataFrame({"µg": [-1.5, np.nan], 'x"; DROP': ["a=b", None]})
    assert cells(table) == [["µg", 'x"; DROP'], ["-1.5", "a=b"], ["", ""]]


def test_line_numbers_come_first():
    table = pd.DataFrame({"line": [7, 8]}, index=pd.Index([2, 5], name="line"))
    assert cells(table) == [["line", "line"], ["2", "7"], ["5", "8"]]


def test_an_added_column_overwrites_nothing():
    table = pd.DataFrame({"group": ["a"], "group_": ["b"]})
    labelled = with_columns(table, group=[0])
    assert labelled.iloc[0].to_dict() == {"group__": "a", "group_": "b", "group": 0}


def test_batches_add_up_to_the_whole_file(bills):
    table = bills(50).rename_axis("line")
    assert safe_csv(table[:20]) + safe_csv(table[20:], header=False) == safe_csv(table)


def test_every_kind_of_column_is_read_back():
    content = b"n,day,moment,clock,text\n0.1,2026-03-02,2026-03-02 16:30:00,16:30:00,a\n"
    table = read(content + b'1e300,,2026-03-02 00:00:00,,"b\n""c"""\n').table
    assert cells(table)[1] == ["2", "0.1", "2026-03-02", "2026-03-02 16:30:00", "16:30:00", "a"]
    assert (
        read(safe_csv(table))
        .table.drop(columns="line")
        .reset_index(drop=True)
        .equals(table.reset_index(drop=True))
    )


def sheet(table):
    return list(openpyxl.load_workbook(io.BytesIO(safe_xlsx(table))).active.iter_rows())


@pytest.mark.parametrize("text", ["=1+1", "{=1+1}", "https://a.invalid", "007", "<r></t><f>1</r>"])
@pytest.mark.parametrize("dtype", ["str", "category"])
def test_text_in_a_workbook_is_only_text(text, dtype):
    rows = sheet(pd.DataFrame({text: pd.Series([text], dtype=dtype)}))
    assert [(c.value, c.data_type, c.hyperlink) for [c] in rows] == [(text, "s", None)] * 2


def test_a_workbook_keeps_dates_numbers_and_gaps():
    moments = pd.to_datetime(["2026-03-02 16:30", "1850-01-01 00:00", None])
    table = pd.DataFrame({"when": moments, "x": [1.5, np.inf, np.nan], "id": [1, 2**60, 3]})
    table["zoned"] = moments.tz_localize("UTC")
    assert [[cell.value for cell in row] for row in sheet(table)[1:]] == [
        [moments[0], 1.5, 1, moments[0]],
        ["1850-01-01 00:00:00", "inf", str(2**60), "1850-01-01 00:00:00+00:00"],
        [None, None, 3, None],
    ]


@pytest.mark.parametrize("column", [np.zeros(2**20), ["x" * 40_000]], ids=["rows", "cell"])
def test_what_excel_cannot_hold_is_refused(column):
    with pytest.raises(InputError, match="as CSV"):
        safe_xlsx(pd.DataFrame({"x": column}))
