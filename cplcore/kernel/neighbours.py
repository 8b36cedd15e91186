"""Nearest neighbours, in blocks so that a search can be cancelled."""

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from cplcore.arrays import Floats, Ints
from cplcore.progress import Progress

TREE_COLUMNS = 20
"""Up to here a k-d tree beats comparing all pairs, on tables whose columns are correlated."""

SLACK = 0.5
"""The tree skips branches that cannot beat a neighbour's distance by this share.

That saves much of the search, and only swaps an occasional far neighbour for one nearly as close.
"""

QUERY_ROWS = 4096
"""Rows looked up between two reports of progress."""


def nearest(
    points: Floats, queries: Floats, count: int, progress: Progress, slack: float = SLACK
) -> tuple[Floats, Ints]:
    """For each query, the distances to its `count` nearest points, and their positions."""
    if points.shape[1] <= TREE_COLUMNS:
        # A tree cuts along the axes, and prunes far more when those are the principal ones.
        _, axes = np.linalg.eigh(points.T @ points)
        tree = KDTree(points @ axes, leafsize=32, balanced_tree=False)
        # Queries that lie together visit the same leaves, which then stay in the cache.
        order = (tree if queries is points else KDTree(queries @ axes, balanced_tree=False)).indices

        def search(block: Floats) -> tuple[Floats, Ints]:
            return tree.query(block @ axes, range(1, count + 1), eps=slack, workers=-1)
    else:
        search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points).kneighbors
        order = np.arange(len(queries))

    distances = np.empty((len(queries), count))
    positions = np.empty((len(queries), count), dtype=np.int64)
    for start in range(0, len(queries), QUERY_ROWS):
        progress(start / len(queries), "Finding each row's neighbours")
        block = order[start : start + QUERY_ROWS]
        distances[block], positions[block] = search(queries[block])
    return distances, positions
