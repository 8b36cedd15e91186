from urllib.parse import parse_qsl, urlsplit

import pytest


@pytest.fixture
def digits(visitor):
    return visitor.open("pendigits").set("segmented_control", "Part", "methods")


def open_tab(visitor, name):
    visitor.at.session_state["digits-tab"] = name
    return visitor.settle()


def test_other_methods_give_a_result_that_follows_the_settings(digits):
    assert "10 groups, in which" in digits.text
    assert len(digits.at.get("plotly_chart")) == 2
    accuracy = open_tab(digits, "Against the digits").widget("metric", "Accuracy").value
    assert float(accuracy.rstrip("%")) > 85
    digits.set("selectbox", "Method", "leader").set("number_input", "Number of groups", 40)
    assert "40 groups, in which" in open_tab(digits, "Map").text
    assert "The kernel is exp(" in digits.set("selectbox", "Kernel", "rbf").text
    assert "of its leader" in digits.text


def test_a_demo_link_carries_the_settings(digits, visit):
    digits.set("selectbox", "Method", "leader").set("number_input", "Number of groups", 40)
    (link,) = (each.value for each in digits.at.code if "?" in each.value)
    guest = visit(**dict(parse_qsl(urlsplit(link).query))).open("pendigits")
    assert guest.at.subheader[0].value == digits.at.subheader[0].value
    assert "40 groups" in guest.text


def test_a_link_with_an_impossible_setting_says_so_after_the_fit(visit):
    guest = visit(**{"digits-k": "0", "digits-part": "methods"}).open("pendigits")
    assert "10 groups" in guest.text
    assert "digits-k is not one that the page offers" in guest.text


def test_opens_on_the_experiment_with_its_outcome_its_clusters_and_its_claims(visitor):
    digits = visitor.open("pendigits")
    assert "The sigmoid kernel does better: the sigmoid names 91.6%" in digits.text
    assert len(digits.at.get("plotly_chart")) == 2
    trials = digits.at.table[0].value
    assert trials.loc["Clusters"].tolist() == ["100"] * 4
    assert digits.text.count("-badge[") == 4
    trials = digits.set("selectbox", "Choose thresholds", "tightness").at.table[0].value
    assert trials.loc["Clusters"].nunique() > 1


@pytest.mark.parametrize("method", ["K-plans", "Algorithm 1"])
def test_the_equation_methods_run_on_request(digits, method):
    digits.set("segmented_control", "Part", "equations").set("selectbox", "Equation method", method)
    assert f"{method} put" not in digits.text
    assert f"{method} put" in digits.press("Run on the digits").text
    if method == "K-plans":  # Algorithm 1 need not make any group
        assert "says little about which digit" in digits.text


def test_selecting_points_on_the_map_shows_their_strokes(page):
    page.goto("/pendigits?digits-part=methods")
    page.get_by_text("most typical member").wait_for()
    assert not page.locator(".gl-canvas").count()  # WebGL would hold back the first paint
    page.get_by_role("tab", name="Map").click()
    page.get_by_text("24 of 10,992 strokes").wait_for()
    area = page.locator(".js-plotly-plot:has(.legend) .nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + 0.1 * box["width"], box["y"] + 0.2 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 0.5 * box["height"], steps=3)
    page.mouse.up()
    page.get_by_text("Your selection").wait_for()
    page.get_by_text("24 of 10,992 strokes").wait_for(state="detached")
    assert page.get_by_text("strokes, each above the digit").is_visible()
