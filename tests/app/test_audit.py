"""An auditor's journey in Chromium, with a reload and a server restart in the middle."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

TAXIS = Path(__file__).parents[3] / "shared" / "tables" / "taxis.csv"
NOTE = "Agrees with the tariff <b>of March</b>"


@pytest.fixture(params=["generated bills", "taxi bills"])
def months(request, bills, tmp_path):
    """Two files of bills, and the equation of their rush hour."""
    if request.param == "generated bills":
        first, second, rush = bills(), bills(seed=1), "total = fare + tip + 4.3"
    elif TAXIS.exists():
        first = pd.read_csv(TAXIS)
        second, rush = first.sample(2000, random_state=0), "total = fare + tip + tolls + 4.3"
    else:
        pytest.skip("The table of taxi bills is not beside the checkout")
    first.to_csv(tmp_path / "march.csv", index=False)
    second.to_csv(tmp_path / "april.csv", index=False, sep=";", decimal=",")
    return tmp_path / "march.csv", tmp_path / "april.csv", rush


def download(page, label, path):
    with page.expect_download() as pending:
        page.get_by_role("button", name=label, exact=False).first.click()
    pending.value.save_as(path)
    return path


def editing(page, equation):
    """Waits until the editor has moved to that equation, and the earlier one is gone."""
    expect(page.locator(".st-key-editor")).to_contain_text([equation])
    expect(page.get_by_label("Name", exact=True)).to_have_count(1)


def test_an_auditor_reviews_reports_and_checks_the_next_month(page, server, months, tmp_path):
    march, april, rush = months
    expect.set_options(timeout=60_000)
    page.goto("/")
    page.locator("input[type=file]").first.set_input_files(march)
    page.get_by_role("button", name="Find equations").click()
    page.get_by_role("button", name="Review").click()

    card = page.locator("[class*=st-key-rule-]").filter(has=page.get_by_text(rush, exact=True))
    expect(card).to_contain_text("weekdays")
    expect(card).to_contain_text("16")
    card.get_by_role("radio", name="Accept").click()
    editing(page, rush)
    page.get_by_label("Name", exact=True).fill("Rush hour")
    page.get_by_label("Name", exact=True).press("Enter")
    expect(card).to_contain_text("Rush hour")

    page.reload()
    expect(card).to_contain_text("Rush hour")
    card.get_by_role("button", name="Edit").click()
    editing(page, rush)
    page.get_by_label("Note", exact=True).fill(NOTE)
    page.get_by_label("Note", exact=True).blur()
    expect(card).to_contain_text(NOTE)

    address = page.url
    server.kill()
    server.start()
    page.goto(address)
    expect(card).to_contain_text(NOTE)
    expect(card.get_by_role("radio", name="Accept")).to_be_checked()

    page.get_by_role("tab", name="Fix cells").click()
    before = pd.read_csv(download(page, "Download the list", tmp_path / "before.csv"))
    exception = page.locator(".st-key-exception-0")
    accepted = int(exception.inner_text().split()[0])
    exception.get_by_role("button", name="Accept").click()
    page.get_by_text(f"No rule holds for {len(before) - accepted} rows").wait_for()
    misfits = pd.read_csv(download(page, "Download the list", tmp_path / "misfits.csv"))
    assert len(misfits) == len(before) - accepted
    assert misfits["residual"].abs().is_monotonic_decreasing
    totals = pd.read_csv(march)["total"][misfits["line"] - 2]
    assert (misfits["expected"] + misfits["residual"]).tolist() == pytest.approx(totals.tolist())

    area = page.locator(".js-plotly-plot .nsewdrag").first
    area.scroll_into_view_if_needed()
    size = area.bounding_box()
    corner = {"x": size["width"] - 2, "y": size["height"] / 3}
    area.drag_to(
        area, source_position={"x": 2, "y": 2}, target_position=corner, steps=5, force=True
    )
    page.get_by_text("selected on the chart").wait_for()

    page.get_by_role("tab", name="Export").click()
    report = download(page, "Report (HTML)", tmp_path / "report.html")
    analysis = download(page, "Analysis", tmp_path / "a.cpl")
    page.context.set_offline(True)
    page.goto(report.as_uri())
    for words in (rush, "Rush hour", NOTE, "weekdays"):
        expect(page.locator("body")).to_contain_text(words)

    checked = tmp_path / "checked.csv"
    command = [sys.executable, "-m", "cplcore.cli", "check", analysis, april, "--output", checked]
    run = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert run.returncode == 0, run.stdout + run.stderr
    assert f"Rush hour: {rush}" in run.stdout
    rows = pd.read_csv(checked)
    surcharges = (rows["total"] - rows["fare"] - rows["tip"] - rows.get("tolls", 0)).round(2)
    assert rows["equation"][surcharges == 4.3].eq(rush).all()
    assert rows["group"][rows.get("flag_0", rows["flag"]) == "misfit"].unique().tolist() == [-1]
