"""How often the intervals of `cplcore.review.insight.trust` hold the planted numbers.

Run `python -m benchmarks.coverage [TABLES]`. Each table is searched without hints, as a user's is.
The planted numbers are not round, so rounding an equation does not help it.
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from cplcore import DependencyExtractor, Review
from cplcore.review.insight.trust import Trust, assess

TABLES = 80


@dataclass(frozen=True)
class Case:
    """y = slope * x + constant + noise of scale 1, for x from 0 to 10."""

    lines: tuple[tuple[float, float], ...]
    rows: int = 600
    memory: float = 0.0
    """The correlation of one row's noise with the next's."""
    freedom: float | None = None
    """Of Student's t, for heavy tails."""
    clutter: float = 0.0

    def planted(self, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
        """The table, and each line's slope and constant."""
        rng = np.random.default_rng(seed)
        lines = np.array(self.lines) + rng.uniform(-0.1, 0.1, 2)
        size = 2 * self.rows  # the first half lets the noise forget its start
        shocks = rng.standard_t(self.freedom, size) if self.freedom else rng.normal(size=size)
        noise = lfilter([np.sqrt(1 - self.memory**2)], [1, -self.memory], shocks)[self.rows :]
        x = rng.uniform(0, 10, self.rows)
        slope, constant = lines[rng.integers(len(lines), size=self.rows)].T
        y = slope * x + constant + noise
        wild = rng.random(self.rows) < self.clutter
        y[wild] = rng.uniform(y.min(), y.max(), wild.sum())
        return pd.DataFrame({"x": x, "y": y}), lines


ONE, APART = ((6.0, 3.0),), ((6.0, 3.0), (9.0, 30.0))
CASES = {
    "One line": Case(ONE),
    "One line, 60 rows": Case(ONE, rows=60),
    "Two lines, heavy tails, 10% clutter": Case(APART, freedom=3, clutter=0.1),
    "Two lines that cross at a narrow angle": Case(((6.0, 3.0), (8.0, -7.0))),
    "Two parallel lines, 4 σ apart": Case(((6.0, 3.0), (6.0, 7.0))),
    "One line, neighbours correlated 0.5": Case(ONE, memory=0.5),
    "One line, neighbours correlated 0.9": Case(ONE, memory=0.9),
    "Two lines, neighbours correlated 0.8": Case(APART, memory=0.8),
}


def trials(case: Case, tables: int) -> Iterator[tuple[Trust, np.ndarray]]:
    """For each table whose lines the search finds: lines x 2, whether each number is covered."""
    for seed in range(tables):
        table, lines = case.planted(seed)
        review = Review.of(table)
        review = review.prepared_as(review.analysis.recipe.explaining("y"))
        review = review.searched(DependencyExtractor(random_state=0))
        if [len(rule.coef) for rule in review.rules] != [2] * len(lines):
            continue
        trust = assess(review, random_state=seed)
        ends = np.array([[0.0, 10.0], [1.0, 1.0]])
        covered = []
        for each in trust.rules:
            shown = [estimate.value for estimate in each.estimates]
            truth = lines[np.abs((lines - shown) @ ends).sum(axis=1).argmin()]
            covered.append(
                [e.low <= t <= e.high for e, t in zip(each.estimates, truth, strict=True)]
            )
        yield trust, np.array(covered)


def main() -> None:
    tables = int(sys.argv[1]) if len(sys.argv) > 1 else TABLES
    print("| Planted | Tables | Slopes covered | Constants covered | In blocks | CPU s a table |")
    print("|---|---|---|---|---|---|")
    for name, case in CASES.items():
        start = time.process_time()
        found = list(trials(case, tables))
        seconds = (time.process_time() - start) / tables
        slopes, constants = np.vstack([covered for _, covered in found]).mean(axis=0)
        blocks = np.mean([trust.block > 1 for trust, _ in found])
        shares = f"{slopes:.0%} | {constants:.0%} | {blocks:.0%}"
        print(f"| {name} | {len(found)} of {tables} | {shares} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
