"""The search from end to end: some of a table's rows in, a sample and its views out."""

from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Mask
from cplcore.linear.lines import Fitter
from cplcore.linear.products import Product, find_products, without_products
from cplcore.linear.remarks import without_straightened
from cplcore.linear.search.crossing import uncrossed
from cplcore.linear.search.curves import Curve
from cplcore.linear.search.formulas import find_views_apart
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.pruning import with_shortest_identities, without_trends
from cplcore.linear.search.sample import Sample, draw
from cplcore.linear.search.views import LOOSEST, Effort
from cplcore.progress import Progress


@dataclass(frozen=True)
class Findings:
    sample: Sample
    views: list[list[Plane]]
    curves: list[Curve]
    trends: list[Plane]
    """Loose regressions that only tell the views' story again."""
    products: list[Product]


@dataclass(frozen=True)
class Search:
    fitter: Fitter
    tau1: float | None
    rng: np.random.Generator

    def among(self, rows: Mask, effort: Effort, progress: Progress) -> Findings:
        columns, noise, rng = self.fitter.columns, self.tau1 or 0.0, self.rng
        sample = draw(columns, rows, effort.rows, noise, rng)
        views, curves = find_views_apart(sample, effort, max(LOOSEST, noise), rng, progress)
        views = with_shortest_identities(uncrossed(views, sample, rng), sample, rng)
        views, trends = without_trends(views, sample)
        products = find_products(columns, sample)
        views = without_products(without_straightened(views, columns), products, sample)
        curves = [c for c in curves if not any({*c.cols} >= each.cols for each in products)]
        return Findings(sample, views, curves, trends, products)
