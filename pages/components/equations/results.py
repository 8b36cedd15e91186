"""A fitted plane estimator on the page: its views, equations beside a chart, and details."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import streamlit as st

from cplcore.export import wording
from cplcore.export.equations import as_json, as_text, labelled_rows
from cplcore.export.spreadsheet import safe_csv
from cplcore.linear.dependency import View, parallel_rules
from cplcore.progress import ProgressCallback
from cplcore.review.analysis import Run
from cplcore.review.runs import fitted, run_of
from cplcore.tables import Prepared, Recipe
from pages.components import keeping, state, work
from pages.components.controls import pick
from pages.components.equations import details
from pages.components.equations.cards import coverage_bar, equation_cards
from pages.components.equations.main_chart import main_chart
from pages.components.layout import lazy_tabs, view_label
from pages.components.shell import script
from pages.components.text import notice

_NOTES_SHOWN = 3  # more would crowd out the equations, so they are folded away


@dataclass(frozen=True, eq=False)
class Result:
    """A model with the table that it was fitted on, which may since have been prepared anew."""

    model: Any
    prepared: Prepared
    recipe: Recipe
    _latest: dict[tuple[object, object], "Result"] = field(default_factory=dict)

    @cached_property
    def run(self) -> Run:
        return run_of(self.model, self.recipe)

    def with_terms(self, tau2: float | str, lam: float | str) -> "Result":
        """Algorithm 1's step 4 again. Every click reruns the page, so the last one is kept."""
        if tau2 == lam == "auto":
            return self
        if (tau2, lam) not in self._latest:
            self._latest.clear()
            self._latest[tau2, lam] = replace(
                self, model=self.model.with_terms(tau2, lam), _latest={}
            )
        return self._latest[tau2, lam]


def fit(model: Any, data: state.Data, progress: ProgressCallback) -> Result:
    """A job's work: fit a plane estimator as the recipe says."""
    return Result(fitted(model, data.prepared, progress), data.prepared, data.recipe)


def review_button(result: Result, data: state.Data, record: bool) -> None:
    """With `record`, the result joins the history even if the visitor does not go to review it."""
    if result.recipe != data.recipe:  # an earlier result, shown while the next is fitted
        return
    if record:
        work.record(result.run)
    if result.model.views_ and st.button("Review", type="primary", icon=":material/fact_check:"):
        work.record(result.run, again=True)
        st.switch_page(script("review"))


def kept_equations() -> None:
    """That a review's verdicts stand, whatever this search has found."""
    if count := sum(rule.touched for rule in work.required().review.rules):
        label = f"No search changes the {wording.counted(count, 'equation')} that you reviewed"
        st.page_link(script("review"), label=label, icon=":material/lock:")


def choose_view(name: str, result: Result) -> View | None:
    """The views as buttons, strongest first, if there are several; None if there is none."""
    views = result.model.views_
    if len(views) < 2:
        return views[0] if views else None
    leads = [wording.rule_text(parallel_rules(view.dependencies)[0]) for view in views]
    with st.container(key="views"):
        place = pick(
            st.radio,
            f"The rows can be seen in {len(views)} ways, strongest first",
            [
                view_label(place, wording.view_summary(view), lead)
                for place, (view, lead) in enumerate(zip(views, leads, strict=True))
            ],
            f"{name}-view",
            horizontal=True,
            width="stretch",
            help="Each view splits the same rows by other equations. Within one, no row is in "
            "two groups.",
        )
    return views[place]


def show_view(
    name: str, result: Result, view: View, more: Mapping[str, Callable[[], object]] | None = None
) -> None:
    """Equations beside a chart, and tabs with details. `more` adds tabs in front, by label."""
    model, table = result.model, result.prepared.table
    with st.grid(2, min_column_width=400, gap="medium"):
        with st.container(gap="xsmall", key="equations"):
            st.subheader(wording.view_summary(view), anchor=False)
            coverage_bar(view)
            st.caption(" ".join(wording.view_remarks(view, table)) or "No row is left over.")
            equation_cards(view, table)
            kept_equations()
            show_notes(result)
            if any(note.kind == "curve" for note in model.notes_):
                link_to_transforms()
        with st.container(gap="xsmall", key="main-chart"):
            main_chart(name, table, view, model.columns_)
    tabs: dict[str, Callable[[], object]] = {
        **(more or {}),
        "Rows": lambda: details.rows(name, table, view),
        "Residuals": lambda: details.residuals(table, view),
        "Columns used": lambda: details.columns_used(table, view, model.columns_),
        "Shorter equations": lambda: details.shorter_equations(name, view),
        "Solve for a column": lambda: details.solve(name, view),
        "All as text": lambda: st.code(as_text(model, table), language=None),
    }
    lazy_tabs(name, tabs)


def show_notes(result: Result) -> None:
    """What the preparation and the search have to say about the table, other than equations."""
    notes = [*result.model.notes_, *result.prepared.notices]
    for note in notes[:_NOTES_SHOWN]:
        notice(note)
    if rest := notes[_NOTES_SHOWN:]:
        with st.expander(wording.counted(len(rest), "more note"), type="compact"):
            for note in rest:
                notice(note)


def link_to_transforms() -> None:
    """Where to follow the advice of a note on a curve."""
    label = "Add logarithms, squares, products or ratios of the columns"
    st.page_link(script("prepare"), label=label, icon=":material/table_edit:")


def downloads(result: Result, view: View | None, data: state.Data) -> None:
    """The files are made when they are asked for, and asking reruns nothing."""
    model, table = result.model, result.prepared.table
    files: keeping.Files = {
        "Rows with their groups (CSV)": ("-rows.csv", lambda: safe_csv(labelled_rows(view, table))),
        "Equations (text)": ("-equations.txt", lambda: as_text(model, table)),
        "Equations (JSON)": ("-equations.json", lambda: as_json(model, table)),
    }
    with st.popover("Download", icon=":material/download:"):
        keeping.buttons(data.reading.name, files)
