"""Feature maps (section 4 of the kernel paper): new columns in which a curved law is linear."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pandas as pd

from cplcore.errors import InputError
from cplcore.kinds import Kind, column_named
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column, Elapsed, Expression, Unit, call


class FeatureMap(NamedTuple):
    title: str
    name: str
    """The new column's name, with `{}` for each source."""
    term: Callable[..., Expression]
    takes: Kind = "number"

    @property
    def arity(self) -> int:
        return self.name.count("{}")


def _elapsed(unit: Unit) -> FeatureMap:
    return FeatureMap(
        f"{unit.capitalize()} between two dates",
        f"{unit}({{}} to {{}})",
        lambda start, end: Elapsed(unit, end, start),
        takes="date",
    )


FEATURE_MAPS = {
    "log": FeatureMap("Logarithm", "log({})", partial(call, "log")),
    "reciprocal": FeatureMap("Reciprocal", "(1/{})", lambda x: 1 / x),
    "square": FeatureMap("Square", "{}^2", lambda x: x * x),
    "root": FeatureMap("Square root", "sqrt({})", partial(call, "sqrt")),
    "product": FeatureMap("Product", "({}*{})", operator.mul),
    "ratio": FeatureMap("Ratio", "({}/{})", operator.truediv),
    "days": _elapsed("days"),
    "hours": _elapsed("hours"),
    "minutes": _elapsed("minutes"),
}


def derived_terms(table: pd.DataFrame) -> dict[str, Expression]:
    """A prepared table's feature maps, each in the columns that it had before."""
    terms: dict[str, Expression] = {}
    for name, made in table.attrs.get("derived", {}).items():
        term = Feature(made["kind"], made["sources"]).term.substituted(terms)
        if set(term.columns) <= set(table.columns):
            terms[name] = term
    return terms


@dataclass(frozen=True)
class Feature:
    """One of `FEATURE_MAPS`, applied to one or two columns."""

    kind: str
    sources: tuple[str, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "sources", tuple(self.sources))
        if self.kind not in FEATURE_MAPS:
            raise InputError(
                f"There is no feature map {self.kind!r}. Choose from {', '.join(FEATURE_MAPS)}."
            )
        arity = FEATURE_MAPS[self.kind].arity
        if len(self.sources) != arity:
            needed = "one column" if arity == 1 else "two columns"
            raise InputError(f"The feature map {self.kind!r} takes {needed}.")

    @property
    def name(self) -> str:
        return FEATURE_MAPS[self.kind].name.format(*self.sources)

    @property
    def takes(self) -> Kind:
        return FEATURE_MAPS[self.kind].takes

    @property
    def term(self) -> Expression:
        return FEATURE_MAPS[self.kind].term(*map(Column, self.sources))

    def computed(self, table: pd.DataFrame) -> pd.Series:
        """The new column, with a gap where it is not defined, as the logarithm of 0 is not."""
        for name in self.sources:
            column_named(table, name, self.takes)
        return Evaluator(table).cells(self.term)
