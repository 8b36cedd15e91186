"""What `equations` prints, for a table whose rows were counted in batches and not kept."""

from dataclasses import replace

import numpy as np

from cplcore.export.equations import Result
from cplcore.export.wording import Coverage
from cplcore.linear.dependency import Dependency
from cplcore.review.large.search import Found


def result_of(found: Found) -> Result:
    analysis, counts = found.analysis, found.counts
    dependencies = [
        replace(found.dependencies.get(rule.id) or Dependency(rule, rows), rule=rule, rows=rows)
        for rule in analysis.rules
        for rows in [np.broadcast_to(np.int64(0), rule.rows)]  # their number, in no memory
        if rule.verdict != "rejected"
    ]
    views = {
        view: Coverage(
            len({each.group for each in dependencies if each.view == view}),
            counts.rows,
            counts.views[view, "grouped"],
            counts.rows - counts.views[view, "checked"],
            counts.views[view, "shared"],
        )
        for view in (split.number for split in analysis.views)
    }
    fitted = len(found.model.labels_)
    sample = None if fitted == counts.rows else fitted
    table = found.review.table
    return Result(found.model, table, counts.rows, dependencies, views, analysis.view, sample)
