"""How far off a row may be. For a formula, that follows from how exactly its cells are written."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from cplcore.rules.equation import Equation
from cplcore.rules.expressions import (
    Aggregate,
    Call,
    Column,
    Expression,
    If,
    Number,
    Shifted,
    Sum,
    call,
    operand,
    weighted,
)

FLOAT_ERROR = 8 * float(np.finfo(np.float64).eps)
"""A few units in the last place, as a share of a number."""
_STORED_DIGITS = 6  # from here on, digits are a program's and not a measurement's
_NONE = Number(0.0)
_LONG_SUM = 64  # times that: what adding thousands of rows in another order can change


@dataclass(frozen=True)
class Precision:
    """How exactly a column's numbers are written."""

    step: float = 0.0
    """0.01 for two decimals; 0 if they are not cut to a number of decimals."""
    digits: int | None = None
    """The significant digits that they are cut to, if any."""
    relative: float = 0.0
    """A further error, as a share of the number: what single precision loses."""

    @property
    def stored(self) -> "Precision":
        """The part that a program lost, and that every formula must allow."""
        return self if (self.digits or 0) >= _STORED_DIGITS else Precision(relative=self.relative)

    def half_width(self, cell: Expression) -> Expression:
        """How far the true value may be from the written one."""
        size, width = call("abs", cell), operand(self.step / 2)
        if self.digits is not None:
            decade = call("^", 10, call("floor", call("log10", size)))
            last = call("ifblank", decade, 0) * (5 * 10.0**-self.digits)  # 0 has no decade
            width = call("max", width, last) if self.step else last
        return width + (self.relative + FLOAT_ERROR) * size


@dataclass(frozen=True)
class Tolerance:
    within: float = 0.0
    """Allowed on every row, in the units of the left side."""
    rounding: dict[str, Precision] | None = None
    """The columns whose half-widths are allowed too, carried through the formula, and with them
    floating-point error. None for a noisy rule, whose `within` covers all that."""
    carried: bool = False
    """Whether the explained column's rounding counts on the right too, as on a previous row."""

    def of(self, equation: Equation) -> Expression:
        """The largest difference between the equation's sides that is accepted on a row."""
        if self.rounding is None:
            return Number(self.within)
        inputs = dict(self.rounding)
        if equation.column in inputs and not self.carried:
            inputs[equation.column] = inputs[equation.column].stored
        own = half_width(equation.left, self.rounding)
        return own + half_width(equation.right, inputs) + self.within


def half_width(expression: Expression, rounding: Mapping[str, Precision]) -> Expression:
    """How far rounding of the columns can move the expression, to first order."""

    def of(inner: Expression) -> Expression:
        return half_width(inner, rounding)

    match expression:
        case Column(name):
            return rounding.get(name, Precision()).half_width(expression)
        case Number():
            return _NONE
        case Sum():
            parts = [(abs(weight), of(term)) for weight, term in expression.items()]
            return weighted([*parts, (FLOAT_ERROR, abs(expression.constant))])
        case If(condition, then, otherwise):
            widths = of(then), of(otherwise)
            return widths[0] if widths[0] == widths[1] else If(condition, *widths)
        case Shifted(value):
            return structs.replace(expression, value=of(value))
        case Aggregate(value=value):
            adding = _LONG_SUM * FLOAT_ERROR * call("abs", value)
            return structs.replace(expression, value=of(value) + adding)
        case Call(arguments=arguments):
            return _of_call(expression, *map(of, arguments))
    return FLOAT_ERROR * call("abs", expression)


def _of_call(node: Call, dx: Expression, dy: Expression = _NONE) -> Expression:
    """`dx` and `dy` are the half-widths of its arguments."""
    x, y, size = node.arguments[0], node.arguments[-1], call("abs", node)
    match node.function:
        case "*":
            return call("abs", y) * dx + call("abs", x) * dy
        case "/":
            return (dx + size * dy) / call("abs", y)
        case "^" | "sqrt":
            power = y if node.function == "^" else Number(0.5)
            change = call("abs", power) * dx / call("abs", x) + dy * call("abs", call("log", x))
            return call("ifblank", size * change, dx**power) + FLOAT_ERROR * size  # at x = 0
        case "log":
            return dx / call("abs", x) + FLOAT_ERROR * size
        case "log10":
            return dx / call("abs", x) / np.log(10) + FLOAT_ERROR * size
        case "exp":
            return size * (dx + FLOAT_ERROR)
        case "min" | "max":
            return dx if isinstance(y, Number) else call("max", dx, dy)
        case "ifblank":
            return call("ifblank", dx, dy)
        case "abs" | "blankif":
            return dx
    return FLOAT_ERROR * size  # a rounded value has no doubt of its own
