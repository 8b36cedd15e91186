"""Filling a row's gaps from the row that is most like it (nearest-neighbour hot deck).

A mean or a median would pile the rows with gaps onto one spot, which then passes for a cluster.
"""

from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats, Ints, Mask
from cplcore.errors import InputError
from cplcore.kernel.encoding import Encoding
from cplcore.kernel.rows import blocks, distinct, spaced
from cplcore.kernel.scaling import Scaling
from cplcore.progress import Progress

DONOR_ROWS = 1024
"""Rows that lend their values: enough for a dozen from a cluster that holds 1% of the table."""

POOL_ROWS = 50_000
"""The donors are drawn from this many rows, since putting more in order would only take time."""


@dataclass(frozen=True)
class GapFiller:
    donors: Floats
    """Encoded rows, which may have gaps of their own."""
    sources: Ints
    """The table's column behind each encoded one. A text column's indicators are lent together."""
    indicators: Mask
    scale: str = "none"
    """How the columns are scaled before rows are compared."""

    @classmethod
    def fit(cls, X: Floats, weights: Floats, encoding: Encoding, scale: str) -> "GapFiller":
        rows, mass = X, weights
        if np.isnan(X).any():  # then the fit rests on the donors, so the rows' order must not count
            step = -(-len(X) // POOL_ROWS)
            rows, mass, _ = distinct(X[::step], weights[::step])
        donors = rows[np.unique(spaced(mass, DONOR_ROWS))]
        if (lacking := np.isnan(donors).all(axis=0)).any():
            donors = np.vstack([donors, X[np.isnan(X[:, lacking]).argmin(axis=0)]])
        if np.isnan(donors).all(axis=0).any():
            raise InputError("A column has no value on any of the rows that have some weight.")
        return cls(donors, encoding.sources, encoding.indicators, scale)

    def transform(self, X: Floats, progress: Progress) -> Floats:
        """`X` without gaps. Rows are compared by the values that the incomplete one has."""
        incomplete = np.flatnonzero(np.isnan(X).any(axis=1))
        if not incomplete.size:
            return X
        filled = np.where(np.isnan(self.donors), np.nanmedian(self.donors, axis=0), self.donors)
        scaled = Scaling.fit(filled, np.ones(len(filled)), self.scale, self.indicators).transform
        donors = scaled(self.donors)
        absent = np.isnan(donors)
        # Where a donor has a gap itself, it is as far off as a row drawn at random would be.
        values = np.where(absent, np.nanmean(donors, axis=0), donors)
        squares = np.where(absent, np.nanmean(donors**2, axis=0), donors**2)
        X = X.copy()
        for block in blocks(len(incomplete), len(donors)):
            progress(block.start / len(incomplete), "Filling the gaps")
            rows = incomplete[block]
            points = scaled(X[rows])
            gaps = np.isnan(points)
            distances = ~gaps @ squares.T - 2 * np.where(gaps, 0, points) @ values.T
            for source in np.unique(self.sources[gaps.any(axis=0)]):
                columns = np.flatnonzero(self.sources == source)
                needy, able = gaps[:, columns[0]], np.flatnonzero(~absent[:, columns[0]])
                nearest = able[distances[np.ix_(needy, able)].argmin(axis=1)]
                X[np.ix_(rows[needy], columns)] = self.donors[np.ix_(nearest, columns)]
        return X
