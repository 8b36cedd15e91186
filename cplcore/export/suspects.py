"""Suspect cells as a list and in words, and the table with its cells marked or corrected."""

from typing import Any

import pandas as pd

from cplcore.export.spreadsheet import safe_workbook
from cplcore.review.repairs import corrected
from cplcore.review.review import Review
from cplcore.review.sharing import shared_columns
from cplcore.rules.text import number
from cplcore.suspects import CANNOT_TELL, SURE


def count(suspects: pd.DataFrame) -> int:
    """Of wrong cells: the candidates for one of them count once."""
    return suspects["entry"].nunique()


def listed(suspects: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """By each row's line in the file. `table` is the one whose positions they have."""
    lines = table.index[suspects["row"]].rename(table.index.name or "row")
    shown = suspects[["column", "value", "expected", "chance", "reason"]].set_axis(lines)
    return shown.assign(chance=shown["chance"].round(2))


def sentence(entry: pd.DataFrame, table: pd.DataFrame) -> str:
    """For the candidates of one entry. It holds users' text."""
    first = entry.iloc[0]
    place = f"{(table.index.name or 'row').capitalize()} {table.index[first['row']]}"
    if first["chance"] >= SURE:
        wrong = f"{first['column']} is {cell(first['value'])}"
        return f"{place}: {wrong}, and should be {cell(first['expected'])}. {first['reason']}"
    each = (
        f"{name} should be {cell(expected)} (not {cell(value)})"
        for name, value, expected in entry[["column", "value", "expected"]].to_numpy()
    )
    if not first["reason"].startswith(CANNOT_TELL):
        return f"{place}: perhaps {', or '.join(each)}. {first['reason']}"
    return f"{place}: the rules cannot tell which cell is wrong. Perhaps {', or '.join(each)}."


def sentences(suspects: pd.DataFrame, table: pd.DataFrame, most: int) -> list[str]:
    first = suspects[suspects["entry"] < most]
    return [sentence(entry, table) for _, entry in first.groupby("entry")]


def cell(value: Any) -> str:
    return value if isinstance(value, str) else "blank" if pd.isna(value) else number(value)


def change_log(review: Review) -> pd.DataFrame:
    table, repairs = review.reading.table, review.analysis.repairs
    lines = table.index[[each.row for each in repairs]].rename(table.index.name or "row")
    columns = {
        "column": [each.column for each in repairs],
        "was": [each.was for each in repairs],
        "now": [each.was if each.value is None else each.value for each in repairs],
        "decision": ["left as it is" if each.value is None else "changed" for each in repairs],
    }
    return pd.DataFrame(columns, lines)


def corrected_rows(review: Review) -> pd.DataFrame:
    """Every row of the table, filtered out or not, with the user's repairs."""
    analysis = review.analysis
    return shared_columns(analysis, corrected(review.reading.table, analysis.repairs))


def corrected_workbook(review: Review) -> bytes:
    """That, with the changed cells marked, and the log on a second sheet."""
    changed = (each for each in review.analysis.repairs if each.value is not None)
    marks = {(each.row, each.column): f"It was {cell(each.was)}." for each in changed}
    return safe_workbook({"Rows": corrected_rows(review), "Changes": change_log(review)}, marks)


def marked_workbook(review: Review) -> bytes:
    """The table as it was read, with the suspect cells marked, and their list on a second sheet."""
    table, found = shared_columns(review.analysis, review.reading.table), review.suspects
    marks = {
        (row, name): f"Expected {cell(expected)}. {reason}"
        for row, name, expected, reason in found[["row", "column", "expected", "reason"]].to_numpy()
    }
    return safe_workbook({"Rows": table, "Suspect cells": listed(found, table)}, marks)
