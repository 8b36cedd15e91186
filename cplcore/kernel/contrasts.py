"""Which columns set a cluster apart from the other rows, and whether one column makes them all."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from cplcore.arrays import Floats, Ints, Mask
from cplcore.kernel.encoding import as_text, holds_numbers

MOST_ROWS = 20_000
"""Enough to measure a contrast to about 0.01."""

LEAST_CONTRAST = 0.33
"""Cliff's delta at which a difference is usually called a medium one."""

ONE_COLUMN = 0.97
"""A column makes the clusters if it alone gives back this share of each, on average."""


@dataclass(frozen=True)
class Contrast:
    """How one column differs between a cluster and the other rows. `str()` holds users' text."""

    column: str
    size: float
    """From -1 to 1. For numbers, Cliff's delta: 1 if all of the cluster's values are higher. For
    text, how much commoner `category` is in the cluster."""
    inside: float
    """The cluster's median, or its share of rows with `category`."""
    outside: float
    category: str | None = None

    def __str__(self) -> str:
        if self.category is not None:
            shares = f"{self.inside:.0%} of rows, against {self.outside:.0%}"
            return f"{self.column} is {self.category} ({shares})"
        medians = f"typically {_rounded(self.inside, self.outside)}"
        medians += f", against {_rounded(self.outside, self.inside)}"
        return f"{'higher' if self.size > 0 else 'lower'} {self.column} ({medians})"


def contrasts(table: pd.DataFrame, labels: Ints, groups: int) -> list[list[Contrast]]:
    """For each of the first `groups` clusters, the columns that differ clearly, strongest first."""
    table, labels = _some_rows(table, labels)
    found: list[list[Contrast]] = [[] for _ in range(groups)]
    for name, column in table.items():
        known = column.notna().to_numpy()
        column, own = column[known], labels[known]
        coded = not holds_numbers(column) or column.nunique() <= 2
        values = as_text(column) if coded else column.astype(np.float64)
        ranks = np.empty(0) if coded else values.rank().to_numpy()
        for group, each in enumerate(found):
            if 0 < (inside := own == group).sum() < len(own):
                each.append(
                    _by_category(str(name), values, inside)
                    if coded
                    else _by_rank(str(name), values, ranks, inside)
                )
    return [
        sorted((c for c in each if abs(c.size) >= LEAST_CONTRAST), key=lambda c: -abs(c.size))
        for each in found
    ]


def deciding_column(table: pd.DataFrame, labels: Ints) -> str | None:
    """The column whose ranges or categories are the clusters, if there is one among several."""
    table, labels = _some_rows(table, labels)
    if table.shape[1] < 2 or (groups := len(np.unique(labels))) < 2:
        return None
    recalls = {}
    for name, column in table.items():
        known = column.notna().to_numpy()
        guessed = np.full(len(labels), -1)
        if not known.any():
            continue
        if holds_numbers(column):
            ranks = column[known].astype(np.float64).rank().to_numpy()[:, None]
            tree = DecisionTreeClassifier(max_leaf_nodes=groups, class_weight="balanced")
            guessed[known] = tree.fit(ranks, labels[known]).predict(ranks)
        else:
            text = as_text(column[known]).to_numpy()
            guessed[known] = pd.crosstab(text, labels[known]).idxmax(axis=1)[text]
        recalls[str(name)] = pd.Series(guessed == labels).groupby(labels).mean().mean()
    best = max(recalls, key=lambda name: recalls[name])
    return best if recalls[best] >= ONE_COLUMN else None


def _some_rows(table: pd.DataFrame, labels: Ints) -> tuple[pd.DataFrame, Ints]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))[:MOST_ROWS]
    return table.iloc[rows], labels[rows]


def _by_rank(name: str, values: pd.Series, ranks: Floats, inside: Mask) -> Contrast:
    size = 2 * (ranks[inside].mean() - ranks[~inside].mean()) / len(ranks)
    return Contrast(name, float(size), values[inside].median(), values[~inside].median())


def _by_category(name: str, text: pd.Series, inside: Mask) -> Contrast:
    here = text[inside].value_counts(normalize=True)
    others = text[~inside].value_counts(normalize=True).reindex(here.index, fill_value=0)
    category = (here - others).idxmax()
    shares = float(here[category]), float(others[category])
    return Contrast(name, shares[0] - shares[1], *shares, str(category))


def _rounded(number: float, other: float) -> str:
    """With three digits, or as many as it takes to differ from `other`."""
    digits = next((d for d in range(3, 16) if f"{number:.{d}g}" != f"{other:.{d}g}"), 3)
    rounded = float(f"{number:.{digits}g}")
    return (
        f"{rounded:,.0f}"
        if 1000 <= abs(rounded) < 1e15 and rounded % 1 == 0
        else f"{rounded:.{digits}g}"
    )
