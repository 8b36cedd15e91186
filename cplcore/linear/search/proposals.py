"""Where rough planes come from: regressions, pencils, climbing slabs, and the planes found so far."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search import noise, pencils, pursuit, terms
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample
from cplcore.linear.search.scan import scan

# Pencils are tried on subsets of at most this many columns. Longer equations grow from shorter
# ones, or come from regressions and climbing.
_LARGEST_SUBSET = 6
# Among subsets drawn blindly, how often each size from 2 up is taken. Triples get most: there
# are many, and a rare group can still be hit by luck.
_BLIND_SIZES = np.array([0.05, 0.65, 0.2, 0.07, 0.03])
_GUIDED_SIZES = np.array([0.1, 0.35, 0.35, 0.15, 0.05])
# Histograms of breakpoints, for noise from a tenth of the spread down to none.
_BINS = np.array([32, 128, 512, 2048])
# Climbing needs this many rows per column, and slows down past this many columns.
_CLIMB_ROWS, _CLIMB_COLUMNS = 15, 48
_SCANNED_ROWS = 1024
# A proposal that scores fewer nats than this in the scan is not worth fitting.
_WORTH_FITTING = 10.0
# Pencils are dealt to threads in batches of this many subsets, each with its own seed.
_BATCH = 512
# A plane is turned about a term with one value on this share of its rows, or another such column.
_TIED_TERM, _TIED_OTHER = 0.3, 0.8


@dataclass(frozen=True)
class Rough:
    """Planes as rows of arrays. `cols` is padded with -1."""

    cols: NDArray[np.int64]
    w: Floats
    theta: Floats

    @classmethod
    def of(cls, planes: Sequence[tuple[Ints, Floats, float]]) -> "Rough":
        most = max((len(cols) for cols, _, _ in planes), default=1)
        cols, w = np.full((len(planes), most), -1), np.zeros((len(planes), most))
        for k, (used, weights, _) in enumerate(planes):
            cols[k, : len(used)], w[k, : len(used)] = used, weights
        return cls(cols, w, np.array([theta for _, _, theta in planes], dtype=np.float64))


class Proposer:
    """Proposes planes for a pool of rows, best first."""

    def __init__(self, sample: Sample, pool: Ints, chance: Floats, rng: np.random.Generator):
        self.sample, self.pool, self.rng = sample, pool, rng
        few = pool[:_SCANNED_ROWS]
        self._scanned = [np.take(a, few, 1) for a in (sample.z, chance, sample.atom, sample.keys)]

    def ranked(self, roughs: Sequence[Rough]) -> Iterator[Plane]:
        """The planes that look promising, each at the scale where it stands out most."""
        found = [(rough, self._scan(rough)) for rough in roughs]
        promising = [
            (-scores[k, 0], source, k)
            for source, (_, scores) in enumerate(found)
            for k in np.flatnonzero(scores[:, 0] > _WORTH_FITTING).tolist()
        ]
        for _, source, place in sorted(promising):
            (rough, scores), k = found[source], place // 2
            used, (score, width, left) = rough.cols[k] >= 0, scores[place]
            plane = Plane(rough.cols[k, used], rough.w[k, used], rough.theta[k], scale=0.0)
            yield replace(plane.solved_for(int(left)), scale=width / noise.CORE, gain=score)

    def _scan(self, rough: Rough) -> Floats:
        s = self.sample
        fixed = (s.floor, s.grain, s.counter, s.target)
        return scan(*self._scanned, *fixed, rough.cols, rough.w, rough.theta)

    def regressions(self, rows: Ints, set_aside: Mask) -> Rough:
        """Each column explained by the others on `rows`: finds what holds on most of them."""
        s = self.sample
        mean, cov = terms.covariance(s.filled[:, rows[:2000]], np.ones(len(rows[:2000])))
        spread = np.sqrt(np.diag(cov)) + 1e-12
        planes = []
        for left in [s.target] if s.target >= 0 else np.flatnonzero(~set_aside).tolist():
            others = np.flatnonzero(~set_aside & ~s.kin[left] & (np.arange(s.width) != left))
            closest = np.argsort(-np.abs(cov[left, others]) / spread[others], kind="stable")
            offered = np.append(left, others[closest[: min(len(rows) // 3, 16)]])
            local = cov[np.ix_(offered, offered)]
            # Starting from every term finds a sum whose parts each say little on their own.
            _, slopes = terms.stepwise(
                local,
                np.ones(len(offered), dtype=bool),
                np.full(len(offered), math.log(len(rows) * s.width)),
                float(min(len(rows), 2000)),
                max(s.floor[left] ** 2, 1e-13 * local[0, 0]),
            )
            w = np.append(1.0, -slopes[1:])
            if slopes.any():
                planes.append((offered[w != 0], w[w != 0], w @ mean[offered]))
        return Rough.of(planes)

    def climbs(self, starts: int, set_aside: Mask) -> Rough:
        s = self.sample
        cols = np.flatnonzero(~set_aside | (np.arange(s.width) == s.target))
        if not 2 <= len(cols) <= min(_CLIMB_COLUMNS, len(self.pool) // _CLIMB_ROWS):
            return Rough.of([])
        w, theta = pursuit.climb(s.filled[np.ix_(cols, self.pool)], starts, self.rng)
        return Rough(np.tile(cols, (starts, 1)), w, theta)

    def pencils(self, count: int, hints: Sequence[Ints], known: Sequence[Plane]) -> Rough:
        """Planes on `count` subsets of columns, some like `hints`, avoiding the `known` planes."""
        s = self.sample
        subsets = self._subsets(count, hints)
        obeyed = np.zeros(len(self.pool), dtype=np.uint64)
        barred = np.zeros(len(subsets), dtype=np.uint64)
        z, keys = np.take(s.z, self.pool, axis=1), np.take(s.keys, self.pool, axis=1)
        for k, plane in enumerate(known[:64]):
            # A known plane would be the mode of every subset that has all its columns. Half of
            # those look at its rows all the same, since it may be a slab that hides thinner ones.
            covers = np.isin(subsets, plane.cols).sum(axis=1) == len(plane.cols)
            if plane.scale > s.floor[plane.left]:
                covers &= self.rng.random(len(subsets)) < 0.5
            barred[covers] |= np.uint64(1 << k)
            obeyed[np.abs(plane.residuals(z)) <= plane.tolerance] |= np.uint64(1 << k)
        bins, seed = self.rng.choice(_BINS, len(subsets)), int(self.rng.integers(2**30))

        def batch(start: int) -> tuple[Floats, Floats]:
            part = slice(start, start + _BATCH)
            return pencils.densest_planes(
                z, keys, obeyed, subsets[part], barred[part], bins[part], seed + start
            )

        with ThreadPoolExecutor(2) as threads:
            parts = list(threads.map(batch, range(0, len(subsets) + 1, _BATCH)))
        return Rough(subsets, *(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def _subsets(self, count: int, hints: Sequence[Ints]) -> NDArray[np.int64]:
        s, rng = self.sample, self.rng
        most = min(s.width, _LARGEST_SUBSET)
        guided = np.arange(count) < min(count // 2, 1500)
        sizes = np.where(
            guided,
            rng.choice(np.arange(2, 7), count, p=_GUIDED_SIZES),
            rng.choice(np.arange(2, 7), count, p=_BLIND_SIZES),
        )
        if s.width <= 4:
            sizes[rng.random(count) < 0.6] = s.width
        # Sampling without replacement, by the largest of log weight plus Gumbel noise.
        pull = self._affinity()
        subsets = np.empty((count, most), dtype=np.int64)
        logits = np.zeros((count, s.width), dtype=np.float32)
        first = np.log(np.exp(pull).sum(axis=1))
        for place in range(most):
            luck = -np.log(rng.standard_exponential(logits.shape, dtype=np.float32) + 1e-30)
            chosen = np.argmax(logits + luck + (place == 0) * guided[:, None] * first, axis=1)
            subsets[:, place] = s.target if place == 0 and s.target >= 0 else chosen
            logits[guided] += pull[subsets[guided, place]]
            logits[np.arange(count), subsets[:, place]] = -np.inf
        subsets[np.arange(most) >= sizes[:, None]] = -1

        hints = [hint for hint in hints if len(hint) <= most]
        for k in range(min(count // 4, 64 * len(hints))):
            hint = hints[k % len(hints)]
            subsets[-1 - k] = -1
            subsets[-1 - k, : len(hint)] = hint
        kin = np.pad(s.kin, (0, 1))
        return subsets[~kin[subsets[:, :, None], subsets[:, None, :]].any(axis=(1, 2))]

    def _affinity(self) -> NDArray[np.float32]:
        """Log odds, capped, that two columns are correlated in the pool: a group makes them so."""
        z = np.clip(self.sample.filled[:, self.pool], -4, 4).astype(np.float32)
        z -= z.mean(axis=1, keepdims=True)
        z /= np.linalg.norm(z, axis=1, keepdims=True) + 1e-20
        evidence = 0.45 * len(self.pool) * np.square(z @ z.T)
        np.fill_diagonal(evidence, 0)
        return np.minimum(evidence, 2 * math.log(self.sample.width) + 1)


def parallels(plane: Plane, sample: Sample, pool: Ints, least: float) -> list[Plane]:
    """The same slopes with other constants, wherever the pool's residuals bunch up."""
    r = np.sort(plane.residuals(sample.z)[pool])
    r = r[~np.isnan(r)]
    crowd = np.searchsorted(r, r + plane.core, "right") - np.searchsorted(r, r - plane.core)
    wide = noise.FLANK * plane.core
    around = np.searchsorted(r, r + wide, "right") - np.searchsorted(r, r - wide) - crowd
    expected = np.maximum(around / (noise.FLANK - 1), len(r) * plane.chance_density * plane.core)
    crowd[crowd < 2 * expected + 3 * np.sqrt(expected)] = 0
    found: list[Plane] = []
    while len(r) and len(found) < 16 and crowd.max() >= least:
        shift = r[crowd.argmax()]
        found.append(replace(plane, theta=plane.theta + shift, size=crowd.max(), borrowed=True))
        crowd[np.abs(r - shift) <= 2 * plane.core] = 0
    return found


def level(plane: Plane, sample: Sample, pool: Ints) -> Plane:
    """The same columns with no slope, at the value that the explained one has on the pool."""
    values = sample.filled[plane.left, pool]
    middle = float(np.median(values))
    scale = float(np.median(np.abs(values - middle))) + plane.scale
    flat = np.eye(len(plane.cols))[0]
    return Plane(plane.cols, flat, middle, scale, size=len(pool), clutter=0.1 * len(pool))


def turns(plane: Plane, sample: Sample, unclaimed: Floats) -> list[Plane]:
    """The plane turned about one column, to the slope at which it holds the most unclaimed rows.

    That is tried for the columns that have one value on much of the group. Those rows cannot tell
    the coefficient, since any price for tolls fits where there are none, and a local fit is easily
    caught by whichever rows happen to be near.
    """
    r = plane.residuals(sample.z)
    members = np.flatnonzero((np.abs(r) <= plane.core) & (unclaimed > 0.5))[:200]
    if not len(members):
        return []
    own = np.sort(sample.filled[:, members], axis=1)
    # A value that a third of the rows have is at one of these places.
    usual = own[:, [len(members) // 4, len(members) // 2, 3 * len(members) // 4]]
    shares = np.mean(own[:, None] == usual[..., None], axis=2)
    needed = np.where(np.isin(np.arange(sample.width), plane.cols), _TIED_TERM, _TIED_OTHER)
    found = []
    for col in np.flatnonzero((shares.max(axis=1) > needed) & ~sample.kin[plane.left]).tolist():
        axis = usual[col, shares[col].argmax()]
        lever = sample.z[col] - axis
        rows = (np.abs(lever) > 0) & ~np.isnan(r) & (unclaimed > 0.05)
        if col == plane.left or not rows.any():
            continue
        # Each row fits an interval of slopes. The best slope is where most of them overlap.
        middle, half, weight = (
            r[rows] / lever[rows],
            plane.core / np.abs(lever[rows]),
            unclaimed[rows],
        )
        ends = np.concatenate([middle - half, middle + half])
        order = np.argsort(ends)
        depth = np.cumsum(np.concatenate([weight, -weight])[order])
        best = int(depth[:-1].argmax())
        if depth[best] > 1.02 * weight[np.abs(middle) <= half].sum() + 2:
            slope = ends[order[best : best + 2]].mean()
            cols = plane.cols if col in plane.cols else np.append(plane.cols, col)
            w = plane.weights(sample.width)[cols] - slope * (cols == col)
            found.append(replace(plane, cols=cols, w=w, theta=plane.theta - slope * axis))
    return found
