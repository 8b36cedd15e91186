"""Whether the rows form clumps, for a table in which no rule says more."""

import numpy as np

from cplcore.arrays import Floats
from cplcore.linear.dependency import Note
from cplcore.linear.relations.fitting import standardised
from cplcore.linear.relations.variables import Sample

_FEWEST_ROWS, _FEWEST_VALUES = 40, 20
_MOST_COLUMNS, _AXES, _BINS = 30, 3, 24
_SMALLEST = 0.1  # a clump's share of the rows
_VALLEY = 0.4  # of the lower peak beside it
_CLEAR = 4.0  # standard errors


def clump_notes(sample: Sample) -> list[Note]:
    """One note, if a column or a principal axis shows a valley between two heaps of rows."""
    measures = [
        each.values[sample.searched]
        for each in sample.variables
        if each.values is not None and not each.is_setting and len(each.distinct) >= _FEWEST_VALUES
    ][:_MOST_COLUMNS]
    if len(measures) < 2 or len(sample.searched) < _FEWEST_ROWS:
        return []
    z = standardised(np.array(measures))
    axes = np.linalg.eigh(z @ z.T)[1][:, -_AXES:].T @ z
    if not any(map(_has_valley, [*measures, *axes])):
        return []
    text = "The rows form separate clumps, which no equation describes. Clustering can find them."
    return [Note("clusters", text)]


def _has_valley(x: Floats) -> bool:
    x = x[~np.isnan(x)]
    if len(x) < _FEWEST_ROWS or len(np.unique(x)) < len(x) / 5:
        return False
    counts = np.histogram(x, _BINS, tuple(np.quantile(x, [0.01, 0.99])))[0]
    heights = np.convolve(counts, np.ones(3), "same")
    peaks = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    below = np.cumsum(counts) / counts.sum()
    is_deep = (heights < _VALLEY * peaks) & (peaks - heights > _CLEAR * np.sqrt(peaks + heights))
    return bool((is_deep & (np.minimum(below, 1 - below) > _SMALLEST)).any())
