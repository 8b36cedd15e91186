"""The functions that a term may use, each with its meaning in every language that rules go into."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cplcore.arrays import Floats

# Arithmetic leaves 3.0000000000000004 for 3, and 267.49999999999994 for 267.5. Rounding looks this
# far past the value, as spreadsheets do. The templates below repeat the number.
_NUDGE = 1e-9


class Function(NamedTuple):
    """In the templates, x and y stand for the arguments. Where it has no value, SQL gives NULL
    and a spreadsheet an error."""

    arity: int
    compute: Callable[..., Floats]
    sql: str
    spreadsheet: str

    def __call__(self, *arguments: ArrayLike) -> Floats:
        """NaN where it has no finite value."""
        with np.errstate(all="ignore"):
            values = self.compute(*(np.asarray(each, dtype=np.float64) for each in arguments))
        return np.where(np.isinf(values), np.nan, values)


def _power(x: Floats, y: Floats) -> Floats:
    return np.where(np.isnan(x + y) | ((x == 0) & (y == 0)), np.nan, x**y)


def _if_blank(x: Floats, y: Floats) -> Floats:
    return np.where(np.isnan(x), y, x)


def _blank_if(x: Floats, y: Floats) -> Floats:
    return np.where(x == y, np.nan, x)


def _round(x: Floats, digits: Floats) -> Floats:
    """Halves go away from 0."""
    return np.sign(x) * np.floor(np.abs(x) * 10**digits + 0.5 + _NUDGE) / 10**digits


FUNCTIONS = {
    "*": Function(2, np.multiply, "(x * y)", "({x}*{y})"),
    "/": Function(2, np.divide, "(x / NULLIF(y, 0))", "({x}/{y})"),
    "^": Function(
        2,
        _power,
        "POWER(CASE WHEN x > 0 OR (x = 0 AND y > 0) OR (x < 0 AND y = FLOOR(y)) THEN x END, y)",
        "POWER({x},{y})",
    ),
    "log": Function(1, np.log, "LN(CASE WHEN x > 0 THEN x END)", "LN({x})"),
    "log10": Function(
        1, np.log10, "(LN(CASE WHEN x > 0 THEN x END) / 2.302585092994046e0)", "LOG10({x})"
    ),
    "exp": Function(
        1, np.exp, "EXP(CASE WHEN x < -700 THEN -700 WHEN x < 709 THEN x END)", "EXP({x})"
    ),
    "sqrt": Function(1, np.sqrt, "SQRT(CASE WHEN x >= 0 THEN x END)", "SQRT({x})"),
    "abs": Function(1, np.abs, "ABS(x)", "ABS({x})"),
    # Engines differ on GREATEST of a NULL.
    "min": Function(2, np.minimum, "CASE WHEN x <= y THEN x WHEN x > y THEN y END", "MIN({x},{y})"),
    "max": Function(2, np.maximum, "CASE WHEN x >= y THEN x WHEN x < y THEN y END", "MAX({x},{y})"),
    "floor": Function(1, lambda x: np.floor(x + _NUDGE), "FLOOR(x + 1e-9)", "INT({x}+1E-9)"),
    "ceil": Function(1, lambda x: np.ceil(x - _NUDGE), "CEIL(x - 1e-9)", "(-INT(1E-9-{x}))"),
    "round": Function(
        2,
        _round,
        "(SIGN(x) * FLOOR(ABS(x) * POWER(10, y) + 0.5 + 1e-9) / POWER(10, y))",
        "ROUND({x},{y})",
    ),
    "ifblank": Function(2, _if_blank, "COALESCE(x, y)", "IFERROR({x},{y})"),
    "blankif": Function(2, _blank_if, "NULLIF(x, y)", "IF({x}={y},NA(),{x})"),
}
