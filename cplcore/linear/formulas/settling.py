"""From a rough fit to a formula: on every row of the sample, in its fewest terms and digits."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cplcore.arrays import Floats
from cplcore.linear.formulas.fitting import (
    USUAL,
    Fit,
    is_bend,
    least_squares,
    quantile,
    robust,
)
from cplcore.linear.formulas.library import Offer
from cplcore.linear.formulas.numbers import plainest, rounded, within_tolerance
from cplcore.linear.formulas.pursuit import at_bounds
from cplcore.linear.formulas.score import Score, cost, is_believed, ladder, number_cost, score
from cplcore.linear.formulas.sheet import Rows, Sheet, Walk, cells_of, column_of, first_of_each
from cplcore.linear.formulas.terms import CONSTANT, Term, product, substituted
from cplcore.rules.equation import Equation
from cplcore.rules.expressions import (
    ByCategory,
    Column,
    Expression,
    If,
    Shifted,
    Sum,
    call,
    weighted,
)

_FITTED = 480  # rows, unless a term has a number for each category
_NEAR = 1.5  # tolerances within which a row is fitted to
_NEARLY_ALL = 0.9  # the share of the rows within the widest tolerance that a narrower must hold
_ALONE = 0.9999  # leverage
_LAST_REACH = 2.0  # standard errors
_PATCH = 4  # rows
_IDLE = 30.0  # variances of the noise: what a term must save to stay
_ALIKE = 1e-5  # a term is a mix of others if they leave this share of its squares
_MOST_MIXES = 8
_BLANK_HOLDS = 0.8  # a blank counts as 0 if the formula then holds on this share of its rows


@dataclass(frozen=True, eq=False)
class Candidate:
    formula: Equation
    score: Score
    terms: tuple[Term, ...]
    """Before blanks and bounds, with the constant among them if it has one."""
    coefs: tuple[float, ...]
    is_bounded: bool
    fitted: int
    """How many of its numbers have all the digits that the rows can vouch for."""
    is_believed: bool

    @cached_property
    def left(self) -> Column:
        return Column(self.formula.column)

    @cached_property
    def inputs(self) -> list[Expression]:
        return cells_of(self.formula.right)

    @property
    def is_curve(self) -> bool:
        """Whether it is a smooth function of one cell, as a logarithm, a square or a copy is."""
        is_smooth = not self.is_bounded and not any(t.knot or t.key for t in self.terms)
        return is_smooth and len(self.inputs) == 1 and column_of(self.inputs[0]) is not None

    @property
    def is_amount(self) -> bool:
        """Whether it makes a new quantity, and not a ratio or another scale for an old one."""
        is_rescaled = len(self.inputs) == 1 and column_of(self.inputs[0]) is not None
        return not is_rescaled and all(p > 0 for term in self.terms for _, p in term.factors)


def is_exact(left: Column, fit: Fit) -> bool:
    """Whether rounding could account for its usual residual."""
    if not np.isfinite(fit.numbers).all() or all(term.is_constant for term in fit.terms):
        return False
    rungs = ladder(_equation(left, fit, fit.terms, fit.numbers), fit.rows)
    widest = np.max([rung.width for rung in rungs.values()], axis=0)
    within = np.abs(fit.residuals) <= _NEAR * widest
    unusual = fit.y != fit.rows.sheet.cell(left).median
    return bool(within.mean() >= USUAL and 2 * np.sum(within & unusual) > unusual.sum())


def settled(left: Column, rough: Fit, offers: Iterable[Offer] = ()) -> Candidate | None:
    """`offers`, on the rough fit's rows, are terms that may stand for some of its own."""
    sheet = rough.rows.sheet
    if (fit := _on_inliers(left, rough)) is None:
        return None
    fit = _exchanged(_pruned(_without_patches(fit)), rough, offers)
    options: dict[Equation, Candidate] = {}
    # First as plain as the tolerance itself allows, and then by ever fewer standard errors.
    for reach in (max(1.2 * math.sqrt(len(fit.rows)), 8), 5.0, _LAST_REACH):
        terms, numbers, fitted = rounded(fit, reach)
        if reach == _LAST_REACH:
            numbers = within_tolerance(fit, terms, numbers)
        bare = _equation(left, fit, terms, numbers)
        if not cells_of(bare.right):
            continue
        filled = _with_plainest_walk(_with_blanks(bare, sheet), sheet)
        if (formula := _with_bounds(filled, sheet)) not in options:
            coefs = tuple(float(numbers[fit.owner == k][0]) for k in range(len(terms)))
            own = score(formula, sheet)
            believed = is_believed(formula, own, fitted, sheet)
            found = Candidate(formula, own, (*terms,), coefs, formula != filled, fitted, believed)
            options[formula] = found
            if not found.score.misfits and not found.score.slack:
                break
    return min(
        options.values(),
        key=lambda each: each.score.spent,
        default=None,
    )


def _on_inliers(left: Column, rough: Fit) -> Fit | None:
    """Refitted to the distinct rows that are within rounding, each weighted by its tolerance."""
    sheet = rough.rows.sheet
    cells = [left, *(cell for term in rough.terms for cell in cells_of(term.expression))]
    keys = [sheet.codes[term.key] for term in rough.terms if term.key]
    values = np.array([*(sheet.cell(cell).values for cell in cells), *keys])
    usable, bounded = ~np.isnan(values[0]) & first_of_each(values), at_bounds(left, sheet)
    if not bounded[rough.rows.positions].any():
        usable &= ~bounded
    if not keys:
        usable &= (usable.cumsum() <= _FITTED) | np.isin(sheet.rows.positions, rough.rows.positions)
    rows, fit = sheet.rows.where(usable), rough
    if keys:  # some levels may be new
        prior = sheet.weights[usable]
        fit = robust(
            replace(least_squares(rows, rows(left), fit.terms, prior), numbers=fit.numbers),
            prior,
            5,
        )
    for _ in range(2):
        distance = np.abs(fit.on(rows, rows(left)))
        rungs = ladder(_equation(left, fit, fit.terms, fit.numbers), rows)
        widths = [rung.width for name, rung in rungs.items() if name != "stored"]
        counts = np.count_nonzero(distance <= _NEAR * np.array(widths), axis=1)
        width = widths[np.argmax(counts >= _NEARLY_ALL * counts.max())]
        near = distance <= _NEAR * width
        if np.count_nonzero(near) < max(len(rows) / 2, 2):
            return None
        inliers, width = rows.where(near), width[near]
        weights = 1 / np.maximum(width, quantile(width, 0.5) / 100)
        fit = least_squares(inliers, inliers(left), fit.terms, weights)
        fit = fit.with_knots_moved()
        if near.all():
            break
    # A row that has a number to itself is fitted whatever it holds.
    alone = (fit.basis**2).sum(axis=1) > _ALONE
    if alone.any() and not keys and np.count_nonzero(~alone) > 2:
        return least_squares(fit.rows.where(~alone), fit.y[~alone], fit.terms, fit.weights[~alone])
    return fit


def _without_patches(fit: Fit) -> Fit:
    """Without the grown terms that bear on a few rows only, and those rows: they are misfits."""
    for k, term in reversed(list(enumerate(fit.terms))):
        rest = term.values(fit.rows) == 0
        is_rare = np.count_nonzero(~rest) < min(_PATCH, len(rest) / 50)
        if is_rare and not isinstance(term.expression, Column) and len(fit.terms) > 1:
            terms = fit.terms[:k] + fit.terms[k + 1 :]
            fit = least_squares(fit.rows.where(rest), fit.y[rest], terms, fit.weights[rest])
    return fit


def _is_as_good(fit: Fit, other: Fit) -> bool:
    """Whether `fit` leaves no more than `other` does, or nothing but rounding of the same size."""
    freed = max(other.basis.shape[1] - fit.basis.shape[1], 1)
    if fit.squares <= other.squares + (_IDLE + 2 * freed) * other.variance:
        return True
    return fit.squares <= 2 * other.squares and np.abs(fit.residuals * fit.weights).max() <= 1.05


def _pruned(fit: Fit) -> Fit:
    while len(fit.terms) > 1:
        worth, sizes = fit.worth(), np.bincount(fit.owner)
        # Where some terms are mixes of others, their numbers do not tell what each is worth.
        is_redundant = fit.basis.shape[1] < np.count_nonzero(fit.design.any(axis=0))
        # Nor do they where two knots share out one bend.
        axes = [(term.knot.axis, term.factors) if term.knot else None for term in fit.terms]
        is_twin = np.array([axis is not None and axes.count(axis) > 1 for axis in axes])
        idle = np.flatnonzero(
            is_redundant | is_twin | (worth <= fit.squares + _IDLE * fit.variance * sizes)
        )
        shorter = (fit.without(k).with_knots_moved() for k in idle[np.argsort(worth[idle])])
        if (found := next((each for each in shorter if _is_as_good(each, fit)), None)) is None:
            break
        fit = found
    return fit


def _wording(fit: Fit) -> float:
    """About what its terms and its numbers will cost."""
    errors = np.linalg.norm(fit.root, axis=1) * math.sqrt(fit.variance)
    numbers = [
        plainest(n, 5 * e + 1e-12 * abs(n)) for n, e in zip(fit.numbers, errors, strict=True)
    ]
    terms = sum(cost(term.expression, fit.rows.sheet) for term in fit.terms)
    return terms + sum(number_cost(n) * (abs(n) != 1) + 0.7 * (n < 0) for n in numbers)


def _exchanged(fit: Fit, rough: Fit, offers: Iterable[Offer]) -> Fit:
    """With a term that is a mix of its own in the place of one, for as long as that is shorter.

    The plain sum of its cells goes first, since max(a, b) + min(a, b) takes two exchanges.
    """
    cells = dict.fromkeys(cell for term in fit.terms for cell in cells_of(term.expression))
    if any(term.expression not in cells for term in fit.terms if not term.is_constant):
        plain = fit.with_terms([*map(Term.of, cells), CONSTANT])
        fit = _pruned(plain) if _is_as_good(plain, fit) else fit
    for new in _mixes(fit, rough, offers):
        start = fit
        for old in (term for term in start.terms if term != CONSTANT):
            kept = [term for term in start.terms if term not in (old, CONSTANT)]
            other = start.with_terms([*kept, new, CONSTANT])
            if not _is_as_good(other, start):
                continue
            other = _pruned(other)
            # A hinge is how a rate that changes is usually written: its twin must save a term.
            saves = not new.knot or len(other.terms) < len(fit.terms)
            if saves and _wording(other) < _wording(fit) - 0.1:
                fit = other
    return fit


def _mixes(fit: Fit, rough: Fit, offers: Iterable[Offer]) -> Iterator[Term]:
    """The offered terms that lie in the span of the fit's, cheapest first, and its bends' twins."""
    own = [term for term in fit.terms if term != CONSTANT]
    yield from (term.bent(shape=shape) for term in own if is_bend(term) for shape in ("min", "max"))
    if len(own) == 1 and isinstance(own[0].expression, Column):
        return
    weights, basis = rough.weights, rough.with_terms([*own, CONSTANT]).basis
    found: dict[frozenset, tuple[float, Term]] = {}
    for offer in offers:
        values = offer.values * weights
        values -= np.outer(values @ weights, weights) / (weights @ weights)
        size = np.einsum("ij,ij->i", values, values)
        inside = ((values @ basis) ** 2).sum(axis=1)
        varies = size > 1e-20 * (offer.values**2 @ weights**2)
        alike = np.flatnonzero(varies & (size - inside < _ALIKE * size))
        for k in alike[np.argsort(offer.costs[alike])][: 2 * _MOST_MIXES].tolist():
            if not (term := offer.term(k)).knot:
                found.setdefault(frozenset(term.factors), (offer.costs[k], term))
    for term in own:
        found.pop(frozenset(term.factors), None)
    yield from [term for _, term in sorted(found.values(), key=lambda mix: mix[0])][:_MOST_MIXES]


def _equation(left: Column, fit: Fit, terms: Sequence[Term], numbers: Floats) -> Equation:
    """What is added comes first, and then columns stand in the table's order."""
    sheet = fit.rows.sheet

    def order(expression: Expression) -> list[int]:
        cells = [] if isinstance(expression, If) else cells_of(expression)
        places = [-1 if isinstance(cell, Shifted) else sheet.place(cell) for cell in cells]
        return places or [len(sheet.columns) + 1]

    parts: list[tuple[float, Expression]] = []
    for k, term in enumerate(terms):
        own = numbers[fit.owner == k].tolist()
        factors = sorted(term.factors, key=lambda factor: order(factor[0]))
        factors += [(term.knot.expression, 1)] if term.knot else []
        if term.key is None:
            parts += [(own[0], product(factors))] if abs(own[0]) > 0 else []
        elif table := sorted(
            p for p in zip(sheet.levels[term.key], own, strict=True) if p[1] == p[1]
        ):
            rates = ByCategory(term.key, *zip(*table, strict=True))
            parts.append((1.0, product([*factors, (rates, 1)])))
    total = Sum.of(weighted(parts))
    parts = sorted(total.items(), key=lambda part: (part[0] < 0, order(part[1]), len(str(part[1]))))
    right = Sum(tuple(t for _, t in parts), tuple(w for w, _ in parts), total.constant)
    return Equation(left, right)


def _with_cells(formula: Equation, cells: dict[Expression, Expression]) -> Equation:
    return Equation.of(formula.left, substituted(formula.right, cells))


def _with_plainest_walk(formula: Equation, sheet: Sheet) -> Equation:
    """In the file's order, if that leads to the same cells wherever the formula has a value."""
    cells = cells_of(formula.right)
    walked = [cell for cell in cells if isinstance(cell, Shifted) and (cell.per or cell.order)]
    if not walked:
        return formula
    plain = _with_cells(formula, {c: Walk(direction=c.direction)(c.value) for c in walked})
    same = np.array_equal(sheet.rows(plain.difference), sheet.rows(formula.difference), True)
    return plain if same else formula


def _with_blanks(formula: Equation, sheet: Sheet) -> Equation:
    """With 0 for the blanks of each cell for which the rows show that."""
    rows, known = sheet.rows, ~np.isnan(sheet.cell(formula.left).values)
    blanks = {cell: known & np.isnan(sheet.cell(cell).values) for cell in cells_of(formula.right)}
    zeros = {cell: call("ifblank", cell, 0) for cell, own in blanks.items() if own.sum() > 2}
    if not zeros:
        return formula
    whole = _with_cells(formula, zeros)
    held = np.abs(rows(whole.difference)) <= _widest(whole, rows)
    return _with_cells(
        formula,
        {cell: zero for cell, zero in zeros.items() if held[blanks[cell]].mean() > _BLANK_HOLDS},
    )


def _with_bounds(formula: Equation, sheet: Sheet) -> Equation:
    """Capped, or floored, if the left side stays at its bound where the formula goes past it."""
    rows, y = sheet.rows, sheet.cell(formula.left).values
    for bound in np.unique(y[at_bounds(Column(formula.column), sheet)]).tolist():
        is_cap = np.count_nonzero(y < bound) > np.count_nonzero(y > bound)
        past = (rows(formula.right) - bound) * (1 if is_cap else -1) > _widest(formula, rows)
        if np.count_nonzero(past & (y == bound)) > max(1, np.count_nonzero(past) / 2):
            right = weighted([(1.0, formula.right)])
            formula = Equation.of(formula.left, call("min" if is_cap else "max", right, bound))
    return formula


def _widest(formula: Equation, rows: Rows) -> Floats:
    """The widest tolerance that takes whole numbers for counts."""
    return np.max(
        [rung.width for name, rung in ladder(formula, rows).items() if name != "counts"], axis=0
    )
