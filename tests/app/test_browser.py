"""What only a real browser shows: the upload, drawn charts, downloads, links and users' text."""

import json
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from cplcore.paths import DATA


def find_equations(page, file):
    page.goto("/")
    page.locator("input[type=file]").first.set_input_files(file)
    page.get_by_role("button", name="Find equations").click()
    page.locator(".js-plotly-plot .legend").first.wait_for()


def as_upload(table):
    return {"name": "t.csv", "mimeType": "text/csv", "buffer": table.to_csv(index=False).encode()}


def download(page, label):
    with page.expect_download() as pending:
        page.get_by_role("button", name=label).click()
    return pending.value.path()


def test_upload_press_and_read_the_equation_beside_a_chart(page):
    hosts = set()
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    find_equations(page, DATA / "bikes.csv")
    equation = page.locator("pre", has_text="riders = casual + registered")
    text, chart = equation.bounding_box(), page.locator(".js-plotly-plot").first.bounding_box()
    assert text["x"] + text["width"] <= chart["x"]
    assert text["y"] < page.viewport_size["height"]

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    equation.hover()
    equation.locator("..").get_by_role("button").click()
    assert page.evaluate("navigator.clipboard.readText()") == "riders = casual + registered"

    page.get_by_role("button", name="Download").first.click()
    first, again = (download(page, "Equations (JSON)").read_text() for _ in range(2))
    assert first == again
    assert json.loads(first)["dependencies"][0]["equation"] == equation.inner_text()
    assert hosts - {None} == {"127.0.0.1"}


def test_moving_one_slider_leaves_the_others_automatic(page):
    find_equations(page, DATA / "three_lines.csv")
    page.get_by_role("slider", name="Price of a term").press("End")
    page.get_by_role("button", name="Back to automatic").wait_for()
    assert page.get_by_test_id("stSidebar").get_by_text("auto", exact=True).count() == 2


def test_a_deep_link_opens_that_page_under_one_menu(page):
    page.goto("/kplans")
    page.get_by_role("heading", name="K-plans").wait_for()
    assert page.get_by_test_id("stTopNavLink").filter(has_text="Equations").first.is_visible()
    assert page.get_by_test_id("stSidebarNav").count() == 0


def test_awkward_column_names_stay_text(page):
    names = ["a*b*c", "<b>x</b>", 'x"; DROP', "=1+1"]
    table = pd.DataFrame(np.random.default_rng(0).integers(1, 999, (200, 4)), columns=names)
    table["=1+1"] = table[names[:3]].sum(axis=1)
    find_equations(page, as_upload(table))
    assert page.locator("pre").first.inner_text() == '=1+1 = a*b*c + <b>x</b> + x"; DROP'
    page.get_by_role("tab", name="Rows", exact=True).click()
    page.get_by_role("tabpanel").get_by_test_id("stDataFrame").hover()
    page.get_by_role("button", name="Search: The chosen rows").wait_for()
    assert not page.get_by_role("button", name="Download as CSV").count()
    page.get_by_role("tab", name="Columns used").click()
    for name in names:
        page.locator(".xtick").get_by_text(name, exact=True).wait_for()
    page.get_by_role("button", name="Download").first.click()
    assert "'=1+1" in pd.read_csv(download(page, "Rows with their groups"))


def test_every_chart_of_twelve_large_groups_draws(page):
    rng = np.random.default_rng(0)
    x, y = rng.integers(1, 999, (2, 24_000))
    table = pd.DataFrame({"x": x, "y": y, "z": x + y + 500 * (np.arange(24_000) % 12)})
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    find_equations(page, as_upload(table))
    page.get_by_text("c = 5500").first.wait_for()
    charts = {
        "Planes": "Each plane is an equation",
        "Actual vs computed": "Rows on the diagonal",
        "Edge-on": "Each level line",
    }
    for kind, caption in charts.items():
        page.get_by_role("radio", name=kind).click()
        page.get_by_text(caption).wait_for()
        page.locator(".js-plotly-plot .legend").get_by_text("constant 5500").wait_for()
        page.locator(".js-plotly-plot canvas, .js-plotly-plot .point").first.wait_for()
    page.get_by_role("tab", name="Residuals").click()
    page.locator(".annotation").get_by_text("constant 5500").wait_for()
    assert "Drawn from 3,000 of 24,000 rows" in page.inner_text("body")
    assert page.locator(".no-webgl").count() == 0
    assert not errors


def test_work_that_began_with_a_demo_link_outlasts_a_reload(page):
    page.goto("/equations?example=three_lines&equations-seed=2")
    page.wait_for_url("**/equations?work=*")
    page.get_by_role("button", name="Review").click()
    page.get_by_role("radio", name="Accept").first.click()
    page.get_by_text("1 accepted").first.wait_for()
    assert urlsplit(page.url).query.startswith("work=")
    page.reload()
    page.get_by_text("1 accepted").first.wait_for()
