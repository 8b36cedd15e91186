"""The pen digits under the app's other methods."""

from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd
import streamlit as st

from cplcore import DependencyExtractor, KPlans, load_example
from cplcore.arrays import Floats, Ints
from cplcore.figures import digits as drawings
from cplcore.kernel.quality import agreement
from cplcore.kernel.study import Clustering, cluster_table, make_model
from cplcore.progress import ProgressCallback
from pages.components import jobs, layout
from pages.components.charts import chart
from pages.components.kernel import kernel_results, kernel_settings
from pages.components.kernel.kernel_settings import Controls
from pages.components.text import counted

_PLANE_ROWS = 2000  # all the rows would take the equation methods too long for a comparison
_TELLING = 0.5  # the NMI at which groups and digits share half their information
_PLANES = {
    "K-plans": partial(KPlans, 10, n_init=2),
    "Algorithm 1": partial(DependencyExtractor),
}


@st.cache_resource(show_spinner=False)
def pendigits() -> tuple[pd.DataFrame, pd.Series]:
    """The pen points, and the digit that each writer meant."""
    table = load_example("pendigits")
    return table.drop(columns="digit").astype(float), table["digit"]


def arrays() -> tuple[Floats, Ints]:
    strokes, digits = pendigits()
    return strokes.to_numpy(), digits.to_numpy(np.int64)


def kernel_methods(controls: Controls) -> None:
    table, meant = pendigits()
    strokes, digits = arrays()
    with st.sidebar:
        chosen = kernel_settings.method_settings(controls, groups=10)
        with st.expander("Advanced"):
            chosen |= kernel_settings.advanced_settings(controls)
    st.markdown(
        "The paper needs many small clusters. Can a method find the ten digits as ten groups?"
    )
    result = jobs.run(
        "digits",
        chosen,
        lambda progress: cluster_table(make_model(**chosen), table, progress=progress),
    )
    if result is None:
        return
    purity = agreement(result.labels, digits).purity
    kernel_results.summary(
        result, f", in which {purity:.0%} of strokes are their group's main digit"
    )
    chart(drawings.mean_strokes(strokes, result.labels, digits), "The mean stroke of each group")
    tabs: dict[str, Callable[[], object]] = {
        "Members": lambda: chart(drawings.gallery(strokes, result.labels), "Strokes by group"),
        "Map": lambda: map_and_strokes(controls, result),
        "Against the digits": lambda: kernel_results.against(result, meant),
    }
    layout.lazy_tabs("digits", tabs)


def map_and_strokes(controls: Controls, result: Clustering) -> None:
    strokes, digits = arrays()
    left, right = st.columns([3, 2])
    with left:
        event = kernel_results.cluster_map(controls, result, flat=True, on_select="rerun")
    lines = np.ravel([point["customdata"] for point in event.selection.points])
    rows = np.flatnonzero(result.values.index.isin(lines))
    with right:
        st.markdown(
            "**Your selection**" if rows.size else "**Drag a box on the map** to see its strokes."
        )
        rows = rows if rows.size else np.arange(len(strokes))
        chosen = drawings.chosen_strokes(strokes[rows], result.labels[rows], digits[rows])
        chart(chosen, "The selected strokes")


def planes(controls: Controls) -> None:
    with st.sidebar:
        seed = controls.seed()
    st.markdown(
        "The other methods in this app group rows by the equations that they obey. "
        "Do the strokes of one digit share an equation?"
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        method = controls.choose("planes", "Equation method", {name: name for name in _PLANES})
        pressed = st.button("Run on the digits", type="primary")
    strokes, digits = arrays()
    rows = np.random.default_rng(seed).choice(len(strokes), _PLANE_ROWS, replace=False)
    strokes, digits = strokes[rows], digits[rows]

    def fit(progress: ProgressCallback) -> tuple[Ints, float]:
        start = perf_counter()
        model = _PLANES[method](random_state=seed).fit(strokes, progress=progress)
        return model.labels_, perf_counter() - start

    job = f"digits-{method}-{seed}"
    if pressed:
        jobs.start(job, fit)
    if (done := jobs.watch(job)) is None:
        return
    labels, seconds = done
    st.markdown(
        f"{method} put {np.mean(labels >= 0):.0%} of {_PLANE_ROWS:,} sampled strokes into "
        f"{counted(int(labels.max()) + 1, 'group')}, in {seconds:.1f} s."
    )
    if labels.max() >= 0:
        scores = agreement(labels, digits)
        told = "much" if scores.nmi >= _TELLING else "little"
        st.markdown(f"**A stroke's group says {told} about which digit was written.**")
        kernel_results.agreement_scores(scores)
        st.caption("These scores count only the strokes that are in a group.")
        chart(drawings.mean_strokes(strokes, labels, digits), "The mean stroke of each group")
