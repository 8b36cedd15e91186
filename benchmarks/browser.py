"""The app in Chromium: `python -m benchmarks.browser`. It needs the `dev` extra.

A time runs from the click until the page shows the result and its chart. The server and the
browser share the machine, and charts are drawn without a graphics card.
"""

import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from cplcore.linear import warm_up
from cplcore.tables import EXAMPLES
from tests.server import Server

SESSIONS, SESSION_ROWS = 8, 200_000
LARGE_ROWS = 1_000_000
TRIPS = 5  # changes of page to time: one alone can be twice the usual
FREED_WITHIN = 45  # seconds

# Resolves once a run has begun and the page has then been at rest for a moment, with the time at
# which that rest began.
_SETTLED = """(wanted) => new Promise((resolve) => {
  const app = document.querySelector('[data-testid=stApp]');
  let began = false, since = null, start = null;
  addEventListener('pointerdown', () => start ??= performance.now(), true);
  addEventListener('keydown', () => start ??= performance.now(), true);
  const running = () => app.dataset.testScriptState !== 'notRunning';
  new MutationObserver(() => began ||= running()).observe(app, {attributes: true});
  const timer = setInterval(() => {
    const charts = [...document.querySelectorAll('[data-testid=stPlotlyChart]')];
    const busy = !began || running() || !document.querySelector(wanted)
      || document.querySelector('[data-testid=stProgress], [data-testid=stSkeleton]')
      || charts.some((chart) => !chart.querySelector('.main-svg'));
    since = busy ? null : since ?? performance.now();
    if (since !== null && performance.now() - since > 400) {
      clearInterval(timer);
      resolve((since - start) / 1000);
    }
  }, 10);
})"""
_CLICK_AT = """(button, when) => {
  setTimeout(() => button.click(), when - Date.now());
  const look = () => window.queued ||= document.body.textContent.includes('Waiting for other');
  new MutationObserver(look).observe(document.body, {childList: true, subtree: true});
}"""
_READY = 3  # seconds in which every session is told when to click
_CHART = ".js-plotly-plot .main-svg"


def timed(page: Page, action: Callable[[], object], wanted: str = _CHART) -> float:
    page.evaluate(f"(wanted) => {{ window.settled = ({_SETTLED})(wanted) }}", wanted)
    action()
    return page.evaluate("window.settled")


def go(page: Page, name: str, wanted: str = _CHART) -> float:
    link = page.locator("a:visible", has_text=name).first
    if not link.is_visible():
        page.get_by_test_id("stTopNavSection").locator("visible=true").first.click()
        link.wait_for(timeout=5000)
    return timed(page, link.click, wanted)


def press(page: Page, label: str, wanted: str = _CHART) -> float:
    button = page.get_by_role("button", name=label).first
    button.wait_for()
    return timed(page, button.click, wanted)


def move(page: Page, slider: str) -> float:
    return timed(page, lambda: page.get_by_role("slider", name=slider).press("ArrowRight"))


def bills(rows: int, surcharge: int = 3) -> pd.DataFrame:
    """Ten columns. Three rules, of which the rarest has 3% of the rows, and 0.1% misfits."""
    rng = np.random.default_rng(surcharge)
    table = pd.DataFrame(rng.gamma(3, 10, (rows, 7)).round(2), columns=list("abcdefg"))
    kind = rng.choice(3, rows, p=[0.7, 0.27, 0.03])
    wrong = rng.normal(0, 9, rows) * (rng.random(rows) < 0.001)
    total = table["a"] + table["b"] + surcharge + np.array([0, 20.5, 47.25])[kind] + wrong
    days = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 365, rows), "D")
    return table.assign(total=total.round(2), kind=np.array(list("XYZ"))[kind], day=days)


def new_tab(browser: Browser, address: str) -> tuple[Page, float]:
    """With nothing in the browser's cache, and the seconds until the start page can be used."""
    context = browser.new_context(viewport={"width": 1366, "height": 860})
    context.set_default_timeout(180_000)
    page, start = context.new_page(), time.perf_counter()
    page.goto(address)
    page.get_by_role("button", name="Freight invoices").wait_for()
    return page, time.perf_counter() - start


def examples(browser: Browser, address: str) -> None:
    page, first_paint = new_tab(browser, address)
    print(f"First paint, on a new server and with an empty cache: {first_paint:.1f} s (mark 2).\n")
    time.sleep(3)  # a visitor reads the page
    print("| Seconds | To equations | τ2 move | λ move | τ1 move | To Review | Back |")
    print("|---|--:|--:|--:|--:|--:|--:|\n| Mark | 2 | 0.5 | 0.5 | 1.5 | 0.5 | 0.5 |")
    for example in (each for each in EXAMPLES.values() if each.method == "equations"):
        press(page, example.title, "[data-testid=stDataFrame]")
        search = press(page, "Find equations")
        trips = np.transpose([_to_review_and_back(page) for _ in range(TRIPS)])
        pages = [f"{np.median(times):.2f} ({max(times):.2f})" for times in trips]
        moves = [move(page, name) for name in ("Error allowed", "Price of a term")]
        moves.append(timed(page, lambda: page.get_by_role("slider").first.press("PageUp"), "h3"))
        cells = [example.title, *(f"{seconds:.2f}" for seconds in (search, *moves)), *pages]
        print(f"| {' | '.join(cells)} |")
        go(page, "Start", "[data-testid=stDataFrame]")
    print(f"\nThe Pendigits page opens on its result in {go(page, 'Pendigits'):.1f} s (mark 2).\n")
    page.context.close()


def _to_review_and_back(page: Page) -> list[float]:
    times = []
    for name, wanted in (("Review", ".st-key-editor"), ("Equations", _CHART)):
        time.sleep(0.5)  # a visitor looks at the page
        times.append(go(page, name, wanted))
    return times


def large(browser: Browser, address: str, process: psutil.Process, folder: Path) -> None:
    bills(LARGE_ROWS).to_csv(path := folder / "large.csv", index=False)
    page, _ = new_tab(browser, address)
    start = time.perf_counter()
    page.locator("input[type=file]").first.set_input_files(path)
    page.get_by_role("button", name="Find equations").wait_for()
    times = {"Upload and read": time.perf_counter() - start}
    time.sleep(1)
    times["Prepare page"] = go(page, "Prepare", "[data-testid=stDataFrame]")
    times["Find equations"] = press(page, "Find equations")
    times["A τ2 move"] = move(page, "Error allowed")
    times["Review page"] = go(page, "Review", ".st-key-editor")
    times["A verdict"] = timed(page, page.get_by_role("radio", name="Accept").first.click, "pre")
    for tool in ("Trust", "Drift", "Known groups"):
        times[tool] = timed(page, page.get_by_role("radio", name=tool).click, "h1")
    for tab in ("Fix cells", "Export"):
        times[f"Tab: {tab}"] = timed(page, page.get_by_role("tab", name=tab).click, "h1")
    for label in ("Report", "Rows with their groups (CSV)"):
        start = time.perf_counter()
        with page.expect_download() as pending:
            page.get_by_role("button", name=label).click()
        pending.value.path()
        times[f"Download: {label}"] = time.perf_counter() - start
    page.keyboard.press("Escape")
    times["K-plans page, with its fit"] = go(page, "K-plans")
    times["Kernel page, with its fit"] = go(page, "Kernel clustering")
    print(f"| {LARGE_ROWS:,} x 10, {path.stat().st_size / 1e6:.0f} MB | Seconds |\n|---|--:|")
    print("\n".join(f"| {name} | {seconds:.1f} |" for name, seconds in times.items()))
    print(f"\nThe server then holds {_megabytes(process):,} MB.\n")
    page.context.close()


def crowd(browser: Browser, address: str, process: psutil.Process, folder: Path) -> None:
    """Each session has a table with its own constant, and must see that one."""
    pages = [new_tab(browser, address)[0] for _ in range(SESSIONS)]
    before = _megabytes(process)
    for k, page in enumerate(pages):
        bills(SESSION_ROWS, 101 + k).to_csv(folder / f"{k}.csv", index=False)
        page.locator("input[type=file]").first.set_input_files(folder / f"{k}.csv")
        page.get_by_role("button", name="Find equations").wait_for()
    start = time.perf_counter() + _READY
    for page in pages:
        button = page.get_by_role("button", name="Find equations")
        button.evaluate(_CLICK_AT, 1000 * (time.time() + start - time.perf_counter()))
    peak, waiting = 0, dict(enumerate(pages))
    while waiting and time.perf_counter() - start < 180:
        for k, page in list(waiting.items()):
            text, peak = page.inner_text("body"), max(peak, _megabytes(process))
            if "total = a + b" in text or "went wrong" in text:
                del waiting[k]
        time.sleep(0.2)
    seconds = time.perf_counter() - start
    queued = [page for page in pages if page.evaluate("window.queued")]
    right = sum(f"c = {101 + k}\t" in page.inner_text("body") for k, page in enumerate(pages))
    for page in pages:
        page.context.close()
    time.sleep(FREED_WITHIN)
    print(
        f"{SESSIONS} sessions at once, with {SESSION_ROWS:,} rows each: {right} showed their own "
        f"equations, all within {seconds:.0f} s, and {len(queued)} were seen to wait in the queue. "
        f"The server held {before:,} MB before, {peak:,} MB at most, and {_megabytes(process):,} "
        f"MB {FREED_WITHIN} s after they left."
    )


def _megabytes(process: psutil.Process) -> int:
    return round(process.memory_info().rss / 1e6)


def main() -> None:
    parts = sys.argv[1:] or ["examples", "large", "crowd"]
    warm_up()
    with TemporaryDirectory() as name, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        for part in parts:
            with Server(quiet=True, CPL_WORK_DIR=str(Path(name) / "work")) as server:
                address, process = server.address, psutil.Process(server.process.pid)
                if part == "examples":
                    examples(browser, address)
                else:
                    {"large": large, "crowd": crowd}[part](browser, address, process, Path(name))


if __name__ == "__main__":
    main()
