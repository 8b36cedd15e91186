"""The one grammar for equations, conditions and filters. Text is parsed, and never run as code.

rule       = sum "=" sum ["within" number] ["where" condition]
condition  = clause {"or" clause}          clause = test {"and" test}
test       = "(" condition ")" | sum relation value {"or" value}
sum        = product {("+" | "-") product}    product = power {("*" | "/") power}
power      = ["-"] atom ["^" power]           atom = column | number | "(" sum ")" | function
"""

import math
import re
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple, get_args

import pandas as pd

from cplcore.errors import InputError
from cplcore.kinds import Kind, column_named, kind_of
from cplcore.rules import expressions as tree
from cplcore.rules.equation import Equation
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Column, Comparison, Condition, Expression, Number, Window
from cplcore.rules.functions import FUNCTIONS
from cplcore.rules.scanner import Scanner, TooDeep
from cplcore.rules.text import GAP, KEYWORDS

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_RELATION = r"==|!=|<>|<=|>=|[=<>≤≥≠]"
_RELATIONS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_KEYWORD = rf"(?:{'|'.join(KEYWORDS)})\b"
_SYNONYMS = {"ln": "log", "ceiling": "ceil", "lag": "previous", "lead": "next"}
# After "and" or "or", a relation that comes before the next of those words starts a new test.
_TEST = rf'(?:(?!\s(?:and|or)\s)[^"|]|"[^"]*")*?(?:{_RELATION})'
_MOST_NODES = 1500  # terms are walked by recursion, and their tolerances are larger still
_MOST_FACTORS = 20
_MOST_NESTED = 5  # SQL repeats a function's arguments, so each level multiplies its length
_EXAMPLE = "color = green or fare >= 5"


class Typed(NamedTuple):
    equation: Equation
    within: float | None
    where: Condition | None


def parse_rule(text: str, table: pd.DataFrame) -> Typed:
    """From text such as `total = qty*price + 3.3 within 0.01 where color = green`."""
    parser = _Parser(text, table, "equation", "total = fare + tip + 3.3")
    scan = parser.scan
    left = parser.sum()
    scan.expect("=")
    right = parser.sum()
    within = abs(parser.number()) if scan.word("within") else None
    where = parser.condition() if scan.word("where") else None
    scan.expect_end()
    _check(left - right, table)
    equation, lead = Equation.between(left, right)
    _check(equation.difference, table)
    return Typed(equation, within and within / abs(lead), where and _check(where, table))


def parse_condition(text: str, table: pd.DataFrame) -> Condition | None:
    """From text such as `color = green and (hour(at) >= 20 or weekday(at) = Sat or Sun)`."""
    if not text.strip():
        return None
    parser = _Parser(text, table, "condition", _EXAMPLE)
    return _check(parser.whole_condition(), table)


def parse_filter(text: str, table: pd.DataFrame | None = None) -> Condition:
    """A condition whose words need not occur in `table`, which may hold only the first rows.

    With no table, all that stands before a relation is a column's name, or a part of its dates.
    """
    return _Parser(text, table, "filter", _EXAMPLE).whole_condition()


def _check(node: Any, table: pd.DataFrame) -> Any:
    """Refuse now what could not be worked out, saved or exported later."""
    nodes = list(node.nodes())
    if len(nodes) > _MOST_NODES:
        raise InputError("The rule is too long.")
    for each in nodes:
        own = [each.value] if isinstance(each, Number) else []
        own += [*each.weights, each.constant] if isinstance(each, tree.Sum) else []
        if not all(map(math.isfinite, own)):
            raise InputError("The rule divides by zero, or a number in it is too large.")
        if isinstance(each, Window) and sum(isinstance(n, Window) for n in each.nodes()) > 1:
            raise InputError(f"{each} reads other rows twice over. Only once is possible.")
    if _nesting(node) > _MOST_NESTED:
        raise InputError(f"At most {_MOST_NESTED} functions can stand inside one another.")
    first = Evaluator(table.head(100))
    (first.holds if isinstance(node, Condition) else first.numbers)(node)
    return node


def _nesting(node: tree.Node) -> int:
    is_function = isinstance(node, tree.Call) and node.function not in ("*", "/")
    return is_function + max(map(_nesting, node.children), default=0)


class _Parser:
    def __init__(self, text: str, table: pd.DataFrame | None, what: str, example: str) -> None:
        self.table, self.is_filter = table, what == "filter"
        self.scan = Scanner(text, () if table is None else table.columns, what, example)
        self.closers = ""
        """The signs that end a bare value here, because a bracket is open."""

    # Terms

    def sum(self) -> Expression:
        parts = [(1.0, self.product())]
        while sign := self.scan.take("[-−+]"):
            parts.append((1.0 if sign[0] == "+" else -1.0, self.product()))
        return parts[0][1] if len(parts) == 1 else tree.weighted(parts)

    def product(self) -> Expression:
        """Leading numbers are multiplied in last, so that 100*(a - b)/a keeps its bracket."""
        scan, result = self.scan, self.power()
        scale: Expression = Number(1.0)
        for _ in range(_MOST_FACTORS):
            if scan.sign("/"):
                result = result / self.power()
            elif isinstance(result, Number) and (scan.sign("*") or self._factor_follows()):
                scale, result = scale * result, self.power()
            elif scan.sign("*"):
                result = result * self.power()
            else:
                return scale * result
        raise InputError(f"A product may have at most {_MOST_FACTORS} factors.")

    def power(self) -> Expression:
        with self.scan.deeper():
            if not self.scan.name_ahead():
                if self.scan.sign("-"):
                    return -self.power()
                if self.scan.sign("+"):
                    return self.power()
            base = self.atom()
            return base ** self.power() if self.scan.take(r"\^|\*\*") else base

    def atom(self) -> Expression:
        scan = self.scan
        name, digits, opening = scan.name_ahead(), scan.sees(_NUMBER), scan.sees(r"(\w+)\s*\(")
        if not name.startswith('"') and (quoted := scan.quoted()) is not None:
            return self.column(quoted)
        function = self._function(opening[1].lower()) if opening else None
        if opening and function and len(name) < len(opening[0]):
            scan.skip(len(opening[0]))
            return self._bracketed(function, ",)")
        if name and not (digits and len(digits[0]) >= len(name)):
            scan.skip(len(name))
            return Column(name)
        if digits:
            scan.take(_NUMBER)
            if not self.closers.count(",") and re.match(r",\d", scan.rest):
                raise InputError("Write numbers with a decimal point and no commas, as in 1234.5.")
            return Number(float(digits[0]))
        if scan.sign("("):
            return self._bracketed(self.sum, ")")
        if word := scan.sees(r"\w+"):
            self.column(word[0])
        return scan.fail("a column or a number")

    def column(self, name: str) -> Column:
        if self.table is not None:
            column_named(self.table, name)
        return Column(name)

    def number(self) -> float:
        start, value = self.scan.at, self.product()
        if not isinstance(value, Number) or not math.isfinite(value.value):
            self.scan.at = start
            self.scan.fail("a number")
        return value.value

    def _factor_follows(self) -> bool:
        """As in 2x, or 3(a + b)."""
        return bool(self.scan.sees(r'[^\W\d]|["(]')) and not self.scan.sees(_KEYWORD)

    def _bracketed(self, inside: Callable[[], Any], closers: str) -> Any:
        """What follows an opening bracket, and the closing one."""
        outer, self.closers = self.closers, closers
        try:
            found = inside()
        finally:
            self.closers = outer
        self.scan.expect(")")
        return found

    def _function(self, name: Any) -> Callable[[], Expression] | None:
        name = _SYNONYMS.get(name, name)
        if name in FUNCTIONS:
            return partial(self._call, name)
        if name in ("previous", "next", "sum", "mean"):
            return partial(self._window, name)
        if name in tree.SECONDS:
            return partial(self._elapsed, name)
        if name in get_args(tree.Part):
            return lambda: tree.DatePart(name, self.atom())
        return {"if": self._if, "by": self._by_category}.get(name)

    def _call(self, name: str) -> Expression:
        arguments = self._list(self.sum)
        if name in ("min", "max") and len(arguments) <= 4:
            return reduce(partial(tree.call, name), arguments)
        if name == "round" and len(arguments) == 1:
            arguments.append(Number(0.0))
        if len(arguments) != (arity := FUNCTIONS[name].arity):
            raise InputError(f"{name}() takes {'one value' if arity == 1 else 'two values'}.")
        return tree.call(name, *arguments)

    def _window(self, name: Any) -> Expression:
        value = self.sum()
        per = tuple(self._list(self.atom)) if self.scan.word("per") else ()
        if name in ("sum", "mean"):
            return tree.Aggregate(name, value, per)
        return tree.Shifted(value, per, self.atom() if self.scan.word("by") else None, name)

    def _elapsed(self, unit: tree.Unit) -> Expression:
        end = self.atom()
        self.scan.expect("-")
        return tree.Elapsed(unit, end, self.atom())

    def _if(self) -> Expression:
        condition = self.condition()
        self.scan.expect(",")
        then = self.sum()
        self.scan.expect(",")
        return tree.If(condition, then, self.sum())

    def _by_category(self) -> Expression:
        subject, numbers = self.atom(), {}
        while self.scan.sign(","):
            category = self._known(subject, self._value(":"))
            if category in numbers:
                raise InputError(f"by() lists {category!r} twice.")
            self.scan.expect(":")
            numbers[category] = self.number()
        if not numbers:
            raise InputError("by() takes a column and its numbers, as in by(zone, A: 5, B: 7).")
        return tree.ByCategory(subject, tuple(numbers), tuple(numbers.values()))

    def _list(self, item: Callable[[], Expression]) -> list[Expression]:
        items = [item()]
        while self.scan.sign(","):
            items.append(item())
        return items

    # Conditions

    def whole_condition(self) -> Condition:
        found = self.condition()
        self.scan.expect_end()
        return found

    def condition(self) -> Condition:
        clauses = [[self.test()]]
        while joint := self.scan.take(r"(and|or)\b"):
            if joint[1].lower() == "or":
                clauses.append([])
            clauses[-1].append(self.test())
        found = tree.any_of(map(tree.all_of, clauses))
        assert found is not None
        return found

    def test(self) -> Condition:
        scan, start = self.scan, self.scan.at
        if not scan.sees(rf"\([^()]*\)\s*(?:{_RELATION}|[-+*/^])") and scan.sign("("):
            try:
                with scan.deeper():
                    return self._bracketed(self.condition, ")")
            except _NoRelation:  # the bracket belongs to a term, as in ((a + b)/2) > 1
                scan.at = start
        subject = self.sum() if self.table is not None else self._named()
        if not (sign := scan.take(_RELATION)):
            what = "filter" if self.is_filter else "condition"
            raise _NoRelation(f"{scan.text[start:]!r} is not a {what}. Write one like {_EXAMPLE}.")
        relation: Any = _RELATIONS.get(sign[0], sign[0])
        if other := self._other_side(subject):
            return Comparison(other, relation, ("0",))
        return Comparison(subject, relation, tuple(self._values(subject)))

    def _named(self) -> Expression:
        if (quoted := self.scan.quoted()) is not None:
            return Column(quoted)
        found = self.scan.take(rf"(.+?)(?=\s*(?:{_RELATION}|$))")
        name = found[1] if found else ""
        dated = re.fullmatch(rf"(?i)({'|'.join(get_args(tree.Part))})\((.+)\)", name)
        part: Any = dated and dated[1].lower()
        return tree.DatePart(part, Column(dated[2].strip())) if dated else Column(name)

    def _other_side(self, subject: Expression) -> Expression | None:
        """If the subject is compared with other columns, its difference from them."""
        scan, start, kind = self.scan, self.scan.at, self._kind(subject)
        if kind in (None, "text") or scan.sees(_NUMBER + r"[-:]\d"):
            return None
        try:
            other = self.sum()
        except TooDeep:
            raise
        except InputError:
            other = Number(0.0)  # it may still be a value, and is judged as one
        if other.columns:
            return subject - other if kind == "number" else tree.Elapsed("days", subject, other)
        scan.at = start
        return None

    def _values(self, subject: Expression) -> list[str]:
        scan, values = self.scan, []
        while True:
            value = self._value()
            if value is None and not self.is_filter:
                raise InputError(
                    f"The condition on {str(subject)!r} lacks a value to compare with."
                )
            values.append(self._known(subject, value))
            if not scan.take(rf"\||or\s+(?!\s|{_TEST})"):
                return values

    def _value(self, closers: str = "") -> str | None:
        """In quotes, or bare up to the next value or test. "" is a gap."""
        scan, closers = self.scan, re.escape("|" + self.closers + closers)
        if scan.take(re.escape(GAP)):
            return ""
        if (quoted := scan.quoted()) is not None:
            return quoted
        bare = scan.take(rf"[^{closers}]+?(?=\s*(?:[{closers}]|$)|\s+or\s|\s+and\s{_TEST})")
        return bare[0] if bare else None

    def _known(self, subject: Expression, value: str | None) -> str:
        """The value as the table spells it. A misspelt word would silently match no row."""
        if not value:
            return ""
        if isinstance(subject, tree.DatePart) and (names := tree.NAMES.get(subject.part)):
            numbered = {str(place): name for place, name in enumerate(names, 1)}
            return numbered.get(value, value[:3].title())
        if self.table is None or self._kind(subject) != "text":
            return value
        held = [*Evaluator(self.table).cells(subject).dropna().unique()]
        alike = [each for each in held if each.casefold() == value.casefold()]
        if value not in alike and len(alike) == 1:
            return alike[0]
        if value not in alike and not self.is_filter:
            some = ", ".join(map(repr, held[:5]))
            raise InputError(f"No row has {value!r} in {str(subject)!r}. It holds {some}.")
        return value

    def _kind(self, subject: Expression) -> Kind | None:
        if self.table is None:
            return None
        return kind_of(self.table[subject.name]) if isinstance(subject, Column) else "number"


class _NoRelation(InputError):
    """What should be a test compares nothing."""
