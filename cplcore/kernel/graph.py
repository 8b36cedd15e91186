"""The neighbour-graph kernel: rows are alike if a random walk easily gets from one to the other.

The kernel is the inner product of coordinates made from the eigenvectors that relax the
normalised cut (Shi and Malik). k-means on those coordinates is spectral clustering.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform
from sklearn.preprocessing import normalize

from cplcore.arrays import Floats, Ints, Mask
from cplcore.kernel.eigen import smallest_eigenpairs
from cplcore.kernel.functions import squared_distances
from cplcore.kernel.neighbours import nearest
from cplcore.kernel.rows import blocks
from cplcore.progress import Progress

NEIGHBOURS = 15
"""Enough to hold a noisy cluster together, and few enough not to leap the gap to the next."""

CURVE_NEIGHBOURS = 8
"""Along a curve, neighbours run out sooner, and the farthest would be on the next curve."""

LINE_NEIGHBOURS = 30
"""With one column there is no next curve, and with few neighbours chance would break the line."""

CURVE_DIMENSION = 1.8
"""Rows lie along curves if their local dimension is below this. Flat lumps come out near 2."""

BROKEN_LINK = 1e-4
"""A link this weak (three local widths long) is no link."""

WIDTH_RATIO = 0.25
"""A neighbour's width counts as at least this share of a row's own.

Otherwise a row that differs from a tight group in one category would lose all its links to it.
"""

CRUMB = 0.05
"""A piece lighter than this share of an average cluster is not worth a cluster of its own."""

WALK = 0.5
"""Eigenvector j is damped by exp(-WALK·λ_j / λ_K), as in a walk of WALK / λ_K steps.

Where a gap follows λ_K, that leaves the classical K vectors. Where none does, the K-th is no
better than the next few, and keeping them stops the result from hanging on their order.
"""

PLACING_NEIGHBOURS, PLACING_SLACK = 8, 2.0
"""A new row needs only a few nodes that are near, which take far less finding than the nearest."""

SAME_POINT = 1e-4
"""A row this share of the local width from a node is that node, but for rounding."""


@dataclass(frozen=True)
class GraphEmbedding:
    """Unit-length coordinates for the nodes of a neighbour graph, and for rows near them."""

    nodes: Floats
    widths: Floats
    """Each node's local scale: the distance to its middle neighbour."""
    coordinates: Floats
    n_neighbors: int
    pieces: int
    """How many unconnected parts the graph has."""

    @classmethod
    def fit(
        cls,
        nodes: Floats,
        weights: Floats,
        n_clusters: int,
        n_neighbors: int | None,
        rng: np.random.RandomState,
        progress: Progress,
    ) -> "GraphEmbedding":
        """Embed distinct `nodes`, at the scale that shows `n_clusters` groups."""
        if len(nodes) <= n_clusters:
            return cls(nodes, np.ones(len(nodes)), np.eye(len(nodes)), 1, len(nodes))
        report = progress.part(0, 0.45)
        links, widths, count = neighbour_links(nodes, weights, n_clusters, n_neighbors, report)
        pieces, piece = connected_components(links, directed=False)
        solid = _solid(piece, weights, n_clusters, count)
        if weights[solid].sum() < weights.sum() / 2 or solid.sum() < n_clusters:
            # Mostly crumbs, as repeated measurements make: each piece becomes one node.
            if pieces > n_clusters:
                rest = progress.part(0.45, 1)
                coarse = cls.fit(
                    *middles(nodes, weights, piece), n_clusters, n_neighbors, rng, rest
                )
                return cls(nodes, widths, coarse.coordinates[piece], count, pieces)
            solid[:] = True
        coordinates = _coordinates(
            nodes[solid], links[solid][:, solid], piece[solid], n_clusters, rng,
            progress.part(0.45, 0.95),
        )  # fmt: skip
        core = cls(nodes[solid], widths[solid], coordinates, count, pieces)
        if solid.all():
            return core
        everywhere = np.empty((len(nodes), coordinates.shape[1]))
        everywhere[solid] = coordinates
        everywhere[~solid] = core.transform(nodes[~solid], progress.part(0.95, 1))
        return cls(nodes, widths, everywhere, count, pieces)

    def transform(self, X: Floats, progress: Progress) -> Floats:
        """A node keeps its coordinates; any other row takes the mean of its neighbours'."""
        count = min(self.n_neighbors, PLACING_NEIGHBOURS, len(self.nodes))
        distances, near = nearest(self.nodes, X, count, progress, PLACING_SLACK)
        own = distances[:, [_middle(count)]]
        exponent = distances**2 / np.maximum(own * self.widths[near], np.finfo(float).tiny)
        pull = np.exp(exponent.min(axis=1, keepdims=True) - exponent)
        pull[distances[:, 0] <= SAME_POINT * self.widths[near[:, 0]]] = np.eye(1, count)
        return normalize(_sparse_rows(pull, near, len(self.nodes)) @ self.coordinates)


def neighbour_links(
    nodes: Floats, weights: Floats, n_clusters: int, n_neighbors: int | None, progress: Progress
) -> tuple[sparse.csr_array, Floats, int]:
    """The graph's links, each node's local width, and how many neighbours each was given."""
    # In a small table, a row's neighbours must not outnumber its cluster.
    on_line = nodes.shape[1] == 1
    most = LINE_NEIGHBOURS if on_line else NEIGHBOURS
    count = n_neighbors or int(np.clip(len(nodes) // (2 * n_clusters), 3, most))
    count = min(count, len(nodes) - 1)
    distances, near = nearest(nodes, nodes, count + 1, progress)  # the first is the node itself
    if (
        not (n_neighbors or on_line)
        and count > CURVE_NEIGHBOURS
        and _along_curves(distances[:, 1:])
    ):
        count = CURVE_NEIGHBOURS
    return *_links(distances[:, : count + 1], near[:, : count + 1], weights), count


def middles(nodes: Floats, weights: Floats, piece: Ints) -> tuple[Floats, Floats]:
    """The mean and the weight of each piece."""
    mass = np.bincount(piece, weights).astype(np.float64)
    sums = _sparse_rows(weights[:, None], piece[:, None], len(mass)).T @ nodes
    return sums / mass[:, None], mass


def damped(values: Floats, vectors: Floats, n_clusters: int) -> Floats:
    """The unit coordinates that show `n_clusters` groups, from the lowest eigenpairs."""
    kept = slice(2 * n_clusters + 2)
    damping = np.exp(-WALK * values[kept].clip(0) / max(values[n_clusters - 1], 1e-12))
    return normalize(vectors[:, kept] * damping)


def _middle(count: int) -> int:
    """Which neighbour sets the local scale: of 15, the 7th, as in Zelnik-Manor and Perona."""
    return max(count // 2 - 1, min(1, count - 1))


def _sparse_rows(values: Floats, columns: Ints, width: int) -> sparse.csr_array:
    starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    entries = (values.ravel(), columns.ravel().astype(np.int32), starts)
    return sparse.csr_array(entries, shape=(len(values), width))


def _along_curves(distances: Floats) -> bool:
    """By Levina and Bickel's estimate of dimension, from each node's ascending `distances`."""
    logs = np.log(distances[distances[:, 0] > 0])
    return bool(logs.size and CURVE_DIMENSION * np.mean(logs[:, -1:] - logs[:, :-1]) > 1)


def _links(distances: Floats, near: Ints, weights: Floats) -> tuple[sparse.csr_array, Floats]:
    """The symmetric link strengths W, and each node's local width σ.

    A link is exp(-d² / σᵢσⱼ) times the number of neighbours that its ends share, which weakens
    the chance links between clusters.
    """
    nodes, count = len(near), near.shape[1] - 1
    widths = distances[:, 1 + _middle(count)]
    widths = np.maximum(widths, 1e-9 * (np.median(widths) or distances.max() or 1.0))
    strength = np.exp(
        -(distances**2)
        / (widths[:, None] * np.maximum(widths[near], WIDTH_RATIO * widths[:, None]))
    )
    strength[(strength < BROKEN_LINK) | (near == np.arange(nodes)[:, None])] = 0
    members = _sparse_rows(np.ones(near.shape, np.float32), near, nodes)
    links = _sparse_rows(strength, near, nodes) * (members @ members.T)
    root = sparse.diags_array(np.sqrt(weights / weights.mean()))
    links = (root @ (links + links.T) @ root).tocsr()
    links.eliminate_zeros()
    return links, widths


def _solid(piece: Ints, weights: Floats, n_clusters: int, neighbours: int) -> Mask:
    """The nodes outside crumbs. Each piece costs an eigenvector, which crumbs would use up."""
    sizes, mass = np.bincount(piece), np.bincount(piece, weights)
    group = sizes > 1 + _middle(neighbours)  # anything smaller is a few stray rows
    if group.sum() == n_clusters:  # the graph itself agrees with K, however uneven the pieces
        return group[piece]
    return ((sizes > 1) & (mass >= CRUMB * mass.sum() / n_clusters))[piece]


def _coordinates(
    nodes: Floats,
    links: sparse.csr_array,
    piece: Ints,
    n_clusters: int,
    rng: np.random.RandomState,
    progress: Progress,
) -> Floats:
    names, piece = np.unique(piece, return_inverse=True)
    if len(names) >= n_clusters:
        return np.eye(n_clusters)[_joined(nodes, piece, n_clusters, progress)]
    links = links + sparse.diags_array((links.sum(axis=1) == 0) * 1.0)  # a lone node stays put
    values, vectors = smallest_eigenpairs(links, 2 * n_clusters + 2, rng, progress)
    return damped(values, vectors, n_clusters)


def _joined(nodes: Floats, piece: Ints, n_clusters: int, progress: Progress) -> Ints:
    """Every way to group whole pieces cuts no link, so join those with the narrowest gaps."""
    count = int(piece.max()) + 1
    if count == n_clusters:
        return piece
    order = np.argsort(piece, kind="stable")
    nodes, owner = nodes[order], piece[order]
    starts = np.searchsorted(owner, np.arange(count))
    gaps = np.full((count, count), np.inf)
    for block in blocks(len(nodes), len(nodes) // 4):
        progress(block.start / len(nodes), "Joining the graph's pieces")
        to_pieces = np.minimum.reduceat(squared_distances(nodes[block], nodes), starts, axis=1)
        np.minimum.at(gaps, owner[block], to_pieces)
    tree = linkage(squareform(gaps.clip(0), checks=False), "single")
    return cut_tree(tree, n_clusters).ravel()[piece]
