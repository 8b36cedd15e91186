"""Prepared columns, and conditions on them, as SQL expressions over the raw table."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, time
from functools import cached_property

import sqlglot
from sqlglot import exp

from cplcore.export.sql_dialects import ENGINES, Dialect
from cplcore.review.analysis import Analysis
from cplcore.review.conditions import NAMES, Condition
from cplcore.tables import Recipe
from cplcore.tables.kinds import Kind

ROW = "t"
"""The table's alias. Without one, SQLite takes the name of an absent column for a string."""

FEATURES = {
    "log": "LN(CASE WHEN x > 0 THEN x END)",
    "reciprocal": "(1 / NULLIF(x, 0))",
    "square": "(x * x)",
    "root": "SQRT(CASE WHEN x >= 0 THEN x END)",
    "product": "(x * y)",
    "ratio": "(x / NULLIF(y, 0))",
    "days": "(x / 86400)",  # here x is the seconds between the two dates
    "hours": "(x / 3600)",
    "minutes": "(x / 60)",
}
_SURE_DIGITS = 15  # a longer decimal literal may change on its way to a double


def filled(template: str, *parts: exp.Expr, dialect: str = "postgres") -> exp.Expr:
    """`template` with `parts` in the place of x, y and z. Users' text comes in only as a part."""
    places = dict(zip("xyz", parts, strict=False))
    return sqlglot.parse_one(template, dialect=dialect).transform(
        lambda node: places[node.name].copy() if isinstance(node, exp.Column) else node
    )


def literal(value: float) -> exp.Expr:
    if math.isinf(value):
        value = math.copysign(1e308, value)
    text = repr(abs(float(value))).removesuffix(".0")
    digits = exp.Literal(
        this=text + "e0" * (len(text) > _SURE_DIGITS and "e" not in text), is_string=False
    )
    return exp.Neg(this=digits) if value < 0 else digits


@dataclass(frozen=True)
class Columns:
    analysis: Analysis
    steps: Recipe
    dialect: str
    guessed: dict[str, Kind] = field(default_factory=dict, init=False)
    """The columns in the tests so far whose kinds the analysis does not show."""

    @property
    def engine(self) -> Dialect:
        return ENGINES[self.dialect]

    def number(self, name: str) -> exp.Expr:
        """In double precision, and NULL at a missing code or where a feature map is undefined."""
        for feature in self.steps.features:
            if feature.name == name and feature.takes == "date":
                moments = (self._own(self.engine.moment, self._plain(s)) for s in feature.sources)
                return filled(FEATURES[feature.kind], self._own(self.engine.seconds, *moments))
            if feature.name == name:
                return filled(FEATURES[feature.kind], *map(self.number, feature.sources))
        value = filled("CAST(x AS DOUBLE PRECISION)", self._plain(name))
        for code in self._codes(name):
            value = filled("NULLIF(x, y)", value, literal(code))
        return value

    def test(self, condition: Condition) -> exp.Expr:
        """True where `Condition.holds`; false or NULL elsewhere."""
        subject, values = self._sides(condition)
        if condition.relation not in ("=", "!="):
            return filled(f"x {condition.relation} y", subject, *values)
        equal, gap = condition.relation == "=", subject.is_(exp.null())
        if not values:
            return gap if equal else exp.not_(gap)
        listed: exp.Expr = subject.isin(*values) if len(values) > 1 else subject.eq(values[0])
        if not equal:
            listed = exp.not_(listed) if len(values) > 1 else subject.neq(values[0])
        return exp.or_(listed, gap) if equal == ("" in condition.values) else listed

    def _sides(self, condition: Condition) -> tuple[exp.Expr, list[exp.Expr]]:
        name, part = condition.column, condition.part
        texts = [text for text in condition.values if text]
        if part:
            places = (NAMES[part].index(t) + 1 if part in NAMES else float(t) for t in texts)
            subject = self._own(getattr(self.engine, part), self._plain(name))
            return subject, [*map(literal, places)]
        if (kind := self._kinds.get(name)) is None:
            kind = self.guessed[name] = self._likely_kind(condition)
        match kind:
            # A column that was empty counts as numbers, but may hold words by now.
            case "number" if texts or self._codes(name) or name not in self.analysis.source.kinds:
                return self.number(name), [literal(float(text)) for text in texts]
            case "date" if any(":" in text for text in texts):
                cast = self.engine.moment
                texts = [str(datetime.fromisoformat(text)) for text in texts]
            case "date":
                cast = self.engine.day
                texts = [str(datetime.fromisoformat(text).date()) for text in texts]
            case "time":
                cast, texts = self.engine.time, [str(time.fromisoformat(text)) for text in texts]
            case _:
                cast = "x"
        values = [self._own(cast, exp.Literal.string(text)) for text in texts]
        return self._own(cast, self._plain(name)), values

    def _codes(self, name: str) -> list[float]:
        """The missing codes that apply to one of the table's own columns."""
        codes = self.steps.missing_codes if self._kinds.get(name) != "text" else ()
        return [code.value for code in codes if not code.columns or name in code.columns]

    def _plain(self, name: str) -> exp.Expr:
        for join in self.steps.joins:
            if join.name == name:
                return self._own(self.engine.join, self._plain(join.date), self._plain(join.time))
        return exp.Column(this=exp.Identifier(this=name, quoted=True), table=exp.to_identifier(ROW))

    def _own(self, template: str, *parts: exp.Expr) -> exp.Expr:
        return filled(template, *parts, dialect=self.dialect)

    @cached_property
    def _kinds(self) -> dict[str, Kind]:
        """Those that are recorded. Without them, as far as the columns' uses show them."""
        analysis, steps = self.analysis, self.steps
        numeric = (
            *analysis.recipe.columns,
            *analysis.source.options.number_columns,
            *(name for rule in analysis.rules for name in rule.coef),
            *(name for code in steps.missing_codes for name in code.columns),
            *(feature.name for feature in steps.features),
        )
        return {
            **dict.fromkeys(analysis.source.options.text_columns, "text"),
            **dict.fromkeys(numeric, "number"),
            **{name: feature.takes for feature in steps.features for name in feature.sources},
            **{join.name: "date" for join in steps.joins},
            **analysis.source.kinds,
        }

    def _likely_kind(self, condition: Condition) -> Kind:
        """By the look of the values. Digits in quotes match both a number and a text."""
        texts = [text for text in condition.values if text]
        if condition.relation in ("=", "!="):
            coded = any(not code.columns for code in self.steps.missing_codes)
            digits = self.engine.coerces and all(map(str.isdecimal, texts))
            digits &= not (coded and "" in condition.values)  # a code is a gap only in numbers
            if digits or not all(re.fullmatch(r"(?!0\d+$)[-+.:\deTZ ]+", t) for t in texts):
                return "text"
        readers = {"number": float, "date": datetime.fromisoformat, "time": time.fromisoformat}
        kind: Kind
        for kind in ("number", "date", "time") if texts else ():
            with suppress(ValueError):
                [*map(readers[kind], texts)]
                return kind
        return "text"
