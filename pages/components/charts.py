"""Drawing a figure on a page."""

from typing import Any

import plotly.graph_objects as go
import streamlit as st

_CONFIG = {
    "displaylogo": False,
    "scrollZoom": False,  # the wheel scrolls the page, also over a 3-D chart
    "modeBarButtonsToRemove": ["zoomIn2d", "zoomOut2d", "autoScale2d", "resetCameraLastSave3d"],
    "toImageButtonOptions": {"scale": 2},
}


def chart(figure: go.Figure, alt: str, **options: Any) -> Any:
    """Draw `figure`, and under it the caption in its `layout.meta`, which holds no users' text.

    `alt` names the chart for screen readers; `options` go to `st.plotly_chart`.
    """
    event = st.plotly_chart(figure, config=_CONFIG, alt=alt, **options)
    if figure.layout.meta:
        st.caption(figure.layout.meta)
    return event
