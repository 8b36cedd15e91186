"""Keeping the columns with the role "ignore" out of the rows that are shown and written.

A prepared table still holds them, since a filter or an earlier equation may read one. It names
them in `attrs["ignored"]`, which goes along with any selection of its rows.
"""

from dataclasses import replace

import pandas as pd

from cplcore.tables import Prepared, Recipe


def ignored_columns(recipe: Recipe) -> list[str]:
    return [name for name, role in recipe.roles.items() if role == "ignore"]


def mark_ignored(table: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    marked = table.copy(deep=False)
    marked.attrs = {**table.attrs, "ignored": ignored_columns(recipe)}
    return marked


def prepare(recipe: Recipe, table: pd.DataFrame) -> Prepared:
    """`recipe.apply(table)`, with the ignored columns marked."""
    prepared = recipe.apply(table)
    return replace(prepared, table=mark_ignored(prepared.table, recipe))


def drop_ignored(table: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that `mark_ignored` named."""
    return table.drop(columns=table.attrs.get("ignored", []), errors="ignore")
