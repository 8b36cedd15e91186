"""All that is kept of an analysis, as plain data. `file` writes it, and `Review` changes it."""

import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

import numpy as np
import pandas as pd

from cplcore.arrays import Ints
from cplcore.errors import InputError
from cplcore.kinds import Kind, gaps_as, kind_of
from cplcore.review.ignoring import mark_ignored
from cplcore.review.repairs import Repair
from cplcore.rules.evaluator import Context, Evaluator
from cplcore.rules.rule import Rule
from cplcore.tables import Reading, ReadOptions, Recipe, limits

Method = Literal["extract", "kplans", "cluster"]
Setting = str | int | float | None


@dataclass(frozen=True)
class Source:
    """The table that was analysed, and how its file was read."""

    name: str
    rows: int
    sha256: str
    """`table_hash` of the table as it was read, before any preparation."""
    options: ReadOptions = field(default_factory=ReadOptions)
    """What the user chose."""
    used: ReadOptions = field(default_factory=ReadOptions)
    """Every choice as it was made for that file."""
    kinds: dict[str, Kind] = field(default_factory=dict)
    """Of its columns, in their order."""
    guessed: tuple[str, ...] = ()
    """Columns that a condition tests, and whose kind was not saved but told from its values."""
    whole_sha256: str | None = None
    """If `sha256` is of a copy that was saved without its ignored columns: the hash with them."""
    positions: dict[str, int] = field(default_factory=dict, compare=False)
    first_free_column: int = field(default=0, compare=False)
    """As in `Reading`, for a table that is saved without its file. Older analyses have neither."""

    def __post_init__(self) -> None:
        if not re.fullmatch("[0-9a-f]{64}", self.sha256):
            raise ValueError("the table's hash is not one")

    @property
    def hashes(self) -> set[str]:
        """A table with any of these is the one that was analysed."""
        return {self.sha256, self.whole_sha256 or self.sha256}

    @classmethod
    def of(cls, reading: Reading) -> "Source":
        table = reading.table
        about = (reading.name, len(table), table_hash(table), reading.options, reading.used)
        return cls(*about, kinds_of(table), (), None, reading.positions, reading.first_free_column)


@dataclass(frozen=True)
class Run:
    """A fit, with what it takes to repeat it and with what it found."""

    method: Method
    settings: dict[str, Setting]
    """The estimator's parameters, the seed among them. The target and costs are the recipe's."""
    recipe: Recipe
    when: datetime
    rules: tuple[Rule, ...] = ()
    view: int | None = None
    notes: tuple[str, ...] = ()
    clusters: bytes = b""
    """A kernel run's labels: little-endian 32-bit integers, compressed by zlib."""
    names: tuple[str, ...] = ()
    """What the user calls a kernel run's clusters, by their number; "" for no name."""

    @property
    def labels(self) -> Ints:
        """A kernel run's cluster for each row that passes the recipe's filters."""
        try:
            raw = zlib.decompressobj().decompress(self.clusters, 4 * limits.MAX_ROWS)
            return np.frombuffer(raw, "<i4").astype(np.int64)
        except (zlib.error, ValueError) as error:
            raise InputError("The clusters in the analysis file are damaged.") from error

    def with_labels(self, labels: Ints) -> "Run":
        return replace(self, clusters=zlib.compress(labels.astype("<i4").tobytes(), 1))

    def repeats(self, other: "Run") -> bool:
        asked = (self.method, self.settings, self.recipe)
        return asked == (other.method, other.settings, other.recipe)


@dataclass(frozen=True)
class Split:
    """One view of the rows, and how the analysed table fared under its rules."""

    number: int
    title: str = ""
    """How it came about, if that was not a search of the whole table."""
    checked: int = 0
    """Rows that its rules could judge."""
    misfits: int = 0
    """Those of them that fit no rule, or only an exception that has not been accepted."""
    gaps: int = 0
    """Rows that its rules cover, but could not judge."""
    zeros: int = 0
    """Rows that fit only because all their terms are 0."""
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The words in each column that its rules or the filters test, unless they are too many."""


@dataclass(frozen=True)
class Analysis:
    source: Source
    recipe: Recipe
    made: Recipe = field(default_factory=Recipe)
    """The joins and feature maps that rules may rest on, even if `recipe` has dropped them."""
    rules: tuple[Rule, ...] = ()
    views: tuple[Split, ...] = ()
    view: int | None = None
    """The main view, whose groups are the rows' `group` in a check."""
    runs: tuple[Run, ...] = ()
    """The history. The last run of a kind is the one in force."""
    repairs: tuple[Repair, ...] = ()

    def __post_init__(self) -> None:
        ids, views = {rule.id for rule in self.rules}, {split.number for split in self.views}
        if (
            len(ids) < len(self.rules)
            or not {rule.variant_of for rule in self.rules} <= {*ids, None}
            or {rule.view for rule in self.rules} != views
            or (self.view not in views if views else self.view is not None)
        ):
            raise ValueError("its equations and views do not match")

    def rule(self, id: int) -> Rule:
        found = next((rule for rule in self.rules if rule.id == id), None)
        if found is None:
            raise InputError(f"There is no equation {id} in this analysis.")
        return found

    def split(self, view: int | None = None) -> Split:
        """A view by its number; by default, the one that files are checked against."""
        if not self.views:
            raise InputError("This analysis holds no equation.")
        splits = {split.number: split for split in self.views}
        number = self.view if view is None else view
        if number is None or number not in splits:
            raise InputError(f"There is no view {view}. Choose from {', '.join(map(str, splits))}.")
        return splits[number]

    def rules_in(self, view: int | None = None) -> list[Rule]:
        """A view's rules in the order of their groups, the rejected ones included."""
        number = self.split(view).number
        return sorted((r for r in self.rules if r.view == number), key=lambda rule: rule.group)

    def latest(self, *methods: Method) -> Run | None:
        return next((run for run in reversed(self.runs) if run.method in methods), None)

    @property
    def touched(self) -> bool:
        named = any(any(run.names) for run in self.runs)
        return named or bool(self.repairs) or any(rule.touched for rule in self.rules)

    def with_kinds(self, table: pd.DataFrame) -> "Analysis":
        """With the kinds that the analysed `table` shows."""
        kinds = self.source.kinds | kinds_of(table)  # it may lack the ignored columns
        return replace(self, source=replace(self.source, kinds=kinds, guessed=()))

    def steps_for(self, columns: Iterable[str]) -> Recipe:
        """What must be done to a new table for it to have `columns`, and the filters."""
        made = self.made
        return self.recipe.adding(*made.joins, *made.features).only_for(columns)

    @property
    def notices(self) -> list[str]:
        """What the user should know of rules from an earlier release. They hold users' text."""
        return [
            f"An earlier release showed {rule.formerly}, but tested the rows by "
            f"{rule.equation}. That is now the rule, so the rows keep their labels."
            for rule in self.rules
            if rule.formerly and rule.verdict != "rejected"
        ]

    def renamed(self, table: pd.DataFrame) -> pd.DataFrame:
        """With "Net Price" as "net_price" if it was that, and no other column could be meant."""

        def loosely(name: object) -> str:
            return re.sub(r"[\s_]", "", str(name)).casefold()

        lacking = [name for name in self.recipe.roles if name not in table.columns]
        strange = [name for name in table.columns if name not in self.recipe.roles]
        counts = Counter(map(loosely, [*lacking, *strange]))
        old = {loosely(name): name for name in lacking if counts[loosely(name)] == 2}
        return table.rename(columns={name: old.get(loosely(name), name) for name in strange})

    def replayed(
        self,
        table: pd.DataFrame,
        columns: Iterable[str],
        start: int = 0,
        context: Context | None = None,
    ) -> Evaluator:
        """Every row of a new table or batch, prepared as far as `columns` need. Those that pass the
        filters are its scope.

        A column that a step makes is made anew, even if the table has one of that name.
        """
        steps = self.steps_for(columns)
        made = [*(join.name for join in steps.joins), *(each.name for each in steps.features)]
        table = self.renamed(table).drop(columns=made, errors="ignore")
        for name, kind in self.source.kinds.items():
            if name in table.columns and kind_of(table[name]) != kind:
                table[name] = gaps_as(table[name], kind)
        table = steps.extended(table)
        return Evaluator(mark_ignored(table, self.recipe), steps.keeps(table), start, context)


def kinds_of(table: pd.DataFrame) -> dict[str, Kind]:
    return {str(name): kind_of(column) for name, column in table.items()}


def table_hash(table: pd.DataFrame) -> str:
    """SHA-256 of the names and cells, whatever the format of the file that they came from."""
    digest = hashlib.sha256()
    for name, column in table.items():
        digest.update(f"\0{name}\0".encode())
        if kind_of(column) == "number":
            values = column.to_numpy(dtype="<f8", na_value=np.nan)
            digest.update(np.where(np.isnan(values), np.nan, values + 0.0).data)
        elif kind_of(column) == "date":
            digest.update(column.to_numpy(dtype="<M8[us]").tobytes())
        else:
            digest.update("\0".join(column.astype("str").fillna("").tolist()).encode())
    return digest.hexdigest()
