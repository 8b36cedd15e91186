"""Is a function a kernel on these rows, and does it still tell them apart?"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cplcore.arrays import Floats
from cplcore.errors import InputError
from cplcore.kernel.functions import Kernel, Reals
from cplcore.kernel.rows import spaced

CHECKED_ROWS = 400
"""The check is cubic in its rows, and its shares have settled by this many."""

ROUNDING = 1e-9
"""Differences below this share of the largest kernel value are rounding."""

TANH_LIMIT = 0.99
"""Past this, tanh has lost 98% of its slope."""

HOPELESS = 0.8
"""A kernel saturated on more than this share is refused: its clusters would be arbitrary."""

WORRYING = 0.5
"""Past this share, saturation decides more than the data do."""


@dataclass(frozen=True)
class KernelCheck:
    """What `check_kernel` found. All four figures are 0 for a true kernel with room to work."""

    rows: int
    asymmetry: float
    """The largest |k(x, z) - k(z, x)|, over the largest |k| (eq. 4)."""
    cauchy_schwarz: float
    """The share of pairs with k(x, z)² > k(x, x) k(z, z) (eq. 5)."""
    negative_eigenvalues: float
    """The negative eigenvalues' share of the whole spectrum, by size."""
    saturation: float
    """The share of values at the function's limit; for the RBF, of rows like no other."""

    @property
    def is_kernel(self) -> bool:
        """Whether the values are inner products in some space (Mercer's condition)."""
        return not (self.asymmetry or self.cauchy_schwarz or self.negative_eigenvalues)

    def findings(self) -> list[tuple[str, bool, str]]:
        """For each test: its name, whether it passed, and what was seen, in plain words."""
        return [
            (
                "Symmetry",
                not self.asymmetry,
                f"Swapping two rows changes their similarity by up to {self.asymmetry:.1%}.",
            ),
            (
                "Cauchy-Schwarz",
                not self.cauchy_schwarz,
                f"{self.cauchy_schwarz:.1%} of pairs are more alike than two rows can be.",
            ),
            (
                "Eigenvalues",
                not self.negative_eigenvalues,
                f"{self.negative_eigenvalues:.1%} of the spectrum is negative; "
                "any at all means that distances are not true distances.",
            ),
            (
                "Saturation",
                self.saturation <= WORRYING,
                f"{self.saturation:.1%} of similarities are stuck at a limit, and say nothing.",
            ),
        ]


def check_kernel(kernel: Callable[[Reals, Reals], Reals], X: ArrayLike) -> KernelCheck:
    """Test `kernel`, any function from two sets of rows to a matrix, on a sample of `X`."""
    rows = np.asarray(X, dtype=np.float64)
    rows = np.unique(rows[spaced(np.ones(len(rows)), CHECKED_ROWS)], axis=0)
    matrix = _finite_matrix(kernel, rows)
    unit = matrix / (np.abs(matrix).max() or 1.0)
    own = unit.diagonal()
    asymmetry = float(np.abs(unit - unit.T).max())
    spectrum = np.linalg.eigvalsh((unit + unit.T) / 2)
    negative = -spectrum[spectrum < -ROUNDING * len(rows)]
    return KernelCheck(
        rows=len(rows),
        asymmetry=asymmetry if asymmetry > ROUNDING else 0.0,
        cauchy_schwarz=float(np.mean(unit**2 > np.outer(own, own) + ROUNDING)),
        negative_eigenvalues=float(negative.sum() / (np.abs(spectrum).sum() or 1.0)),
        saturation=_saturation(kernel.name if isinstance(kernel, Kernel) else "", matrix),
    )


def refuse_saturated(kernel: Kernel, rows: Floats) -> None:
    """Raise InputError, with the cause, if `kernel` cannot tell these distinct `rows` apart."""
    matrix = _finite_matrix(kernel, rows)
    if kernel.name == "linear" or (share := _saturation(kernel.name, matrix)) <= HOPELESS:
        return
    if kernel.name == "sigmoid" and np.abs(matrix).max() > TANH_LIMIT:
        cause = f"{share:.0%} of its values are stuck at 1 or -1. Lower gamma or coef0"
    elif _is_flat(matrix):
        cause = "it gives every pair of rows the same value. Raise gamma"
    else:
        cause = f"{share:.0%} of the rows resemble no other row. Lower gamma"
    raise InputError(
        f"The kernel {kernel} is saturated on this table: {cause}, "
        "or leave gamma and the scaling automatic."
    )


def _finite_matrix(kernel: Callable[[Reals, Reals], Reals], rows: Floats) -> Reals:
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = np.asarray(kernel(rows, rows))
    if not np.isfinite(matrix).all():
        raise InputError(
            "The kernel's values are too large to compute. "
            "Lower gamma or the degree, or scale the columns."
        )
    return matrix


def _is_flat(matrix: Reals) -> bool:
    return bool(np.ptp(matrix) <= ROUNDING * np.abs(matrix).max())


def _saturation(name: str, matrix: Reals) -> float:
    if len(matrix) < 2:
        return 0.0
    if _is_flat(matrix):
        return 1.0
    if name == "sigmoid":
        return float(np.mean(np.abs(matrix) > TANH_LIMIT))
    if name == "rbf":
        others = matrix - np.diag(matrix.diagonal())
        return float(np.mean(others.max(axis=1) < ROUNDING))
    return 0.0
