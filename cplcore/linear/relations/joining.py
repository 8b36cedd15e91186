"""Putting a table's relations among its formulas and hidden groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cplcore.linear.dependency import Note
from cplcore.linear.discovery import Discovery
from cplcore.linear.drafts import Draft
from cplcore.linear.relations.clumps import clump_notes
from cplcore.linear.relations.coefficients import intervals_of
from cplcore.linear.relations.listing import RelationSearch
from cplcore.linear.relations.relation import Relation
from cplcore.linear.relations.rivals import Earlier
from cplcore.linear.relations.variables import Sample, draw_sample
from cplcore.progress import Progress
from cplcore.rules.evaluator import Evaluator


def with_relations(
    search: Discovery, drafts: Sequence[Draft], progress: Progress
) -> tuple[list[Draft | Relation], list[Note]]:
    """All the findings in their order, with the loose ones last; and a note on any clumps."""
    fitter, cells = search.fitter, Evaluator(search.table)
    sample = draw_sample(search.table, fitter.columns, fitter.prices, search.rng)
    sampled = cells.take(sample.origin)
    earlier = {
        Earlier([each.rule for each in draft.members], draft.labels[sample.origin], sampled): draft
        for draft in drafts
    }
    kept, found = RelationSearch(sample, fitter, cells, search.tau1, progress).run(list(earlier))
    standing = {each: _with_intervals(earlier[each], sample, sampled) for each in kept}
    findings: list[Draft | Relation] = [*standing.values()]
    close = [each for each in found if not each.rules[0].loose]
    findings += [*close, *(each for each in found if each.rules[0].loose)]
    if fitter.columns.target is not None:  # view 0 is its best explanation
        minor = [standing[each] for each in kept if each.is_minor and found]
        findings.sort(key=lambda finding: any(finding is each for each in minor))
    read = {name for each in found for rule in each.rules for name in rule.columns}
    has_categories = not read <= {*fitter.columns.names}  # which are likely to name any clumps
    return findings, [] if kept or close or has_categories else clump_notes(sample)


@np.errstate(all="ignore")
def _with_intervals(draft: Draft, sample: Sample, cells: Evaluator) -> Draft:
    """Its noisy rules with their intervals, and the share of the variance that each explains."""
    members = []
    for member in draft.members:
        rule, right = member.rule, member.rule.equation.right
        if rule.tier != "exact":
            values = np.array([cells.numbers(term) for term in rule.equation.terms])
            rows = (draft.labels[sample.origin] == rule.group) & ~np.isnan(values).any(axis=0)
            y, *terms = values[:, rows]
            if len(y) > 2 * len(values) and np.ptp(y):
                design, stated = (
                    np.array([*terms, np.ones(len(y))]),
                    [*right.weights, right.constant],
                )
                found = intervals_of(stated, design, y, sample.prices[rows])
                keys = [*(term.key for term in right.terms), "constant"]
                explained = max(1 - np.var(y - stated @ design) / np.var(y), 0)
                intervals = dict(zip(keys, found, strict=True))
                rule = replace(rule, intervals=intervals, explained=round(float(explained), 4))
        members.append(replace(member, rule=rule))
    return replace(draft, members=tuple(members))
