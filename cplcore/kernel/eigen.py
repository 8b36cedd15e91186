"""The smallest eigenpairs of a graph's normalised Laplacian.

This is subspace iteration with a Chebyshev filter (Zhou and Saad). Unlike Lanczos (ARPACK) it
finds every copy of a repeated eigenvalue, which each piece of a graph adds; unlike shift-invert it
factorises nothing, which takes minutes when the rows have many dimensions.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from cplcore.arrays import Floats
from cplcore.progress import Progress

DENSE_NODES = 400
"""Up to here LAPACK's dense solver is faster."""

SPARE_VECTORS = 2
"""Vectors beyond those wanted. Convergence goes by the gap up to the last of them."""

TOLERANCE = 0.1
"""Converged when a round lowers no eigenvalue of the lower half by this share of the middle one.

The error left is a small part of that last fall. The upper half need only be rough: it is damped.
"""

FIRST_EDGE = 0.1
"""A first guess at where the wanted end of the spectrum stops. Each round corrects it."""

GAIN = 4.0
"""A round amplifies the wanted end of the spectrum by about e^GAIN over the rest."""

MOST_STEPS = 300
"""Products in one round, after which it pays to correct the edge."""

MOST_ROUNDS = 60
"""Enough for a single chain of 16,000 rows, the slowest graph of that size."""

SINGLE_PRECISION_FLOOR = 1e-3
"""Eigenvalues below this are too close to 0 for single precision to separate."""


def smallest_eigenpairs(
    links: sparse.csr_array, count: int, rng: np.random.RandomState, progress: Progress
) -> tuple[Floats, Floats]:
    """Ascending eigenvalues of I - D^(-1/2) W D^(-1/2), and its (nodes, count) eigenvectors."""
    nodes = links.shape[0]
    count = min(count, nodes)
    scale = sparse.diags_array(links.sum(axis=1) ** -0.5)
    laplacian = (sparse.eye_array(nodes) - scale @ links @ scale).tocsr()
    if nodes <= max(DENSE_NODES, 3 * count):
        return linalg.eigh(laplacian.toarray(), subset_by_index=(0, count - 1))

    order = reverse_cuthill_mckee(laplacian, symmetric_mode=True)  # neighbours share the cache
    laplacian = laplacian[order][:, order].sorted_indices()  # or every round would sort them
    vectors = rng.standard_normal((nodes, count + SPARE_VECTORS))
    values = np.full(vectors.shape[1], np.inf)
    edge = FIRST_EDGE
    for done in range(MOST_ROUNDS):
        report = progress.part(done / (done + 3), (done + 1) / (done + 4))
        vectors = _filtered(laplacian, vectors, edge, report)
        previous = values
        values, vectors = _ritz_pairs(laplacian, vectors)
        edge = float(np.clip(values[-1], 1e-9, 1.5))
        if (previous - values)[: count // 2 + 1].max() <= TOLERANCE * values[count // 2] + 1e-12:
            break
    return values[:count], vectors[np.argsort(order), :count]


def _filtered(
    laplacian: sparse.csr_array, vectors: Floats, edge: float, progress: Progress
) -> Floats:
    """Apply the Chebyshev polynomial that stays within ±1 on [edge, 2] and soars below `edge`."""
    precision = np.float32 if edge > SINGLE_PRECISION_FLOOR else np.float64
    middle, radius = (2 + edge) / 2, (2 - edge) / 2
    step = (middle * sparse.eye_array(len(vectors)) - laplacian) * (2 / radius)
    step = step.tocsr().astype(precision)
    before = np.ascontiguousarray(vectors, dtype=precision)
    current = step @ before / 2
    degree = max(1, min(int(GAIN / np.arccosh(middle / radius)), MOST_STEPS))
    for done in range(degree):
        progress(done / degree, "Finding the graph's weakest links")
        following = step @ current
        following -= before
        before, current = current, following
    return current.astype(np.float64)


def _ritz_pairs(laplacian: sparse.csr_array, vectors: Floats) -> tuple[Floats, Floats]:
    """The best approximations to eigenpairs within the span of `vectors`."""
    values, mix = linalg.eigh(vectors.T @ (laplacian @ vectors), vectors.T @ vectors)
    return values, vectors @ mix
