"""Columns that are a product or a ratio of two others, as an amount is of price and quantity.

No plane describes such a formula. The search would give a bent fit to it, or an exact rule for each
common value of one factor, so the formula is told in a note and those are left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.linear.columns import Columns
from cplcore.linear.dependency import Note, number
from cplcore.linear.lines import fewest_digits
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample

_WIDEST = 40  # columns, since every three are tried
_SCREENED, _CHECKED = 32, 1000  # rows
# In logarithms, a formula leaves at most this share of what its least varied column varies.
_SHARP = 0.05
_HOLDS = 0.9  # the share of the rows on which it is within rounding
_FEWEST = 12  # rows that are not 0 and different on its columns
# Exact rules for single values of a factor stay if they cover this share, as rates of tax do,
# or one of them the second.
_COVERING, _USUAL = 0.9, 0.4
_MOST_NOTES = 6


@dataclass(frozen=True)
class Product:
    """`left` = `constant` × `first` × `second`, or over `second` if `power` is -1."""

    left: int
    first: int
    second: int
    power: int
    constant: float
    share: float
    slack: float
    """The usual error that rounding allows it, as a share of `left`."""

    @property
    def cols(self) -> set[int]:
        return {self.left, self.first, self.second}


def find_products(columns: Columns, sample: Sample) -> list[Product]:
    """Those among the columns that no feature map or transform relates already."""
    cols = np.flatnonzero(~columns.kin.any(axis=1))
    if not 3 <= len(cols) <= _WIDEST:
        return []
    values = columns.values[:, sample.origin[:_CHECKED]]
    found = []
    for whole, a, b in cols[_candidates(values[cols, :_SCREENED])].tolist():
        a, b = sorted((a, b), key=columns.place.__getitem__)
        forms = ((whole, a, b, 1), (a, whole, b, -1), (b, whole, a, -1))
        if fits := [fit for form in forms if (fit := _fitted(*form, values, columns))]:
            most = max(fit.share for fit in fits)
            fits = [fit for fit in fits if fit.share > most - (1 - _HOLDS) / 2]
            # Any form may hold within a coarse column's rounding. A computed one has most digits.
            found.append(min(fits, key=lambda fit: (-_digits(values[fit.left]), fit.slack)))
    return found


def without_products(
    views: Sequence[Sequence[Plane]], products: Sequence[Product], sample: Sample
) -> list[list[Plane]]:
    """Without the planes that only bend along a product, or hold on a slice of it."""
    result = []
    for view in views:
        slices = [p for p in view if any(_is_slice(p, each, sample) for each in products)]
        if sum(plane.size for plane in slices) >= _COVERING * sample.rows:
            slices = []
        slices = [plane for plane in slices if plane.size < _USUAL * sample.rows]
        bent = [p for p in view if p.curved and any({*p.cols} >= each.cols for each in products)]
        result.append([plane for plane in view if plane not in (*slices, *bent)])
    return [view for view in result if view]


def _is_slice(plane: Plane, product: Product, sample: Sample) -> bool:
    """Whether it relates two of the columns on rows where the third has one value."""
    if not {*plane.cols} < product.cols:
        return False
    (third,) = product.cols - {*plane.cols}
    counts = np.unique(sample.keys[third, plane.hits(sample.z)], return_counts=True)[1]
    return bool(2 * counts.max(initial=0) > counts.sum())


def product_notes(columns: Columns, products: Sequence[Product]) -> list[Note]:
    notes = []
    for each in products[:_MOST_NOTES]:
        left, first, second = names = columns.names[[each.left, each.first, each.second]]
        sign, kind = ("×", "product") if each.power > 0 else ("/", "ratio")
        times = "" if each.constant == 1 else f"{number(each.constant)} × "
        rows = "" if each.share == 1 else f" on about {min(each.share, 0.99):.0%} of the rows"
        text = (
            f"{left} = {times}{first} {sign} {second}{rows}. That is not a linear equation: "
            f"add this {kind} as a column to have every row checked against it."
        )
        notes.append(Note("curve", text, tuple(names)))
    return notes


def _digits(column: Floats) -> int:
    """How many significant digits its values have on average, up to single precision's."""
    texts = (f"{value:.6e}" for value in np.abs(column[np.isfinite(column)][:_SCREENED]))
    return round(float(np.mean([len(text[:8].replace(".", "").rstrip("0")) for text in texts])))


@np.errstate(all="ignore")
def _candidates(values: Floats) -> Ints:
    """Threes of columns of which the first may be the product of the others."""
    logs = np.log(np.abs(values))
    logs[np.isinf(logs)] = np.nan
    steps = np.diff(logs, axis=1)  # from row to row, in which a constant factor cancels
    a, b = np.triu_indices(len(values), 1)
    off = np.abs(steps[:, None] - (steps[a] + steps[b]))
    moves = np.abs(steps)
    # Only steps in which all three columns move are telling.
    least = np.minimum(moves[:, None], np.minimum(moves[a], moves[b]))
    telling, fitting = (least > 0).sum(axis=2), (off < _SHARP * least).sum(axis=2)
    whole, pair = np.nonzero((fitting >= 3) & (2 * fitting > telling))
    return np.column_stack([whole, a[pair], b[pair]])


@np.errstate(all="ignore")
def _fitted(
    left: int, first: int, second: int, power: int, values: Floats, columns: Columns
) -> Product | None:
    """The formula, if the rounding of its result explains it."""
    cols = [left, first, second]
    y, a, b = three = values[cols][:, np.isfinite(values[cols]).all(axis=0)]
    x = a * b**power
    usable = np.isfinite(x) & (x != 0)
    if len(np.unique(three[:, usable], axis=1).T) < _FEWEST:
        return None
    (y, a, b), x = three[:, usable], x[usable]
    own, of_a, of_b = columns.dust[cols]
    error = own + columns.step[left] / 2 + np.abs(y) * (of_a / np.abs(a) + of_b / np.abs(b))
    ratios = y / x
    constant = fewest_digits(float(np.median(ratios)), float(np.quantile(error / np.abs(x), 0.25)))
    share = float(np.mean(np.abs(y - constant * x) <= error))
    if not constant or share < _HOLDS:
        return None
    slack = float(np.median(error / np.abs(constant * x)))
    return Product(left, first, second, power, constant, share, slack)
