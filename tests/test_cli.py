import json
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cplcore.cli import main
from cplcore.cli.progress import progress_bar
from cplcore.paths import APP_ROOT, DATA

INVOICES = DATA / "invoices.csv"


def cpl(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("command", ["app", "extract", "kplans", "cluster"])
def test_every_command_has_help(command):
    assert command in cpl("--help").stdout
    assert f"{command} [OPTIONS]" in cpl(command, "--help").stdout


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "cplcore.cli", "extract", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports
    assert "numpy" not in imports


def test_extract_prints_equations_in_the_tables_names():
    result = cpl("extract", INVOICES)
    assert result.exit_code == 0
    assert "total = 1.45*weight_kg + 18" in result.stdout


def test_json_is_all_that_goes_to_standard_output():
    found = json.loads(cpl("extract", INVOICES, "--json", "--target", "weight_kg").stdout)
    assert {each["equation"].split(" = ")[0] for each in found["dependencies"]} == {"weight_kg"}


def test_output_holds_every_row_with_its_line_and_group(tmp_path):
    found = json.loads(cpl("extract", INVOICES, "--json", "--output", tmp_path / "rows.csv").stdout)
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert rows["line"].tolist() == list(range(2, 1202))
    assert (rows["group"] == -1).sum() == found["views"][found["view"]]["rows_in_no_group"] > 0


def test_kplans_gives_k_groups_and_trims():
    result = cpl("kplans", DATA / "three_planes.csv", "-k", 3, "--trim", 0.05, "--json")
    (view,) = json.loads(result.stdout)["views"]
    assert view["groups"] == 3
    assert view["rows_in_no_group"] == pytest.approx(0.05 * 945, abs=1)


def test_no_equation_is_an_answer(tmp_path):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    noise.to_csv(tmp_path / "noise.csv", index=False)
    result = cpl("extract", tmp_path / "noise.csv")
    assert (result.exit_code, result.stdout[:11]) == (0, "No equation")


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["extract", "absent.csv"], 1, "absent.csv"),
        (["extract", INVOICES, "--target", "totl"], 1, "Did you mean 'total'?"),
        (["extract", INVOICES, "--tau1", "0.1", "--tau2", "0.01"], 1, "2"),
        (["extract", INVOICES, "--output", "absent/rows.csv"], 1, "cannot be saved"),
        (["extract", INVOICES, "--output", "absent/rows.csv", "--view", 9], 1, "no view 9"),
        (["extract", INVOICES, "--lam", "nan"], 2, "--lam"),
        (["kplans", INVOICES], 2, "--clusters"),
    ],
)
def test_a_failure_names_its_cause_and_sets_the_exit_code(arguments, code, cause):
    result = cpl(*arguments)
    assert result.exit_code == code
    assert cause in result.stderr.splitlines()[-1]


def test_the_progress_bar_draws_only_on_a_terminal(capsys, monkeypatch):
    for terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda terminal=terminal: terminal)
        with progress_bar() as progress:
            progress(0.5, "Searching")
        assert ("50%  Searching" in capsys.readouterr().err) == terminal


def test_the_app_is_private_by_default():
    config = tomllib.loads((APP_ROOT / ".streamlit" / "config.toml").read_text())
    assert config["server"]["address"] == "127.0.0.1"
    assert config["browser"]["gatherUsageStats"] is False
    assert config["client"]["showErrorDetails"] == "none"
