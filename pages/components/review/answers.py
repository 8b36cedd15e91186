"""Working something out about a review, once for as long as it stays true."""

from dataclasses import replace

from cplcore.review import Review
from pages.components import jobs
from pages.components.jobs import Result, Work


def answer(
    name: str, review: Review, view: int | None, question: object, work: Work[Result]
) -> Result | None:
    """The result of `work`, kept until the table, the view's equations or `question` change."""
    analysis = review.analysis
    rules = [] if view is None else analysis.rules_in(view)
    # Names, notes and acceptance change no answer, unless an exception stops being one.
    essence = [
        (replace(rule, name="", note="", verdict="open"), rule.is_exception)
        for rule in rules
        if rule.verdict != "rejected"
    ]
    return jobs.latest(name, (analysis.source.sha256, analysis.recipe, essence, question), work)
