"""The settings of the plane estimators: τ1, τ2 and λ in plain words, and the advanced ones."""

from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from cplcore.kinds import columns_of
from cplcore.linear.dependency import Dependency
from pages.components import state
from pages.components.controls import (
    auto_slider,
    back_to_auto,
    controlled,
    keep,
    kept,
    log_stops,
)
from pages.components.text import code

SLIDERS = ("tau1", "tau2", "lam")
_TAU_STOPS = log_stops(1e-6, 1)  # at 1, an equation does no better than the column's median
_LAM_STOPS = [0.0, *log_stops(1e-4, 2)]  # past 2, no term is worth its price
_TERMS = {"auto": "Any formula", "columns": "Plain sums"}
_METHODS = {"search": "Search", "paper": "As printed"}


def margin_sliders(searched: Dependency | None, lead: Dependency | None) -> None:
    """Algorithm 1's three sliders, starting at the values of `lead` and told in its units. τ1 is
    that of the equation as it was `searched`, since the other two move no row."""
    auto_slider(
        "Noise (τ1)",
        "tau1",
        _TAU_STOPS,
        searched.tau1 if searched else None,
        "The average deviation that counts as noise, as a share of the explained column's "
        "spread. Lower it to split groups more finely; raise it to accept looser equations. "
        "Moving it starts a new search.",
        on_change=_set_tau1,
    )
    st.caption(
        _in_units("A group's rows may be off by {} on average.", "tau1", searched)
        or "How far a group's rows may be off, on average."
    )
    auto_slider(
        "Error allowed (τ2)",
        "tau2",
        _TAU_STOPS,
        lead.tau2 if lead else None,
        "Terms are dropped while the average error stays below this. Raise it for shorter "
        "equations. It is never below the noise (τ1), and moves no row to another group.",
        on_change=_set_tau2,
    )
    st.caption(
        _in_units("A shorter equation may be off by {} on average.", "tau2", lead)
        or "How far a shorter equation may be off, on average."
    )
    lam_slider("lam", lead)
    back_to_auto(*SLIDERS)


def lam_slider(name: str, lead: Dependency | None) -> None:
    auto_slider(
        "Price of a term (λ)",
        name,
        _LAM_STOPS,
        lead.lam if lead else None,
        "A column stays in an equation only if it lowers the error by more than it costs. "
        "Raise it for shorter equations. Set by hand, it overrides the error allowed (τ2).",
    )
    st.caption("A higher price drops the terms that help least.")


def terms_control() -> str:
    return st.segmented_control(
        "Look for",
        list(_TERMS),
        default="auto",
        required=True,
        format_func=_TERMS.__getitem__,
        key=state.key("equations-terms"),
        persist_state="session",
        help="Any formula may hold products, ratios, logarithms, caps, rates by category, dates "
        "and other rows. Plain sums take the columns as they are, as Bobrowski's paper does.",
    )


def advanced(name: str, data: state.Data) -> dict[str, Any]:
    """Prices and feature costs, which go to the recipe; the method and seed are returned."""
    with st.expander("Advanced"):
        method = st.segmented_control(
            "Method",
            list(_METHODS),
            default="search",
            required=True,
            format_func=_METHODS.__getitem__,
            key=state.key(f"{name}-method"),
            persist_state="session",
            help="The search tries many starts. The procedure as Bobrowski printed it is there "
            "for comparison: it cannot find an equation without a constant.",
        )
        seed = st.number_input(
            "Seed",
            0,
            2**32 - 1,
            key=state.key(f"{name}-seed"),
            persist_state="session",
            help="The same seed gives the same result.",
        )
        _prices(data)
        _feature_costs(data)
    return {"method": method, "random_state": seed}


def _set_tau1(tau1: float) -> None:
    keep("tau1", tau1)
    if kept("tau2", "auto") != "auto":
        _set_tau2(kept("tau2", "auto"))


def _set_tau2(tau2: float) -> None:
    tau1 = kept("tau1", "auto")
    keep("tau2", tau2 if tau1 == "auto" else max(tau1, tau2))


def _in_units(sentence: str, name: str, lead: Dependency | None) -> str:
    if lead is None:
        return ""
    if lead.exact_to == 0 and kept(name, "auto") == "auto":
        return f"At its lowest, because the equation for {code(lead.left)} is exact."
    size = float(f"{getattr(lead, name) * lead.phi_unit:.2g}")
    return sentence.format(f"**{size:,g}** in {code(lead.left)}")


def _prices(data: state.Data) -> None:
    recipe = data.recipe
    numeric = columns_of(data.reading.table, "number")
    price = next((name for name in data.prepared.table if recipe.role(name) == "price"), None)

    def change(column: str | None) -> None:
        without = recipe if price is None else recipe.with_role(price, "describe")
        state.change(without if column is None else without.with_role(column, "price"))

    controlled(
        st.selectbox,
        "Row prices",
        list(dict.fromkeys([*numeric, *filter(None, [price])])),
        index=None,
        placeholder="All rows count alike",
        key="price-widget",
        value=price,
        on_change=change,
        help="A column that says how much each row counts. It is then left out of the equations.",
    )


def _feature_costs(data: state.Data) -> None:
    recipe, key = data.recipe, f"costs-{data.version}"

    def change() -> None:
        edits = st.session_state[key]["edited_rows"]
        costs = {recipe.columns[row]: edit["cost"] for row, edit in edits.items()}
        state.change(replace(recipe, costs=recipe.costs | costs))

    costs = [recipe.costs.get(name, 1.0) for name in recipe.columns]
    st.markdown(
        ":small[Feature costs]",
        help="The price of a term (λ) is multiplied by this, so dear columns are dropped first.",
    )
    st.data_editor(
        pd.DataFrame({"column": recipe.columns, "cost": pd.Series(costs, dtype=float)}),
        hide_index=True,
        disabled=["column"],
        column_config={"cost": st.column_config.NumberColumn(min_value=0.0, required=True)},
        key=key,
        on_change=change,
        alt="The cost of each column",
    )
