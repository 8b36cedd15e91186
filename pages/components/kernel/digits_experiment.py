"""The kernel paper's experiment on the Pendigits page: its outcome, its clusters and its claims."""

from typing import Any

import pandas as pd
import streamlit as st

from cplcore.figures import digits as drawings
from cplcore.kernel.experiment import TIMED_ROWS, Experiment, run_experiment
from pages.components import jobs
from pages.components.charts import chart
from pages.components.kernel.digits_tabs import arrays
from pages.components.kernel.kernel_settings import Controls

_KERNELS = {"poly": "Polynomial, degree 5", "sigmoid": "Sigmoid"}
_THRESHOLDS = {"count": "Give equally many clusters", "tightness": "Are equally tight"}
_DRAWN = 10  # the largest clusters of each kernel, which make one line of strokes


def show(controls: Controls) -> None:
    with st.sidebar:
        settings = _settings(controls)
    st.markdown(
        "Ramesh, Manjula, Jena and Sastry sorted these digits in one pass (Leader), under two "
        "measures of likeness (kernels). They give no thresholds or figures, so here is their "
        "experiment, run just now."
    )
    strokes, digits = arrays()
    done = jobs.run(
        "digits-experiment",
        settings,
        lambda progress: run_experiment(strokes, digits, progress=progress, **settings),
    )
    if done is None:
        return
    st.subheader(done.outcome(), anchor=False)
    st.caption(
        f"The clusters were made from {len(done.train):,} strokes. Each of the other "
        f"{len(done.test):,} was then named after the commonest digit in its nearest cluster, so "
        "more clusters score higher."
    )
    for kernel, name in _KERNELS.items():
        trial = done.trials[kernel, False]
        with st.card(f"{name}: {trial.model.n_clusters_:,} clusters, {trial.accuracy:.1%} right"):
            drawn = (strokes[done.train], trial.model.labels_, digits[done.train], _DRAWN)
            chart(drawings.mean_strokes(*drawn), f"{name}: the mean stroke of each cluster")
    st.subheader("Do the paper's claims hold?", anchor=False)
    for claim in done.claims():
        badge = ":green-badge[Holds]" if claim.holds else ":orange-badge[Does not hold]"
        st.markdown(f"{badge} **{claim.claim}.**  \n{claim.evidence}")
    st.subheader("All the figures", anchor=False)
    st.table(_trials(done))
    st.caption(
        "Times are processor time, the least of several, and the kernel's is for all pairs of "
        f"{TIMED_ROWS:,} rows. Agreement is the adjusted Rand index: 1 is identical, 0 is chance."
    )


def _settings(controls: Controls) -> dict[str, Any]:
    if controls.choose("rule", "Choose thresholds that", _THRESHOLDS) == "count":
        size = {"n_clusters": controls.draw(st.slider, "leaders", "Clusters", 10, 300, 100, 10)}
    else:
        label = "Threshold, as a share of a typical stroke's distance from the middle"
        size = {"tightness": controls.draw(st.slider, "tightness", label, 0.3, 1.5, 0.7, 0.05)}
    return size | {"seed": controls.seed()}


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
