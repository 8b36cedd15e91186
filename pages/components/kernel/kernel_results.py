"""The parts of a kernel clustering's result, for the two pages that show one."""

from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from cplcore.errors import InputError
from cplcore.figures import clusters
from cplcore.kernel.quality import Agreement, agreement
from cplcore.kernel.study import Clustering
from pages.components import jobs
from pages.components.charts import chart
from pages.components.controls import keep
from pages.components.kernel.kernel_settings import Controls
from pages.components.text import code, counted, notice

_VIEWS = {False: "The columns", True: "As the kernel sees them"}


def summary(result: Clustering, remark: str = "") -> None:
    """How many groups there are, followed by `remark`, and how they came about."""
    groups = counted(int((result.sizes > 0).sum()), "group")
    choice = result.model.choice_
    none = choice is not None and choice.k == 1
    st.subheader("No clusters" if none else groups + remark, anchor=False)
    if choice is not None and str(choice) not in result.model.notes_:
        st.markdown(str(choice))
    for note in result.model.notes_:
        notice(note)
    st.html(f"<small>{escape(' '.join(result.notes()))}</small>")


def other_counts(result: Clustering) -> None:
    """Buttons for the runners-up, or for the way back to an automatic K."""
    if choice := result.model.choice_:
        for k in choice.runners_up:
            st.button(f"Try {k} groups", on_click=keep, args=("kernel-k", k))
    elif result.model.n_clusters is not None:
        st.button("Choose K for me", icon=":material/undo:", on_click=keep, args=("kernel-k", None))


def cluster_map(
    controls: Controls,
    result: Clustering,
    names: tuple[str, ...] = (),
    *,
    flat: bool = False,
    **options: Any,
) -> Any:
    """The map and its switches. `options` go to the chart, whose selection is returned."""
    switch = {"required": True, "label_visibility": "collapsed"}
    with st.container(horizontal=True):
        through_kernel = controls.draw(
            st.segmented_control, "view", "View", list(_VIEWS), default=False,
            format_func=_VIEWS.get, **switch,
        )  # fmt: skip
        dimensions = 2
        if not flat:
            dimensions = controls.draw(
                st.segmented_control, "dimensions", "Dimensions", [2, 3], default=2,
                format_func="{}-D".format, **switch,
            )  # fmt: skip
    drawn = (result, dimensions, through_kernel, names)
    if st.session_state.get("kernel-map", (None,))[0] != drawn:  # a selection redraws the page
        st.session_state["kernel-map"] = (drawn, clusters.cluster_map(*drawn))
    figure = st.session_state["kernel-map"][1]
    if options:
        figure.update_layout(dragmode="select")
    return chart(figure, "The rows, coloured by group", **options)


def sizes_and_profiles(result: Clustering) -> None:
    left, right = st.columns([1, 3])
    with left:
        chart(clusters.sizes(result.sizes), "The number of rows in each group")
    if (means := result.written_means()).shape[1]:
        with right:
            chart(clusters.profiles(means, result.profiles()), "Each group's means")


def choosing_k(result: Clustering) -> None:
    if (choice := jobs.latest("kernel-choice", result, result.choice)) is None:
        return
    st.markdown(str(choice))
    if choice.scores:
        figure = clusters.scores_by_k(choice, result.model.n_clusters_)
        chart(figure, "The score of each number of groups")


def against(result: Clustering, classes: pd.Series | None) -> None:
    if classes is None:
        st.markdown("If a column holds known groups, choose it under **Compare with**.")
        return
    try:
        scores = agreement(result.labels, classes)
    except InputError as error:
        notice(error, "warning")
        return
    commonest = scores.counts.sum().max() / scores.counts.sum().sum()
    st.caption(
        f"The groups were found without {code(classes.name)}. Its commonest value has "
        f"{commonest:.1%} of these rows, so any grouping is at least that pure."
    )
    agreement_scores(scores)
    chart(clusters.against_classes(scores.counts, classes.name), "Groups against known classes")


def agreement_scores(scores: Agreement) -> None:
    with st.container(horizontal=True):
        text = "Rows that agree when each group is paired with a class of its own."
        st.metric("Accuracy", f"{scores.accuracy:.1%}", help=text)
        text = "Rows in their group's commonest class. More groups make this easier."
        st.metric("Purity", f"{scores.purity:.1%}", help=text)
        text = (
            "Normalised mutual information: 1 if the groups tell the class, 0 if they say nothing."
        )
        st.metric("Shared information (NMI)", f"{scores.nmi:.2f}", help=text)
        text = "Whether pairs of rows are together in both: 1 if always, 0 for chance."
        st.metric("Agreement on pairs (ARI)", f"{scores.ari:.2f}", help=text)


def components(result: Clustering) -> None:
    reduction = result.model.space_.reduction
    if reduction is None:
        st.markdown("Choose PCA under **Reduce the columns** to see what its components keep.")
        return
    left, right = st.columns([1, 2])
    with left:
        chart(clusters.explained_variance(reduction), "The variation that each component keeps")
    with right:
        chart(clusters.loadings(reduction, result.values.columns), "The components' loadings")


def kernel_check(result: Clustering) -> None:
    check = result.model.check_kernel()
    st.markdown(
        "This is a true kernel on your table: its distances behave like real ones."
        if check.is_kernel
        else "This is not a true kernel on your table. The groups may still be useful, but some "
        "of its distances are impossible ones."
    )
    for name, passed, finding in check.findings():
        badge = ":green-badge[Passes]" if passed else ":orange-badge[Fails]"
        st.markdown(f"{badge} **{name}.** {finding}")
    st.caption(f"Checked on all pairs of {counted(check.rows, 'row')}.")
