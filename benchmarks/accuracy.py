"""Judge Algorithm 1 and K-plans on planted and real tables, and print Markdown tables.

Run `python -m benchmarks.accuracy [FOLDER]`. The folder, `../shared` by default, holds the
generators, the real tables and their judges (`planted.py`, `formulas.py` and others), which are not
part of this project. The exit code is 3 if a mark is missed. Times are wall-clock medians.
"""

import importlib
import statistics
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks.__main__ import MISSED_A_MARK
from cplcore import DependencyExtractor, KPlans
from cplcore.linear import warm_up

SEEDS, NULL_SEEDS, REAL_SEEDS, PEER_SEEDS = 10, 100, 5, 1
KPLANS_FAMILIES = ["planes", "origin", "parallel", "dense", "sparse", "units"]
LEDGER_SEEDS, MANY_CATEGORIES, SCRAPS_PER_TABLE = 5, ["sales"], 20 / 135
FORMULAS, LEDGERS = "Formulas in real tables | Recovered", "Ledgers | Recovered | Spare forms"
SWEEP, OVER_SWEEP = range(1, 13), 5

Row = tuple[list[str], bool]
T = TypeVar("T")


def timed(work: Callable[..., T], *args: Any) -> tuple[T, float]:
    start = time.perf_counter()
    return work(*args), time.perf_counter() - start


def mixture_sweep(table: pd.DataFrame) -> GaussianMixture:
    """The best peer that needs no hints: full-covariance mixtures, chosen by BIC."""
    values = scale(table.to_numpy())
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):  # its fastest setting
        fits = [GaussianMixture(count, random_state=0).fit(values) for count in SWEEP]
    return min(fits, key=lambda fit: fit.bic(values))


def planted_rows(
    planted: Any, families: list[str], points: float, right: float, seeds: int = SEEDS
) -> Iterator[Row]:
    """`right` is a share of the seeds. The peer is timed only beside a full run."""
    ratios = []
    for family in families:
        scores, times = [], []
        for seed in range(seeds):
            problem = planted.make(family, seed)
            model, seconds = timed(DependencyExtractor(random_state=seed).fit, problem.table)
            scores.append(planted.score(problem, model.labels_, model.dependencies_))
            times.append(seconds)
        excess = 100 * np.mean([score.excess_error for score in scores])
        wholly = sum(score.right_count and score.right_equations for score in scores)
        cells = [family, f"{excess:+.2f}", f"{wholly} of {seeds}", f"{np.median(times):.2f}"]
        if family in planted.FAMILIES and seeds == SEEDS:
            peer = [
                timed(mixture_sweep, planted.make(family, s).table)[1] for s in range(PEER_SEEDS)
            ]
            ratios.append(np.mean(peer) / np.mean(times[:PEER_SEEDS]))
            cells.append(f"{ratios[-1]:.1f}x")
        yield cells, excess <= points and wholly >= right * seeds
    if ratios:
        overall = statistics.geometric_mean(ratios)
        yield ["geometric mean", "", "", "", f"{overall:.1f}x"], overall >= OVER_SWEEP


def null_rows(planted: Any, families: list[str], seeds: int = NULL_SEEDS) -> Iterator[Row]:
    for family in families:
        fits = (
            DependencyExtractor(random_state=seed).fit(planted.make(family, seed).table)
            for seed in range(seeds)
        )
        false = sum(bool(model.dependencies_) for model in fits)
        yield [family, f"{false} of {seeds}"], false <= seeds / 100


def real_rows(known_laws: Any, seeds: int = REAL_SEEDS) -> Iterator[Row]:
    for name, case in known_laws.CASES.items():
        table, faults, counts, times = case.load(), [], [], []
        for seed in range(seeds):
            model, seconds = timed(DependencyExtractor(random_state=seed, **case.hints).fit, table)
            faults += known_laws.faults(case, table, model.dependencies_)
            counts.append(len(model.dependencies_))
            times.append(seconds)
        found = "-".join(map(str, sorted({min(counts), max(counts)})))
        yield [name, found, "; ".join(faults) or "none", f"{np.median(times):.1f}"], not faults


def formula_rows(formulas: Any, cases: Sequence[Any], by_kind: bool = True) -> Iterator[Row]:
    """The mark for scraps is in proportion to the number of tables."""
    known, recovered = Counter[str](), Counter[str]()
    scraps = 0
    for case in cases:
        found = DependencyExtractor(random_state=0).fit(case.table).dependencies_
        verdict = formulas.judge(case, found)
        known.update(formula.kind for formula in case.formulas)
        recovered.update(formula.kind for formula in verdict.recovered)
        scraps += verdict.scraps
    for kind, count in known.most_common() if by_kind else ():
        yield [kind, f"{recovered[kind]} of {count}"], count < 10 or recovered[kind] >= 0.9 * count
    share = recovered.total() / known.total()
    yield ["all", f"{recovered.total()} of {known.total()}"], share >= 0.95
    yield ["scraps", str(scraps)], scraps <= SCRAPS_PER_TABLE * len(cases)


def ledger_rows(formulas: Any, ledgers: Any, seeds: int = LEDGER_SEEDS) -> Iterator[Row]:
    short = [family for family in ledgers.FAMILIES if family not in MANY_CATEGORIES]
    settings = {
        "1,500 rows": (ledgers.FAMILIES, 1500, False),
        "60 rows": (short, 60, False),
        "2% of the rows mistyped": (ledgers.FAMILIES, 1500, True),
    }
    for name, (families, rows, is_spoilt) in settings.items():
        verdicts = []
        for family, seed in product(families, range(seeds)):
            case = ledgers.make(family, seed, rows)
            case = replace(case, table=ledgers.spoil(case, seed)[0]) if is_spoilt else case
            found = DependencyExtractor(random_state=seed).fit(case.table).dependencies_
            verdicts.append(formulas.judge(case, found))
        recovered = sum(len(verdict.recovered) for verdict in verdicts)
        count = recovered + sum(len(verdict.missed) for verdict in verdicts)
        spare = sum(verdict.spare for verdict in verdicts)
        cells = [name, f"{recovered} of {count}", f"{spare} in {len(verdicts)} tables"]
        yield cells, recovered >= 0.97 * count and spare <= len(verdicts) / 10


def kplans_rows(planted: Any, seeds: int = SEEDS) -> Iterator[Row]:
    for family in KPLANS_FAMILIES:
        shares, times = [], []
        for seed in range(seeds):
            problem = planted.make(family, seed)
            model, seconds = timed(KPlans(len(problem.coef), random_state=seed).fit, problem.table)
            inliers = problem.labels >= 0
            shares.append(1 - planted.error(problem.labels[inliers], model.labels_[inliers]))
            times.append(seconds)
        cells = [family, f"{np.mean(shares):.1%}", f"{min(shares):.1%}", f"{np.median(times):.2f}"]
        yield cells, np.mean(shares) >= 0.95


def report(header: str, rows: Iterator[Row]) -> bool:
    print(f"\n| {header} | Mark |\n|{'---|' * (header.count('|') + 2)}")
    met = True
    for cells, passed in rows:
        print(f"| {' | '.join(cells)} | {'met' if passed else '**missed**'} |", flush=True)
        met &= bool(passed)
    return met


def judges(*names: str) -> list[Any]:
    """Those modules from the folder named on the command line. Exits if they are not there."""
    folder = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[2] / "shared")
    if not (folder / "planted.py").exists():
        print(f"Skipped: there is no planted.py in {folder}.")
        sys.exit(0)
    sys.path.insert(0, str(folder))
    return [importlib.import_module(name) for name in names]


def main() -> int:
    planted, known_laws, formulas, ledgers = judges("planted", "known_laws", "formulas", "ledgers")
    nulls = [family for family in planted.FAMILIES if family.startswith("null")]
    usual = [family for family in planted.FAMILIES if family not in nulls]
    warm_up()
    columns = "Points over the oracle | Right count and terms | Seconds"
    met = [
        report(FORMULAS, formula_rows(formulas, list(formulas.real_cases()))),
        report(LEDGERS, ledger_rows(formulas, ledgers)),
        report("Real table | Dependencies | Faults | Seconds", real_rows(known_laws)),
        report(
            f"Planted | {columns} | Mixture sweep over ours", planted_rows(planted, usual, 1, 0.9)
        ),
        report(f"Hard | {columns}", planted_rows(planted, list(planted.HARD), 2, 0.8)),
        report("Independent columns | Runs with a dependency", null_rows(planted, nulls)),
        report("K-plans | Inliers on their plane | Worst seed | Seconds", kplans_rows(planted)),
    ]
    return 0 if all(met) else MISSED_A_MARK


if __name__ == "__main__":
    sys.exit(main())
