"""The terms of a regression: a shape of a measure, a level for each category, or both at once."""

import math
from typing import Literal, NamedTuple

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.linear.relations.variables import Variable
from cplcore.rules.expressions import Comparison, Expression, If, call
from cplcore.rules.text import number

Kind = Literal["plain", "log", "root", "inverse", "square", "above", "below", "step", "is"]
KNOTTED: tuple[Kind, ...] = ("above", "below", "step")

_KNOTS = (0.15, 0.32, 0.5, 0.68, 0.85)  # quantiles at which a search for a knot starts
_BESIDE_KNOT, _SHARE_BESIDE_KNOT = 5, 0.04  # rows on each side, and their share
_CURVED = 1.2  # over a smaller ratio of values, a logarithm or a root is as good as straight


class Shape(NamedTuple):
    """A function of one variable, perhaps times another shape."""

    variable: Variable
    kind: Kind = "plain"
    at: float = 0.0
    """The knot; the centre of a square; for "is", the category's code."""
    times: "Shape | None" = None

    @property
    def variables(self) -> list[Variable]:
        return [self.variable, *(self.times.variables if self.times else ())]

    @property
    def expression(self) -> Expression:
        own = self._own_expression()
        return own * self.times.expression if self.times else own

    def values(self, rows: Ints) -> Floats:
        own = self._own_values(rows)
        return own * self.times.values(rows) if self.times else own

    def _own_expression(self) -> Expression:
        x, at = self.variable.expression, self.at
        match self.kind:
            case "log":
                return call("log", x)
            case "root":
                return call("sqrt", x)
            case "inverse":
                return 1 / x
            case "square":
                return (x - at) ** 2
            case "above":
                return call("max", x - at, 0)
            case "below":
                return call("max", at - x, 0)
            case "step":
                return If(Comparison(x, ">", (number(at),)))
            case "is":
                return If(Comparison(x, "=", (self.variable.levels[int(at)],)))
        return x

    def _own_values(self, rows: Ints) -> Floats:
        if self.kind == "is":
            assert self.variable.codes is not None
            return (self.variable.codes[rows] == self.at).astype(np.float64)
        assert self.variable.values is not None
        return shaped(self.variable.values[rows], self.kind, self.at)


class Term(NamedTuple):
    """A slope of `shape`, a level for each category of `factor`, or a slope for each."""

    shape: Shape | None = None
    factor: Variable | None = None

    @property
    def variables(self) -> list[Variable]:
        return [*(self.shape.variables if self.shape else ()), *filter(None, [self.factor])]

    @property
    def is_plain(self) -> bool:
        """Whether it is a column as it is."""
        shape = self.shape
        return bool(shape and shape == Shape(shape.variable) and not self.factor)


def shaped(x: Floats, kind: Kind, at: float | Floats) -> Floats:
    """A column of knots gives a row for each."""
    match kind:
        case "log":
            return np.log(x)
        case "root":
            return np.sqrt(x)
        case "inverse":
            return 1 / x
        case "square":
            return (x - at) ** 2
        case "above":
            return np.maximum(x - at, 0)
        case "below":
            return np.maximum(at - x, 0)
        case "step":
            return np.sign(np.maximum(x - at, 0))
    return x


def shapes_of(variable: Variable, rows: Ints) -> list[Shape]:
    """Those that are worth trying on a measure."""
    distinct, shapes = variable.distinct, [Shape(variable)]
    # Three values may be codes, unless they are a design's. A feature map stays as it was made.
    if len(distinct) < 4 - variable.is_setting or variable.sources != {variable.name}:
        return shapes
    low, high = distinct[0], distinct[-1]
    if high > _CURVED * low >= 0:
        kinds: tuple[Kind, ...] = ("log", "inverse", "root") if low else ("root",)
        shapes += [Shape(variable, kind) for kind in kinds]
    shapes.append(square_of(variable))
    if len(knots := knots_of(variable, rows)):
        starts = dict.fromkeys(knots[(np.array(_KNOTS) * len(knots)).astype(np.int64)].tolist())
        shapes += [Shape(variable, kind, at) for at in starts for kind in KNOTTED]
    return shapes


def square_of(variable: Variable) -> Shape:
    """Far from 0, as years are, it is written around the middle."""
    low, high = variable.distinct[[0, -1]]
    is_far = min(abs(low), abs(high)) > 3 * (high - low)
    return Shape(variable, "square", coarse((low + high) / 2, high - low) if is_far else 0.0)


def knots_of(variable: Variable, rows: Ints) -> Floats:
    """Its values on `rows`, in order and with their repeats, short of both ends."""
    assert variable.values is not None
    x = variable.values[rows]
    x = np.sort(x[~np.isnan(x)])
    margin = max(_BESIDE_KNOT, int(_SHARE_BESIDE_KNOT * len(x)))
    if len(x) <= 2 * margin:
        return x[:0]
    return x[(x > x[0]) & (x >= x[margin - 1]) & (x < x[-margin])]


def coarse(value: float, within: float) -> float:
    """Rounded to the largest power of ten that is no more than `within`."""
    return round(float(value), -math.floor(math.log10(within))) + 0.0 if within > 0 else value
