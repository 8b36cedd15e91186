"""Relations that are not linear dependencies, told in words: curves and trends."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import combinations

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.linear.columns import Columns
from cplcore.linear.dependency import Note
from cplcore.linear.search import terms
from cplcore.linear.search.curves import Curve
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample

_TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "the logarithm": np.log,
    "the square": np.square,
    "the square root": np.sqrt,
    "the reciprocal": np.reciprocal,
}
_ROWS = 500
# A trend is worth a note if it accounts for this share of a column's variance.
_TREND = 0.15
# Columns that all grow with time lie on a curve in any pairing, so only this many are told.
_MOST_CURVES = 3


def without_straightened(views: Sequence[Sequence[Plane]], columns: Columns) -> list[list[Plane]]:
    """Without the curved planes whose relation another plane gives straight, in feature maps."""

    def sources(plane: Plane) -> frozenset[Hashable]:
        return frozenset().union(*(columns.sources[col] for col in plane.cols))

    straight = [plane for view in views for plane in view if not plane.curved]

    def needless(plane: Plane) -> bool:
        return plane.curved and any(
            sources(other) == sources(plane)
            and {*other.cols} != {*plane.cols}
            and 2 * other.size >= plane.size
            for other in straight
        )

    return [kept for view in views if (kept := [p for p in view if not needless(p)])]


def curve_notes(columns: Columns, sample: Sample, curves: Sequence[Curve]) -> list[Note]:
    """A note for each curve, unless it repeats another or its columns have transforms already."""
    told: list[Curve] = []
    for curve in sorted(curves, key=lambda curve: len(curve.cols)):
        again = any(
            old.cols[0] in curve.cols and len({*old.cols} & {*curve.cols}) > 1 for old in told
        )
        if not again and not sample.kin[curve.cols].any():
            told.append(curve)
    return [
        _curve_note(columns, curve.cols, sample.origin[curve.rows]) for curve in told[:_MOST_CURVES]
    ]


def _curve_note(columns: Columns, cols: Ints, rows: Ints) -> Note:
    """That the first of `cols` is a curved function of the others on `rows`, and what to try."""
    cols = np.append(cols[0], cols[1:][np.argsort(columns.place[cols[1:]])])
    y, *xs = columns.values[np.ix_(cols, rows[: 4 * _ROWS])]
    left, *names = columns.names[cols]
    tries = {f"{name} of {left}": _unexplained(new, xs) for name, new in _transformed(y)}
    for j, x in enumerate(xs):
        for name, new in _transformed(x):
            tries[f"{name} of {names[j]}"] = _unexplained(y, [*xs[:j], new, *xs[j + 1 :]])
        # Adding a term always helps a little, so it has to do twice as well as replacing one.
        added = 2 * _unexplained(y, [*xs, x**2])
        square = f"the square of {names[j]}"
        tries[square] = min(tries.get(square, added), added)
    for (a, one), (b, other) in combinations(zip(names, xs, strict=True), 2):
        tries[f"the product of {a} and {b}"] = _unexplained(y, [*xs, one * other])
    if min(y.min(), *(x.min() for x in xs)) > 0:
        tries["the logarithms of these columns"] = 1.2 * _unexplained(np.log(y), np.log(xs))
    related = listed(list(columns.names[cols[np.argsort(columns.place[cols])]]))
    text = (
        f"{related} are related by one smooth curve, not by straight regimes. "
        f"Try {min(tries, key=tries.__getitem__)}."
    )
    return Note("curve", text, (left, *names))


def echo_notes(columns: Columns, trends: Sequence[Plane]) -> list[Note]:
    """One note for the loose regressions that were left out of the list."""
    if not trends:
        return []
    cols = np.unique(np.concatenate([plane.cols for plane in trends]))
    names = list(columns.names[cols[np.argsort(columns.place[cols])]])
    text = (
        f"{listed(names)} also go loosely with one another. Those trends are not listed, since "
        "stronger equations already cover their main columns."
    )
    return [Note("trend", text, tuple(names))]


def trend_note(columns: Columns, sample: Sample) -> list[Note]:
    """For a table with no dependency: its strongest loose linear relation, if it has one."""
    _, cov = terms.covariance(sample.filled, np.ones(sample.rows))
    spread = np.sqrt(np.diag(cov)) + 1e-12
    closeness = np.abs(cov) / np.outer(spread, spread) * ~sample.kin * (1 - np.eye(sample.width))
    left = sample.target if sample.target >= 0 else int(closeness.max(axis=1).argmax())
    others = np.argsort(-closeness[left], kind="stable")[
        : min(np.count_nonzero(closeness[left]), 16)
    ]
    offered = np.append(left, others)
    local = cov[np.ix_(offered, offered)]
    price = max(0.05 * sample.rows, np.log(sample.rows * sample.width**2) + 2)
    start, prices = np.zeros(len(offered), dtype=bool), np.full(len(offered), price)
    slopes = terms.stepwise(local, start, prices, float(sample.rows), 1e-12)[1]
    share = slopes @ local[0] / (local[0, 0] + 1e-300)
    if share < _TREND:
        return []
    names = list(columns.names[offered[slopes != 0]])
    text = (
        f"{columns.names[left]} goes loosely with {listed(names)}: that trend accounts for "
        f"{share:.0%} of its variance, but it is too loose, or rests on too few different rows, "
        "to count as an equation."
    )
    return [Note("trend", text, (columns.names[left], *names))]


def _transformed(x: Floats) -> Iterator[tuple[str, Floats]]:
    for name, transform in _TRANSFORMS.items():
        with np.errstate(all="ignore"):
            new = transform(x)
        if np.isfinite(new).all():
            yield name, new


def _unexplained(y: Floats, xs: list[Floats] | Floats) -> float:
    """The share of y's spread that a linear fit in `xs` leaves."""
    z = np.array([y, *xs])
    z -= z.mean(axis=1, keepdims=True)
    z /= np.abs(z).max(axis=1, keepdims=True) + 1e-300
    rest = z[0] - np.linalg.lstsq(z[1:].T, z[0])[0] @ z[1:]
    return float(np.abs(rest).sum() / (np.abs(z[0]).sum() + 1e-300))


def listed(names: Sequence[Hashable], joint: str = "and") -> str:
    """As in "a, b and c"."""
    words = list(map(str, names))
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
