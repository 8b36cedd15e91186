"""Reading an equation that the user types. It is parsed, and never run as code.

total = fare + 1.2*(tip - 1) + 3.3 within 0.01 where color = green
"""

import math
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from cplcore.errors import InputError
from cplcore.review.conditions import Condition, parse_conditions
from cplcore.tables.kinds import column_named

LONGEST = 2000  # characters
_DEEPEST = 50  # brackets

_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_WORD = re.compile(r"\w+")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_SIGNS = {sign: sign for sign in "+-*/()="} | {"−": "-", "×": "*", "·": "*", "÷": "/", "≈": "="}
_EXAMPLE = "Write one like total = fare + tip + 3.3."

Sum = dict[str | None, float]
"""Coefficients by column name, with the constant under None."""
Token = tuple[str, str]
"""A kind ("name", "number", "where", "within" or a sign) and its text."""


@dataclass(frozen=True)
class Typed:
    coef: dict[str, float]
    threshold: float
    within: float | None
    conditions: tuple[Condition, ...]


def parse_equation(text: str, table: pd.DataFrame) -> Typed:
    """Column names are matched as they are, spaces and signs included, or stand in quotes."""
    if len(text) > LONGEST:
        raise InputError(f"An equation may have at most {LONGEST:,} characters.")
    tokens = deque(_tokens(text, table))
    left = _sum(tokens, 0)
    _take(tokens, "=")
    terms = _added(left, _sum(tokens, 0), -1)
    within = float(_take(tokens, "number")) if _skip(tokens, "within") else None
    conditions = parse_conditions(_take(tokens, "where"), table) if tokens else ()
    constant = terms.pop(None, 0.0)
    coef = {name: value for name, value in terms.items() if name is not None and value}
    if not coef:
        raise InputError(f"The equation says nothing about any column. {_EXAMPLE}")
    lead = next(iter(coef.values()))
    coef = {name: value / lead for name, value in coef.items()}
    threshold = -constant / lead + 0.0
    if not all(map(math.isfinite, (threshold, within or 0, *coef.values()))):
        raise InputError("A number in the equation is too large.")
    return Typed(coef, threshold, within and within / abs(lead), conditions)


def _tokens(text: str, table: pd.DataFrame) -> Iterator[Token]:
    names = sorted(table.columns, key=len, reverse=True)
    token: Token = ("", "")
    while text := text.lstrip():
        number, word, quoted = (each.match(text) for each in (_NUMBER, _WORD, _QUOTED))
        name = next((name for name in names if _begins(text, name)), "")
        if name in ("within", "where") and token[0] in ("name", "number", ")"):
            name = ""  # after a term, it is the keyword and not the column
        if quoted and len(quoted[0]) >= len(name):
            token, length = ("name", quoted[1].replace('""', '"')), quoted.end()
        elif name and (not number or number.end() < len(name)):
            token, length = ("name", name), len(name)
        elif number:
            if re.match(r",\d", text[number.end() :]):
                raise InputError("Write numbers with a decimal point and no commas, as in 1234.5.")
            token, length = ("number", number[0]), number.end()
        elif word and word[0] == "where":
            token, length = ("where", text[word.end() :]), len(text)
        elif word:
            token, length = ("within" if word[0] == "within" else "name", word[0]), word.end()
        elif text[0] in _SIGNS:
            token, length = (_SIGNS[text[0]], text[0]), 1
        elif text[0] == "^":
            raise InputError(
                "A power is not linear. Add the square or the logarithms as new columns, and "
                "write the equation in those, as in log(y) = 1.5*log(x) + 2."
            )
        else:
            raise InputError(f"{text[0]!r} has no meaning in a linear equation. {_EXAMPLE}")
        if token[0] == "name":
            column_named(table, token[1])
        yield token
        text = text[length:]


def _begins(text: str, name: str) -> bool:
    """Whether `text` starts with the whole of `name`, and not with a longer word."""
    return text.startswith(name) and not re.fullmatch(r"\w\w", text[len(name) - 1 : len(name) + 1])


def _sum(tokens: deque[Token], depth: int) -> Sum:
    total = _product(tokens, depth)
    while tokens and tokens[0][0] in ("+", "-"):
        total = _added(total, _product(tokens, depth), 1)
    return total


def _product(tokens: deque[Token], depth: int) -> Sum:
    result = _factor(tokens, depth)
    while tokens and tokens[0][0] in ("*", "/", "name", "("):  # "2 fare" is 2*fare
        divide = _skip(tokens, "/")
        if not divide:
            _skip(tokens, "*")
        factor = _factor(tokens, depth)
        if not divide and result.keys() == {None}:
            result, factor = factor, result
        if factor.keys() != {None}:
            raise InputError(
                "The equation multiplies or divides by a column, so it is not linear. Add the "
                "product or the ratio as a new column first."
            )
        if divide and not factor[None]:
            raise InputError("The equation divides by zero.")
        by = factor[None]
        result = {name: value / by if divide else value * by for name, value in result.items()}
    return result


def _factor(tokens: deque[Token], depth: int) -> Sum:
    if depth > _DEEPEST:
        raise InputError("The equation has too many brackets or signs inside one another.")
    if _skip(tokens, "-"):
        return _added({}, _factor(tokens, depth + 1), -1)
    if _skip(tokens, "+"):
        return _factor(tokens, depth + 1)
    if _skip(tokens, "("):
        inner = _sum(tokens, depth + 1)
        _take(tokens, ")")
        return inner
    if tokens and tokens[0][0] == "name":
        return {_take(tokens, "name"): 1.0}
    return {None: float(_take(tokens, "number"))}


def _added(one: Sum, other: Sum, sign: int) -> Sum:
    return one | {name: one.get(name, 0.0) + sign * value for name, value in other.items()}


def _skip(tokens: deque[Token], kind: str) -> bool:
    return bool(tokens) and tokens[0][0] == kind and bool(tokens.popleft())


def _take(tokens: deque[Token], kind: str) -> str:
    if tokens and tokens[0][0] == kind:
        return tokens.popleft()[1]
    wanted = {"number": "a column or a number", "where": "the end"}.get(kind, repr(kind))
    found = f"has {tokens[0][1].strip()!r}" if tokens else "ends"
    raise InputError(f"The equation {found} where {wanted} should be. {_EXAMPLE}")
