"""The K-plans page's own tabs: other values of K, and centres in the place of planes."""

from typing import Any

import numpy as np
import streamlit as st
from sklearn.preprocessing import StandardScaler

from cplcore import KCenters, KPlans
from cplcore.arrays import Floats, Ints
from cplcore.errors import InputError
from cplcore.figures.centres import add_centres, criterion_against_k
from cplcore.figures.planes import rows_by_group
from cplcore.linear.dependency import View
from cplcore.progress import Progress, ProgressCallback
from cplcore.review.runs import fitted
from cplcore.tables import Prepared
from pages.components import jobs, state
from pages.components.charts import chart
from pages.components.equations import results
from pages.components.equations.main_chart import choose_axes, telling_columns

_LEAST_K_TRIED = 6  # and two past the chosen K, since a bend shows only from both sides
_CURVE_ROWS = 30_000  # more do not move the bend
NORMS = {
    "sqeuclidean": "Means (K-means)",
    "l2": "Geometric medians (L2)",
    "l1": "Medians (L1)",
    "linf": "Largest difference (L∞)",
}


def choosing_k(data: state.Data, settings: dict[str, Any]) -> None:
    chosen = settings["n_clusters"]
    settings = settings | {"n_clusters": max(_LEAST_K_TRIED, chosen + 2)}
    criteria = jobs.latest(
        "kplans-criteria",
        (data.version, settings),
        lambda progress: _criteria(data.prepared, settings, Progress(progress)),
    )
    if criteria:
        figure = criterion_against_k(criteria, chosen, printed=settings["method"] == "paper")
        chart(figure, "The error against the number of groups")
        if len(data.prepared.table) > _CURVE_ROWS:
            st.caption(f"Each K is fitted to the same sample of {_CURVE_ROWS:,} rows.")


def against_centres(result: results.Result, view: View, seed: int) -> None:
    prepared, columns = result.prepared, list(result.model.columns_)
    with st.container(horizontal=True):
        norm = st.selectbox(
            "Centres",
            NORMS,
            format_func=NORMS.__getitem__,
            key=state.key("kplans-norm"),
            persist_state="session",
        )
        axes = choose_axes("kplans-centres", telling_columns(prepared.table, view, columns))
    model = KCenters(view.groups, norm=norm, random_state=seed)
    found = jobs.run(
        "kcenters",
        (result, norm, seed),
        lambda progress: (result, *_centres(model, prepared, columns, progress)),
    )
    if found is None or found[0] is not result:
        return
    _, labels, centres = found
    with st.grid(2, min_column_width=360):
        with st.card("K-plans", caption="A row joins the equation that it is closest to."):
            chart(rows_by_group(prepared.table, view.labels, axes), "Groups around planes")
        with st.card("K-centres", caption="A row joins the nearest star, in scaled columns."):
            figure = rows_by_group(prepared.table, labels, axes)
            stars = centres[:, [columns.index(name) for name in axes]]
            chart(add_centres(figure, stars), "Groups around centres")


def _criteria(prepared: Prepared, settings: dict[str, Any], progress: Progress) -> dict[int, float]:
    most, criteria = settings["n_clusters"], {}
    rows = np.sort(np.random.default_rng(0).permutation(len(prepared.table))[:_CURVE_ROWS])
    for k in range(1, most + 1):
        model = KPlans(**settings | {"n_clusters": k})
        try:
            fitted(model, prepared, progress.part((k - 1) / most, k / most), rows)
        except InputError:  # the table has too few rows for this many groups, or more
            break
        criteria[k] = model.criterion_
    return criteria


def _centres(
    model: Any, prepared: Prepared, columns: list[str], progress: ProgressCallback
) -> tuple[Ints, Floats]:
    """Labels (-1 for a row with a gap), and centres in the table's units."""
    scaler = StandardScaler().set_output(transform="pandas")
    scaled = scaler.fit_transform(prepared.table[columns])
    model.fit(scaled, sample_weight=prepared.prices, progress=progress)
    return model.labels_, scaler.inverse_transform(model.cluster_centers_)
