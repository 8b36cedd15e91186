import numpy as np
import pandas as pd
import pytest

from cplcore import load_example

TABS = ("Map", "Sizes and profiles", "Choosing K", "Against known groups", "Components")
NAMES = ["a*b*c", "<b>x</b>", "=1+1"]


def open_tab(visitor, name):
    visitor.at.session_state["kernel-tab"] = name
    return visitor.settle()


@pytest.fixture
def rings(visitor):
    return visitor.load_example("two_rings").open("kernel")


def test_without_a_table_the_examples_are_offered(visitor):
    assert "2 groups" in visitor.open("kernel").press("**Two rings**").text


def test_the_rings_are_found_and_set_beside_plain_k_means(rings):
    assert "All 600 rows were used" in rings.text
    assert len(rings.at.get("plotly_chart")) == 2
    assert open_tab(rings, "Against known groups").widget("metric", "Accuracy").value == "100.0%"


def test_leader_finds_the_rings_too(rings):
    rings.set("selectbox", "Method", "leader")
    assert open_tab(rings, "Against known groups").widget("metric", "Accuracy").value == "100.0%"


@pytest.mark.parametrize("method", ["spectral", "kmeans", "leader"])
def test_every_tab_draws(rings, method):
    rings.set("selectbox", "Method", method).set("selectbox", "Reduce", "pca")
    for name in TABS:
        assert open_tab(rings, name).at.get("plotly_chart")
    assert "This is a true kernel" in open_tab(rings, "Kernel check").text


def test_a_saturated_kernel_is_explained_and_the_earlier_result_stays(rings):
    rings.set("selectbox", "Method", "kmeans").set("selectbox", "Kernel", "sigmoid")
    rings.set("number_input", "Sharpness", 1000.0)
    assert "is saturated" in rings.text
    assert "2 groups" in rings.text


def test_gaps_are_reported_and_can_be_filled(visitor):
    assert "342 of 344 rows were used" in visitor.load_example("penguins").open("kernel").text
    assert "All 344 rows" in visitor.set("selectbox", "Rows with gaps", "median").text


def test_purity_is_set_beside_what_any_grouping_has(visitor):
    visitor.load_example("penguins").open("kernel")
    assert "44.2% of these rows" in open_tab(visitor, "Against known groups").text


def test_the_heading_counts_only_groups_that_have_rows(rings):
    rings.set("selectbox", "Method", "kmeans").set("selectbox", "Kernel", "sigmoid")
    rings.set("number_input", "Number of groups", 200)
    found = rings.at.subheader[0].value.removesuffix(" groups")
    assert f"tells only {found} of the 200" in rings.text


def test_one_column_and_few_rows(visitor):
    visitor.load_table(pd.DataFrame({"x": np.repeat([1.5, 2.5, 9.5], 4)})).open("kernel")
    for name in (*TABS, "Kernel check"):
        assert "3 groups" in open_tab(visitor, name).text
    assert "only 3 distinct" in visitor.set("number_input", "Number of groups", 5).text


def test_settings_survive_a_change_of_page(rings):
    rings.set("number_input", "Number of groups", 4).open("start").open("kernel")
    assert "4 groups" in rings.text


def test_odd_column_names_stay_text_in_charts_and_the_download(page):
    table = load_example("two_rings").set_axis(NAMES, axis=1)
    upload = {"name": "t.csv", "mimeType": "text/csv", "buffer": table.to_csv(index=False).encode()}
    page.goto("/")
    page.locator("input[type=file]").first.set_input_files(upload)
    page.get_by_role("button", name="Find equations").wait_for()
    page.get_by_role("link", name="Kernel clustering").first.click()
    page.locator(".ytitle", has_text="<b>x</b>").wait_for()
    page.get_by_role("tab", name="Sizes and profiles").click()
    page.locator(".xtick", has_text="<b>x</b>").wait_for()
    page.get_by_role("button", name="Download").first.click()
    with page.expect_download() as pending:
        page.get_by_role("button", name="Rows with their groups").click()
    saved = pd.read_csv(pending.value.path())
    assert list(saved.columns[-4:]) == ["a*b*c", "<b>x</b>", "'=1+1", "group"]
    assert set(saved["group"]) == {0, 1, 2}
