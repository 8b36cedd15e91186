"""How exactly a column's values are written: the grid that they lie on, and what storage lost."""

import numpy as np

from cplcore.arrays import Floats

_SINGLE_ERROR = float(np.finfo(np.float32).eps) / 2
# The share of values that must lie on a grid for it to be the column's rounding.
_ON_GRID = 0.98
# How they were stored is judged on this many values, and not believed of fewer than `_FEWEST`.
_JUDGED, _FEWEST = 50, 20
_COUNTED = 2000  # values whose digits are counted
# Programs write this many significant digits. Fewer are a measurement's, and more are dust.
_DIGITS = range(6, 13)
# So many values of one size all end in a 0 by luck in one column of 100,000.
_WITNESSES = 5
# A cut digit counts as dust below this share of the range, and below a cent. Coarser, it would hide
# real differences among the smaller values, which have kept that digit.
_NEGLIGIBLE, _CENT = 2e-5, 0.01


def step_and_dust(
    distinct: Floats, size: float, largest: float, dust: float
) -> tuple[float, float]:
    """The rounding step, or 0, and the floating-point error of sorted values up to about `size`.

    `largest` is the column's own largest size, and `dust` is that error in double precision.
    """
    step, single = _step(distinct, dust), _SINGLE_ERROR * size
    if len(distinct) <= _FEWEST or _is_double(distinct):
        return step, dust
    if is_single := step < min(single, _CENT) and _is_single(distinct, single):
        step, dust = _step(np.unique(_shortest(distinct)), dust), single
        step *= step > 20 * single
    # The decimals of single precision are not fixed, so there is no luck to rule out.
    digits, decades = _all_digits(distinct, 1 if is_single else _WITNESSES)
    if len(decades) == 1 and not (step or is_single):  # fixed decimals, too fine for `_step`
        return float(10 ** (decades[0] + 1 - digits)), dust
    last = float(10 ** (np.floor(np.log10(min(size, largest))) + 1 - digits))
    if len(decades) > 1 and 2 * step < last < min(_CENT, _NEGLIGIBLE * np.ptp(distinct)):
        return 0.0, last / 2 + dust
    return step, dust


@np.errstate(over="ignore")
def _is_double(distinct: Floats) -> bool:
    """A quick look at the largest value: whether it has all its digits, as a computed one does."""
    value = float(max(distinct[0], distinct[-1], key=abs))
    cut = float(f"{value:.{_DIGITS[-1]}g}")
    return cut != value and abs(float(np.float32(value)) / value - 1) > _SINGLE_ERROR / 100


@np.errstate(over="ignore")
def _shortest(values: Floats) -> Floats:
    """The shortest decimals that are the same in single precision: 0.1 for 0.100000001490116."""
    return values.astype(np.float32).astype(str).astype(np.float64)


@np.errstate(over="ignore")
def _is_single(values: Floats, error: float) -> bool:
    """Whether they have been through single precision, and been written at length or shortest."""
    values = values[:: len(values) // _JUDGED + 1]
    off = np.abs(values.astype(np.float32) - values)
    return bool((off <= error / 1000).all() or (_shortest(values) == values).all())


def _all_digits(distinct: Floats, witnesses: int) -> tuple[int, Floats]:
    """The most significant digits that any value has, and the decades in which values have them.

    With fixed decimals that is one decade. With several, values were cut to that many digits.
    """
    values = np.abs(distinct[:: len(distinct) // _COUNTED + 1])
    values = values[(values > 1e-200) & (values < 1e200)]
    decades = np.floor(np.log10(values))
    for digits in _DIGITS:
        whole = values * 10.0 ** (digits - 1 - decades)
        if (np.abs(whole - whole.round()) < 1e-15 * 10.0**digits).all():
            full, counts = np.unique(decades[whole.round() % 10 > 0], return_counts=True)
            return digits, full[counts >= witnesses]
    return 0, decades[:0]


def _step(distinct: Floats, dust: float) -> float:
    """The coarsest grid that holds the values: their usual smallest gap, or a power of ten."""
    gaps = np.sort(np.diff(distinct))
    gaps = gaps[gaps > dust]
    if not len(gaps):
        return 0.0
    smallest = float(f"{gaps[int((1 - _ON_GRID) * len(gaps))]:.10g}")
    powers = 10.0 ** np.arange(np.floor(np.log10(smallest) + 1e-6), np.log10(100 * dust), -1)
    for step in (smallest, *powers):
        off = np.abs(gaps - step * np.round(gaps / step))
        # A few values are on some grid by luck, so only a power of ten is believed of them.
        believed = len(gaps) >= 3 or step in powers
        if believed and np.mean(off <= dust + 1e-9 * gaps) >= _ON_GRID and step > 100 * dust:
            return _coarser(gaps, float(step))
    return 0.0


def _coarser(gaps: Floats, step: float) -> float:
    """A grid that was rounded in its turn, as whole degrees are after a change of units."""
    unit = float(gaps[gaps <= gaps[0] + 1.5 * step].mean())
    multiples = np.round(gaps / unit)
    on_grid = np.abs(gaps - unit * multiples) <= step * np.minimum(multiples, 2)
    believed = len(gaps) >= 8 and unit > 20 * step and on_grid.mean() >= _ON_GRID
    return float(f"{unit:.4g}") if believed else step
