import json
import re
from pathlib import Path

from cplcore.export.rules import as_json


def test_the_json_holds_the_review(awkward):
    equations = json.loads(as_json(awkward.analysis))["equations"]
    fields = ("id", "name", "note", "verdict", "coef", "rows")
    assert [[each[name] for name in fields] for each in equations] == [
        [getattr(rule, name) for name in fields] for rule in awkward.rules
    ]
    month = {"column": "when", "relation": "=", "values": ["Mar"], "part": "month"}
    month["text"] = "month(when) = Mar"
    assert any(month in each["conditions"] for each in equations)


def test_it_says_how_derived_columns_are_made(derived):
    document = json.loads(as_json(derived.analysis))
    assert {"name": "(a/b)", "kind": "ratio", "sources": ["a", "b"]} in document["derived"]
    assert document["missing_codes"][0] == {"value": 5, "columns": ["a"]}


def test_every_field_is_in_the_manual(awkward):
    manual = (Path(__file__).parents[2] / "docs" / "exports.md").read_text("utf-8")
    document = json.loads(as_json(awkward.analysis))
    assert {*document, *document["equations"][0]} <= set(re.findall(r"`(\w+)`", manual))
