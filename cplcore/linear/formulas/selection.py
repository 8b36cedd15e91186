"""Which formulas to state: the shortest set from which all follow, each for its computed column."""

import heapq
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cplcore.arrays import Floats
from cplcore.linear.formulas.forms import other_forms, unlikeness
from cplcore.linear.formulas.settling import Candidate
from cplcore.linear.formulas.sheet import Place, Sheet, cells_of
from cplcore.rules.expressions import Column, Shifted

_PROBES, _MOST = 12, 0.7  # rows on which gradients are compared, and the share that must agree
# A unit gradient follows from others if it is this near to their span, in which directions this
# faint do not count: they are what rounding leaves of a dependence.
_NEAR, _FAINT = 0.01, 1e-4
_FIXED = 0.98  # a cell with one value on this share of a formula's rows may have any slope
# Nats against a left side: for each that its rounding is unlike the residuals, for being computed
# twice, from itself or by a feature map, and for standing before another of the formula's columns.
_UNLIKE, _TAKEN, _NOT_LAST = 5.0, 8.0, 3.0


@dataclass(frozen=True, eq=False)
class Relation:
    """What some columns obey, whichever of them is on the left."""

    found: Candidate
    sheet: Sheet
    is_pinned: bool = False
    """Its left side is the one that was asked for."""

    @cached_property
    def forms(self) -> list[Candidate]:
        return [self.found, *(() if self.is_pinned else other_forms(self.found, self.sheet))]

    @cached_property
    def length(self) -> float:
        """Of its shortest form. One that needs no wider tolerance is near enough to that."""
        forms = self.forms if self.found.score.slack else [self.found]
        return min(form.score.length for form in forms) + _TAKEN * self.is_backwards

    @cached_property
    def is_backwards(self) -> bool:
        """Whether it bends, and so cannot be solved for the last of its columns."""
        found, place = self.found, self.sheet.place
        last = max(
            (cell for cell in found.inputs if isinstance(cell, Column)),
            key=place,
            default=found.left,
        )
        if place(last) <= place(found.left) or not any(term.knot for term in found.terms):
            return False
        return all(form.left != last for form in self.forms)

    @cached_property
    def columns(self) -> frozenset[Hashable]:
        return self.sheet.originals(self.found.formula.terms)

    @cached_property
    def unlike(self) -> dict[Column, float]:
        return unlikeness(self.found, self.sheet)

    def priced(self, is_searching: bool) -> list[tuple[float, Candidate]]:
        """Its forms, the likeliest to have been written first, with the nats against each."""
        sheet = self.sheet

        def price(form: Candidate) -> float:
            right = form.formula.right
            is_total = len(right.terms) > 2 and {*right.weights} == {1} and not right.constant
            later = sum(sheet.place(column) > sheet.place(form.left) for column in self.unlike)
            position = _NOT_LAST * (later > 0 and (is_searching or not is_total)) + 0.01 * later
            is_map = sheet.sources[form.left] != {form.left.name}
            unlike = _UNLIKE * self.unlike[form.left]
            looks_ahead = any(isinstance(c, Shifted) and c.direction == "next" for c in form.inputs)
            position += _NOT_LAST * (looks_ahead and len(form.inputs) == 1)
            return form.score.own_length + unlike + position + _TAKEN * is_map

        return sorted(((price(form), form) for form in self.forms), key=lambda pair: pair[0])

    @cached_property
    def likeliest_left(self) -> Column:
        return self.priced(is_searching=False)[0][1].left

    @cached_property
    def gradient(self) -> dict[Place, Floats]:
        """By cell, in its column's spreads, with the later of two rows taken for the row itself."""
        sheet, score = self.sheet, self.found.score
        slopes = sheet.rows.slopes(self.found.formula.difference)
        beside = [cell for cell in slopes if isinstance(cell, Shifted)]
        latest = any(cell.direction == "next" for cell in beside)
        found: dict[Place, Floats] = {}
        for cell, slope in slopes.items():
            for (name, row), sign in sheet.cell(cell).reads.items():
                place = name, row - latest if isinstance(row, int) else row
                unit = sheet.cell(Column(name)).spread if Column(name) in sheet.costs else 1.0
                known = score.checked | bool(beside)
                found[place] = found.get(place, 0) + sign * unit * slope * known
        return found

    @cached_property
    def firm_places(self) -> set[Place]:
        """The cells in which it has a slope on nearly every row that it judges."""
        checked = self.found.score.checked
        return {p for p, slope in self.gradient.items() if np.mean(slope[checked] != 0) > _FIXED}

    @cached_property
    def free_places(self) -> set[Place]:
        return _free_places(self)


def independent(pool: Sequence[Relation]) -> list[Relation]:
    """The shortest set from which all follow. Independence makes a matroid, so greed finds it.

    A relation waits if it would compute a column that another one does already.
    """
    whole = [one for one in pool if not any(_mends(other, one) for other in pool)]
    waiting = [(relation.length, False, k) for k, relation in enumerate(whole)]
    heapq.heapify(waiting)
    kept: list[Relation] = []
    while waiting:
        length, has_waited, k = heapq.heappop(waiting)
        if follows(whole[k], kept):
            continue
        if has_waited or all(old.likeliest_left != whole[k].likeliest_left for old in kept):
            kept.append(whole[k])
        else:
            heapq.heappush(waiting, (length + _TAKEN / 2, True, k))
    return kept


def _mends(longer: Relation, shorter: Relation) -> bool:
    return shorter.columns < longer.columns and longer.found.score.mends(shorter.found.score)


def follows(new: Relation, kept: Sequence[Relation]) -> bool:
    """Whether, on most rows that obey it, its gradient lies in the span of the others'."""
    # A coarse rounding hides the small terms of the others.
    is_blunt = new.found.score.bluntness > 0
    if any(old.columns == new.columns or (is_blunt and old.columns > new.columns) for old in kept):
        return True
    free, rows = new.free_places, np.flatnonzero(new.found.score.held)[:_PROBES]
    wanted, others = set(new.gradient) - free, list(kept)
    while True:  # a relation that always needs a cell which no other has cannot help
        uses = Counter(place for old in others for place in old.gradient)
        lone = {place for place, count in uses.items() if count == 1} - wanted - free
        helpful = [old for old in others if lone.isdisjoint(old.firm_places)]
        if len(helpful) == len(others):
            break
        others = helpful
    if not wanted or not wanted <= set(uses):
        return False
    index = {place: j for j, place in enumerate(p for p in uses if p not in free)}
    matrix = np.zeros((len(rows), len(index), len(others) + 1))
    for k, each in enumerate([new, *others]):
        for place in each.gradient.keys() & index.keys():
            matrix[:, index[place], k] = each.gradient[place][rows]
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True) + 1e-300
    own, given = matrix[:, :, :1], matrix[:, :, 1:]
    apart = own - given @ (np.linalg.pinv(given, _FAINT) @ own)
    return bool(np.mean(np.linalg.norm(apart, axis=(1, 2)) < _NEAR) > _MOST)


def _free_places(relation: Relation) -> set[Place]:
    """Cells whose slope says nothing: flags beside amounts, and those that its rows hold fixed.

    `amount = price` holds wherever the quantity is 1, and is nothing new beside the product.
    """
    sheet, score = relation.sheet, relation.found.score
    own = [c for c in cells_of(relation.found.formula.difference) if isinstance(c, Column)]
    flags = {column for column in own if sheet.cell(column).distinct == 2}
    free = flags if len(own) - len(flags) > 1 else set()
    if score.misfits:
        held, broken = score.held, score.checked & ~score.held
        for column in sheet.columns:
            usual = sheet.cell(column).values == sheet.cell(column).median
            if usual[held].mean() > _FIXED and usual[broken].mean() < 0.5:
                free.add(column)
    return {(column.name, 0) for column in free}


def oriented(kept: Sequence[Relation], *, is_searching: bool = False) -> list[Candidate]:
    """A form of each, such that no column is computed twice, or from itself, if that can be.

    A total may stand before its parts. While the search goes on, even that is not assumed: if it
    were wrong, the parts could not be explained by it.
    """

    def regret(options: list[tuple[float, Candidate]]) -> float:
        return options[1][0] - options[0][0] if len(options) > 1 else np.inf

    chosen: list[Candidate] = []

    def now(option: tuple[float, Candidate]) -> float:
        price, form = option
        is_taken = any(old.left == form.left for old in chosen)
        is_circular = not descendants(form.left, chosen).isdisjoint(form.inputs)
        return price + _TAKEN * (is_taken + is_circular)

    for options in sorted((each.priced(is_searching) for each in kept), key=regret, reverse=True):
        chosen.append(min(options, key=now)[1])
    return chosen


def descendants(column: Column, known: Collection[Candidate]) -> set[Column]:
    """The columns that are computed from it in its own row, however indirectly."""
    found, count = {column}, 0
    while len(found) > count:
        count = len(found)
        found |= {each.left for each in known if not found.isdisjoint(each.inputs)}
    return found - {column}
