"""A lecture's two procedures side by side, with Back and Next."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from cplcore.arrays import Floats, Ints
from cplcore.figures.centres import add_centres
from cplcore.figures.palette import group_name
from cplcore.figures.planes import rows_by_group
from cplcore.figures.steps import printed_step
from cplcore.linear.paper import Step
from cplcore.linear.printed import why_no_lines
from cplcore.progress import Progress, ProgressCallback
from pages.components.charts import chart
from pages.components.text import notice

_CHART_HEIGHT = 380  # pixels, so that the buttons and the whole chart fit on a laptop
# Room for two lines, so that the charts do not jump from step to step. A longer text takes more.
_STYLE = "<style>.st-key-step-text, .st-key-means-text { min-height: 50px; }</style>"


@dataclass(eq=False)
class Lecture:
    """The steps of a printed procedure and of K-means on one table."""

    table: pd.DataFrame
    steps: list[Step]
    means: list[tuple[Ints, Floats]]

    @classmethod
    def run(
        cls, table: pd.DataFrame, planes: Any, centres: Any, callback: ProgressCallback
    ) -> "Lecture":
        progress = Progress(callback)
        planes.fit(table, progress=progress.part(0, 0.8))
        centres.fit(table, progress=progress.part(0.8, 1))
        return cls(table, planes.trace_, centres.trace_)


def show_lecture(lecture: Lecture, place: int, go_to: Callable[[int], None]) -> None:
    """The step at `place`. The buttons call `go_to`."""
    last = len(lecture.steps) - 1
    place = min(place, last)
    if failure := why_no_lines(lecture.table.to_numpy(float), lecture.steps[-1]):
        notice(failure, "warning")
    with st.container(horizontal=True, vertical_alignment="center"):
        for label, icon, goal in (
            ("First", "first_page", 0),
            ("Back", "chevron_left", place - 1),
            ("Next", "chevron_right", place + 1),
            ("Last", "last_page", last),
        ):
            st.button(
                label,
                icon=f":material/{icon}:",
                type="primary" if label == "Next" else "secondary",
                disabled=goal == place or not 0 <= goal <= last,
                on_click=go_to,
                args=(goal,),
            )
        st.progress((place + 1) / (last + 1), f"{place + 1} of {last + 1}")
    step, rounds = lecture.steps[place], len(lecture.means)
    round_ = rounds - 1 if place == last else min(place, rounds - 1)
    st.html(_STYLE)
    with st.grid(2, min_column_width=360):
        with st.card(step.title):
            st.container(key="step-text").text(step.text)
            figure = printed_step(lecture.table, step).update_layout(height=_CHART_HEIGHT)
            chart(figure, "The rows and their lines", key="step-planes")
            if lines := _equations(step, lecture.table):
                st.code("\n".join(lines), language=None)
        with st.card(f"K-means, iteration {round_ + 1} of {rounds}"):
            st.container(key="means-text").text(
                "Each row joins the nearest star, and each star moves to the mean of its rows."
            )
            labels, centres = lecture.means[round_]
            figure = rows_by_group(lecture.table, labels, lecture.table.columns)
            figure = add_centres(figure, centres).update_layout(height=_CHART_HEIGHT)
            chart(figure, "The rows and their means", key="step-means")


def _equations(step: Step, table: pd.DataFrame) -> list[str]:
    """The step's lines in the paper's form, w·x = 1."""
    sums = (
        " + ".join(f"{weight:.3g}*{name}" for name, weight in zip(table, w, strict=True) if weight)
        for w in step.planes
    )
    return [
        f"{group_name(k)}: {terms or 0} = 1".replace("+ -", "- ") for k, terms in enumerate(sums)
    ]
