"""Whatever is done to a review, it saves, reopens and checks its own table to the same result."""

from contextlib import suppress

import numpy as np
import pytest

from cplcore import DependencyExtractor, InputError, KPlans, Review
from cplcore.review import Checker
from cplcore.review.file import dumps, loads
from cplcore.tables import Filter

TYPED = ["total = fare + tip + 3.3", "tip = 4 within 2 where kind = city", "miles = 0.1*fare"]
CONDITIONS = ["", "kind = city", "hour(when) < 12 and miles > 2", "fare > 1e9"]


def edited(review, rng):
    def any_of(choices):
        return choices[rng.integers(len(choices))]

    if not review.rules:
        return review.with_typed(TYPED[0])
    rule, recipe = any_of(review.rules), review.analysis.recipe
    column, other = any_of(list(rule.coef)), any_of(review.analysis.rules_in(rule.view))
    exceptions = review.outcome(rule.view).exceptions
    return any_of(
        [
            lambda: review.judged(rule.id, any_of(["open", "accepted", "rejected"])),
            lambda: review.annotated(rule.id, note=rule.note or f"note {rng.integers(10**9)}"),
            lambda: review.conditioned(rule.id, any_of(CONDITIONS)),
            lambda: review.solved_for(rule.id, column),
            lambda: review.without_term(rule.id, column, forbid=rng.random() < 0.3),
            lambda: review.merged(rule.view, [rule.group, other.group]),
            lambda: review.with_typed(any_of(TYPED), any_of([None, rule.view])),
            lambda: review.accepting(any_of(exceptions)) if exceptions else review,
            lambda: review if rule.note else review.removed(rule.id),
            lambda: review.checking_against(rule.view),
            lambda: review.after(any_of(review.analysis.runs)),
            lambda: review.with_found(rule.view, -1, any_of(review.analysis.runs).rules),
            lambda: review.prepared_as(recipe.adding(Filter.on("fare", ">", ("20",)))),
        ]
    )()


def notes(review):
    return {line for rule in review.rules for line in rule.note.splitlines()}


@pytest.fixture(scope="module")
def searched(bills):
    table = bills(400)
    table.loc[::17, "tip"] = np.nan
    review = Review.of(table).searched(KPlans(2, random_state=0))
    return review.searched(DependencyExtractor(random_state=0))


@pytest.mark.parametrize("seed", range(6))
def test_no_sequence_of_edits_loses_a_note_or_breaks_the_file(searched, seed):
    review, rng = searched, np.random.default_rng(seed)
    for _ in range(25):
        before = notes(review)
        with suppress(InputError):
            review = edited(review, rng)
        assert before <= notes(review)
        analysis, _ = loads(dumps(review.analysis))
        assert analysis == review.analysis
        for split in analysis.views:
            own = review.outcome(split.number)
            assert own.misfits.sum() == split.misfits
            if own.groups:
                rows = Checker.of(analysis, split.number).outcome(review.reading.table).rows
                assert rows.loc[own.rows.index, ["group", "flag"]].equals(
                    own.rows[["group", "flag"]]
                )
