"""A regression as rules: one for each set of categories if those are few, else one for all."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cplcore.linear.relations.coefficients import Part, Solution
from cplcore.linear.relations.variables import Variable
from cplcore.rules.equation import Equation
from cplcore.rules.expressions import (
    ByCategory,
    Comparison,
    Condition,
    Expression,
    If,
    Number,
    call,
    weighted,
)
from cplcore.rules.text import GAP

_MOST_RULES = 4
_MOST_NAMED = 6  # categories in a condition


@dataclass
class Statement:
    equation: Equation
    where: Condition | None = None
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)


def statements(solution: Solution) -> Iterator[Statement]:
    model, (factor, cells) = solution.model, _split(solution)
    left = call("log", model.left.expression) if model.is_log else model.left.expression
    for codes in cells:
        terms = []
        intervals: dict[str, tuple[float, float]] = {}
        for part in [*solution.parts[1:], solution.parts[0]]:
            code = codes[0] if factor and part.factor is factor else None
            weight, term, own = _written(part, solution, code)
            terms.append((weight, term))
            intervals |= own
        right = weighted(terms)
        if model.bound:
            right = call(model.bound[0], right, model.bound[1])
        where = _among(factor, codes) if factor else None
        yield Statement(Equation.of(left, right), where, intervals)


def _split(solution: Solution) -> tuple[Variable | None, list[tuple[int, ...]]]:
    """The category that has a rule for each set of its values, and those sets."""
    parts = solution.parts
    factor = next((part.factor for part in parts if part.factor), None)
    if factor is None or not any(part.shape for part in parts):
        return None, [()]
    own = [part for part in parts if part.factor is factor]
    cells: dict[tuple[int | None, ...], tuple[int, ...]] = {}
    for code in sorted(code for codes in (*own[0].sets, own[0].base) for code in codes):
        key = tuple(_place(part, code) for part in own)
        cells[key] = (*cells.get(key, ()), code)
    if len(cells) > _MOST_RULES or max(map(len, cells.values())) > _MOST_NAMED:
        return None, [()]
    return factor, list(cells.values())


def _written(
    part: Part, solution: Solution, code: int | None
) -> tuple[float, Expression, dict[str, tuple[float, float]]]:
    """As a weight and a term, with its intervals; for one category, if `code` names it."""
    places, factor = solution.span(part), part.factor
    term = part.shape.expression if part.shape else Number(1.0)
    key = term.key if part.shape else "constant"
    if factor is None or code is not None:
        place = 0 if code is None else _place(part, code)
        if place is None:
            return 0.0, term, {}
        return solution.numbers[places[place]], term, {key: solution.interval(places[place])}
    if part.base and len(places) == 1 and len(part.sets[0]) <= _MOST_NAMED:
        step = If(_among(factor, part.sets[0]))
        return solution.numbers[places[0]], step, {step.key: solution.interval(places[0])}
    owner = {code: place for place, codes in zip(places, part.sets, strict=True) for code in codes}
    codes = sorted([*owner, *part.base])
    numbers = tuple(float(solution.numbers[owner[c]]) if c in owner else 0.0 for c in codes)
    table = ByCategory(factor.expression, tuple(factor.levels[c] for c in codes), numbers)
    term = table * term if part.shape and part.shape.kind == "inverse" else term * table
    intervals = {
        f"{term.key}: {factor.levels[code] or GAP}": solution.interval(owner[code])
        for code in sorted(owner)
    }
    return 1.0, term, intervals


def _place(part: Part, code: int) -> int | None:
    return next((place for place, codes in enumerate(part.sets) if code in codes), None)


def _among(factor: Variable, codes: tuple[int, ...]) -> Comparison:
    return Comparison(factor.expression, "=", tuple(factor.levels[code] for code in codes))
