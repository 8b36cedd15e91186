"""Fits run off the page's thread, with progress and Cancel.

Each kind of fit has a name. A session keeps that name's last finished result, so that it outlives
a change of page, a cancelled fit and a failed one. `work` takes a progress callback, runs on
another thread and must make no `st.*` call.

    model = jobs.run("kernel", (data.version, k), lambda progress: fit(table, k, progress))

fits whenever the settings differ from the last ones. For a fit behind a button, call `start` when
it is pressed and `watch` on every run.
"""

import logging
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import streamlit as st

from cplcore.compiling import while_compiling
from cplcore.errors import InputError
from cplcore.progress import Cancelled, ProgressCallback
from cplcore.threads import CORES
from pages.components.text import code, notice

Result = TypeVar("Result")
Work = Callable[[ProgressCallback], Result]

FAULT = "Something went wrong on our side. The server's log has the details; your table is safe."
_POLL_SECONDS = 0.25  # often enough to look live; a fit quicker than this shows no bar at all
_CORES = threading.Semaphore(CORES)  # more fits at once would only slow each other


class Job:
    """One call of `work`, on a thread of its own."""

    def __init__(self, work: Work[Any]) -> None:
        self.done = 0.0
        self.message = "Waiting for other fits to finish"
        self.result: Any = None
        self.error: str | None = None
        self.cancelled = threading.Event()
        self.ended = threading.Event()
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _report(self, done: float, message: str) -> bool:
        self.done, self.message = done, message
        return not self.cancelled.is_set()

    def _run(self, work: Work[Any]) -> None:
        try:
            with _CORES, while_compiling(lambda message: self._report(self.done, message)):
                if self._report(0.0, "Starting"):
                    self.result = work(self._report)
        except Cancelled:
            pass
        except InputError as error:
            self.error = str(error)
        except Exception:
            logging.getLogger(__name__).exception("A fit failed")
            self.error = FAULT
        finally:
            self.ended.set()


@dataclass
class _Slot:
    job: Job
    work: Work[Any]
    settings: object
    earlier: Any

    def __post_init__(self) -> None:
        # A visitor who leaves takes their fits with them.
        weakref.finalize(self, self.job.cancelled.set)

    @property
    def succeeded(self) -> bool:
        job = self.job
        return job.ended.is_set() and not job.cancelled.is_set() and job.error is None


def run(name: str, settings: object, work: Work[Result]) -> Result | None:
    """Start `work` unless the last fit had equal `settings`, then `watch` it."""
    slot = _slots().get(name)
    if slot is None or slot.settings != settings:
        start(name, work, settings)
    return watch(name)


def latest(name: str, settings: object, work: Work[Result]) -> Result | None:
    """`run`, for a result that would mislead if it were an earlier one."""
    if (slot := _slots().get(name)) is not None and slot.settings != settings:
        forget(name)
    found = run(name, settings, work)
    return found if succeeded(name) else None


def succeeded(name: str) -> bool:
    """Whether `result(name)` is that of the last fit to be started."""
    return name in _slots() and _slots()[name].succeeded


def start(name: str, work: Work[Any], settings: object = None) -> None:
    """Start `work`, in place of any fit of this name that is still running."""
    earlier = result(name)
    if name in _slots():
        _slots()[name].job.cancelled.set()
    job = Job(work)
    _slots()[name] = _Slot(job, work, settings, earlier)
    job.ended.wait(_POLL_SECONDS)


def watch(name: str) -> Any:
    """Show the fit's progress, or why it stopped, and return `result(name)`."""
    slot = _slots().get(name)
    with st.container():  # always there, so that what follows keeps its place and its state
        if slot is None:
            return None
        if slot.job.cancelled.is_set():
            _show_cancelled(name, slot)
        elif not slot.job.ended.is_set():
            _show_progress(name, slot.job)
        elif slot.job.error is not None:
            kept = "" if slot.earlier is None else " The earlier result is shown below."
            notice(slot.job.error + kept, "error")
    return result(name)


def result(name: str) -> Any:
    """What the last fit of this name to finish returned; None if none has."""
    slot = _slots().get(name)
    if slot is None:
        return None
    return slot.job.result if slot.succeeded else slot.earlier


def retry(name: str) -> None:
    """Have the next `run` start again if the last fit was cancelled or failed."""
    slot = _slots().get(name)
    if slot is not None and (slot.job.cancelled.is_set() or slot.job.error is not None):
        slot.settings = object()  # which equals no others


def forget(*names: str) -> None:
    """Cancel the named fits, or all if none is named, and drop their results."""
    for name in names or list(_slots()):
        if name in _slots():
            _slots().pop(name).job.cancelled.set()


def _slots() -> dict[str, _Slot]:
    return st.session_state.setdefault("jobs", {})


@st.fragment(run_every=_POLL_SECONDS)
def _show_progress(name: str, job: Job) -> None:
    if job.ended.is_set() or job.cancelled.is_set():
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        st.progress(min(job.done, 1.0), _as_label(job.message))
        st.button("Cancel", key=f"cancel-{name}", on_click=job.cancelled.set)
    # Waiting here shows the result at once, and not at the next poll.
    if job.ended.wait(0.8 * _POLL_SECONDS):
        st.rerun()


def _as_label(message: str) -> str:
    """A progress message may name a column, so any but plain words goes in a code span."""
    return message if all(char.isalnum() or char in " ,-'" for char in message) else code(message)


def _show_cancelled(name: str, slot: _Slot) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        notice("Cancelled." + ("" if slot.earlier is None else " This is the earlier result."))
        again = (name, slot.work, slot.settings)
        st.button("Run again", key=f"again-{name}", on_click=start, args=again)
