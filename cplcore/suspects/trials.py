"""Trying other values in single cells, many at once, and seeing which rows then fit."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Ints, Mask
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Aggregate, Expression, Shifted, Window
from cplcore.rules.labelling import label
from cplcore.rules.rule import Rule, windows_of

_ALIKE, _ALIKE_SHARE = 3, 0.02
_WITNESSES = 4  # other rows of a total's group on which a change is tried


class Formula:
    """One finding on a table: which rows break it, and which cells each row's check reads."""

    def __init__(
        self, rules: Sequence[Rule], cells: Evaluator, derived: Mapping[str, Expression]
    ) -> None:
        """`derived` are columns computed from the table's own, which change with them."""
        self.rules, self.cells, self.derived = rules, cells, derived
        found = label(rules, cells)
        self.fitting: Mask = found.labels >= 0
        self.broken: Mask = found.checked & ~self.fitting
        self.links = {window: cells.links(window) for window in windows_of(rules)}

    def sources(self, names: Sequence[str]) -> list[str]:
        """The table's own columns behind these."""
        each = (self.derived[name].columns if name in self.derived else [name] for name in names)
        return list(dict.fromkeys(source for own in each for source in own))

    @cached_property
    def columns(self) -> list[str]:
        return self.sources([name for rule in self.rules for name in rule.columns])

    @cached_property
    def groups(self) -> Ints | None:
        """For each row, the number of the rows that share its total, if the rules have one."""
        return next((self.links[w] for w in self.links if isinstance(w, Aggregate)), None)

    @cached_property
    def alike(self) -> Ints:
        """For each row, the number of broken rows that are off by the same amount, if that is
        more than slips give by chance. Those may follow a rule of their own."""
        rows, counts = np.flatnonzero(self.broken), np.zeros(len(self.cells), dtype=int)
        if self.groups is None:  # one wrong part puts all the rows of its total off alike
            rule = self.rules[0]
            off = pd.Series(rule.residuals(self.cells)[rows] / (rule.exact_to or 1e-6)).round()
            counts[rows] = off.map(off.value_counts()).fillna(0)
        return counts * (counts >= max(_ALIKE, _ALIKE_SHARE * len(rows)))

    def readers(self, rows: Ints, column: str) -> Iterator[Ints]:
        """For cells of a column: the rows whose checks read them, or -1. Of a total, only a few."""
        yield rows
        for links, is_total in self._reading(column):
            if is_total:
                order = np.argsort(links, kind="stable")
                first = np.searchsorted(links[order], links[rows])
                for place in range(_WITNESSES):
                    other = order[np.minimum(first + place, len(order) - 1)]
                    yield np.where((links[other] == links[rows]) & (other != rows), other, -1)
            else:
                reader = np.full(len(links) + 1, -1)
                reader[links] = np.arange(len(links))
                yield reader[rows]

    def read_by(self, rows: Ints, column: str, most: int) -> Iterator[tuple[Ints, Ints]]:
        """Pairs of one of `rows` and the row of a cell of `column` that its check reads. A total's
        cells go with its first row, unless they are more than `most`."""
        yield rows, rows
        for links, is_total in self._reading(column):
            if is_total:
                groups, first = np.unique(links[rows], return_index=True)
                small = (np.bincount(links + 1)[links + 1] <= most) & (links >= 0)
                members = np.flatnonzero(np.isin(links, groups) & small)
                yield rows[first][np.searchsorted(groups, links[members])], members
            else:
                linked = rows[links[rows] >= 0]
                yield linked, links[linked]

    def trying(self, rows: Ints, changed: Ints, column: str, values: np.ndarray) -> Evaluator:
        """Each of `rows`, were the cell of `column` on its `changed` row to hold its value."""
        return _Trial(self, rows, changed, column, values)

    def fits(self, rows: Ints, changed: Ints, column: str, values: np.ndarray) -> Mask:
        return label(self.rules, self.trying(rows, changed, column, values)).labels >= 0

    def _reading(self, column: str) -> list[tuple[Ints, bool]]:
        """The links of the terms that read `column` on other rows, each once."""
        found = {
            (type(w), w.per, getattr(w, "order", None), getattr(w, "direction", None)): w
            for w in self.links
            if column in self.sources(w.value.columns)
        }
        return [(self.links[w], isinstance(w, Aggregate)) for w in found.values()]


class _Trial(Evaluator):
    def __init__(
        self, formula: Formula, rows: Ints, changed: Ints, column: str, values: np.ndarray
    ) -> None:
        self.formula, self.rows, self.changed = formula, rows, changed
        self.column, self.values = column, values
        super().__init__(self._rewritten(rows, rows == changed))

    def _rewritten(self, rows: Ints, where: Mask | bool) -> pd.DataFrame:
        formula = self.formula
        names = {*formula.columns, *(name for rule in formula.rules for name in rule.columns)}
        table = formula.cells.table[list(names)].iloc[rows].reset_index(drop=True)
        if self.values.dtype.kind == "f":
            table[self.column] = np.where(where, self.values, table[self.column].astype(float))
        else:
            table[self.column] = (
                table[self.column].astype("str").mask(pd.Series(where, table.index), self.values)
            )
        for name in names & formula.derived.keys():
            table[name] = Evaluator(table).cells(formula.derived[name])
        return table

    @cached_property
    def _changed_rows(self) -> Evaluator:
        return Evaluator(self._rewritten(self.changed, True))

    def _window(self, window: Window) -> Floats:
        whole, links = self.formula.cells, self.formula.links[window]
        before, new = whole.numbers(window)[self.rows], self._changed_rows.numbers(window.value)
        if isinstance(window, Shifted):
            return np.where(links[self.rows] == self.changed, new, before)
        old = whole.numbers(window.value)
        change = np.nan_to_num(new - old[self.changed]) * (links[self.rows] == links[self.changed])
        if window.function == "mean":
            change /= np.bincount(links + 1, ~np.isnan(old))[links[self.rows] + 1].clip(1)
        return before + change
