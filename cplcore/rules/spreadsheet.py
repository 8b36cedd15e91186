"""Terms and conditions as spreadsheet formulas for one row, in which an error stands for a gap."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, time
from itertools import accumulate

from xlsxwriter.utility import xl_col_to_name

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
from cplcore.rules.values import Value, are_days, kind_among, read_value

# Excel takes 8,192 characters in a formula, 64 levels of brackets, 255 arguments, and 255
# characters in a literal. A part past these bounds gets a cell of its own, so no whole is too big.
_LONGEST_PART, _DEEPEST_PART, _MOST_ARGUMENTS, _LONGEST_LITERAL = 1200, 40, 200, 120

_PARTS = {"hour": "HOUR({})", "weekday": "WEEKDAY({},2)"}
_TO_THE_SECOND = "ROUND(({})*86400,0)"  # dates are fractions of days, and not exact


class FormulaPrinter:
    """Writes for the first of `rows`, so that the formulas can be filled down to the last.

    `positions` are the columns' places in the sheet. `working` gathers the formulas of further
    cells, which go in the columns from `first_free` on.
    """

    def __init__(
        self,
        positions: Mapping[str, int],
        kinds: Mapping[str, Kind],
        rows: range,
        first_free: int,
        scope: Condition | None,
    ) -> None:
        self.positions, self.kinds, self.rows = positions, kinds, rows
        self.first_free, self.scope = first_free, scope
        self.working: list[str] = []
        self.named: dict[str, str] = {}
        """What to write for a column that is not one of the table's."""

    def cell(self, place: int, below: int = 0) -> str:
        return f"{xl_col_to_name(place)}{self.rows[0] + below}"

    def number(self, expression: Expression) -> str:
        return self._short(self._number(expression))

    def test(self, condition: Condition) -> str:
        """TRUE or FALSE, and never an error."""
        if isinstance(condition, Junction):
            return self._joined(condition.joint.upper(), [*map(self.test, condition.conditions)])
        subject, texts = condition.subject, tuple(filter(None, condition.values))
        kind = kind_among(subject, self.kinds) or "number"
        if kind == "text":
            cell = self._cells(subject)
            listed = [f"EXACT({cell},{_text(text)})" for text in condition.values]
        else:
            own, relation = self.number(subject), condition.relation.removeprefix("!")
            pairs = (
                _sides(own, read_value(text, subject, kind), are_days(texts)) for text in texts
            )
            listed = [f"IFERROR({left}{relation}{right},FALSE)" for left, right in pairs]
            listed += [f"ISERROR({own})"] * ("" in condition.values)
        met = self._joined("OR", listed)
        return f"NOT({met})" if condition.relation == "!=" else met

    def _number(self, expression: Expression) -> str:
        match expression:
            case Column(name):
                return self.named.get(name) or as_number(self._cells(expression))
            case Number(value):
                return literal(value) if value >= 0 else f"({literal(value)})"
            case Sum():
                return self._sum(expression)
            case Call(function, arguments):
                if expression == BLANK:
                    return "NA()"
                given = dict(zip("xy", map(self.number, arguments), strict=False))
                return FUNCTIONS[function].spreadsheet.format(**given)
            case If(condition, then, otherwise):
                return f"IF({self.test(condition)},{self.number(then)},{self.number(otherwise)})"
            case ByCategory(subject, categories, numbers):
                steps = tuple(If(Comparison(subject, "=", (each,))) for each in categories)
                listed = Comparison(subject, "=", categories)
                return self._number(If(listed, Sum(steps, numbers), BLANK))
            case Shifted() | Aggregate():
                return self._window(expression)
            case Elapsed(unit, end, start):
                return f"(ROUND(({self.number(end)}-{self.number(start)})*86400,3)/{SECONDS[unit]})"
            case DatePart(part, date):
                return _PARTS.get(part, f"{part.upper()}({{}})").format(self.number(date))
            case Joined(date, clock):
                return f"(INT({self.number(date)})+{self.number(clock)})"
        raise TypeError(expression)

    def _cells(self, expression: Expression) -> str:
        if isinstance(expression, Column) and expression.name in self.positions:
            return self.cell(self.positions[expression.name])
        return self.number(expression)

    def _sum(self, total: Sum) -> str:
        text = ""
        for weight, term in total.items():
            factor = f"{literal(abs(weight))}*" * (abs(weight) != 1)
            text = self._short(f"{text}{'-' if weight < 0 else '+'}{factor}{self.number(term)}")
        if total.constant or not text:
            text += f"{'-' if total.constant < 0 else '+'}{literal(abs(total.constant))}"
        return f"({text.removeprefix('+')})"

    def _joined(self, function: str, tests: Sequence[str]) -> str:
        parts: list[str] = []
        for test in dict.fromkeys(tests):
            parts.append(test)
            if len(parts) >= _MOST_ARGUMENTS or _is_long(",".join(parts)):
                parts = [self.cell(self._put(f"{function}({','.join(parts)})"))]
        return parts[0] if len(parts) == 1 else f"{function}({','.join(parts)})"

    def _window(self, window: Window) -> str:
        values = self._put(self.number(window.value))
        order = window.order if isinstance(window, Shifted) else None
        known = [Comparison(each, "!=", ("",)) for each in (*window.per, order) if each]
        tests = [self.test(each) for each in (*known, self.scope) if each]
        step = -1 if isinstance(window, Shifted) and window.direction == "previous" else 1
        if isinstance(window, Shifted) and not tests and self.rows[0] > 1:
            return as_number(self.cell(values, step))
        key = "&CHAR(9)&".join(['"key"', *map(self._cells, window.per)])
        keys = self._put(f'IF({self._joined("AND", tests or ["TRUE"])},{key},"")')
        alike = f'EXACT({self._range(keys)},{self.cell(keys)})*({self.cell(keys)}<>"")'
        if isinstance(window, Aggregate):
            total = f"SUMPRODUCT({alike},{self._range(values)})"
            count = f"SUMPRODUCT({alike}*ISNUMBER({self._range(values)}))"
            divisor = count if window.function == "mean" else f"({count}>0)"
            return as_number(self.cell(self._put(f"{total}/{divisor}")))
        lines = f"ROW({self._range(keys)})"
        before = f"({lines}<=ROW({self.cell(keys)}))"
        if order is not None:
            by = self._put(self._cells(order))
            all_, own = self._range(by), self.cell(by)
            before = f"(({all_}<{own})+({all_}={own})*{before})"
        ranks = self._put(f"SUMPRODUCT({alike}*{before})")
        beside = f"({self._range(ranks)}={self.cell(ranks)}{step:+})"
        place = self.cell(self._put(f"SUMPRODUCT({alike}*{beside}*({lines}-{self.rows[0] - 1}))"))
        found = self._put(f"IF({place}>0,INDEX({self._range(values)},{place}),NA())")
        return as_number(self.cell(found))

    def _range(self, place: int) -> str:
        letter = xl_col_to_name(place)
        return f"{letter}${self.rows[0]}:{letter}${self.rows[-1]}"

    def _short(self, formula: str) -> str:
        return as_number(self.cell(self._put(formula))) if _is_long(formula) else formula

    def _put(self, formula: str) -> int:
        """Give a formula a working cell, which is blank in the place of an error."""
        whole = blank_on_error(formula)
        if whole not in self.working:
            self.working.append(whole)
        return self.first_free + self.working.index(whole)


def as_number(cell: str) -> str:
    """A spreadsheet takes a blank cell for 0. This divides by FALSE there, which is an error."""
    return f"({cell}/ISNUMBER({cell}))"


def blank_on_error(formula: str) -> str:
    return f'=IFERROR({formula},"")'


def literal(value: float) -> str:
    return repr(float(value)).removesuffix(".0").upper()


def _is_long(formula: str) -> bool:
    depths = accumulate(1 if sign == "(" else -1 for sign in re.findall("[()]", formula))
    return len(formula) > _LONGEST_PART or max(depths, default=0) > _DEEPEST_PART


def _sides(subject: str, value: Value, whole_days: bool) -> tuple[str, str]:
    if isinstance(value, float):
        return subject, literal(value)
    if isinstance(value, datetime):
        day = f"DATE({value.year},{value.month},{value.day})"
        if whole_days:
            return f"INT({subject})", day
        return _TO_THE_SECOND.format(subject), _TO_THE_SECOND.format(
            f"{day}+{_clock(value.time())}"
        )
    assert isinstance(value, time)
    return _TO_THE_SECOND.format(subject), _TO_THE_SECOND.format(_clock(value))


def _clock(at: time) -> str:
    return f"TIME({at.hour},{at.minute},{at.second})"


def _text(text: str) -> str:
    """A literal with no tab or line end, either of which would end the cell when it is pasted."""
    pieces = (text[at : at + _LONGEST_LITERAL] for at in range(0, len(text) or 1, _LONGEST_LITERAL))
    quoted = "&".join('"{}"'.format(piece.replace('"', '""')) for piece in pieces)
    return re.sub("[\0-\x1f\x85\u2028\u2029]", lambda c: f'"&UNICHAR({ord(c[0])})&"', quoted)
