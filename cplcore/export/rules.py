"""The reviewed equations as JSON, for other programs. docs/exports.md lists the fields."""

from typing import Any

import msgspec

from cplcore.review.analysis import Analysis
from cplcore.review.rules import Rule

FORMAT = "cpl-equations"
VERSION = 1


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
        "filters": steps.filters,
        "view": analysis.view,
        "views": analysis.views,
        "equations": [_described(rule) for rule in analysis.rules],
    }
    return msgspec.json.format(msgspec.json.encode(document), indent=2).decode() + "\n"


def _described(rule: Rule) -> dict[str, Any]:
    dependency = rule.dependency()
    return {
        "id": rule.id,
        "view": rule.view,
        "group": rule.group,
        "equation": str(dependency),
        "name": rule.name,
        "verdict": rule.verdict,
        "note": rule.note,
        "origin": rule.origin,
        "left": rule.left,
        "coef": rule.coef,
        "threshold": rule.threshold,
        "tolerance": rule.tolerance,
        "conditions": rule.conditions,
        "rows": rule.rows,
        "precision": dependency.precision,
        "exact_to": rule.exact_to,
        "typical_error": rule.typical_error,
        "variant_of": rule.variant_of,
    }
