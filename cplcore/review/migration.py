"""Bringing a file of format 1 or 2 up to date, as plain JSON, before anything else sees it.

Their rules had two equations: one that was shown, and an `admission` that tested the rows. Rows
must keep their labels, so the rule becomes the one that tested them. Format 1 has neither the kinds
of the columns nor an `order` of its keys.
"""

import math
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time
from typing import Any

import msgspec

from cplcore.kinds import Kind
from cplcore.review.key_order import arranged
from cplcore.rules.equation import Equation
from cplcore.rules.expressions import Column, Comparison, Expression, all_of
from cplcore.rules.rule import Likelihood, Rule
from cplcore.rules.tolerance import Tolerance
from cplcore.tables.filters import with_current_filters

Json = dict[str, Any]

_KEPT = (
    *("id", "view", "group", "rank", "log_share", "curved", "strength", "exact_to", "origin"),
    *("verdict", "name", "note", "rows", "typical_error", "spread", "usual", "variant_of"),
)
_SAME = 1e-9  # relative difference that solving an equation for another column can leave


def migrated(analysis: Json, version: int, kinds: dict[str, Kind] | None) -> Json:
    """`kinds` are those of the table, if the file holds it."""
    if version == 1:
        analysis = _from_first(analysis, kinds)
    rows = analysis["source"]["rows"]
    return _with_rules(analysis) | {
        "made": with_current_filters(analysis.get("made", {})),
        # How many of the unchecked rows had gaps was not kept. It is at most all of them.
        "views": [v | {"gaps": max(rows - v["checked"], 0)} for v in analysis.get("views", ())],
        "runs": [*map(_with_rules, analysis.get("runs", ()))],
    }


def _with_rules(part: Json) -> Json:
    """The analysis itself, or one of its runs."""
    rules = [*map(_rule, part.get("rules", ()))]
    return part | {"rules": rules, "recipe": with_current_filters(part["recipe"])}


def _rule(old: Json) -> Json:
    gate, conditions = old["admission"], old.get("conditions", ())
    tested = Rule(
        _equation(gate),
        Tolerance(gate["tolerance"]),
        all_of(Comparison.of(**each) for each in conditions),
        likelihood=Likelihood(gate.get("height", 0.0), gate.get("scale"), gate.get("tail")),
        conditioned=bool(conditions),
    )
    shown = _equation(old)
    if shown.column in tested.coef:
        tested = tested.solved_for(shown.column)
    own, its = ({**each.coef, None: each.right.constant} for each in (tested.equation, shown))
    if own.keys() == its.keys() and all(math.isclose(own[k], its[k], rel_tol=_SAME) for k in own):
        tested = replace(tested, equation=shown)
    else:
        tested = replace(tested, formerly=str(shown))
    kept = {name: old[name] for name in _KEPT if name in old}
    return msgspec.to_builtins(tested) | kept


def _equation(old: Json) -> Equation:
    """One whose left side is named has it first. Otherwise that is the first with a weight of 1."""
    names = sorted(old["coef"], key=lambda name: (name != old.get("left"), old["coef"][name] != 1))
    coef: dict[Expression, float] = {
        Column(name): weight
        for name, weight in arranged(old["coef"], [names[0], *old["coef"]]).items()
    }
    return Equation.from_coef({t: w for t, w in coef.items() if w}, old["threshold"])


def _from_first(analysis: Json, kinds: dict[str, Kind] | None) -> Json:
    if next(iter(analysis)) != "source":  # which was written first, so a tool has moved the keys
        analysis = _reordered(analysis, [*(kinds or ())])
    source = analysis["source"] | (_guessed_kinds(analysis) if kinds is None else {"kinds": kinds})
    return analysis | {"source": source}


def _reordered(analysis: Json, columns: list[str]) -> Json:
    """In the order that a search would have given them: the table's, after the column that was
    solved for."""
    found = [rule for run in analysis["runs"] for rule in run["rules"]]

    def rule_of(rule: Json) -> Json:
        gate = rule["admission"]
        # A run's rules are as they were found, whatever has been solved for since.
        lefts = [*(each["left"] for each in found if each["admission"] == gate), rule["left"]]
        lead = [name for name in (*lefts, *sorted(gate["coef"])) if gate["coef"].get(name) == 1]
        order = [*lead[:1], *columns]
        gate = gate | {"coef": arranged(gate["coef"], order)}
        return rule | {"coef": arranged(rule["coef"], order), "admission": gate}

    def in_order(part: Json) -> Json:
        recipe = part["recipe"] | {"roles": arranged(part["recipe"]["roles"], columns)}
        return part | {"recipe": recipe, "rules": [*map(rule_of, part["rules"])]}

    return in_order(analysis) | {"runs": [*map(in_order, analysis["runs"])]}


def _guessed_kinds(analysis: Json) -> Json:
    """Each column's kind, as far as its uses show it, and the tested ones whose uses do not."""
    recipes, options = (analysis["recipe"], analysis["made"]), analysis["source"]["options"]
    known: dict[str, Kind] = dict.fromkeys(options["text_columns"], "text")
    known |= dict.fromkeys(options["number_columns"], "number")
    known |= {name: "number" for rule in analysis["rules"] for name in rule["admission"]["coef"]}
    for recipe in recipes:
        known |= {n: "number" for n, role in recipe["roles"].items() if role in ("use", "explain")}
        for each in recipe["features"]:
            dated = each["kind"] in ("days", "hours", "minutes")
            known |= dict.fromkeys(each["sources"], "date" if dated else "number")
        for each in recipe["joins"]:
            known |= {each["date"]: "date", each["time"]: "time"}
    tests = [*recipes[0]["filters"], *(c for r in analysis["rules"] for c in r["conditions"])]
    guessed = {each["column"]: _likely_kind(each) for each in tests if each["column"] not in known}
    kinds = {name: (known | guessed).get(name, "text") for name in recipes[0]["roles"]}
    return {"kinds": kinds, "guessed": list(guessed)}


def _likely_kind(test: Json) -> Kind:
    """By the look of the values that a condition compares the column with."""
    texts = [text for text in test["values"] if text]
    if test.get("part"):
        return "date"
    if all(re.fullmatch(r"(?!0\d+$)[-+.:\deTZ ]+", text) for text in texts):
        readers = {"number": float, "date": datetime.fromisoformat, "time": time.fromisoformat}
        kind: Kind
        for kind in ("number", "date", "time") if texts else ():
            with suppress(ValueError):
                [*map(readers[kind], texts)]
                return kind
    return "text"
