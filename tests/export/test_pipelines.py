"""The pandera schema and the dbt tests, run beside the check."""

import io
import os
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pytest
from pandera.errors import SchemaErrors

from cplcore import InputError, Review
from cplcore.export.pipelines import as_dbt, as_pandera, dbt_tests
from cplcore.review import Checker
from cplcore.review.checking import binding
from tests.conftest import program

PROFILE = "p: {target: t, outputs: {t: {type: duckdb, path: tables.duckdb}}}"


def misfits(review):
    """For each finding, the positions of the rows that the check finds to break it."""
    views = (each.view for each in binding(Checker.of(review.analysis).findings))
    outcomes = {v: Checker.of(review.analysis, v).outcome(review.reading.table) for v in views}
    return {view: np.flatnonzero(each.misfits).tolist() for view, each in outcomes.items()}


def as_lines(rows):
    return sorted(rows.astype(float).to_csv(index=False, header=False).splitlines())


@pytest.fixture(scope="module")
def braces(bills):
    table = bills(300).rename(columns={"tip": "{{ 1/0 }} {% x"})
    return Review.of(table).with_typed('total = fare + "{{ 1/0 }} {% x" + 3.3').accepting_formulas()


@pytest.mark.parametrize("name", ["awkward", "derived", "ledger", "filtered"])
def test_the_schema_fails_the_rows_that_the_check_does(request, name):
    review, module = request.getfixturevalue(name), {}
    exec(as_pandera(review.analysis), module)
    table = review.reading.table.reset_index(drop=True)
    with pytest.raises(SchemaErrors) as raised:
        module["schema"].validate(table, lazy=True)
    cases = raised.value.failure_cases.groupby("check_number")["index"]
    wanted = [rows for rows in misfits(review).values() if rows]
    assert [sorted(set(rows)) for _, rows in cases] == wanted


def test_the_dbt_tests_return_the_rows_that_the_check_fails(tmp_path, awkward, ledger, braces):
    dbt = program("dbt", folders=[Path(sys.prefix, "dbt", "bin")])
    reviews = {"awkward": awkward, "ledger": ledger, "braces": braces}
    (tmp_path / "dbt_project.yml").write_text("{name: p, profile: p}")
    (tmp_path / "profiles.yml").write_text(PROFILE)
    (tmp_path / "models").mkdir()
    with closing(duckdb.connect(tmp_path / "tables.duckdb")) as database:
        for name, review in reviews.items():
            database.from_df(review.reading.table).create(f"raw_{name}")
            (tmp_path / "models" / f"{name}.sql").write_text(f"select * from raw_{name}")
            zipfile.ZipFile(io.BytesIO(as_dbt(review.analysis, name))).extractall(tmp_path)
    quiet = os.environ | {"DO_NOT_TRACK": "1"}
    command = [dbt, "build", "--store-failures"]
    run = subprocess.run(command, cwd=tmp_path, env=quiet, capture_output=True, text=True)
    assert "Done. " in run.stdout, run.stdout + run.stderr
    with closing(duckdb.connect(tmp_path / "tables.duckdb")) as database:
        for name, review in reviews.items():
            table, files = (
                review.reading.table.select_dtypes("number"),
                dbt_tests(review.analysis, name),
            )
            stored = (database.table(f"main_dbt_test__audit.{file[:-4]}").df() for file in files)
            found = [as_lines(rows[table.columns]) for rows in stored]
            assert any(found)
            assert found == [as_lines(table.iloc[rows]) for rows in misfits(review).values()]


def test_a_model_name_is_no_code(review):
    with pytest.raises(InputError, match="not the name of a dbt model"):
        dbt_tests(review.analysis, "x') }}")
