from itertools import pairwise

import pytest

from cplcore import load_example


def lecture(visitor):
    return visitor.at.session_state["jobs"]["lecture"].job.result


@pytest.mark.parametrize("procedure", ["Algorithm 1", "K-plans"])
def test_a_printed_procedure_is_stepped_through_to_three_lines(visitor, procedure):
    visitor.open("lecture").set("segmented_control", "Procedure", procedure)
    steps = lecture(visitor).steps
    assert visitor.widget("button", "Back").disabled
    assert steps[1].text in visitor.press("Next").text
    assert steps[0].text in visitor.press("Back").text
    assert steps[-1].text in visitor.press("Last").text
    assert visitor.widget("button", "Next").disabled
    assert len(steps[-1].planes) == 3
    assert len(visitor.at.get("plotly_chart")) == 2


def test_the_seed_decides_the_start(visitor):
    visitor.open("lecture").set("segmented_control", "Procedure", "K-plans")
    one, two, again = (
        lecture(visitor.set("number_input", "Seed", seed)).steps[0].planes.tolist()
        for seed in (1, 2, 1)
    )
    assert one == again != two


def test_it_runs_on_two_columns_of_the_loaded_table(visitor):
    visitor.load_example("invoices").open("lecture").set("toggle", "Use two columns", True)
    assert "Choose two columns" in visitor.set("multiselect", "Columns", ["total"]).text
    visitor.set("multiselect", "Columns", ["weight_kg", "total"])
    assert list(lecture(visitor).table) == ["weight_kg", "total"]
    assert "1,000 of 1,200 rows" in visitor.text


def test_the_first_start_is_poor_enough_for_each_round_to_show(visitor):
    visitor.open("lecture").set("segmented_control", "Procedure", "K-plans")
    distances = [step.value for step in lecture(visitor).steps[1:9:2]]
    assert all(later < 0.9 * earlier for earlier, later in pairwise(distances))
    assert "no real line" not in visitor.text


def test_it_says_why_the_printed_method_fails_on_the_invoices(visitor):
    visitor.load_example("invoices").open("lecture").set("toggle", "Use two columns", True)
    visitor.set("multiselect", "Columns", ["weight_kg", "total"])
    assert "The result is no real line" in visitor.text
    assert "cannot pass through the origin" in visitor.text


def test_a_constant_column_is_not_offered(visitor):
    table = load_example("three_lines")
    table.insert(0, "same", 7.5)
    visitor.load_table(table).open("lecture").set("toggle", "Use two columns", True)
    assert visitor.widget("multiselect", "Columns").options == ["x", "y"]
    assert len(visitor.press("Last").at.get("plotly_chart")) == 2


def test_other_settings_start_from_the_first_step(visitor):
    visitor.open("lecture").press("Next").set("number_input", "Seed", 5)
    assert visitor.widget("button", "Back").disabled
