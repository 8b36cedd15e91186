"""Run by the Python of a new install: only `cplcore` has landed, and `cpl app` serves its pages."""

import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.append(str(Path(__file__).parents[1]))  # last, so that it hides nothing of the install
from tests.server import Server

installed = distribution("cpl-explorer")
top = {file.parts[0] for file in installed.files or ()} - {".."}  # ".." leads to the cpl script
if top != {"cplcore", f"cpl_explorer-{installed.version}.dist-info"}:
    sys.exit(f"The install put these in site-packages: {sorted(top)}")

with Server([Path(sys.executable).with_name("cpl")]) as app, sync_playwright() as playwright:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    page = playwright.chromium.launch(executable_path=chromium).new_page()
    page.set_default_timeout(120_000)
    page.goto(f"{app.address}/?example=bikes")
    page.get_by_role("button", name="Find equations").wait_for()
