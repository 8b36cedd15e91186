"""Seeded samples of a labelled table, and the rows that are held out of learning."""

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask


def stratified(labels: Ints, limit: int) -> tuple[Ints, Floats]:
    """Sorted positions of about `limit` rows, and how many rows each stands for.

    Labels keep their shares, except that half the room is there to keep small ones whole.
    """
    if len(labels) <= limit:
        return np.arange(len(labels)), np.ones(len(labels))
    codes, names = pd.factorize(labels)
    sizes = np.bincount(codes)
    wanted = np.maximum(sizes * limit / len(labels), limit / (2 * len(names)))
    chances = np.minimum(wanted / sizes, 1.0)[codes]
    rows = np.flatnonzero(np.random.default_rng(0).random(len(labels)) < chances)
    return rows, 1 / chances[rows]


def fingerprints(table: pd.DataFrame) -> Floats:
    """A random-looking number for each row, which its copies share."""
    return pd.util.hash_pandas_object(table, index=False).to_numpy(dtype=np.float64)


def held_out(prints: Floats, labels: Ints, share: float) -> Mask:
    """About `share` of each label's rows. Copies of a row stay together, so none is seen twice."""
    ranks = pd.Series(prints).groupby(labels).rank(pct=True)
    return ranks.to_numpy() > 1 - share
