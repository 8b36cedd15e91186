"""Checking a file that the visitor uploads against an analysis, or predicting a column of it."""

from functools import partial
from typing import NamedTuple

import pandas as pd
import streamlit as st

from cplcore.errors import InputError
from cplcore.export import checks
from cplcore.export.suspects import count, listed
from cplcore.review import Analysis, Checker, Review
from cplcore.review.checking import Checked
from cplcore.review.insight.predicting import predict, predictable
from cplcore.review.rereading import read_like
from cplcore.review.sharing import shared_columns
from cplcore.review.tally import FindingTally, Tally
from cplcore.tables import Reading, ReadOptions
from pages.components import jobs, keeping, state
from pages.components.controls import pick
from pages.components.rows import ROWS_SHOWN, show_misfits, show_rows
from pages.components.table.reading import answer_to_questions
from pages.components.text import code, counted, notice

_NOTICES_SHOWN = 4


class _Checked(NamedTuple):
    reading: Reading
    outcome: Checked
    tally: Tally
    suspects: pd.DataFrame


def check_or_predict(review: Review, view: int) -> None:
    tasks = ("Check its rows", "Predict a column that it lacks")
    options = {"label_visibility": "collapsed", "required": True}
    if pick(st.segmented_control, "Task", tasks, "new-file-task", **options):
        _predict(review, view)
    else:
        check(review.checking_against(view).analysis)


def check(analysis: Analysis) -> None:
    reading = uploaded(analysis)
    accepted = any(rule.verdict == "accepted" for rule in analysis.rules)
    only = accepted and st.toggle("Count only the accepted equations")
    if reading is None:
        st.caption("Columns are matched by name. The file is not saved.")
        return
    done = jobs.latest(
        "check", (reading, analysis, only), lambda _: _check(analysis, only, reading)
    )
    if done is not None:
        _show(done)


def _predict(review: Review, view: int) -> None:
    reading = uploaded(review.analysis)
    if reading is None:
        st.caption("Each row's group is chosen from its other columns, and its equation solved.")
        return
    columns = sorted(predictable(review, view), key=lambda name: name in reading.table)
    column = st.selectbox("Column to predict", columns, width=300)
    if column is None:
        return
    found = jobs.latest(
        "predict",
        (reading, review.analysis, view, column),
        lambda progress: predict(review, reading.table, column, view, progress),
    )
    if found:
        rows = checks.predicted_rows(found, shared_columns(review.analysis, reading.table))
        with st.container(horizontal=True, vertical_alignment="center"):
            notice(found)
            keeping.rows_button(
                "Predicted rows (CSV)", reading.name, "-predicted.csv", lambda: rows
            )
        first = [*found.rows, *rows.columns.drop(list(found.rows))]
        show_rows(rows.head(ROWS_SHOWN)[first], "The first rows, with their predicted values")


def uploaded(analysis: Analysis) -> Reading | None:
    """An uploader, whose file is read as the analysed one was. None until that has worked."""
    key = state.key("new-reading")
    # The uploader empties when its tab is left, so the file is kept until it is changed by hand.
    upload = st.file_uploader(
        "A file with the same columns",
        key="new-file",
        on_change=st.session_state.pop,
        args=(key, None),
    )
    if upload is not None and key not in st.session_state:
        st.session_state[key] = upload.name, upload.getvalue(), ReadOptions(), None
    if key not in st.session_state:
        return None
    name, content, options, reading = st.session_state[key]
    if reading is None:
        try:
            with st.spinner("Reading the table"):
                reading = read_like(analysis, content, options, name)
        except InputError as error:
            notice(f"{name} was not read. {error}", "error")
            return None
        st.session_state[key] = name, content, options, reading
    if upload is None:
        st.caption(f"Still showing {code(name)}.")
    for sentence in reading.notices[:_NOTICES_SHOWN]:
        notice(sentence)
    if answered := answer_to_questions(reading):
        st.session_state[key] = name, content, answered, None
        st.rerun()
    return None if reading.unsettled else reading


def _check(analysis: Analysis, only: bool, reading: Reading) -> _Checked:
    checker = Checker.of(analysis, accepted_only=only)
    outcome = checker.outcome(reading.table)
    tally = checker.tally(outcome.marks).with_lines(reading)
    return _Checked(reading, outcome, tally, outcome.suspects)


def _show(done: _Checked) -> None:
    reading, outcome, tally, suspects = done
    with st.container(horizontal=True, vertical_alignment="center"):
        notice(checks.verdict(tally), "success" if tally.passes() else "error")
        table = shared_columns(outcome.checker.analysis, reading.table)
        rows = partial(checks.flagged_rows, outcome, table)
        keeping.rows_button("Checked rows (CSV)", reading.name, "-checked.csv", rows)
    st.caption(" ".join(checks.account(tally)))
    if len(tally.findings) == 1:
        _finding(tally.findings[0])
    for each in tally.findings if len(tally.findings) > 1 else ():
        failed = bool(each.failures(checks.USUAL))
        title = code(each.finding.live[0]) + " …" * (len(each.finding.live) > 1)
        with st.expander(title, failed, icon=f":material/{'error' if failed else 'check'}:"):
            notice(checks.result(each), "error" if failed else "success")
            _finding(each)
    if len(suspects):
        rows = partial(listed, suspects, table)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(
                f"**{counted(count(suspects), 'suspect cell')}**, the largest difference first",
                width="stretch",
            )
            keeping.rows_button("Suspect cells (CSV)", reading.name, "-suspects.csv", rows)
        show_rows(rows().head(ROWS_SHOWN), "The new file's suspect cells")
    if tally.misfits:
        st.markdown("**Rows that fit no rule**, the furthest off first")
        show_misfits(outcome, outcome.ranked, "The new file's rows that fit no rule")


def _finding(tally: FindingTally) -> None:
    st.caption(" ".join(checks.remarks(tally)))
    shares: pd.DataFrame = tally.shares().drop(columns="view")
    shares = shares.assign(change=100 * (shares["now"] - shares["before"]))
    percent = st.column_config.NumberColumn
    st.dataframe(
        shares if shares["name"].any() else shares.drop(columns="name"),
        column_config={
            "before": percent("share before", format="percent"),
            "now": percent("share now", format="percent"),
            "change": percent("change, points", format="%+.1f"),
        },
        hide_index=True,
        alt="Each group's share of the rows, before and now",
    )
