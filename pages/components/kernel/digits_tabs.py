"""The tabs of the Pendigits page."""

from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd
import streamlit as st

from cplcore import DependencyExtractor, KPlans, load_example
from cplcore.arrays import Floats, Ints
from cplcore.figures import digits as drawings
from cplcore.kernel.experiment import TIMED_ROWS, Experiment, run_experiment
from cplcore.kernel.quality import agreement
from cplcore.kernel.study import Clustering
from cplcore.progress import ProgressCallback
from pages.components import jobs
from pages.components.charts import chart
from pages.components.kernel import kernel_results
from pages.components.kernel.kernel_settings import Controls
from pages.components.text import counted

_KERNELS = {"poly": "Polynomial, degree 5", "sigmoid": "Sigmoid"}
_THRESHOLDS = {"count": "Give equally many clusters", "tightness": "Are equally tight"}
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


def experiment(controls: Controls, seed: int) -> None:
    st.markdown(
        "Ramesh, Manjula, Jena and Sastry ran Leader on these digits under two kernels. They give "
        "no thresholds or figures, so here is their experiment, run just now."
    )
    with st.container(horizontal=True, gap="large"):
        rule = controls.choose("rule", "Choose thresholds that", _THRESHOLDS)
        if rule == "count":
            setting = {
                "n_clusters": controls.draw(st.slider, "leaders", "Clusters", 10, 300, 100, 10)
            }
        else:
            label = "Threshold, as a share of a typical stroke's distance from the middle"
            setting = {
                "tightness": controls.draw(st.slider, "tightness", label, 0.3, 1.5, 0.7, 0.05)
            }
    strokes, digits = arrays()
    done = jobs.run(
        "digits-experiment",
        (setting, seed),
        lambda progress: run_experiment(strokes, digits, seed=seed, progress=progress, **setting),
    )
    if done is None:
        return
    st.table(_trials(done))
    st.caption(
        f"Fitted on {len(done.train):,} rows and tested on the other {len(done.test):,}, split by "
        "the seed. A test row takes the commonest digit of its nearest leader's cluster, so more "
        f"clusters score higher. Times are processor time, and the kernel's is for all pairs "
        f"of {TIMED_ROWS:,} rows. "
        "Agreement is the adjusted Rand index: 1 is identical, 0 is chance."
    )
    st.subheader("Do the paper's claims hold?", anchor=False)
    for claim in done.claims():
        badge = ":green-badge[Holds]" if claim.holds else ":orange-badge[Does not hold]"
        st.markdown(f"{badge} **{claim.claim}.**  \n{claim.evidence}")


def planes(controls: Controls, seed: int) -> None:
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


def _trials(done: Experiment) -> pd.DataFrame:
    return pd.DataFrame(
        {
            f"{_KERNELS[trial.kernel]}{', after PCA' if trial.pca else ''}": {
                "Threshold": f"{trial.model.threshold_:.2f}",
                "Clusters": f"{trial.model.n_clusters_:,}",
                "Time to build the kernel": f"{1000 * trial.kernel_seconds:.1f} ms",
                "The same with scikit-learn": f"{1000 * trial.sklearn_kernel_seconds:.1f} ms",
                "Time to cluster": f"{1000 * trial.cluster_seconds:.0f} ms",
                "Agreement with the other kernel": f"{done.agreement(trial.pca):.2f}",
                "Accuracy on held-out rows": f"{trial.accuracy:.1%}",
            }
            for trial in done.trials.values()
        }
    )
