"""What an analysis gives away of its table: all but the columns with the role "ignore"."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from cplcore.errors import InputError
from cplcore.review.analysis import Analysis, table_hash
from cplcore.review.ignoring import ignored_columns
from cplcore.rules.rule import Rule
from cplcore.tables import Reading, Recipe


def shared_columns(analysis: Analysis, table: pd.DataFrame) -> pd.DataFrame:
    """A table as it was read, without the ignored columns, however it spells their names."""
    return table.loc[:, ~analysis.renamed(table).columns.isin(ignored_columns(analysis.recipe))]


def shared_reading(analysis: Analysis, reading: Reading) -> Reading:
    """With notices that quote no cell of an ignored column. A line's text holds all its cells."""
    found, ignored = reading.findings, ignored_columns(analysis.recipe)
    if not ignored:
        return reading
    lines = [replace(each, lines=dict.fromkeys(each.lines, "…")) for each in found.set_aside]
    strays = [each for each in found.strays if each.column not in ignored]
    return replace(reading, findings=replace(found, set_aside=lines, strays=strays))


def why_not_embeddable(analysis: Analysis, rules: Sequence[Rule] | None = None) -> str | None:
    """Why `rules`, by default all, could not be reopened without the ignored columns."""
    recipe, rules = analysis.recipe, analysis.rules if rules is None else rules
    in_rules = [name for rule in rules for name in rule.columns]
    steps = analysis.steps_for(in_rules).adding(*recipe.joins, *recipe.features)
    joined = [name for join in steps.joins for name in (join.date, join.time)]
    mapped = [name for feature in steps.features for name in feature.sources]
    readers = {
        "a filter": steps.filtered_columns,
        "an added column": [*joined, *mapped],
        "an equation": in_rules,
    }
    made = {join.name for join in steps.joins} | {feature.name for feature in steps.features}
    for name in ignored_columns(recipe):
        for reader, names in readers.items():
            if name in names and name not in made:
                return (
                    f"The table cannot go in the analysis, because {reader} needs the ignored "
                    f"column {name!r}. Stop ignoring it, or save the analysis without its table."
                )
    return None


def embedded(analysis: Analysis, table: pd.DataFrame) -> tuple[Analysis, pd.DataFrame]:
    """The analysed `table` without its ignored columns, and the analysis that reopens on that."""
    if reason := why_not_embeddable(analysis):
        raise InputError(reason)
    source, gone = analysis.source, set(ignored_columns(analysis.recipe)) & set(table.columns)
    if not gone and source.whole_sha256 is None:
        return analysis, table
    if not source.positions:  # which can no longer be counted off, once columns are gone
        places = {name: at for at, name in enumerate(table.columns)}
        source = replace(source, positions=places, first_free_column=len(places))
    table = table.drop(columns=list(gone))
    analysis = replace(
        analysis,
        source=replace(
            source, sha256=table_hash(table), whole_sha256=source.whole_sha256 or source.sha256
        ),
        recipe=_without_costs(analysis.recipe, gone),
        repairs=tuple(each for each in analysis.repairs if each.column not in gone),
        runs=tuple(replace(run, recipe=_without_costs(run.recipe, gone)) for run in analysis.runs),
    )
    return analysis, table


def _without_costs(recipe: Recipe, columns: Collection[str]) -> Recipe:
    """A recipe does not suit a table that lacks a column with a cost."""
    return replace(recipe, costs={n: cost for n, cost in recipe.costs.items() if n not in columns})
