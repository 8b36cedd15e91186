"""`read_table` beside `pandas.read_csv`, on clean files: `python -m benchmarks.reading`.

The mark is at most 1.5 times pandas' time. pandas runs with its defaults, on all cores. It leaves
dates as text, while `read_table` parses them.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd

from cplcore import read_table

FILE_BYTES = 100_000_000
DISTINCT_CELLS = 500_000  # these are repeated to fill the file, which is quicker than writing it
REPEATS = 5


def numbers(columns: int, rng: np.random.Generator) -> pd.DataFrame:
    values = rng.normal(100, 30, (DISTINCT_CELLS // columns, columns))
    return pd.DataFrame(values).add_prefix("x")


def records(rng: np.random.Generator) -> pd.DataFrame:
    rows = DISTINCT_CELLS // 8
    amounts = rng.gamma(2, 40, (rows, 4)).round(2)
    amounts[rng.random(amounts.shape) < 0.02] = np.nan
    return pd.DataFrame(amounts, columns=["net", "tax", "fee", "total"]).assign(
        sold=pd.to_datetime(rng.integers(1_700_000_000, 1_800_000_000, rows), unit="s"),
        items=rng.integers(1, 20, rows),
        shop=rng.choice(["High Street", "Station, north exit", "Online"], rows),
        payment=rng.choice(["card", "cash"], rows),
    )


def seconds(reader: Callable[[Path], pd.DataFrame], path: Path) -> float:
    start = perf_counter()
    reader(path)
    return perf_counter() - start


def main() -> None:
    rng = np.random.default_rng(0)
    tables = {
        "10 columns of numbers, 3 decimals": numbers(10, rng).round(3),
        "10 columns of numbers, 17 digits": numbers(10, rng),
        "10 columns of small whole numbers": numbers(10, rng).astype(int),
        "amounts with gaps, dates and text": records(rng),
        "2,000 columns of numbers": numbers(2000, rng).round(3),
    }
    print("| 100 MB of | Rows | `pandas.read_csv` | `read_table` | Ratio |")
    print("|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, table in tables.items():
            header, body = table.to_csv(index=False).split("\n", 1)
            copies = round(FILE_BYTES / len(body))
            path.write_text(f"{header}\n{body * copies}")
            runs = [(seconds(pd.read_csv, path), seconds(read_table, path)) for _ in range(REPEATS)]
            theirs, ours = np.min(runs, axis=0)
            rows = copies * len(table)
            print(f"| {name} | {rows:,} | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
