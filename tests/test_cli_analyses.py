"""`--save`, and the commands that use what it saves."""

import json
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from cplcore import Review
from cplcore.cli import main
from cplcore.paths import DATA
from cplcore.review import load, save
from cplcore.tables import read


def cpl(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def march(tmp_path, monkeypatch, bills):
    monkeypatch.chdir(tmp_path)
    bills().to_csv("march.csv", index=False)
    assert cpl("extract", "march.csv", "--save", "a.cpl", "--output", "own.csv").exit_code == 0


def test_a_check_of_the_same_file_gives_the_same_groups(march):
    assert cpl("check", "a.cpl", "march.csv", "--output", "out.csv").exit_code == 0
    assert pd.read_csv("out.csv")["group"].equals(pd.read_csv("own.csv")["group"])


def test_next_months_file_passes_however_it_is_saved(march, bills):
    april = bills(seed=1, start="2026-04-06")
    april[["total", "tip", "fare"]].to_csv("april.csv", index=False, sep=";", decimal=",")
    result = cpl("check", "a.cpl", "april.csv", "--json", "--output", "out.csv")
    found, rows = json.loads(result.stdout), pd.read_csv("out.csv")
    assert (result.exit_code, found["passed"], found["misfits"]) == (0, True, 20)
    assert rows["flag"][:21].tolist() == ["exception"] * 15 + ["misfit"] * 5 + ["extreme"]
    assert rows["residual"][:15].eq(1.95).all()
    assert sum(group["now"] for group in found["groups"]) >= 0.99


@pytest.mark.parametrize("stream", [[], ["--stream"]])
@pytest.mark.parametrize(
    ("change", "covered"),
    [
        (lambda april: april.assign(zone=["01", "1"] * 100), 100),
        (lambda april: april.rename(columns={"zone": "Zone", "tip": "TIP"}), 200),
        (lambda april: april.drop(columns="kind"), 200),
        (lambda april: april.assign(zone=None), 0),
        (lambda april: april.assign(when=None), 0),
    ],
    ids=["no letter", "renamed", "unused column gone", "no zones", "no dates"],
)
def test_the_next_files_columns_keep_their_kinds(
    tmp_path, monkeypatch, bills, change, covered, stream
):
    monkeypatch.chdir(tmp_path)
    bills().assign(zone=["01", "A3"] * 1000).to_csv("march.csv", index=False)
    options = ["--where", "zone=01|A3", "--where", "when>2026-01-01", "--save", "a.cpl"]
    cpl("extract", "march.csv", "--as-text", "kind", "--as-number", "tip", *options)
    change(bills(200, seed=1).assign(zone="01")).to_csv("april.csv", index=False)
    result = cpl("check", "a.cpl", "april.csv", "--json", *stream)
    flags = json.loads(result.stdout)["flags"]
    assert flags["not covered"] + flags["new category"] == 200 - covered


def test_too_many_misfits_fail_with_their_own_exit_code(march, bills):
    april = bills(seed=1)
    april.loc[100:199, "total"] += 0.07
    april.to_csv("april.csv", index=False)
    result = cpl("check", "a.cpl", "april.csv", "--output", "out.csv")
    assert result.exit_code == 3
    assert "Failed: 120 of 2,000 rows fit no rule (6.0%)" in result.stdout
    assert pd.read_csv("out.csv")["group"][100:200].eq(-1).all()
    codes = [cpl("check", "a.cpl", "april.csv", "--max-misfits", s).exit_code for s in ("7%", 0.05)]
    assert codes == [0, 3]


def test_saving_again_keeps_verdicts_and_notes(march, bills):
    review = Review.reopened(load("a.cpl")[0], read("march.csv"))
    save("a.cpl", review.judged(2, "accepted").annotated(2, "Suburb", "Checked").analysis)
    bills(seed=1).to_csv("april.csv", index=False)
    assert cpl("extract", "april.csv", "--save", "a.cpl").exit_code == 0
    analysis = load("a.cpl")[0]
    kept = analysis.rule(2)
    assert (kept.verdict, kept.note, analysis.source.name) == ("accepted", "Checked", "april.csv")
    assert sorted(rule.threshold for rule in analysis.rules)[:3] == [0.8, 3.3, 4.3]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["extract", "march.csv", "--save", "march.csv"], "march.csv was not overwritten"),
        (["check", "a.cpl", "march.csv", "--output", "march.csv"], "would overwrite march.csv"),
        (["check", "a.cpl", "march.csv", "--output", "a.cpl"], "would overwrite a.cpl"),
        (["extract", "march.csv", "--output", "a.cpl"], "would overwrite the analysis a.cpl"),
        (["extract", "march.csv", "--save-recipe", "march.csv"], "would overwrite march.csv"),
        (["kplans", "march.csv", "-k", "2", "--save-recipe", "a.cpl"], "is not a recipe"),
        (["extract", "march.csv", "--save-recipe", "new", "--save", "new"], "would overwrite new"),
        (["check", "march.csv", "a.cpl"], "not an analysis file"),
        (["check", "a.cpl", DATA / "bikes.csv"], "no column 'total'"),
        (["check", "a.cpl", "march.csv", "--accepted-only"], "has been accepted"),
        (["check", "a.cpl", "march.csv", "--view", 7], "no view 7"),
    ],
)
def test_a_refusal_names_its_cause_and_loses_nothing(march, tmp_path, arguments, cause):
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    result = cpl(*arguments)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_recipe_and_rows_may_replace_their_own_kind(march):
    options = ["extract", "march.csv", "--save-recipe", "r.json", "--output", "rows.csv"]
    assert cpl(*options).exit_code == 0
    assert cpl(*options, "--recipe", "r.json", "--where", "fare>10").exit_code == 0
    assert '"fare"' in json.dumps(json.loads(Path("r.json").read_text())["filters"])
    assert pd.read_csv("rows.csv")["fare"].min() > 10


def test_a_kernel_run_is_saved_with_its_labels(tmp_path):
    rows, saved = tmp_path / "rows.csv", tmp_path / "rings.cpl"
    options = ["-k", 2, "--label", "ring", "--output", rows, "--save", saved, "--with-table"]
    assert cpl("cluster", DATA / "two_rings.csv", *options).exit_code == 0
    review = Review.reopened(*load(saved))
    groups = pd.read_csv(rows)["group"].tolist()
    assert review.analysis.latest("cluster").labels.tolist() == groups
    assert review.clustering().labels.tolist() == groups


def test_a_missing_column_is_predicted_with_its_held_out_error(march, bills):
    april = bills(seed=1)
    april.drop(columns="total").to_csv("april.csv", index=False)
    asked = ["predict", "a.cpl", "april.csv", "--column", "total", "--output", "out.csv", "--json"]
    assert "Add --table march.csv" in cpl(*asked).stderr
    assert "cannot be read as the table" in cpl(*asked, "--table", "april.csv").stderr
    found = json.loads(cpl(*asked, "--table", "march.csv").stdout)
    right = (pd.read_csv("out.csv")["predicted"] - april["total"]).abs() < 1e-9
    assert right.mean() > 0.97
    assert found["right"] == pytest.approx(right.mean(), abs=0.02)
