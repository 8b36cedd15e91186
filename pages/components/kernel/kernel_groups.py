"""A card for each cluster: its name, its condition, what sets it apart and how stable it is."""

from functools import partial
from html import escape

import streamlit as st

from cplcore.export import wording
from cplcore.figures.palette import colour, group_name
from cplcore.review import Review
from cplcore.review.analysis import Run
from cplcore.review.clusters import LONGEST_NAME, Portrait, explain, named, saved_run
from pages.components import jobs, state, work
from pages.components.controls import text_field
from pages.components.kernel.kernel_table import Fit
from pages.components.text import notice

_CONTRASTS_SHOWN = 3
_CARDS_IN_SIGHT, _LIST_HEIGHT = 3, 640  # more cards scroll, so that the map stays beside them
_BADGES = {"stable": "green", "fairly stable": "gray", "unstable": "orange"}
_STABILITY = (
    "The groups were made again on samples of the rows. This is how much of this one came back, "
    "on average, from 0 to 1 (the Jaccard index)."
)


def cards(done: Fit, run: Run) -> None:
    """`run` is that of `done` as it is saved now, with its names."""
    sizes = done.result.sizes
    explained = jobs.latest("kernel-explained", done, partial(explain, done.result))
    if explained is None or not explained.portraits:
        return
    if explained.remark:
        notice(explained.remark, "warning" if explained.alone else "info")
    scrolls = len(explained.portraits) > _CARDS_IN_SIGHT
    with st.container(height=_LIST_HEIGHT if scrolls else "content", border=False, gap="xsmall"):
        for group, portrait in enumerate(explained.portraits):
            with st.container(border=True, gap="xsmall"):
                _heading(run, group, portrait, int(sizes[group]), int(sizes.sum()))
                _facts(portrait)
    if (more := int((sizes > 0).sum()) - len(explained.portraits)) > 0:
        st.caption(f"The download has the {wording.counted(more, 'smaller group')} too.")


def _heading(run: Run, group: int, portrait: Portrait, rows: int, total: int) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        dot = f'<i style="background: {colour(group)}"></i>'
        size = f"{wording.counted(rows, 'row')}, {wording.share(rows, total)}"
        st.html(f'<b class="cpl-group">{dot}{group_name(group)}</b> · {size}', width="content")
        verdict = f"{portrait.verdict.capitalize()}, {portrait.stability:.2f}"
        st.markdown(
            f":{_BADGES[portrait.verdict]}-badge[{verdict}]", help=_STABILITY, width="content"
        )
        text_field(
            st.text_input,
            f"Name of group {group}",
            state.key(f"name-{hash(run.clusters)}-{group}"),
            [*run.names, *[""] * (group + 1)][group],
            lambda name: work.change(partial(_renamed, run, group, name)),
            max_chars=LONGEST_NAME,
            placeholder="Name it",
            label_visibility="collapsed",
        )


def _facts(portrait: Portrait) -> None:
    if portrait.description.conditions:
        st.code(str(portrait.description), language=None, wrap_lines=True)
    st.caption(portrait.evidence)
    if apart := portrait.contrasts[:_CONTRASTS_SHOWN]:
        st.html(f"<small><b>Set apart by</b> {escape('; '.join(map(str, apart)))}.</small>")


def _renamed(run: Run, group: int, name: str, review: Review) -> Review:
    """Another tab may have named other groups since `run` was drawn."""
    latest = saved_run(review.analysis, run, review.prepared) or run
    return review.after(named(latest, group, name))
