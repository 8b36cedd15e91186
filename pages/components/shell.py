"""What surrounds every page: the logo and style, links between pages, and the last-resort error."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

import streamlit as st

from cplcore.errors import InputError
from cplcore.linear import warm_up
from pages.components.jobs import FAULT
from pages.components.text import notice

_HERE = Path(__file__).parent
SKETCH = _HERE / "sketch.svg"


def script(page: str) -> Path:
    """The file of a page, for `st.page_link` and `st.switch_page`."""
    return _HERE.parent / f"{page}.py"


@asynccontextmanager
async def warming_up(_: st.App) -> AsyncIterator[None]:
    """Compile the solver from the moment the server starts, while the visitor picks a file."""
    # Imported here and now, because two threads that import scikit-learn at once can deadlock.
    import_module("cplcore.linear.extractor")
    threading.Thread(target=warm_up, daemon=True).start()
    yield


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
