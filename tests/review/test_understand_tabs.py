"""The tabs draw, offer their equations, and work nothing out twice."""

import pytest
from streamlit.testing.v1 import AppTest

from cplcore import Review, load_example

PATIENCE = 180  # seconds: the first fit of a new install compiles the solver


def page():
    import streamlit as st

    from pages.components.review.drift import drift
    from pages.components.review.known import known_groups
    from pages.components.review.trust import trust

    review, view = st.session_state["review"], st.session_state["view"]
    if view is not None:
        trust(review, view)
        drift(review, view)
    known_groups(review, view, lambda text: st.session_state.update(added=text))


def settled(at, **state):
    for name, value in state.items():
        at.session_state[name] = value
    for slot in at.run().session_state["jobs"].values():
        assert slot.job.ended.wait(PATIENCE)
    assert not at.run().exception
    return at


def words(at):
    return " ".join(each.value for each in at.html)


@pytest.fixture
def at():
    return AppTest.from_function(page, default_timeout=PATIENCE)


def test_answers_last_until_the_equations_change(at, review):
    settled(at, review=review, view=0)
    for verdict in ("equations hold up", "row order", "split kind further", "for each kind"):
        assert verdict in words(at)
    job, first = at.session_state["jobs"]["trust"].job, review.rules[0].id
    settled(at, review=review.judged(first, "accepted").annotated(first, "Day", "Seen"))
    assert at.session_state["jobs"]["trust"].job is job
    settled(at, review=review.judged(first, "rejected"))
    assert len(at.dataframe[0].value) == len(job.result.rules) - 1


def test_a_labels_equation_is_offered_when_none_was_found(at):
    review = Review.of(load_example("penguins"))
    assert "Within each species" in words(settled(at, review=review, view=None))
    at.button[0].click().run()
    review = review.with_typed(at.session_state["added"])
    assert str(review.rules[0]).endswith("where species = Adelie")
    assert "The equation holds up" in words(settled(at, review=review, view=0))
