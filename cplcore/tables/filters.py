"""Keeping the rows that meet a condition."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import pandas as pd

from cplcore.arrays import Mask
from cplcore.errors import InputError
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Comparison, Condition, Window
from cplcore.rules.parser import parse_filter


@dataclass(frozen=True)
class Filter:
    condition: Condition

    def __post_init__(self) -> None:
        if any(isinstance(node, Window) for node in self.condition.nodes()):
            raise InputError(f"The filter {self} reads other rows, and may test only a row's own.")

    @classmethod
    def on(cls, column: str, relation: str, values: Iterable[object]) -> "Filter":
        """Only `=` and `!=` take several values; "" stands for a gap."""
        return cls(Comparison.of(column, relation, values))

    @classmethod
    def parse(cls, text: str, table: pd.DataFrame | None = None) -> "Filter":
        """From text such as `fare>=5 or color=green|yellow`. It is never run as code.

        With the `table`, or its first rows, it may also compute with columns: `tip > 0.2*fare`.
        """
        return cls(parse_filter(text, table))

    @property
    def columns(self) -> list[str]:
        return self.condition.columns

    def keeps(self, table: pd.DataFrame) -> Mask:
        return Evaluator(table).holds(self.condition)

    def __str__(self) -> str:
        return str(self.condition)


def with_current_filters(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """A saved recipe's JSON. In release 0.1, a filter was a `column`, a `relation` and `values`."""
    saved = recipe.get("filters", ())
    filters = [
        msgspec.to_builtins(Filter.on(**each)) if "column" in each else each for each in saved
    ]
    return {**recipe, "filters": filters}
