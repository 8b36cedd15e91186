"""The chart beside a finding. It opens on the kind that shows that finding best."""

from collections.abc import Hashable, Sequence

import pandas as pd
import streamlit as st

from cplcore.export.wording import rule_text
from cplcore.figures.fit import actual_against_computed, edge_on
from cplcore.figures.pictures import own_picture
from cplcore.figures.planes import rows_and_planes, rows_by_group, view_columns
from cplcore.figures.points import with_terms
from cplcore.figures.terms import term_spreads
from cplcore.linear.dependency import Dependency, View, parallel_rules
from pages.components.charts import chart
from pages.components.controls import pick

_DRAWN_WHOLE = {2: "Lines", 3: "Planes"}
_ACTUAL, _EDGE_ON, _COLUMNS = "Actual vs computed", "Edge-on", "Two columns"


def main_chart(name: str, table: pd.DataFrame, view: View, searched: Sequence[Hashable]) -> None:
    name = f"{name}-{view.dependencies[0].view}"
    columns, rules = view_columns(view, searched), parallel_rules(view.dependencies)
    own = own_picture(table, view)
    kinds = [*([own[0]] if own else []), *_kinds(columns, rules)]
    options = {"label_visibility": "collapsed", "required": True}
    kind = kinds[pick(st.segmented_control, "Chart", kinds, f"{name}-chart", **options)]
    place = st.container(gap="xsmall")
    if own and kind == own[0]:
        figure = own[1]()
    elif kind == _COLUMNS:
        axes = choose_axes(name, telling_columns(table, view, searched))
        figure = rows_by_group(with_terms(table, view.dependencies), view.labels, axes, view.names)
    elif kind in (_ACTUAL, _EDGE_ON):
        draw = edge_on if kind == _EDGE_ON else actual_against_computed
        figure = draw(table, view, _choose_rule(name, rules, by_left=kind == _ACTUAL))
    else:
        figure = rows_and_planes(table, view, columns)
    with place:
        chart(figure, f"{kind}: the rows, coloured by group")


def telling_columns(
    table: pd.DataFrame, view: View, searched: Sequence[Hashable]
) -> list[Hashable]:
    """The first equation's left side, its terms from the widest down, and the other columns."""
    lead = view.dependencies[0]
    terms = term_spreads(table, lead).sort_values(ascending=False).index
    return list(dict.fromkeys([lead.left, *terms, *searched]))


def choose_axes(name: str, columns: Sequence[Hashable]) -> list[Hashable]:
    """Two select boxes. The first of `columns` starts upright, against the second."""
    offers = {"Across": [*columns[1:], columns[0]], "Up": columns}
    with st.container(horizontal=True):
        return [
            offer[pick(st.selectbox, axis, list(map(str, offer)), f"{name}-{axis}")]
            for axis, offer in offers.items()
        ]


def _kinds(columns: Sequence[Hashable], rules: list[list[Dependency]]) -> list[str]:
    kinds = [_ACTUAL, _EDGE_ON, _COLUMNS]
    if len(columns) in _DRAWN_WHOLE:
        # A lone plane in space shows little, and is slow to draw.
        kinds.insert(len(columns) == 3 and len(rules) == 1, _DRAWN_WHOLE[len(columns)])
    if len(columns) > 2 and len(rules[0]) > 1:  # from any other side, parallel planes are a blur
        kinds.sort(key=lambda kind: kind != _EDGE_ON)
    return kinds


def _choose_rule(name: str, rules: list[list[Dependency]], by_left: bool) -> list[Dependency]:
    """With `by_left`, one chart serves all rules for a column, so only the first is offered."""
    if by_left:
        lefts = [rule[0].left for rule in rules]
        rules = [rules[lefts.index(left)] for left in dict.fromkeys(lefts)]
    if len(rules) == 1:
        return rules[0]
    if by_left:
        names = [str(rule[0].left) for rule in rules]
        return rules[pick(st.selectbox, "Column", names, f"{name}-left")]
    names = [rule_text(rule) for rule in rules]
    return rules[pick(st.selectbox, "Seen along", names, f"{name}-rule")]
