"""A table as the plane estimators see it: its numeric columns, with their scales and rounding."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.errors import InputError
from cplcore.linear.dependency import Note
from cplcore.linear.precision import step_and_dust
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column, Expression
from cplcore.rules.text import number

# A deviation counts for at most this many times the column's 90th percentile of deviations,
# so that wild cells and codes for "missing" do not set its scale.
_WILD = 5.0
# What double precision can vouch for after a few operations, relative to a column's size ...
_FLOAT_ERROR = 64 * np.finfo(np.float64).eps
# ... and relative to its spread, once files have kept 12 digits and planes have been fitted.
_FINEST_STEP = 1e-10
# Scaled values are held below this, so that their squares cannot overflow.
_LARGEST = 1e15
# Powers of ten that a spread may be from 1, and from another: a slope's square must be a number.
_MOST_DECADES, _MOST_DECADES_APART = 250, 100
# Scales are measured on evenly spaced order statistics of at most this many values.
_MEASURED = 20_000


@dataclass(frozen=True)
class Columns:
    """The n columns that can take part in an equation, in the order of their names.

    That order, and not the table's, makes results independent of how the columns were arranged.
    """

    names: pd.Index
    terms: tuple[Expression, ...]
    """What each one holds: a column of the table as it is, or an expression in some."""
    place: Ints
    """Each one's position in the table."""
    values: Floats
    """n x m, in the table's units, with NaN for gaps."""
    centre: Floats
    spread: Floats
    """Mean absolute deviation from the median, guarded against wild cells: the unit of Φ."""
    step: Floats
    """The grid that the values lie on, or 0 if they are not rounded."""
    dust: Floats
    """Differences this small are floating-point error."""
    costs: Floats
    sources: tuple[frozenset[Hashable], ...]
    """The original columns that each one is computed from; itself, if it is an original."""
    target: int | None
    notes: tuple[Note, ...]

    @property
    def every(self) -> Ints:
        return np.arange(len(self.names))

    def scaled(self, cols: Ints, rows: Ints) -> Floats:
        """Those columns on those rows, centred and in units of their spread."""
        z = np.array([self.values[j][rows] for j in cols]).reshape(len(cols), len(rows))
        z -= self.centre[cols, None]
        reach = _LARGEST * self.spread[cols, None]
        return np.clip(z, -reach, reach, out=z) / self.spread[cols, None]

    @cached_property
    def kin(self) -> Mask:
        """n x n: whether two different columns are computed from a common one."""
        others = ~np.eye(len(self.sources), dtype=bool)
        related = [bool(a & b) for a in self.sources for b in self.sources]
        return np.array(related, dtype=bool).reshape(others.shape) & others


def numbers(table: pd.DataFrame, names: pd.Index) -> Floats:
    """Those columns as an n x m array, with NaN for gaps and infinities."""
    values = np.empty((len(names), len(table)))
    for j, name in enumerate(names):
        if name not in table.columns:
            raise InputError(f"The table has no column {name!r}, which the equations use.")
        try:
            values[j] = table[name].to_numpy(dtype=np.float64, na_value=np.nan)
        except (TypeError, ValueError):
            raise InputError(f"The column {name!r} must hold numbers.") from None
    values[np.isinf(values)] = np.nan
    return values


def describe(
    table: pd.DataFrame, counted: Mask, target: Hashable | None, costs: Mapping[Hashable, float]
) -> Columns:
    """Pick out the numeric columns that vary, and measure them on the `counted` rows."""
    numeric = [name for name in table.columns if _is_numeric(table[name])]
    if not numeric:
        raise InputError("The table has no numeric column. An equation needs at least two.")
    names = pd.Index(sorted(numeric, key=str), dtype=object, tupleize_cols=False)
    values = numbers(table, names)
    ordered = [np.sort(column[counted & ~np.isnan(column)]) for column in values]
    varies = np.array([len(v) > 0 and v[-1] - v[0] > _FLOAT_ERROR * abs(v[0]) for v in ordered])
    notes = [note for pair in zip(names, ordered, strict=True) if (note := _constant(*pair))]
    names = names[varies]
    if target is not None and target not in names:
        cause = "is not in the table"
        if target in table.columns:
            cause = "does not vary" if target in numeric else "does not hold numbers"
        raise InputError(f"The column to explain, {target!r}, {cause}.")
    scales = [_scales(column) for column, kept in zip(ordered, varies, strict=True) if kept]
    centre, spread, step, dust = np.reshape(scales, (-1, 4)).T.copy()
    _refuse_extremes(names, spread)
    derived = table.attrs.get("derived", {})
    return Columns(
        names=names,
        terms=tuple(map(Column, names)),
        place=table.columns.get_indexer(names),
        values=values if varies.all() else values[varies],
        centre=centre,
        spread=spread,
        step=step,
        dust=dust,
        costs=np.array([costs.get(name, 1.0) for name in names], dtype=np.float64),
        sources=tuple(_sources(name, derived) for name in names),
        target=None if target is None else names.get_loc(target),
        notes=tuple(notes),
    )


def describe_terms(
    terms: Sequence[Expression], cells: Evaluator, counted: Mask, table: Columns
) -> Columns:
    """Terms in the columns of a `table`, as columns of their own."""
    named = {term.key: term for term in terms}
    read = {key: np.flatnonzero(table.names.isin(term.columns)) for key, term in named.items()}
    values = pd.DataFrame({key: cells.numbers(term) for key, term in named.items()})
    costs: dict[Hashable, float] = {
        key: table.costs[own].max() for key, own in read.items() if len(own)
    }
    found = describe(values, counted, None, costs)
    sources = (frozenset().union(*(table.sources[j] for j in read[key])) for key in found.names)
    return replace(found, terms=tuple(named[key] for key in found.names), sources=tuple(sources))


def _refuse_extremes(names: pd.Index, spread: Floats) -> None:
    if not len(names):
        return
    low, high = np.log10(spread.clip(1e-320, 1e308))[[spread.argmin(), spread.argmax()]]
    if max(-low, high) > _MOST_DECADES or high - low > _MOST_DECADES_APART:
        name, size = (
            (names[spread.argmax()], "large") if high > -low else (names[spread.argmin()], "small")
        )
        raise InputError(
            f"The values of {name!r} are too {size} to compute with. Change its unit, mark such "
            "values as a missing code, or leave the column out."
        )


def _is_numeric(column: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(column, skipna=True)
    return kind in {"floating", "integer", "mixed-integer-float", "decimal", "boolean"}


def _sources(name: Hashable, derived: Mapping[Hashable, Mapping]) -> frozenset[Hashable]:
    if name not in derived:
        return frozenset([name])
    return frozenset().union(*(_sources(source, derived) for source in derived[name]["sources"]))


def _constant(name: Hashable, ordered: Floats) -> Note | None:
    """The note on a column that is empty, or has one value on nine rows in ten."""
    if not len(ordered):
        return Note("skipped", f"{name} is empty.", (name,))
    usual = ordered[len(ordered) // 2]
    count = np.count_nonzero(np.abs(ordered - usual) <= _FLOAT_ERROR * abs(usual))
    if count == len(ordered):
        return Note("constant", f"{name} is constant: it is {number(usual)} on every row.", (name,))
    if count >= 0.9 * len(ordered):
        text = f"{name} is {number(usual)} on {count:,} of {len(ordered):,} rows."
        return Note("constant", text, (name,))
    return None


@np.errstate(over="ignore")
def _scales(ordered: Floats) -> tuple[float, float, float, float]:
    """A varying column's centre, spread, rounding step and dust, from its sorted values."""
    few = ordered[:: len(ordered) // _MEASURED + 1]
    if few[0] == few[-1]:
        few = np.append(few, ordered[-1])
    centre = float(few[len(few) // 2])
    away = np.abs(few - centre)
    reach = _WILD * np.quantile(away[away > 0], 0.9, method="lower")
    spread = float(np.minimum(away, reach).mean())
    dust = max(_FLOAT_ERROR * (abs(centre) + reach), _FINEST_STEP * spread)
    if not 1e-300 < dust < 1e280:  # it will be refused
        return centre, spread, 0.0, dust
    largest = max(-ordered[0], ordered[-1])
    step, lost = step_and_dust(np.unique(few[away <= reach]), abs(centre) + reach, largest, dust)
    return centre, spread, step, max(dust, min(lost, spread / 100))
