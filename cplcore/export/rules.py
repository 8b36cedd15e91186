"""The reviewed equations as JSON, for other programs. docs/exports.md lists the fields."""

from typing import Any

from cplcore.review import file
from cplcore.review.analysis import Analysis
from cplcore.rules.expressions import Column, Comparison, Condition, DatePart, parts_of
from cplcore.rules.rule import Rule

FORMAT = "cpl-equations"
VERSION = 1

_OF_A_VIEW = ("number", "title", "checked", "misfits")


def as_json(analysis: Analysis) -> str:
    """Every equation of every view, the rejected ones too, and the steps that they rest on."""
    source = analysis.source
    steps = analysis.steps_for(name for rule in analysis.rules for name in rule.columns)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "table": {"name": source.name, "rows": source.rows, "sha256": source.sha256},
        "missing_codes": steps.missing_codes,
        "derived": [
            *({"name": j.name, "kind": "join", "sources": [j.date, j.time]} for j in steps.joins),
            *({"name": f.name, "kind": f.kind, "sources": f.sources} for f in steps.features),
        ],
        "filters": [*map(_condition, steps.conditions)],
        "view": analysis.view,
        "views": [{name: getattr(split, name) for name in _OF_A_VIEW} for split in analysis.views],
        "equations": [_described(rule) for rule in analysis.rules],
    }
    return file.as_json(document, indent=2).decode()


def _described(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "view": rule.view,
        "group": rule.group,
        "equation": str(rule.equation),
        "name": rule.name,
        "verdict": rule.verdict,
        "note": rule.note,
        "origin": rule.origin,
        "left": rule.left,
        "coef": rule.coef,
        "threshold": rule.threshold,
        "tolerance": rule.reach,
        "row_tolerance": str(rule.allowed),
        "where": rule.where and str(rule.where),
        "conditions": [*map(_condition, parts_of(rule.where))],
        "rows": rule.rows,
        "tier": rule.tier,
        "precision": rule.precision,
        "exact_to": rule.exact_to,
        "typical_error": rule.typical_error,
        "variant_of": rule.variant_of,
    }


def _condition(condition: Condition) -> dict[str, Any]:
    """Its text; and its parts, if it compares one column or a part of its dates."""
    match condition:
        case Comparison(Column(name) | DatePart(_, Column(name)), relation, values):
            parts = {"column": name, "relation": relation, "values": values, "part": condition.part}
            return {"text": str(condition), **parts}
    return {"text": str(condition)}
