"""Judge the regressions on ordinary tables, and count those that are found where there is none.

Run `python -m benchmarks.ordinary [FOLDER]`, with the folder of `experts.py`. The exit code is 3 if
a mark is missed. Every third table was set aside while the search was written, and is shown apart.
"""

import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.__main__ import MISSED_A_MARK
from benchmarks.accuracy import Row, judges, report
from cplcore import DependencyExtractor

HEADER = "Ordinary tables | All | Of those, set aside"
SEEDS = 100


def extractor(**hints: Any) -> DependencyExtractor:
    return DependencyExtractor(random_state=0, **hints)


def independent_columns(rng: np.random.Generator) -> pd.DataFrame:
    rows = rng.choice([40, 150, 600, 2000])
    seconds = rng.integers(3 * 365 * 86_400, size=rows)
    return pd.DataFrame(
        {
            "length": rng.normal(50, 10, rows).round(1),
            "amount": rng.lognormal(4, 1, rows).round(2),
            "wait": rng.exponential(5, rows).round(1),
            "items": rng.poisson(4, rows),
            "refund": rng.gamma(2, 20, rows).round(2) * (rng.random(rows) < 0.6),
            "paid": rng.choice(["yes", "no"], rows),
            "size": rng.choice([*"SML"], rows, p=[0.6, 0.3, 0.1]),
            "town": rng.choice([*"ABCDEFGHIJKL"], rows),
            "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(seconds, unit="s"),
        }
    )


def random_walks(rng: np.random.Generator) -> pd.DataFrame:
    steps = rng.normal(size=(rng.choice([50, 200, 1000, 3000]), 2))
    return pd.DataFrame(100 + steps.cumsum(axis=0), columns=["a", "b"])


NULLS: dict[str, tuple[Callable[[np.random.Generator], pd.DataFrame], float]] = {
    "Independent numbers, text and dates: a finding": (independent_columns, 0.01),
    "Two independent random walks: a finding": (random_walks, 0.05),
}


def null_rows(seeds: int = SEEDS) -> Iterator[Row]:
    for name, (make, most) in NULLS.items():
        tables = (make(np.random.default_rng(seed)) for seed in range(seeds))
        false = sum(bool(extractor().fit(table).views_) for table in tables)
        yield [name, f"{false} of {seeds}", ""], false <= most * seeds


def expert_rows(experts: Any, every: int = 1) -> Iterator[Row]:
    verdicts = [experts.judge(case, extractor) for case in list(experts.cases())[::every]]
    errors = [verdict.error for verdict in verdicts]
    mean, apart = (statistics.geometric_mean(part) for part in (errors, errors[2::3]))
    name = "Held-out error over the reference model's"
    yield [name, f"{mean:.3f}", f"{apart:.3f}" * (every == 1)], mean <= 1.03
    yield _count("Under 1.25", [[error < 1.25] for error in errors], 19 / 22, every)
    yield _count("Short", [[verdict.short] for verdict in verdicts], 20 / 22, every)
    yield _count("Noticed unasked", [[verdict.noticed] for verdict in verdicts], 18 / 22, every)


def random_rows(experts: Any, every: int = 1) -> Iterator[Row]:
    tables = [table for _, table in experts.ordinary()][::every]
    found = [[bool(extractor().fit(table).views_)] for table in tables]
    yield _count("Random tables with a finding", found, 0.85, every)
    held = [experts.hold_up(table, extractor) for table in tables]
    yield _count("Findings that hold up on unseen rows", held, 0.95, every)


def _count(name: str, tables: Sequence[list[bool]], least: float, every: int) -> Row:
    whole, apart = ([v for table in part for v in table] for part in (tables, tables[2::3]))
    cells = [name, f"{sum(whole)} of {len(whole)}", f"{sum(apart)} of {len(apart)}" * (every == 1)]
    return cells, sum(whole) >= least * len(whole) - 1e-9


def rows(experts: Any, every: int = 1, seeds: int = SEEDS) -> Iterator[Row]:
    """On one table in `every`."""
    yield from expert_rows(experts, every)
    yield from random_rows(experts, every)
    yield from null_rows(seeds)


def main() -> int:
    [experts] = judges("experts")
    return 0 if report(HEADER, rows(experts)) else MISSED_A_MARK


if __name__ == "__main__":
    sys.exit(main())
