"""The tables that ship in `data/`, each with the question that it answers."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from cplcore.errors import InputError
from cplcore.paths import DATA
from cplcore.tables.reading import Reading, read
from cplcore.tables.recipe import Recipe


@dataclass(frozen=True)
class Example:
    name: str
    title: str
    question: str
    generated: bool
    method: Literal["equations", "kernel"] = "equations"
    target: str | None = None
    columns: tuple[str, ...] | None = None
    """The columns to use, where that is not every numeric one."""
    label: str | None = None
    """A column that holds the known groups, to compare a result with."""
    ignored: tuple[str, ...] = ()
    file: str | None = None
    """The example whose table it shares, if any."""

    def read(self) -> Reading:
        return read(DATA / f"{self.file or self.name}.csv", name=f"{self.name}.csv")

    def recipe(self, table: pd.DataFrame) -> Recipe:
        """The preparation of this example's table that answers its question."""
        recipe = Recipe.suggest(table)
        recipe = recipe.using(self.columns) if self.columns else recipe
        for name in self.ignored:
            recipe = recipe.with_role(name, "ignore")
        return recipe.explaining(self.target)


_CATALOGUE = (
    Example(
        "payroll",
        "Payroll",
        "How are pay, pension and tax worked out, and which cells were mistyped?",
        generated=True,
    ),
    Example(
        "invoices",
        "Freight invoices",
        "Which tariffs were these invoices priced by, and which totals were mistyped?",
        generated=True,
    ),
    Example(
        "three_planes",
        "Three planes",
        "Which planes do these points in space lie on, and which points lie on none?",
        generated=True,
        label="plane",
    ),
    Example(
        "three_lines",
        "Three lines",
        "Which three lines do these points lie on?",
        generated=True,
    ),
    Example(
        "bikes",
        "Bike rentals",
        "Which columns in a year of hourly rentals follow from the others?",
        generated=False,
    ),
    Example(
        "foods",
        "Calories in foods",
        "How are a food's calories worked out from its protein, fat and carbohydrate?",
        generated=False,
        target="kcal",
        columns=("kcal", "protein_g", "fat_g", "carb_g"),
        label="food_group",
    ),
    Example(
        "penguins",
        "Penguins",
        "Do four body measurements sort penguins into their three species?",
        generated=False,
        method="kernel",
        columns=("bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"),
        label="species",
    ),
    Example(
        "penguin_bills",
        "Penguins by species",
        "Are longer bills deeper or shallower? It depends on whether you know the species.",
        generated=False,
        target="bill_depth_mm",
        columns=("bill_length_mm", "bill_depth_mm"),
        label="species",
        ignored=("sex",),
        file="penguins",
    ),
    Example(
        "gravity",
        "Law of gravity",
        "How does the force between two bodies depend on their masses and their distance?",
        generated=True,
    ),
    Example(
        "two_rings",
        "Two rings",
        "Can two groups be told apart when one surrounds the other?",
        generated=True,
        method="kernel",
        label="ring",
    ),
    Example(
        "pendigits",
        "Handwritten digits",
        "Do pen strokes fall into the ten digits without being told which is which?",
        generated=False,
        method="kernel",
        columns=tuple(f"{axis}{point}" for point in range(1, 9) for axis in "xy"),
        label="digit",
    ),
)
EXAMPLES = {example.name: example for example in _CATALOGUE}
"""By name, in the order in which they are shown."""


def load_example(name: str) -> pd.DataFrame:
    """One of the tables in `EXAMPLES`."""
    return example_named(name).read().table


def example_named(name: str) -> Example:
    if name not in EXAMPLES:
        raise InputError(f"There is no example {name!r}. The examples are {', '.join(EXAMPLES)}.")
    return EXAMPLES[name]
