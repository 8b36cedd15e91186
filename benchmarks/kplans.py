"""Set K-plans beside R's flexmix, at the same K and restarts, and print a Markdown table.

Run `python -m benchmarks.kplans [FOLDER]`, with the folder that `benchmarks.accuracy` takes.
flexmix needs a response, and is told the column that weighs most in all of the true equations.
Times are CPU seconds, summed over threads. Errors count the rows that belong to a plane.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.__main__ import MISSED_A_MARK
from benchmarks.accuracy import KPLANS_FAMILIES, Row, judges, report
from cplcore import KPlans
from cplcore.arrays import Ints
from cplcore.linear import warm_up

SEEDS, RESTARTS, MARK = 2, 10, 10
# Rows where two planes cross go either way by luck, so errors this close are the same.
SAME_ERROR = 0.002


def ours(problem: Any, seed: int) -> tuple[Ints, float]:
    start = time.process_time()
    model = KPlans(len(problem.coef), n_init=RESTARTS, random_state=seed).fit(problem.table)
    return model.labels_, time.process_time() - start


def flexmix(problem: Any) -> tuple[Ints, float]:
    values = problem.table.to_numpy()
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    weights = np.abs(problem.coef) * problem.table.std().to_numpy()
    response = np.log(weights / weights.max(axis=1, keepdims=True) + 1e-3).sum(axis=0).argmax()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table"
        np.roll(values.T, -response, axis=0).tofile(path)
        sizes = map(str, (*values.shape, len(problem.coef), RESTARTS))
        command = ["Rscript", str(Path(__file__).with_suffix(".R")), str(path), *sizes]
        single = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        seconds, *labels = subprocess.check_output(command, env=single).split()
    return np.array([int(label) for label in labels]), float(seconds)


def rows(planted: Any) -> Iterator[Row]:
    for family in KPLANS_FAMILIES:
        results = []
        for seed in range(SEEDS):
            problem = planted.make(family, seed)
            inliers = problem.labels >= 0
            results.append(
                [
                    (planted.error(problem.labels[inliers], labels[inliers]), seconds)
                    for labels, seconds in (ours(problem, seed), flexmix(problem))
                ]
            )
        (error, seconds), (their_error, theirs) = np.mean(results, axis=0)
        cells = [f"{error:.1%}", f"{their_error:.1%}", f"{seconds:.2f}", f"{theirs:.2f}"]
        met = theirs >= MARK * seconds and error <= their_error + SAME_ERROR
        yield [family, *cells, f"{theirs / seconds:.0f}x"], met


def main() -> int:
    [planted] = judges("planted")
    if shutil.which("Rscript") is None:
        print("Skipped: this needs R, with flexmix.")
        return 0
    warm_up()
    header = "Planted | Our error | flexmix's | Our seconds | flexmix's | Ratio"
    return 0 if report(header, rows(planted)) else MISSED_A_MARK


if __name__ == "__main__":
    sys.exit(main())
