"""The programs that tests drive, and bills whose three surcharges depend on the kind and hour."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psycopg
import pytest
from playwright.sync_api import sync_playwright
from psycopg.sql import Identifier

from cplcore import DependencyExtractor, Review
from cplcore.kinds import kind_of


def make_bills(rows=2000, seed=0, start="2026-03-02"):
    """Rows 0-14 are 1.95 over the daytime rule, 15-19 are mistyped, and 20 is a huge right bill."""
    rng = np.random.default_rng(seed)
    when = pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, 28 * 1440, rows), "min")
    kind = rng.choice(["city", "suburb"], rows, p=[0.8, 0.2])
    rush = (when.day_of_week < 5) & (when.hour >= 16) & (when.hour < 20)
    extra = np.where(kind == "suburb", 0.8, np.where(rush, 4.3, 3.3))
    extra[:15] = 5.25
    extra[15:20] += [40.0, -9.0, 17.0, 23.5, 11.0]
    fare, tip = rng.integers(10, 120, rows) / 2, rng.uniform(0, 8, rows).round(2)
    fare[20] = 900
    total = (fare + tip + extra).round(2)
    columns = {"when": when, "kind": kind, "miles": rng.gamma(2, 2, rows).round(1)}
    return pd.DataFrame(columns | {"fare": fare, "tip": tip, "total": total})


@pytest.fixture(scope="session", autouse=True)
def private_work_folder(tmp_path_factory):
    """The app saves work as it goes, and the tests' must not land among the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CPL_WORK_DIR", str(tmp_path_factory.mktemp("work")))
        yield


def program(*names, folders=()):
    """Outside CI, a test that needs a program which is not there is skipped."""
    search = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    path = next(filter(None, (shutil.which(name, path=search) for name in names)), None)
    return path or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Needs {names[0]}")


@pytest.fixture(scope="session")
def postgres():
    """What connects to a server of our own, with a DataFrame in it as `my_table`."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    control = program("pg_ctl", folders=debian)
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def pg_ctl(*arguments):
            command = [control, "--silent", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        pg_ctl("init", "-o", "--no-sync --username=cpl --auth=trust --encoding=UTF8 --no-locale")
        pg_ctl("start", "-o", f"-F -h '' -k {folder} -c timezone=Europe/Berlin -c jit=off")
        try:
            yield partial(connected, folder)
        finally:
            pg_ctl("stop", "-m", "immediate")


def connected(folder, table):
    def column_type(column):
        date = "timestamptz" if getattr(column.dtype, "tz", None) else "timestamp"
        number = "numeric" if column.dtype.kind == "f" else "bigint"
        return {"number": number, "date": date, "time": "time", "text": "text"}[kind_of(column)]

    connection = psycopg.connect(host=folder, user="cpl", dbname="postgres")
    columns = (f"{Identifier(name).as_string()} {column_type(table[name])}" for name in table)
    connection.execute(f"CREATE TEMPORARY TABLE my_table ({', '.join(columns)})")
    with connection.cursor().copy("COPY my_table FROM STDIN") as copy:
        for row in table.astype(object).where(table.notna(), None).itertuples(index=False):
            copy.write_row(row)
    return connection


@pytest.fixture(scope="session")
def recalculated():
    """What gives the cells of some workbooks, as text, once LibreOffice has worked them out."""
    office = program("soffice")

    def cells_of(files):
        folder = files[0].parent
        profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
        command = [office, profile, "--headless", "--convert-to", "csv", *files]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        options = {"header": None, "dtype": str, "na_filter": False, "skip_blank_lines": False}
        return [
            pd.read_csv(file.with_suffix(".csv"), encoding="latin-1", **options).to_numpy()
            for file in files
        ]

    return cells_of


@pytest.fixture(scope="session")
def browser():
    path = program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        # Software WebGL, so that the 3-D charts draw on a machine without a graphics card.
        yield playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader"])


@pytest.fixture(scope="session")
def bills():
    return make_bills


@pytest.fixture(scope="session")
def review(bills):
    return Review.of(bills()).searched(DependencyExtractor(random_state=0))
