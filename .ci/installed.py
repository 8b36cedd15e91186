"""Run by the Python of a new install: only `cplcore` has landed, and `cpl app` serves its pages."""

import shutil
import socket
import subprocess
import sys
import time
from importlib.metadata import distribution
from pathlib import Path

from playwright.sync_api import sync_playwright

installed = distribution("cpl-explorer")
top = {file.parts[0] for file in installed.files or ()} - {".."}  # ".." leads to the cpl script
if top != {"cplcore", f"cpl_explorer-{installed.version}.dist-info"}:
    sys.exit(f"The install put these in site-packages: {sorted(top)}")

with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
command = [Path(sys.executable).with_name("cpl"), "app", f"--port={port}", "--no-browser"]
with subprocess.Popen(command) as app, sync_playwright() as playwright:
    try:
        while app.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.2)
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(120_000)
        page.goto(f"http://127.0.0.1:{port}/?example=bikes")
        page.get_by_role("button", name="Find equations").wait_for()
    finally:
        app.kill()
