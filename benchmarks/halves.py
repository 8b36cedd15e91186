"""False alarms: find the rules of one half of a real table, and check the other half against them.

Run `python -m benchmarks.halves [FOLDER]`, with the folder of `formulas.py`. An exact finding holds
on the other half if that has at most one point more misfits by a plain, wide tolerance: a whole
step of the result's last digit. It raises a false alarm if the check fails it all the same.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.__main__ import MISSED_A_MARK
from benchmarks.accuracy import Row, judges, report
from cplcore import DependencyExtractor, InputError, Review
from cplcore.review import Checker
from cplcore.review.findings import Finding
from cplcore.review.outcome import Outcome
from cplcore.review.tally import Limits
from cplcore.rules.evaluator import Evaluator

HEADER = "Halves | Tables with a finding | False alarms | Tables that fail for any finding"
MOST_FALSE_ALARMS = 0.02


def halves_of(table: pd.DataFrame, how: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    first = np.arange(len(table)) < len(table) // 2
    if how == "random":
        first = np.random.default_rng(0).permutation(first)
    return table[first], table[~first]


def holds(finding: Finding, cells: Evaluator) -> bool:
    def wide(rule: Any) -> Any:
        within = rule.reach + (rule.exact_to or 1e-6 * rule.spread)
        return replace(rule, tolerance=replace(rule.tolerance, within=within))

    outcome, split = Outcome.of([*map(wide, finding.rules)], cells), finding.split
    share = outcome.misfits.sum() / max(outcome.checked.sum(), 1)
    return bool(outcome.checked.any() and share <= split.misfits / max(split.checked, 1) + 0.01)


def rows(cases: Sequence[Any], ways: Sequence[str]) -> Iterator[Row]:
    for how in ways:
        judged, false, failed = 0, [], 0
        for case in cases:
            first, second = halves_of(case.table, how)
            with suppress(InputError):  # too few rows, or no finding
                review = Review.of(first).searched(DependencyExtractor(random_state=0))
                checker = Checker.of(review.analysis)
                found = checker.outcome(second)
                tallies = checker.tally(found.marks).findings
                failing = [each.finding for each in tallies if each.failures(Limits())]
                judged, failed = judged + 1, failed + bool(failing)
                false += [case.name] * any(
                    f.is_exact and holds(f, found.main.cells) for f in failing
                )
        alarms = ", ".join([str(len(false)), *false])
        yield [how, str(judged), alarms, str(failed)], len(false) <= MOST_FALSE_ALARMS * len(cases)


def main() -> int:
    [formulas] = judges("formulas")
    met = report(HEADER, rows(list(formulas.real_cases()), ["random", "first and second"]))
    return 0 if met else MISSED_A_MARK


if __name__ == "__main__":
    sys.exit(main())
