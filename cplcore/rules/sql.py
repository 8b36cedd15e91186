"""Terms and conditions as SQL, in which NULL stands for a gap."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache, reduce

import sqlglot
from sqlglot import exp

from cplcore.kinds import Kind
from cplcore.rules.expressions import (
    BLANK,
    SECONDS,
    Aggregate,
    ByCategory,
    Call,
    Column,
    Comparison,
    Condition,
    DatePart,
    Elapsed,
    Expression,
    If,
    Joined,
    Junction,
    Number,
    Shifted,
    Sum,
    Window,
)
from cplcore.rules.functions import FUNCTIONS
from cplcore.rules.sql_dialects import ENGINES
from cplcore.rules.values import are_days, kind_among, read_value

ROW = "t"
"""The table's alias. Without one, SQLite takes the name of an absent column for a string."""

_SURE_DIGITS = 15  # a longer decimal literal may change on its way to a double


@dataclass(frozen=True)
class SqlPrinter:
    dialect: str
    kinds: Mapping[str, Kind]
    """Of the table's own columns. Any other column is one that the query has worked out."""
    scope: Condition | None
    """The filters, among whose rows the previous one and sums are taken."""
    position: str
    """The column that numbers the rows."""

    def number(self, expression: Expression) -> exp.Expr:
        """In double precision."""
        match expression:
            case Column(name):
                return self._double(column(name)) if name in self.kinds else column(name)
            case Number(value):
                return literal(value)
            case Sum():
                return self._sum(expression)
            case Call(function, arguments):
                if expression == BLANK:
                    return exp.null()
                return filled(FUNCTIONS[function].sql, *map(self._argument, arguments))
            case If(condition, then, otherwise):
                choice = exp.case().when(self.test(condition), self.number(then), copy=False)
                return choice.else_(self.number(otherwise), copy=False)
            case ByCategory(subject, categories, numbers):
                choice = exp.case()
                for category, value in zip(categories, numbers, strict=True):
                    test = self.test(Comparison(subject, "=", (category,)))
                    choice = choice.when(test, literal(value), copy=False)
                return self._double(choice)
            case Shifted() | Aggregate():
                return self._window(expression)
            case Elapsed(unit, end, start):
                timed = kind_among(end, self.kinds) == "time"
                piece = "clock_seconds" if timed else "seconds"
                seconds = self._own(piece, self._cells(start), self._cells(end))
                return filled("(x / y)", self._double(seconds), literal(SECONDS[unit]))
            case DatePart(part, date):
                return self._double(self._own(part, self._cells(date)))
        raise TypeError(expression)

    def test(self, condition: Condition) -> exp.Expr:
        """True where it holds; false or NULL elsewhere."""
        if isinstance(condition, Junction):
            join = exp.and_ if condition.joint == "and" else exp.or_
            return join(*map(self.test, condition.conditions), copy=False)
        subject, values = self._sides(condition)
        if condition.is_ordering:
            return filled(f"x {condition.relation} y", subject, *values)
        equal, gap = condition.relation == "=", subject.is_(exp.null())
        if not values:
            return gap if equal else exp.not_(gap)
        listed: exp.Expr = subject.isin(*values) if len(values) > 1 else subject.eq(values[0])
        if not equal:
            listed = exp.not_(listed) if len(values) > 1 else subject.neq(values[0])
        return exp.or_(listed, gap) if equal == ("" in condition.values) else listed

    def _sides(self, comparison: Comparison) -> tuple[exp.Expr, list[exp.Expr]]:
        subject, texts = comparison.subject, tuple(filter(None, comparison.values))
        kind = kind_among(subject, self.kinds) or "number"
        values = [read_value(text, subject, kind) for text in texts]
        # A column that was empty counts as numbers, but may hold words by now.
        if kind == "text" or not texts:
            return self._cells(subject), [*map(exp.Literal.string, texts)]
        if kind == "number":
            return self.number(subject), [literal(v) for v in values if isinstance(v, float)]
        cast = "time" if kind == "time" else "date" if are_days(texts) else "moment"
        written = (v.date() if isinstance(v, datetime) and cast == "date" else v for v in values)
        literals = [self._own(cast, exp.Literal.string(str(each))) for each in written]
        return self._own(cast, self._cells(subject)), literals

    def _cells(self, expression: Expression) -> exp.Expr:
        """As what they are: numbers, dates, times of day or text."""
        if isinstance(expression, Joined):
            return self._own("join", self._cells(expression.date), self._cells(expression.time))
        return (
            column(expression.name) if isinstance(expression, Column) else self.number(expression)
        )

    def _sum(self, total: Sum) -> exp.Expr:
        """In the evaluator's order, so that even the last bit is the same."""
        signed = [
            (
                w < 0,
                self.number(t) if abs(w) == 1 else filled("x * y", literal(abs(w)), self.number(t)),
            )
            for w, t in total.items()
        ]
        if total.constant or not signed:
            signed.append((total.constant < 0, literal(abs(total.constant))))
        (minus, first), *rest = signed
        added = reduce(
            lambda sum_, each: (exp.Sub if each[0] else exp.Add)(this=sum_, expression=each[1]),
            rest,
            exp.Neg(this=exp.Paren(this=first)) if minus else first,
        )
        return exp.Paren(this=added)

    def _argument(self, expression: Expression) -> exp.Expr:
        """Engines divide whole numbers without a remainder, and read 0.1 as a decimal type."""
        value = self.number(expression)
        return self._double(value) if isinstance(expression, Number | If) else value

    def _window(self, window: Window) -> exp.Expr:
        order = [window.order] if isinstance(window, Shifted) and window.order else []
        known = [Comparison(each, "!=", ("",)) for each in (*window.per, *order)]
        tests = [self.test(each) for each in (*known, self.scope) if each is not None]
        taking_part = [filled("CASE WHEN x THEN 1 END", exp.and_(*tests))] if tests else []
        if isinstance(window, Aggregate):
            function, sorting = "SUM(x)" if window.function == "sum" else "AVG(x)", None
        else:
            function = "LAG(x)" if window.direction == "previous" else "LEAD(x)"
            keys = [*map(self._cells, order), column(self.position)]
            sorting = exp.Order(expressions=keys)
        over = exp.Window(
            this=filled(function, self._argument(window.value)),
            partition_by=[*taking_part, *map(self._cells, window.per)],
            order=sorting,
        )
        return filled("(x * y)", *taking_part, over) if taking_part else over

    def _double(self, value: exp.Expr) -> exp.Expr:
        return filled("CAST(x AS DOUBLE PRECISION)", value)

    def _own(self, piece: str, *parts: exp.Expr) -> exp.Expr:
        return filled(getattr(ENGINES[self.dialect], piece), *parts, dialect=self.dialect)


def column(name: str) -> exp.Column:
    return exp.Column(this=exp.Identifier(this=name, quoted=True), table=exp.to_identifier(ROW))


def literal(value: float) -> exp.Expr:
    if math.isinf(value):
        value = math.copysign(1e308, value)
    text = repr(abs(float(value))).removesuffix(".0")
    digits = exp.Literal(
        this=text + "e0" * (len(text) > _SURE_DIGITS and "e" not in text), is_string=False
    )
    return exp.Paren(this=exp.Neg(this=digits)) if value < 0 else digits


def filled(template: str, *parts: exp.Expr, dialect: str = "postgres") -> exp.Expr:
    """`template` with `parts` in the place of x and y. Users' text comes in only as a part."""
    places = dict(zip("xy", parts, strict=False))
    return _parsed(template, dialect).transform(
        lambda node: places[node.name].copy() if isinstance(node, exp.Column) else node
    )


@cache
def _parsed(template: str, dialect: str) -> exp.Expr:
    return sqlglot.parse_one(template, dialect=dialect)
