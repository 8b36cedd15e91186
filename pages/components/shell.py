"""What surrounds every page: the logo and style, links between pages, and the last-resort error."""

from pathlib import Path

import streamlit as st

from cplcore.errors import InputError
from pages.components.jobs import FAULT
from pages.components.text import notice

_HERE = Path(__file__).parent
SKETCH = _HERE / "sketch.svg"


def script(page: str) -> Path:
    """The file of a page, for `st.page_link` and `st.switch_page`."""
    return _HERE.parent / f"{page}.py"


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
