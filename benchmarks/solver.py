"""Time `minimize_cpl` beside R's quantreg and scikit-learn, and print a Markdown table.

Run `python -m benchmarks.solver`. Times are the best of several runs, in CPU seconds on one thread.
"""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import QuantileRegressor
from threadpoolctl import threadpool_limits

from cplcore.arrays import Floats
from cplcore.solver import minimize_cpl

SIZES = [(2_000, 10), (20_000, 10), (200_000, 10), (1_000_000, 10), (2_000, 50), (20_000, 50)]
KINDS = ["noisy", "tenth exact", "half exact", "exact", "surcharges"]
# Beyond these sizes the simplex peers take too long to include.
SIMPLEX_CELLS = 200_000
SKLEARN_CELLS = 20_000
R_SECONDS = 40  # for one table, in case a method hangs where R's own time limit cannot stop it
TIMED_SECONDS = 0.3
# Interior-point methods stop at about this gap, relative to the objective at w = 0.
AGREEMENT = 1e-7


class Timing(NamedTuple):
    method: str
    seconds: float
    value: float


def table(kind: str, m: int, n: int) -> tuple[Floats, Floats]:
    """Cent-rounded columns and a constant, with none, some or all of the rows on the plane.

    "surcharges" are skewed amounts on three exact parallel planes, of which one holds just half.
    """
    rng = np.random.default_rng(0)
    if kind == "surcharges":
        X = np.column_stack([np.ones(m), rng.lognormal(2, 1, (m, n - 1)).round(2)])
        fees = rng.choice([3.3, 3.8, 0.8], m, p=[0.5, 0.4, 0.1])
        return X, (X @ rng.integers(0, 2, n) + fees).round(2)
    X = rng.normal(0, 10, (m, n)).round(2)
    X[:, 0] = 1
    off_plane = (
        rng.random(m) < {"noisy": 1, "tenth exact": 0.9, "half exact": 0.5, "exact": 0}[kind]
    )
    return X, X @ rng.integers(1, 4, n) + off_plane * rng.standard_t(3, m)


def timed(method: str, fit: Callable[[], Floats], X: Floats, y: Floats) -> Timing:
    times: list[float] = []
    while sum(times) < TIMED_SECONDS:
        start = time.process_time()
        w = fit()
        times.append(time.process_time() - start)
    return Timing(method, min(times), float(np.abs(y - X @ w).sum()))


def quantreg(X: Floats, y: Floats, methods: list[str]) -> list[Timing]:
    """The methods of quantreg that give an answer in time; none if R is missing."""
    if shutil.which("Rscript") is None:
        return []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table"
        np.vstack([X.T, y]).tofile(path)
        script = Path(__file__).with_suffix(".R")
        command = ["Rscript", str(script), str(path), *map(str, X.shape), *methods]
        single = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        try:
            output = subprocess.run(
                command, capture_output=True, env=single, timeout=R_SECONDS
            ).stdout
        except subprocess.TimeoutExpired as late:
            output = late.stdout or b""
    lines = [line.split() for line in output.decode().splitlines() if line.startswith("result")]
    return [Timing(method, float(seconds), float(value)) for _, method, seconds, value in lines]


def compare(kind: str, m: int, n: int) -> list[str]:
    """One line of the table. A peer counts only if it reaches the minimum."""
    X, y = table(kind, m, n)
    ours = timed("ours", lambda: minimize_cpl(X, delta=y).w, X, y)
    sklearn = []
    if X.size <= SKLEARN_CELLS:
        model = QuantileRegressor(alpha=0, fit_intercept=False)
        sklearn.append(timed("highs", lambda: model.fit(X, y).coef_, X, y))
    slack = AGREEMENT * np.abs(y).sum()
    methods = ["fn", "pfn", "br"] if X.size <= SIMPLEX_CELLS else ["fn", "pfn"]
    answers = quantreg(X, y, methods)
    silent = sorted(set(methods) - {answer.method for answer in answers})
    cells = [f"{m:,} x {n}", kind, f"{ours.seconds * 1e3:.2f}"]
    verdicts = [f"{method} gave no answer" for method in silent]
    for peers in (answers, sklearn):
        agreeing = [peer for peer in peers if abs(peer.value - ours.value) <= slack]
        verdicts += [
            f"{p.method} differs by {p.value - ours.value:+.2g}" for p in peers if p not in agreeing
        ]
        if not agreeing:
            cells += ["-", "-"]
            continue
        best = min(agreeing, key=lambda peer: peer.seconds)
        cells += [
            f"{best.seconds * 1e3:.1f} ({best.method})",
            f"{best.seconds / ours.seconds:.1f}x",
        ]
    return [*cells, "; ".join(verdicts) or "agree"]


def main() -> None:
    print(
        "| Size | Data | Ours, ms | quantreg, ms | Ratio | scikit-learn, ms | Ratio | Objectives |"
    )
    print("|---|---|--:|--:|--:|--:|--:|---|")
    X, y = table("noisy", *SIZES[1])
    minimize_cpl(X, delta=y)  # compiles
    with threadpool_limits(1):
        for m, n in SIZES:
            for kind in KINDS:
                print("|", " | ".join(compare(kind, m, n)), "|", flush=True)


if __name__ == "__main__":
    main()
