"""Spreadsheet formulas that check a row against each equation, to paste beside the table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, time

from xlsxwriter.utility import xl_col_to_name

from cplcore.review.checking import Checker
from cplcore.review.conditions import NAMES, Condition
from cplcore.review.review import Review
from cplcore.review.rules import Rule, groups_of
from cplcore.tables import Recipe
from cplcore.tables.kinds import kind_of

FEATURES = {
    "log": "LN({0})",
    "reciprocal": "(1/{0})",
    "square": "POWER({0},2)",  # a spreadsheet reads -A2^2 as (-A2)^2
    "root": "SQRT({0})",
    "product": "({0}*{1})",
    "ratio": "({0}/{1})",
    # Dates are fractions of days, which are only good to about a microsecond.
    "days": "(ROUND(({1}-{0})*86400,3)/86400)",
    "hours": "(ROUND(({1}-{0})*86400,3)/3600)",
    "minutes": "(ROUND(({1}-{0})*86400,3)/60)",
}
_PARTS = {"hour": "HOUR({})", "weekday": "WEEKDAY({},2)", "month": "MONTH({})"}
_TO_THE_SECOND = "ROUND(({})*86400,0)"


def as_formulas(review: Review, view: int | None = None) -> str:
    """A line of headings and a line of formulas, parted by tabs, to paste at `paste_at`.

    Each equation gets its expected value and whether it holds. Both are blank for a row with a
    gap, and the second also for a row that the filters or its group's conditions leave out.
    """
    checker = Checker.of(review.analysis, view)
    sheet = _Sheet(review, review.analysis.steps_for(checker.columns))
    filters = [Condition(each.column, each.relation, each.values) for each in sheet.steps.filters]
    headings: list[str] = []
    formulas: list[str] = []
    for number, group in groups_of(checker.rules).items():
        conditions = [*filters, *(each for rule in group for each in rule.conditions)]
        for rule in group:
            title = f"Group {number}{f' ({rule.name})' * bool(rule.name)}"
            headings += [f"{title}: expected {rule.left}", f"{title}: {rule.left} holds"]
            expected = sheet.cell(len(review.reading.table.columns) + len(formulas))
            formulas += [sheet.expected(rule), sheet.holds(rule, expected, conditions)]
    # A heading starts with a word of ours and stays in one cell, so it cannot be a formula.
    lines = [[" ".join(heading.replace('"', "”").split()) for heading in headings], formulas]
    return "".join("\t".join(line) + "\n" for line in lines[_first_row(review) == 1 :])


def paste_at(review: Review) -> str:
    """The cell to the right of the table, just above its first row, as in G1."""
    return f"{xl_col_to_name(len(review.reading.table.columns))}{max(_first_row(review) - 1, 1)}"


def _first_row(review: Review) -> int:
    return review.reading.used.first_line or 2


@dataclass(frozen=True)
class _Sheet:
    review: Review
    steps: Recipe

    def cell(self, column: int) -> str:
        return f"{xl_col_to_name(column)}{_first_row(self.review)}"

    def expected(self, rule: Rule) -> str:
        names = list(rule.coef)[1:]
        terms = [
            f"{'-' if weight > 0 else '+'}{f'{_number(abs(weight))}*' * (abs(weight) != 1)}"
            f"{self._value(name)}"
            for name, weight in list(rule.coef.items())[1:]
        ]
        if rule.threshold or not terms:
            terms.append(f"{'-' if rule.threshold < 0 else '+'}{_number(abs(rule.threshold))}")
        right = "".join(terms).removeprefix("+")
        return f'=IF({self._known(names)},{right},"")' if names else f"={right}"

    def holds(self, rule: Rule, expected: str, conditions: Sequence[Condition]) -> str:
        tests = [f"ISNUMBER({expected})", self._known([rule.left]), *map(self._test, conditions)]
        within = f"ABS({self._value(rule.left)}-{expected})<={_number(rule.tolerance)}"
        return f'=IF({_all("AND", tests)},{within},"")'

    def _value(self, name: str) -> str:
        for feature in self.steps.features:
            if feature.name == name:
                return FEATURES[feature.kind].format(*map(self._value, feature.sources))
        for join in self.steps.joins:
            if join.name == name:
                return f"(INT({self._value(join.date)})+{self._value(join.time)})"
        return self.cell(self.review.reading.table.columns.get_loc(name))

    def _sources(self, name: str) -> list[str]:
        """The table's own columns from which a column is made."""
        made = {feature.name: feature.sources for feature in self.steps.features}
        made |= {join.name: (join.date, join.time) for join in self.steps.joins}
        return [s for each in made[name] for s in self._sources(each)] if name in made else [name]

    def _known(self, names: Sequence[str]) -> str:
        """That these numbers or dates are there, are no missing codes, and are defined."""
        own = list(dict.fromkeys(source for name in names for source in self._sources(name)))
        tests = [f"COUNT({','.join(map(self._value, own))})={len(own)}"]
        tests += (
            f"{self._value(name)}<>{_number(code.value)}"
            for code in self.steps.missing_codes
            for name in own
            if name in (code.columns or own) and kind_of(self.review.table[name]) == "number"
        )
        tests += (f"ISNUMBER({self._value(name)})" for name in names if name not in own)
        return _all("AND", tests)

    def _test(self, condition: Condition) -> str:
        value, relation = self._value(condition.column), condition.relation.removeprefix("!")
        texts = [text for text in condition.values if text]
        if kind_of(self.review.table[condition.column]) == "text":
            listed = [f"EXACT({value},{_text(text)})" for text in condition.values]
        else:
            known = self._known([condition.column])
            subject, others = self._sides(condition, value, texts)
            compared = [f"{subject}{relation}{other}" for other in others]
            listed = [f"IF({known},{_all('OR', compared)},FALSE)"] if compared else []
            listed += [f"NOT({known})"] * ("" in condition.values)
        return f"NOT({_all('OR', listed)})" if condition.relation == "!=" else _all("OR", listed)

    def _sides(self, condition: Condition, value: str, texts: list[str]) -> tuple[str, list[str]]:
        part, kind = condition.part, kind_of(self.review.table[condition.column])
        if part in NAMES:
            return _PARTS[part].format(value), [str(NAMES[part].index(t) + 1) for t in texts]
        if part or kind == "number":
            return _PARTS.get(part or "", "{}").format(value), [_number(float(t)) for t in texts]
        if kind == "time":
            others = [_clock(time.fromisoformat(text)) for text in texts]
        else:
            moments = [datetime.fromisoformat(text) for text in texts]
            days = [f"DATE({each.year},{each.month},{each.day})" for each in moments]
            if not any(":" in text for text in texts):
                return f"INT({value})", days
            others = [f"{day}+{_clock(at.time())}" for day, at in zip(days, moments, strict=True)]
        return _TO_THE_SECOND.format(value), [*map(_TO_THE_SECOND.format, others)]


def _all(function: str, tests: Iterable[str]) -> str:
    tests = list(dict.fromkeys(tests))
    return tests[0] if len(tests) == 1 else f"{function}({','.join(tests)})"


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0").upper()


def _clock(at: time) -> str:
    return f"TIME({at.hour},{at.minute},{at.second})"


def _text(text: str) -> str:
    """A literal with no tab or line end, either of which would end the cell when it is pasted."""
    quoted = '"{}"'.format(text.replace('"', '""'))
    return re.sub("[\0-\x1f\x85\u2028\u2029]", lambda c: f'"&UNICHAR({ord(c[0])})&"', quoted)
