"""What `equations` prints, for a table whose rows were counted in batches and not kept."""

import json
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from cplcore.export import equations, wording
from cplcore.linear.dependency import Dependency, parallel_rules
from cplcore.review.large import Found


def as_text(found: Found) -> str:
    counts, views = found.counts, found.analysis.views
    blocks = [] if views else [wording.NO_EQUATION]
    for number in (split.number for split in views):
        own = [each for each in _dependencies(found) if each.view == number]
        grouped, checked = (counts.views[number, what] for what in ("grouped", "checked"))
        share = f"{wording.share(grouped, counts.rows)} of rows"
        blocks.append(
            f"View {number}: " * (len(views) > 1)
            + f"{wording.counted(len({each.group for each in own}), 'group')}, "
            + ("every row" if grouped == counts.rows else share)
        )
        blocks += [equations._rule_lines(rule, found.review.table) for rule in parallel_rules(own)]
        others = {
            "Rows that obey none of these": checked - grouped,
            "Rows with gaps, which cannot be checked": counts.rows - checked,
            "Rows that also fit another group": counts.views[number, "shared"],
        }
        blocks.append("\n".join(f"  {words}: {n:,}." for words, n in others.items() if n))
    about = "Note" if _is_whole(found) else "Note on the sample"
    blocks.append("\n".join(f"{about}: {note}" for note in found.model.notes_))
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_json(found: Found) -> str:
    """With `sample`, the number of rows that `notes` and the Φ's are about, if that is not all."""
    counts, model, dependencies = found.counts, found.model, _dependencies(found)
    fitted: Any = SimpleNamespace(
        dependencies_=dependencies,
        views_=[],
        view_=found.analysis.view,
        notes_=model.notes_,
        columns_=model.columns_,
    )
    document = json.loads(equations.as_json(fitted, found.review.table))
    document["rows"] = counts.rows
    document["views"] = [
        {
            "groups": len({each.group for each in dependencies if each.view == split.number}),
            "rows_in_no_group": counts.rows - counts.views[split.number, "grouped"],
            "rows_in_several_groups": counts.views[split.number, "shared"],
        }
        for split in found.analysis.views
    ]
    if not _is_whole(found):
        document["sample"] = len(model.labels_)
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _is_whole(found: Found) -> bool:
    return len(found.model.labels_) == found.counts.rows


def _dependencies(found: Found) -> list[Dependency]:
    """Only the length of their `rows` is meant, and that takes no memory."""
    return [
        replace(
            found.dependencies.get(rule.id) or rule.dependency(),
            rows=np.broadcast_to(np.int64(0), rule.rows),
            view=rule.view,
            group=rule.group,
        )
        for rule in found.analysis.rules
        if rule.verdict != "rejected"
    ]
