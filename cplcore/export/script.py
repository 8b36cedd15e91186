"""A Python script that repeats an analysis. Users' text enters it only as literals."""

import json
from dataclasses import replace
from pprint import pformat

from cplcore.errors import InputError
from cplcore.export.templates import template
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
    runs = tuple(replace(run, rules=(), clusters=b"") for run in (search, kernel) if run)
    document = json.loads(dumps(replace(analysis, runs=runs)))
    return template("script.py.jinja").render(
        literal=lambda value: pformat(value, width=_WIDTH, compact=True, sort_dicts=False),
        document=document,
        estimator=type(model_for(search)).__name__,
        search=search,
        kernel=kernel,
        rules=bool(analysis.rules),
    )
