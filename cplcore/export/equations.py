"""A fitted plane estimator's results: as text, as JSON, and as the rows with their groups."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any, Protocol

import numpy as np
import pandas as pd

from cplcore.export import suspects, wording
from cplcore.export.spreadsheet import with_columns
from cplcore.export.wording import Coverage
from cplcore.linear.dependency import Dependency, Note, View, parallel_rules
from cplcore.rules.naming import by_tier, tier_of
from cplcore.rules.text import number

_MARGIN = 5  # characters, for the number that `--view` takes
_INDENT = " " * (_MARGIN + 4)
_SUSPECTS_TOLD = 10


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
    suspects: pd.DataFrame | None = None
    """None if they were not looked for, as in a table that was read in batches."""

    @classmethod
    def of(
        cls, model: Fitted, table: pd.DataFrame, suspects: pd.DataFrame | None = None
    ) -> "Result":
        views = {place: Coverage.of(view, table) for place, view in enumerate(model.views_)}
        return cls(
            model, table, len(table), model.dependencies_, views, model.view_, None, suspects
        )

    @property
    def findings(self) -> dict[int, list[Dependency]]:
        """By view, in the order of the page and the report."""
        order = by_tier(each.rule for each in self.dependencies)
        return {view: [each for each in self.dependencies if each.view == view] for view in order}

    @property
    def headline(self) -> str:
        count = None if self.suspects is None else suspects.count(self.suspects)
        return wording.headline((each.rule for each in self.dependencies), count)

    def as_text(self) -> str:
        """A sentence, every finding by tier, the first suspect cells, then the notes."""
        blocks, last = [f"{self.headline}." if self.views else wording.NO_EQUATION], None
        for view, own in self.findings.items():
            rules, coverage = [each.rule for each in own], self.views[view]
            if (tier := tier_of(rules)) != last:
                blocks.append(wording.TIER_TITLES[last := tier])
            lines = [_rule_lines(rule, self.table) for rule in parallel_rules(own)]
            lines[0] = f"[{view}]".ljust(_MARGIN) + lines[0][_MARGIN:]
            remarks = [*wording.finding_remarks(rules), *coverage.remarks]
            blocks.append("\n".join([*lines, *(_INDENT + remark for remark in remarks)]))
        if self.suspects is not None and (count := suspects.count(self.suspects)):
            lines = suspects.sentences(self.suspects, self.table, _SUSPECTS_TOLD)
            lines += [f"And {count - len(lines):,} more."] * (count > len(lines))
            blocks += ["Suspect cells", "\n".join(" " * _MARGIN + line for line in lines)]
        about = "Note on the sample" if self.sample else "Note"
        blocks.append("\n".join(f"{about}: {note}" for note in self.model.notes_))
        return "\n\n".join(filter(None, blocks)) + "\n"

    def as_json(self) -> str:
        """The same as plain data, under the names that the estimator and `Dependency` use."""
        document = {
            "summary": self.headline,
            "rows": self.rows,
            "columns": [str(name) for name in self.model.columns_],
            "dependencies": [
                _described(each, self.table) for own in self.findings.values() for each in own
            ],
            "views": [
                {
                    "groups": view.groups,
                    "rows_in_no_group": view.rows - view.grouped,
                    "rows_in_several_groups": view.shared,
                }
                for view in self.views.values()
            ],
            "view": None if self.view is None else int(self.view),
            "suspects": None if self.suspects is None else _listed(self.suspects, self.table),
            "notes": [
                {"kind": note.kind, "text": note.text, "columns": list(map(str, note.columns))}
                for note in self.model.notes_
            ],
            **({"sample": self.sample} if self.sample else {}),
        }
        return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def as_text(model: Fitted, table: pd.DataFrame, suspects: pd.DataFrame | None = None) -> str:
    return Result.of(model, table, suspects).as_text()


def as_json(model: Fitted, table: pd.DataFrame, suspects: pd.DataFrame | None = None) -> str:
    return Result.of(model, table, suspects).as_json()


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
            f"{wording.constant_name(rule)} = {number(each.threshold)}" * parallel,
            wording.counted(len(each.rows), "row"),
            each.precision,
            wording.evidence(each),
            wording.as_power_law(each.rule, table) or "",
            wording.PAST_TAU2 * bool(each.past_tau2),
        ]
        for each in rule
    ]
    widths = [max(map(len, column)) for column in zip(*facts, strict=True)]
    lines = [
        "   ".join(fact.ljust(width) for fact, width in zip(row, widths, strict=True) if width)
        for row in facts
    ]
    lines += filter(None, (wording.intervals(each.rule) for each in rule))
    return f"\n{_INDENT}".join([" " * _MARGIN + wording.rule_text(rule), *map(str.rstrip, lines)])


def _listed(found: pd.DataFrame, table: pd.DataFrame) -> list[dict[str, Any]]:
    rows = suspects.listed(found, table).rename_axis("line").reset_index()
    return json.loads(rows.to_json(orient="records", double_precision=15, date_format="iso"))


def _described(dependency: Dependency, table: pd.DataFrame) -> dict[str, Any]:
    numbers = ("threshold", "tolerance", "typical_error", "exact_to", "strength")
    settings = ("phi", "tau1", "tau2", "lam")
    return {
        "equation": str(dependency),
        "power_law": wording.as_power_law(dependency.rule, table),
        "view": int(dependency.view),
        "group": int(dependency.group),
        "rows": len(dependency.rows),
        "where": dependency.where and str(dependency.where),
        "tier": dependency.tier,
        "precision": dependency.precision,
        "explained": dependency.rule.explained,
        "intervals": {
            name: [*map(_finite, ends)] for name, ends in dependency.rule.intervals.items()
        },
        "remarks": list(dependency.rule.remarks),
        "curved": bool(dependency.curved),
        "coef": {str(name): float(value) for name, value in dependency.coef.items()},
        **{name: _finite(getattr(dependency, name)) for name in (*numbers, *settings)},
    }


def _finite(value: float | None) -> float | None:
    """JSON has no infinity."""
    return float(value) if value is not None and isfinite(value) else None
