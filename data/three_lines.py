"""Three generated lines in the plane, on which the printed procedures succeed."""

import numpy as np
import pandas as pd

# Slope, intercept, range of x, rows. Trimming from one global fit finds the largest line first,
# so the sizes differ, and w·x = 1 cannot pass through the origin, so no line comes near it.
_LINES = [(-0.5, 12.0, (1, 15), 140), (2.0, -12.0, (7, 13), 90), (0.25, 4.0, (1, 15), 60)]
# One τ1 serves all clusters, so the noise is the same share of each line's intercept.
_NOISE = 0.008


def three_lines() -> pd.DataFrame:
    """290 shuffled rows of x and y."""
    rng = np.random.default_rng(0)
    parts = []
    for slope, intercept, (low, high), rows in _LINES:
        x = rng.uniform(low, high, rows)
        y = slope * x + intercept + rng.normal(0, _NOISE * abs(intercept), rows)
        parts.append(np.column_stack([x, y]))
    return pd.DataFrame(rng.permutation(np.vstack(parts)).round(3), columns=["x", "y"])
