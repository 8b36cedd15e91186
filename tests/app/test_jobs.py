import gc
import threading

import numba
import pytest
from streamlit.testing.v1 import AppTest

from cplcore.compiling import COMPILING
from cplcore.errors import InputError
from cplcore.progress import Progress
from pages.components.jobs import FAULT

PATIENCE = 60


def script():
    import streamlit as st

    from pages.components import jobs

    work = st.session_state["work"]
    st.text(jobs.run("fit", work, work))


def endless(callback):
    while True:
        Progress(callback)(0.5, "Trying ![](x.png)")
        threading.Event().wait(0.01)


@pytest.fixture
def at():
    at = AppTest.from_function(script, default_timeout=PATIENCE)
    finish(at, lambda progress: "first")
    return at


def begin(at, work):
    at.session_state["work"] = work
    return at.run().session_state["jobs"]["fit"].job


def finish(at, work):
    assert begin(at, work).ended.wait(PATIENCE)
    at.run()


def test_equal_settings_are_fitted_once(at):
    calls = []
    finish(at, calls.append)
    at.run()
    assert len(calls) == 1


def test_a_fit_says_when_it_is_compiling_and_only_then(at):
    double = numba.njit(lambda x: 2 * x)
    messages = []
    for _ in range(2):
        job = begin(at, lambda progress: double(1))
        assert job.ended.wait(PATIENCE)
        messages.append(job.message)
    assert messages == [COMPILING, "Starting"]


def test_cancel_stops_the_work_and_keeps_the_earlier_result(at):
    job = begin(at, endless)
    assert at.progress[0].value == 50
    assert at.progress[0].text == "` Trying ![](x.png) `"
    at.button(key="cancel-fit").click().run()
    assert job.ended.wait(PATIENCE)
    assert at.run().text[0].value == "first"
    assert not at.progress

    at.button(key="again-fit").click().run()
    assert at.progress
    at.button(key="cancel-fit").click().run()


def test_new_settings_stop_the_fit_that_they_replace(at):
    job = begin(at, endless)
    finish(at, lambda progress: "second")
    assert job.ended.wait(PATIENCE)
    assert at.text[0].value == "second"


def test_a_fit_stops_when_its_session_is_gone():
    at = AppTest.from_function(script, default_timeout=PATIENCE)
    job = begin(at, endless)
    at.session_state["jobs"].clear()
    gc.collect()
    assert job.ended.wait(PATIENCE)


@pytest.mark.parametrize(
    ("error", "shown"),
    [(InputError("Too few rows."), "Too few rows."), (KeyError("secret"), FAULT)],
)
def test_a_failure_is_a_sentence(at, error, shown):
    def fail(progress):
        raise error

    finish(at, fail)
    assert not at.exception
    assert shown.split(".")[0] in at.html[0].value
    assert "secret" not in at.html[0].value
    assert at.text[0].value == "first"
