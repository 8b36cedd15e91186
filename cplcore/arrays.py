"""Array types, and the conventions on prices and labels that every estimator shares."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cplcore.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def checked_weights(weights: ArrayLike | None, count: int, name: str = "sample_weight") -> Floats:
    """`count` finite, non-negative weights (prices or feature costs); ones if none are given."""
    if weights is None:
        return np.ones(count)
    values = np.asarray(weights, dtype=np.float64)
    if values.ndim == 0:
        values = np.full(count, values)
    if values.shape != (count,):
        raise InputError(f"{name} needs {count} values, but has shape {values.shape}.")
    if not (np.isfinite(values).all() and (values >= 0).all()):
        raise InputError(f"{name} must be finite and not negative.")
    return values


def checked_prices(sample_weight: ArrayLike | None, rows: int) -> Floats:
    """An estimator's `sample_weight`, of which some must count."""
    prices = checked_weights(sample_weight, rows)
    if not prices.any():
        raise InputError("Every row's price (sample weight) is zero, so there is nothing to fit.")
    return prices


def prices_given(y: ArrayLike | None, sample_weight: ArrayLike | None) -> ArrayLike | None:
    """The prices in a call of `fit`, whose second argument may be them.

    scikit-learn's pipelines put class labels there: text, or integers that number the classes.
    """
    if sample_weight is not None or y is None:
        return sample_weight
    values = np.asarray(y)
    if values.dtype.kind in "iu":
        return None if np.array_equal(kinds := np.unique(values), np.arange(len(kinds))) else y
    return y if values.dtype.kind in "fb" else None


def largest_first(labels: Ints, groups: int) -> tuple[Ints, Ints]:
    """Renumber groups so that 0 is the largest; -1 stays. Also gives each one's old number."""
    order = np.argsort(-np.bincount(labels[labels >= 0], minlength=groups), kind="stable")
    return np.append(np.argsort(order), -1)[labels], order
