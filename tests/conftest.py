"""Chromium, and generated bills with three surcharges that depend on the kind and the hour."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from cplcore import DependencyExtractor, Review


def make_bills(rows=2000, seed=0, start="2026-03-02"):
    """Rows 0-14 are 1.95 over the daytime rule, 15-19 are mistyped, and 20 is a huge right bill."""
    rng = np.random.default_rng(seed)
    when = pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, 28 * 1440, rows), "min")
    kind = rng.choice(["city", "suburb"], rows, p=[0.8, 0.2])
    rush = (when.day_of_week < 5) & (when.hour >= 16) & (when.hour < 20)
    extra = np.where(kind == "suburb", 0.8, np.where(rush, 4.3, 3.3))
    extra[:15] = 5.25
    extra[15:20] += [40.0, -9.0, 17.0, 23.5, 11.0]
    fare, tip = rng.integers(10, 120, rows) / 2, rng.uniform(0, 8, rows).round(2)
    fare[20] = 900
    total = (fare + tip + extra).round(2)
    columns = {"when": when, "kind": kind, "miles": rng.gamma(2, 2, rows).round(1)}
    return pd.DataFrame(columns | {"fare": fare, "tip": tip, "total": total})


@pytest.fixture(scope="session", autouse=True)
def private_work_folder(tmp_path_factory):
    """The app saves work as it goes, and the tests' must not land among the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CPL_WORK_DIR", str(tmp_path_factory.mktemp("work")))
        yield


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        # Software WebGL, so that the 3-D charts draw on a machine without a graphics card.
        yield playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader"])


@pytest.fixture(scope="session")
def bills():
    return make_bills


@pytest.fixture(scope="session")
def review(bills):
    return Review.of(bills()).searched(DependencyExtractor(random_state=0))
