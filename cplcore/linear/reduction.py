"""Step 4: raise the cost level λ while Φ ≤ τ2, and report the equation that is left."""

from dataclasses import dataclass, replace

import numpy as np

from cplcore.arrays import Ints
from cplcore.linear.dependency import Dependency, PathStep
from cplcore.linear.lines import Fitter, Line
from cplcore.rules.rule import CLOSE
from cplcore.solver import kept_features

# The path is traced on at most this many of a group's rows, evenly spread over its left column.
_PATH_ROWS = 1000
# It starts from the group's terms and the most helpful other columns, this many in all.
_PATH_COLUMNS = 8
# Columns that step 3 found idle cost this many times more, so that they go first.
_IDLE_SURCHARGE = 4.0
_BEFORE_NEXT = 0.8


@dataclass(frozen=True)
class Stop:
    lam: float
    cols: Ints
    phi: float


@dataclass(frozen=True, eq=False)
class Equation:
    """One equation of a group as step 3 leaves it, from which step 4 starts."""

    line: Line
    rows: Ints
    group: int
    tolerance: float
    exact_to: float | None
    strength: float
    tau1: float
    path: tuple[Stop, ...]
    curved: bool = False


def trace_path(fitter: Fitter, line: Line, rows: Ints) -> tuple[Stop, ...]:
    """The columns that Ψ keeps as λ rises, and the Φ of their refit."""
    columns = fitter.columns
    if len(rows) > _PATH_ROWS:
        ordered = rows[np.argsort(columns.values[line.cols[0]][rows])]
        rows = ordered[np.linspace(0, len(rows) - 1, _PATH_ROWS).astype(np.int64)]
    prices = fitter.prices[rows] / (fitter.prices[rows].sum() or 1)
    for idle in (_idle_columns(fitter, line, rows), line.cols[:0]):
        cols = np.concatenate([line.cols, idle])
        z = columns.scaled(cols, rows)
        costs = columns.costs[cols[1:]] * np.where(np.isin(cols[1:], idle), _IDLE_SURCHARGE, 1)
        entries = kept_features(
            np.column_stack([z[1:].T, np.ones(len(rows))]),
            delta=z[0],
            prices=prices,
            feature_costs=np.append(costs, 0),
        )
        stops = [
            Stop(lam, cols[np.append(True, kept[:-1])], fit.value) for lam, kept, fit in entries
        ]
        # Among near-copies the path can miss the group's own terms. Then it starts from them.
        own = [stop for stop in stops if np.array_equal(stop.cols, line.cols)]
        if own:
            break
    # Measured on some of the rows, Φ is a little off. The group's own stop tells by how much.
    shift = line.phi - own[0].phi if own else 0.0
    return tuple(replace(stop, phi=max(stop.phi + shift, 0.0)) for stop in stops)


def _idle_columns(fitter: Fitter, line: Line, rows: Ints) -> Ints:
    columns = fitter.columns
    left = columns.sources[line.cols[0]]
    free = [j for j in columns.every if j not in line.cols and not columns.sources[j] & left]
    others = np.array([j for j in free if columns.costs[j] > 0], dtype=np.int64)
    z = columns.scaled(others, rows)
    pull = np.abs((z - z.mean(axis=1, keepdims=True)) @ np.sign(line.on(columns, rows)))
    room = min(_PATH_COLUMNS, len(rows) // 4) - len(line.cols)
    complete = np.argsort(-pull, kind="stable")[: np.count_nonzero(~np.isnan(pull))]
    return others[complete[: max(room, 0)]]


def _largest_lam(path: tuple[Stop, ...], stop: Stop) -> float:
    """The largest λ that is sure to keep the stop's columns: the next change is placed late."""
    later = [other.lam for other in path if other.lam > stop.lam]
    return max(stop.lam, _BEFORE_NEXT * later[0]) if later else stop.lam


def reduced(
    fitter: Fitter, equation: Equation, view: int, tau2: float | None, lam: float | None
) -> Dependency:
    """The dependency at a λ set by hand, or else at the largest λ whose refit has Φ ≤ τ2."""
    line, rows = equation.line, equation.rows
    limit = max(line.allowed, equation.tau1) if tau2 is None else tau2
    # An equation in one column is no dependency, so the last term always stays.
    stops = [stop for stop in equation.path if len(stop.cols) > 1] or equation.path[:1]
    fitting = [s for s in stops if (s.phi <= limit if lam is None else s.lam <= lam)]
    stop = fitting[-1] if fitting else stops[0]
    tolerance, exact_to = equation.tolerance, equation.exact_to
    # A term that is 0 on all of these rows is there to match a parallel rule, and costs nothing.
    dropped = [col for col in line.cols if col not in stop.cols]
    idle = not any(fitter.columns.values[col][rows].any() for col in dropped)
    same = idle and set(stop.cols) <= set(line.cols)
    same = same or (lam is None and stop.phi <= line.allowed >= limit)
    if not same or line.phi > limit:
        best = fitter.minimiser(stop.cols, rows)
        line = fitter.plain(best, rows)
        line = line if line.phi <= max(limit, best.phi) or best.phi > limit else best
        widest = float(np.abs(line.on(fitter.columns, rows)).max())
        if widest > tolerance:
            tolerance, exact_to = widest + line.dust(fitter.columns), None

    columns = fitter.columns
    unit = float(columns.spread[line.cols[0]])
    rule = line.rule(
        columns,
        tolerance,
        view=view,
        group=equation.group,
        rows=len(rows),
        typical_error=line.phi * unit,
        exact_to=exact_to,
        loose=exact_to is None and line.phi > CLOSE,
        curved=bool(equation.curved),
        strength=float(equation.strength),
    )
    return Dependency(
        rule,
        rows,
        phi=line.phi,
        tau1=min(equation.tau1, limit),
        tau2=limit,
        lam=_largest_lam(equation.path, stop) if lam is None else lam,
        phi_unit=unit,
        path=tuple(PathStep(s.lam, tuple(columns.names[s.cols]), s.phi) for s in equation.path),
    )
