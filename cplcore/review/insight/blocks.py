"""Resampling rows whose noise is like their neighbours': in blocks that keep them together."""

import math

import numpy as np
from scipy.signal import correlate
from scipy.stats import rankdata

from cplcore.arrays import Floats

_ERRORS = 3.0  # standard errors by which a correlation must exceed 0 to be believed
_SMALLEST = 0.05  # a smaller one changes an interval by less than a twentieth
# A block cuts the ties at its ends. This many times their mean reach, it loses a tenth of the
# variance at most.
_REACHES = 10
_FEWEST_BLOCKS = 6


def block_length(residuals: Floats) -> int:
    """How many consecutive ones to resample together; 1 if neighbours are unrelated."""
    size = len(residuals)
    centred = rankdata(residuals) - (size + 1) / 2
    if size < 2 * _FEWEST_BLOCKS or not centred.any():
        return 1
    alike = correlate(centred, centred, method="fft")[size:] / (centred @ centred)
    # A slow wander under much noise shows in many lags together, and hardly in the first.
    spans = (1, math.isqrt(size))
    if all(alike[:k].sum() < max(_ERRORS * math.sqrt(k / size), _SMALLEST) for k in spans):
        return 1
    pairs = np.append(alike[:-1] + alike[1:], 0.0)
    alike = alike[: np.argmax(pairs <= 0) + 1].clip(0)
    reach = 2 * (np.arange(1, len(alike) + 1) @ alike) / (1 + 2 * alike.sum())
    return int(np.clip(round(_REACHES * reach), 2, size // _FEWEST_BLOCKS))


def drawn(rows: int, block: int, rng: np.random.Generator) -> Floats:
    """How often each row is in a circular block bootstrap sample."""
    starts = rng.integers(rows, size=(math.ceil(rows / block), 1))
    places = (starts + np.arange(block)).ravel()[:rows] % rows
    return np.bincount(places, minlength=rows).astype(np.float64)
