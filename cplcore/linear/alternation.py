"""One start of K-plans: assign rows and refit planes in turn, both lowering the same criterion.

The criterion is the price-weighted mean over the rows of |residual| + λ Σ γᵢ|wᵢ|, in scaled
columns, with each plane's explained column at weight 1.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.linear.search.fitting import best_left
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample, cells
from cplcore.solver import minimize_cpl

# A CPL fit shrugs off a wild value in the explained column, but not in a term. Rows with a cell
# this many spreads out get a plane, and have no say in where it lies.
WILD = 100.0
# In comparing starts, rows nearer than this many spreads are all as good as on the plane.
_CLOSE = 0.03
# Nor is it a feat to hit a value that many rows have, such as no tolls: a share of the rows lies
# within about this many spreads of any plane.
_PER_TIE = 0.75


@dataclass(frozen=True)
class Alternation:
    z: Floats
    """n x m scaled values, with NaN for gaps."""
    prices: Floats
    sample: Sample
    lam: float
    trim: float

    def penalty(self, plane: Plane) -> float:
        """What every row pays: λ's charge, and the explained column's rounding.

        Without the second, a flag would be the best of planes, with half of the rows exactly on it.
        """
        charge = self.sample.costs[plane.cols[1:]] @ np.abs(plane.w[1:])
        return float(self.lam * charge + self.sample.floor[plane.left])

    def losses(self, planes: Sequence[Plane]) -> Floats:
        """K x m; infinite where a row lacks one of the plane's columns."""
        losses = np.array([np.abs(p.residuals(self.z)) + self.penalty(p) for p in planes])
        losses[np.isnan(losses)] = np.inf
        return losses

    def assigned(self, planes: Sequence[Plane]) -> tuple[Ints, Floats]:
        """Each row's plane (-1 if trimmed or unusable) and its loss."""
        losses = self.losses(planes)
        labels, least = losses.argmin(axis=0), losses.min(axis=0)
        usable = np.isfinite(least)
        labels[~usable] = -1
        if omitted := int(self.trim * usable.sum()):
            labels[np.argsort(np.where(usable, -least, 0), kind="stable")[:omitted]] = -1
        return labels, least

    def misfit(self, planes: Sequence[Plane]) -> float:
        """How starts are compared on the sample: the mean log loss, which favours planes that
        hold many rows tightly over planes that pass between the outliers."""
        labels, least = self.assigned(planes)
        prices = self.prices * ((labels >= 0) | np.isinf(least))
        lefts = np.array([plane.left for plane in planes])[labels]
        ties = _PER_TIE * self.sample.atom[lefts, np.arange(len(labels))]
        # A row that no plane can judge counts as one spread off, so gaps buy no advantage.
        loss = np.where(np.isinf(least), 1, np.maximum(least, ties))
        return float(prices @ np.log(loss + _CLOSE) / (prices.sum() or 1))

    def run(
        self, planes: Sequence[Plane], max_iter: int, tol: float, pause: Callable[[], None]
    ) -> tuple[list[Plane], int]:
        """Until no plane moves by more than ε = `tol` (eq. 5). Also gives the rounds taken."""
        planes = list(planes)
        labels, least = self.assigned(planes)
        for rounds in range(1, max_iter + 1):
            moved = 0.0
            for k, plane in enumerate(planes):
                pause()
                rows = np.flatnonzero((labels == k) & (self.prices > 0))
                if len(rows) < len(plane.cols):
                    rows = self._worst(plane, least)
                planes[k] = self.refitted(plane, rows)
                moved = max(moved, self._distance(plane, planes[k]))
            labels, least = self.assigned(planes)
            if moved <= tol:
                return planes, rounds
        return planes, max_iter

    def _worst(self, plane: Plane, least: Floats) -> Ints:
        """An empty cluster starts again on the rows that fit worst, which then no longer do."""
        usable = ~np.isnan(plane.residuals(self.z)) & (self.prices > 0) & (least < WILD)
        rows = np.flatnonzero(usable)
        rows = rows[np.argsort(-least[rows], kind="stable")[: len(plane.cols)]]
        least[rows] = 0
        return rows

    def refitted(self, plane: Plane, rows: Ints) -> Plane:
        """The minimiser of Ψ on `rows`, solved for the column that it pins down best."""
        z, prices = cells(self.z, plane.cols, rows), self.prices[rows]
        if not (tame := np.abs(z).max(axis=0) < WILD).any():
            return plane
        if not tame.all():
            z, prices = z[:, tame], prices[tame]
        design, costs = np.ones((len(prices), len(z))), np.zeros(len(z))
        design[:, :-1], costs[:-1] = z[1:].T, self.sample.costs[plane.cols[1:]]
        vertex = minimize_cpl(
            design, delta=z[0], prices=prices / prices.sum(), lam=self.lam, feature_costs=costs
        )
        w = np.concatenate([[1.0], -vertex.w[:-1]])
        plane = replace(plane, w=w, theta=float(vertex.w[-1]), raw_scale=vertex.value)
        # Only a larger coefficient on the left lowers the criterion.
        left = best_left(plane, self.sample) if np.abs(w).max() > 1 else 0
        return plane.solved_for(left) if left and abs(w[left]) > 1 else plane

    def _distance(self, one: Plane, other: Plane) -> float:
        difference = one.weights(len(self.z)) - other.weights(len(self.z))
        return math.hypot(*difference.tolist(), one.theta - other.theta)

    def completed(
        self, planes: Sequence[Plane], count: int, cols: Ints, rng: np.random.Generator
    ) -> list[Plane]:
        """`planes` and more, up to `count`, each through a few rows that the others fit badly."""
        planes = list(planes)
        usable = (np.abs(self.z[cols]).max(axis=0) < WILD) * self.prices
        while len(planes) < count:
            odds = usable * (np.minimum(self.assigned(planes)[1], 1) + 1e-9 if planes else 1)
            order = cols if self.sample.target >= 0 else rng.permutation(cols)
            plane = Plane(order, np.eye(len(cols))[0], 0.0, 1.0)
            if odds.any():
                size = min(len(cols), int(np.count_nonzero(odds)))
                rows = rng.choice(len(odds), size, replace=False, p=odds / odds.sum())
                plane = replace(self, lam=0.0).refitted(plane, rows)
            planes.append(plane)
        return planes
