"""An equation that is linear in its terms, and solving it for a column."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from cplcore.errors import InputError
from cplcore.rules.expressions import Call, Column, Expression, Number, Sum, call, weighted
from cplcore.rules.text import name_text, written_sum


@dataclass(frozen=True)
class Equation:
    """`left = right`. The left side is a column, or a function of one that can be undone."""

    left: Expression
    right: Sum

    def __post_init__(self) -> None:
        if not can_lead(self.left) or self.left in self.right.terms:
            raise ValueError("an equation needs one column on its left side")

    @classmethod
    def of(cls, left: Expression, right: Expression | float) -> "Equation":
        return cls(left, Sum.of(right))

    @classmethod
    def from_coef(cls, coef: Mapping[Expression, float], threshold: float) -> "Equation":
        """Σ coef · term = threshold, solved for the first term."""
        (left, lead), *rest = coef.items()
        terms, weights = (term for term, _ in rest), (float(-value / lead) for _, value in rest)
        return cls(left, Sum(tuple(terms), tuple(weights), float(threshold / lead) + 0.0))

    @classmethod
    def between(cls, left: Expression, right: Expression) -> "tuple[Equation, float]":
        """Any two sides, solved for the first term that can lead; and what that divided them by."""
        whole = Sum.of(left - right)
        if not whole.terms:
            raise InputError("The equation says nothing about any column.")
        coef = dict(zip(whole.terms, whole.weights, strict=True))
        lead = next(filter(can_lead, coef), None)
        if lead is None:
            raise InputError(
                "Put one column on the left side, alone or as in log(y), and the rest on the right."
            )
        return cls.from_coef({lead: coef[lead]} | coef, -whole.constant), coef[lead]

    @property
    def column(self) -> str:
        """The one that is explained."""
        return self.left.columns[0]

    @property
    def terms(self) -> tuple[Expression, ...]:
        return (self.left, *self.right.terms)

    @cached_property
    def difference(self) -> Sum:
        """The left side less the right."""
        weights = (1.0, *(-weight for weight in self.right.weights))
        return Sum(self.terms, weights, -self.right.constant + 0.0)

    @property
    def coef(self) -> dict[Expression, float]:
        """Σ coef · term = `right.constant`."""
        return dict(zip(self.terms, self.difference.weights, strict=True))

    @cached_property
    def columns(self) -> list[str]:
        return self.difference.columns

    @cached_property
    def computed(self) -> Expression:
        """What the right side makes of the explained column, in that column's own units."""
        found = undone(self.left, self.right, Column(self.column))
        assert found is not None
        return found

    @cached_property
    def residual(self) -> Expression:
        """The explained column less `computed`."""
        own = Column(self.column)
        return self.difference if self.left == own else own - self.computed

    def leading(self, column: str) -> Expression | None:
        """The term by which `column` can go on the left, if it has one."""
        found = (term for term in self.terms if term.columns == [column] and can_lead(term))
        return min(found, key=lambda term: not isinstance(term, Column), default=None)

    def solved_for(self, term: Expression) -> "Equation":
        return Equation.from_coef({term: self.coef[term]} | self.coef, self.right.constant)

    def isolated(self, column: str) -> Expression | None:
        """`column` from the other columns; None unless it stands just once, and can be got at."""
        return undone(self.difference, Number(0.0), Column(column))

    def written(self, constant: str | None = None) -> str:
        """With `constant` in the place of its own if one is given."""
        bare = all(isinstance(term, Column) for term in self.terms)
        left = name_text(self.left.name, bare) if isinstance(self.left, Column) else self.left
        return f"{left} = {written_sum(self.right, constant, bare)}"

    def __str__(self) -> str:
        return self.written()


def can_lead(term: Expression) -> bool:
    """Whether it can be an equation's left side."""
    names = term.columns
    return len(names) == 1 and undone(term, Number(1.0), Column(names[0])) is not None


def undone(expression: Expression, value: Expression, column: Column) -> Expression | None:
    """What `column` must be for `expression` to have this value. Even roots are positive."""

    def place_among(parts: Iterable[Expression]) -> int | None:
        places = [place for place, part in enumerate(parts) if column.name in part.columns]
        return places[0] if len(places) == 1 else None

    if expression == column:
        return value
    if isinstance(expression, Sum) and (at := place_among(expression.terms)) is not None:
        rest = [(-w, term) for place, (w, term) in enumerate(expression.items()) if place != at]
        own = weighted([(1.0, value), *rest, (-1.0, expression.constant)]) / expression.weights[at]
        return undone(expression.terms[at], own, column)
    if isinstance(expression, Call) and (at := place_among(expression.arguments)) is not None:
        inner = _inverse(expression, at, value)
        return None if inner is None else undone(expression.arguments[at], inner, column)
    return None


def _inverse(node: Call, place: int, value: Expression) -> Expression | None:
    """The argument at `place` for which the call has this value."""
    other = node.arguments[place - 1]
    match node.function, place:
        case "*", _:
            return value / other
        case "/", 0:
            return value * other
        case "/", 1:
            return other / value
        case "^", 0:
            return value ** (1 / other)
        case "^", 1:
            return call("log", value) / call("log", other)
        case "log", _:
            return call("exp", value)
        case "log10", _:
            return call("^", 10, value)
        case "exp", _:
            return call("log", value)
        case "sqrt", _:
            return value**2
        case "ifblank", 0:
            return value
    return None
