"""Spectral clustering."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cplcore.arrays import Ints
from cplcore.kernel.kmeans import CentreClusterer
from cplcore.kernel.lloyd import MAX_ITER
from cplcore.kernel.partition import Start
from cplcore.kernel.settings import MEMORY_MB
from cplcore.progress import Progress


class Spectral(CentreClusterer):
    """The normalised cut of a locally scaled neighbour graph, relaxed and rounded by k-means.

    It is kernel k-means under the graph kernel, and takes `KernelKMeans`'s parameters.
    """

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        n_neighbors: int | str = "auto",
        n_init: int = 10,
        max_iter: int = MAX_ITER,
        scale: str = "auto",
        reduction: str | None = None,
        n_components: float | str = "auto",
        memory_mb: float = MEMORY_MB,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.n_init = n_init
        self.max_iter = max_iter
        self.scale = scale
        self.reduction = reduction
        self.n_components = n_components
        self.memory_mb = memory_mb
        self.random_state = random_state

    def _starts(
        self, inverse: Ints, rng: np.random.RandomState, progress: Progress
    ) -> Sequence[Start]:
        return [self._seeded(rng, progress)] * self.n_init
