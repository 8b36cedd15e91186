"""Results in words, the same in the app and on the command line."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cplcore.arrays import Mask
from cplcore.linear.dependency import Dependency, View
from cplcore.review.analysis import Run
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import ByCategory, Call, Column
from cplcore.rules.labelling import label
from cplcore.rules.naming import by_tier, tier_of
from cplcore.rules.rule import Rule
from cplcore.rules.text import interval
from cplcore.tables import power_law

# Least strength (log10 of the odds against chance) for each word: a thousand, a million and a
# trillion to one. The odds rest on a model of the noise, so the words keep a wide margin.
EVIDENCE = {"weak": -np.inf, "moderate": 3.0, "strong": 6.0, "overwhelming": 12.0}

TIER_TITLES = {"exact": "Formulas", "close": "Close relations", "loose": "Loose relations"}
TIER_MEANINGS = {
    "exact": "Only rounding is left. A row that breaks one is an error or an exception.",
    "close": "A row that breaks one is unusual.",
    "loose": "Well beyond chance, but no row is flagged by them.",
}

NO_EQUATION = "No equation holds for more rows than chance would explain."
CURVED = "These rows lie on a curve, which this equation only approximates."
PAST_TAU2 = "Off by more than the error allowed (τ2)."


_METHODS = {"extract": "Search", "kplans": "K-plans", "cluster": "Kernel clustering"}
_SETTINGS = {
    "tau1": "noise (τ1)",
    "tau2": "error allowed (τ2)",
    "lam": "price of a term (λ)",
    "n_clusters": "K",
    "n_init": "restarts",
    "random_state": "seed",
}


class Outsiders(NamedTuple):
    """The rows that a view leaves in no group."""

    misfits: Mask
    unchecked: Mask
    """Rows that no rule covers, or that lack a value for one that does."""


class Coverage(NamedTuple):
    """How many groups a view has, and how many of the rows they take."""

    groups: int
    rows: int
    grouped: int
    unchecked: int = 0
    shared: int = 0

    @classmethod
    def of(cls, view: View, table: pd.DataFrame) -> "Coverage":
        masks = (view.labels >= 0, outsiders(view, table).unchecked, view.shared)
        return cls(view.groups, len(view.labels), *(int(mask.sum()) for mask in masks))

    @property
    def summary(self) -> str:
        part = f"{self.grouped:,} of {counted(self.rows, 'row')}"
        part = part if self.grouped < self.rows else "every row"
        return f"{self.groups} groups, {part}" if self.groups > 1 else part

    @property
    def remarks(self) -> list[str]:
        """Sentences on the rows that are in no group, or that could be in another."""
        counts = {
            "Rows that obey none of these": self.rows - self.grouped - self.unchecked,
            "Rows that cannot be checked, for a gap or a condition": self.unchecked,
            "Rows that also fit another group": self.shared,
        }
        return [f"{words}: {count:,}." for words, count in counts.items() if count]


def outsiders(view: View, table: pd.DataFrame) -> Outsiders:
    left_out = view.labels < 0
    misfits, rules = left_out.copy(), [each.rule for each in view.dependencies]
    misfits[left_out] = label(rules, Evaluator(table).take(np.flatnonzero(left_out))).checked
    return Outsiders(misfits, left_out & ~misfits)


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "2,625 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def share(count: int, total: int) -> str:
    """A percentage that says 0% only for none and 100% only for all."""
    percent = round(100 * count / total)
    if percent == 0 and count:
        return "under 1%"
    return "over 99%" if percent == 100 and count < total else f"{percent}%"


def headline(rules: Iterable[Rule], suspects: int | None = None) -> str:
    """As in "6 formulas, 2 relations, 14 suspect cells"."""
    tiers = [tier_of(own) for own in by_tier(rules).values()]
    counts = {"formula": tiers.count("exact"), "relation": len(tiers) - tiers.count("exact")}
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    if suspects is not None and counts["formula"]:
        parts.append(counted(suspects, "suspect cell") if suspects else "no suspect cell")
    return ", ".join(parts) or "No equation"


def finding_remarks(rules: Sequence[Rule]) -> list[str]:
    """What a noisy finding explains, and what else to know of it. They hold users' text."""
    first = rules[0]
    part = f"{first.explained or 0:.0%}".replace("100%", "over 99%")
    explains = [f"It explains {part} of the variation in {first.left}."] * bool(first.explained)
    return [*explains, *dict.fromkeys(remark for rule in rules for remark in rule.remarks)]


def intervals(rule: Rule) -> str:
    """Its numbers' 95% intervals, each to two digits of its width. It holds users' text."""
    text = "; ".join(f"{name} {interval(*ends)}" for name, ends in rule.intervals.items())
    for node in rule.equation.right.nodes():
        if isinstance(node, ByCategory):  # the equation lists its numbers already
            text = text.replace(str(node), f"by({node.subject})")
    return text and f"95% intervals: {text}"


def evidence_level(dependency: Dependency) -> int:
    """Its strength, from 1 to 4; 0 for the methods that do not weigh it against chance."""
    if not dependency.strength:
        return 0
    return sum(dependency.strength >= least for least in EVIDENCE.values())


def evidence(dependency: Dependency) -> str:
    """`evidence_level` in words."""
    level = evidence_level(dependency)
    return f"{list(EVIDENCE)[level - 1]} evidence" if level else ""


def view_remarks(view: View, table: pd.DataFrame) -> list[str]:
    return Coverage.of(view, table).remarks


def constant_name(rule: Sequence[Dependency]) -> str:
    """The letter that stands for a parallel rule's constants, unlike any of its columns."""
    name = "c"
    while name in rule[0].columns:
        name += "′"
    return name


def rule_text(rule: Sequence[Dependency]) -> str:
    """One equation, or parallel ones with a letter for the constant."""
    return rule[0].written(constant_name(rule) if len(rule) > 1 else None)


def as_power_law(rule: Rule, table: pd.DataFrame) -> str | None:
    """The equation without its logarithms, if all its terms, or added columns, are logarithms."""
    own = {
        str(term): {"kind": "log", "sources": term.columns}
        for term in (rule.equation.left, *rule.equation.right.terms)
        if term.columns and term == Call("log", (Column(term.columns[0]),))
    }
    law = power_law(pd.Series(rule.coef), rule.threshold, {**table.attrs.get("derived", {}), **own})
    return f"{law} where {rule.where}" if law and rule.where else law


def run_summary(run: Run) -> str:
    """As in "Search: 13 equations"."""
    if run.method == "cluster":
        return f"{_METHODS[run.method]}: {counted(int(run.labels.max()) + 1, 'group')}"
    return f"{_METHODS[run.method]}: {counted(len(run.rules), 'equation')}"


def run_settings(run: Run) -> str:
    """The settings that were not left automatic, and the preparation. It holds users' text."""
    recipe = run.recipe
    chosen = {name: value for name, value in run.settings.items() if value not in ("auto", None)}
    parts = [
        *(f"{_SETTINGS.get(name, name)} {value}" for name, value in chosen.items()),
        counted(len(recipe.columns), "column"),
        recipe.target and f"explaining {recipe.target}",
        recipe.power_laws and "power laws",
        *(f"only {each}" for each in recipe.filters),
    ]
    return ", ".join(part for part in parts if isinstance(part, str))
