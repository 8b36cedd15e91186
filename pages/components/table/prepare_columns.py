"""The column overview, in which each column gets its role and its feature cost."""

from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from cplcore.errors import InputError
from cplcore.figures.palette import ACCENT
from cplcore.tables import Recipe
from cplcore.tables.overview import overview
from cplcore.tables.roles import ROLES
from pages.components import state
from pages.components.controls import keep, kept
from pages.components.text import notice

_ROLE_OF = {words: role for role, words in ROLES.items()}
_ROWS_IN_SIGHT = 12
_ROLES_HELP = """\
- **use**: may appear in equations
- **explain**: every equation is solved for it
- **describe only**: kept out of equations, but may describe a group
- **row price**: says how much each row counts
- **ignore**: left out altogether"""


def unfiltered(data: state.Data) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every row with the added columns, and its overview. They are kept while roles change."""
    steps = replace(data.recipe, roles={}, costs={}, filters=(), power_laws=False)
    last = st.session_state.get("unfiltered")
    if last is None or last[0] is not data.reading.table or last[1] != steps:
        table = steps.extended(data.reading.table)
        last = st.session_state["unfiltered"] = (data.reading.table, steps, table, overview(table))
    return last[2:]


def column_editor(recipe: Recipe, summary: pd.DataFrame) -> None:
    roles = [recipe.role(name) for name in summary.index]
    shown = summary.reset_index(names="name").assign(
        role=[ROLES[role] for role in roles],
        cost=[
            recipe.costs.get(name, 1.0) if name in recipe.columns else None
            for name in summary.index
        ],
    )
    shown["cost"] = shown["cost"].astype(float)
    shown["reason"] = shown["reason"].where(shown["role"] == ROLES["describe"], "")
    key = _key_in_step_with(shown)
    column = st.column_config
    config = {
        "name": column.TextColumn("Column"),
        "role": column.SelectboxColumn(
            "Role", options=list(_ROLE_OF), required=True, width=130, help=_ROLES_HELP
        ),
        "cost": column.NumberColumn(
            "Cost",
            min_value=0.0,
            width=80,
            help="A dearer column is sooner dropped from an equation. At 0, it is free.",
        ),
        "kind": column.TextColumn("Type"),
        "gaps": column.NumberColumn("Gaps", format="localized"),
        "histogram": column.BarChartColumn("Spread", y_min=0, width=150, color=ACCENT),
        "values": column.TextColumn("Values"),
        "reason": column.TextColumn("Not used, because"),
    }
    st.caption("Double-click a role or a cost to change it.")
    st.data_editor(
        shown,
        key=key,
        on_change=lambda: _save(recipe, shown, _edits(key)),
        column_config=config,
        column_order=list(config),
        disabled=list(config.keys() - {"role", "cost"}),
        hide_index=True,
        height="content" if len(shown) <= _ROWS_IN_SIGHT else 35 * _ROWS_IN_SIGHT + 20,
        placeholder="",
        alt="Each column's role, cost, type, gaps and values",
    )


def _edits(key: str) -> list[tuple[int, str, Any]]:
    rows = st.session_state.get(key, {}).get("edited_rows", {})
    return [(int(row), field, value) for row in rows for field, value in rows[row].items()]


def _key_in_step_with(shown: pd.DataFrame) -> str:
    """The editor lays its own edits over the data, so it starts afresh when they are overruled.

    It is not started afresh on every change, since it would then scroll back to the top.
    """

    def key() -> str:
        return state.key(f"columns-{hash(tuple(shown['name']))}-{kept('editors', 0)}")

    if any(shown.loc[row, field] != value for row, field, value in _edits(key())):
        keep("editors", kept("editors", 0) + 1)
    return key()


def _save(recipe: Recipe, shown: pd.DataFrame, edits: list[tuple[int, str, Any]]) -> None:
    try:
        for row, field, value in edits:
            name = shown.loc[row, "name"]
            if value == shown.loc[row, field]:
                continue
            if field == "role":
                recipe = recipe.with_role(name, _ROLE_OF.get(value, "describe"))
            else:
                recipe = replace(recipe, costs=recipe.costs | {name: 1 if value is None else value})
        state.update(recipe=recipe)
    except InputError as error:
        notice(error, "error")
