"""The accuracy judges on a subset that is quick enough for every change.

Run `python -m benchmarks.gate [FOLDER]`. The marks are those of the full benchmarks, as shares of
the runs. The exit code is 3 if one is missed. Without the judges' folder, it says that it skipped.
"""

import sys
from itertools import chain

from benchmarks import accuracy, audit, halves, ordinary
from benchmarks.__main__ import MISSED_A_MARK
from benchmarks.accuracy import judges, report

SEEDS, NULL_SEEDS = 2, 10
EVERY = 5  # of the real tables with formulas, one in so many


def main() -> int:
    planted, known_laws, formulas, ledgers = judges("planted", "known_laws", "formulas", "ledgers")
    [experts] = judges("experts")
    cases = list(formulas.real_cases())[::EVERY]
    nulls = [family for family in planted.FAMILIES if family.startswith("null")]
    usual = [family for family in planted.FAMILIES if family not in nulls]
    columns = "Points over the oracle | Right count and terms | Seconds"
    tables = {
        "Real table | Dependencies | Faults | Seconds": accuracy.real_rows(known_laws, 1),
        f"Planted | {columns}": accuracy.planted_rows(planted, usual, 1, 0.9, SEEDS),
        f"Hard | {columns}": accuracy.planted_rows(planted, list(planted.HARD), 2, 0.8, SEEDS),
        "Independent columns | Runs with a dependency": accuracy.null_rows(
            planted, nulls, NULL_SEEDS
        ),
        "K-plans | Inliers on their plane | Worst seed | Seconds": accuracy.kplans_rows(planted, 1),
        accuracy.LEDGERS: accuracy.ledger_rows(formulas, ledgers, 1),
        ordinary.HEADER: chain(
            ordinary.expert_rows(experts, 7),
            ordinary.random_rows(experts, 14),
            ordinary.null_rows(10),
        ),
        audit.HEADER: audit.rows(ledgers, 1),
        halves.HEADER: halves.rows(cases, ["random"]),
    }
    met = [report(header, rows) for header, rows in tables.items()]
    return 0 if all(met) else MISSED_A_MARK


if __name__ == "__main__":
    sys.exit(main())
