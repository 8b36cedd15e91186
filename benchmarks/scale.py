"""Run Algorithm 1 on very tall and very wide planted tables, and print Markdown tables.

Run `python -m benchmarks.scale [FOLDER]`, with the folder that `benchmarks.accuracy` takes. Times
are wall-clock. Memory is the peak of what a second fit allocates, beside the table itself.
"""

import sys
import tracemalloc
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.__main__ import MISSED_A_MARK
from benchmarks.accuracy import Row, judges, report, timed
from cplcore import DependencyExtractor
from cplcore.linear import warm_up

SEEDS = 3
SECONDS, POINTS, TIMES_THE_TABLE = 5.0, 1.0, 4.0
FOUR_GROUPS = (0.5, 0.27, 0.15, 0.03)
# In the last, the 3% group hides among the 63% of rows that obey nothing.
TALL = {
    "three terms": {"shares": FOUR_GROUPS, "terms": 3},
    "ten terms": {"shares": FOUR_GROUPS, "terms": None},
    "three terms, mostly clutter": {"shares": (0.16, 0.12, 0.06, 0.03), "terms": 3},
}
WIDE = {"three groups": (0.3, 0.3, 0.3), "five groups": (0.18,) * 5}


@dataclass(frozen=True)
class Outcome:
    seconds: float
    points: float
    right: int
    memory: float

    @property
    def cells(self) -> list[str]:
        right = f"{self.right} of {SEEDS}"
        return [f"{self.seconds:.2f}", f"{self.points:+.2f}", right, f"{self.memory:.1f}x"]

    @property
    def met(self) -> bool:
        return self.seconds <= SECONDS and self.points <= POINTS and self.right == SEEDS


def outcome(planted: Any, **shape: Any) -> Outcome:
    times, scores = [], []
    for seed in range(SEEDS):
        problem = planted.hyperplanes(np.random.default_rng(seed), noise=0.01, **shape)
        model, seconds = timed(DependencyExtractor(random_state=seed).fit, problem.table)
        scores.append(planted.score(problem, model.labels_, model.dependencies_))
        times.append(seconds)
    tracemalloc.start()
    DependencyExtractor(random_state=0).fit(problem.table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Outcome(
        float(np.median(times)),
        100 * float(np.mean([score.excess_error for score in scores])),
        sum(score.right_count and score.right_equations for score in scores),
        peak / problem.table.memory_usage().sum(),
    )


def tall_rows(planted: Any) -> Iterator[Row]:
    for name, shape in TALL.items():
        tenth, whole = (outcome(planted, rows=m, columns=10, **shape) for m in (10**5, 10**6))
        growth = whole.seconds / tenth.seconds
        met = whole.met and whole.memory <= TIMES_THE_TABLE and growth <= 10
        yield [name, *whole.cells, f"{growth:.1f}x"], met


def wide_rows(planted: Any) -> Iterator[Row]:
    for name, shares in WIDE.items():
        found = outcome(planted, rows=2000, columns=500, shares=shares, terms=3)
        yield [name, *found.cells], found.met


def main() -> int:
    [planted] = judges("planted")
    warm_up()
    columns = "Seconds | Points over the oracle | Right count and terms | Memory over the table's"
    met = [
        report(f"1,000,000 x 10 | {columns} | Time over that of 100,000", tall_rows(planted)),
        report(f"2,000 x 500 | {columns}", wide_rows(planted)),
    ]
    return 0 if all(met) else MISSED_A_MARK


if __name__ == "__main__":
    sys.exit(main())
