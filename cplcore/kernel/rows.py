"""Choosing rows: the distinct ones, weighted samples, and blocks of bounded size."""

from collections.abc import Iterator
from math import isqrt

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints

BLOCK_ENTRIES = 2**18
"""Kernel entries computed at a time: few enough to stay in the processor's cache."""


def distinct(X: Floats, weights: Floats) -> tuple[Floats, Floats, Ints]:
    """The distinct rows, the weight of each, and which of them each row of `X` is.

    They come in the order of their hashes, so nothing after this depends on the table's order.
    """
    # Adding zero turns -0.0 into 0.0, which would hash apart.
    hashes = pd.util.hash_pandas_object(pd.DataFrame(X + 0.0, copy=False), index=False)
    _, first, inverse = np.unique(hashes.to_numpy(), return_index=True, return_inverse=True)
    return X[first], np.bincount(inverse, weights).astype(np.float64), inverse


def spaced(weights: Floats, size: int, offset: float = 0.5) -> Ints:
    """`size` rows at even steps of cumulated weight. A heavy row comes more than once."""
    total = np.cumsum(weights)
    return np.searchsorted(total, (np.arange(size) + offset) * (total[-1] / size))


def sample(weights: Floats, size: int, rng: np.random.RandomState) -> tuple[Ints, Floats]:
    """`size` different rows, or all if there are no more, with weights that stand for the table.

    This is priority sampling (Duffield, Lund and Thorup): heavy rows are always in, and every
    weighted sum over the sample is an unbiased estimate of that over the table.
    """
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    priority = weights / (1 - rng.random_sample(len(weights)))
    order = np.argpartition(-priority, size)
    rows = np.sort(order[:size])
    return rows, np.maximum(weights[rows], priority[order[size]])


def blocks(count: int, width: int) -> Iterator[slice]:
    """Stretches of `count` rows, each of which makes one block when set against `width` others."""
    step = max(BLOCK_ENTRIES // max(width, 1), 16)  # fewer rows than that starve the BLAS
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def rows_in_budget(memory_mb: float) -> int:
    """The most rows whose m x m kernel matrix, in single precision, fits in `memory_mb`."""
    return isqrt(int(memory_mb * 2**20) // 4)
