"""How a table is prepared for a search, as plain data that can be replayed on another file."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from cplcore.arrays import Floats, Mask, checked_weights
from cplcore.errors import InputError
from cplcore.kinds import column_named, kind_of
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column, Comparison, Condition, Expression, Joined, call
from cplcore.tables.features import Feature
from cplcore.tables.filters import Filter, with_current_filters
from cplcore.tables.missing import MissingCode
from cplcore.tables.power_laws import has_useful_logarithm
from cplcore.tables.roles import ROLES, Role, reasons_to_describe

_SEARCHED: tuple[Role, ...] = ("use", "explain")
_SINGLE: tuple[Role, ...] = ("explain", "price")
_DAMAGED = "This is not a recipe, or it is damaged."


@dataclass(frozen=True, eq=False)
class Prepared:
    """What a search needs: `Estimator(target=, feature_costs=).fit(X, sample_weight=prices)`."""

    table: pd.DataFrame
    """Every column, old and new, of the rows that pass the filters. `attrs["derived"]` gives
    each feature map's `kind` and `sources`, by its name."""
    columns: list[str]
    """The columns to search, the target among them."""
    target: str | None = None
    prices: Floats | None = None
    """One for each row of `table`."""
    feature_costs: Floats | None = None
    """One for each of `columns`."""
    ignored: tuple[str, ...] = ()
    """Columns that should not even describe groups."""
    notices: tuple[str, ...] = ()
    """Sentences on rows and cells that were lost. They hold column names: show them as text."""

    @property
    def X(self) -> pd.DataFrame:
        return self.table[self.columns]

    @property
    def with_keys(self) -> pd.DataFrame:
        """`X` among the columns that describe rows. Those are dates, or else categories."""
        table = self.table.drop(columns=[n for n in self.ignored if n in self.table.columns])
        kinds = {name: table[name].dtype.kind for name in table.columns.difference(self.columns)}
        return table.astype({name: "category" for name, kind in kinds.items() if kind in "biuf"})

    @property
    def derived(self) -> dict[str, dict[str, Any]]:
        return self.table.attrs.get("derived", {})


@dataclass(frozen=True)
class Join:
    """A column of dates and a column of times of day, added up to a new column."""

    date: str
    time: str

    @property
    def name(self) -> str:
        return f"{self.date} {self.time}"

    @property
    def term(self) -> Expression:
        return Joined(Column(self.date), Column(self.time))

    def computed(self, table: pd.DataFrame) -> pd.Series:
        return Evaluator(table).cells(self.term)


Step = MissingCode | Join | Feature | Filter
_STEPS = {"missing_codes": MissingCode, "joins": Join, "features": Feature, "filters": Filter}


@dataclass(frozen=True)
class Recipe:
    """The steps, in their order: missing codes, joins, feature maps, filters, roles.

    A recipe never changes: its methods, and `dataclasses.replace`, give a new one.
    """

    roles: dict[str, Role] = field(default_factory=dict)
    """A column that is not listed describes only, unless a feature map made it: that is used."""
    costs: dict[str, float] = field(default_factory=dict)
    """Feature costs. A column that is not listed costs 1."""
    missing_codes: tuple[MissingCode, ...] = ()
    joins: tuple[Join, ...] = ()
    features: tuple[Feature, ...] = ()
    filters: tuple[Filter, ...] = ()
    power_laws: bool = False
    """Whether to add the logarithm of every positive column that is searched."""

    def __post_init__(self) -> None:
        for name, role in self.roles.items():
            if role not in ROLES:
                raise InputError(f"The role of {name!r} must be one of {', '.join(ROLES)}.")
        for role in _SINGLE:
            if len(self._with(role)) > 1:
                raise InputError(f"Only one column can have the role {ROLES[role]!r}.")
        checked_weights(list(self.costs.values()), len(self.costs), "A feature cost")

    @classmethod
    def suggest(cls, table: pd.DataFrame, power_laws: bool = False) -> "Recipe":
        """Use every numeric column but row numbers and identifiers."""
        described = reasons_to_describe(table)
        roles: dict[str, Role] = {
            name: "describe" if name in described else "use" for name in table.columns
        }
        return cls(roles, power_laws=power_laws)

    @property
    def columns(self) -> list[str]:
        """The columns chosen for the search, without the logarithms that `power_laws` adds."""
        return self._with(*_SEARCHED)

    @property
    def target(self) -> str | None:
        return next(iter(self._with("explain")), None)

    @property
    def conditions(self) -> list[Condition]:
        """Those of the filters."""
        return [each.condition for each in self.filters]

    @property
    def filtered_columns(self) -> list[str]:
        return [name for each in self.filters for name in each.columns]

    def role(self, column: str) -> Role:
        return self._all_roles().get(column, "describe")

    def with_role(self, column: str, role: Role) -> "Recipe":
        """Give a column a role. The column that was explained, or was the price, gives way."""
        roles = dict(self.roles)
        if role in _SINGLE:
            roles |= dict.fromkeys(self._with(role), "use" if role == "explain" else "describe")
        return replace(self, roles=roles | {column: role})

    def using(self, columns: Iterable[str]) -> "Recipe":
        """Search just these columns. The others that were searched now describe only."""
        chosen = list(columns)
        dropped: dict[str, Role] = {name: "describe" for name in self.columns if name not in chosen}
        added: dict[str, Role] = {name: "use" for name in chosen if name != self.target}
        return replace(self, roles=self.roles | dropped | added)

    def explaining(self, column: str | None) -> "Recipe":
        """Make `column` the one that every equation must explain; None lifts that."""
        if column is not None:
            return self.with_role(column, "explain")
        return self if self.target is None else self.with_role(self.target, "use")

    def adding(self, *steps: Step) -> "Recipe":
        """Add missing codes, joins, feature maps or filters that are not there yet."""
        parts: dict[str, Any] = {
            part: tuple(
                dict.fromkeys([*getattr(self, part), *(s for s in steps if type(s) is kind)])
            )
            for part, kind in _STEPS.items()
        }
        return replace(self, **parts)

    def without(self, step: Step) -> "Recipe":
        """Remove a step and, if it made a column, all that rests on that."""
        gone = {step.name} if isinstance(step, Join | Feature) else set()
        for other in self.features:
            if gone.intersection(other.sources):
                gone.add(other.name)
        return replace(
            self,
            roles={name: role for name, role in self.roles.items() if name not in gone},
            costs={name: cost for name, cost in self.costs.items() if name not in gone},
            missing_codes=tuple(code for code in self.missing_codes if code != step),
            joins=tuple(join for join in self.joins if join != step),
            features=tuple(other for other in self.features if other.name not in gone),
            filters=tuple(f for f in self.filters if f != step and gone.isdisjoint(f.columns)),
        )

    def without_like(self, new: Iterable[Filter]) -> "Recipe":
        """Without the filters that these take the place of: the same bound on the same column."""

        def kind(each: Filter) -> object:
            test = each.condition
            return (test.subject, test.relation) if isinstance(test, Comparison) else test

        kinds = set(map(kind, new))
        return replace(self, filters=tuple(f for f in self.filters if kind(f) not in kinds))

    def extended(self, table: pd.DataFrame) -> pd.DataFrame:
        """Every row of `table`, with missing codes made gaps, and the joins and features added."""
        for code in self.missing_codes:
            table = code.applied(table)
        steps: list[Join | Feature] = [*self.joins, *self.features]
        for step in steps:
            table = _with_column(table, step)
        return table

    def terms(self, numeric: Iterable[str]) -> dict[str, Expression]:
        """Each column that `extended` changes or adds, in the table's own, of which `numeric` hold
        numbers."""
        terms: dict[str, Expression] = {}
        for name in numeric:
            for code in self.missing_codes:
                if not code.columns or name in code.columns:
                    terms[name] = call("blankif", terms.get(name, Column(name)), code.value)
        steps: list[Join | Feature] = [*self.joins, *self.features]
        for step in steps:
            terms[step.name] = step.term.substituted(terms)
        return terms

    def only_for(self, columns: Iterable[str]) -> "Recipe":
        """The missing codes and filters, with just the joins and features that `columns` need."""
        needed = {*columns, *self.filtered_columns}
        for feature in reversed(self.features):
            needed.update(feature.sources if feature.name in needed else ())
        return Recipe(
            missing_codes=self.missing_codes,
            joins=tuple(join for join in self.joins if join.name in needed),
            features=tuple(feature for feature in self.features if feature.name in needed),
            filters=self.filters,
        )

    def pinned(self, table: pd.DataFrame) -> "Recipe":
        """With the logarithms that `power_laws` adds to this table written out as feature maps.

        Save this one: which logarithms are worth having depends on the rows, and a replay on
        another file must give the same columns.
        """
        if not self.power_laws:
            return self
        table = self.extended(table)
        mapped = {feature.name for feature in self.features if feature.takes == "number"}
        searched = {name: column_named(table, name, "number") for name in self.columns}
        logarithms = {  # in the table's order: a JSON tool may have sorted the roles
            name: Feature("log", (name,))
            for name in table.columns
            if name in searched and name not in mapped and has_useful_logarithm(searched[name])
        }
        new = {name: log for name, log in logarithms.items() if log.name not in table.columns}
        recipe = replace(
            self,
            features=(*self.features, *new.values()),
            costs=self.costs
            | {new[name].name: self.costs[name] for name in new.keys() & self.costs},
            power_laws=False,
        )
        if self.target in logarithms:
            return recipe.explaining(logarithms[self.target].name)
        return recipe

    def apply(self, table: pd.DataFrame) -> Prepared:
        """Prepare `table`, which is left as it is. Columns are matched by name."""
        recipe = self.pinned(table)
        table = recipe.extended(table)
        for name in (*recipe._with(*_SEARCHED, "price"), *recipe.costs):
            column_named(table, name, "number")
        table = recipe._filtered(table)
        notices = list(filter(None, (_undefined(table, feature) for feature in recipe.features)))
        if recipe.target != self.target:
            notices.append(f"To find power laws, the column to explain is {recipe.target}.")
        table.attrs["derived"] = {
            feature.name: {"kind": feature.kind, "sources": list(feature.sources)}
            for feature in recipe.features
        }
        columns = list(table.columns.intersection(recipe.columns, sort=False))
        costs = np.array([recipe.costs.get(name, 1) for name in columns], dtype=float)
        prices = recipe._prices(table, notices)
        return Prepared(
            table,
            columns,
            recipe.target,
            prices,
            feature_costs=None if (costs == 1).all() else costs,
            ignored=tuple(name for name in recipe._with("ignore") if name in table.columns),
            notices=tuple(notices),
        )

    def carried_over(self, old: pd.DataFrame, new: pd.DataFrame) -> "Recipe":
        """For the same file read in another way. If it no longer suits, start afresh."""
        same = {name for name in new if name in old and kind_of(new[name]) == kind_of(old[name])}
        fresh = Recipe.suggest(new, self.power_laws)
        roles = {name: role for name, role in self.roles.items() if name in same or name not in old}
        recipe = replace(self, roles=fresh.roles | roles)
        try:
            recipe.apply(new)
        except InputError:
            return fresh
        return recipe

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for `json.dumps`."""
        return msgspec.to_builtins(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Recipe":
        try:
            if not data.keys() <= {each.name for each in fields(cls)}:
                raise InputError(_DAMAGED)
            return msgspec.convert(with_current_filters(data), cls)
        except (AttributeError, TypeError, RecursionError, msgspec.ValidationError) as error:
            cause = error.__cause__
            raise cause if isinstance(cause, InputError) else InputError(_DAMAGED) from error

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> "Recipe":
        try:
            data = json.loads(text)
        except ValueError as error:
            raise InputError(_DAMAGED) from error
        return cls.from_dict(data)

    def _all_roles(self) -> dict[str, Role]:
        new: dict[str, Role] = {f.name: "use" for f in self.features if f.name not in self.roles}
        return self.roles | new

    def keeps(self, table: pd.DataFrame) -> Mask:
        """Which rows of an `extended` table pass every filter."""
        passing = np.ones(len(table), dtype=bool)
        for each in self.filters:
            passing &= each.keeps(table)
        return passing

    def _with(self, *roles: Role) -> list[str]:
        return [name for name, role in self._all_roles().items() if role in roles]

    def _filtered(self, table: pd.DataFrame) -> pd.DataFrame:
        kept = table.copy(deep=False)
        for rule in self.filters:
            kept = kept[rule.keeps(kept)]
            if kept.empty:
                raise InputError(f"No row is left after the filter {rule}.")
        return kept

    def _prices(self, table: pd.DataFrame, notices: list[str]) -> Floats | None:
        name = next(iter(self._with("price")), None)
        if name is None:
            return None
        if gaps := table[name].isna().sum():
            notices.append(f"{name} has a gap on {gaps:,} of the rows, whose price is therefore 0.")
        return checked_weights(table[name].fillna(0), len(table), f"The row price {name!r}")


def _with_column(table: pd.DataFrame, step: Join | Feature) -> pd.DataFrame:
    if step.name in table.columns:
        raise InputError(f"The table already has a column {step.name!r}.")
    return pd.concat([table, step.computed(table).rename(step.name)], axis=1)


def _undefined(table: pd.DataFrame, feature: Feature) -> str | None:
    lost = (table[feature.name].isna() & table[list(feature.sources)].notna().all(axis=1)).sum()
    return (
        f"{feature.name} is not defined on {lost:,} of the rows: it has gaps there."
        if lost
        else None
    )
