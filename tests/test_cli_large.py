"""`--stream`, and the same work on the partitions of a Dask DataFrame."""

import gzip
import json
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cplcore import InputError
from cplcore.cli import main
from cplcore.review import Checker, evidence, load, save
from cplcore.review.large import partitioned, search
from cplcore.tables import blocks, limits, read


def cpl(*arguments, **settings):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **settings)


NO_SUSPECTS = "Note: No suspect cells are named, since that needs the whole table in memory."


def without_suspects(printed):
    if printed.startswith("{"):
        return json.loads(printed) | {"summary": None, "suspects": None}
    return printed.partition("\n\nSuspect cells")[0].splitlines()[1:]


@pytest.fixture(autouse=True)
def small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 40_000)


@pytest.fixture
def march(bills, review):
    """A messy file, and the analysis of the same bills."""
    table = bills().astype({"tip": object})
    table.loc[1900, "tip"] = "oops"
    text = table.to_csv(index=False, sep=";").replace(".", ",")
    Path("march.csv").write_text(f"Bills\n\n{text}Total;;;1;2;3\n\nSource: the till\n")
    save("a.cpl", review.analysis)


@pytest.fixture
def year(bills, monkeypatch):
    """Far more rows than the sample. Every 700th pays a tenth more, and every 90th is mistyped."""
    monkeypatch.setattr(search, "SAMPLE_ROWS", 1500)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200_000)
    table = bills(30_000)[21:].reset_index(drop=True)
    table.loc[5::90, "total"] += np.random.default_rng(0).uniform(1, 40, len(table[5::90])).round(2)
    table.loc[::700, "total"] = (1.1 * table["fare"] + table["tip"]).round(2)
    table = table.assign(total=table["total"].round(2)).rename_axis("row").reset_index()
    table.to_parquet("year.parquet")
    return table


@pytest.mark.parametrize("options", [["--json"], ["--where", "miles<6", "--feature", "log:miles"]])
def test_a_streamed_search_equals_the_one_in_memory(march, options):
    whole, streamed = (
        cpl("extract", "march.csv", *options, "--output", f"{n}.csv", "--save", f"{n}.cpl", *more)
        for n, more in enumerate([[], ["--stream"]])
    )
    assert without_suspects(streamed.stdout) == without_suspects(whole.stdout)
    assert sorted(streamed.stderr.splitlines()) == sorted([*whole.stderr.splitlines(), NO_SUSPECTS])
    assert Path("1.csv").read_bytes() == Path("0.csv").read_bytes()
    first, second = (load(f"{n}.cpl")[0] for n in range(2))
    assert (second.source, second.views) == (first.source, first.views)
    assert [(str(r), r.rows) for r in second.rules] == [(str(r), r.rows) for r in first.rules]


def test_a_streamed_check_equals_the_one_in_memory(march):
    packed = gzip.compress(Path("march.csv").read_bytes())
    whole = cpl("check", "a.cpl", "march.csv", "--json", "--output", "0.csv")
    streamed = cpl("check", "a.cpl", "-", "--json", "--output", "1.csv", "--stream", input=packed)
    assert (streamed.exit_code, streamed.stdout) == (0, whole.stdout)
    assert "'oops' on line 1,904" in streamed.stderr
    assert Path("1.csv").read_bytes() == Path("0.csv").read_bytes()


@pytest.fixture
def april(bills, review):
    """Two new offsets, so thinly spread that no batch has three rows of one, and stray misfits."""
    table = bills(4000, seed=1)
    for rows, extra in ((slice(100, None, 700), 10.07), (slice(450, None, 900), 1.11)):
        table.loc[rows, "total"] = (table["fare"] + table["tip"] + extra).round(2)
    table.to_csv("april.csv", index=False)
    save("a.cpl", review.analysis)
    return table


@pytest.mark.parametrize(("kept", "exceptions"), [(evidence.MOST_FREE, 25), (10, 21)])
def test_a_streamed_check_finds_the_offsets_that_recur_across_batches(
    april, monkeypatch, kept, exceptions
):
    """Of the second offset, the first ten misfits hold only two rows."""
    monkeypatch.setattr(evidence, "MOST_FREE", kept)
    check = ("check", "a.cpl", "april.csv", "--json")
    whole = cpl(*check, "--output", "0.csv").stdout
    flags = json.loads(whole)["flags"]
    assert (flags["exception"], flags["misfit"]) == (exceptions, 30 - exceptions)
    assert cpl(*check, "--stream").stdout == whole
    assert cpl(*check, "--stream", "--output", "1.csv").stdout == whole
    assert Path("1.csv").read_bytes() == Path("0.csv").read_bytes()


def test_partitions_find_those_offsets_too(april, review):
    frame = pytest.importorskip("dask.dataframe").from_pandas(april, npartitions=7)
    checker = Checker.of(review.analysis)
    expected = checker.outcome(april).rows
    pd.testing.assert_frame_equal(partitioned.labelled(checker, frame).compute(), expected)
    assert partitioned.tally(checker, frame) == checker.tally(expected)


def test_past_the_limits_these_commands_stream_and_the_others_refuse(march, monkeypatch):
    expected = cpl("check", "a.cpl", "march.csv").stdout
    monkeypatch.setattr(limits, "MAX_ROWS", 1900)
    result = cpl("check", "a.cpl", "march.csv")
    assert (result.stdout, "read in batches" in result.stderr) == (expected, True)
    assert "total = fare + tip + c" in cpl("extract", "march.csv").stdout
    assert "the limit is 1,900" in cpl("kplans", "march.csv", "-k", 2).stderr


def test_a_failure_late_in_the_file_leaves_the_old_output(march):
    Path("out.csv").write_text("last month")
    Path("cut.gz").write_bytes(gzip.compress(Path("march.csv").read_bytes() * 3)[:-500])
    before = set(Path().iterdir())
    result = cpl("check", "a.cpl", "cut.gz", "--stream", "--output", "out.csv")
    assert (result.exit_code, "cut off" in result.stderr) == (1, True)
    assert (Path("out.csv").read_text(), set(Path().iterdir())) == ("last month", before)


def test_rare_groups_survive_the_sample_and_counts_are_of_the_whole_file(year):
    options = ["--stream", "--json", "--save", "a.cpl", "--output", "out.csv"]
    result = cpl("extract", "year.parquet", *options)
    found, analysis, rows = json.loads(result.stdout), load("a.cpl")[0], pd.read_csv("out.csv")
    assert (found["rows"], found["sample"], analysis.source.rows) == (len(year), 1500, len(year))
    assert "row is not searched" in result.stderr
    rare = analysis.rules_in()[-1]
    assert (len(analysis.rules), rare.coef) == (4, {"total": 1, "fare": -1.1, "tip": -1})
    assert rows["group"][::700].eq(rare.group).mean() > 0.9  # a fare of 33 fits two rules
    assert rows["group"][5::90].eq(-1).mean() > 0.98
    labels = Checker.of(analysis).outcome(year).labels
    assert rows["group"].tolist() == labels.tolist()
    counts = np.bincount(labels + 1).tolist()
    assert [analysis.split().misfits, *(rule.rows for rule in analysis.rules)] == counts
    assert [each["rows"] for each in found["dependencies"]] == counts[1:]
    assert "too large" in cpl("extract", "year.parquet", *options, "--with-table").stderr


def test_the_tails_of_noise_are_not_a_rare_group(monkeypatch):
    monkeypatch.setattr(search, "SAMPLE_ROWS", 2000)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 400_000)
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 100_000)
    y = np.where(rng.random(len(x)) < 0.6, 2 * x, 12 - x) + 0.05 * rng.standard_t(3, len(x))
    pd.DataFrame({"x": x, "y": y}).to_parquet("noisy.parquet")
    found = json.loads(cpl("extract", "noisy.parquet", "--stream", "--json").stdout)
    assert [view["groups"] for view in found["views"]] == [2]


def test_a_narrow_filter_gets_a_full_sample_and_verdicts_stay(year, review):
    save("a.cpl", review.annotated(2, note="Checked").analysis)
    result = cpl("extract", "year.parquet", "--stream", "--where", "miles>12", "--save", "a.cpl")
    kept, analysis = year["miles"].gt(12).sum(), load("a.cpl")[0]
    assert f"keep {kept:,} of {len(year):,} rows" in result.stderr
    assert (analysis.split().checked, analysis.rule(2).note) == (kept, "Checked")


def test_two_dask_workers_give_what_one_process_gives(year, monkeypatch):
    # Workers import the main module, which after a test of the app is one of its pages.
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    dd, distributed = pytest.importorskip("dask.dataframe"), pytest.importorskip("distributed")
    cpl("extract", "year.parquet", "--stream", "--save", "a.cpl")
    alone, checker = load("a.cpl")[0], Checker.of(load("a.cpl")[0])
    frame = dd.from_pandas(read("year.parquet").table, npartitions=5)
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health pages: any free port
    )
    with cluster, distributed.Client(cluster):
        shared = partitioned.extract(frame)
        tally = partitioned.tally(checker, frame)
        rows = partitioned.labelled(checker, frame).compute()
    assert (shared.views, shared.source.sha256) == (alone.views, alone.source.sha256)
    assert [replace(r, typical_error=0) for r in shared.rules] == [
        replace(r, typical_error=0) for r in alone.rules
    ]
    expected = checker.outcome(read("year.parquet").table).rows
    pd.testing.assert_frame_equal(rows, expected)
    assert tally == checker.tally(expected)


def test_without_dask_the_message_says_what_to_install(monkeypatch, review):
    monkeypatch.setitem(sys.modules, "dask.dataframe", None)
    with pytest.raises(InputError, match=r"dask\[dataframe\]"):
        partitioned.extract(review.table)
