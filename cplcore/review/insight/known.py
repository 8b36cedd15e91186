"""Does the split agree with what I know? A view's groups against a column of labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from cplcore.arrays import Ints
from cplcore.errors import InputError
from cplcore.kernel.quality import Agreement, agreement
from cplcore.kinds import column_named, kind_of
from cplcore.review.insight.phrases import percent
from cplcore.review.insight.traits import as_value, comparable
from cplcore.review.review import Review

MOST_LABELS = 50  # a longer list is no longer read
_GLANCE = 20_000  # rows, evenly spaced, that show whether a column holds labels
_LUCK = 0.01
_CLOSE, _SLIGHT = 0.8, 0.1  # shares of wrong guesses that knowing one side saves on the other


@dataclass(frozen=True, eq=False)
class Comparison:
    """`str()` is the verdict, which holds users' text."""

    column: str
    counts: pd.DataFrame
    """Rows, by group and label. Misfits, exceptions among them, come last, under -1."""
    agreement: Agreement
    """On the rows that are in a group."""

    def __str__(self) -> str:
        counts, name = self.agreement.counts.to_numpy(), self.column
        if len(counts) == 1:
            return f"These rows are all in one group, so there is no split to compare with {name}."
        if counts.shape[1] == 1:
            return f"All rows that are in a group have the same {name}."
        if chi2_contingency(counts).pvalue > _LUCK:
            return f"The groups show no more relation to {name} than chance would."
        label, group = _Guess(counts), _Guess(counts.T)
        if min(label.saved, group.saved) >= _CLOSE:
            return f"The groups match {name}: {percent(self.agreement.accuracy)} of rows agree."
        if label.saved >= _CLOSE:
            return f"The groups split {name} further: a row's group tells its {name} {label}."
        if group.saved >= _CLOSE:
            return f"The groups are coarser than {name}: a row's {name} tells its group {group}."
        if max(label.saved, group.saved) < _SLIGHT:
            return f"The groups are related to {name}, but neither is a good guide to the other."
        if label.saved > group.saved:
            return f"The groups partly agree with {name}: a row's group tells its {name} {label}."
        return f"The groups partly agree with {name}: a row's {name} tells its group {group}."


class _Guess:
    """Guessing the column of a cross-table from its row, against always guessing the commonest."""

    def __init__(self, counts: Ints) -> None:
        self.right = counts.max(axis=1).sum() / counts.sum()
        self.blind = counts.sum(axis=0).max() / counts.sum()
        self.saved = (self.right - self.blind) / (1 - self.blind)

    def __str__(self) -> str:
        return f"{percent(self.right)} of the time, against {percent(self.blind)} for a blind guess"


def label_columns(review: Review) -> list[str]:
    """The columns with a few values that repeat, those that hold text first."""
    table = review.table.iloc[:: len(review.table) // _GLANCE + 1]
    names = [
        name
        for name, column in table.items()
        if name not in review.prepared.ignored
        and kind_of(column) in ("text", "number")
        and 2 <= column.nunique() <= min(MOST_LABELS, column.count() / 2)
    ]
    return sorted(names, key=lambda name: kind_of(table[name]) != "text")


def labels_in(table: pd.DataFrame, column: str) -> tuple[Ints, list[str]]:
    """Each row's place among the column's values, or -1 at a gap; and those values, as text."""
    codes, values = pd.factorize(comparable(column_named(table, column)), sort=True)
    if len(values) > MOST_LABELS:
        raise InputError(
            f"The column {column!r} has {len(values):,} different values. "
            f"Choose one that names at most {MOST_LABELS} groups."
        )
    return codes, [as_value(value) for value in values]


def compare(review: Review, view: int | None, column: str) -> Comparison:
    outcome = review.outcome(view)
    codes, names = labels_in(review.table, column)
    both = outcome.checked & (codes >= 0)
    groups, codes = np.where(outcome.misfits, -1, outcome.labels)[both], codes[both]
    if not (groups >= 0).any():
        raise InputError(f"No row has both a group and a value in {column!r}.")
    counts = pd.DataFrame({"group": groups, "label": codes}).value_counts().unstack(fill_value=0)
    counts = counts.loc[sorted(counts.index, key=lambda g: (g < 0, g)), sorted(counts.columns)]
    counts.columns = pd.Index([names[code] for code in counts.columns], name=column)
    return Comparison(column, counts, agreement(groups, pd.Categorical.from_codes(codes, names)))
