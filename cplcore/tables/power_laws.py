"""Power laws: which columns to take logarithms of, and how to write an equation in them."""

import math
from collections.abc import Mapping
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

import pandas as pd

# A column with more zeros or negative values than this would lose too many rows to its logarithm.
_MOST_NOT_POSITIVE = 0.1
# Laws have exponents such as 2/3 or 1/4. A fraction must match every digit that is shown.
_LARGEST_DENOMINATOR = 6
_DIGITS = 6


def has_useful_logarithm(column: pd.Series) -> bool:
    """Whether a column is positive and has over two values, below which any map is linear."""
    values = column.dropna()
    positive = values[values > 0]
    if len(positive) < (1 - _MOST_NOT_POSITIVE) * len(values):
        return False
    return bool(positive.between(positive.min(), positive.max(), inclusive="neither").any())


def power_law(
    coef: pd.Series, threshold: float, derived: Mapping[str, Mapping[str, Any]] | None
) -> str | None:
    """`coef @ row = threshold` as `y = C * a^p / b^q`; None unless every term is a logarithm.

    `derived` is a prepared table's `attrs["derived"]`. The first term is the left side.
    """
    origins = [(derived or {}).get(name, {}) for name in coef.index]
    if len(origins) < 2 or any(origin.get("kind") != "log" for origin in origins):
        return None
    left, *bases = (origin["sources"][0] for origin in origins)
    powers = list(zip(bases, -coef.iloc[1:] / coef.iloc[0], strict=True))
    factor = _exponential(threshold / coef.iloc[0])
    above = [_raised(base, power) for base, power in powers if power > 0]
    below = [_raised(base, -power) for base, power in powers if power < 0]
    if factor != "1" or not above:
        above.insert(0, factor)
    return f"{left} = {' / '.join([' * '.join(above), *below])}"


def _exponential(logarithm: float) -> str:
    """In decimal arithmetic, since a steep law's factor can be past the range of a float.

    A logarithm that is known to few decimals gives a factor of few digits.
    """
    decimals = next((d for d in range(_DIGITS) if round(logarithm, d) == logarithm), _DIGITS)
    context = Context(prec=min(decimals + 2, _DIGITS), traps=[])
    factor = Decimal(float(logarithm)).exp(context)
    return f"{float(factor):.{_DIGITS}g}" if 0 < float(factor) < math.inf else f"{factor:g}"


def _raised(base: str, power: float) -> str:
    written = f"{power:.{_DIGITS}g}"
    fraction = Fraction(float(power)).limit_denominator(_LARGEST_DENOMINATOR)
    if fraction.denominator > 1 and f"{float(fraction):.{_DIGITS}g}" == written:
        written = f"({fraction})"
    if written == "1":
        return base
    return f"({base})^{written}" if "^" in base else f"{base}^{written}"
