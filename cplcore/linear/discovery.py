"""Step 3 on a whole table: its formulas, its power laws, and then the groups among the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cplcore.arrays import Mask
from cplcore.linear import grouping
from cplcore.linear.columns import Columns, describe_terms
from cplcore.linear.drafts import Draft, Member, labelled, member_of, members_of
from cplcore.linear.estimator import main_view
from cplcore.linear.finding import Findings, Search
from cplcore.linear.formulas.loop import FormulaSearch
from cplcore.linear.formulas.settling import Candidate
from cplcore.linear.formulas.sheet import Sheet
from cplcore.linear.leftovers import with_rare_groups
from cplcore.linear.lines import Fitter
from cplcore.linear.search.apart import Computed
from cplcore.linear.search.plane import Plane
from cplcore.linear.search.views import EFFORTS, Effort
from cplcore.linear.sides import solved_for_reading
from cplcore.progress import Progress
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column, Expression

_WIDEST = 300  # columns: the search for formulas grows with their square
_OTHER_GROUPS = 0.03  # of the rows; fewer are exceptions
_DECADES = 40  # of a column's unit: past that, the squares of its products overflow
_MOST_LAWS = 3
_LAW_HOLDS = 0.8  # the share of the rows that a power law must hold
# Among a formula's misfits, a group needs this many rows, and its share of the table's up to the
# second number. It is at least this many times as thin as the misfits are far off.
_FEWEST, _ENOUGH, _THINNER = 12, 41, 10.0

Solved = tuple[grouping.Split, list[list[Plane]]]


@dataclass(frozen=True)
class Discovery:
    table: pd.DataFrame
    fitter: Fitter
    tau1: float | None
    effort: Effort
    sums_only: bool
    rng: np.random.Generator

    def run(self, progress: Progress) -> list[Draft]:
        """The views, strongest first."""
        columns, cells = self.fitter.columns, Evaluator(self.table)
        formulas, laws = self._formulas(progress.part(0, 0.3))
        drafts, stated = [], []
        for formula in formulas:
            progress(0.3, "Checking the formulas on every row")
            if member := member_of(formula, self.fitter, cells, self.tau1):
                others = self._among_misfits(member, formulas, cells, progress.part(0.3, 0.3))
                draft = labelled([member, *others], cells)
                if draft and not _leaves_groups(formula, draft):
                    drafts.append(draft)
                    stated.append(formula)
        explained = [formula.left for formula in stated]
        computed, columns = _computed(stated, columns)
        found_laws = list(self._laws(laws, explained, cells, progress.part(0.3, 0.35)))
        drafts += found_laws
        lefts = [columns.names.get_loc(law.members[0].rule.left) for law in found_laws]
        if columns.target is None or not drafts:
            computed = replace(computed, aside=[*computed.aside, *lefts])
            search = Search(replace(self.fitter, columns=columns), self.tau1, self.rng, computed)
            drafts += self._groups(search, cells, progress.part(0.35, 1))
        return sorted(filter(None, drafts), key=lambda draft: -draft.strength)

    @property
    def _counted(self) -> Mask:
        return self.fitter.prices > 0

    def _formulas(
        self, progress: Progress
    ) -> tuple[list[Candidate], dict[Column, list[Expression]]]:
        columns = self.fitter.columns
        if (
            not 0 < len(columns.names) <= _WIDEST
            or np.abs(np.log10(columns.spread)).max() > _DECADES
        ):
            return [], {}
        target = None if columns.target is None else Column(columns.names[columns.target])
        # Its own stream, so that the search for groups draws the same rows whatever it does.
        [rng] = self.rng.spawn(1)
        search = FormulaSearch(
            Sheet(self.table, columns, self._counted, rng), target, self.sums_only
        )
        return search.run(progress), search.laws

    def _groups(self, search: Search, cells: Evaluator, progress: Progress) -> list[Draft]:
        fitter = search.fitter
        if len(fitter.columns.names) - len({*search.computed.aside}) < 2:
            return []
        effort = self.effort.for_rows(len(self.table))
        found = search.among(self._counted, effort, progress.part(0, 0.75))
        views = _splits(found, search, progress.part(0.75, 0.9))
        splits = [split for split, _ in views]
        if (main := main_view([len(split.groups) for split in splits])) is not None:
            rest = progress.part(0.9, 1)
            splits[main] = with_rare_groups(*views[main], found, search, self.effort, rest)
        drafts = (labelled(members_of(split, fitter, cells, self.tau1), cells) for split in splits)
        return list(filter(None, drafts))

    def _laws(
        self,
        laws: dict[Column, list[Expression]],
        explained: Sequence[Column],
        cells: Evaluator,
        progress: Progress,
    ) -> Iterator[Draft]:
        """The plane in each law's terms, if it holds most rows."""
        table, taken, tried = self.fitter.columns, {column.name for column in explained}, 0
        # Where the user has added feature maps, the equation in those is what is wanted.
        taken |= set(table.names[table.kin.any(axis=1)])
        for left, terms in laws.items():
            if tried == _MOST_LAWS or not taken.isdisjoint(n for t in terms for n in t.columns):
                continue
            tried += 1
            columns = describe_terms(terms, cells, self._counted, table)
            columns = replace(columns, target=columns.terms.index(terms[0]))
            search = Search(replace(self.fitter, columns=columns), self.tau1, self.rng)
            found = search.among(self._counted, EFFORTS["quick"], progress)
            known = np.count_nonzero(~np.isnan(columns.values).any(axis=0))
            for split, _ in _splits(found, search, progress)[:1]:
                # Further groups would be the noise changing with the value.
                is_straight = [equation.curved for equation in split.equations] == [False]
                if is_straight and np.count_nonzero(split.labels >= 0) >= _LAW_HOLDS * known:
                    taken.add(left.name)
                    if draft := labelled(members_of(split, search.fitter, cells, self.tau1), cells):
                        yield draft

    def _among_misfits(
        self, first: Member, formulas: Sequence[Candidate], cells: Evaluator, progress: Progress
    ) -> list[Member]:
        """Step 6: the other rules for a formula's column, on the rows that break it."""
        distance = np.abs(first.rule.residuals(cells))
        broken = ~np.isnan(distance) & self._counted
        broken[first.equation.rows] = False
        fewest = np.clip(self.effort.rarest * len(self.table), _FEWEST, _ENOUGH)
        if (count := np.count_nonzero(broken)) < fewest:
            return []
        table, own = self.fitter.columns, first.rule.equation
        computed = {formula.left for formula in formulas}
        terms = [*own.terms, *(term for term in table.terms if term not in computed)]
        columns = describe_terms(terms, cells, self._counted, table)
        columns = replace(columns, target=columns.terms.index(own.left))
        only = replace(columns, values=np.where(broken, columns.values, np.nan))
        search = Search(Fitter(only, self.fitter.prices * broken), self.tau1, self.rng)
        quick = EFFORTS["quick"]
        effort = replace(quick, rarest=max(quick.rarest, fewest / count))
        for split, _ in _splits(search.among(broken, effort, progress), search, progress)[:1]:
            return [
                replace(
                    each,
                    rule=replace(each.rule, group=each.rule.group + 1),
                    fitter=Fitter(columns, self.fitter.prices),
                )
                for each in members_of(split, search.fitter, cells, self.tau1)
                if len(each.equation.rows) >= fewest
                and _THINNER * each.equation.line.phi * columns.spread[columns.target]
                < np.median(distance[broken])
                and not each.rule.curved
            ]
        return []


def _leaves_groups(formula: Candidate, draft: Draft) -> bool:
    """Whether its categories only stand for some of the groups, which are better told as groups."""
    is_sum = all(term.is_constant or isinstance(term.expression, Column) for term in formula.terms)
    has_table = any(term.key for term in formula.terms)
    others = np.mean(draft.labels[draft.labels >= 0] > 0)
    return bool(is_sum and has_table and others > _OTHER_GROUPS)


def _splits(found: Findings, search: Search, progress: Progress) -> list[Solved]:
    """Each view fitted to every row, with its planes, the strongest first."""
    sample, fitter = found.sample, search.fitter
    solved = [solved_for_reading(view, sample, fitter) for view in found.views]
    gathered, splits = grouping.gathered(solved, sample), []
    for done, view in enumerate(gathered):
        progress(done / len(gathered), "Fitting the equations to every row")
        if split := grouping.split(view, fitter, search.tau1):
            splits.append((split, view))
    return sorted(splits, key=lambda pair: -sum(each.strength for each in pair[0].equations))


def _computed(formulas: Sequence[Candidate], columns: Columns) -> tuple[Computed, Columns]:
    """What the search for groups sets aside, and the columns with what each is computed from.

    An amount, such as a quantity times a price, stays: other rules may be plain only in that.
    """
    place = {term: j for j, term in enumerate(columns.terms)}
    aside: list[int] = []
    sums, sources = [], list(columns.sources)
    for formula in formulas:
        own = [place[cell] for cell in (formula.left, *formula.inputs) if cell in place]
        is_sum = all(isinstance(term, Column) for term in formula.formula.terms)
        if is_sum:
            sums.append(np.array(own))
        if is_sum or not formula.is_amount:
            first = next((j for j in own if j not in aside), own[0])
            # With a column go its feature maps.
            aside += [j for j in columns.every if columns.sources[j] == columns.sources[first]]
        if not is_sum and not formula.is_amount:  # the parts of a ratio would only restate it
            for j in own:
                sources[j] |= {formula.formula}
    for _ in formulas:  # however indirectly
        for formula in formulas:
            read = columns.names.get_indexer(formula.formula.columns)
            sources[read[0]] = sources[read[0]].union(*(sources[j] for j in read if j >= 0))
    return Computed(aside, sums), replace(columns, sources=tuple(sources))
