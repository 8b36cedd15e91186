"""What `--output` and `--save` write, what they leave out, and what they do not lose."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cplcore import DependencyExtractor, Review
from cplcore.cli import main
from cplcore.export import spreadsheet
from cplcore.export.writers import row_writer
from cplcore.review import load, save
from cplcore.tables import ReadOptions, read

READERS = {
    ".csv": lambda path: pd.read_csv(path, dtype=str),
    ".tsv": lambda path: pd.read_csv(path, dtype=str, sep="\t"),
    ".xlsx": lambda path: pd.read_excel(path, dtype=str, engine="openpyxl"),
    ".parquet": lambda path: pd.read_parquet(path).astype(str),
}
streamed_or_not = pytest.mark.parametrize("stream", [[], ["--stream"]], ids=["whole", "streamed"])


def cpl(command, *more):
    return CliRunner().invoke(main, [*command.split(), *more], catch_exceptions=False)


def orders(seed=0):
    rng = np.random.default_rng(seed)
    net, fee = rng.integers(100, 9000, (2, 120)) / 100
    names = [f"Private person {number}" for number in range(120)]
    columns = {"client": names, "salary": rng.integers(2000, 9000, 120), "net": net, "fee": fee}
    return pd.DataFrame(columns | {"total": (net + fee).round(2)})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    orders().to_csv("march.csv", index=False)
    orders(1).to_csv("april.csv", index=False)


@streamed_or_not
@pytest.mark.parametrize("suffix", READERS)
def test_the_suffix_chooses_the_format(suffix, stream):
    Path(f"old{suffix}").write_bytes(b"earlier rows")
    assert cpl(f"extract march.csv --output old{suffix}", *stream).exit_code == 0
    rows = READERS[suffix](f"old{suffix}")
    assert rows["client"].tolist() == orders()["client"].tolist()
    assert rows["total"].astype(float).tolist() == orders()["total"].tolist()
    assert set(rows["equation"]) == {"total = net + fee"}
    assert suffix != ".parquet" or pd.read_parquet("old.parquet")["residual"].dtype == float


@pytest.mark.parametrize("suffix", READERS)
def test_batches_of_unlike_types_make_one_file(suffix):
    moments = pd.to_datetime(["2026-03-02 00:00", "2026-03-03 16:30"])
    with row_writer(Path(f"rows{suffix.upper()}")) as write:
        write(pd.DataFrame({"x": [1], "when": moments[:1], "rule": [None]}))
        write(pd.DataFrame({"x": [2.5], "when": moments[1:], "rule": pd.Categorical(["y = x"])}))
    rows = READERS[suffix](f"rows{suffix.upper()}")
    assert rows["x"].astype(float).tolist() == [1, 2.5]
    assert pd.to_datetime(rows["when"], format="ISO8601").tolist() == moments.tolist()
    assert rows["rule"].fillna("").tolist() == ["", "y = x"]


@pytest.mark.parametrize("name", ["old.xls", "old.ods", "old.csv.gz", "old.json"])
def test_another_format_is_refused_before_the_table_is_read(name):
    Path(name).write_bytes(b"precious")
    result = cpl(f"extract absent.csv --output {name}")
    assert (result.exit_code, Path(name).read_bytes()) == (1, b"precious")
    assert "ends in .csv, .tsv, .xlsx or .parquet" in result.stderr


@streamed_or_not
def test_more_rows_than_a_sheet_holds_are_refused_before_the_search(monkeypatch, stream):
    monkeypatch.setattr(spreadsheet, "_MOST_ROWS", 100)
    result = cpl("extract march.csv --output rows.xlsx", *stream)
    assert (result.exit_code, result.stdout, Path("rows.xlsx").exists()) == (1, "", False)
    assert "120 rows, and Excel holds 100" in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "extract march.csv --ignore client,salary",
        "extract march.csv --ignore client,salary --stream",
        "extract march.csv --ignore client,salary --where salary>3000",
        "kplans march.csv -k 1 --ignore client,salary",
        "cluster march.csv -k 2 --ignore client,salary",
        "check a.cpl april.csv",
        "check a.cpl april.csv --stream",
        "predict a.cpl april.csv --column total",
        "predict a.cpl april.csv --column total --table march.csv",
    ],
)
def test_an_ignored_column_is_not_in_the_rows(command):
    cpl("extract march.csv --ignore client,salary --save a.cpl --with-table")
    orders(1).rename(columns={"client": "Client"}).to_csv("april.csv", index=False)
    assert cpl(command, "--output", "rows.csv").exit_code == 0
    assert list(pd.read_csv("rows.csv"))[:4] == ["line", "net", "fee", "total"]


@streamed_or_not
def test_an_ignored_column_is_not_in_the_saved_table_which_still_reopens(stream):
    options = "--ignore client,salary --cost salary=2 --save a.cpl --with-table"
    assert cpl(f"extract march.csv {options}", *stream).exit_code == 0
    review = Review.reopened(*load("a.cpl"))
    assert list(review.reading.table) == ["net", "fee", "total"]
    assert review.outcome().labels.tolist() == [0] * 120
    for reading in (review.reading, read("march.csv")):
        save("b.cpl", review.analysis, reading.table)
        assert Path("b.cpl").read_bytes() == Path("a.cpl").read_bytes()


@pytest.mark.parametrize("step", ["--where salary>3000", "--feature log:salary"])
def test_a_table_that_cannot_do_without_an_ignored_column_is_refused(step):
    result = cpl(f"extract march.csv --ignore salary {step} --save a.cpl --with-table")
    assert (result.exit_code, result.stdout, Path("a.cpl").exists()) == (1, "", False)
    assert "needs the ignored column 'salary'" in result.stderr


@pytest.mark.parametrize(
    ("again", "columns"),
    [
        ("april.csv --ignore client", None),
        ("march.csv", None),
        ("march.csv --ignore client --seed 1", ["salary", "net", "fee", "total"]),
        ("march.csv --ignore client,salary", ["net", "fee", "total"]),
        ("april.csv --with-table", list(orders())),
    ],
)
def test_saving_again_embeds_no_new_cell_unasked(again, columns):
    cpl("extract march.csv --ignore client --save a.cpl --with-table")
    result = cpl(f"extract {again} --save a.cpl")
    analysis, reading = load("a.cpl")
    assert (reading and list(reading.table)) == columns
    assert ("now holds none" in result.stderr) == (columns is None)
    assert len(analysis.runs) == (2 if again.startswith("march") else 1)


@streamed_or_not
def test_a_verdict_saved_during_the_search_is_kept(monkeypatch, stream):
    cpl("extract march.csv --save a.cpl")
    review = Review.reopened(load("a.cpl")[0], read("march.csv"))
    waiting = [review.judged(1, "accepted").annotated(1, note="Seen").analysis]
    fit = DependencyExtractor.fit

    def fit_while_someone_saves(*args, **kwargs):
        if waiting:
            save("a.cpl", waiting.pop())
        return fit(*args, **kwargs)

    monkeypatch.setattr(DependencyExtractor, "fit", fit_while_someone_saves)
    assert cpl("extract april.csv --save a.cpl", *stream).exit_code == 0
    analysis = load("a.cpl")[0]
    assert [(rule.verdict, rule.note) for rule in analysis.rules] == [("accepted", "Seen")]
    assert analysis.source.name == "april.csv"


CODES = {
    "long_id": [str(1008877665544332211 + row) for row in range(120)],
    "past_excel": [str(1234567890123456 + row) for row in range(120)],
    "past_int64": [str(2**64 + row) for row in range(120)],
    "negative_id": [str(-1008877665544332211 - row) for row in range(120)],
    "postcode": [f"{row + 100:04}" for row in range(120)],
    "part": [f"{row + 12}E3" for row in range(120)],
}


@streamed_or_not
@pytest.mark.parametrize("suffix", READERS)
def test_codes_come_back_as_typed(suffix, stream):
    orders().assign(**CODES).to_csv("march.csv", index=False)
    cpl(f"extract march.csv --columns net,fee,total --save a.cpl --output a{suffix}", *stream)
    cpl(f"check a.cpl march.csv --output b{suffix}", *stream)
    for name in "ab":
        assert READERS[suffix](name + suffix)[list(CODES)].to_dict("list") == CODES


def test_an_analysis_that_took_codes_for_numbers_knows_its_table():
    orders().assign(postcode=CODES["postcode"]).to_csv("march.csv", index=False)
    older = replace(
        read("march.csv", ReadOptions(number_columns=["postcode"])), options=ReadOptions()
    )
    save("a.cpl", Review.of(older).searched(DependencyExtractor(random_state=0)).analysis)
    assert cpl("predict a.cpl april.csv --column total --table march.csv").exit_code == 0


@streamed_or_not
def test_amounts_that_the_next_file_pads_with_zeros_are_still_checked(stream):
    cents = (orders()[["net", "fee", "total"]] * 100).round().astype(int)
    cents.to_csv("march.csv", index=False)
    cents.map("{:06}".format).to_csv("april.csv", index=False)
    cpl("extract march.csv --save a.cpl")
    assert "Passed: 0 of 120 rows" in cpl("check a.cpl april.csv", *stream).stdout


def test_a_saved_table_remembers_its_place_on_the_sheet():
    orders().to_excel("march.xlsx", index=False, startcol=1)
    cpl("extract march.xlsx --ignore client,salary --save a.cpl --with-table")
    reading = load("a.cpl")[1]
    assert (reading.positions["net"], reading.first_free_column) == (3, 6)
