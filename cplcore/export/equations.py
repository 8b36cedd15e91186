"""A fitted plane estimator's results: as text, as JSON, and as the rows with their groups."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any, Protocol

import numpy as np
import pandas as pd

from cplcore.export import wording
from cplcore.export.spreadsheet import with_columns
from cplcore.export.wording import Coverage
from cplcore.figures.palette import group_name
from cplcore.linear.dependency import Dependency, Note, View, parallel_rules
from cplcore.rules.text import number


class Fitted(Protocol):
    """What `DependencyExtractor` and `KPlans` both have after `fit`."""

    dependencies_: list[Dependency]
    views_: list[View]
    view_: int | None
    notes_: list[Note]

    @property
    def columns_(self) -> Sequence[Any]: ...


@dataclass(frozen=True)
class Result:
    """What is printed of a fit, whether its rows were held in memory or counted in batches."""

    model: Fitted
    table: pd.DataFrame
    """The one that was fitted, which may be a sample of the `rows`."""
    rows: int
    dependencies: Sequence[Dependency]
    views: dict[int, Coverage]
    view: int | None
    sample: int | None = None
    """The number of rows that the notes and the Φ's are about, if that is not all."""

    @classmethod
    def of(cls, model: Fitted, table: pd.DataFrame) -> "Result":
        views = {place: Coverage.of(view, table) for place, view in enumerate(model.views_)}
        return cls(model, table, len(table), model.dependencies_, views, model.view_)

    def as_text(self) -> str:
        """Every view, strongest first, then the notes."""
        blocks = [] if self.views else [wording.NO_EQUATION]
        for place, coverage in self.views.items():
            own = [each for each in self.dependencies if each.view == place]
            blocks.append(f"View {place}: " * (len(self.views) > 1) + coverage.summary)
            blocks += [_rule_lines(rule, self.table) for rule in parallel_rules(own)]
            blocks.append("\n".join(f"  {remark}" for remark in coverage.remarks))
        about = "Note on the sample" if self.sample else "Note"
        blocks.append("\n".join(f"{about}: {note}" for note in self.model.notes_))
        return "\n\n".join(filter(None, blocks)) + "\n"

    def as_json(self) -> str:
        """The same as plain data, under the names that the estimator and `Dependency` use."""
        document = {
            "rows": self.rows,
            "columns": [str(name) for name in self.model.columns_],
            "dependencies": [_described(each, self.table) for each in self.dependencies],
            "views": [
                {
                    "groups": view.groups,
                    "rows_in_no_group": view.rows - view.grouped,
                    "rows_in_several_groups": view.shared,
                }
                for view in self.views.values()
            ],
            "view": None if self.view is None else int(self.view),
            "notes": [
                {"kind": note.kind, "text": note.text, "columns": list(map(str, note.columns))}
                for note in self.model.notes_
            ],
            **({"sample": self.sample} if self.sample else {}),
        }
        return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def as_text(model: Fitted, table: pd.DataFrame) -> str:
    return Result.of(model, table).as_text()


def as_json(model: Fitted, table: pd.DataFrame) -> str:
    return Result.of(model, table).as_json()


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
        "where": dependency.where and str(dependency.where),
        "tier": dependency.tier,
        "precision": dependency.precision,
        "curved": bool(dependency.curved),
        "coef": {str(name): float(value) for name, value in dependency.coef.items()},
        **{name: _finite(getattr(dependency, name)) for name in (*numbers, *settings)},
    }


def _finite(value: float | None) -> float | None:
    """JSON has no infinity."""
    return float(value) if value is not None and isfinite(value) else None
