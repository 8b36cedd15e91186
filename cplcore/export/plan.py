"""The check as a list of columns to work out, each from the table's own and those before it.

It says what `label` and `Checked` do, in terms that every printer can write: so a query and a sheet
flag the rows that the screen does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cplcore.review.checking import Checker, binding
from cplcore.review.findings import Finding
from cplcore.review.tally import mark_name
from cplcore.rules.expressions import (
    BLANK,
    Column,
    Comparison,
    Condition,
    Expression,
    If,
    Number,
    all_of,
    any_of,
    call,
    weighted,
)
from cplcore.rules.labelling import condition_of
from cplcore.rules.rule import Rule

NO_FIT = -1e30
"""Below every score. A gap would not do: engines differ on the greatest of some gaps."""


class Likeliest(NamedTuple):
    """The group with the highest score, or -1 if all have `NO_FIT`. A tie goes to the earlier."""

    scores: dict[int, str]
    """The steps that hold them, which are neighbours."""

    @property
    def columns(self) -> list[str]:
        return list(self.scores.values())


class Step(NamedTuple):
    name: str
    title: str
    """For people. It starts with a word of ours, and may hold users' text."""
    value: Expression | Likeliest
    is_truth: bool = False
    """Whether its 1 and 0 stand for yes and no."""


@dataclass(frozen=True)
class Plan:
    checker: Checker
    within: Condition | None = None
    """A further filter."""

    @property
    def prefix(self) -> str:
        """Of the steps' names, and of no column of the table."""
        prefix, names = "cpl_", [name.lower() for name in self.checker.analysis.source.kinds]
        while any(name.startswith(prefix) for name in names):
            prefix = prefix.replace("_", "l_")
        return prefix

    @property
    def terms(self) -> dict[str, Expression]:
        """What the preparation makes of the table's own columns."""
        analysis = self.checker.analysis
        numeric = (name for name, kind in analysis.source.kinds.items() if kind == "number")
        return analysis.steps_for(self.checker.columns).terms(numeric)

    @property
    def scope(self) -> Condition | None:
        terms = self.terms
        filters = (each.substituted(terms) for each in self.checker.analysis.recipe.conditions)
        return all_of([*filters, self.within])

    @property
    def results(self) -> dict[str, str]:
        """The steps that the user is after, by what they are called."""
        views = [finding.view for finding in self.checker.findings]
        own = {
            mark_name(what, view): self.name(what, view)
            for view in views
            for what in ("group", "misfit")
            if len(views) > 1
        }
        overall = self.name("misfit", "any" if own else views[0])
        return {"group": self.name("group", views[0]), "misfit": overall, **own}

    def name(self, *parts: object) -> str:
        return self.prefix + "_".join(map(str, parts))

    def steps(self) -> Iterator[Step]:
        findings, terms, scope = self.checker.findings, self.terms, self.scope
        for finding in findings:
            yield from self._steps_of(finding, terms, scope)
        if len(findings) > 1:
            each = [self.name("misfit", finding.view) for finding in binding(findings)]
            overall = _if(_any_is(each, "1"), Number(1), _if(_any_is(each, "0"), Number(0)))
            yield Step(self.name("misfit", "any"), "Misfit", overall, True)

    def title(self, rule: Rule) -> str:
        finding = f" of finding {rule.view}" * (len(self.checker.findings) > 1)
        return f"Group {rule.group}{finding}{f' ({rule.name})' * bool(rule.name)}"

    def _steps_of(
        self, finding: Finding, terms: dict[str, Expression], scope: Condition | None
    ) -> Iterator[Step]:
        blind = []
        for group in finding.groups.values():
            where = condition_of(group)
            applies = all_of([scope, where and where.substituted(terms)])
            for rule in group:
                off, title = self.name("off", rule.id), f"{self.title(rule)}: {rule.left}"
                yield Step(off, f"{title} is off by", rule.equation.difference.substituted(terms))
                excess = call("abs", Column(off)) - rule.allowed.substituted(terms)
                judged = all_of([applies, Comparison.of(off, "!=", [""])])
                holds = _if(judged, If(Comparison(excess, "<=", ("0",))))
                yield Step(self.name("holds", rule.id), f"{title} holds", holds, True)
            gaps = (Comparison.of(name, "=", [""]) for name in self._holds(group))
            blind.append(all_of([applies, *gaps]))
        view, several = finding.view, len(self.checker.findings) > 1
        scores = {number: self.name("score", view, number) for number in finding.groups}
        for number, group in finding.groups.items():
            yield Step(scores[number], f"{self.title(group[0])}: score", self._score(group))
        own, about = self.name("group", view), f" in finding {view}" * several
        yield Step(own, f"Group{about}", Likeliest(scores))
        broken = _if(_any_is(self._holds(finding.live), "0"), Number(1))
        misfit = If(Comparison.of(own, ">=", [0]), Number(0), _if(any_of(blind), BLANK, broken))
        if rare := [rule.group for rule in finding.live if rule.is_exception]:
            misfit = If(Comparison.of(own, "=", rare), Number(1), misfit)
        yield Step(self.name("misfit", view), f"Misfit{about}", misfit, True)

    def _score(self, group: Sequence[Rule]) -> Expression:
        """A row must obey every equation that can judge it, and one must be able to."""
        holds = self._holds(group)
        odds = [rule.likelihood.log_odds(Column(self.name("off", rule.id))) for rule in group]
        passes = _any_is(holds, "1")
        if len(group) > 1:
            passes = all_of([passes, *(Comparison.of(name, "!=", [0]) for name in holds)])
            pairs = zip(holds, odds, strict=True)
            odds = [If(Comparison.of(name, "=", [1]), each) for name, each in pairs]
        return _if(passes, weighted((1.0, each) for each in odds) + group[0].bonus, Number(NO_FIT))

    def _holds(self, rules: Sequence[Rule]) -> list[str]:
        return [self.name("holds", rule.id) for rule in rules]


def _any_is(names: Sequence[str], value: str) -> Condition | None:
    return any_of(Comparison.of(name, "=", [value]) for name in names)


def _if(condition: Condition | None, then: Expression, otherwise: Expression = BLANK) -> Expression:
    return then if condition is None else If(condition, then, otherwise)
