"""Which group a row belongs to, judged from its residuals alone, so that new rows can be judged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.lines import Line


@dataclass(frozen=True)
class Gate:
    """An equation with the residuals that it lets in, and how it ranks them against other gates."""

    line: Line
    tolerance: float
    scale: float
    """The noise's scale; infinite where every residual within the tolerance is as good."""
    tail: float
    height: float
    """The log odds for a row with no residual."""

    def log_odds(self, values: Floats) -> Floats:
        """Per row: -inf past the tolerance, and NaN where one of its columns has a gap."""
        distance = np.abs(self.line.residuals(values))
        square = np.square(np.minimum(distance, self.tolerance) / self.scale)
        fall = (1 + 1 / self.tail) * np.log1p(self.tail * square) if self.tail else square
        return np.where(distance > self.tolerance, -np.inf, self.height - fall / 2)


@dataclass(frozen=True)
class Group:
    gates: tuple[Gate, ...]
    log_share: float = 0.0


def assign(groups: Sequence[Group], values: Floats) -> tuple[Ints, Mask]:
    """Each row's likeliest group among those that it fits, and whether it fits several.

    A row must pass every gate of the group whose columns it has, and at least one.
    """
    rows = values.shape[1]
    labels, best, fits = np.full(rows, -1), np.full(rows, -np.inf), np.zeros(rows, dtype=np.int32)
    for k, group in enumerate(groups):
        odds = np.array([gate.log_odds(values) for gate in group.gates])
        total = (
            odds[0]
            if len(odds) == 1
            else np.nansum(odds, axis=0) + 0 * np.fmax.reduce(odds).clip(0)
        )
        total = total + group.log_share
        fits += total > -np.inf
        labels[total > best] = k
        best = np.fmax(best, total)
    return labels, fits > 1
