"""The kernel functions, and their default parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from cplcore.arrays import Floats
from cplcore.kernel.settings import check_number, is_auto

Reals = NDArray[np.floating[Any]]

SINGLE_PRECISION_REACH = 100.0
"""Up to this gamma·‖x‖², single precision gives kernel values to about 1e-5."""


@dataclass(frozen=True)
class Kernel:
    """k(x, y), with scikit-learn's names and parameters.

    "linear" is x·y, "poly" (gamma x·y + coef0)^degree, "sigmoid" tanh(gamma x·y + coef0) and
    "rbf" exp(-gamma ‖x - y‖²).
    """

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @classmethod
    def for_rows(cls, rows: Floats, name: str, gamma: Any, degree: int, coef0: Any) -> "Kernel":
        """The kernel with its "auto" parameters taken from a small sample of centred `rows`."""
        if is_auto(gamma):
            gamma = 1.0 if name == "linear" else _default_gamma(rows, name, degree)
        if is_auto(coef0):
            coef0 = float(name == "poly")  # without it a polynomial has no terms of lower degree
        check_number("gamma", gamma, above=0)
        check_number("coef0", coef0)
        return cls(name, float(gamma), int(degree), float(coef0))

    def __call__(self, A: Reals, B: Reals) -> Reals:
        """The (len(A), len(B)) matrix of k(a, b), in the precision of the rows."""
        return self.finish(self.left(A) @ self.right(B).T)

    def left(self, A: Reals) -> Reals:
        """`A` with extra columns, such that `left(A) @ right(B).T` is the function's argument."""
        if self.name == "linear":
            return A
        return _left(A) if self.name == "rbf" else np.column_stack([A, np.ones(len(A), A.dtype)])

    def right(self, B: Reals) -> Reals:
        if self.name == "linear":
            return B
        if self.name == "rbf":
            return -self.gamma * _right(B)
        return np.column_stack([self.gamma * B, np.full(len(B), self.coef0, B.dtype)])

    def finish(self, argument: Reals) -> Reals:
        """Apply exp, tanh or the power. `argument` may be overwritten."""
        if self.name == "linear":
            return argument
        if self.name == "sigmoid":
            return np.tanh(argument, out=argument)
        if self.name == "rbf":
            if argument.dtype == np.float64:  # far-out rows can round to a negative distance
                np.minimum(argument, 0, out=argument)
            return np.exp(argument, out=argument)
        power = argument.copy()
        for bit in f"{self.degree:b}"[1:]:  # by squaring, since np.power is far slower
            power *= power
            if bit == "1":
                power *= argument
        return power

    def diagonal(self, A: Reals) -> Reals:
        """k(a, a) for each row."""
        if self.name == "rbf":
            return np.ones(len(A))
        return self.finish(np.einsum("ij,ij->i", self.left(A), self.right(A)))

    def distances(self, A: Reals, B: Reals) -> Reals:
        """Squared distances in the kernel's space: k(a, a) - 2 k(a, b) + k(b, b)."""
        if self.name == "linear":
            return squared_distances(A, B)
        result = self(A, B)
        result *= -2
        result += self.diagonal(A)[:, None]
        result += self.diagonal(B)
        return result

    def compact(self, A: Floats) -> Reals:
        """`A` in single precision, which is far faster, where that is accurate enough."""
        norms = _squared_norms(A)
        bounded = self.name in ("rbf", "sigmoid")
        safe = bounded and self.gamma * norms.max() < SINGLE_PRECISION_REACH
        in_range = 1e-20 < self.gamma < 1e20
        return A.astype(np.float32) if safe and in_range else A

    def __str__(self) -> str:
        inner = f"{self.gamma:.3g} x·y" + (f" {self.coef0:+.3g}" if self.coef0 else "")
        return {
            "linear": "x·y",
            "poly": f"({inner})^{self.degree}",
            "sigmoid": f"tanh({inner})",
            "rbf": f"exp(-{self.gamma:.3g} ‖x - y‖²)",
        }[self.name].replace(" +", " + ")


def squared_distances(A: Reals, B: Reals) -> Reals:
    """‖a - b‖² for all pairs, as one matrix product with two extra columns."""
    return _left(A) @ _right(B).T


def _left(A: Reals) -> Reals:
    return np.column_stack([A, _squared_norms(A), np.ones(len(A), A.dtype)])


def _right(B: Reals) -> Reals:
    return np.column_stack([-2 * B, np.ones(len(B), B.dtype), _squared_norms(B)])


def _squared_norms(A: Reals) -> Reals:
    return np.einsum("ij,ij->i", A, A)


def _default_gamma(rows: Floats, name: str, degree: int) -> float:
    pairs = pdist(rows, "sqeuclidean")
    pairs = pairs[pairs > 0]
    if not pairs.size:
        return 1.0
    # Half the typical squared distance is a row's typical ‖x‖², so gamma·x·y stays near ±1, where
    # exp and tanh still bend. Over the degree, it keeps a power near exp(±1) too.
    return float(2 / np.median(pairs) / (degree if name == "poly" else 1))
