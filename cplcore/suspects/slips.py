"""Slips of the hand: what a number may have been before one, and how usual a value is."""

from typing import NamedTuple

import numpy as np

from cplcore.arrays import Floats, Ints

# Each kind of slip, with its share of all wrong cells. The rest are any wrong value at all.
KINDS = {
    "One digit differs.": 0.35,
    "Two digits are swapped.": 0.2,
    "The decimal point has slipped.": 0.15,
    "The sign is wrong.": 0.1,
    "A digit is missing, or is one too many.": 0.1,
}
ANY_VALUE = 1 - sum(KINDS.values())
NO_SLIP = -1

_MOST_DIGITS = 15
_SHIFTS = np.array([10, 0.1, 100, 0.01, 1000, 0.001])
_SHIFT_SHARES = np.array([0.35, 0.35, 0.1, 0.1, 0.05, 0.05])
_NEIGHBOURS = 10  # values on either side, by which a column's density is measured


class Slips(NamedTuple):
    """One entry for each value that a cell may have had."""

    cell: Ints
    """Which of the given cells it is for."""
    value: Floats
    kind: Ints
    """A place in `KINDS`."""
    chance: Floats
    """That a wrong cell with this value would be written as it is."""


def slips_of(written: Floats, decimals: int) -> Slips:
    """`decimals` are those of the column. A cell that has more keeps them for its digits."""
    own = np.full(len(written), decimals)
    for more in (1, 2):
        own += ~np.isclose(written, _rounded(written, own), rtol=1e-13, atol=0) & (
            own < decimals + more
        )
    sign, unit = np.where(written < 0, -1.0, 1.0)[:, None], 10.0 ** -own[:, None]
    whole = np.round(np.abs(written)[:, None] / unit)
    length = np.floor(np.log10(whole.clip(1))) + 1
    # One place more, since a first digit that became 0 is no longer written.
    place = 10.0 ** np.arange(min(length.max(initial=1) + 1, _MOST_DIGITS))
    digit, above = whole // place % 10, whole // (10 * place) % 10
    there = np.where(place <= 10**length, 1.0, np.nan)
    others = [whole + (new - digit) * place * there for new in range(10)]
    lower = whole % place
    shorter = (whole // (10 * place) * place + lower) * there
    longer = [((whole - lower) * 10 + new * place + lower) * there for new in range(10)]
    kinds = [
        (np.hstack(others), 1 / (9 * length)),
        (whole + (digit - above) * 9 * place * there, 1 / length),
        (whole * _SHIFTS, _SHIFT_SHARES),
        (-whole, 1.0),
        (np.hstack([shorter, *longer]), 1 / (10 * length)),
    ]
    values = np.hstack([sign * unit * found for found, _ in kinds])
    shares = zip(kinds, KINDS.values(), strict=True)
    chances = np.hstack(
        [np.broadcast_to(share * one, found.shape) for (found, one), share in shares]
    )
    kind = np.concatenate([np.full(found.shape[1], k) for k, (found, _) in enumerate(kinds)])
    tidy = np.round(values, decimals) + 0.0
    cell, at = np.nonzero(
        (np.abs(tidy - values) <= 1e-13 * np.abs(values)) & (tidy != written[:, None])
    )
    return Slips(cell, tidy[cell, at], kind[at], chances[cell, at])


class Usual:
    """How likely a value is in a column: by how often it occurs, and by how many lie near it."""

    def __init__(self, values: Floats, step: float) -> None:
        self.values, self.step = np.sort(values[~np.isnan(values)]), step
        self.lone = np.count_nonzero(np.unique(self.values, return_counts=True)[1] == 1) + 1

    def chance(self, values: Floats, itself: int = 0) -> Floats:
        """`itself` is 1 for the column's own cells, which do not vouch for themselves."""
        seen, size = self.values, len(self.values)
        first, after = np.searchsorted(seen, values), np.searchsorted(seen, values, "right")
        below, above = (
            (first - _NEIGHBOURS).clip(0, size - 1),
            (after + _NEIGHBOURS).clip(0, size - 1),
        )
        width = np.maximum(seen[above], values) - np.minimum(seen[below], values) + self.step
        near = (above - below).clip(1) / size * self.step / width
        # Past the last values, the chance falls with the square of the distance.
        edge = np.quantile(seen, [0.02, 0.98])
        beyond = np.maximum(edge[0] - values, values - edge[1]).clip(0)
        near /= 1 + beyond / (np.ptp(edge) + self.step)
        near *= np.where(
            (values < 0) & (edge[0] >= 0), 0.01, 1.0
        )  # amounts that are never negative
        return ((after - first - itself).clip(0) + self.lone * near) / size


def _rounded(values: Floats, decimals: Ints) -> Floats:
    return np.round(values * 10.0**decimals) / 10.0**decimals
