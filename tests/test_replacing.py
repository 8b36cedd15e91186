"""A write that fails or is killed leaves the old file, and no copy of the new content."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from cplcore.files import replacing

ROOT = Path(__file__).parents[1]


@pytest.fixture(params=["linked", "copied"])
def old(request, tmp_path, monkeypatch):
    """A file to replace, as on Linux or as on the systems that cannot name an open file."""
    if request.param == "copied":
        monkeypatch.setattr("cplcore.files._OPEN_FILES", tmp_path / "absent")
    (tmp_path / "rows.csv").write_bytes(b"old")
    return tmp_path / "rows.csv"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_draft_has_no_name_until_it_replaces_the_file(old, mode):
    old.chmod(mode)
    with replacing(old) as file:
        file.write(b"new")
        file.flush()
        assert contents(old.parent) == {"rows.csv": b"old"}
    assert contents(old.parent) == {"rows.csv": b"new"}
    assert old.stat().st_mode & 0o777 == mode


def test_a_check_that_fails_leaves_the_old_file_alone(old):
    with pytest.raises(ZeroDivisionError), replacing(old, lambda: 1 / 0) as file:
        file.write(b"new")
    assert contents(old.parent) == {"rows.csv": b"old"}


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx", "rows.parquet"])
def test_a_killed_save_leaves_no_rows_anywhere(tmp_path, name):
    program = (
        "import sys, pathlib, pandas; from cplcore.export.writers import row_writer\n"
        "with row_writer(pathlib.Path(sys.argv[1])) as write:\n"
        "    write(pandas.DataFrame({'name': ['private'] * 5000}))\n"
        "    print('written', flush=True); sys.stdin.read()"
    )
    (tmp_path / name).write_bytes(b"old")
    with subprocess.Popen(
        [sys.executable, "-c", program, tmp_path / name],
        cwd=ROOT,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        assert process.stdout.readline() == b"written\n"
        process.kill()
        process.stdout.read()  # which ends once the process that clears up has ended too
    assert contents(tmp_path) == {name: b"old"}
