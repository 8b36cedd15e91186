"""A table that is read batch by batch, by the same rules as `read`, in bounded memory.

file -> `blocks` of cells -> the table's rows in each (`block_layout`) -> typed (`block_columns`)
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cplcore.arrays import Mask
from cplcore.errors import InputError
from cplcore.kinds import columns_of
from cplcore.progress import Progress
from cplcore.tables import blocks, codes
from cplcore.tables.block_columns import Types
from cplcore.tables.block_layout import Rows, table_rows
from cplcore.tables.findings import LISTED, Findings
from cplcore.tables.options import ReadOptions
from cplcore.tables.parquet import long_ids, opened, plain_columns
from cplcore.tables.reading import Reading
from cplcore.tables.sources import OPENING, format_of
from cplcore.tables.totals import computed_totals

_BYTES_PER_CELL = 8  # so that a batch of Parquet is about as large as a block of text
_COUNTED_LINES = r"(?<=are on )[\d,]+"  # in the one remark that has a count to add up


class Stream:
    """Iterating reads the file from its start, and gives DataFrames indexed by line."""

    def __init__(
        self, path: str | Path, options: ReadOptions | None = None, name: str | None = None
    ) -> None:
        self.path, self.options = Path(path), options or ReadOptions()
        self.name = name or self.path.name
        self.findings = Findings()
        """Of the batches so far. Its questions are known from the start."""
        self._used, self._types = ReadOptions(), None
        self._positions: dict[str, int] = {}
        self._first_free = 0
        if not is_parquet(self.path):
            self._types = Types.of(self._rows(), self.options)
            self.findings = self._types.findings

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return self.batches(Progress())

    def batches(self, progress: Progress, doing: str = "Reading") -> Iterator[pd.DataFrame]:
        parts = self._of_parquet() if self._types is None else self._of_text(self._types)
        self.findings = Findings(questions=self.findings.questions)
        for table, findings, done in parts:
            _add(self.findings, findings)
            if len(table):
                yield table.rename_axis("line in file" if "line" in table else "line")
            progress(done, doing)

    def summed(
        self, step: Callable[[pd.DataFrame, int], Any], progress: Progress, doing: str
    ) -> Any:
        """The sum of `step(batch, position of its first row)` over all batches."""
        total, start = None, 0
        for batch in self.batches(progress, doing):
            total = step(batch, start) if total is None else total + step(batch, start)
            start += len(batch)
        return total

    def head(self) -> pd.DataFrame:
        return next(iter(self))

    def reading(self, table: pd.DataFrame) -> Reading:
        """Some of its rows, with the account of the last pass over the file."""
        kind: Any = "parquet" if self._types is None else "text"
        reading = Reading(table, self.name, self.options, self._used, self.findings, kind)
        if not self._positions:
            return reading
        return replace(reading, positions=self._positions, first_free_column=self._first_free)

    @property
    def notices(self) -> list[str]:
        return self.reading(pd.DataFrame()).notices

    def _rows(self) -> Iterator[Rows]:
        return table_rows(blocks.blocks(self.path, self.options), self.options)

    def _of_text(self, types: Types) -> Iterator[tuple[pd.DataFrame, Findings, float]]:
        options, totals = self.options, _Totals()
        used = replace(options, sheet=None, decimal=types.plan.decimal, dates=types.options.dates)
        used = replace(used, first_line=None, last_line=None)
        for rows in self._rows():
            self._positions = self._positions or rows.layout.positions
            self._first_free = max(self._first_free, rows.layout.first_free_column)
            rows.findings.remarks += types.findings.remarks
            table = types.table(rows)
            may_total = len(table) and not (options.keep_totals or options.last_line)
            if may_total and (added := totals.among(table, rows.is_last)).any():
                rows.findings.put_aside("a total of other rows", rows.grid, rows.places[added])
                rows.findings.strays.clear()  # a total's label is no stray cell
                table = types.table(rows.without(added))
            if len(table):
                self._used = used = replace(
                    used,
                    encoding=rows.block.encoding or "utf-8",
                    separator=rows.grid.separator,
                    header=rows.layout.header,
                    first_line=used.first_line or int(table.index[0]),
                    last_line=int(table.index[-1]),
                )
            yield table, rows.findings, rows.block.done

    def _of_parquet(self) -> Iterator[tuple[pd.DataFrame, Findings, float]]:
        with blocks.unpacking(self.path) as (file, _):
            try:
                parquet = opened(file, buffer_size=1 << 16, pre_buffer=False)
                about, start = parquet.metadata, 1
                size = blocks.BLOCK_BYTES // (_BYTES_PER_CELL * max(about.num_columns, 1)) + 1
                empty = [] if about.num_rows else [parquet.schema_arrow.empty_table()]
                chosen = (*self.options.text_columns, *self.options.number_columns)
                ids = [name for name in long_ids(parquet) if name not in chosen]
                options = replace(self.options, text_columns=(*self.options.text_columns, *ids))
                for batch in empty or parquet.iter_batches(size, use_threads=False):
                    findings = Findings(remarks=[*map(codes.KEPT.format, ids)])
                    columns = plain_columns(pa.table(batch), options, findings)
                    table = pd.DataFrame(columns, copy=False)
                    table.index += start
                    start += len(table)
                    yield table, findings, (start - 1) / about.num_rows
            except (pa.ArrowException, OSError) as error:
                raise InputError(
                    "The Parquet file is cut off or damaged. Save it again."
                ) from error


def is_parquet(path: Path) -> bool:
    with blocks.unpacking(path) as (file, _):
        return format_of(file.read(OPENING)) == "parquet"


class _Totals:
    """`computed_totals`, with the batches that went before standing in as one row: their sum."""

    def __init__(self) -> None:
        self.overall: pd.Series | None = None
        self.since_subtotal: pd.Series | None = None
        self.rows_since = 0

    def among(self, table: pd.DataFrame, is_last: bool) -> Mask:
        if is_last and self.overall is None:
            return computed_totals([column for _, column in table.items()])
        # An empty row follows, lest the batch's last row be taken for the file's.
        totals = self._after(self.since_subtotal, table, [-1])[:-1]
        if is_last and not totals[-1]:
            totals[-1] = self._after(self.overall, table[~totals], [])[-1]
        numbers = table[columns_of(table, "number")]
        latest = np.flatnonzero(totals).max(initial=-1)
        carried = 0 if latest >= 0 or self.since_subtotal is None else self.since_subtotal
        self.since_subtotal = numbers.iloc[latest + 1 :].sum() + carried
        self.rows_since = len(table) - latest - 1 + (0 if latest >= 0 else self.rows_since)
        self.overall = numbers[~totals].sum() + (0 if self.overall is None else self.overall)
        return totals

    def _after(self, sums: pd.Series | None, table: pd.DataFrame, below: list[int]) -> Mask:
        padded = table.reindex(np.concatenate([[0], table.index, below]).astype(np.int64))
        if sums is not None:
            padded.loc[0, sums.index] = sums
        return computed_totals([column for _, column in padded.items()], self.rows_since)[1:]


def _add(whole: Findings, part: Findings) -> None:
    """Counts add up, and only the first lines and cells stay listed."""
    _merge(whole.set_aside, part.set_aside, "reason", "lines")
    _merge(whole.strays, part.strays, "column", "cells")
    for remark in part.remarks:
        alike = [re.sub(r"\d[\d,]*", "", each) for each in (remark, *whole.remarks)]
        if re.search(r"(?i)\bline \d", remark) and alike[0] in alike[1:]:
            at = alike.index(alike[0], 1) - 1
            counts = re.findall(_COUNTED_LINES, whole.remarks[at] + remark)
            total = sum(int(count.replace(",", "")) for count in counts)
            whole.remarks[at] = re.sub(_COUNTED_LINES, f"{total:,}", whole.remarks[at])
        elif remark not in whole.remarks:
            whole.remarks.append(remark)


def _merge(whole: list[Any], part: list[Any], key: str, listed: str) -> None:
    for new in part:
        keys = [getattr(each, key) for each in whole]
        if getattr(new, key) not in keys:
            whole.append(new)
            continue
        old = whole[at := keys.index(getattr(new, key))]
        first = dict(islice((getattr(old, listed) | getattr(new, listed)).items(), LISTED))
        whole[at] = replace(old, count=old.count + new.count, **{listed: first})
