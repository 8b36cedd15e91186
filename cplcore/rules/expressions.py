"""The one tree in which every term and every condition is written.

Nodes are immutable and hashable, and go into JSON as they are. Arithmetic on them gives a normal
form, in which numbers are gathered into the weights of a `Sum`: `2*a * (3*b)` is `6*(a*b)`.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, TypeVar, Union, get_args

from msgspec import Struct, structs

from cplcore.errors import InputError
from cplcore.rules.functions import FUNCTIONS

Relation = Literal["=", "!=", "<", "<=", ">", ">="]
Unit = Literal["days", "hours", "minutes", "seconds"]
Part = Literal["hour", "weekday", "day", "month", "year"]
Operand = Union["Expression", float]
AnyNode = TypeVar("AnyNode", bound="Node")

SECONDS: dict[Unit, int] = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
NAMES = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}
"""In a condition these stand for the numbers from 1."""


class Node(Struct, frozen=True, cache_hash=True, tag=str.lower, omit_defaults=True):
    def __str__(self) -> str:
        """Text that the parser reads back."""
        from cplcore.rules.text import written

        return written(self)

    @property
    def children(self) -> list["Node"]:
        held = (each if isinstance(each, tuple) else (each,) for each in structs.astuple(self))
        return [child for each in held for child in each if isinstance(child, Node)]

    def nodes(self) -> Iterator["Node"]:
        """This one and all below it, in reading order."""
        yield self
        for child in self.children:
            yield from child.nodes()

    @property
    def columns(self) -> list[str]:
        """The table's columns that it reads."""
        return list(dict.fromkeys(each.name for each in self.nodes() if isinstance(each, Column)))

    def substituted(self: AnyNode, columns: Mapping[str, "Expression"]) -> AnyNode:
        """With an expression in the place of each of these columns."""

        def new(held: Any) -> Any:
            if isinstance(held, tuple):
                return tuple(map(new, held))
            return held.substituted(columns) if isinstance(held, Node) else held

        if isinstance(self, Column):
            return columns.get(self.name, self)  # type: ignore[return-value]
        return type(self)(*map(new, structs.astuple(self)))


class Arithmetic(Node, frozen=True):
    """A node that has a value on each row."""

    @property
    def key(self) -> str:
        """What a term is called among an equation's coefficients: a plain column by its name."""
        return self.name if isinstance(self, Column) else str(self)

    def __add__(self: Any, other: Operand) -> "Expression":
        return weighted([(1.0, self), (1.0, other)])

    def __sub__(self: Any, other: Operand) -> "Expression":
        return weighted([(1.0, self), (-1.0, other)])

    def __rsub__(self: Any, other: Operand) -> "Expression":
        return weighted([(1.0, other), (-1.0, self)])

    def __neg__(self: Any) -> "Expression":
        return weighted([(-1.0, self)])

    def __mul__(self: Any, other: Operand) -> "Expression":
        return _product(self, "*", other)

    def __truediv__(self: Any, other: Operand) -> "Expression":
        return _product(self, "/", other)

    def __rtruediv__(self: Any, other: Operand) -> "Expression":
        return _product(other, "/", self)

    def __pow__(self: Any, other: Operand) -> "Expression":
        return self if operand(other) == Number(1.0) else call("^", self, other)

    __radd__, __rmul__ = __add__, __mul__


class Column(Arithmetic, frozen=True):
    name: str


class Number(Arithmetic, frozen=True):
    value: float


class Sum(Arithmetic, frozen=True):
    """Weighted terms and a constant."""

    terms: tuple["Expression", ...] = ()
    weights: tuple[float, ...] = ()
    constant: float = 0.0

    def __post_init__(self) -> None:
        if len(self.terms) != len(self.weights):
            raise ValueError("each term needs a weight")

    @classmethod
    def of(cls, value: Operand) -> "Sum":
        node = operand(value)
        if isinstance(node, Number):
            return cls(constant=node.value)
        return node if isinstance(node, Sum) else cls((node,), (1.0,))

    def items(self) -> Iterator[tuple[float, "Expression"]]:
        return zip(self.weights, self.terms, strict=True)


class Call(Arithmetic, frozen=True):
    """One of `FUNCTIONS`, which include `*`, `/` and `^`."""

    function: str
    arguments: tuple["Expression", ...]

    def __post_init__(self) -> None:
        if self.function not in FUNCTIONS or FUNCTIONS[self.function].arity != len(self.arguments):
            raise ValueError(f"{self.function} with {len(self.arguments)} values is no function")


class If(Arithmetic, frozen=True):
    """With the default values it is a step: 1 where the condition holds."""

    condition: "Condition"
    then: "Expression" = Number(1.0)
    otherwise: "Expression" = Number(0.0)


class ByCategory(Arithmetic, frozen=True):
    """A number for each category. A category that is not listed has none."""

    subject: "Expression"
    categories: tuple[str, ...]
    """Written as a `Comparison`'s values are."""
    numbers: tuple[float, ...]

    def __post_init__(self) -> None:
        if not 0 < len(self.numbers) == len(self.categories) == len(set(self.categories)):
            raise ValueError("each category needs one number")


class Shifted(Arithmetic, frozen=True):
    """The value on the previous row, or the next, among the rows with the same keys."""

    value: "Expression"
    per: tuple["Expression", ...] = ()
    order: Union["Expression", None] = None
    """What the rows are sorted by first. Ties, and all rows without it, keep the table's order."""
    direction: Literal["previous", "next"] = "previous"


class Aggregate(Arithmetic, frozen=True):
    """The sum or mean over the rows with the same keys, gaps aside."""

    function: Literal["sum", "mean"]
    value: "Expression"
    per: tuple["Expression", ...] = ()


class Elapsed(Arithmetic, frozen=True):
    """The time from one date, or time of day, to another."""

    unit: Unit
    end: "Expression"
    start: "Expression"


class DatePart(Arithmetic, frozen=True):
    part: Part
    date: "Expression"


class Joined(Arithmetic, frozen=True):
    """A day at a time of day. It is a date, and so stands only where a column of dates can."""

    date: "Expression"
    time: "Expression"


class Comparison(Node, frozen=True):
    """`subject relation values`. A gap meets only `!=`, and `=` if "" is among the values."""

    subject: "Expression"
    relation: Relation
    values: tuple[str, ...]
    """As text, read by the subject's kind: 2.5, 2025-03-31, 16:30, Sat, or any words."""

    def __post_init__(self) -> None:
        if self.relation not in get_args(Relation):
            raise InputError(f"A condition compares with one of {' '.join(get_args(Relation))}.")
        if not self.values or (self.is_ordering and len(self.values) > 1):
            raise InputError(f"The condition on {self.subject} needs one value to compare with.")

    @classmethod
    def of(
        cls, column: str, relation: Any, values: Iterable[object], part: Part | None = None
    ) -> "Comparison":
        subject = DatePart(part, Column(column)) if part else Column(column)
        return cls(subject, relation, tuple(map(str, values)))

    @property
    def is_ordering(self) -> bool:
        return self.relation not in ("=", "!=")

    @property
    def part(self) -> Part | None:
        return self.subject.part if isinstance(self.subject, DatePart) else None


class Junction(Node, frozen=True):
    joint: Literal["and", "or"]
    conditions: tuple["Condition", ...]

    def __post_init__(self) -> None:
        if len(self.conditions) < 2:
            raise ValueError("and and or take two conditions")


Window = Shifted | Aggregate
"""The terms that read other rows."""
Expression = Column | Number | Sum | Call | If | ByCategory | Window | Elapsed | DatePart | Joined
Condition = Comparison | Junction

BLANK = Call("blankif", (Number(0.0), Number(0.0)))
"""No value, on any row."""


def operand(value: Operand) -> Expression:
    return value if isinstance(value, Arithmetic) else Number(float(value))


def weighted(parts: Iterable[tuple[float, Operand]]) -> Expression:
    """The sum of weights times values, with like terms gathered and those that cancel gone."""
    weights: dict[Expression, float] = {}
    constant = 0.0
    for factor, value in parts:
        inner = Sum.of(value)
        constant += factor * inner.constant
        for weight, term in inner.items():
            weights[term] = weights.get(term, 0.0) + factor * weight
    kept = {term: float(weight) for term, weight in weights.items() if weight}
    if not kept:
        return Number(float(constant))
    if not constant and list(kept.values()) == [1]:
        return next(iter(kept))
    return Sum(tuple(kept), tuple(kept.values()), float(constant))


def call(function: str, *arguments: Operand) -> Expression:
    """On numbers alone it is worked out, and is NaN if it has no value."""
    nodes = tuple(map(operand, arguments))
    numbers = [node.value for node in nodes if isinstance(node, Number)]
    if len(numbers) == len(nodes):
        return Number(float(FUNCTIONS[function](*numbers)))
    return Call(function, nodes)


def all_of(conditions: Iterable[Condition | None]) -> Condition | None:
    """None stands for no condition, which every row meets."""
    return _junction("and", filter(None, conditions))


def any_of(conditions: Iterable[Condition | None]) -> Condition | None:
    given = list(conditions)
    return None if None in given else _junction("or", filter(None, given))


def parts_of(condition: Condition | None, joint: str = "and") -> tuple[Condition, ...]:
    """The conditions that `all_of` would join into this one."""
    if isinstance(condition, Junction) and condition.joint == joint:
        return condition.conditions
    return () if condition is None else (condition,)


def _junction(joint: Any, conditions: Iterable[Condition]) -> Condition | None:
    parts = tuple(dict.fromkeys(part for each in conditions for part in parts_of(each, joint)))
    return Junction(joint, parts) if len(parts) > 1 else next(iter(parts), None)


def _product(left: Operand, sign: str, right: Operand) -> Expression:
    (above, first), (by, second) = _factored(left), _factored(right)
    if sign == "/" and not by:
        return Number(math.nan)
    scale: Callable[[float], float] = (lambda w: w * by) if sign == "*" else (lambda w: w / by)
    if second is None:
        inner = Sum.of(left)
        parts = [(scale(weight), term) for weight, term in inner.items()]
        return weighted([*parts, (1.0, scale(inner.constant))])
    if first is None and sign == "*":
        return weighted([(above, right)])
    if sign == "*" and isinstance(second, Call) and second.function in ("*", "/"):
        # From left to right, as it is written: a*(b/c) is a*b/c.
        before = _product(first or 1.0, "*", second.arguments[0])
        return weighted([(scale(above), _product(before, second.function, second.arguments[1]))])
    return weighted([(scale(above), Call(sign, (first or Number(1.0), second)))])


def _factored(value: Operand) -> tuple[float, Expression | None]:
    """As a number times a term; None if it is only a number."""
    inner = Sum.of(value)
    if not inner.terms:
        return inner.constant, None
    if len(inner.terms) == 1 and not inner.constant:
        return inner.weights[0], inner.terms[0]
    return 1.0, inner
