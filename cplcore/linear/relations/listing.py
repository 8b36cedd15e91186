"""Which regressions a result lists: a handful, each on a column that nothing before it explains.

Together with the earlier findings they describe the table once, so no column is explained by one
that is itself explained from it.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cplcore.linear.lines import Fitter
from cplcore.linear.relations.coefficients import Solution, solve_model
from cplcore.linear.relations.models import Budget, candidate_models
from cplcore.linear.relations.relation import Relation, relation_of
from cplcore.linear.relations.rivals import Earlier
from cplcore.linear.relations.screening import Screen
from cplcore.linear.relations.variables import Sample, Variable
from cplcore.progress import Progress
from cplcore.rules.evaluator import Evaluator

_HANDFUL, _MOST_SEARCHES, _MOST_LEFTS = 5, 8, 24
# Whoever names a column wants all that bears on it. Unasked, only the main things are told.
_ASKED, _UNASKED = Budget(8, 0.008, 0.015, 24), Budget(5, 0.025, 0.08, 10)
_FEWEST_VALUES, _MOST_ALIKE = 5, 0.7  # with fewer, or more rows at one value, a median says little
_EVIDENCE = 3.0  # nats beyond its wording, and beyond naming its left side
_WORTH_KNOWING = 0.04  # the share of the median's error, and of the variance, that it must save
_BOUND_GAIN = 0.9  # the share of the error that a floor or a cap may leave
_AS_GOOD = 0.75  # of the best column's promise


@dataclass
class RelationSearch:
    sample: Sample
    fitter: Fitter
    cells: Evaluator
    tau1: float | None
    progress: Progress
    _solutions: dict[Variable, Solution | None] = field(default_factory=dict)
    _searches: int = 0

    @np.errstate(all="ignore")
    def run(self, earlier: Sequence[Earlier]) -> tuple[list[Earlier], list[Relation]]:
        """Those of the earlier findings that stand, and the relations, strongest first."""
        kept = [each for each in earlier if not each.is_spurious(self.sample)]
        if len(self.sample.variables) < 2:
            return kept, []
        winners = []
        for each in kept.copy():
            if winner := self._beats(each, [other for other in kept if other is not each]):
                kept.remove(each)
                winners.append(winner)
        is_asked = self.fitter.columns.target is not None
        found = self._asked(kept) if is_asked else self._unasked(kept, winners)
        return kept, sorted(found, key=lambda each: -sum(rule.strength for rule in each.rules))

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.sample)

    @cached_property
    def _lefts(self) -> dict[str, Variable]:
        """The columns that may be explained, in the table's order."""
        columns = self.fitter.columns
        measures = [each for each in self.sample.variables if each.values is not None]
        if columns.target is not None:
            return {v.name: v for v in measures if v.name == columns.names[columns.target]}
        return {each.name: each for each in measures if _is_outcome(each)}

    def _beats(self, finding: Earlier, others: Sequence[Earlier]) -> Variable | None:
        """The column whose regression is better than the finding: its left side, or its last."""
        if not finding.is_open or self.tau1 is not None:
            return None
        own = [name for name in self._lefts if name in finding.columns]
        names, better = dict.fromkeys([finding.left, *own[-1:]]), []
        for left in (self._lefts[name] for name in names if name in own):
            links = [link for each in others if each.left != left.name for link in each.links]
            solution = self._solution(left, self._barred(left, links))
            if solution and finding.gives_way_to(solution):
                better.append(solution)
        return max(better, key=lambda each: each.saved).model.left if better else None

    def _asked(self, kept: Sequence[Earlier]) -> list[Relation]:
        """Hidden groups give no value until a row's group is known, so one may join those."""
        if not self._lefts or any(each.is_whole for each in kept):
            return []
        [left] = self._lefts.values()
        solution, major = self._solution(left, set()), [e for e in kept if not e.is_minor]
        if solution is None or any(each.estimates_as_well_as(solution) for each in major):
            return []
        return list(filter(None, [self._relation(solution, is_aside=bool(major))]))

    def _unasked(self, kept: Sequence[Earlier], winners: list[Variable]) -> list[Relation]:
        """First for the `winners` over earlier findings."""
        links = [link for each in kept if each.is_general for link in each.links]
        told = {
            name for each in kept if each.is_whole and not each.is_exact for name in each.columns
        }
        likeliest = self._screen.likeliest(list(self._lefts.values()), _MOST_LEFTS)
        waiting, most = list(dict.fromkeys([*likeliest, *winners])), self._searches + _MOST_SEARCHES
        found: list[Relation] = []
        while True:
            explained = {source for left, _ in links for source in self._sources(left)}
            waiting = [left for left in waiting if not left.sources <= explained]
            left = next((each for each in winners if each in waiting), None)
            if left is None and len(found) < _HANDFUL and self._searches < most:
                left = self._next(waiting, links)
            if left is None:
                return found
            waiting.remove(left)
            solution = self._solution(left, self._barred(left, links))
            if solution is None or any(each.accounts_for(solution) for each in kept):
                continue
            if not (relation := self._relation(solution, is_aside=False)):
                continue
            # Columns that all measure one thing give a close plane each, telling one story again.
            columns, is_close = solution.model.columns, not relation.rules[0].loose
            if not (solution.model.is_plain and is_close and columns <= told):
                found.append(relation)
                links.append((left.name, columns))
                told |= columns if is_close else set()

    def _next(self, waiting: list[Variable], links: list[tuple[str, set[str]]]) -> Variable | None:
        """The most promising; or its best predictor, if that is about as promising and more like a
        result: it is no label and explains nothing yet, while the first does or stands earlier."""
        promises = {v: self._screen.promise(v, self._barred(v, links)) for v in waiting}
        waiting[:] = [left for left in waiting if promises[left].gain > 0]
        if not waiting:
            return None
        best = max(waiting, key=lambda left: promises[left].gain)
        other = promises[best].helpers[0]
        causes = {name for _, inputs in links for name in inputs}
        if other not in waiting or other.name in causes or other.codes is not None:
            return best
        is_result = best.name in causes or waiting.index(other) > waiting.index(best)
        return (
            other if is_result and promises[other].gain > _AS_GOOD * promises[best].gain else best
        )

    def _barred(self, left: Variable, links: Sequence[tuple[str, set[str]]]) -> set[Variable]:
        """The variables that are explained from it, however indirectly."""
        reached, count = {*left.sources}, 0
        while len(reached) > count:
            count = len(reached)
            for name, inputs in links:
                if any(reached & self._sources(each) for each in inputs):
                    reached |= self._sources(name)
        return {each for each in self.sample.variables if each.sources & reached}

    def _sources(self, name: str) -> frozenset[Hashable]:
        columns = self.fitter.columns
        is_numeric = name in columns.names
        return columns.sources[columns.names.get_loc(name)] if is_numeric else frozenset([name])

    def _solution(self, left: Variable, barred: set[Variable]) -> Solution | None:
        """The best regression, if it is more than chance and worth knowing."""
        if left in self._solutions:
            known = self._solutions[left]
            if known is None or barred.isdisjoint(known.model.variables):
                return known
        self.progress(min(self._searches / _MOST_SEARCHES, 1), "Looking for looser relations")
        self._searches += 1
        is_asked = self.fitter.columns.target is not None
        helpers, best = self._screen.promise(left, barred).helpers, None
        least = 0 if is_asked else _EVIDENCE + math.log(len(self._lefts) or 1)
        for model in candidate_models(left, helpers, self.sample, _ASKED if is_asked else _UNASKED):
            if model.fit.terms and model.gain > least:
                new = solve_model(model, self.sample)
                if new and (not best or new.error < _BOUND_GAIN * best.error):
                    best = new
        if best and not is_asked and min(best.saved, best.explained) < _WORTH_KNOWING:
            best = None
        self._solutions[left] = best
        return best

    def _relation(self, solution: Solution, is_aside: bool) -> Relation | None:
        found = relation_of(solution, self.fitter, self.cells, is_aside)
        is_noise = self.tau1 is None or all(each.phi <= self.tau1 for each in found.dependencies)
        return found if is_noise else None


def _is_outcome(variable: Variable) -> bool:
    assert variable.values is not None
    known = variable.values[~np.isnan(variable.values)]
    alike = np.mean(known == np.median(known))
    is_varied = len(variable.distinct) >= _FEWEST_VALUES and alike <= _MOST_ALIKE
    return bool(is_varied and not variable.is_setting)
