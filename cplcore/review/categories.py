"""The words in the columns that rules test, by which a misspelt or new category is noticed."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from cplcore.arrays import Mask
from cplcore.kinds import kind_of
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import ByCategory, Column, Comparison, Condition
from cplcore.rules.rule import Rule

Categories = Mapping[str, tuple[str, ...]]

_MOST = 200  # a column with more names its rows, and each new file brings new ones


def named_in(rules: Iterable[Rule], filters: Iterable[Condition]) -> dict[str, set[str]]:
    """The values that are written in the rules and the filters, by the column that they test."""
    trees = (tree for rule in rules for tree in (rule.equation.difference, rule.where) if tree)
    named: dict[str, set[str]] = {}
    for node in (node for tree in (*trees, *filters) for node in tree.nodes()):
        if isinstance(node, Comparison | ByCategory) and isinstance(node.subject, Column):
            texts = node.values if isinstance(node, Comparison) else node.categories
            named.setdefault(node.subject.name, set()).update(texts)
    return named


def seen_in(table: pd.DataFrame, columns: Iterable[str]) -> dict[str, tuple[str, ...]]:
    texts = (name for name in columns if name in table and kind_of(table[name]) == "text")
    distinct = {name: table[name].dropna().unique() for name in texts}
    return {
        name: tuple(sorted(map(str, words)))
        for name, words in distinct.items()
        if len(words) <= _MOST
    }


def strangers(cells: Evaluator, named: Mapping[str, set[str]], seen: Categories) -> Mask:
    """Rows with a word that was not `seen`; where those are not known, with a named one that is
    spelt in another case or with other spaces."""
    found = np.zeros(len(cells), dtype=bool)
    for name, texts in named.items():
        if name not in cells.table or kind_of(words := cells.cells(Column(name))) != "text":
            continue
        strange = words.notna() & ~words.isin([*texts, *seen.get(name, ())])
        if name not in seen:
            strange &= words.str.strip().str.lower().isin([text.strip().lower() for text in texts])
        found |= strange.to_numpy(dtype=bool)
    return found
