"""A file that is read in batches gives what it gives when it is read whole."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from cplcore import InputError
from cplcore.tables import ReadOptions, blocks, limits, read
from cplcore.tables.stream import Stream

ROWS = 600
X = np.random.default_rng(0).integers(100, 9000, ROWS)


def lines(row="{i},{x}.5,n{i}", **changed):
    """`changed` puts other text in the place of rows, as in _300="..."."""
    rows = [row.format(i=i, x=x, day=i // 30 + 1) for i, x in enumerate(X)]
    return "".join(changed.get(f"_{i}", text) + "\n" for i, text in enumerate(rows))


def subtotalled():
    parts = np.array_split(X, 3)
    text = "".join(
        "".join(f"a,{x},1\n" for x in p) + f"Total a,{p.sum()},{len(p)}\n" for p in parts
    )
    return f"name,x,n\n{text}All,{X.sum()},{ROWS}\n"


FILES = {
    "plain": "i,x,name\n" + lines(),
    "no header": lines("{i},,{x}.5,{day}"),
    "title, units and footnotes": f"Sales\n\ni,x,name\n-,kg,-\n{lines()}\nSource: the shop\n",
    "labelled total": f"name,x\n{lines('n{i},{x}')}Total,5\n",
    "bare total": f"x,y\n{lines('{x},{i}')}{X.sum()},{sum(range(ROWS))}\n",
    "subtotals": subtotalled(),
    "strays and slips": "i,x,name\n"
    + lines(
        _150="1,oops,a", _450="2,#REF!,b", _200="", _310="i,x,name", _320="# note", _590="1,2,3,4"
    )
    + "7,8\n",
    "short rows": "i,x,y\n" + lines("{i},{x},3", _100="1,2", _400="3,4"),
    "cells of two lines": "i,x,name\n" + lines('{i},{x},"a\n""b"", c"', _90='1,2,5" nail'),
    "late decimal comma": "i;x\n" + lines("{i};{x}", _500="1;2,5"),
    "a bad byte": ("µ,x,name\n" + lines()).encode() + b"1,2,a\xffb\n",
    "credits": "i,x\n" + lines("{i},{x}.50 CR", _3="3,7.25", _4="4,1.00"),
    "durations": "i,worked\n" + lines("{i},{x}:30"),
    "unlabelled subtotals": subtotalled().replace("Total a", ""),
    "short subtotals": "day,x\n" + "2026-03-01,2.25\n2026-03-02,7\nZwischensumme,9.25\n" * 150,
    "late postcode": "zip,x\n" + lines("8{day:04},{x}.5", _500="01067,2.5"),
    "long ids": "id,x\n" + lines("10088776655443{i:05},{x}.5"),
    "another separator": "i,x,name\n" + lines(_200="1;2.5;a", _201="1;2.5;a", _599="2;3.5;b"),
    "blocks of another separator": "i,x,name\n" + lines() + lines("{i};{x}.5;n{i}"),
    "stray quotes": "i,x,name\n" + lines(_300='1,2.5,"a', _304='1,2.5,b"'),
    "late day order": "day,x\n" + lines("{day:02}/03/2026,{x}.5"),
    "late column": "i,x,note\n" + lines("{i},{x}.5,", _520="1,2,late"),
    "dates as numbers": "date,x\n" + lines("202603{day:02},{x}.5"),
    "another table": f"i,x,name\n{lines()}\nshop,owner,town\n" + "a,b,c\n" * 3,
    "row labels of R": "x,y\n" + lines("r{i},{x},{day}"),
    "spaces": "# x y\n" + lines("{x}   {day}.5"),
    "windows": ("i,x,name\n" + lines(_500="1,2,µg")).replace("\n", "\r\n").encode("cp1252"),
    "old mac": ("i,x,name\n" + lines()).replace("\n", "\r"),
    "utf-16": ("i\tµ\n" + lines("{i}\t{x}.25")).encode("utf-16"),
    "gzip": gzip.compress(("line,x,name\n" + lines()).encode()),
}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1500)

    def save(content):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "table"

    return save


def assert_same(path, options=None):
    whole, stream = read(path, options), Stream(path, options)
    batches = list(stream)
    assert len(batches) > 1
    pd.testing.assert_frame_equal(pd.concat(batches), whole.table, check_dtype=False)
    remarks = [notice for notice in whole.notices if "Windows-1252" not in notice]
    assert sorted(stream.notices) == sorted(remarks)
    unread = [{(e.count, e.may_be_data) for e in it.findings.set_aside} for it in (stream, whole)]
    assert unread[0] == unread[1]
    reading = stream.reading(batches[0])
    assert (reading.used, reading.positions) == (whole.used, whole.positions)


@pytest.mark.parametrize("name", FILES)
def test_batches_add_up_to_the_table(saved, name):
    assert_same(saved(FILES[name]))


def test_options_hold_in_every_batch(saved):
    options = ReadOptions(first_line=10, last_line=400, text_columns=("x",))
    assert_same(saved(FILES["plain"]), options)


def test_long_ids_are_text_in_every_batch_of_parquet(saved):
    assert_same(saved(pd.DataFrame({"id": [*X, 2**60 + 1]}).to_parquet(row_group_size=70)))


def test_parquet_and_zip(saved, bills):
    assert_same(saved(bills(200).astype({"tip": "float32"}).to_parquet(row_group_size=70)))
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", FILES["plain"])
    assert_same(saved(content.getvalue()))


@pytest.mark.parametrize("reader", [read, Stream])
@pytest.mark.parametrize(
    ("names", "cause"),
    [(["a.csv", "b.csv"], "holds 2 files"), (["a/", "__MACOSX/._a.csv", "a/a.csv"], "locked")],
)
def test_an_archive_is_refused_in_the_same_words(saved, reader, names, cause):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, FILES["plain"])
        archive.getinfo(names[-1]).flag_bits |= 1  # encrypted
    with pytest.raises(InputError, match=cause):
        reader(saved(content.getvalue()))


@pytest.mark.parametrize(("header", "cell"), [("x", "oops"), ("date", "20261399")])
def test_a_batch_full_of_strays_keeps_the_columns_kind(saved, header, cell):
    stream = Stream(saved(f"{header},y\n" + lines("202603{day:02},{x}.5") + f"{cell},1\n" * 400))
    column = pd.concat(stream)[header]
    assert (column.count(), len(column)) == (ROWS, ROWS + 400)
    assert [(each.count, min(each.cells)) for each in stream.findings.strays] == [(400, ROWS + 2)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FILES["plain"] + '1,2,"open\n3,4,5\n', "line 602 is never closed"),
        (FILES["plain"] + "1,2", "middle of line 602"),
        ('{"a": 1}\n' * 9, "JSON lines cannot be read in batches"),
        (FILES["plain"] + "1008877665544332211,2,a\n", "holds codes"),
        (FILES["gzip"][:-200], "cut off or damaged"),
        (b"PAR1\x15" + bytes(99), "Parquet file is cut off"),
        ("", "empty"),
        ("a,b\n", "no rows"),
    ],
    ids=lambda value: value[:20] if len(value) < 40 else "",
)
def test_a_damaged_file_is_refused_with_its_true_line(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        list(Stream(saved(content)))


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_CELLS"])
def test_a_file_that_is_only_too_large_to_load_is_told_from_a_bad_one(saved, monkeypatch, limit):
    path = saved(FILES["gzip"])
    monkeypatch.setattr(limits, limit, path.stat().st_size if limit == "MAX_BYTES" else 500)
    with pytest.raises(limits.TooLarge):
        read(path)
