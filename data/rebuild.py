"""Write the example tables again: `python -m data.rebuild [NAME ...]`, from the project's root."""

import sys
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from data import generated, public, three_lines

BUILDERS: dict[str, Callable[[], pd.DataFrame]] = {
    "invoices": generated.invoices,
    "payroll": generated.payroll,
    "three_planes": generated.three_planes,
    "three_lines": three_lines.three_lines,
    "bikes": public.bikes,
    "foods": public.foods,
    "penguins": public.penguins,
    "gravity": generated.gravity,
    "two_rings": generated.two_rings,
    "pendigits": public.pendigits,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or BUILDERS:
        table = BUILDERS[name]()
        table.to_csv(Path(__file__).with_name(f"{name}.csv"), index=False, lineterminator="\n")
        print(f"{name}.csv: {len(table):,} rows, {table.shape[1]} columns")
