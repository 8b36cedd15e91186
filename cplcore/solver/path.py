"""Which features survive as the cost level λ rises (step 4 of Algorithm 1)."""

import numpy as np
from numpy.typing import ArrayLike

from cplcore.arrays import Mask, checked_weights
from cplcore.solver.criterion import Vertex, checked_rows, minimize_cpl

# A change of features is placed within this factor of the λ at which it happens.
_RESOLUTION = 1.25
# Several features that go within this factor of each other count as one change.
_FINEST = 1.001
# Two values of Ψ this close, relative to its value with no costly feature, differ by rounding.
_SAME_VALUE = 1e-13


def cost_path(
    X: ArrayLike,
    *,
    delta: ArrayLike = 1.0,
    prices: ArrayLike | None = None,
    feature_costs: ArrayLike | None = None,
) -> list[tuple[float, Vertex]]:
    """Minimisers of Ψ from λ = 0 until every feature that costs anything is gone.

    There is one entry for each change in the set of non-zero features, with a λ at which that
    vertex is the minimiser, soon after the set first appears.
    """
    X, delta = checked_rows(X, delta)
    prices = checked_weights(prices, len(X), "prices")
    costs = checked_weights(feature_costs, X.shape[1], "feature_costs")
    costly = costs > 0

    def at(lam: float, near: Vertex) -> tuple[float, Vertex]:
        return lam, minimize_cpl(
            X, delta=delta, prices=prices, lam=lam, feature_costs=costs, basis=near.basis
        )

    first = minimize_cpl(X, delta=delta, prices=prices)
    path = [(0.0, first)]
    if not first.w[costly].any():
        return path
    # No weight can lower Φ faster than its column's total size.
    ceiling = 2 * float(np.max((prices @ np.abs(X))[costly] / costs[costly]))
    left, pending = path[0], [at(ceiling, first)]
    rounding = _SAME_VALUE * pending[0][1].value
    while pending:
        (low, below), (high, above) = left, pending[-1]
        changes = np.count_nonzero((below.w != 0) != (above.w != 0))
        if changes and high > low * (_RESOLUTION if changes == 1 else _FINEST):
            # Each vertex's Ψ is a line in λ. A vertex between these two shows where they cross.
            cost_below, cost_above = costs @ np.abs(below.w), costs @ np.abs(above.w)
            phi_below, phi_above = below.value - low * cost_below, above.value - high * cost_above
            gap = cost_below - cost_above
            crossing = float((phi_above - phi_below) / gap) if gap > 0 else high
            if low < crossing < high:
                middle = at(crossing, below)
                if middle[1].value < phi_below + crossing * cost_below - rounding:
                    pending.append(middle)
                    continue
            # `above` takes over at the crossing, where they tie. Just past it, it stands alone.
            lam = min(high, max(low, crossing, float(rounding / cost_below)) * _FINEST)
            pending[-1] = lam, Vertex(above.w, float(phi_above + lam * cost_above), above.basis)
        if changes:
            path.append(pending[-1])
        pending.pop()
        left = high, above
    return path


def kept_features(
    X: ArrayLike,
    *,
    delta: ArrayLike = 1.0,
    prices: ArrayLike | None = None,
    feature_costs: ArrayLike | None = None,
) -> list[tuple[float, Mask, Vertex]]:
    """For each entry of `cost_path`: λ, the features it keeps, and their refit at λ = 0.

    Features that cost nothing are always kept. The refit has all n weights, 0 for the others.
    """
    X, delta = checked_rows(X, delta)
    free = checked_weights(feature_costs, X.shape[1], "feature_costs") == 0
    entries = []
    for lam, vertex in cost_path(X, delta=delta, prices=prices, feature_costs=feature_costs):
        kept = (vertex.w != 0) | free
        # A column of zeros keeps its unit vector in the basis, and so a weight of 0.
        refit = minimize_cpl(X * kept, delta=delta, prices=prices, basis=vertex.basis)
        entries.append((lam, kept, refit))
    return entries
