"""Terms and conditions as the text that users read, and can type back."""

import math
import re
from fractions import Fraction

from cplcore.rules.expressions import (
    Aggregate,
    ByCategory,
    Call,
    Column,
    Comparison,
    DatePart,
    Elapsed,
    If,
    Joined,
    Junction,
    Node,
    Number,
    Shifted,
    Sum,
)

GAP = "(gap)"
KEYWORDS = ("where", "within", "and", "or", "per", "by")
LARGEST_DENOMINATOR = 400  # enough for the days of a year
_LONGEST_DIVISOR = 7  # characters, as of 36500, 365.25 or a rate of exchange

# How tightly a piece of text holds together. It gets brackets in a place that asks for more.
_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_PLAIN_NAME = re.compile(r"[^\W\d][\w.%]*( [\w.%]+)*")
_PLAIN_VALUE = re.compile(r'[^\s"|(),=<>]+( [^\s"|(),=<>]+)*')


def number(value: float) -> str:
    """Every digit that the value has, short of the last few that arithmetic leaves behind.

    A recurring decimal is written as a fraction.
    """
    text = f"{value + 0.0:.14g}"
    if len(text) > 12 and math.isfinite(value):
        fraction = Fraction(value).limit_denominator(LARGEST_DENOMINATOR)
        if abs(fraction.numerator) < 1000 and math.isclose(fraction, value, rel_tol=1e-14):
            return str(fraction)
        if (
            1e-12 < abs(value) < 1e12
            and len(divisor := f"{1 / abs(value):.14g}") <= _LONGEST_DIVISOR
        ):
            return f"{'-' * (value < 0)}1/{divisor}"
    return text


def interval(low: float, high: float) -> str:
    """In words, to two digits of its width."""
    if not math.isfinite(high - low):
        return "not determined"
    if low == high:
        return f"exactly {number(float(f'{low:.10g}'))}"
    decimals = 1 - math.floor(math.log10(high - low))
    return " to ".join(number(round(end, decimals)) for end in (low, high))


def written(node: Node) -> str:
    """A column that stands alone keeps its bare name."""
    return f"{node.name}" if isinstance(node, Column) else _text(node)[0]


def written_sum(total: Sum, constant: str | None = None, bare: bool = False) -> str:
    """With `constant` in the place of its own if one is given; with `bare`, no name in quotes."""
    parts = [(weight < 0, _weighted(abs(weight), term, bare)) for weight, term in total.items()]
    if constant is not None:
        parts.append((False, constant))
    elif total.constant or not parts:
        parts.append((total.constant < 0, number(abs(total.constant))))
    if parts[0][0]:  # 100 - a, not -a + 100
        parts.sort(key=lambda part: part[0])
    rest = "".join(f" {'-' if minus else '+'} {text}" for minus, text in parts)
    return f"{'-' if parts[0][0] else ''}{rest[3:]}"


def name_text(name: object, bare: bool = False) -> str:
    """In quotes if it could be read as something else. A `bare` one only if that is a number."""
    text = f"{name}"
    if bare:
        plain = not re.fullmatch(r"[\d.]+", text) or not isinstance(name, str)
    else:
        plain = bool(_PLAIN_NAME.fullmatch(text)) and not _has_keyword(text)
    return text if plain else _quoted(text)


def _text(node: Node) -> tuple[str, int]:
    match node:
        case Column(name):
            return name_text(name), _ATOM
        case Number(value):
            text = number(value)
            return text, _SUM if value < 0 else _PRODUCT if "/" in text else _ATOM
        case Sum():
            alone = len(node.terms) == 1 and not node.constant and node.weights[0] > 0
            return written_sum(node), _PRODUCT if alone else _SUM
        case Call("*" | "/" as sign, (left, right)):
            return f"{_within(left, _PRODUCT)}{sign}{_within(right, _POWER)}", _PRODUCT
        case Call("^", (base, power)):
            return f"{_within(base, _ATOM)}^{_within(power, _ATOM)}", _POWER
        case Comparison(subject, relation, values):
            return f"{written(subject)} {relation} {' or '.join(map(_value, values))}", _ATOM
        case Junction(joint, conditions):
            return f" {joint} ".join(_within(each, _ATOM) for each in conditions), _SUM
    name, inside = _function(node)
    return f"{name}({inside})", _ATOM


def _function(node: Node) -> tuple[str, str]:
    match node:
        case Call(function, arguments):
            return function, _listed(*arguments)
        case If(condition, then, otherwise):
            return "if", _listed(condition, then, otherwise)
        case ByCategory(subject, categories, numbers):
            pairs = zip(categories, numbers, strict=True)
            table = (f"{_value(category, ':')}: {number(value)}" for category, value in pairs)
            return "by", ", ".join([_listed(subject), *table])
        case Shifted(value, per, order, direction):
            return direction, _listed(value) + _after("per", *per) + _after("by", order)
        case Aggregate(function, value, per):
            return function, _listed(value) + _after("per", *per)
        case Elapsed(unit, end, start):
            return unit, f"{_listed(end)} - {_listed(start)}"
        case DatePart(part, date):
            return part, _listed(date)
        case Joined(date, time):
            return "join", _listed(date, time)
    raise TypeError(node)


def _weighted(weight: float, term: Node, bare: bool) -> str:
    text = name_text(term.name, bare) if isinstance(term, Column) else _within(term, _PRODUCT)
    if number(weight) == "1":
        return text
    reciprocal = isinstance(term, Call) and text.startswith("1/")
    return f"{number(weight)}{text[1:]}" if reciprocal else f"{number(weight)}*{text}"


def _within(node: Node, tightness: int) -> str:
    text, own = _text(node)
    return text if own >= tightness else f"({text})"


def _listed(*nodes: Node) -> str:
    return ", ".join(_text(node)[0] for node in nodes)


def _after(keyword: str, *nodes: Node | None) -> str:
    return f" {keyword} {_listed(*filter(None, nodes))}" if any(nodes) else ""


def _value(text: str, barred: str = "\n") -> str:
    if not text:
        return GAP
    plain = _PLAIN_VALUE.fullmatch(text) and barred not in text and not _has_keyword(text)
    return text if plain else _quoted(text)


def _has_keyword(text: str) -> bool:
    return any(word in KEYWORDS for word in text.lower().split())


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))
