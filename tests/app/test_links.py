"""A demo link and a reload both show the page as it was."""

import json
import re
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from cplcore.review import runs
from pages.components import page_state
from tests.app.proxy import under_prefix

INPUTS = ("selectbox", "multiselect", "number_input", "slider", "select_slider", "toggle")


def link_of(visitor):
    (link,) = (each.value for each in visitor.at.code if each.value.split("?")[1:])
    return dict(parse_qsl(urlsplit(link).query))


def address_of(visitor):
    (written,) = re.findall(r"entries\((.*?)\)", "".join(each.value for each in visitor.at.html))
    return json.loads(written)


def shown(visitor):
    widgets = (each for kind in (*INPUTS, "button_group") for each in visitor.at.get(kind))
    return {each.label: each.value for each in widgets}, visitor.equations


@pytest.fixture(params=[link_of, address_of], ids=["link", "reload"])
def again(request, visit):
    return lambda visitor, page: visit(**request.param(visitor)).open(page)


def test_the_chart_and_the_tab_come_back(visitor, again):
    visitor.load_example("three_planes").open("kplans").set("slider", "Number of groups", 2)
    visitor.set("segmented_control", "Chart", 2).at.session_state["kplans-tab"] = (
        "Against K-centres"
    )
    visitor.settle().set("selectbox", "Centres", "l1")
    guest = again(visitor, "kplans")
    assert shown(guest) == shown(visitor)
    assert (guest.widget("selectbox", "Centres").value, len(guest.equations)) == ("l1", 2)


def test_comparing_with_no_column_comes_back(visitor, again):
    visitor.load_example("penguins").open("kernel").set("selectbox", "Compare with", None)
    visitor.set("segmented_control", "Dimensions", 3)
    assert shown(again(visitor, "kernel")) == shown(visitor)


def test_the_table_the_columns_and_the_step_come_back(visitor, again):
    visitor.load_example("three_planes").open("lecture").set("toggle", "Use two columns", True)
    visitor.set("multiselect", "Columns", ["z", "x"]).press("Next").press("Next")
    guest = again(visitor, "lecture")
    assert shown(guest) == shown(visitor)
    assert guest.at.progress[0].proto.text.startswith("3 of")


def test_a_lecture_needs_no_table_to_come_back(visitor, again):
    visitor.open("lecture").set("segmented_control", "Procedure", "K-plans").press("Next")
    assert again(visitor, "lecture").at.progress[0].proto.text == "2 of 15"


@pytest.mark.parametrize("name", ["equations", "kplans", "kernel", "lecture"])
def test_no_control_is_left_out(visitor, name):
    visitor.load_example("three_lines").open(name)
    keys = [each.key for kind in (*INPUTS, "button_group") for each in visitor.at.get(kind)]
    in_the_recipe = "price-widget"
    assert len(keys) > 3
    assert [k for k in keys if not (page_state.is_control(k) or k.startswith(in_the_recipe))] == []


def test_a_link_holds_nothing_of_a_private_table(visitor, bills):
    visitor.load_table(bills(200)).open("lecture").set("toggle", "Use two columns", True)
    assert not [each for each in visitor.at.code if "?" in each.value]
    assert "lecture-columns" not in link_of(visitor.set("toggle", "Use two columns", False))


def test_an_old_bookmark_does_not_undo_later_work(visitor, visit, monkeypatch):
    visitor.load_example("two_rings").open("kernel").settle()
    bookmark = address_of(visitor)
    monkeypatch.setattr(runs, "_now", lambda: datetime(2100, 1, 1, tzinfo=UTC))
    visitor.set("selectbox", "Method", "kmeans")
    later = visit(**bookmark).open("kernel")
    assert later.widget("selectbox", "Method").value == "kmeans"
    assert later.review.analysis == visitor.review.analysis


def test_a_cut_off_address_says_so(visit):
    assert "address is cut off" in visit(set=page_state.packed({"lecture-k": 2})[:-9]).text


def test_a_link_and_a_reload_work_behind_a_proxy_with_a_prefix(page, server):
    with under_prefix(server.address, "/tools/cpl") as address:
        page.goto(f"{address}/lecture")
        page.get_by_role("button", name="Next").click()
        page.get_by_text("2 of 19").wait_for()
        page.reload()
        page.get_by_text("2 of 19").wait_for()
        page.get_by_role("button", name="Demo link").click()
        code = page.get_by_test_id("stPopoverBody").locator("code")
        expect(code).to_contain_text(f"{address}/lecture?")
        guest = page.context.new_page()
        guest.goto(code.inner_text())
        guest.get_by_text("2 of 19").wait_for()
        guest.get_by_role("button", name="Next").click()
        guest.get_by_text("3 of 19").wait_for()
        guest.reload()
        guest.get_by_text("3 of 19").wait_for()
