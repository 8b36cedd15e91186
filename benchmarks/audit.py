"""Wrong cells: spoil each business table, search it as it is, and ask for its suspects.

Run `python -m benchmarks.audit [FOLDER]`, with the folder of `ledgers.py`.
"""

import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.__main__ import MISSED_A_MARK
from benchmarks.accuracy import Row, judges, report
from cplcore import DependencyExtractor

HEADER = "Spoiled table | Found | Precise | Repaired | Seconds to name the cells"
MARKS = (0.95, 0.95, 0.85)


def rows(ledgers: Any, seeds: int = 5) -> Iterator[Row]:
    """The marks are on the mean of all families, which is the last row."""
    means = []
    for family in ledgers.FAMILIES:
        means.append(np.mean([_scored(ledgers, family, seed) for seed in range(seeds)], axis=0))
        yield _written(family, means[-1]), True
    overall = np.mean(means, axis=0)
    yield _written("all", overall), bool((overall[:3] >= MARKS).all())


def _scored(ledgers: Any, family: str, seed: int) -> list[float]:
    table, planted = ledgers.spoil(ledgers.make(family, seed), seed)
    model = DependencyExtractor(random_state=seed).fit(table)
    start = time.process_time()
    found = model.suspects(table)
    seconds, score = time.process_time() - start, ledgers.audit_score(planted, found)
    return [score.found, np.nan_to_num(score.precise), score.repaired, seconds]


def _written(name: str, figures: np.ndarray) -> list[str]:
    return [name, *(f"{share:.1%}" for share in figures[:3]), f"{figures[3]:.2f}"]


def main() -> int:
    return 0 if report(HEADER, rows(*judges("ledgers"))) else MISSED_A_MARK


if __name__ == "__main__":
    sys.exit(main())
