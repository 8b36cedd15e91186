"""The tabs under a finding's equations."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import streamlit as st

from cplcore.export import wording
from cplcore.export.equations import labelled_rows
from cplcore.figures import column_map, fit, terms
from cplcore.linear.dependency import Dependency, View
from cplcore.review.ignoring import drop_ignored
from cplcore.rules.rule import Rule
from pages.components.charts import chart
from pages.components.controls import pick
from pages.components.rows import ROWS_SHOWN, show_rows


def map_of_columns(rules: Sequence[Rule], columns: Sequence[Hashable]) -> None:
    st.graphviz_chart(column_map.column_map(rules, columns))
    st.caption(column_map.CAPTION)


def rows(name: str, table: pd.DataFrame, view: View) -> None:
    """The rows that obey no equation, or those of any group."""
    misfits, unchecked = wording.outsiders(view, table)
    masks = {
        "Obey no equation": misfits,
        **{title: view.labels == group for group, title in view.names.items() if group >= 0},
        "Fit several groups": view.shared,
        "Cannot be checked": unchecked,
    }
    sets = {
        f"{title} ({wording.counted(mask.sum(), 'row')})": np.flatnonzero(mask)
        for title, mask in masks.items()
        if mask.any()
    }
    place = pick(st.selectbox, "Rows to list", list(sets), f"{name}-rows", width=320)
    chosen = list(sets.values())[place]
    source = drop_ignored(table) if view.labels[chosen[0]] < 0 else labelled_rows(view, table)
    show_rows(source.iloc[chosen[:ROWS_SHOWN]], "The chosen rows, by their line in the file")
    if len(chosen) > ROWS_SHOWN:
        st.caption(f"These are the first {ROWS_SHOWN:,}. The download has every row.")


def residuals(table: pd.DataFrame, view: View) -> None:
    chart(fit.residuals(table, view), "Histograms of each equation's residuals")


def columns_used(table: pd.DataFrame, view: View, columns: Sequence[Hashable]) -> None:
    chart(terms.feature_map(table, view, columns), "Which columns each equation uses")


def shorter_equations(name: str, view: View) -> None:
    """Step 4's path for one equation."""
    dependency = _choose_equation(name, view)
    if dependency.path:
        chart(terms.lambda_path(dependency), "The error of ever shorter equations")
    else:
        st.caption("This method keeps no shorter equations. Choose the search, under Advanced.")


def solve(name: str, view: View) -> None:
    """One equation with any of its columns on the left."""
    with st.container(horizontal=True):
        dependency = _choose_equation(name, view)
        columns = [*dependency.rule.solvable, dependency.left]
        place = pick(st.selectbox, "Solve for", list(map(str, columns)), f"{name}-solve", width=240)
    st.code(str(dependency.solved_for(columns[place])), language=None, wrap_lines=True)


def _choose_equation(name: str, view: View) -> Dependency:
    if len(view.dependencies) == 1:
        return view.dependencies[0]
    names = [str(each) for each in view.dependencies]
    return view.dependencies[pick(st.selectbox, "Equation", names, f"{name}-equation")]
