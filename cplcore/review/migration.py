"""Files of format 1, which have neither the kinds of the columns nor an `order` of their keys."""

from dataclasses import replace

from cplcore.review.analysis import Analysis, Run
from cplcore.review.key_order import arranged
from cplcore.review.rules import Rule
from cplcore.tables import Recipe


def reordered(analysis: Analysis) -> Analysis:
    """For a file whose keys a tool has moved: in the order that a search would have given them.

    That is the table's, if the analysis knows its columns, after the column that was solved for.
    """
    columns = [*analysis.source.kinds, *(feature.name for feature in analysis.made.features)]
    found = [rule for run in analysis.runs for rule in run.rules]

    def rule_of(rule: Rule) -> Rule:
        gate = rule.admission
        # A run's rules are as they were found, whatever has been solved for since.
        lefts = [*(each.left for each in found if each.admission == gate), rule.left]
        lead = [name for name in (*lefts, *sorted(gate.coef)) if gate.coef.get(name) == 1][:1]
        return replace(
            rule,
            coef=arranged(rule.coef, [*lead, *columns]),
            admission=replace(gate, coef=arranged(gate.coef, [*lead, *columns])),
        )

    def recipe_of(recipe: Recipe) -> Recipe:
        return replace(recipe, roles=arranged(recipe.roles, columns))

    def run_of(run: Run) -> Run:
        return replace(run, recipe=recipe_of(run.recipe), rules=tuple(map(rule_of, run.rules)))

    return replace(
        analysis,
        recipe=recipe_of(analysis.recipe),
        rules=tuple(map(rule_of, analysis.rules)),
        runs=tuple(map(run_of, analysis.runs)),
    )
