"""The runs of an analysis, with their settings, to go back to."""

import streamlit as st

from cplcore.export.wording import run_settings, run_summary
from cplcore.review import Review
from cplcore.review.analysis import Run
from pages.components import recall, work
from pages.components.shell import script


def show(review: Review) -> None:
    analysis = review.analysis
    if not analysis.runs:
        st.markdown("Each search will be listed here, with its settings, to go back to.")
        return
    st.caption("Going back changes no equation that you have judged, named, edited or typed.")
    in_force = analysis.latest("extract", "kplans")
    for place, run in reversed(list(enumerate(analysis.runs))):
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container(gap=None):
                st.markdown(f"**{run_summary(run)}** · {run.when:%d %b %Y, %H:%M} UTC")
                st.text(run_settings(run))
            if run is in_force:
                st.badge("In force", color="blue")
            elif run.method != "cluster":
                st.button("Go back to this", key=f"run-{place}", on_click=_go_back, args=(run,))
            elif st.button("Show", key=f"run-{place}"):
                _go_back(run)
                st.switch_page(script("kernel"))


def _go_back(run: Run) -> None:
    work.record(run, again=True)
    recall.run(run)
