"""Where rough planes come from: regressions, pencils and climbing slabs."""

import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search import noise, pencils, pursuit, terms
from cplcore.linear.search.fitting import explained
from cplcore.linear.search.judge import Judge
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample
from cplcore.linear.search.scan import scan
from cplcore.progress import Progress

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
_WORTH_FITTING = 7.0
# Scales are eight times apart, down to this half-width. Each gives this many planes at most.
_THINNEST, _PER_SCALE = 0.002, 60
# Pencils are dealt to threads in batches of this many subsets, each with its own seed.
_BATCH, _THREADS = 256, min(os.cpu_count() or 1, 8)
_GROUPS_REGRESSED = 4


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
    """Planes as rows of arrays. `cols` is padded with -1."""

    cols: NDArray[np.int64]
    w: Floats
    theta: Floats

    @classmethod
    def of(cls, planes: Sequence[tuple[Ints, Floats, float]]) -> "_Rough":
        most = max((len(cols) for cols, _, _ in planes), default=1)
        cols, w = np.full((len(planes), most), -1), np.zeros((len(planes), most))
        for k, (used, weights, _) in enumerate(planes):
            cols[k, : len(used)], w[k, : len(used)] = used, weights
        return cls(cols, w, np.array([theta for _, _, theta in planes], dtype=np.float64))


class _Proposer:
    """Proposes planes for a pool of rows, best first."""

    def __init__(
        self, sample: Sample, pool: Ints, chance: Floats, rng: np.random.Generator
    ) -> None:
        self.sample, self.pool, self.rng = sample, pool, rng
        few = pool[:_SCANNED_ROWS]
        z, luck, atom = (np.take(a, few, axis=1) for a in (sample.z, chance, sample.atom))
        self._scanned = (z, luck, atom, np.take(sample.keys, few, axis=1))

    def ranked(self, roughs: Sequence[_Rough]) -> Iterator[Plane]:
        """The planes that look promising, each at the scale where it stands out most."""
        promising = []
        for source, rough in enumerate(roughs):
            scores = self._scan(rough)
            # Only the best at each scale, or thick slabs would crowd out the thin planes.
            for scale in np.unique(scales := np.log2(scores[:, 1].clip(_THINNEST)) // 3):
                places = np.flatnonzero((scales == scale) & (scores[:, 0] > _WORTH_FITTING))
                best = places[np.argsort(-scores[places, 0], kind="stable")[:_PER_SCALE]]
                promising += [(*scores[k].tolist(), source, k // 2) for k in best.tolist()]
        for score, width, left, source, k in sorted(promising, key=lambda entry: -entry[0]):
            rough = roughs[source]
            used = rough.cols[k] >= 0
            scale = width / noise.CORE * abs(rough.w[k, int(left)])
            plane = Plane(rough.cols[k, used], rough.w[k, used], rough.theta[k], scale, gain=score)
            yield plane.solved_for(int(left))

    def _scan(self, rough: _Rough) -> Floats:
        s = self.sample
        fixed = (s.floor, s.grain, s.counter, s.target)
        return scan(*self._scanned, *fixed, rough.cols, rough.w, rough.theta)

    def regressions(self, rows: Ints, set_aside: Mask) -> _Rough:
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
                terms.RESOLVED * local[0, 0] + 1e-300,
            )
            w = np.append(1.0, -slopes[1:])
            if slopes.any():
                planes.append((offered[w != 0], w[w != 0], w @ mean[offered]))
        return _Rough.of(planes)

    def climbs(self, starts: int, set_aside: Mask) -> _Rough:
        s = self.sample
        cols = np.flatnonzero(~set_aside | (np.arange(s.width) == s.target))
        if not 2 <= len(cols) <= min(_CLIMB_COLUMNS, len(self.pool) // _CLIMB_ROWS):
            return _Rough.of([])
        w, theta = pursuit.climb(s.filled[np.ix_(cols, self.pool)], starts, self.rng)
        return _Rough(np.tile(cols, (starts, 1)), w, theta)

    def pencils(
        self, count: int, hints: Sequence[Ints], known: Sequence[Plane], progress: Progress
    ) -> _Rough:
        """Planes on `count` subsets of columns, some like `hints`, avoiding the `known` planes."""
        s = self.sample
        subsets = self._subsets(count, hints)
        if not len(subsets):
            return _Rough.of([])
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

        parts: list[tuple[Floats, Floats]] = []
        starts = range(0, len(subsets), _BATCH)
        with ThreadPoolExecutor(_THREADS) as threads:
            for wave in range(0, len(starts), 4 * _THREADS):
                progress(0.0, "Looking for equations")
                parts += threads.map(batch, starts[wave : wave + 4 * _THREADS])
        return _Rough(subsets, *(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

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
    roughs = [_Rough.of([(plane.cols, plane.w, plane.theta) for plane in found])]
    if budget.regressions:
        roughs.append(proposer.regressions(pool, set_aside))
        # The rows of a known group may obey a further equation.
        hits = [plane.hits(sample.z)[pool] for plane in judge.known]
        for rows in sorted(hits, key=np.count_nonzero)[-_GROUPS_REGRESSED:]:
            if max(judge.fewest, 2 * sample.width) < rows.sum() < 0.9 * len(pool):
                own = [p for p, h in zip(judge.known, hits, strict=True) if h[rows].mean() > 0.5]
                roughs.append(proposer.regressions(pool[rows], explained(own, sample)))
    hints = [plane.cols for plane in (*found, *judge.known, *islice(proposer.ranked(roughs), 3))]
    # A small pool has no room for a rare group, and soon shows the others.
    budget = budget.share(min(1.0, 0.2 + len(pool) / sample.rows))
    roughs.append(proposer.pencils(max(int(budget.subsets), 64), hints, judge.known, progress))
    roughs.append(proposer.climbs(max(int(budget.climbs), 8), set_aside))
    return proposer.ranked(roughs)
