"""`cpl predict` from the saved rules alone."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cplcore.cli import main


def test_rules_that_name_their_groups_need_no_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    wall, temp = rng.choice(["bare", "lined"], 200), rng.uniform(0, 10, 200).round(1)
    gas = np.where(wall == "bare", 7 - 0.4 * temp, 4.5 - 0.25 * temp) + rng.normal(0, 0.2, 200)
    pd.DataFrame({"wall": wall, "temp": temp, "gas": gas.round(1)}).to_csv("old.csv", index=False)
    pd.DataFrame({"wall": ["bare", "lined", "glass"], "temp": 5}).to_csv("new.csv", index=False)

    def cpl(line):
        result = CliRunner().invoke(main, line.split())
        assert result.exit_code == 0, result.output
        return result.stdout

    cpl("extract old.csv --save gas.cpl")
    assert "The rules alone give gas" in cpl(
        "predict gas.cpl new.csv --column gas --output out.csv"
    )
    predicted = pd.read_csv("out.csv").predicted.to_numpy()
    assert predicted == pytest.approx([5, 3.25, np.nan], abs=0.1, nan_ok=True)
