import numpy as np
import pandas as pd
import pytest

from cplcore import load_example

TABS = ("Sizes and profiles", "Choosing K", "Against known groups", "Components")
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
        assert len(open_tab(rings, name).at.get("plotly_chart")) > 1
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
    visitor.load_table(pd.DataFrame({"x": np.repeat([1.5, 2.5, 9.5], 5)})).open("kernel")
    for name in (*TABS, "Kernel check"):
        assert "3 groups" in open_tab(visitor, name).text
    assert "only 3 distinct" in visitor.set("number_input", "Number of groups", 5).text


def test_settings_survive_a_change_of_page(rings):
    rings.set("number_input", "Number of groups", 4).open("start").open("kernel")
    assert "4 groups" in rings.text


def test_each_group_is_explained_and_a_runner_up_is_a_click_away(visitor):
    visitor.load_table(load_example("penguins")).open("kernel")
    assert visitor.widget("selectbox", "Compare with").value == "species"
    assert "Set aside, since its name" in visitor.text
    assert "Columns used: island, bill_length_mm" in visitor.text
    assert visitor.text.count("(precision)") == visitor.text.count("Set apart by") == 2
    assert "3 groups" in visitor.press("Try 3 groups").text
    assert "K = 2 suits" in visitor.press("Choose K for me").text
    assert (
        "Left out: island (not chosen)" in visitor.set("multiselect", "Leave out", ["island"]).text
    )


def test_one_cloud_is_said_to_have_no_clusters(visitor):
    cloud = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
    visitor.load_table(cloud).open("kernel")
    for name in (*TABS, "New file", "Kernel check"):
        assert open_tab(visitor, name).at.subheader[0].value == "No clusters"


def test_a_label_of_many_classes_can_be_compared_with_or_says_why_not(visitor):
    table = load_example("two_rings").assign(some=np.arange(600) % 60, many=np.arange(600) % 300)
    visitor.load_table(table).open("kernel").set("selectbox", "Compare with", "some")
    assert open_tab(visitor, "Against known groups").widget("metric", "Purity")
    assert "has 300 different values" in visitor.set("selectbox", "Compare with", "many").text


def test_names_outlast_another_k_and_a_new_session(rings, visit):
    rings.set("text_input", "Name of group 1", "Inner")
    assert "called Inner already" in rings.set("text_input", "Name of group 0", "Inner").text
    rings.set("number_input", "Number of groups", 3)
    assert rings.widget("text_input", "Name of group 1").value == ""
    rings.press("Choose K for me")
    later = visit(work=rings.at.session_state["own-work"].id).open("kernel")
    assert later.widget("text_input", "Name of group 1").value == "Inner"


def test_a_new_file_gets_its_groups(rings):
    def upload(table):
        file = ("new.csv", table.to_csv(index=False).encode(), "text/csv")
        open_tab(rings, "New file").widget("file_uploader", "A file").set_value(file)
        return open_tab(rings, "New file").text

    inner = load_example("two_rings").query("ring == 'inner'")
    assert "266 of 266 rows joined a group" in upload(inner[["y", "x"]])
    assert rings.at.dataframe[0].value["rows"].tolist() == [0, 266]
    assert "missing: y" in upload(inner[["x", "ring"]])


def test_the_clusters_go_to_the_search_as_a_column_of_text(rings):
    rings.set("text_input", "Name of group 1", "Inner").press("Find equations within")
    assert rings.at.title[0].value == "Equations"
    table = rings.data.prepared.table
    assert table["cluster"].eq("Inner").tolist() == table["ring"].eq("inner").tolist()
    assert rings.open("kernel").widget("text_input", "Name of group 1").value == "Inner"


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
    assert set(saved["group"]) == {0, 1}
