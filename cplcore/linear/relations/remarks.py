"""What a reader of a regression should know: whether slopes differ, and if a trend reverses."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from cplcore.arrays import Floats
from cplcore.linear.relations.coefficients import Part, Solution, design_of
from cplcore.linear.relations.fitting import pseudoinverse
from cplcore.linear.relations.models import variance_inflation
from cplcore.linear.relations.terms import Shape
from cplcore.linear.relations.variables import Variable

_LUCK = 0.05
_CLEAR = 2.5  # standard errors, for each of the two trends of a reversal
_MONOTONE = ("plain", "log", "root")


def remarks_on(solution: Solution) -> tuple[str, ...]:
    factor = next((part.factor for part in solution.parts if part.factor), None)
    if factor is None:
        return ()
    sloped = [part for part in solution.parts if part.shape and part.shape.kind != "is"]
    reversals = (_reversal(solution, part.shape, factor) for part in sloped if part.shape)
    return (*filter(None, reversals), *_on_slopes(solution, sloped))


def _on_slopes(solution: Solution, sloped: list[Part]) -> Iterator[str]:
    """For each slope by category; or, if all are shared, for the first."""
    own = [(part, part.factor) for part in sloped if part.factor]
    levels = solution.parts[0].factor
    for part, factor in own or [(part, levels) for part in sloped[:1] if levels]:
        assert part.shape is not None
        slope, chance = f"slope of {part.shape.expression}", _chance(solution, part, factor)
        odds = "p < 0.001" if chance < 0.001 else f"p = {chance:.1g}"
        by = factor.expression
        if chance >= _LUCK:
            yield f"The {slope} does not differ by {by} more than chance would make it ({odds})."
        elif part.factor:
            yield f"The {slope} really differs by {by} ({odds})."
        else:
            yield f"The {slope} differs by {by} ({odds}), but too little to be worth stating."


def _chance(solution: Solution, part: Part, factor: Variable) -> float:
    """Wald's test of one slope against a slope for each category, by least squares."""
    rows = solution.rows[solution.free]
    each = Part(part.shape, factor, tuple((code,) for code in range(len(factor.levels))))
    others = [other for other in solution.parts if other is not part]
    one, many = (design_of([*others, own], rows) for own in (Part(part.shape), each))
    y = solution.response[solution.free]
    before, after = _residuals(y, one), _residuals(y, many)
    variance = after @ after / max(len(y) - len(many), 1) * variance_inflation(after) + 1e-300
    return float(
        chdtrc(len(many) - len(one), max(float(before @ before - after @ after), 0) / variance)
    )


def _reversal(solution: Solution, shape: Shape, factor: Variable) -> str | None:
    """Simpson's paradox: one way within the categories, and the other over all rows."""
    if shape.kind not in _MONOTONE or shape.times:
        return None
    x, y, dummies = shape.values(solution.rows), solution.response, factor.dummies(solution.rows)
    overall = _trend(x - x.mean(), y - y.mean())
    within = _trend(_residuals(x, dummies), _residuals(y, dummies))
    if overall * within > 0 or min(abs(overall), abs(within)) < _CLEAR:
        return None
    return reversal_text(
        factor.expression, solution.model.left.name, shape.variable.name, within > 0
    )


def reversal_text(by: object, left: object, term: object, is_rising: bool) -> str:
    within, across = ("rises", "falls") if is_rising else ("falls", "rises")
    return (
        f"Within each {by}, {left} {within} with {term}, "
        f"although over all rows together it {across}."
    )


def _trend(x: Floats, y: Floats) -> float:
    """The slope between centred values, in standard errors."""
    correlation = x @ y / (np.linalg.norm(x) * np.linalg.norm(y) + 1e-300)
    return float(correlation * np.sqrt(len(x) / max(1 - correlation**2, 1e-12)))


def _residuals(y: Floats, design: Floats) -> Floats:
    return y - pseudoinverse(design) @ y @ design
