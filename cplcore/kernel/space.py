"""The shared kernel layer: scale, reduce, and settle the kernel that compares the results."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.kernel import settings
from cplcore.kernel.check import refuse_saturated
from cplcore.kernel.encoding import Encoding
from cplcore.kernel.functions import Kernel
from cplcore.kernel.graph import GraphEmbedding
from cplcore.kernel.reduction import Reduction
from cplcore.kernel.rows import rows_in_budget, sample, spaced
from cplcore.kernel.scaling import Scaling
from cplcore.kernel.starts import SpectralStart
from cplcore.progress import Progress

PROBE_ROWS = 256
"""Rows from which default parameters are taken: their 32,000 pairs settle any quantile."""

ROUGH_ROWS = 2048
"""Rows of the first clustering, which has only to show which columns part the clusters."""

ROUGH_STARTS = 3


@dataclass(frozen=True)
class Recipe:
    """How to build a `Space`. The estimators' parameters of the same names end up here."""

    kernel: str = "graph"
    gamma: Any = "auto"
    degree: int = 3
    coef0: Any = "auto"
    n_neighbors: Any = "auto"
    scale: str = "auto"
    reduction: str | None = None
    n_components: Any = "auto"
    memory_mb: float = settings.MEMORY_MB

    def __post_init__(self) -> None:
        settings.check_choice("kernel", self.kernel, settings.KERNELS)
        settings.check_choice("scale", self.scale, settings.SCALES)
        settings.check_choice("reduction", self.reduction, settings.REDUCTIONS)
        settings.check_count("degree", self.degree)
        settings.check_number("memory_mb", self.memory_mb, above=0)
        if not settings.is_auto(self.n_neighbors):
            settings.check_count("n_neighbors", self.n_neighbors)


@dataclass(frozen=True)
class Space:
    """Turns a table's rows into *points*, which `kernel` compares."""

    scaling: Scaling
    reduction: Reduction | None
    graph: GraphEmbedding | None
    kernel: Kernel
    """The linear one where there is a graph, whose coordinates are the kernel's space itself."""
    probe: Floats
    """A small sample of the points, all different."""

    @classmethod
    def fit(
        cls,
        X: Floats,
        weights: Floats,
        encoding: Encoding,
        recipe: Recipe,
        n_clusters: int,
        rng: np.random.RandomState,
        progress: Progress,
    ) -> tuple["Space", Floats]:
        """The space, and the points of `X`. A graph needs the rows of `X` to be distinct."""
        keep_origin = recipe.scale == "none" and recipe.kernel in ("poly", "sigmoid")
        scaling = Scaling.fit(X, weights, recipe.scale, encoding.indicators, keep_origin)
        by_ranges = recipe.scale == "auto" and scaling.method == "range"
        if by_ranges and recipe.kernel == "graph" and not recipe.reduction:
            scaling = _stretched(
                scaling, X, weights, encoding.sources, n_clusters, progress.part(0, 0)
            )
        points = scaling.transform(X)
        probe = np.unique(spaced(weights, PROBE_ROWS))

        reduction = graph = None
        if recipe.reduction:
            rbf = Kernel.for_rows(points[probe], "rbf", "auto", 1, "auto")
            inner = rbf if recipe.reduction == "kernel_pca" else None
            reduction = Reduction.fit(points, weights, recipe.n_components, inner)
            points = reduction.transform(points, progress.part(0, 0.3))
        if recipe.kernel == "graph":
            rest = progress.part(0.3 if reduction else 0, 1)
            graph, points = _embedded(points, weights, recipe, n_clusters, rng, rest)

        name = "linear" if graph else recipe.kernel
        some = np.unique(points[probe], axis=0)
        kernel = Kernel.for_rows(some, name, recipe.gamma, recipe.degree, recipe.coef0)
        refuse_saturated(kernel, some)
        if name == "poly":  # the largest value of all is that of the longest row
            refuse_saturated(kernel, points[[np.linalg.norm(points, axis=1).argmax()]])
        return cls(scaling, reduction, graph, kernel, some), points

    def transform(self, X: Floats, progress: Progress) -> Floats:
        """The points of new rows."""
        points = self.scaling.transform(X)
        for step in (self.reduction, self.graph):
            if step is not None:
                points = step.transform(points, progress)
        return points


def _stretched(
    scaling: Scaling, X: Floats, weights: Floats, sources: Ints, n_clusters: int, progress: Progress
) -> Scaling:
    rng = np.random.RandomState(0)  # every seed works in the same space, as with any other scaling
    rows, mass = sample(weights, ROUGH_ROWS, rng)
    if not 1 < n_clusters < len(rows) / 2:
        return scaling
    points, start = scaling.transform(X[rows]), SpectralStart(n_clusters, rng, progress)
    runs = (start.run(points, mass) for _ in range(ROUGH_STARTS))
    return scaling.stretched(points, mass, min(runs, key=lambda run: run.objective).labels, sources)


def _embedded(
    points: Floats,
    weights: Floats,
    recipe: Recipe,
    n_clusters: int,
    rng: np.random.RandomState,
    progress: Progress,
) -> tuple[GraphEmbedding, Floats]:
    nodes, mass = sample(weights, max(rows_in_budget(recipe.memory_mb), 2 * n_clusters), rng)
    neighbours = None if settings.is_auto(recipe.n_neighbors) else recipe.n_neighbors
    share = max(len(nodes) / len(points), 0.3)
    graph = GraphEmbedding.fit(
        points[nodes], mass, n_clusters, neighbours, rng, progress.part(0, share)
    )
    if len(nodes) == len(points):
        return graph, graph.coordinates
    return graph, graph.transform(points, progress.part(share, 1))
