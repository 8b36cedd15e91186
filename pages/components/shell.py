"""What surrounds every page: the logo and style, links between pages, and the last-resort error."""

import gc
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from cplcore.errors import InputError
from cplcore.figures.points import scatter
from cplcore.linear import warm_up
from pages.components.jobs import FAULT
from pages.components.text import notice

_HERE = Path(__file__).parent
SKETCH = _HERE / "sketch.svg"
_SLOW_IMPORTS = ("cplcore.linear.kplans", "cplcore.linear.extractor", "cplcore.kernel.study")


def script(page: str) -> Path:
    """The file of a page, for `st.page_link` and `st.switch_page`."""
    return _HERE.parent / f"{page}.py"


@asynccontextmanager
async def warming_up(_: st.App) -> AsyncIterator[None]:
    """Do what the first click would wait for, while the visitor picks a file."""
    # Imported here and now, because two threads that import scikit-learn at once can deadlock.
    for module in _SLOW_IMPORTS:
        import_module(module)
    gc.freeze()  # all of that stays for good, so collections need not go through it
    threading.Thread(target=_warm_up, daemon=True).start()
    yield


def _warm_up() -> None:
    """Plotly loads its parts on first use, and numba compiles or loads its kernels."""
    scatter(np.eye(2), np.arange(2), "xy", pd.RangeIndex(2)).to_json()
    warm_up()


def preload_charts() -> None:
    """Have the browser fetch Plotly now, by a chart that the style sheet hides."""
    st.plotly_chart({"data": [{}], "layout": {"template": {}}}, key="preload", alt="Not a chart")


def dress() -> None:
    """Call before `st.navigation`, which would otherwise fetch the tab's icon from Google."""
    logo = _HERE / "logo.svg"
    st.set_page_config(page_icon=str(logo), layout="wide")
    st.logo(logo, size="large")
    st.html(_HERE / "style.css")


def show_error(error: Exception) -> bool:
    """Put a sentence in the place of an exception that a page let through."""
    notice(error if isinstance(error, InputError) else FAULT, "error")
    return True
