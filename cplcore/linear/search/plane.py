"""A hyperplane with its noise: what the search proposes, fits and keeps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search import noise
from cplcore.linear.search.sample import Sample

# Planes whose noise differs by this factor are of different scales: one can lie within the other.
THINNER = 3.0
_ROUNDED = 2.0  # an exact rule's noise is within this many times its column's floor
_DIGITS_LOST = 1e-7  # or within this many spreads: the last digits of its terms
_CERTAIN = 1e12


@dataclass(frozen=True, eq=False)
class Plane:
    """w·z[cols] = θ in scaled columns. The first column is the explained one, and its w is 1."""

    cols: Ints
    w: Floats
    theta: float
    scale: float
    size: float = 0.0
    """How many rows of the sample belong to it."""
    clutter: float = 1.0
    """Rows of no group per unit of residual, near the plane."""
    tail: float = 0.0
    raw_scale: float = 0.0
    """The scale of the residuals themselves, which may be less than the column's rounding."""
    borrowed: bool = False
    """Its slopes are those of a parallel plane, so they are neither fitted nor paid for."""
    curved: bool = False
    """It stands in for a curve, and is not refitted."""
    gain: float = 0.0
    """Nats that it saves in describing the sample, less the cost of describing it."""

    @property
    def left(self) -> int:
        return int(self.cols[0])

    @property
    def core(self) -> float:
        return noise.CORE * self.scale

    @cached_property
    def thickness(self) -> float:
        """Its scale measured square to the plane, the same whichever column it explains."""
        return self.scale / math.sqrt(self.w @ self.w)

    @cached_property
    def chance_density(self) -> float:
        """The density of its residuals near 0 if the columns were independent."""
        return noise.CHANCE_DENSITY / math.sqrt(self.w @ self.w)

    @cached_property
    def tolerance(self) -> float:
        """The residual at which a row is as likely to be clutter as to belong."""
        odds = max(self.size * noise.peak(self.tail) / self.scale / self.clutter, 1.0)
        tail = max(self.tail, 0)
        square = (odds ** (2 * tail / (1 + tail)) - 1) / tail if tail else 2 * math.log(odds)
        return self.scale * min(max(math.sqrt(square), noise.CORE), noise.reach(self.tail))

    def is_exact(self, sample: Sample) -> bool:
        """Whether its noise is no more than the explained column's rounding."""
        return bool(self.raw_scale <= max(_ROUNDED * sample.floor[self.left], _DIGITS_LOST))

    def weights(self, width: int) -> Floats:
        """Its weight on each of the table's columns."""
        full = np.zeros(width)
        full[self.cols] = self.w
        return full

    def coefficients(self, sample: Sample) -> Floats:
        """Its weights in the table's units, with 1 on the explained column."""
        return self.w * (sample.spread[self.left] / sample.spread[self.cols])

    def without(self, positions: Ints, values: Floats) -> "Plane":
        """The plane with the terms at `positions` held at `values`, as part of its constant."""
        theta = float(self.theta - self.w[positions] @ values)
        cols, w = np.delete(self.cols, positions), np.delete(self.w, positions)
        return replace(self, cols=cols, w=w, theta=theta)

    def residuals(self, z: Floats) -> Floats:
        return noise.residuals(z, self.cols, self.w, self.theta)

    def hits(self, z: Floats) -> Mask:
        """The rows in its core."""
        return np.abs(self.residuals(z)) <= self.core

    def odds(self, z: Floats) -> Floats:
        """For each row, the odds that it belongs here rather than to no group."""
        return self.size / self.clutter * noise.density(self.residuals(z), self.scale, self.tail)

    def claim(self, z: Floats) -> Floats:
        """The odds with which it keeps rows from other planes.

        A row that an exact rule explains is no evidence for anything else, however well that fits.
        """
        return np.where(self.hits(z), _CERTAIN, 0.0) if self.tail == noise.BOX else self.odds(z)

    def solved_for(self, position: int) -> "Plane":
        """The same plane, explaining its column at `position`."""
        if position == 0 and self.w[0] == 1:
            return self
        order = [position, *range(position), *range(position + 1, len(self.cols))]
        lead = float(self.w[position])
        return replace(
            self,
            cols=self.cols[order],
            w=self.w[order] / lead,
            theta=self.theta / lead,
            scale=self.scale / abs(lead),
            raw_scale=self.raw_scale / abs(lead),
            clutter=self.clutter * abs(lead),
        )


def unclaimed(planes: Sequence[Plane], z: Floats) -> Floats:
    """Each row's chance of belonging to none of the planes."""
    return 1 / sum((plane.claim(z) for plane in planes), np.ones(z.shape[1]))


def owners(planes: Sequence[Plane], z: Floats) -> Ints:
    """The plane that each row most likely belongs to, or -1."""
    return np.argmax([np.ones(z.shape[1]), *(plane.odds(z) for plane in planes)], axis=0) - 1
