"""A quick guess at how well each column can be explained, and by which others."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from cplcore.arrays import Floats, Ints
from cplcore.linear.relations.fitting import standardised
from cplcore.linear.relations.variables import Sample, Variable

_STEPS = 8
_KNOWN = 0.6  # the share of a column's rows on which another must have a value to explain it
_LOOKED_UP = 0.995  # a category that explains this much of a column is only its other name


class Promise(NamedTuple):
    gain: float
    """Nats that a regression may save."""
    helpers: list[Variable]
    """All the variables that it may use, the likeliest first."""


class Screen:
    """Matching pursuit on normal scores, with a bent line for a measure and levels for the rest."""

    def __init__(self, sample: Sample) -> None:
        rows, self.variables = sample.searched, sample.variables
        self._count = len(rows)
        self._scores = {v: _scores(v, rows) for v in self.variables if v.values is not None}
        blocks = [self._basis(each, rows) for each in self.variables]
        self._sizes = np.array([len(block) for block in blocks])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._matrix = np.concatenate(blocks)
        self._known = np.array([_known(each, rows) for each in self.variables], dtype=np.float32)
        self._products: dict[int, Floats] = {}

    def likeliest(self, lefts: Sequence[Variable], count: int) -> list[Variable]:
        """Those that go most closely with some other variable, in their given order."""
        if len(lefts) <= count:
            return list(lefts)
        along = self._matrix @ np.array([self._scores[left] for left in lefts]).T
        shares = np.add.reduceat(along**2, self._starts) - self._sizes[:, None] / self._count
        shares[[self.variables.index(left) for left in lefts], np.arange(len(lefts))] = 0
        return [lefts[j] for j in np.sort(np.argsort(-shares.max(axis=0), kind="stable")[:count])]

    def promise(self, left: Variable, barred: Collection[Variable]) -> Promise:
        own = self._known[self.variables.index(left)]
        count = float(own.sum())
        along = self._matrix @ self._scores[left] * math.sqrt(self._count / max(count, 1))
        alone = np.add.reduceat(along**2, self._starts)
        is_free = (self._known @ own >= _KNOWN * count) & [
            each not in barred
            and not each.sources & left.sources
            and not (each.values is None and share > _LOOKED_UP)
            for each, share in zip(self.variables, alone, strict=True)
        ]
        prices = self._sizes * 0.8 + math.log(len(self.variables)) + 1
        rest, gain, picked = 1.0, 0.0, []
        for _ in range(_STEPS):
            shares = np.add.reduceat(along**2, self._starts) * is_free
            gains = -count / 2 * np.log1p(-np.minimum(shares / rest, 0.999)) - prices
            if gains[best := int(np.argmax(gains))] <= 0:
                break
            rest, gain = max(rest - shares[best], 1e-4), gain + gains[best]
            picked.append(best)
            block = slice(self._starts[best], self._starts[best] + self._sizes[best])
            if best not in self._products:
                self._products[best] = self._matrix @ self._matrix[block].T
            along = along - self._products[best] @ along[block]
        others = np.argsort(prices - count / 2 * alone, kind="stable")
        order = dict.fromkeys([*picked, *others[is_free[others]]])
        return Promise(float(gain), [self.variables[j] for j in order])

    def _basis(self, variable: Variable, rows: Ints) -> Floats:
        """Orthonormal rows. Those of a category span the constant too, which no score has."""
        if variable.values is None:
            dummies = variable.dummies(rows)
            return dummies / np.sqrt(dummies.sum(axis=1, keepdims=True))
        line = self._scores[variable]
        bend = standardised(np.abs(line)[None])[0]
        return np.array([line, standardised((bend - (bend @ line) * line)[None].round(12))[0]])


def _scores(variable: Variable, rows: Ints) -> Floats:
    """Normal scores of its ranks, of length 1, and 0 at a gap."""
    assert variable.values is not None
    x = variable.values[rows]
    known = ~np.isnan(x)
    _, places, counts = np.unique(x[known], return_inverse=True, return_counts=True)
    x[known] = ndtri((np.cumsum(counts) - counts / 2) / max(len(places), 1))[places]
    return standardised(x[None])[0]


def _known(variable: Variable, rows: Ints) -> Floats:
    return np.ones(len(rows)) if variable.values is None else ~np.isnan(variable.values[rows])
