"""Judging a clustering: against known classes, and by its own shape."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn import metrics

from cplcore.arrays import Floats, Ints
from cplcore.errors import InputError
from cplcore.kernel.functions import Kernel

MOST_CLASSES = 200
"""A column with more values than this is a measurement or an identifier, not a set of classes."""


@dataclass(frozen=True)
class Agreement:
    """How clusters line up with classes, on the rows that have both."""

    counts: pd.DataFrame
    """Rows, by cluster and class."""
    accuracy: float
    """The share of rows that agree when each cluster is paired with a class of its own."""
    purity: float
    """The share of rows in their cluster's commonest class."""
    nmi: float
    ari: float


def agreement(labels: Ints, classes: ArrayLike) -> Agreement:
    codes, names = pd.factorize(pd.Series(classes), sort=True)
    both = (labels >= 0) & (codes >= 0)
    if not both.any():
        raise InputError("No row has both a cluster and a value in the column to compare with.")
    if len(names) > MOST_CLASSES:
        raise InputError(
            f"The column to compare with has {len(names):,} different values. "
            f"Choose one that names at most {MOST_CLASSES} groups."
        )
    labels, codes = labels[both], codes[both]
    counts = metrics.cluster.contingency_matrix(labels, codes)
    return Agreement(
        counts=pd.DataFrame(counts, np.unique(labels), names[np.unique(codes)]),
        accuracy=float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(labels)),
        purity=float(counts.max(axis=1).sum() / len(labels)),
        nmi=float(metrics.normalized_mutual_info_score(codes, labels)),
        ari=float(metrics.adjusted_rand_score(codes, labels)),
    )


def held_out_accuracy(labels: Ints, classes: Ints, new_labels: Ints, new_classes: Ints) -> float:
    """Name each cluster after its commonest class, and score those names on new rows."""
    names = agreement(labels, classes).counts.idxmax(axis=1)
    return float(np.mean(names.reindex(new_labels).to_numpy() == new_classes))


def silhouette(kernel: Kernel, points: Floats, labels: Ints) -> float:
    """The mean silhouette in the kernel's space; NaN unless there are clusters to compare."""
    if not 1 < len(np.unique(labels)) < len(labels):
        return np.nan
    distances = np.sqrt(kernel.distances(points, points).clip(0))
    np.fill_diagonal(distances, 0)
    return float(metrics.silhouette_score(distances, labels, metric="precomputed"))
