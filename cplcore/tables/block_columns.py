"""Deciding once what a large file's columns hold, and reading every block of it that way."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from cplcore.arrays import Ints
from cplcore.errors import InputError
from cplcore.kinds import Kind, kind_of
from cplcore.tables import codes
from cplcore.tables.block_layout import Rows
from cplcore.tables.cells import Cells, count_of, filled, matches, spread
from cplcore.tables.columns import Plan, plan_columns, typed_columns
from cplcore.tables.dates import dates_in_numbers
from cplcore.tables.findings import LISTED, Findings, Strays
from cplcore.tables.options import ReadOptions
from cplcore.tables.totals import computed_totals

_MARKED = ".*[.,].*"
_EITHER_WAY = r"\D*\d\d?[-/]\d\d?[-/]\d\d.*"  # a date whose day and month may be in either order


@dataclass(frozen=True, eq=False)
class Types:
    plan: Plan
    options: ReadOptions
    """With the order of the dates, and with no column free to fall back to text."""
    dtypes: dict[str, object]
    findings: Findings
    """The remarks and questions that came of deciding."""
    clues: dict[str, str]
    """For each column that leaves something open, the pattern of the cells that could settle it."""

    @classmethod
    def of(cls, blocks: Iterator[Rows], options: ReadOptions) -> "Types":
        """From the first block. Later ones are searched only for what that leaves open.

        A file in the order of its dates may take many blocks to reach the 13th of a month.
        """
        first = next(blocks)
        cells, lines, separator = first.cells, first.lines, first.grid.separator
        types = cls._decided(cells, lines, options, separator)
        if len(lines) and not (options.keep_totals or options.last_line):
            table = types.table(replace(first, findings=Findings()))
            if (totals := computed_totals([column for _, column in table.items()])).any():
                first = first.without(totals)  # whose labels may have made a column text
                cells, lines = first.cells, first.lines
                types = cls._decided(cells, lines, options, separator)
        while types.clues and (rows := next(blocks, None)):
            if len(telling := types._telling(rows)):
                more = {n: pa.concat_arrays([cells[n], rows.cells[n].take(telling)]) for n in cells}
                longer = np.append(lines, rows.lines[telling])
                new = cls._decided(more, longer, options, separator)
                if (new.clues, new.dtypes) != (types.clues, types.dtypes):
                    types, cells, lines = new, more, longer
        return types

    def table(self, rows: Rows) -> pd.DataFrame:
        """A cell that is not of its column's kind becomes a gap, however many there are."""
        columns, _ = typed_columns(rows.cells, self.plan, rows.lines, self.options, rows.findings)
        for name, column in columns.items():
            dtype = self.dtypes[name]
            if name in self.plan.whole and kind_of(column) == "text":
                raise InputError(
                    f"{name} starts with amounts, but holds codes such as 0123 or ids of 17 digits "
                    f"past line {rows.lines[0]:,}. Choose to read it as text, or as numbers."
                )
            if kind_of(column) == "number" and pd.api.types.is_datetime64_any_dtype(dtype):
                columns[name] = _as_dates(name, column, rows)
            elif kind_of(column) == "date" and column.dtype != dtype:
                zoned = column if column.dt.tz else column.dt.tz_localize("UTC")
                columns[name] = zoned.dt.tz_convert(getattr(dtype, "tz", None))
        return pd.DataFrame(
            {name: it.array for name, it in columns.items()}, rows.lines, copy=False
        )

    @classmethod
    def _decided(
        cls, cells: dict[str, Cells], lines: Ints, options: ReadOptions, separator: str | None
    ) -> "Types":
        findings = Findings()
        plan = plan_columns(cells, options, separator, findings)
        columns, order = typed_columns(cells, plan, lines, options, findings)
        words = [name for name, column in columns.items() if kind_of(column) == "text"]
        numbers = [name for name, column in columns.items() if kind_of(column) == "number"]
        clues = {}
        for name, kind in plan.kinds.items():
            if cells[name].null_count == len(lines):
                clues[name] = "(?s).+"
            elif name in plan.whole and name in numbers and codes.may_be_codes(cells[name]):
                clues[name] = codes.CODE if plan.decimal else f"{codes.CODE}|{_MARKED}"
            elif kind == "number" and plan.decimal is None:
                clues[name] = _MARKED
            elif kind == "date" and order is None and matches(cells[name], _EITHER_WAY).any():
                clues[name] = _EITHER_WAY
        kinds: dict[str, Kind] = plan.kinds | dict.fromkeys(words, "text")
        return cls(
            replace(plan, kinds=kinds, whole=plan.whole.intersection(numbers)),
            replace(options, dates=order, number_columns=tuple(n for n in cells if n not in words)),
            {name: column.dtype for name, column in columns.items()},
            Findings(remarks=findings.remarks, questions=findings.questions),
            clues,
        )

    def _telling(self, rows: Rows) -> Ints:
        found = [np.zeros(0, np.int64)]
        for name, pattern in self.clues.items():
            cells = rows.cells[name]
            if filled(cells).any() and (pattern != _MARKED or count_of(".,", cells)):
                places = np.flatnonzero(matches(cells, pattern))
                found += [places[spread(len(places), 1)], places[-1:]]
        return np.unique(np.concatenate(found))


def _as_dates(name: str, numbers: pd.Series, rows: Rows) -> pd.Series:
    """`dates_in_numbers` takes all numbers or none, so halving finds those that are no dates."""

    def converted(part: pd.Series) -> pd.Series:
        days = dates_in_numbers(name, part)
        if days is None and part.nunique() > 1:
            low = part <= np.median(part.unique())
            return pd.concat([converted(part[low]), converted(part[~low])])
        return pd.Series(pd.NaT, part.index, "M8[us]") if days is None else days

    days = converted(numbers.dropna()).reindex(numbers.index)
    if len(lost := np.flatnonzero(days.isna() & numbers.notna())):
        texts = rows.cells[name].take(lost[:LISTED]).to_pylist()
        listed = dict(zip(rows.lines[lost].tolist(), texts, strict=False))
        rows.findings.strays.append(Strays(name, "date", len(lost), listed))
    return days
