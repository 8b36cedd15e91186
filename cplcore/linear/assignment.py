"""Sharing rows out among lines while they are being fitted, by the odds that `label` uses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.lines import Line
from cplcore.rules.labelling import likeliest, log_odds
from cplcore.rules.rule import Likelihood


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

    @property
    def likelihood(self) -> Likelihood:
        scale = float(self.scale) if math.isfinite(self.scale) else None
        return Likelihood(float(self.height), scale, self.tail and float(self.tail))

    def score(self, values: Floats) -> Floats:
        """Log odds per row: -inf past the tolerance, NaN where one of its columns has a gap."""
        scores = self.line.residuals(values)
        distance = np.abs(scores)
        within = distance <= self.tolerance
        scores[within] = log_odds(self.likelihood, distance[within])
        scores[distance > self.tolerance] = -np.inf
        return scores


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
