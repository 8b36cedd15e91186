"""The choices that the kernel methods offer, and plain refusals of anything else."""

from collections.abc import Collection
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

from cplcore.errors import InputError

KERNELS = ("rbf", "poly", "sigmoid", "linear", "graph")
KERNEL_PARAMETERS = {
    "gamma": ("rbf", "poly", "sigmoid"),
    "degree": ("poly",),
    "coef0": ("poly", "sigmoid"),
    "n_neighbors": ("graph",),
}
"""The kernels that take each parameter."""

SCALES = ("auto", "range", "standard", "none")
REDUCTIONS = (None, "pca", "kernel_pca")

MEMORY_MB = 1024
"""The default budget. It holds the single-precision kernel matrix of 16,384 rows."""


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")


def check_number(name: str, value: Any, above: float = -inf) -> None:
    if not isinstance(value, Real) or not isfinite(value) or float(value) <= above:
        wanted = "a number" if above == -inf else f"a number above {above:g}"
        raise InputError(f"{name} must be {wanted}, not {value!r}.")


def is_auto(value: Any) -> bool:
    """Whether a setting is left to the data. scikit-learn's kernels say so with None."""
    return value is None or (isinstance(value, str) and value == "auto")
