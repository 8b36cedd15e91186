"""Columns that are a product or a ratio of two others, as an amount is of price and quantity.

No plane describes such a formula. The search would give a bent fit to it, or an exact rule for each
common value of one factor, so the formula is told in a note and those are left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.linear.columns import Columns
from cplcore.linear.dependency import Note
from cplcore.linear.lines import fewest_digits
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample
from cplcore.rules.text import number

_WIDEST = 40  # columns, since every three are tried
_SCREENED, _CHECKED = 32, 1000  # rows
# In logarithms, a formula leaves at most this share of what its least varied column varies.
_SHARP = 0.05
_HOLDS = 0.9  # the share of the rows on which it is within rounding
_FEWEST = 12  # rows that are not 0 and different on its columns
# Exact rules for single values of a factor all stay if they cover this share of its rows, as rates
# of tax do, or if one of them covers the second.
_COVERING, _USUAL = 0.75, 0.4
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
    """Of the rows that can show it: those without a gap, on which not both sides are 0."""
    in_use: float
    """Of all the rows, the share on which it holds and is not 0."""
    slack: float
    """The usual error that rounding allows it, as a share of `left`."""

    @property
    def cols(self) -> set[int]:
        return {self.left, self.first, self.second}


def find_products(columns: Columns, sample: Sample) -> list[Product]:
    """Those among the table's own columns, as opposed to feature maps and transforms of them."""
    cols = np.flatnonzero(
        [{name} == made for name, made in zip(columns.names, columns.sources, strict=True)]
    )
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
    planes = [plane for view in views for plane in view]
    needless = []
    for each in products:
        needless += [
            p for p in planes if {*p.cols} == each.cols or (p.curved and {*p.cols} > each.cols)
        ]
        slices = [plane for plane in planes if _is_slice(plane, each, sample)]
        sizes = np.array([0, *(plane.size / sample.rows / each.in_use for plane in slices)])
        if sizes.sum() < _COVERING and sizes.max() < _USUAL:
            needless += slices
    return [kept for view in views if (kept := [p for p in view if p not in needless])]


def _is_slice(plane: Plane, product: Product, sample: Sample) -> bool:
    """Whether it relates two of the columns on rows where the third has one value."""
    if not {*plane.cols} < product.cols:
        return False
    (third,) = product.cols - {*plane.cols}
    counts = np.unique(sample.keys[third, plane.hits(sample.z)], return_counts=True)[1]
    return bool(2 * counts.max(initial=0) > counts.sum())


def product_notes(columns: Columns, products: Sequence[Product]) -> list[Note]:
    """None for a formula whose columns have feature maps: those give it as an equation."""
    notes = []
    untold = [each for each in products if columns.kin[list(each.cols)].any(axis=1).sum() < 2]
    for each in sorted(untold, key=lambda each: len(_times(each.constant)))[:_MOST_NOTES]:
        left, first, second = names = columns.names[[each.left, each.first, each.second]]
        sign, kind = ("×", "product") if each.power > 0 else ("/", "ratio")
        rows = "" if each.share == 1 else f" on about {min(each.share, 0.99):.0%} of the rows"
        text = (
            f"{left} = {first} {sign} {second}{_times(each.constant)}{rows}. "
            "That is not a linear equation: "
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
    own, of_a, of_b = columns.dust[cols]
    own += columns.step[left] / 2
    failed = np.count_nonzero(np.isinf(x) | (x == 0) & (np.abs(y) > own))
    (y, a, b), x = three[:, usable], x[usable]
    error = own + np.abs(y) * (of_a / np.abs(a) + of_b / np.abs(b))
    held = {c: np.sum(np.abs(y - c * x) <= error) for c in _constants(y / x, error / np.abs(x))}
    constant = max(held, key=held.__getitem__, default=0.0)
    share = float(held.get(constant, 0) / (len(x) + failed))
    if share < _HOLDS:
        return None
    slack = float(np.median(error / np.abs(constant * x)))
    in_use = held[constant] / values.shape[1]
    return Product(left, first, second, power, constant, share, float(in_use), slack)


def _constants(ratios: Floats, errors: Floats) -> list[float]:
    """Plain numbers that the rows' `ratios` may be, plainest first: 0.19, or 1/1200."""
    middle = float(np.median(ratios))
    found = []
    for within in np.quantile(errors, [0.25, 0.02]).tolist() if 0 < abs(middle) < np.inf else ():
        plain, over = (
            fewest_digits(middle, within),
            fewest_digits(1 / middle, within / middle / middle),
        )
        found += [plain, 1 / over if over else 0.0]
    return sorted(filter(None, found), key=lambda constant: len(_times(constant)))


def _times(constant: float) -> str:
    """The shorter of " × 0.19" and " / 1200"; nothing for 1."""
    forms = (f" × {number(constant)}", f" / {number(1 / constant)}")
    return (
        ""
        if constant == 1
        else min(forms, key=lambda form: len(form) + 9 * ("/" in form[2:] or "e" in form))
    )
