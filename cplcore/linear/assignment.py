"""Which group a row belongs to, judged from its residuals alone, so that new rows can be judged."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.lines import Line


@dataclass(frozen=True)
class Gate:
    """An equation with the residuals that it lets in, and how it ranks them against other gates."""

    line: Line
    tolerance: float = math.inf
    scale: float = math.inf
    """The noise's scale; infinite where every residual within the tolerance is as good."""
    tail: float | None = None
    """1/ν of Student's t. None ranks by plain distance, as K-plans does."""
    height: float = 0.0
    """The score of a row with no residual."""

    def score(self, values: Floats) -> Floats:
        """Log odds per row: -inf past the tolerance, NaN where one of its columns has a gap."""
        distance = np.abs(self.line.residuals(values))
        fall = np.minimum(distance, self.tolerance) / self.scale
        if self.tail:
            fall = (1 + 1 / self.tail) / 2 * np.log1p(self.tail * fall**2)
        elif self.tail is not None:
            fall = fall**2 / 2
        return np.where(distance > self.tolerance, -np.inf, self.height - fall)


@dataclass(frozen=True)
class Group:
    gates: tuple[Gate, ...]
    log_share: float = 0.0

    def score(self, values: Floats) -> Floats:
        """A row must pass every gate whose columns it has. NaN if it has those of none."""
        scores = np.array([gate.score(values) for gate in self.gates])
        judged = ~np.isnan(scores)
        return np.where(
            judged.any(axis=0), scores.sum(axis=0, where=judged) + self.log_share, np.nan
        )


def assign(groups: Sequence[Group], values: Floats) -> tuple[Ints, Mask]:
    """Each row's likeliest group among those that it fits, and whether it fits several."""
    return likeliest((group.score(values) for group in groups), values.shape[1])


def likeliest(scores: Iterable[Floats], rows: int) -> tuple[Ints, Mask]:
    """`assign`, from each group's scores. A tie goes to the earlier group."""
    labels, best, fits = np.full(rows, -1), np.full(rows, -np.inf), np.zeros(rows, dtype=np.int32)
    for k, score in enumerate(scores):
        fits += score > -np.inf
        labels[score > best] = k
        best = np.fmax(best, score)
    return labels, fits > 1
