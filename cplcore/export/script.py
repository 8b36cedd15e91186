"""A Python script that repeats an analysis. Users' text enters it only as literals."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pprint import pformat

from cplcore.errors import InputError
from cplcore.export.templates import template
from cplcore.review.analysis import Analysis, Run
from cplcore.review.file import dumps
from cplcore.review.review import Review
from cplcore.review.runs import model_for

_WIDTH = 100


def as_script(review: Review, view: int | None = None) -> str:
    """It repeats the last search and the last kernel run, and checks the rows against every
    reviewed finding. The rows' `group` is that of `view`."""
    analysis = review.analysis if view is None else review.checking_against(view).analysis
    search, kernel = analysis.latest("extract", "kplans"), analysis.latest("cluster")
    if not (search or kernel or analysis.rules):
        raise InputError("There is nothing to repeat yet. Search for equations first.")
    return template("script.py.jinja").render(
        document=as_literal(analysis, filter(None, (search, kernel))),
        estimator=type(model_for(search)).__name__,
        search=search,
        kernel=kernel,
        rules=bool(analysis.rules),
    )


def as_literal(analysis: Analysis, runs: Iterable[Run] = ()) -> str:
    """The analysis file as Python, without repairs, and with the settings of only these `runs`."""
    kept = tuple(replace(run, rules=(), clusters=b"") for run in runs)
    document = json.loads(dumps(replace(analysis, runs=kept, repairs=())))
    return pformat(document, width=_WIDTH, compact=True, sort_dicts=False)
