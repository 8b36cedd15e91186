"""Write a random table in a random dialect, and read it back."""

import csv
import gzip
import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from cplcore.tables import plain, read

NAMES = ["net", "unit price", "µ", "a*b*c", "<b>x</b>", "=1+1", 'x"; DROP', "Größe", "tax, EU", "y"]
WORDS = ["north", "South Bank", "a, b", "x;y", 'the "best"', "café", "O'Neil", "left|right"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]


def one_of(rng, options):
    return options[rng.integers(len(options))]


def random_table(rng, rows):
    makers = [
        lambda: rng.normal(0, 3000, rows).round(2),
        lambda: rng.integers(-5000, 2_000_000, rows),
        lambda: np.where(rng.random(rows) < 0.1, np.nan, rng.gamma(2, 5, rows).round(2)),
        lambda: pd.array(rng.choice(WORDS, rows), "str"),
        lambda: pd.to_datetime(rng.integers(19000, 20000, rows), unit="D").as_unit("us"),
    ]
    kinds = rng.permutation([0, 1, *rng.integers(len(makers), size=rng.integers(1, 6))])
    names = rng.permutation(NAMES).tolist()
    return pd.DataFrame({name: makers[kind]() for name, kind in zip(names, kinds, strict=False)})


@dataclass
class Dialect:
    separator: str
    decimal: str
    thousands: str
    money: str
    negative: str
    gap: str
    dates: str
    line_end: str
    quoting: int
    encoding: str

    @classmethod
    def random(cls, rng):
        decimal = one_of(rng, ".,")
        return cls(
            one_of(rng, ",;\t|"),
            decimal,
            one_of(rng, ["", "", "," if decimal == "." else ".", " ", "'"]),
            one_of(rng, ["{}", "{}", "${}", "{} €", " {} "]),
            one_of(rng, ["-{}", "-{}", "({})"]),
            one_of(rng, ["", "NA", "n/a", "-", "?", "#N/A"]),
            one_of(rng, DATES),
            one_of(rng, ["\n", "\r\n", "\r"]),
            one_of(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            one_of(rng, ["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
        )

    def cell(self, value):
        if isinstance(value, str):
            return value
        if isinstance(value, pd.Timestamp):
            return value.strftime(self.dates)
        if pd.isna(value):
            return self.gap
        digits = f"{abs(value):,}".translate({44: self.thousands, 46: self.decimal})
        written = self.money.format(digits)
        return self.negative.format(written.strip()) if value < 0 else written

    def rows(self, table):
        return [[self.cell(value) for value in row] for row in table.astype(object).to_numpy()]

    def saved(self, rows):
        text = io.StringIO(newline="")
        csv.writer(
            text, delimiter=self.separator, lineterminator=self.line_end, quoting=self.quoting
        ).writerows(rows)
        return text.getvalue().encode(self.encoding)


def cluttered(rng, table, dialect):
    """The rows of a file with some of the things that people add, and the lines of its data."""
    header, body = list(table.columns), dialect.rows(table)
    rows, numbers = [header, *body], table.select_dtypes("number")
    if rng.random() < 0.3:
        rows.insert(rng.integers(5, len(rows)), one_of(rng, [[], header, [""] * len(header)]))
    if rng.random() < 0.3:
        rows.insert(1, ["kg" if name in numbers else "" for name in header])
    if rng.random() < 0.3:
        sums = {name: dialect.cell(round(numbers[name].sum(), 2)) for name in numbers}
        rows.append([sums.get(name, "Total" if name == header[0] else "") for name in header])
    if rng.random() < 0.3:
        rows = [["Sales in the year 2025"], [], *rows]
    if rng.random() < 0.3:
        rows += [[], ["Source: the ledger"]]
    is_data = set(map(id, body))
    lines = [line for line, row in enumerate(rows, 1) if id(row) in is_data]
    if rng.random() < 0.2:
        rows = [["", *row, ""] for row in rows]
    return rows, lines


@pytest.mark.parametrize("seed", range(80))
def test_a_table_comes_back_from_any_dialect(seed):
    rng = np.random.default_rng(seed)
    table, dialect = random_table(rng, rng.integers(20, 60)), Dialect.random(rng)
    rows, lines = cluttered(rng, table, dialect)
    content = dialect.saved(rows)
    reading = read(gzip.compress(content) if rng.random() < 0.2 else content)
    assert not reading.findings.questions
    assert not reading.findings.strays
    expected = table.set_axis(pd.Index(lines, name="line"))
    pd.testing.assert_frame_equal(reading.table, expected, check_exact=True)


FAULTS = {
    "none": lambda row, header: row,
    "blank line": lambda row, header: [],
    "empty cells": lambda row, header: [""] * len(row),
    "header": lambda row, header: header,
    "short": lambda row, header: row[:-1],
    "long": lambda row, header: [*row, "7"],
    "stray": lambda row, header: ["oops", *row[1:]],
    "infinite": lambda row, header: ["inf", *row[1:]],
    "two lines": lambda row, header: ["two\nlines", *row[1:]],
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("seed", range(2, 5))
def test_the_short_cut_for_large_files_changes_nothing(seed, fault, monkeypatch, tmp_path):
    rng = np.random.default_rng(seed)
    table, dialect = random_table(rng, 100), Dialect.random(rng)
    dialect.line_end, dialect.encoding = "\r\n", one_of(rng, ["utf-8", "cp1252"])
    if seed % 2:
        dialect.thousands, dialect.money, dialect.negative = "", "{}", "-{}"
    rows = [["A title"], list(table.columns), *dialect.rows(table) * 50]
    rows[3210] = FAULTS[fault](rows[3210], rows[1])
    path = tmp_path / "large.csv"
    path.write_bytes(dialect.saved(rows))
    long_way = read(path)

    monkeypatch.setattr(plain, "LARGE", 0)
    if fault == "none":
        monkeypatch.delattr("cplcore.tables.reading._from_grid")
    short_cut = read(path)
    pd.testing.assert_frame_equal(short_cut.table, long_way.table, check_exact=True)
    assert (short_cut.notices, short_cut.used) == (long_way.notices, long_way.used)


@pytest.mark.parametrize("odd", ["", " 2025-03-04 ", "4 March 2025", '"2025-03-04\n"', "soon"])
def test_the_short_cut_reads_an_odd_date_as_the_long_way_does(odd, monkeypatch):
    rows = [f"2025-01-{row % 28 + 1:02},{row}.5,card" for row in range(9000)]
    rows[3210] = f"{odd},1.5,NA"
    content = "\n".join(["sold,net,payment", *rows]).encode()
    long_way = read(content)
    monkeypatch.setattr(plain, "LARGE", 0)
    short_cut = read(content)
    pd.testing.assert_frame_equal(short_cut.table, long_way.table, check_exact=True)
    assert short_cut.notices == long_way.notices
    assert short_cut.table["sold"].dtype.kind == "M"
    assert short_cut.table["payment"].isna().sum() == 1
