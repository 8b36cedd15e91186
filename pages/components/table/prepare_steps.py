"""Adding and removing a recipe's steps: filters, new columns and codes for "missing"."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from cplcore.errors import InputError
from cplcore.figures.columns import distribution
from cplcore.kinds import Kind, columns_of, kind_of
from cplcore.tables import FEATURE_MAPS, Feature, Filter, Join, MissingCode, Reading, Recipe
from cplcore.tables.recipe import Step
from pages.components import state
from pages.components.charts import chart
from pages.components.text import code, notice

_LISTED_VALUES = 500
_JOIN = "join"
_SOURCE_LABELS = {
    "product": ("Of", "Times"),
    "ratio": ("Of", "Divided by"),
    _JOIN: ("Date", "Time of day"),
}
_RECIPE_MEGABYTES = 5


def filters(recipe: Recipe, table: pd.DataFrame) -> None:
    name = st.selectbox("Keep rows by", table.columns, index=None, placeholder="Choose a column")
    if name is not None:
        column = table[name]
        chart(distribution(column), alt="How the column's values are spread")
        conditions = _by_value(column) if kind_of(column) == "text" else _by_range(column)
        new = [Filter.on(name, *condition) for condition in conditions]
        _add_button("Add filter", recipe, recipe.without_like(new).adding(*new))
    _removable(recipe, ((rule, str(rule)) for rule in recipe.filters))


def _by_value(column: pd.Series) -> list[tuple[str, tuple[str, ...]]]:
    values = [*map(str, column.value_counts().index[:_LISTED_VALUES]), *[""] * column.hasnans]
    with st.container(horizontal=True):
        relations = {"=": "is", "!=": "is not"}
        relation = st.selectbox("Where it", relations, format_func=relations.__getitem__, width=110)
        chosen = st.multiselect(
            "Any of",
            values,
            format_func=lambda value: value or "(gap)",
            accept_new_options=len(values) >= _LISTED_VALUES,
            key=state.key(f"values-{column.name}"),
        )
    return [(relation, tuple(chosen))] if chosen else []


def _by_range(column: pd.Series) -> list[tuple[str, tuple[str, ...]]]:
    widget: Any = partial(st.number_input, format="%g", placeholder="No limit")
    if kind_of(column) == "date" and column.count():
        widget = partial(st.date_input, min_value=column.min(), max_value=column.max())
    elif kind_of(column) == "time":
        widget = st.time_input
    with st.container(horizontal=True):
        limits = {
            relation: widget(label, value=None, key=state.key(f"{label}-{column.name}"))
            for relation, label in ((">=", "From"), ("<=", "Up to"))
        }
    return [
        (relation, (str(limit).removesuffix(".0"),))
        for relation, limit in limits.items()
        if limit is not None
    ]


def new_columns(recipe: Recipe, table: pd.DataFrame) -> None:
    takes: dict[str, tuple[Kind, ...]] = {
        kind: (each.takes,) * each.arity for kind, each in FEATURE_MAPS.items()
    }
    takes[_JOIN] = ("date", "time")
    held = {kind: columns_of(table, kind) for kind in ("number", "date", "time")}
    held["number"].sort(key=lambda name: name not in recipe.columns)  # ids and the like come last
    kind = st.selectbox(
        "New column",
        [
            kind
            for kind, needs in takes.items()
            if all(len(held[n]) >= needs.count(n) for n in needs)
        ],
        index=None,
        format_func=lambda kind: (
            "Date and time, joined" if kind == _JOIN else FEATURE_MAPS[kind].title
        ),
        placeholder="Logarithm, square, product, …",
    )
    if kind is not None:
        labels = _SOURCE_LABELS.get(kind, ("From", "To") if "date" in takes[kind] else ("Of",))
        with st.container(horizontal=True):
            sources = [
                st.selectbox(label, held[need], index=takes[kind][:at].count(need))
                for at, (label, need) in enumerate(zip(labels, takes[kind], strict=True))
            ]
        step = Join(*sources) if kind == _JOIN else Feature(kind, tuple(sources))
        _add_button("Add column", recipe, recipe.adding(step))
    made: list[Join | Feature] = [*recipe.joins, *recipe.features]
    _removable(recipe, ((each, each.name) for each in made))


def missing_codes(recipe: Recipe, reading: Reading) -> None:
    applied = {each.value for each in recipe.missing_codes}
    suspects = [each for each in reading.suspected_codes if each.value not in applied]
    for suspect in suspects:
        notice(reading.suspected_codes[suspect], "warning")
        _add_button(f"Treat {suspect} as missing", recipe, recipe.adding(suspect))
    value = st.number_input(
        'A number that stands for "missing"', value=None, format="%g", placeholder="-999"
    )
    if value is not None:
        _add_button("Treat as missing", recipe, recipe.adding(MissingCode(value)))
    _removable(recipe, ((each, f"{each} is a gap") for each in recipe.missing_codes))


def recipe_file(data: state.Data) -> None:
    with st.popover("Recipe", icon=":material/receipt_long:"):
        st.markdown("Save this preparation, and apply it to next month's file.")
        st.download_button(
            "Save the recipe",
            lambda: data.recipe.pinned(data.reading.table).to_json(),
            file_name="recipe.json",
            mime="application/json",
            icon=":material/download:",
            on_click="ignore",
        )
        st.file_uploader(
            "Apply a saved recipe",
            type="json",
            max_upload_size=_RECIPE_MEGABYTES,
            key="recipe-file",
            on_change=_apply_saved,
        )


def _apply_saved() -> None:
    if upload := st.session_state["recipe-file"]:
        try:
            state.update(recipe=Recipe.from_json(upload.getvalue()))
        except InputError as error:
            notice(f"The recipe was not applied. {error}", "error")


def _add_button(label: str, recipe: Recipe, changed: Recipe) -> None:
    if st.button(label, icon=":material/add:", disabled=changed == recipe):
        try:
            state.update(recipe=changed)
        except InputError as error:
            notice(error, "error")  # beside the button: a callback's would be at the page's top
        else:
            st.rerun()


def _removable(recipe: Recipe, steps: Iterable[tuple[Step, str]]) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        for step, words in steps:
            st.button(
                code(words),
                key=f"remove-{step!r}",
                icon=":material/close:",
                icon_position="right",
                help="Remove",
                on_click=state.change,
                args=(recipe.without(step),),
            )
