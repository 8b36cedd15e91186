import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cplcore.export import wording
from cplcore.export.equations import as_json, as_text, labelled_rows
from cplcore.linear.dependency import Dependency, Note, View
from cplcore.rules.equation import Equation
from cplcore.rules.expressions import Column
from cplcore.rules.rule import Rule
from cplcore.rules.tolerance import Tolerance

TABLE = pd.DataFrame({"c": [1, 2, 3, 4, 5, np.nan], "total": [4.3, 5.3, 6.301, 4.8, 99, 7]})


def dependency(constant, rows, **fields):
    equation = Equation.of(Column("total"), Column("c") + constant)
    return Dependency(Rule(equation, Tolerance(0.005), exact_to=0.01, **fields), np.array(rows))


FIRST = dependency(3.3, [0, 1, 2], strength=np.inf)
SECOND = dependency(0.8, [3], group=1, strength=2.0)
VIEW = View(np.array([0, 0, 0, 1, -1, -1]), (FIRST, SECOND), np.arange(6) == 0)


def fitted(*views):
    return SimpleNamespace(
        views_=list(views),
        view_=0 if views else None,
        dependencies_=[each for view in views for each in view.dependencies],
        notes_=[Note("constant", "tolls is 0 on every row.")],
        columns_=list(TABLE),
    )


def test_parallel_rules_are_one_rule_with_several_constants():
    assert as_text(fitted(VIEW), TABLE).splitlines() == [
        "1 formula.",
        "",
        "Formulas",
        "",
        "[0]  total = c + c′",
        "         c′ = 3.3   3 rows   exact to 0.01   overwhelming evidence",
        "         c′ = 0.8   1 row    exact to 0.01   weak evidence",
        "         Rows that obey none of these: 1.",
        "         Rows that cannot be checked, for a gap or a condition: 1.",
        "         Rows that also fit another group: 1.",
        "",
        "Note: tolls is 0 on every row.",
    ]


def test_no_equation_is_an_answer():
    assert as_text(fitted(), TABLE).startswith(wording.NO_EQUATION)
    assert json.loads(as_json(fitted(), TABLE))["dependencies"] == []
    assert labelled_rows(None, TABLE)["group"].eq(-1).all()


def test_the_json_holds_enough_to_check_a_row():
    first, second = json.loads(as_json(fitted(VIEW), TABLE))["dependencies"]
    residuals = TABLE @ pd.Series(second["coef"]) - second["threshold"]
    assert np.flatnonzero(residuals.abs() <= second["tolerance"]).tolist() == [3]
    assert (first["equation"], first["rows"], first["strength"]) == ("total = c + 3.3", 3, None)


def test_rows_carry_their_group_equation_and_residual():
    rows = labelled_rows(VIEW, TABLE)
    assert rows["group"].tolist() == VIEW.labels.tolist()
    assert rows["equation"][3] == "total = c + 0.8"
    assert rows["residual"][2] == pytest.approx(0.001)
    assert rows[["equation", "residual"]].iloc[4].isna().all()


@pytest.mark.parametrize(
    ("count", "words"),
    [(0, "0%"), (1, "under 1%"), (500, "50%"), (999, "over 99%"), (1000, "100%")],
)
def test_a_share_is_never_rounded_to_none_or_all(count, words):
    assert wording.share(count, 1000) == words


def test_the_json_has_numbers_where_the_equation_has_fractions():
    sixth = replace(
        FIRST, rule=Rule(Equation.of(Column("c"), (Column("total") + 2) / 6), Tolerance())
    )
    (described,) = json.loads(as_json(fitted(replace(VIEW, dependencies=(sixth,))), TABLE))[
        "dependencies"
    ]
    assert described["equation"] == "c = 1/6*total + 1/3"
    assert (described["coef"]["total"], described["threshold"]) == (-1 / 6, 1 / 3)


def test_a_curve_is_marked_and_its_note_names_the_columns():
    model = fitted(
        replace(
            VIEW,
            dependencies=(
                replace(FIRST, rule=replace(FIRST.rule, curved=True, exact_to=None)),
                SECOND,
            ),
        )
    )
    model.notes_ = [Note("rows", "Try the square of c.", ("total", "c"))]
    document = json.loads(as_json(model, TABLE))
    assert [each["curved"] for each in document["dependencies"]] == [True, False]
    assert document["notes"][0]["columns"] == ["total", "c"]
    assert "curved, typically within" in as_text(model, TABLE)
