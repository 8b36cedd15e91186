"""Spotting a column that holds the answer: clusters made with it are bound to agree with it."""

import re

import numpy as np
import pandas as pd

from cplcore.kernel.encoding import holds_numbers
from cplcore.kernel.quality import MOST_CLASSES

_WORDS = "class|label|target|species|cluster|outcome|diagnosis|cultivar|variety"
# These also end the names of plain traits ("payment type", "age group"), so they must stand alone.
_NAMES = "type|kind|group|category|segment|digit|churn"
_LABEL_NAME = re.compile(rf"((.* )?({_WORDS})|{_NAMES})( (id|code|name|no))?")

MOST_CODES = 30
"""Whole numbers with more values than this count or measure something, whatever their order."""

ROWS_PER_CLASS = 3


def likely_label(table: pd.DataFrame) -> tuple[str, str] | None:
    """The column that most looks like known classes, with the reason; None if none does."""
    counts = table.nunique()
    possible = [
        name
        for name, column in table.items()
        if 2 <= counts[name] <= min(MOST_CLASSES, len(table) / ROWS_PER_CLASS)
        and (not holds_numbers(column) or (column.dropna() % 1 == 0).all())
    ]
    if table.shape[1] < 2:
        return None
    for name in reversed(possible):  # by custom the answer stands last
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.\-]+", " ", str(name)).strip().lower()
        if _LABEL_NAME.fullmatch(words):
            return name, f"its name and its {counts[name]} values suggest known classes"

    numeric = [name for name, column in table.items() if holds_numbers(column)]
    codes = [name for name in possible if name in numeric and _counts_off(table[name])]
    for name in reversed(codes if len(numeric) > 2 * len(codes) else []):
        values = table[name].dropna().astype(np.int64)
        coded = f"it holds only the codes {values.min()} to {values.max()}"
        if np.count_nonzero(np.diff(values)) == counts[name] - 1:
            return name, f"{coded}, and the rows are listed by them, as by known classes"
        if len(codes) == 1 and name in (numeric[0], numeric[-1]):
            return name, f"{coded} beside columns of measurements, as known classes would"
    last = table.columns[-1]
    if last in possible and len(numeric) == table.shape[1] - 1 > 1 and last not in numeric:
        return last, "it stands last and is the only text, as known classes often do"
    return None


def _counts_off(column: pd.Series) -> bool:
    """Whether its values are 0, 1, 2... or 1, 2, 3..., or -1 and 1."""
    values = np.unique(column.dropna().astype(np.float64))
    steady = values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(len(values) <= MOST_CODES and (steady or values.tolist() == [-1, 1]))
