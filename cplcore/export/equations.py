"""A fitted plane estimator's results: as text, as JSON, and as the rows with their groups."""

import json
from collections.abc import Sequence
from math import isfinite
from typing import Any, Protocol

import numpy as np
import pandas as pd

from cplcore.export import wording
from cplcore.export.spreadsheet import with_columns
from cplcore.figures.palette import group_name
from cplcore.linear.dependency import Dependency, Note, View, number, parallel_rules


class Fitted(Protocol):
    """What `DependencyExtractor` and `KPlans` both have after `fit`."""

    dependencies_: list[Dependency]
    views_: list[View]
    view_: int | None
    notes_: list[Note]

    @property
    def columns_(self) -> Sequence[Any]: ...


def as_text(model: Fitted, table: pd.DataFrame) -> str:
    """Every view, strongest first, then the notes. `table` is the one that was fitted."""
    blocks = [] if model.views_ else [wording.NO_EQUATION]
    for place, view in enumerate(model.views_):
        title = f"View {place}: " if len(model.views_) > 1 else ""
        blocks.append(title + wording.view_summary(view))
        blocks += [_rule_lines(rule, table) for rule in parallel_rules(view.dependencies)]
        blocks.append("\n".join(f"  {remark}" for remark in wording.view_remarks(view, table)))
    blocks.append("\n".join(f"Note: {note}" for note in model.notes_))
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_json(model: Fitted, table: pd.DataFrame) -> str:
    """The same as plain data, under the names that the estimator and `Dependency` use."""
    document = {
        "rows": len(table),
        "columns": [str(name) for name in model.columns_],
        "dependencies": [_described(dependency, table) for dependency in model.dependencies_],
        "views": [
            {
                "groups": view.groups,
                "rows_in_no_group": int((view.labels < 0).sum()),
                "rows_in_several_groups": int(view.shared.sum()),
            }
            for view in model.views_
        ],
        "view": None if model.view_ is None else int(model.view_),
        "notes": [
            {"kind": note.kind, "text": note.text, "columns": [str(name) for name in note.columns]}
            for note in model.notes_
        ],
    }
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def labelled_rows(view: View | None, table: pd.DataFrame) -> pd.DataFrame:
    """`table`, then each row's `group` (-1 for none), and its group's first `equation`.

    `residual` is that equation's left side less its right; `shared` marks a row that also fits
    another group.
    """
    view = view or View(np.full(len(table), -1), (), np.zeros(len(table), dtype=bool))
    equation, residual = np.full(len(table), None), np.full(len(table), np.nan)
    for dependency in reversed(view.dependencies):
        rows = dependency.rows
        equation[rows] = str(dependency)
        residual[rows] = 0.0 if dependency.exact_to == 0 else dependency.residuals(table)[rows]
    return with_columns(
        table, group=view.labels, equation=equation, residual=residual, shared=view.shared
    )


def _rule_lines(rule: Sequence[Dependency], table: pd.DataFrame) -> str:
    parallel = len(rule) > 1
    facts = [
        [
            group_name(each.group),
            f"{wording.constant_name(rule)} = {number(each.threshold)}" * parallel,
            wording.counted(len(each.rows), "row"),
            each.precision,
            wording.evidence(each),
            wording.as_power_law(each, table) or "",
            wording.PAST_TAU2 * bool(each.past_tau2),
        ]
        for each in rule
    ]
    widths = [max(map(len, column)) for column in zip(*facts, strict=True)]
    lines = [
        "   ".join(fact.ljust(width) for fact, width in zip(row, widths, strict=True) if width)
        for row in facts
    ]
    return "\n      ".join([f"  {wording.rule_text(rule)}", *map(str.rstrip, lines)])


def _described(dependency: Dependency, table: pd.DataFrame) -> dict[str, Any]:
    numbers = ("threshold", "tolerance", "typical_error", "exact_to", "strength")
    settings = ("phi", "tau1", "tau2", "lam")
    return {
        "equation": str(dependency),
        "power_law": wording.as_power_law(dependency, table),
        "view": int(dependency.view),
        "group": int(dependency.group),
        "rows": len(dependency.rows),
        "precision": dependency.precision,
        "curved": bool(dependency.curved),
        "coef": {str(name): float(value) for name, value in dependency.coef.items()},
        **{name: _finite(getattr(dependency, name)) for name in (*numbers, *settings)},
    }


def _finite(value: float | None) -> float | None:
    """JSON has no infinity."""
    return float(value) if value is not None and isfinite(value) else None
