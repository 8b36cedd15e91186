"""Other ways to write a formula: solved for another column, or as the neighbouring row sees it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cplcore.arrays import Floats, Mask
from cplcore.linear.formulas.fitting import USUAL, Fit, least_squares, quantile, robust
from cplcore.linear.formulas.numbers import plainest
from cplcore.linear.formulas.pursuit import BATCH
from cplcore.linear.formulas.settling import Candidate, settled
from cplcore.linear.formulas.sheet import Sheet, Walk, cells_of, column_of
from cplcore.linear.formulas.terms import CONSTANT, Term, substituted
from cplcore.rules.expressions import Call, Column, Expression, Shifted, Sum, call, weighted

# A power law needs this share of its values above 0, and must save this many nats a row.
_POSITIVE, _CLEARLY = 0.9, 0.5
_PLAIN_POWER = 0.01  # a power this near to a half or a whole number is that
_MOST_TRIED = 4  # columns; of a longer formula only the total and the last are
# Residuals fit a column's rounding within this factor, in nats. Nothing more is learnt from ones
# that are smaller by the second: that column is simply not rounded.
_LIKE, _UNROUNDED = 0.4, 1.0

Identity = list[tuple[float, Term]]
"""Terms that add up to 0."""


def other_forms(found: Candidate, sheet: Sheet) -> Iterator[Candidate]:
    """Solved for each other column that could have been computed last."""
    if found.is_bounded:
        return
    own = _identity(found)
    unlike = unlikeness(found, sheet)
    least = min(unlike.values())
    for terms in filter(None, [own, _mirrored(own)]):
        signs = {term.expression: coef > 0 for coef, term in terms}
        cells = {cell for expression in signs for cell in cells_of(expression)}
        columns = [c for c in sheet.columns if c in cells and unlike[c] <= least + _UNROUNDED]
        if len(columns) > _MOST_TRIED:
            totals = [c for c in columns if list(signs.values()).count(signs.get(c, False)) == 1]
            columns = list(dict.fromkeys([*totals, columns[-1]]))
        for column in columns:
            if terms is own and column == found.left:
                continue
            new = _solved_for(column, terms)
            fit = new and refitted(column, new, sheet, found.score.held if terms is own else None)
            form = settled(column, fit) if fit else None
            if form and form.is_believed:
                yield form


def unlikeness(found: Candidate, sheet: Sheet) -> dict[Column, float]:
    """For each column, how unlike its own rounding the residuals are: 0 if it was computed last."""
    positions = np.flatnonzero(found.score.held)[:BATCH]
    rows, distance = sheet.rows.where(positions), found.score.distance[positions]
    result: dict[Column, float] = {}
    for cell, slope in rows.slopes(found.formula.difference).items():
        if not (column := column_of(cell)):
            continue
        # Where only storing the numbers left anything, the column with the most digits is computed.
        moves = slope != 0
        if found.score.is_perfect or not moves.any():
            result[column] = _UNROUNDED * (not sheet.is_stored(column))
            continue
        ratio = quantile((distance / np.abs(slope * rows.half_width(cell)))[moves], 0.9)
        nats = math.log(max(ratio, 1e-9))
        result[column] = max(nats - _LIKE, min(-nats - _LIKE, _UNROUNDED), 0)
    return result


def refitted(left: Column, terms: Sequence[Term], sheet: Sheet, among: Mask | None) -> Fit | None:
    """On a batch of the rows `among`, or else robustly on those without gaps, if there are such."""
    usable = ~np.isnan(sheet.cell(left).values)
    if among is None:
        whole = usable & ~np.isnan([sheet.rows(term.expression) for term in terms]).any(axis=0)
        usable = whole if 4 * whole.sum() > usable.sum() or len(terms) == 1 else usable
    rows = sheet.rows.where(np.flatnonzero(usable if among is None else usable & among)[:BATCH])
    if len(rows) < 3:
        return None
    prior = sheet.weights[rows.positions]
    return robust(least_squares(rows, rows(left), terms, prior), prior, 5 if among is None else 1)


def product_of(fit: Fit) -> Term:
    """The product that a sum of logarithms stands for, with plain powers."""
    errors = np.linalg.norm(fit.root, axis=1) * math.sqrt(fit.variance)
    factors = []
    for term, power, error in zip(fit.terms, fit.numbers, errors, strict=True):
        near = round(2 * power) / 2
        power = (
            near
            if abs(power - near) < max(_PLAIN_POWER, 5 * error)
            else plainest(power, 4 * error + 1e-9)
        )
        if power and isinstance(log := term.expression, Call):
            factors.append((log.arguments[0], float(power)))
    return Term(tuple(factors))


def law_terms(left: Column, logs: Fit, product: Term) -> list[Expression]:
    """The terms of a power law that is clearly closer than a plain sum of its columns, if it is.

    They are logarithms if the noise grows with the value, and else the product itself.
    """
    rows, bases = logs.rows, [base for base, _ in product.factors]
    is_plain = all(isinstance(base, Column) for base in bases) and len(bases) <= _MOST_TRIED
    if not is_plain or not all(np.mean(rows(c) > 0) > _POSITIVE for c in (left, *bases)):
        return []
    y = rows(left)
    even, relative = np.ones(len(rows)), 1 / np.abs(y).clip(quantile(np.abs(y[y != 0]), 0.05))

    def nats(terms: list[Term], prior: Floats) -> float:
        """For a usual row's residual."""
        fit = robust(least_squares(rows, y, [CONSTANT, *terms], prior), prior)
        return (
            math.log(quantile(np.abs(fit.residuals * prior), USUAL) + 1e-300) - np.log(prior).mean()
        )

    in_logs, as_is = math.log(logs.scale + 1e-300) - np.log(relative).mean(), nats([product], even)
    rival = min(nats([*map(Term.of, bases)], prior) for prior in (even, relative))
    if min(in_logs, as_is) > rival - _CLEARLY:
        return []
    if as_is < in_logs + _CLEARLY / 2 and all(power % 0.5 == 0 for _, power in product.factors):
        return [left, product.expression]
    return [
        call("log", column) for column in (left, *sorted(bases, key=rows.sheet.places.__getitem__))
    ]


def _identity(found: Candidate) -> Identity:
    terms: Identity = [(-1.0, Term.of(found.left))]
    for coef, term in zip(found.coefs, found.terms, strict=True):
        if isinstance(change := term.expression, Sum) and term.key is None:
            terms += [(coef * weight, Term.of(part)) for weight, part in change.items()]
        elif abs(coef) > 0 or term.key:
            terms.append((coef, term))
    return terms


def _mirrored(terms: Identity) -> Identity | None:
    cells = {cell for _, term in terms for cell in cells_of(term.expression)}
    walks = {Walk.of(cell) for cell in cells if isinstance(cell, Shifted)}
    if len(walks) != 1 or not all(map(column_of, cells)) or any(t.knot or t.key for _, t in terms):
        return None
    back = walks.pop().reversed()
    moved = {cell: cell.value if isinstance(cell, Shifted) else back(cell) for cell in cells}
    return [
        (coef, Term(tuple((substituted(base, moved), power) for base, power in term.factors)))
        for coef, term in terms
    ]


def _solved_for(column: Column, terms: Identity) -> list[Term] | None:
    """The terms of the column's formula, if the identity is linear in it or in its reciprocal."""
    inside: Identity = []
    outside: Identity = []
    powers = set()
    for coef, term in terms:
        power = dict(term.factors).get(column, 0)
        rest = term * Term.of(column, -power)
        if column in cells_of(rest.expression):
            return None
        (inside if power else outside).append((coef, rest))
        powers.add(power)
    above, below = (outside, inside) if 1 in powers else (inside, outside)
    if powers not in ({0, 1}, {0, -1}) or any(term.knot or term.key for _, term in below):
        return None
    divisor = below[0][1].inverse() if len(below) == 1 else _reciprocal(below)
    return list(dict.fromkeys(term * divisor for _, term in above))


def _reciprocal(total: Identity) -> Term:
    """Of a sum, but for a number, with no fraction within the divisor."""
    common = Term(tuple({b: -p for _, t in total for b, p in t.factors if p < 0}.items()))
    coefs = [coef for coef, term in total if term * common != CONSTANT]
    unit = max(coefs, key=lambda coef: (coef > 0) - abs(math.log(abs(coef))))
    parts = [(plainest(c / unit, 1e-9 * abs(c / unit)), (t * common).expression) for c, t in total]
    return common * Term.of(weighted(parts), -1)
