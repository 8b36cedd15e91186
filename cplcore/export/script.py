"""A Python script that repeats an analysis. Users' text enters it only as literals."""

import math
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from cplcore.errors import InputError
from cplcore.export.templates import template
from cplcore.review.review import Review
from cplcore.review.runs import model_for
from cplcore.tables import Recipe

_WIDTH = 100
_INDENT = "    "


def as_script(review: Review) -> str:
    """It repeats the last search and the last kernel run, and labels by the reviewed equations."""
    analysis = review.analysis
    search, kernel = analysis.latest("extract", "kplans"), analysis.latest("cluster")
    if not (search or kernel or analysis.rules):
        raise InputError("There is nothing to repeat yet. Search for equations first.")
    rules = tuple(analysis.rules_in()) if analysis.rules else ()
    steps = analysis.steps_for(name for rule in rules for name in rule.columns)
    classes: set[type] = set()
    parts = {"search": search, "kernel": kernel, "rules": rules}
    estimator = type(model_for(search)).__name__
    settings = [(f"{name}=", value) for name, value in search.settings.items()] if search else []
    body = template("script.py.jinja").render(
        literal=lambda value, used, depth=0: _literal(value, classes, used, depth),
        model=_bracketed(f"{estimator}(", settings, ")", classes, len("    model = "), 1),
        analysis=analysis,
        made=Recipe(joins=steps.joins, features=steps.features),
        **parts,
    )
    return template("script_head.py.jinja").render(
        body=body,
        estimator=estimator,
        names={kind.__name__ for kind in classes},
        from_tables=sorted(k.__name__ for k in classes if ".tables." in k.__module__),
        **parts,
    )


def _literal(value: Any, classes: set[type], used: int, depth: int) -> str:
    """Python for plain data, without default fields. The line has `used` characters already."""
    if is_dataclass(value):
        classes.add(type(value))
        given = [
            (f"{each.name}=", getattr(value, each.name))
            for each in fields(value)
            if getattr(value, each.name)
            != (each.default if each.default_factory is MISSING else each.default_factory())
        ]
        return _bracketed(f"{type(value).__name__}(", given, ")", classes, used, depth)
    if isinstance(value, dict):
        items = [(f"{str(key)!r}: ", each) for key, each in value.items()]
        return _bracketed("{", items, "}", classes, used, depth)
    if isinstance(value, tuple):
        end = ",)" if len(value) == 1 else ")"
        return _bracketed("(", [("", each) for each in value], end, classes, used, depth)
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
    return repr(str(value) if isinstance(value, str) else value)


def _bracketed(
    start: str, items: list[tuple[str, Any]], end: str, classes: set[type], used: int, depth: int
) -> str:
    """On one line if that fits, and else as many items to a line as do."""
    inner = _INDENT * (depth + 1)
    parts = [key + _literal(v, classes, len(inner + key) + 1, depth + 1) for key, v in items]
    flat = f"{start}{', '.join(parts)}{end}"
    if "\n" not in flat and used + len(flat) <= _WIDTH:
        return flat
    lines: list[str] = []
    for part in parts:
        if lines and "\n" not in lines[-1] + part and len(f"{lines[-1]} {part},") <= _WIDTH:
            lines[-1] += f" {part},"
        else:
            lines.append(f"{inner}{part},")
    return "\n".join([start, *lines, _INDENT * depth + end[-1]])
