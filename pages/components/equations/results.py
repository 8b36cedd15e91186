"""A fitted plane estimator on the page: its findings beside a chart, and details."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd
import streamlit as st

from cplcore.export import suspects, wording
from cplcore.export.equations import as_json, as_text, labelled_rows
from cplcore.export.spreadsheet import safe_csv
from cplcore.linear.dependency import View
from cplcore.progress import ProgressCallback
from cplcore.review.analysis import Run
from cplcore.review.ignoring import drop_ignored
from cplcore.review.insight.describing import Description
from cplcore.review.runs import fitted, run_of
from cplcore.tables import Prepared, Recipe
from pages.components import findings, keeping, state, work
from pages.components.equations import details
from pages.components.equations.cards import coverage_bar, equations, evidence_key
from pages.components.equations.main_chart import main_chart
from pages.components.layout import lazy_tabs
from pages.components.review.answers import descriptions
from pages.components.shell import script
from pages.components.text import notice

_NOTES_SHOWN = 3  # more would crowd out the equations, so they are folded away


@dataclass(frozen=True, eq=False)
class Result:
    """A model with the table that it was fitted on, which may since have been prepared anew."""

    model: Any
    prepared: Prepared
    recipe: Recipe
    suspects: pd.DataFrame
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
    model = fitted(model, data.prepared, progress)
    return Result(model, data.prepared, data.recipe, model.suspects(data.prepared.table))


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


def chosen_view(result: Result) -> View | None:
    number = findings.chosen(each.rule for each in result.model.dependencies_)
    return None if number is None else result.model.views_[number]


def show_findings(
    name: str, result: Result, view: View, more: Mapping[str, Callable[[], object]] | None = None
) -> None:
    """Every finding, with the chart of the chosen `view`, and tabs with its details. `more` adds
    tabs in front, by label."""
    model, table = result.model, result.prepared.table
    rules = [each.rule for each in model.dependencies_]
    with st.container(gap="xsmall", key="findings"):
        for number, _ in findings.in_tiers(rules):
            own = model.views_[number]
            _card(result, own, own is view, partial(findings.choose, rules, number))
            if own is view:  # on a wide screen, the style sheet moves it to the side
                with st.container(gap="xsmall", key="main-chart"):
                    main_chart(name, table, view, model.columns_)
        if any(map(wording.evidence, model.dependencies_)):
            evidence_key()
        kept_equations()
        show_notes(result)
    tabs: dict[str, Callable[[], object]] = {
        **(more or {}),
        "Map of columns": lambda: details.map_of_columns(rules, drop_ignored(table).columns),
        "Rows": lambda: details.rows(name, table, view),
        "Residuals": lambda: details.residuals(table, view),
        "Columns used": lambda: details.columns_used(table, view, model.columns_),
        "Shorter equations": lambda: details.shorter_equations(name, view),
        "Solve for a column": lambda: details.solve(name, view),
        "All as text": lambda: st.code(as_text(model, table, result.suspects), language=None),
    }
    lazy_tabs(name, tabs)


def show_headline(result: Result) -> None:
    """One sentence, and the way on to the suspect cells."""
    count = suspects.count(result.suspects)
    rules = (each.rule for each in result.model.dependencies_)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(wording.headline(rules, count), anchor=False, width="content")
        if count and st.button("Fix the cells", icon=":material/edit_square:"):
            work.record(result.run, again=True)
            st.session_state["review-tab"] = "Fix cells"
            st.switch_page(script("review"))


def _card(result: Result, view: View, is_chosen: bool, choose: Callable[[], None]) -> None:
    table, number = result.prepared.table, view.dependencies[0].view
    with st.container(border=True, gap="xxsmall", key=f"finding-{'chosen-' * is_chosen}{number}"):
        equations(view, table, _who(view) if is_chosen and view.groups > 1 else {})
        if not is_chosen:
            st.button(
                "Show",
                key=f"show-{number}",
                on_click=choose,
                icon=":material/monitoring:",
                type="tertiary",
            )
            return
        if view.groups > 1:
            coverage_bar(view)
        if remarks := wording.view_remarks(view, table):
            st.caption(" ".join(remarks))


def _who(view: View) -> dict[int, Description]:
    """What tells hidden groups apart, if the review holds these very equations."""
    review = work.required().review
    same = {(rule.equation, rule.where): rule for rule in review.rules if not rule.where}
    twins = {rule.group: same.get((rule.equation, rule.where)) for rule in view.rules}
    return {
        group: descriptions(review, twin.view).get(twin.group, Description())
        for group, twin in twins.items()
        if twin is not None
    }


def show_notes(result: Result) -> None:
    """What the preparation and the search have to say about the table, other than equations."""
    notes = [*result.model.notes_, *result.prepared.notices]
    for note in notes[:_NOTES_SHOWN]:
        notice(note)
    if rest := notes[_NOTES_SHOWN:]:
        with st.expander(wording.counted(len(rest), "more note"), type="compact"):
            for note in rest:
                notice(note)


def downloads(result: Result, view: View | None, data: state.Data) -> None:
    """The files are made when they are asked for, and asking reruns nothing."""
    model, table = result.model, result.prepared.table
    files: keeping.Files = {
        "Rows with their groups (CSV)": ("-rows.csv", lambda: safe_csv(labelled_rows(view, table))),
        "Equations (text)": ("-equations.txt", lambda: as_text(model, table, result.suspects)),
        "Equations (JSON)": ("-equations.json", lambda: as_json(model, table, result.suspects)),
    }
    with st.popover("Download", icon=":material/download:"):
        keeping.buttons(data.reading.name, files)
