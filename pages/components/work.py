"""The visitor's review of their table. Each change goes to disk, under the id in the address."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

import streamlit as st

from cplcore.errors import InputError
from cplcore.review import Analysis, Review
from cplcore.review.analysis import Run
from cplcore.review.store import Store
from cplcore.tables import Example, Reading
from pages.components import recall, state
from pages.components.text import Kind

_UNDO_STEPS = 50
_deleted: deque[str] = deque(maxlen=1000)  # so that another tab does not save such work again
_locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
_LOCKING = threading.Lock()


@dataclass
class Work:
    review: Review
    load: str
    """The `Data.load` of its table."""
    id: str = field(default_factory=Store.new_id)
    stamp: object = None
    """Of the file as this session last saw it. Reopened work has none, and so looks once more."""
    unsaved: str = ""
    """Why the last change is not on disk."""
    undo: deque[Analysis] = field(default_factory=lambda: deque(maxlen=_UNDO_STEPS))
    recorded: dict[str, Run] = field(default_factory=dict)
    """The last run that each page has offered, so that a mere visit changes nothing."""


def current() -> Work | None:
    """The work on the loaded table, in step with its preparation and with other tabs."""
    with _turn():
        return _current()


def _current() -> Work | None:
    data, work = state.current(), st.session_state.get("own-work")
    if data is None:
        return None
    if work is None or work.load != data.load:
        return _begin(Work(Review.of(data.reading, data.recipe), data.load))
    if work.id in _deleted:
        _drop()
        tell("This work has been deleted in another tab.", "warning")
        return None
    if Store.configured().stamp(work.id) not in (work.stamp, None):
        return _caught_up(work)
    review = work.review
    if review.reading is not data.reading or review.analysis.recipe != data.recipe:
        try:
            if review.reading is not data.reading:
                review = Review.continued(review.analysis, data.reading, data.recipe)
            review = review.prepared_as(data.recipe)
        except InputError as error:
            state.update(work.review.reading, work.review.analysis.recipe)
            tell(f"The table stays as it was, because your equations need that. {error}", "error")
            return work
        if not review.analysis.runs:
            work.recorded.clear()
        work.undo.clear()
        _keep(work, review)
    return work


def required() -> Work:
    """For a page that has called `require_table`."""
    work = current()
    assert work is not None
    return work


def change(action: Callable[[Review], Review]) -> bool:
    """Act on the latest review and save it. A refusal changes nothing, and is told."""
    with _turn():
        if (work := current()) is None:
            return False
        try:
            review = action(work.review)
        except InputError as error:
            tell(str(error), "error")
            return False
        if review.analysis != work.review.analysis:
            _tell_of_misfits(work.review.analysis, review.analysis)
            work.undo.append(work.review.analysis)
            _keep(work, review)
        return True


def action(method: Callable[..., Review], *args: object) -> Callable[[], None]:
    """`change` as a button's callback: `action(Review.judged, 3, "accepted")`."""

    def act() -> None:
        change(lambda review: method(review, *args))

    return act


def tell(sentence: str, kind: Kind = "info") -> None:
    """For `told`: a callback cannot draw, and the visitor may have scrolled anywhere."""
    st.session_state["told"] = sentence, kind


def told() -> tuple[str, Kind] | None:
    return st.session_state.pop("told", None)


def undo() -> None:
    with _turn():
        if (work := current()) and work.undo:
            _keep(work, Review.reopened(work.undo.pop(), work.review.reading))


def record(run: Run, again: bool = False) -> None:
    """Put a page's fit in force: when it is new, or `again` because the visitor asks for it."""
    if (work := current()) is None:
        return
    last, latest = work.recorded.get(run.method), work.review.analysis.latest("extract", "kplans")
    work.recorded[run.method] = run
    if (last and last.repeats(run) and not again) or (latest and latest.repeats(run)):
        return
    first = not work.review.rules
    if change(lambda review: review.after(run)) and first:
        work.undo.clear()  # there is nothing to go back to


def reopen(review: Review, id: str | None = None, example: Example | None = None) -> None:
    """Load a review's table, and set every page to its runs. With no `id`, it is a new copy."""
    analysis = review.analysis
    state.load(review.reading, example, analysis.recipe)
    data, store = state.current(), Store.configured()
    assert data is not None
    work = Work(review, data.load, id or store.new_id())
    for run in analysis.runs:
        work.recorded[run.method] = run
        recall.run(run)
    _begin(work, saved=id is not None)


def delete() -> None:
    """Remove the work and the visitor's other copies of its table, from the disk and from here."""
    with _turn():
        if work := current():
            store = Store.configured()
            for id in store.copies(work.id):
                _deleted.append(id)
                earlier().pop(id, None)
            store.delete(work.id)
            _drop()


def other_copies() -> int:
    """How many pieces of work `delete` would remove besides this one."""
    return len(Store.configured().copies(required().id)) - 1


def earlier() -> dict[str, str]:
    """The ids of reviews that this session has moved on from, with their tables' names."""
    return st.session_state.setdefault("earlier-work", {})


def _turn() -> AbstractContextManager[object]:
    """Tabs on one piece of work take turns, lest one save between another's reading and saving."""
    work: Work | None = st.session_state.get("own-work")
    with _LOCKING:
        return _locks.setdefault(work.id if work else Store.new_id(), threading.RLock())


def _drop() -> None:
    del st.session_state["own-work"]
    state.unload()


def _tell_of_misfits(old: Analysis, new: Analysis) -> None:
    """An edit to one equation can take in other rows, or let its own go."""
    before = {split.number: split.misfits for split in old.views}
    for split in new.views if old.runs == new.runs else ():
        if (was := before.get(split.number, split.misfits)) != split.misfits:
            tell(f"Rows that fit no rule went from {was:,} to {split.misfits:,}.")


def _begin(work: Work, saved: bool = False) -> Work:
    old: Work | None = st.session_state.get("own-work")
    if old is not None and old.review.analysis.touched:
        earlier()[old.id] = old.review.reading.name
    earlier().pop(work.id, None)
    st.session_state["own-work"] = work
    if saved:  # it may be someone else's, so opening it ties it to nothing
        _tables_of_work()[work.id] = work.review.analysis.source.hashes
    else:
        _keep(work, work.review)
    return work


def _tables_of_work() -> dict[str, set[str]]:
    """For each piece of work that this session has had, the hashes that its table has had."""
    return st.session_state.setdefault("tables-of-work", {})


def _link_copies(work: Work) -> None:
    """Tie a new copy of a table to any other that this session has had, for `delete`."""
    if (data := state.current()) and data.example:
        return
    tables = _tables_of_work()
    known = tables.setdefault(work.id, set())
    if not (hashes := work.review.analysis.source.hashes) <= known:
        known |= hashes
        for id in tables.keys() - {work.id}:
            if tables[id] & hashes:
                Store.configured().link(work.id, id)


def _keep(work: Work, review: Review) -> None:
    store = Store.configured()
    work.review = review
    state.update(review.reading, review.analysis.recipe)
    try:
        store.save(work.id, review.analysis, review.reading)
    except InputError as error:
        work.unsaved = str(error)
    else:
        work.unsaved, work.stamp = "", store.stamp(work.id)
        _link_copies(work)


def _caught_up(work: Work) -> Work:
    """Take over what another tab has saved, so that the next change here does not erase it."""
    store = Store.configured()
    work.stamp, analysis = store.stamp(work.id), store.analysis(work.id)
    reading: Reading | None = work.review.reading
    if analysis.source != work.review.analysis.source:
        reading = store.reading(work.id, analysis)
    if reading is None and analysis.source.sha256 == work.review.analysis.source.sha256:
        reading = work.review.reading
    if reading is None:
        return _begin(Work(work.review, work.load))
    work.review = Review.reopened(analysis, reading)
    work.undo.clear()
    state.update(reading, analysis.recipe)
    return work
