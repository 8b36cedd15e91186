import numpy as np
import pandas as pd
import pytest

TABS = [
    "Map of columns",
    "Rows",
    "Residuals",
    "Columns used",
    "Shorter equations",
    "Solve for a column",
    "All as text",
]


def search(visitor):
    return visitor.at.session_state["jobs"]["equations"].job


@pytest.fixture
def invoices(visitor):
    return visitor.load_example("invoices").open("equations")


@pytest.mark.parametrize("page", ["equations", "kplans"])
def test_without_a_table_a_page_offers_examples(visitor, page):
    assert "No table is loaded yet" in visitor.open(page).text
    visitor.press("**Three planes**")
    assert len(visitor.equations) == 3


def test_the_first_example_shows_several_groups_and_lists_its_misfits(invoices):
    assert {"total = 1.45*weight_kg + 18", "total = 0.85*weight_kg"} <= set(invoices.equations)
    misfits = search(invoices).result.model.views_[0].labels < 0
    assert f"Rows that obey none of these: {misfits.sum()}." in invoices.text
    invoices.at.session_state["equations-tab"] = "Rows"
    assert (
        invoices.settle()
        .at.dataframe[0]
        .value.index.equals(invoices.data.prepared.table.index[misfits])
    )


def test_parallel_rules_are_one_rule_with_several_constants(visitor):
    fare = np.random.default_rng(0).integers(300, 9000, 300) / 100
    total = (fare + np.repeat([3.3, 0.8], [200, 100])).round(2)
    visitor.load_table(pd.DataFrame({"fare": fare, "total": total})).open("equations")
    assert visitor.equations == ["total = fare + c"]
    assert "c = 3.3 200 rows exact" in visitor.text
    assert "c = 0.8 100 rows exact" in visitor.text


def test_every_tab_and_chart_draws_without_a_new_search(invoices):
    first = search(invoices)
    for tab in TABS:
        invoices.at.session_state["equations-tab"] = tab
        (opened,) = (each for each in invoices.settle().at.tabs if each.children)
        assert opened.label == tab
    specs = set()
    for kind in range(len(invoices.widget("segmented_control", "Chart").options)):
        invoices.set("segmented_control", "Chart", kind)
        specs.add(invoices.at.get("plotly_chart")[0].proto.spec)
    assert len(specs) == 4
    assert search(invoices) is first


def test_lambda_and_tau2_act_without_a_new_search_and_tau1_starts_one(visitor):
    visitor.load_example("three_planes").open("equations")
    first, before = search(visitor), visitor.equations
    visitor.set("select_slider", "Price of a term", 2.0)
    assert [equation.count("*") for equation in before] == [2, 2, 2]
    assert all(equation.count("*") < 2 for equation in visitor.equations)
    assert "Off by more than the error allowed" in visitor.text
    visitor.press("Back to automatic")
    assert visitor.equations == before
    visitor.set("select_slider", "Error allowed", 1.0)
    assert visitor.equations != before
    assert search(visitor) is first

    visitor.set("select_slider", "Noise", 0.1)
    assert search(visitor).result.model.tau1 == 0.1


def test_tau2_is_never_below_tau1(invoices):
    invoices.set("select_slider", "Error allowed", 0.001).set("select_slider", "Noise", 0.01)
    assert invoices.widget("select_slider", "Error allowed").value == 0.01


def test_settings_and_results_survive_a_change_of_page(invoices):
    invoices.set("segmented_control", "Search effort", "quick")
    invoices.set("select_slider", "Price of a term", 0.01)
    first, before = search(invoices), invoices.equations
    invoices.open("start").open("equations")
    assert invoices.widget("segmented_control", "Search effort").value == "quick"
    assert invoices.widget("select_slider", "Price of a term").value == 0.01
    assert (search(invoices), invoices.equations) == (first, before)


def test_row_prices_reach_the_search(invoices):
    invoices.set("selectbox", "Row prices", "parcels")
    prepared = search(invoices).result.prepared
    assert np.array_equal(prepared.prices, prepared.table["parcels"])
    assert "parcels" not in prepared.columns


def test_every_finding_is_shown_at_once_and_each_can_be_chosen(visitor):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 999, (300, 3)), columns=["a", "b", "x"])
    table["sum"] = table["a"] + table["b"]
    table["y"] = table["x"] * rng.choice([2, 5], 300)
    visitor.load_table(table).open("equations")
    assert sorted(visitor.equations) == ["sum = a + b", "y = 2*x", "y = 5*x"]
    assert "2 formulas" in visitor.text
    assert "view" not in visitor.text.lower().replace("review", "")
    before = visitor.at.get("plotly_chart")[0].proto.spec
    assert visitor.press("Show").at.get("plotly_chart")[0].proto.spec != before


def test_an_equation_in_logarithms_is_also_shown_as_a_power_law(visitor):
    visitor.load_example("gravity").open("equations")
    assert any("distance^" in equation for equation in visitor.equations)


def test_among_plain_sums_a_curve_is_called_one(visitor):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 400)
    visitor.load_table(pd.DataFrame({"x": x, "y": x**2 + rng.normal(0, 0.5, 400)}))
    assert "y = x^2" in visitor.open("equations").text
    assert "only approximates" in visitor.set("segmented_control", "Look for", "columns").text


def test_noise_is_told_that_it_holds_no_equation_and_what_to_try(visitor):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    assert "No equation here" in visitor.load_table(noise).open("equations").text
    assert len(visitor.at.page_link) == 3


@pytest.mark.parametrize("page", ["equations", "kplans"])
@pytest.mark.parametrize("shape", [(1, 3), (5, 20)])
def test_too_few_rows_get_a_sentence(visitor, page, shape):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=shape)).add_prefix("x")
    visitor.load_table(table).open(page)
    (message,) = (each.value for each in visitor.at.html if 'role="alert"' in each.value)
    assert "row" in message
