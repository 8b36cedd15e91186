"""Tables with several computed columns: state their formulas, and search the other columns.

Each identity doubles the forms that a group's rule can take. With several, one rule would be found
piecemeal, in a different form on each part of its rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from itertools import combinations

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.linear.search.chance import Chance
from cplcore.linear.search.curves import Curve
from cplcore.linear.search.evidence import weigh
from cplcore.linear.search.noise import BOX
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import ROUNDING_NOISE, Sample
from cplcore.linear.search.views import Effort, find_views
from cplcore.progress import Progress

_FEWEST = 2  # the search copes with the two forms that one identity allows
_WIDEST, _LONGEST = 20, 5  # columns in the table and in a formula: every subset is tried
# Subsets are tried on this many batches of this many rows, so that some batch has no mistyped row.
_BATCHES, _BATCH_ROWS = 6, 30
_FLAT = 2.0  # a variance, in units of that of rounding
_HOLDS = 0.97  # the share of the rows on which a formula is within rounding
# Its rounding is at most this share of each term's spread. Coarser columns obey anything.
_SHARP = 0.02
_PERFECT = 1e-6  # of the rounding: residuals this small are the arithmetic's
_LIKE = 1.5  # residuals within this factor of a column's rounding may be that rounding
_CLOSEST = 0.9  # the share of the rows that a formula is fitted to
_AS_GOOD = 1.1  # a shorter form of a rule may have this many times its error


def find_views_apart(
    sample: Sample, effort: Effort, loosest: float, rng: np.random.Generator, progress: Progress
) -> tuple[list[list[Plane]], list[Curve]]:
    """`find_views`, with the computed columns set aside if there are several."""
    formulas = _formulas(sample) if sample.target < 0 else []
    computed = _computed(formulas, sample)
    chance = Chance(sample, [], rng) if computed else None
    stated = [p for col, w in computed.items() if chance and (p := _plane(w, col, sample, chance))]
    if len(stated) < _FEWEST:
        return find_views(sample, effort, loosest, rng, progress)
    others = np.setdiff1d(np.arange(sample.width), [plane.left for plane in stated])
    views: list[list[Plane]] = []
    curves: list[Curve] = []
    if len(others) > 1:
        views, curves = find_views(_narrowed(sample, others), effort, loosest, rng, progress)
    views = [
        [_shortened(replace(plane, cols=others[plane.cols]), stated, sample) for plane in view]
        for view in views
    ]
    curves = [replace(curve, cols=others[curve.cols]) for curve in curves]
    return [[plane] for plane in stated] + views, curves


def _formulas(sample: Sample) -> list[Floats]:
    """Weights of independent identities: those with no residual first, and then the shortest."""
    usable = np.flatnonzero(~np.isnan(sample.z).any(axis=1) & (sample.floor < _SHARP))
    if len(usable) > _WIDEST or sample.rows < 2 * _BATCH_ROWS:
        return []
    found: list[Floats] = []
    for cols, rows in _candidates(sample, usable):
        inside = [weights for weights in found if {*np.flatnonzero(weights)} <= {*cols}]
        if any(_is_perfect(weights, sample) for weights in inside):
            continue
        weights = _verified(cols, rows, sample)
        if weights is not None and (not inside or _is_perfect(weights, sample)):
            found.append(weights)
    chosen: list[Floats] = []
    for weights in sorted(found, key=lambda w: (not _is_perfect(w, sample), np.count_nonzero(w))):
        if np.linalg.matrix_rank([*chosen, weights], tol=_SHARP) > len(chosen):
            chosen.append(weights)
    return chosen if len(chosen) >= _FEWEST else []


def _candidates(sample: Sample, usable: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Subsets that are flat within rounding on a batch of rows, shortest first, with those rows."""
    count = min(_BATCHES, sample.rows // _BATCH_ROWS)
    z = sample.z[usable, : count * _BATCH_ROWS].reshape(len(usable), count, _BATCH_ROWS)
    z = (z - z.mean(axis=2, keepdims=True)).swapaxes(0, 1)
    # In units of the rounding, which is taken as no finer than the eigenvalues can resolve.
    z = z / np.maximum(sample.floor[usable], 1e-5)[:, None]
    covariances = z @ z.swapaxes(1, 2) / _BATCH_ROWS
    flat = (np.linalg.eigvalsh(covariances) < _FLAT).sum(axis=1)
    if not len(usable) or flat.max() < _FEWEST:
        return
    batches = np.argsort(-flat, kind="stable")[:2]
    covariances = covariances[batches]
    for size in range(2, min(_LONGEST, len(usable)) + 1):
        subsets = np.array(list(combinations(range(len(usable)), size)))
        least = np.linalg.eigvalsh(covariances[:, subsets[:, :, None], subsets[:, None, :]])[..., 0]
        for k in np.flatnonzero(least.min(axis=0) < _FLAT):
            first = batches[least[:, k].argmin()] * _BATCH_ROWS
            yield usable[subsets[k]], first + np.arange(_BATCH_ROWS)


def _verified(cols: Ints, rows: Ints, sample: Sample) -> Floats | None:
    """The weights on all columns, of length 1, if these obey one equation that needs them all."""
    if sample.kin[np.ix_(cols, cols)].any():
        return None
    z = sample.z[cols]
    for _ in range(3):  # least squares, on the batch and then on the rows that are closest
        near = z[:, rows] - z[:, rows].mean(axis=1, keepdims=True)
        w = np.linalg.svd(near, full_matrices=False)[0][:, -1]
        off = np.abs(w @ z - np.median(w @ z))
        rows = np.flatnonzero(off <= np.quantile(off, _CLOSEST))
    weights = np.zeros(sample.width)
    weights[cols] = w
    error = _rounding(weights, sample).sum()
    varies = (z != np.median(z, axis=1, keepdims=True)).mean(axis=1) > 1 - _HOLDS
    sharp = error < _SHARP * np.abs(w).min() and varies.all()
    return weights if sharp and np.mean(off <= error) >= _HOLDS else None


def _rounding(weights: Floats, sample: Sample) -> Floats:
    """The most that each column's rounding adds to a residual."""
    return np.abs(weights) * sample.floor / ROUNDING_NOISE / 2


def _error(weights: Floats, sample: Sample) -> float:
    """The largest residual, mistyped rows aside."""
    off = weights @ np.nan_to_num(sample.z)
    return float(np.quantile(np.abs(off - np.median(off)), _HOLDS))


def _is_perfect(weights: Floats, sample: Sample) -> bool:
    return _error(weights, sample) <= _PERFECT * _rounding(weights, sample).sum() + 1e-9


def _computed(formulas: Sequence[Floats], sample: Sample) -> dict[int, Floats]:
    """The formulas by a column each, such that the other columns determine them all.

    A rounded result is a column whose rounding is the size of the residuals. Then a column that
    other formulas do not use is preferred; then the smallest if it is rounded, as a share of
    another is, and else the largest.
    """
    uses, done = np.count_nonzero(formulas, axis=0), []
    computed: dict[int, Floats] = {}
    for weights in sorted(formulas, key=lambda weights: _is_perfect(weights, sample)):
        done.append(weights)
        cols, size = np.flatnonzero(weights), np.abs(weights)
        unlike, units = np.zeros((2, sample.width))
        if not _is_perfect(weights, sample):
            shares = _rounding(weights, sample) / _error(weights, sample)
            unlike, units = np.abs(np.log(shares + 1e-300)) > np.log(_LIKE), sample.spread
        for col in sorted(cols.tolist(), key=lambda j: (unlike[j], uses[j], units[j], -size[j])):
            if np.linalg.matrix_rank(np.array(done)[:, [*computed, col]], _SHARP) == len(done):
                computed[col] = weights
                break
    return computed if len(computed) == len(formulas) else {}


def _plane(weights: Floats, computed: int, sample: Sample, chance: Chance) -> Plane | None:
    """The formula for its computed column, unless chance would explain it."""
    cols = np.append(computed, np.setdiff1d(np.flatnonzero(weights), computed))
    weights = weights / weights[computed]
    noise = 2 * ROUNDING_NOISE * _error(weights, sample)
    theta = float(np.median(weights[cols] @ sample.z[cols]))
    scale = max(noise, float(sample.floor[computed]))
    plane = Plane(cols, weights[cols], theta, scale, tail=BOX, raw_scale=noise)
    plane = replace(plane, size=float(plane.hits(sample.z).sum()))
    evidence = weigh(plane, sample, np.ones(sample.rows), chance.table)
    return replace(plane, gain=evidence.gain) if evidence.stands_out else None


def _shortened(plane: Plane, formulas: Sequence[Plane], sample: Sample) -> Plane:
    """With a computed column in the place of its parts, where that fits as well."""
    rows = np.flatnonzero(plane.hits(sample.z))
    for formula in formulas:
        parts = np.isin(plane.cols[1:], formula.cols)
        whole = np.setdiff1d(formula.cols, plane.cols)
        if parts.sum() < 2 or len(whole) != 1 or plane.curved:
            continue
        cols = np.concatenate([plane.cols[:1], plane.cols[1:][~parts], whole])
        z = sample.z[np.ix_(cols, rows)]
        *slopes, theta = np.linalg.lstsq(np.vstack([z[1:], np.ones(len(rows))]).T, z[0])[0]
        short = replace(plane, cols=cols, w=np.append(1.0, np.negative(slopes)), theta=theta)
        errors = [np.abs(each.residuals(sample.z)[rows]).mean() for each in (short, plane)]
        if errors[0] <= _AS_GOOD * errors[1] + _PERFECT * plane.scale:
            plane = short
    return plane


def _narrowed(sample: Sample, cols: Ints) -> Sample:
    whole = ("origin", "target", "kin")
    parts = {f.name: getattr(sample, f.name)[cols] for f in fields(sample) if f.name not in whole}
    return replace(sample, **parts, kin=sample.kin[np.ix_(cols, cols)])
