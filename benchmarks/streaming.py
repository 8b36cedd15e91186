"""Time and peak memory of `cpl extract` and `cpl check` on generated files, read in batches.

The files go in a temporary folder. Needs a Unix, for the child processes' figures.
"""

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

FILES = (("bills.csv", 2_000_000), ("bills.csv", 20_000_000), ("bills.parquet", 20_000_000))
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


def measure(folder: str, command: str) -> tuple[str, str]:
    """Its time and peak memory as text, and what it printed."""
    start, arguments = time.perf_counter(), [sys.executable, "-m", "cplcore.cli", *command.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(arguments, cwd=folder, text=True, **pipes) as child:
        printed = child.stdout.read()
        _, status, used = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"cpl {command} failed")
    megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return f"{time.perf_counter() - start:.0f} s, {megabytes:.0f} MB", printed


def main() -> None:
    print("| File | `extract --save` | `check --output` | The rare rule |\n|---|--:|--:|---|")
    for name, rows in FILES:
        with TemporaryDirectory() as folder:
            generate(file := Path(folder, name), rows)
            extract, found = measure(folder, f"extract {name} --stream --save a.cpl")
            check, _ = measure(folder, f"check a.cpl {name} --stream --output out.csv")
            size = f"{file.suffix[1:]}, {rows:,} rows, {file.stat().st_size / 1e6:,.0f} MB"
            rare = "found" if "total = 1.1*fare + tip" in found else "missed"
            print(f"| {size} | {extract} | {check} | {rare} |", flush=True)


if __name__ == "__main__":
    main()
