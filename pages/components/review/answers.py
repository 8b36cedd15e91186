"""Working something out about a review, once for as long as it stays true."""

from collections.abc import Sequence
from dataclasses import replace

from cplcore.review import Review
from cplcore.review.insight.describing import Description, describe_groups
from cplcore.rules.rule import Rule
from pages.components import jobs
from pages.components.controls import remembered
from pages.components.jobs import Result, Work


def answer(
    name: str, review: Review, view: int | None, question: object, work: Work[Result]
) -> Result | None:
    """The result of `work`, kept until the table, the view's equations or `question` change."""
    rules = [] if view is None else review.analysis.rules_in(view)
    return jobs.latest(name, (_essence(review, rules), question), work)


def answer_about_all(name: str, review: Review, work: Work[Result]) -> Result | None:
    """The same for all the findings, of which an accepted one may count for more."""
    accepted = {rule.view for rule in review.rules if rule.verdict == "accepted"}
    return jobs.latest(name, (_essence(review, review.rules), accepted), work)


def descriptions(review: Review, view: int) -> dict[int, Description]:
    """Who is in each of a view's groups."""
    key = _essence(review, review.analysis.rules_in(view))
    return remembered(f"who-{view}", key, lambda: describe_groups(review, view))


def _essence(review: Review, rules: Sequence[Rule]) -> object:
    """Names, notes and acceptance change no answer, unless an exception stops being one."""
    live = [
        (replace(rule, name="", note="", verdict="open"), rule.is_exception)
        for rule in rules
        if rule.verdict != "rejected"
    ]
    return review.analysis.source.sha256, review.analysis.recipe, live
