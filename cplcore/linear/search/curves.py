"""Telling the pieces of a smooth curve from straight regimes that meet at a kink."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy.interpolate import BSpline

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import GAUSSIAN_MEAN_ABS, Sample, cells, middle

# A plane is bent if powers and products of its terms leave this share of its residuals or less,
# and straight if they leave this much or more.
BENT, STRAIGHT = 0.7, 0.9
# The surface takes in a piece whose rows it fits at most this much worse than the piece does.
_NEARLY = 1.5
# This many pieces are one curve even if together they fit this much better than the surface.
# Fewer pieces have to fit clearly worse: they may be regimes that meet at kinks.
_MANY, _MANY_SLACK, _FEW_SLACK = 4, 1.2, 0.95
# A broken line has far fewer numbers than a spline, so it may fit this much worse.
_KINK_SLACK, _KINK_ROWS = 1.15, 1200
# A kink must save this many nats over a polynomial. A spline's further numbers save up to this
# many by luck.
_KINK_NATS, _SPLINE_NATS = 4.0, 10.0
_ROWS, _SURFACE_ROWS = 2000, 1200
_ROWS_PER_FEATURE = 8
_MOST_KNOTS = 10


@dataclass(frozen=True, eq=False)
class Curve:
    """A smooth surface for the first of `cols` in the others, and the sample's rows on it."""

    cols: Ints
    distance: Floats
    """Each row's absolute residual; NaN for gaps."""
    rows: Mask

    def takes_in(self, plane: Plane, sample: Sample, members: Mask) -> bool:
        """Whether the plane is one more piece of this curve."""
        mine, theirs = set(self.cols), set(plane.cols)
        related = mine <= theirs or (theirs <= mine and self.cols[0] in theirs)
        if not related or self.rows[members].mean() < 0.5:
            return False
        return (
            self.loss(plane, sample, members) < _NEARLY or bend(plane, sample, members) < STRAIGHT
        )

    def loss(self, plane: Plane, sample: Sample, members: Mask) -> float:
        """The surface's residuals on a plane's rows, as a multiple of the plane's own."""
        weight = np.abs(plane.weights(sample.width)[self.cols[0]])
        own = np.abs(plane.residuals(sample.z)[members]).mean()
        theirs = np.nan_to_num(self.distance[members], nan=1.0).clip(max=4 * plane.core / weight)
        return float(weight * theirs.mean() / max(own, 1e-12))

    def chord(self, sample: Sample) -> Plane:
        """The one plane that stands in for the curve, and lets in all of its rows."""
        z = sample.z[np.ix_(self.cols, self.rows)]
        fit = _least_absolute(np.column_stack([z[1:].T, np.ones(z.shape[1])]), z[0])
        w = np.append(1.0, -fit[:-1])
        scale = float(np.abs(w @ z - fit[-1]).mean() / GAUSSIAN_MEAN_ABS)
        plane = Plane(self.cols, w, float(fit[-1]), scale, z.shape[1], raw_scale=scale, curved=True)
        return replace(plane, clutter=(np.sum(~self.rows) + 1) * plane.chance_density)


def bend(plane: Plane, sample: Sample, members: Mask) -> float:
    """The share of a plane's residuals that is left after a cubic fit; 1 if it is straight."""
    rows = np.flatnonzero(members)[:_ROWS]
    if len(rows) <= len(plane.cols):
        return 1.0
    z = cells(sample.z, plane.cols, rows)
    r = plane.w @ z - plane.theta
    terms = z[1:] - z[1:].mean(axis=1, keepdims=True)
    pairs = (
        combinations_with_replacement(terms, 2)
        if len(terms) <= 4
        else zip(terms, terms, strict=True)
    )
    features = np.column_stack([np.ones(len(r)), *terms, *terms**3, *(a * b for a, b in pairs)])
    floor = sample.floor[plane.left] * GAUSSIAN_MEAN_ABS
    if len(r) < _ROWS_PER_FEATURE * features.shape[1] / 2 or np.abs(r).mean() < floor:
        return 1.0
    rest = np.abs(r - features @ _least_absolute(features, r, rounds=1)).sum()
    return float(max(rest / (len(r) - features.shape[1] + len(z)), floor) / np.abs(r).mean())


def surface(cols: Ints, sample: Sample, usable: Mask) -> Curve:
    """The smooth surface through the `usable` rows. A wave is a function of only one of its two
    columns, and its steep stretches are found solved for the other."""
    curves = [_surface(cols, sample, usable)]
    if len(cols) == 2 and sample.target < 0:
        curves.append(_surface(cols[::-1].copy(), sample, usable))
    fits = [np.nanmedian(curve.distance[usable]) for curve in curves]
    return curves[-1] if fits[-1] < fits[0] / 2 else curves[0]


def broken_line(curve: Curve, sample: Sample) -> list[Plane]:
    """A few planes that meet at kinks in one term, if they fit better than a smooth curve does.

    Noise in a term rounds a kink off, so two columns take turns at being the term.
    """
    found = _broken_line(curve, sample)
    if found or len(curve.cols) > 2 or sample.target >= 0:
        return found
    return _broken_line(_surface(curve.cols[::-1].copy(), sample, curve.rows), sample)


def _broken_line(curve: Curve, sample: Sample) -> list[Plane]:
    rows = np.flatnonzero(curve.rows)[:_KINK_ROWS]
    z = sample.z[np.ix_(curve.cols, rows)]
    straight = np.column_stack([z[1:].T, np.ones(len(rows))])

    def fit(*more: Floats) -> tuple[float, Floats]:
        features = np.column_stack([straight, *more])
        found = _least_absolute(features, z[0], rounds=0)
        return float(np.abs(z[0] - features @ found).mean()), found

    def hinges(term: Floats, knees: Sequence[float]) -> Floats:
        return np.maximum(term - np.reshape(knees, (-1, 1)), 0)

    def best_knee(term: Floats, places: list[float], knees: Sequence[float]) -> float:
        basis = np.linalg.qr(np.column_stack([straight, *hinges(term, knees)]))[0]
        rest = np.vstack([z[0], hinges(term, places)])
        rest -= rest @ basis @ basis.T
        slopes = rest[1:] @ rest[0] / (np.square(rest[1:]).sum(axis=1) + 1e-12)
        return places[int(np.abs(rest[0] - slopes[:, None] * rest[1:]).sum(axis=1).argmin())]

    for j, term in enumerate(z[1:3], start=1):
        places = np.unique(np.quantile(term, np.linspace(0.06, 0.94, 23))).tolist()
        knees: list[float] = []
        for count in range(1, _MANY):
            for moved in range(count + 1):
                # A new kink goes where it helps most. Then each old one may move.
                kept = knees[1:] if moved else knees
                knees = [*kept, best_knee(term, places, kept)]
            error, found = fit(*hinges(term, knees := sorted(knees)))
            smooth = fit(*(term**power for power in range(2, 2 * count + 2)))[0]
            if _is_kinked(error, smooth, float(curve.distance[rows].mean()), len(rows)):
                turns = np.append(0, found[len(z) :])
                sizes = np.bincount(np.searchsorted(knees, term), minlength=count + 1)
                w, theta = np.append(1, -found[: len(z) - 1]), found[len(z) - 1]
                scale = error / GAUSSIAN_MEAN_ABS
                return [
                    Plane(
                        curve.cols, w - turn * (np.arange(len(z)) == j), theta - shift, scale, size
                    )
                    for turn, shift, size in zip(
                        np.cumsum(turns),
                        np.cumsum(turns * [0, *knees]),
                        sizes * curve.rows.sum() / len(rows),
                        strict=True,
                    )
                ]
    return []


def _is_kinked(error: float, polynomial: float, spline: float, rows: int) -> bool:
    """Whether a broken line's mean error beats a polynomial of as many numbers, and matches a
    spline: by a clear margin, or by a small one on enough rows."""
    clearly = error < min(_FEW_SLACK * polynomial, _KINK_SLACK * spline)
    nat = math.exp(1 / rows)
    return clearly or error < min(polynomial / nat**_KINK_NATS, spline * nat**_SPLINE_NATS)


def _surface(cols: Ints, sample: Sample, usable: Mask) -> Curve:
    """Splines in each term and products of pairs, fitted robustly to the `usable` rows."""
    z = sample.filled[cols]
    known = ~np.isnan(sample.z[cols]).any(axis=0)
    fitted = np.flatnonzero(usable & known)[:_SURFACE_ROWS]
    knots = int(np.clip(len(fitted) / _ROWS_PER_FEATURE / len(cols) - 3, 0, _MOST_KNOTS))
    plain = np.array([np.ones(sample.rows), *z[1:], *(a * b for a, b in combinations(z[1:6], 2))])
    parts, splines = [plain.take(fitted, axis=1).T], []
    for term in z[1:]:
        ordered = np.sort(term[fitted])
        edges = np.unique(ordered[np.linspace(0, len(fitted) - 1, knots + 2).astype(int)])
        if len(edges) > 1:
            splines.append(
                (term.clip(edges[0], edges[-1]), np.r_[[edges[0]] * 3, edges, [edges[-1]] * 3])
            )
            parts.append(BSpline.design_matrix(term[fitted], splines[-1][1], 3).toarray())
    found = _least_absolute(np.hstack(parts), z[0, fitted])
    slopes, *heights = np.split(found, np.cumsum([part.shape[1] for part in parts[:-1]], dtype=int))
    bends = (BSpline(t, c, 3)(term) for (term, t), c in zip(splines, heights, strict=True))
    distance = np.where(known, np.abs(z[0] - slopes @ plain - sum(bends)), np.nan)
    # Its noise is seldom even along it, so the rows on it are counted generously.
    reach = 10 * np.nanmedian(distance[usable]) + 0.02
    return Curve(cols, distance, usable & (distance <= reach))


def joined(
    pieces: Sequence[tuple[Plane, Mask]], sample: Sample, unclaimed: Mask
) -> tuple[Curve, list[Plane]] | None:
    """The curve that fits several planes' rows as well as they do, and the planes it replaces."""
    largest = sorted((plane for plane, _ in pieces), key=lambda plane: -plane.size)[:3]
    for first in {(plane.left, frozenset(plane.cols)): plane for plane in largest}.values():
        related = [
            (plane, rows)
            for plane, rows in pieces
            if first.left in plane.cols
            and len(set(plane.cols) ^ set(first.cols)) <= 1
            and rows.any()
        ]
        if len(related) < 2 or len(first.cols) > 6:
            continue
        usable = np.any([unclaimed, *(rows for _, rows in related)], axis=0)
        curve = surface(first.cols, sample, usable)
        losses = [(curve.loss(plane, sample, rows), plane) for plane, rows in related]
        taken = [(loss, plane) for loss, plane in losses if loss < _NEARLY]
        if len(taken) >= 2:
            overall = np.average([loss for loss, _ in taken], weights=[p.size for _, p in taken])
            if overall < (_MANY_SLACK if len(taken) >= _MANY else _FEW_SLACK):
                return curve, [plane for _, plane in taken]
    return None


def _least_absolute(features: Floats, values: Floats, rounds: int = 5) -> Floats:
    """Near enough to the CPL fit for a comparison, by least squares reweighted `rounds` times."""
    fit, weights = np.zeros(features.shape[1]), np.ones(len(values))
    for done in range(rounds + 1):
        if done:
            distance = np.abs(values - features @ fit)
            weights = 1 / np.maximum(distance, middle(distance) + 1e-12)
        gram = (features.T * weights) @ features
        gram += np.diag(1e-10 * np.diag(gram) + 1e-300)
        fit[:] = np.linalg.solve(gram, (weights * values) @ features)
    return fit
