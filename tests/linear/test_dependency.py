from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cplcore import Dependency, InputError
from cplcore.linear.dependency import parallel_rules
from cplcore.rules.equation import Equation
from cplcore.rules.expressions import Column
from cplcore.rules.rule import Rule
from cplcore.rules.tolerance import Tolerance


def dependency(threshold=0.0, **coef):
    equation = Equation.from_coef({Column(name): w for name, w in coef.items()}, threshold)
    return Dependency(Rule(equation, Tolerance(0.5)), np.arange(3))


@pytest.mark.parametrize(
    ("found", "text"),
    [
        (dependency(3.3, y=1, a=-1, b=-2.5), "y = a + 2.5*b + 3.3"),
        (dependency(100, y=1, a=1, b=1), "y = 100 - a - b"),
        (dependency(-1, y=1, a=2), "y = -2*a - 1"),
        (dependency(y=1, a=-2 / 3), "y = 2/3*a"),
        (dependency(y=1), "y = 0"),
    ],
)
def test_equations_read_plainly(found, text):
    assert str(found) == text


def test_any_column_can_go_on_the_left():
    found, table = dependency(4, y=1, a=-2), pd.DataFrame({"y": [10.0], "a": [1.0]})
    solved = found.solved_for("a")
    assert (str(solved), solved.tolerance) == ("a = 0.5*y - 2", 0.25)
    assert solved.residuals(table) == -found.residuals(table) / 2
    with pytest.raises(InputError, match="no column 'z'"):
        found.solved_for("z")


def test_parallel_rules_are_bundled_within_a_view():
    one, two, steep = dependency(1, y=1, a=-2), dependency(2, y=1, a=-2), dependency(y=1, a=-3)
    elsewhere = replace(one, rule=replace(one.rule, view=1))
    assert parallel_rules([one, steep, two, elsewhere]) == [[one, two], [steep], [elsewhere]]
