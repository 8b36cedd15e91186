"""Where rough planes come from: regressions, pencils and climbing slabs."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search import noise, pencils, pursuit, terms
from cplcore.linear.search.fitting import explained, is_crowded
from cplcore.linear.search.judge import Judge
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample, cells
from cplcore.linear.search.scan import scan, unlike
from cplcore.progress import Progress
from cplcore.threads import side_by_side

# Pencils are tried on subsets of at most this many columns. Longer equations grow from shorter
# ones, or come from regressions and climbing.
_LARGEST_SUBSET = 6
# Among subsets drawn blindly, how often each size from 2 up is taken. Triples get most: there
# are many, and a rare group can still be hit by luck.
_BLIND_SIZES = np.array([0.05, 0.65, 0.2, 0.07, 0.03])
_GUIDED_SIZES = np.array([0.1, 0.35, 0.35, 0.15, 0.05])
# Correlations point to the same few subsets again and again, so at most this many follow them.
_MOST_GUIDED = 1500
# Among more columns than this, no blind draw would ever hit a group's, so all are guided.
_BLIND_WIDTH = 64
# Many written rules have no constant, and then the origin is a row of the group that needs no
# luck. This share of the subsets of rounded columns count on that.
_PINNED = 0.4
# Histograms of breakpoints, for noise from a tenth of the spread down to none.
_BINS = np.array([32, 128, 512, 2048])
# Climbing needs this many rows per column, and slows down past this many columns.
_CLIMB_ROWS, _CLIMB_COLUMNS = 15, 48
_SCANNED_ROWS = 1024
# A proposal that scores fewer nats than this in the scan is not worth fitting.
_WORTH_FITTING = 7.0
# Scales are eight times apart, down to this half-width. Each gives this many planes at most.
_THINNEST, _PER_SCALE = 0.002, 60
# Pencils are dealt to threads in batches of this many subsets, each with its own seed.
_BATCH = 128
_GROUPS_REGRESSED = 4
# A hint is tried on up to this many subsets, and the columns of a rule in a crowd on this many.
_PER_HINT, _PER_CROWD = 64, 1200


@dataclass(frozen=True)
class Budget:
    """How many subsets of columns a round may try pencils on, and how many slabs may climb."""

    subsets: float
    climbs: float
    regressions: bool = True
    """These give the same planes each time, so a round that tries harder leaves them out."""

    def share(self, share: float) -> "Budget":
        return replace(self, subsets=self.subsets * share, climbs=self.climbs * share)


@dataclass(frozen=True)
class _Rough:
    """Proposals, a row of each array for each."""

    w: Floats
    """Weights on all columns, with 1 on the explained one."""
    theta: Floats
    left: Ints
    width: Floats
    """The half-width of the slab that stands out most."""
    score: Floats

    @classmethod
    def joined(cls, parts: Sequence["_Rough"]) -> "_Rough":
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def __getitem__(self, chosen: Ints | Mask) -> "_Rough":
        return _Rough(*(array[chosen] for array in vars(self).values()))

    def best_first(self) -> "_Rough":
        return self[np.argsort(-self.score, kind="stable")]

    def planes(self) -> Iterator[Plane]:
        for w, theta, left, width, score in zip(*vars(self).values(), strict=True):
            others = np.flatnonzero(w)
            cols = np.concatenate([[left], others[others != left]])
            yield Plane(cols, w[cols], theta, width / noise.CORE, gain=score)


class _Proposer:
    """Proposes planes for a pool of rows, best first."""

    def __init__(
        self, sample: Sample, pool: Ints, chance: Floats, rng: np.random.Generator
    ) -> None:
        self.sample, self.pool, self.rng = sample, pool, rng
        few = pool[:_SCANNED_ROWS]
        z, luck, atom = (np.take(a, few, axis=1) for a in (sample.z, chance, sample.atom))
        self._scanned = (z, luck, atom, np.take(sample.keys, few, axis=1))

    def ranked(self, sources: Sequence[_Rough]) -> Iterator[Plane]:
        """The planes that look promising, but for those that hold the same rows as a better one."""
        rough = _Rough.joined(sources).best_first()
        # Each scale has its own quota, or thick slabs would crowd out the thin planes.
        scales = np.log2(rough.width.clip(_THINNEST)) // 3
        chosen = np.zeros(len(scales), dtype=bool)
        for scale in np.unique(scales):
            some = rough[scales == scale]
            chosen[scales == scale] = unlike(
                self._scanned[0], some.w, some.theta, some.width, _PER_SCALE
            )
        return rough[chosen].planes()

    def scanned(self, cols: Ints, w: Floats, theta: Floats) -> _Rough:
        """Those planes that are worth fitting. They come as rows, with `cols` padded with -1."""
        s = self.sample
        found = scan(*self._scanned, s.floor, s.grain, s.counter, s.target, cols, w, theta)
        worthy = np.flatnonzero(found[:, 0] > _WORTH_FITTING)
        k, left = worthy // 2, found[worthy, 2].astype(np.int64)
        lead, full = w[k, left], np.zeros((len(k), s.width + 1))
        full[np.arange(len(k))[:, None], cols[k]] = w[k] / lead[:, None]
        return _Rough(full[:, :-1], theta[k] / lead, cols[k, left], *found[worthy, 1::-1].T)

    def given(self, planes: Sequence[tuple[Ints, Floats, float]]) -> _Rough:
        most = max((len(cols) for cols, _, _ in planes), default=1)
        cols, w = np.full((len(planes), most), -1), np.zeros((len(planes), most))
        for k, (used, weights, _) in enumerate(planes):
            cols[k, : len(used)], w[k, : len(used)] = used, weights
        return self.scanned(cols, w, np.array([theta for _, _, theta in planes], dtype=np.float64))

    def regressions(self, rows: Ints, set_aside: Mask) -> _Rough:
        """Each column explained by the others on `rows`: finds what holds on most of them."""
        s = self.sample
        mean, cov = terms.covariance(s.filled.take(rows[:2000], axis=1), np.ones(len(rows[:2000])))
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
                terms.RESOLVED * local[0, 0] + 1e-300,
            )
            w = np.append(1.0, -slopes[1:])
            if slopes.any():
                planes.append((offered[w != 0], w[w != 0], w @ mean[offered]))
        return self.given(planes)

    def climbs(self, starts: int, set_aside: Mask, rng: np.random.Generator) -> _Rough:
        s = self.sample
        cols = np.flatnonzero(~set_aside | (np.arange(s.width) == s.target))
        if not 2 <= len(cols) <= min(_CLIMB_COLUMNS, len(self.pool) // _CLIMB_ROWS):
            return self.given([])
        w, theta = pursuit.climb(cells(s.filled, cols, self.pool), starts, rng)
        return self.scanned(np.tile(cols, (starts, 1)), w, theta)

    def pencils(self, subsets: Ints, known: Sequence[Plane]) -> list[Callable[[], _Rough]]:
        """Jobs that try pencils on those subsets of columns, avoiding the `known` planes."""
        s = self.sample
        obeyed = np.zeros(len(self.pool), dtype=np.uint64)
        barred = np.zeros(len(subsets), dtype=np.uint64)
        z, keys = np.take(s.z, self.pool, axis=1), np.take(s.keys, self.pool, axis=1)
        for k, plane in enumerate(known[:64]):
            # A known plane would be the mode of every subset that has all its columns. Half of
            # those look at its rows all the same, since it may be a slab that hides thinner ones.
            covers = np.append(plane.weights(s.width) != 0, 0)[subsets].sum(axis=1) == len(
                plane.cols
            )
            if plane.scale > s.floor[plane.left]:
                covers &= self.rng.random(len(subsets)) < 0.5
            barred[covers] |= np.uint64(1 << k)
            obeyed[np.abs(plane.residuals(z)) <= plane.tolerance] |= np.uint64(1 << k)
        bins, seed = self.rng.choice(_BINS, len(subsets)), int(self.rng.integers(2**30))
        written = np.append(s.rounded, True)[subsets].all(axis=1)
        pinned = written & (self.rng.random(len(subsets)) < _PINNED)

        def batch(start: int) -> _Rough:
            part = slice(start, start + _BATCH)
            w, theta = pencils.densest_planes(
                z,
                keys,
                obeyed,
                subsets[part],
                barred[part],
                bins[part],
                pinned[part],
                s.zero,
                seed + start,
            )
            return self.scanned(subsets[part], w, theta)

        return [partial(batch, start) for start in range(0, len(subsets), _BATCH)]

    def subsets(self, count: int, hints: Sequence[Ints]) -> NDArray[np.int64]:
        """Rows of columns, padded with -1. The first follow correlations, the last `hints`."""
        s, rng = self.sample, self.rng
        most = min(s.width, _LARGEST_SUBSET)
        guided = count if s.width > _BLIND_WIDTH else min(count // 2, _MOST_GUIDED)
        luck = rng.random(count)
        sizes = 2 + np.append(
            np.searchsorted(np.cumsum(_GUIDED_SIZES), luck[:guided]),
            np.searchsorted(np.cumsum(_BLIND_SIZES), luck[guided:]),
        )
        if s.width <= 4:
            sizes[rng.random(count) < 0.6] = s.width
        luck = rng.random((count, most))
        subsets = pencils.drawn_subsets(np.exp(self._affinity()), sizes, guided, s.target, luck)

        hints = [hint for hint in hints if len(hint) <= most]
        hinted = min(count // 4, _PER_HINT * len(hints))
        for k, hint in enumerate(hints):
            turns = subsets[count - hinted + k :: len(hints)]
            turns[:], turns[:, : len(hint)] = -1, hint
        if not s.kin.any():
            return subsets
        kin = np.pad(s.kin, (0, 1))
        return subsets[~kin[subsets[:, :, None], subsets[:, None, :]].any(axis=(1, 2))]

    def _affinity(self) -> Floats:
        """Log odds, capped, that two columns are correlated in the pool: a group makes them so."""
        z = self.sample.tame.take(self.pool, axis=1)
        z -= z.mean(axis=1, keepdims=True)
        z /= np.linalg.norm(z, axis=1, keepdims=True) + 1e-20
        evidence = 0.45 * len(self.pool) * np.square(z @ z.T, dtype=np.float64)
        np.fill_diagonal(evidence, 0)
        return np.minimum(evidence, 2 * math.log(self.sample.width) + 1)


def propose(
    judge: Judge,
    pool: Ints,
    found: Sequence[Plane],
    budget: Budget,
    rng: np.random.Generator,
    progress: Progress,
) -> Iterator[Plane]:
    """Rough planes for the `pool` of rows, best first. The planes `found` serve as hints."""
    sample, set_aside = judge.sample, explained(judge.known, judge.sample)
    proposer = _Proposer(sample, pool, judge.chance.table, rng)
    roughs = [proposer.given([(plane.cols, plane.w, plane.theta) for plane in found])]
    if budget.regressions:
        roughs.append(proposer.regressions(pool, set_aside))
        # The rows of a known group may obey a further equation.
        hits = [plane.hits(sample.z)[pool] for plane in judge.known]
        for rows in sorted(hits, key=np.count_nonzero)[-_GROUPS_REGRESSED:]:
            if max(judge.fewest, 2 * sample.width) < rows.sum() < 0.9 * len(pool):
                own = [p for p, h in zip(judge.known, hits, strict=True) if h[rows].mean() > 0.5]
                roughs.append(proposer.regressions(pool[rows], explained(own, sample)))
    best = islice(_Rough.joined(roughs).best_first().planes(), 3)
    hints = [plane.cols for plane in (*found, *judge.known, *best)]
    # A small pool has no room for a rare group, and soon shows the others.
    budget = budget.share(min(1.0, 0.2 + len(pool) / sample.rows))
    subsets = proposer.subsets(max(int(budget.subsets), 64), hints)
    # The crowd around a rounded rule is likely to be further rules in the same columns.
    for rule in [p for p in found if is_crowded(p) and len(p.cols) <= subsets.shape[1]][:1]:
        same = np.full((min(len(subsets), _PER_CROWD), subsets.shape[1]), -1)
        same[:, : len(rule.cols)] = rule.cols
        subsets = np.vstack([subsets, same])
    jobs = proposer.pencils(subsets, judge.known)
    jobs.insert(0, partial(proposer.climbs, max(int(budget.climbs), 8), set_aside, rng))
    scouted = side_by_side(jobs, partial(progress, 0.0, "Looking for equations"))
    return proposer.ranked([*roughs, *scouted])
