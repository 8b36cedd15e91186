"""The one criterion: how many nats a plane saves in describing the rows, against a fair rival.

Without the plane, a row's explained value is described by the best of four backgrounds: the
column's own distribution, its ties, the rows just beside the plane, and the shuffled table, which
obeys the equations found so far. Rows that repeat another on the plane's columns count once.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.cluster.vq import vq

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.search import noise
from cplcore.linear.search.chance import Chance
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.sample import Sample, cells, middle
from cplcore.linear.search.terms import coefficient_cost

# A core must be this many times as dense as its flanks. The edge of a band reaches 2.
OVER_FLANKS = 2.5
# It must hold this many times the rows that it holds in the shuffled table.
_OVER_CHANCE = 1.6
# Prior odds against any one dependency, in nats.
_PRIOR = 4.0
# And against one that holds on only some of the rows, which real tables mimic more easily.
_PRIOR_PART = 6.0
# It must save this many nats per row. With enough rows, the faintest pattern beats chance.
_PER_ROW = 0.2
# The least local sharpness of a dependency: locally, it halves the variance left to explain.
LOCALLY_SHARP = 2.0
# A constant below this share of the noise is 0, and is stated in a nat.
_NO_CONSTANT = 1e-4
_CLUMP_ROWS = 400
# In a table of up to this many columns, residuals are checked for runs along each of them.
_CLOCKS = 24
# Residuals drift if neighbours are this correlated. A broad plane has this share of the rows.
_DRIFTING, _MOST = 0.3, 0.5


@dataclass(frozen=True)
class Evidence:
    gain: float
    """Nats saved, less the cost of stating the plane: the log odds against chance."""
    distinct: float
    """How many different rows vouch for it."""
    stands_out: bool
    """Whether most rows in its core are there because of it."""


def weigh(plane: Plane, sample: Sample, unclaimed: Floats, chance: Floats | None) -> Evidence:
    """What `plane` adds to a view that leaves the rows `unclaimed`.

    With no `chance` table, the explained column's own shape is not held against it either.
    """
    r = plane.residuals(sample.z)
    distance, known = np.abs(r), ~np.isnan(r)
    once = known / _repeats(_row_keys(plane, sample)) if sample.tied[plane.left] else known * 1.0
    pool = once * unclaimed
    total, core = pool.sum() + 1e-9, plane.core
    inside = float(pool @ (distance <= core))
    beside = max(
        (float(pool @ (distance <= times * core)) - inside) / (times - 1)
        for times in (noise.FLANK, noise.FLANK**2)
    )
    by_luck = 0.0 if chance is None else float(pool @ plane.hits(chance))

    own = noise.density(r, plane.scale, plane.tail)
    near = np.flatnonzero(own > 0)
    alone = plane.chance_density if chance is None else sample.density[plane.left][near]
    rival = np.maximum(
        np.maximum(alone, max(beside, by_luck) / total / (2 * core)),
        sample.atom[plane.left][near] * (noise.peak(plane.tail) / plane.scale),
    )
    saved = mixture_gain(own[near] / rival, unclaimed[near], once[near], total - pool[near].sum())
    sharp = saved > _PER_ROW * inside
    if sharp and plane.raw_scale > sample.floor[plane.left]:
        saved *= _independence(
            plane, sample, r, (distance <= 2 * core) & (pool > 0.5), inside > _MOST * once.sum()
        )
    return Evidence(
        gain=saved - _cost(plane, sample, inside, total),
        distinct=inside,
        stands_out=sharp and inside >= max(OVER_FLANKS * beside, _OVER_CHANCE * by_luck),
    )


def _independence(plane: Plane, sample: Sample, r: Floats, members: Mask, broad: bool) -> float:
    """How much each row counts, given that its neighbours' residuals may foretell its own.

    They do along a time series, any stretch of which is nearly straight in a few of its columns.
    Columns that merely drift together count for nothing: their steps show no such relation.
    """
    rows = np.flatnonzero(members)[:_CLUMP_ROWS]
    if len(rows) < 3:
        return 1.0
    # Any column may be the clock. In a wide table, only the likeliest ones are tried.
    clocks = sample.counter | (sample.width <= _CLOCKS) | (plane.weights(sample.width) != 0)
    cols = np.flatnonzero(clocks & (np.arange(sample.width) != plane.left))
    orders = np.argsort(cells(sample.filled, cols, rows))
    ordered = (r[rows] - r[rows].mean())[orders]
    lags = np.einsum("ij,ij->i", ordered[:, 1:], ordered[:, :-1]) / (
        ordered[0] @ ordered[0] + 1e-300
    )
    clock = int(lags.argmax())
    # Some of it is luck, but the nearer it is to 1, the less luck there is in it.
    correlation = max(0.0, lags[clock] - 2.5 * (1 - lags[clock] ** 2) / math.sqrt(len(rows)))
    # A line that bends along its one term is a curve, and its steps along that are all noise.
    if correlation > _DRIFTING and not (broad and len(plane.cols) == 2):
        steps = np.diff([sample.filled[plane.left, rows[orders[clock]]], ordered[clock]])
        own, left_over = (middle(np.abs(step - middle(step))) for step in steps)
        if own < LOCALLY_SHARP * left_over:
            return 0.0
    return 1.0 if plane.curved else (1 - correlation) / (1 + correlation)


def _row_keys(plane: Plane, sample: Sample) -> NDArray[np.uint64]:
    """Equal for rows with the same explained value whose terms differ by less than the noise."""
    if not sample.tied[plane.left]:
        return sample.keys[plane.left]
    return _mixed(sample.keys[plane.left], sample.filled, plane.cols, plane.w / (2 * plane.core))


@njit(nogil=True, cache=True)
def _mixed(own: NDArray[np.uint64], z: Floats, cols: Ints, steps: Floats) -> NDArray[np.uint64]:
    """The keys `own`, hashed with the whole number of steps in each of the other columns."""
    keys = own.copy()
    for j in range(1, len(cols)):
        column, step = z[cols[j]], steps[j]
        for i in range(len(keys)):
            cell = np.uint64(np.int64(np.floor(min(max(column[i] * step, -1e18), 1e18))))
            keys[i] = (keys[i] ^ keys[i] >> np.uint64(29) ^ cell) * np.uint64(0x9E3779B97F4A7C15)
    return keys


def _cost(plane: Plane, sample: Sample, rows: float, pool: float) -> float:
    """Nats to state the plane's columns, coefficients, constant, noise and size."""
    each = coefficient_cost(plane.scale, rows)
    cost = _PRIOR + _PRIOR_PART * (rows < 0.8 * pool) + math.log(1 + rows)
    constant = plane.theta - plane.w @ sample.zero[plane.cols]
    cost += each if abs(constant) > _NO_CONSTANT * plane.scale else min(each, 1.0)
    if plane.borrowed:
        return cost
    # Whole numbers in the table's units are quickly stated.
    slopes = np.abs(plane.coefficients(sample)[1:])
    whole = (np.abs(slopes - slopes.round()) < 1e-6) & (slopes > 0.5)
    cost += np.where(whole, np.minimum(each, 1 + 2 * np.log1p(slopes)), each).sum()
    return cost + math.log(math.comb(sample.width, len(plane.cols)) * len(plane.cols))


@njit(nogil=True, cache=True, fastmath=noise.FAST, error_model="numpy")
def mixture_gain(ratio: Floats, unclaimed: Floats, once: Floats, far: float) -> float:
    """The log-likelihood ratio at the best share of the unclaimed rows for the plane.

    `ratio` is its density over the rival's on the rows within reach; `far` counts the others.
    """
    share, gain = 0.5, 0.0
    for _ in range(8):
        taken, left = 1e-9, far + 1.0
        for i in range(len(ratio)):
            likelihood = 1.0 + share * unclaimed[i] * (ratio[i] - 1.0)
            taken += once[i] * unclaimed[i] * share * ratio[i] / likelihood
            left += once[i] * unclaimed[i] * (1.0 - share) / likelihood
        share = taken / (taken + left)
    product = 1.0  # of the likelihoods of rows that count in full: one logarithm serves many
    for i in range(len(ratio)):
        likelihood = 1.0 + share * unclaimed[i] * (ratio[i] - 1.0)
        if once[i] == 1.0:
            product *= likelihood
        else:
            gain += once[i] * math.log(likelihood)
        if not 1e-100 < product < 1e100:
            gain, product = gain + math.log(product), 1.0
    return gain + math.log(product) + far * math.log1p(-share)


@njit(nogil=True, cache=True)
def _repeats(keys: NDArray[np.uint64]) -> Floats:
    """For each row, how many rows have its key."""
    rows, size = len(keys), 4
    while size < 2 * rows:
        size *= 2
    table, counts = np.empty(size, np.uint64), np.zeros(size, np.int32)
    slots, result = np.empty(rows, np.int64), np.empty(rows)
    for i in range(rows):
        key = keys[i]
        slot = np.int64((key >> np.uint64(32)) & np.uint64(size - 1))
        while counts[slot] > 0 and table[slot] != key:
            slot = (slot + 1) & (size - 1)
        table[slot], slots[i] = key, slot
        counts[slot] += 1
    for i in range(rows):
        result[i] = counts[slots[i]]
    return result


def local_sharpness(plane: Plane, sample: Sample, members: Mask, chance: Chance) -> float:
    """How many times larger its residuals get when its rows are shuffled within their clumps.

    Any d clumps lie on some plane in d columns. A real one is thin within each clump too.
    """
    rows = np.flatnonzero(members)
    if sample.tied[plane.left]:
        first = np.unique(_row_keys(plane, sample)[rows[: 4 * _CLUMP_ROWS]], return_index=True)[1]
        rows = rows[np.sort(first)]
    if not len(rows := rows[:_CLUMP_ROWS]):
        return 0.0
    points = cells(sample.z, plane.cols, rows).T * plane.w
    clumps = min(len(plane.cols), len(points) // 8)
    centres = points[:1]
    for _ in range(clumps - 1):
        # The row at the 90th percentile of distance starts the next clump: far, but not wild.
        distance = vq(points, centres, check_finite=False)[1]
        centres = np.vstack([centres, points[np.argsort(distance)[9 * len(points) // 10]]])
    for _ in range(6):
        clump = vq(points, centres, check_finite=False)[0]
        member = clump == np.arange(len(centres))[:, None]
        centres = member @ points / np.maximum(member.sum(axis=1), 1)[:, None]
    mixed = np.abs(plane.residuals(chance.shuffled(rows, clump)))
    real = middle(np.abs(points.sum(axis=1) - plane.theta))
    return middle(mixed) / max(real, float(sample.floor[plane.left]) / 2)
