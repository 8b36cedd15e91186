"""Time and peak memory of `cpl extract` and `cpl check` on a generated file of any size.

python benchmarks/large.py [--rows 20000000] [--parquet]

The file goes in a temporary folder. Needs a Unix, for the child processes' figures.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

AT_A_TIME = 100_000
SURCHARGES = {3.3: 0.6, 4.3: 0.25, 0.8: 0.15}
RARE, MISTYPED = 0.0001, 0.002  # shares of the rows: with a fare a tenth higher; off by any amount


def bills(rng: np.random.Generator, start: int) -> pa.Table:
    rows = AT_A_TIME
    fare, tip = rng.integers(10, 400, rows) / 2, rng.uniform(0, 20, rows).round(2)
    total = fare + tip + rng.choice(list(SURCHARGES), rows, p=list(SURCHARGES.values()))
    total = np.where(rng.random(rows) < RARE, 1.1 * fare + tip, total)
    total += (rng.random(rows) < MISTYPED) * rng.uniform(1, 50, rows)
    columns = {
        "when": np.datetime64("2026-01-01T00:00:00") + start + np.arange(rows),
        "kind": rng.choice(["city", "suburb", "airport"], rows),
        "people": rng.integers(1, 7, rows),
        "miles": rng.gamma(2, 2, rows).round(2),
        "minutes": rng.gamma(3, 5, rows).round(1),
    }
    return pa.table(columns | {"fare": fare, "tip": tip, "total": total.round(2)})


def generate(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    writer = pyarrow.parquet.ParquetWriter if path.suffix == ".parquet" else pyarrow.csv.CSVWriter
    with writer(str(path), bills(rng, 0).schema) as file:
        for start in range(0, rows, AT_A_TIME):
            file.write_table(bills(rng, start))


def measure(folder: str, command: str) -> None:
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "cplcore.cli", *command.split()], cwd=folder)
    _, status, used = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(
        f"== cpl {command}: exit {child.returncode}, {time.perf_counter() - start:.0f} s, "
        f"{used.ru_utime + used.ru_stime:.0f} s of CPU, peak {megabytes:.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--parquet", action="store_true")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        file = Path(folder, "bills.parquet" if given.parquet else "bills.csv")
        generate(file, given.rows)
        print(f"== {given.rows:,} rows, {file.stat().st_size / 1e6:,.0f} MB", flush=True)
        measure(folder, f"extract {file.name} --stream --save a.cpl")
        measure(folder, f"check a.cpl {file.name} --stream --output out.csv")


if __name__ == "__main__":
    main()
