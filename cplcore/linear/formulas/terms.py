"""Terms while they are searched for: products of powers, with knots that can still move."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Literal

import numpy as np

from cplcore.arrays import Floats
from cplcore.linear.formulas.sheet import Rows
from cplcore.rules.expressions import (
    Call,
    Column,
    Comparison,
    Expression,
    If,
    Number,
    Sum,
    call,
)

Factor = tuple[Expression, float]
"""A base and its power."""
Shape = Literal["hinge", "min", "max", "step"]


@dataclass(frozen=True)
class Knot:
    """max(`axis` - `at`, 0), min(`axis`, `at`), max(`axis`, `at`), or a step up to 1 at `at`."""

    shape: Shape
    axis: Expression
    at: float

    @property
    def expression(self) -> Expression:
        if self.shape == "step":
            return If(Comparison(self.axis, ">=", (repr(self.at).removesuffix(".0"),)))
        if self.shape == "hinge":
            return call("max", self.axis - self.at, 0)
        return call(self.shape, self.axis, self.at)

    def slope(self, rows: Rows) -> Floats:
        """Its derivative in `at`."""
        above = (rows(self.axis) > self.at) * 1.0
        return {"hinge": -above, "min": above, "max": 1 - above}[self.shape]


@dataclass(frozen=True)
class Term:
    """A product of powers, perhaps times a knot, and perhaps with a number for each `key` value."""

    factors: tuple[Factor, ...] = ()
    knot: Knot | None = None
    key: Column | None = None

    @classmethod
    def of(cls, expression: Expression, power: float = 1) -> "Term":
        return cls(((expression, power),))

    def __mul__(self, other: "Term") -> "Term":
        powers = dict(self.factors)
        if self.knot and other.knot:  # only one can move
            powers[other.knot.expression] = 1
        for base, power in other.factors:
            powers[base] = powers.get(base, 0) + power
        factors = tuple((base, power) for base, power in powers.items() if power)
        return Term(factors, self.knot or other.knot, self.key or other.key)

    def inverse(self) -> "Term":
        return Term(tuple((base, -power) for base, power in self.factors))

    @cached_property
    def expression(self) -> Expression:
        """Without the numbers for its key."""
        return product([*self.factors, *([(self.knot.expression, 1)] if self.knot else [])])

    @property
    def is_constant(self) -> bool:
        """Whether it reads no cell, though it may have a key."""
        return not self.factors and self.knot is None

    def values(self, rows: Rows) -> Floats:
        """Without the numbers for its key, and with 0 for a gap."""
        values = rows(self.expression)
        return np.where(np.isnan(values), 0.0, values)

    def bent(self, at: float | None = None, shape: Shape | None = None) -> "Term":
        """With its knot at another place, or of another shape."""
        assert self.knot
        at = self.knot.at if at is None else float(at)
        return replace(self, knot=Knot(shape or self.knot.shape, self.knot.axis, at))


CONSTANT = Term()


def product(factors: Sequence[Factor]) -> Expression:
    def powers(sign: int) -> list[Expression]:
        own = [(base, sign * power) for base, power in factors if sign * power > 0]
        return [call("sqrt", base) if power == 0.5 else base**power for base, power in own]

    above, below = reduce(operator.mul, powers(1) or [Number(1.0)]), powers(-1)
    return above / reduce(operator.mul, below) if below else above


def substituted(expression: Expression, cells: Mapping[Expression, Expression]) -> Expression:
    """With other cells in the place of some."""
    match expression:
        case Call(function, arguments):
            return Call(function, tuple(substituted(each, cells) for each in arguments))
        case Sum(terms, weights, constant):
            return Sum(tuple(substituted(each, cells) for each in terms), weights, constant)
    return cells.get(expression, expression)
