"""Feature maps (section 4 of the kernel paper): new columns in which a curved law is linear."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from cplcore.errors import InputError
from cplcore.tables.kinds import Kind, column_named


class FeatureMap(NamedTuple):
    title: str
    name: str
    """The new column's name, with `{}` for each source."""
    compute: Callable[..., pd.Series]
    takes: Kind = "number"

    @property
    def arity(self) -> int:
        return self.name.count("{}")


def _elapsed(unit: str) -> FeatureMap:
    return FeatureMap(
        f"{unit.capitalize()} between two dates",
        f"{unit}({{}} to {{}})",
        lambda start, end: (end - start) / pd.Timedelta(1, unit),
        takes="date",
    )


FEATURE_MAPS = {
    "log": FeatureMap("Logarithm", "log({})", np.log),
    "reciprocal": FeatureMap("Reciprocal", "(1/{})", lambda x: 1 / x),
    "square": FeatureMap("Square", "{}^2", np.square),
    "root": FeatureMap("Square root", "sqrt({})", np.sqrt),
    "product": FeatureMap("Product", "({}*{})", np.multiply),
    "ratio": FeatureMap("Ratio", "({}/{})", np.divide),
    "days": _elapsed("days"),
    "hours": _elapsed("hours"),
    "minutes": _elapsed("minutes"),
}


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

    def computed(self, table: pd.DataFrame) -> pd.Series:
        """The new column, with a gap where it is not defined, as the logarithm of 0 is not."""
        columns = [column_named(table, name, self.takes) for name in self.sources]
        if self.takes == "number":
            columns = [column.astype(float) for column in columns]  # integers would overflow
        elif len({column.dt.tz is None for column in columns}) > 1:
            raise InputError(f"{self.name} needs a time zone on both of its dates, or on neither.")
        with np.errstate(all="ignore"):
            values = FEATURE_MAPS[self.kind].compute(*columns)
        return values.where(np.isfinite(values))
