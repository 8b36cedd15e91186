"""The loop: propose formulas for each column, keep the best set, and go on with what is left."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from cplcore.linear.formulas.fitting import Fit, quantile
from cplcore.linear.formulas.forms import law_terms, product_of, refitted
from cplcore.linear.formulas.library import Offer
from cplcore.linear.formulas.neighbours import best_walks, group_cells, group_keys
from cplcore.linear.formulas.pursuit import FEWEST, Quest
from cplcore.linear.formulas.selection import Relation, descendants, independent, oriented
from cplcore.linear.formulas.settling import Candidate, is_exact, settled
from cplcore.linear.formulas.sheet import MOST_LEVELS, Sheet, Walk, cells_of
from cplcore.linear.formulas.terms import CONSTANT, Knot, Term
from cplcore.progress import Progress
from cplcore.rules.expressions import Column, Expression, Shifted

_ROUNDS = 4
# Whether terms are multiplied, bent, and given a number for each category, in each try.
_KINDS = ((True, True, True), (False, True, False), (True, True, False), (True, False, True))
_FEW_VALUES = 4  # a column with no more is at most a plain sum
_SHORT = 3  # terms; a longer formula may be a roundabout way to a shorter one
_LOOKED_UP = 0.6  # a column that a key fixes this often is no more than a table of its own
_MENDED = 3  # misfits among which a missing term is looked for
_PROMISING = 0.03  # of the left side's spread: a fit this close is tried again in other ways
_SETTLED = 0.05  # a column whose formula breaks on a larger share of the rows is searched further


@dataclass
class FormulaSearch:
    sheet: Sheet
    target: Column | None = None
    sums_only: bool = False
    pool: list[Relation] = field(default_factory=list)
    known: list[Candidate] = field(default_factory=list)
    """The best set so far."""
    laws: dict[Column, list[Expression]] = field(default_factory=dict)
    """Columns that are close to a product of powers, though not exactly, with the terms in which
    that is a plane, the left side first."""
    _walks: dict[Column, list[Walk]] = field(default_factory=dict)
    _keys: dict[Column, list[Column]] = field(default_factory=dict)
    _tried: set[object] = field(default_factory=set)

    @np.errstate(all="ignore")
    def run(self, progress: Progress) -> list[Candidate]:
        """Simple formulas for every column, then grown ones for those that are left unexplained.

        A column is explained without those that are known to be computed from it. So each round
        turns to what the last one could not see.
        """
        lefts = [self.target] if self.target else self.sheet.columns[::-1]
        self._walks = {} if self.sums_only else best_walks(self.sheet)
        for done, left in enumerate(lefts):
            progress(0.4 * done / len(lefts), "Looking for formulas")
            self._simple(left)
        self._select()
        for turn in range(_ROUNDS):
            before = self.known
            for done, left in enumerate(lefts):
                progress(1 - 0.6 / 2 ** (turn + done / len(lefts)), "Looking for formulas")
                if not self._is_explained(left) and (self._simple(left) or self._grown(left)):
                    self._select()
            if self.known is before:
                break
        return oriented(independent(self.pool))

    def _select(self) -> None:
        sharp = [
            relation
            for relation in self.pool
            if not (_is_doubtful(relation.found) or relation.is_backwards)
        ]
        self.known = oriented(independent(sharp), is_searching=True)

    def _is_explained(self, left: Column) -> bool:
        return any(each.left == left and _holds_widely(each) for each in self.known)

    def _quest(self, left: Column, walk: Walk | None = None, *, bare: bool = False) -> Quest:
        """If `bare`, without the columns that are a curve of another: terms are grown from that."""
        sheet = self.sheet
        barred, own = descendants(left, self.known), sheet.sources[left]
        if bare:
            barred |= {
                each.left for each in self.known if each.is_curve and not _shifted_columns(each)
            }
        columns = [c for c in sheet.columns if c not in barred and not own & sheet.sources[c]]
        if self.sums_only or sheet.cell(left).distinct <= 2:
            return Quest(sheet, left, columns)
        if left not in self._keys:
            self._keys[left] = group_keys(left, sheet)
        inputs = [*columns, *sheet.times, *group_cells(self._keys[left], columns, sheet)]
        if walk:
            # Its own copy on the next row would only give back what is known.
            copies = {each.left for each in self.known if left in _shifted_columns(each)}
            inputs += [
                walk(column)
                for column in sheet.series
                if column not in copies
                and not any(sheet.is_fixed_by(column, key, _LOOKED_UP) for key in walk.per)
            ]
        keys = [
            key
            for key, levels in sheet.levels.items()
            if key != left
            and key not in barred
            and len(levels) <= MOST_LEVELS
            and not sheet.is_fixed_by(left, key, _LOOKED_UP)
        ]
        return Quest(sheet, left, inputs, keys, walk)

    def _is_new(self, *attempt: object) -> bool:
        is_new = attempt not in self._tried
        self._tried.add(attempt)
        return is_new

    def _simple(self, left: Column) -> bool:
        """Sums, logarithms, changes and products. Whether any is new."""
        sheet, size = self.sheet, len(self.pool)
        quest = self._quest(left)
        if not self._is_new("simple", left, *quest.inputs):
            return False
        is_sum = self._offer(quest, quest.sum(), [quest.plain])
        if self.sums_only or sheet.cell(left).distinct <= _FEW_VALUES:
            return len(self.pool) > size
        walks: list[Walk | None] = [*self._walks[left]]
        for walk in walks or [None] * (not is_sum):
            quest = self._quest(left, walk)
            if self._offer(quest, quest.curved_sum(), [quest.curves]):
                break
        if (law := quest.power_law()) and (term := product_of(law)).factors:
            is_formula = self._offer(quest, refitted(left, [term], sheet, None), [])
            if not (is_sum or is_formula) and (terms := law_terms(left, law, term)):
                self.laws[left] = terms
        return len(self.pool) > size

    def _grown(self, left: Column) -> bool:
        """Formulas of any terms. Whether any is new."""
        if self.sums_only or self.sheet.cell(left).distinct <= _FEW_VALUES:
            return False
        walk = next(reversed(self._walks[left]), None)
        quest, size = self._quest(left, walk, bare=True), len(self.pool)
        if self._is_new("grown", left, *quest.inputs):
            any(self._tries(quest))
        return len(self.pool) > size

    def _tries(self, quest: Quest) -> Iterator[bool]:
        """For each try, whether it found a short formula.

        One term at a time can take a wrong turn and still come close. Then fewer kinds of term are
        tried; and if it came within rounding, each of the cells that it used is left out in turn.
        """
        used: dict[Expression, None] = {}

        def attempt(own: Quest, kinds: tuple[bool, ...]) -> tuple[Fit | None, bool]:
            growth = own.growth(*kinds)
            fit = own.grown(growth)
            is_found = fit is not None and self._offer(own, fit, growth.offers(fit))
            return fit, fit is not None and is_found and len(fit.numbers) <= _SHORT + 1

        size, reach = len(self.pool), _PROMISING * self.sheet.cell(quest.left).spread
        for kinds in _KINDS:
            fit, is_done = attempt(quest, kinds)
            yield is_done
            if all(kinds) and (fit is None or fit.scale > reach):
                return
            if fit and fit.scale < reach * _PROMISING**2:
                used |= {cell: None for term in fit.terms for cell in cells_of(term.expression)}
        if any(_holds_widely(new.found) for new in self.pool[size:]):
            return
        for cell in list(used)[:_SHORT]:
            fewer = replace(quest, inputs=[each for each in quest.inputs if each != cell])
            yield attempt(fewer, _KINDS[1])[1]

    def _offer(self, quest: Quest, fit: Fit | None, offers: Iterable[Offer]) -> bool:
        """Add the fit's formula to the pool, if it has one. Whether that explains the column."""
        sheet, left = self.sheet, quest.left
        if fit is None or not is_exact(left, fit):
            return False
        if self._is_known(left, fit):
            return True
        if not self._is_new(
            left, len(fit.terms), frozenset(t.bent(0) if t.knot else t for t in fit.terms)
        ):
            return False
        found = settled(left, fit, offers)
        while found and not self.sums_only and (mended := self._mended(quest, found)):
            found = mended
        if found is None or not found.is_believed:
            return False
        if all(old.found.formula != found.formula for old in self.pool):
            self.pool.append(Relation(found, sheet, is_pinned=self.target is not None))
        return _holds_widely(found)

    def _is_known(self, left: Column, fit: Fit) -> bool:
        """Whether the pool has a sound formula in these very columns, and no longer."""
        names = self.sheet.originals([left, *(term.expression for term in fit.terms)])
        return any(
            old.columns == names
            and not old.found.score.slack
            and _holds_widely(old.found)
            and not _is_doubtful(old.found)
            and len({*old.found.terms} - {CONSTANT}) <= len({*fit.terms} - {CONSTANT})
            and not any(term.key for term in old.found.terms)
            for old in self.pool
        )

    def _mended(self, quest: Quest, found: Candidate) -> Candidate | None:
        """With the term that its misfits have in common, if there is one."""
        broken = found.score.checked & ~found.score.held
        if np.count_nonzero(broken) < _MENDED or found.fitted > 1:
            return None
        quest = replace(quest, misfits=broken, may_be_bounded=found.is_bounded)
        if len(quest.rows) < FEWEST:
            return None
        start = list(dict.fromkeys([*found.terms, CONSTANT]))
        plain = quest.growth(False, False, False)
        tries = [(plain, start), (quest.growth(), start)]
        tries += [(plain, terms) for terms in _along_other_axes(start, found, quest)]
        for growth, terms in tries:
            fit = quest.grown(growth, terms)
            if fit is None or {*fit.terms} <= {*start} or not is_exact(quest.left, fit):
                continue
            mended = settled(quest.left, fit, growth.offers(fit))
            if mended and mended.is_believed and mended.score.mends(found.score):
                return mended
        return None


def _along_other_axes(terms: list[Term], found: Candidate, quest: Quest) -> Iterator[list[Term]]:
    """With one knot moved to another of the formula's cells, past as many rows as before."""
    for k, term in enumerate(terms):
        for cell in found.inputs:
            if (knot := term.knot) and cell != knot.axis and len(quest.rows):
                below = np.mean(quest.rows(knot.axis) < knot.at)
                at = quantile(np.nan_to_num(quest.rows(cell)), float(below))
                yield [*terms[:k], replace(term, knot=Knot(knot.shape, cell, at)), *terms[k + 1 :]]


def _is_doubtful(found: Candidate) -> bool:
    """Whether rounding may hide a better formula, whose search this one must not bar.

    A count seems to follow from the amount that it is in, and a geometric mean is like a mean.
    """
    has_roots = any(power % 1 for term in found.terms for _, power in term.factors)
    return found.score.bluntness > 0 or (has_roots and not found.score.is_perfect)


def _holds_widely(found: Candidate) -> bool:
    return bool(found.score.held.sum() >= (1 - _SETTLED) * found.score.checked.sum())


def _shifted_columns(found: Candidate) -> list[object]:
    return [cell.value for cell in cells_of(found.formula.right) if isinstance(cell, Shifted)]
