import csv
import io

import numpy as np
import pandas as pd
import pytest

from cplcore.export.spreadsheet import safe_csv, with_columns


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
