"""From the search's planes on a sample to groups of the whole table, with their CPL equations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from cplcore.arrays import Floats, Ints, Mask, largest_first
from cplcore.linear.assignment import Gate, Group, assign
from cplcore.linear.lines import Fitter, Line
from cplcore.linear.reduction import Equation, trace_path
from cplcore.linear.search import noise
from cplcore.linear.search.fitting import best_left, refit
from cplcore.linear.search.plane import Plane, owners
from cplcore.linear.search.sample import Sample

# Two groups are one, with two equations, when this share of their rows is in both.
_SAME_GROUP = 0.8
# A rule is exact when all but this share of its rows, clutter aside, are within rounding.
_INEXACT = 0.01
# If all but this share have no residual at all, the rest are misfits, even by a cent: rounded parts
# would put far more rows off their total.
_SLIPS = 0.05
# Those few may also be far larger than the rest, and have this many times the dust.
_WILD_DUST = 20
# Labelling and fitting take turns until no row moves, or this often.
TURNS = 4
# A τ1 set by hand lets in residuals up to this many times its size: 2.4 standard deviations.
TAU1_REACH = 3.0


@dataclass(frozen=True)
class Split:
    """A view before step 4."""

    groups: tuple[Group, ...]
    labels: Ints
    shared: Mask
    equations: tuple[Equation, ...]


def gathered(views: Sequence[Sequence[Plane]], sample: Sample) -> list[list[list[Plane]]]:
    """Views as lists of groups. A plane on the rows of an earlier group joins that group."""
    result: list[list[list[Plane]]] = []
    seen: list[tuple[list[Plane], Mask]] = []
    for view in views:
        labels, groups = owners(view, sample.z), []
        for k, plane in enumerate(view):
            rows = labels == k
            home = next((g for g, old in seen if _alike(rows, old, sample, [plane, g[0]])), None)
            if home is None:
                groups.append(([plane], rows))
            else:
                home.append(plane)
        # Identities that hold everywhere have nothing to do with each other, and stay apart.
        seen += [(group, rows) for group, rows in groups if rows.mean() < _SAME_GROUP]
        result.append([group for group, _ in groups])
    return [[_independent(group, sample) for group in view] for view in result if view]


def _independent(planes: Sequence[Plane], sample: Sample) -> list[Plane]:
    """A group's planes, each without the explained column of any other whose columns it has.

    With all of those, its refit would slide into that other, and the group would lose an equation.
    """
    result = list(planes)
    for k, j in permutations(range(len(result)), 2):
        plane, other = result[k], result[j]
        if plane.curved or other.curved or not {*other.cols} <= {*plane.cols}:
            continue
        times = plane.weights(sample.width)[other.left]
        w = (plane.weights(sample.width) - times * other.weights(sample.width))[plane.cols]
        scale = math.hypot(plane.scale, times * other.scale)
        kept = (np.abs(w) > scale) & (plane.cols != other.left)
        theta = plane.theta - times * other.theta
        rest = replace(plane, cols=plane.cols[kept], w=w[kept], theta=theta, scale=scale)
        if kept.sum() > 1 and (left := best_left(rest, sample)) is not None:
            rest = refit(rest.solved_for(left), sample, other.hits(sample.z).astype(np.float64))
            result[k] = rest if rest.size else plane
    return result


def _alike(one: Mask, other: Mask, sample: Sample, planes: Sequence[Plane]) -> bool:
    known = ~np.isnan(sum(plane.residuals(sample.z) for plane in planes))
    return bool(np.sum(one & other) > _SAME_GROUP * np.sum((one | other) & known))


def split(view: Sequence[Sequence[Plane]], fitter: Fitter, tau1: float | None) -> Split | None:
    """Label every row and refit every equation, in turns. None if no group is left."""
    values = fitter.columns.values
    view = sorted(view, key=lambda planes: -planes[0].size)
    groups = [
        Group(tuple(_gate(plane, fitter, tau1) for plane in planes), math.log(planes[0].size))
        for planes in view
    ]
    exact: dict[Plane, float | None] = {}
    labels, shared = assign(groups, values)
    for _ in range(TURNS):
        kept = [k for k, group in enumerate(groups) if _viable(group, labels == k, fitter)]
        members = [
            (plane, gate, _rows(gate, labels == k, values))
            for k in kept
            for plane, gate in zip(view[k], groups[k].gates, strict=True)
        ]
        lines = fitter.lines([(gate.line.cols, rows) for _, gate, rows in members])
        gates = {}
        for (plane, gate, rows), line in zip(members, lines, strict=True):
            gate = replace(gate, line=line)
            if exact.get(plane) is None:
                gate, exact[plane] = _tightened(gate, plane, rows, fitter, tau1)
            gates[plane] = gate if tau1 is None else _trimmed(gate, rows, fitter, tau1)
        groups = [replace(groups[k], gates=tuple(gates[p] for p in view[k])) for k in kept]
        view, before = [view[k] for k in kept], labels
        labels, shared = assign(groups, values)
        if np.array_equal(labels, before):
            break

    kept = [k for k, group in enumerate(groups) if _viable(group, labels == k, fitter)]
    if not kept:
        return None
    if len(kept) < len(groups):
        return split([view[k] for k in kept], fitter, tau1)
    labels, order = largest_first(labels, len(groups))
    equations = []
    for number, k in enumerate(order):
        for plane, gate in zip(view[k], groups[k].gates, strict=True):
            rows = _rows(gate, labels == number, values)
            strength = plane.gain / math.log(10)
            found = equation(
                fitter, gate.line, rows, number, gate.tolerance, exact[plane], strength, tau1
            )
            equations.append(replace(found, curved=plane.curved))
    return Split(tuple(groups[k] for k in order), labels, shared, tuple(equations))


def equation(
    fitter: Fitter,
    line: Line,
    rows: Ints,
    group: int,
    tolerance: float,
    exact_to: float | None,
    strength: float,
    tau1: float | None,
) -> Equation:
    """`line` measured on its final rows. The automatic τ1 is the Φ that the group has."""
    phi = fitter.phi(line, rows)
    line = replace(line, phi=phi, allowed=max(line.allowed, phi))
    own = max(phi, line.dust(fitter.columns) / fitter.columns.spread[line.cols[0]])
    path = trace_path(fitter, line, rows)
    return Equation(line, rows, group, tolerance, exact_to, strength, tau1 or own, path)


def _rows(gate: Gate, members: Mask, values: Floats) -> Ints:
    return np.flatnonzero(members & ~np.isnan(gate.line.residuals(values)))


def _viable(group: Group, members: Mask, fitter: Fitter) -> bool:
    counted = members & (fitter.prices > 0)
    values = fitter.columns.values
    return all(len(_rows(g, counted, values)) > 2 * len(g.line.cols) for g in group.gates)


def _gate(plane: Plane, fitter: Fitter, tau1: float | None) -> Gate:
    unit = float(fitter.columns.spread[plane.left])
    tolerance = plane.tolerance
    if tau1 is not None and plane.raw_scale < plane.scale:
        tolerance = min(tolerance, max(TAU1_REACH * tau1, noise.reach(0) * plane.raw_scale))
    return Gate(
        Line.unscaled(fitter.columns, plane.cols, plane.w, plane.theta),
        tolerance=tolerance * unit,
        scale=plane.scale * unit,
        tail=max(plane.tail, 0.0),
        height=math.log(noise.peak(plane.tail) / plane.scale / plane.chance_density),
    )


def exactness(
    line: Line, distance: Floats, fitter: Fitter, spare: Floats
) -> tuple[float, float] | None:
    """The tolerance and `exact_to` of a rule whose residuals are rounding, or None.

    `spare[i]` rows may lie beyond the i-th of the line's rounding errors all the same.
    """
    columns = fitter.columns
    for error, allowed in zip(line.rounding_errors(columns), spare, strict=True):
        if np.count_nonzero(distance > error) <= allowed:
            most = line.most_dust(columns)
            if _is_mostly_perfect(line, distance, fitter):
                most = max(most, min(error / 2, _WILD_DUST * most))
            perfect = distance[distance <= error].max(initial=0) <= most
            return error, 0.0 if perfect else float(columns.step[line.cols[0]])
    return None


def _is_mostly_perfect(line: Line, distance: Floats, fitter: Fitter) -> bool:
    return bool(np.count_nonzero(distance > line.dust(fitter.columns)) <= _SLIPS * len(distance))


def _tightened(
    gate: Gate, plane: Plane, rows: Ints, fitter: Fitter, tau1: float | None
) -> tuple[Gate, float | None]:
    """An exact rule lets in rounding and nothing else, unless a τ1 set by hand allows more."""
    unit = float(fitter.columns.spread[plane.left])
    distance = np.abs(gate.line.on(fitter.columns, rows))
    errors = np.array(gate.line.rounding_errors(fitter.columns))
    # Clutter falls evenly, so some of it lies between the rounding error and the tolerance.
    clutter = plane.clutter / plane.size * 2 * np.maximum(gate.tolerance - errors, 0) / unit
    spare = _INEXACT + np.minimum(1.5 * clutter, 0.25)
    if _is_mostly_perfect(gate.line, distance, fitter):
        spare[0] = max(spare[0], _SLIPS)
    found = exactness(gate.line, distance, fitter, len(rows) * spare)
    if found is None:
        return gate, None
    error, exact_to = found
    if tau1 is not None and TAU1_REACH * tau1 * unit > error:
        return gate, exact_to if distance.max() <= error else None
    height = -math.log(2 * error / unit * plane.chance_density)
    return replace(gate, tolerance=error, scale=math.inf, tail=0.0, height=height), exact_to


def _trimmed(gate: Gate, rows: Ints, fitter: Fitter, tau1: float) -> Gate:
    """Step 3 as printed: omit the furthest rows until Φ ≤ τ1.

    A group that loses half of its rows that way was a slice of something thicker, and loses all.
    """
    distance = np.abs(gate.line.on(fitter.columns, rows))
    order = np.argsort(distance)
    distance, prices = distance[order], fitter.prices[rows][order]
    unit = fitter.columns.spread[gate.line.cols[0]]
    fits = np.cumsum(prices * distance) <= tau1 * unit * np.cumsum(prices)
    if fits.all():
        return gate
    first_out = int(fits.argmin())
    tolerance = np.nextafter(distance[first_out] - gate.line.dust(fitter.columns), 0)
    return replace(gate, tolerance=float(tolerance) if 2 * first_out >= len(rows) else -1.0)
