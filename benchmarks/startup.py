"""Whole commands, from the shell's side: `python -m benchmarks.startup`."""

import os
import subprocess
import sys
import time
from statistics import median
from tempfile import TemporaryDirectory

from cplcore.paths import DATA

REPEATS = 3
# The arguments of `cpl`, and the mark in seconds if there is one.
COMMANDS = {
    "--help": 0.3,
    "extract three_planes.csv": 3,
    "extract invoices.csv --save invoices.cpl": 3,
    "extract bikes.csv": 3,
    "extract foods.csv --target kcal --columns kcal,protein_g,fat_g,carb_g": 3,
    "check invoices.cpl invoices.csv": None,
    "kplans three_planes.csv -k 3": None,
    "cluster pendigits.csv -k 10 --label digit": None,
}


def seconds(command: str, folder: str, **environment: str) -> float:
    words = [str(DATA / word) if word.endswith(".csv") else word for word in command.split()]
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "cplcore.cli", *words],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start


def main() -> None:
    print("| Command | Seconds | Mark |\n|---|--:|--:|")
    with TemporaryDirectory() as folder:
        for command, mark in COMMANDS.items():
            usual = median(seconds(command, folder) for _ in range(REPEATS))
            print(f"| `cpl {command}` | {usual:.2f} | {mark or ''} |", flush=True)
        first = seconds("extract invoices.csv", folder, NUMBA_CACHE_DIR=folder)
        print(f"| The first search after an install, which compiles | {first:.0f} | |")


if __name__ == "__main__":
    main()
