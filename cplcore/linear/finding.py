"""The search for groups from end to end: some of a table's rows in, a sample and its views out."""

from dataclasses import dataclass, field

import numpy as np

from cplcore.arrays import Mask
from cplcore.linear.lines import Fitter
from cplcore.linear.remarks import without_straightened
from cplcore.linear.search.apart import Computed, find_views_apart
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.pruning import without_trends
from cplcore.linear.search.sample import Sample, draw
from cplcore.linear.search.views import LOOSEST, Effort
from cplcore.progress import Progress


@dataclass(frozen=True)
class Findings:
    sample: Sample
    views: list[list[Plane]]


@dataclass(frozen=True)
class Search:
    fitter: Fitter
    tau1: float | None
    rng: np.random.Generator
    computed: Computed = field(default_factory=Computed)

    def among(self, rows: Mask, effort: Effort, progress: Progress) -> Findings:
        columns, noise, rng = self.fitter.columns, self.tau1 or 0.0, self.rng
        sample, loosest = draw(columns, rows, effort.rows, noise, rng), max(LOOSEST, noise)
        views = find_views_apart(sample, self.computed, effort, loosest, rng, progress)
        return Findings(sample, without_straightened(without_trends(views, sample), columns))
