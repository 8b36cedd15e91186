"""One SQL query that gives each row of the raw table the group that `Checker` gives it."""

from collections.abc import Sequence
from functools import reduce

import pandas as pd
from sqlglot import exp

from cplcore.errors import InputError
from cplcore.export.spreadsheet import with_columns
from cplcore.export.sql_columns import ROW, Columns, filled, literal
from cplcore.export.sql_dialects import ENGINES
from cplcore.review.analysis import Analysis
from cplcore.review.checking import Checker
from cplcore.review.conditions import Condition
from cplcore.review.rules import Admission, Rule, groups_of

DIALECTS = {name: engine.title for name, engine in ENGINES.items()}

_NO_FIT = -1e30  # below every score. NULL would not do: engines differ on GREATEST of a NULL.
_TABLE_PARTS = ("this", "db", "catalog")  # as sqlglot calls them, from the right
_HOW = """\
cpl_residuals: how far each row is off each equation; NULL where a value is missing.
cpl_scores: how likely each group is, if the row is within its tolerances and conditions.
A row's group is the likeliest one, or -1 if it fits none."""
_SETTLE = "To settle them, open the analysis with its table and export it again."


def as_sql(
    analysis: Analysis, view: int | None = None, dialect: str = "duckdb", table: str = "my_table"
) -> str:
    """A query for the table's columns and `group`. Dots in `table` part it from its schema."""
    if dialect not in DIALECTS:
        raise InputError(f"There is no dialect {dialect!r}. Choose from {', '.join(DIALECTS)}.")
    checker = Checker.of(analysis, view)
    groups = groups_of(checker.rules)
    columns = Columns(analysis, analysis.steps_for(checker.columns), dialect)
    residuals = {
        _off(rule).name: _residual(rule.admission, columns)
        for group in groups.values()
        for rule in group
    }
    scores = {f"cpl_score_{number}": _score(group, columns) for number, group in groups.items()}
    scored = _with(scores, exp.to_table("cpl_residuals"))
    query = (
        exp.select(
            *_own_columns(columns, [*residuals, *scores]),
            _likeliest(dict(zip(groups, scores, strict=True))).as_("group", quoted=True),
        )
        .from_("cpl_scores")
        .with_("cpl_residuals", _with(residuals, _table(table)))
        .with_("cpl_scores", scored)
    )
    return f"{_heading(checker, columns)}\n{query.sql(dialect, pretty=True)};\n"


def _heading(checker: Checker, columns: Columns) -> str:
    lines = [f"The groups of view {checker.split.number} of {checker.analysis.source.name}", ""]
    for number, group in groups_of(checker.rules).items():
        for rule in group:
            lines.append(f"Group {number}{f', {rule.name}' * bool(rule.name)}: {rule}")
            lines += (f"    {line}" for line in rule.note.splitlines())
    lines += ["", *_HOW.splitlines()]
    if columns.guessed:
        lines += [
            "",
            f"The kinds of these columns are guessed: {', '.join(columns.guessed)}.",
            _SETTLE,
        ]
    one_line = ("".join(c if c.isprintable() else " " for c in line) for line in lines)
    return "\n".join(f"-- {line}".rstrip("\\ ") for line in one_line)


def _table(name: str) -> exp.Table:
    parts = name.strip().split(".")
    if not all(parts) or len(parts) > len(_TABLE_PARTS):
        raise InputError(f"{name!r} is not a table's name. Write one like bills or sales.bills.")
    quoted = (exp.to_identifier(part, quoted=True) for part in reversed(parts))
    return exp.Table(**dict(zip(_TABLE_PARTS, quoted, strict=False)))


def _with(added: dict[str, exp.Expr], source: exp.Table) -> exp.Select:
    named = (exp.alias_(value, name) for name, value in added.items())
    return exp.select(exp.Star(), *named).from_(exp.alias_(source, ROW, table=True))


def _own_columns(columns: Columns, working: list[str]) -> list[exp.Expr]:
    """The table's. They have to be listed if one of them must give up the name `group`."""
    analysis = columns.analysis
    steps = analysis.recipe.adding(*analysis.made.joins, *analysis.made.features)
    made = {*(join.name for join in steps.joins), *(each.name for each in steps.features)}
    used = (name for rule in analysis.rules for name in rule.columns)
    known = analysis.source.kinds or dict.fromkeys([*steps.roles, *used])
    names = [name for name in known if name not in made]
    if "group" not in map(str.lower, names):
        return [exp.Star(except_=[*map(exp.column, working)] * columns.engine.excludes)]
    lower = with_columns(pd.DataFrame(columns=[*map(str.lower, names)]), group=[]).columns
    return [
        column if len(new) == len(name.lower()) else column.as_(new, quoted=True)
        for name, new in zip(names, lower, strict=False)
        for column in [exp.Column(this=exp.Identifier(this=name, quoted=True))]
    ]


def _off(rule: Rule) -> exp.Expr:
    return exp.column(f"cpl_residual_{rule.id}")


def _residual(admission: Admission, columns: Columns) -> exp.Expr:
    """Added up in the order of `Line.residuals`, so that even the last bit is the same."""
    terms = [(weight, columns.number(name)) for name, weight in admission.coef.items()]
    if threshold := admission.threshold:
        terms.insert(1, (-1.0 if threshold > 0 else 1.0, literal(abs(threshold))))
    return _sum(terms)


def _sum(terms: Sequence[tuple[float, exp.Expr]], constant: float = 0.0) -> exp.Expr:
    """Weighted terms and a constant, with no `1 *` and no `+ -`."""
    signed = [
        (weight < 0, term if abs(weight) == 1 else filled("x * y", literal(abs(weight)), term))
        for weight, term in terms
    ]
    if constant or not signed:
        signed.append((constant < 0, literal(abs(constant))))
    (minus, first), *rest = signed
    return reduce(
        lambda total, each: (exp.Sub if each[0] else exp.Add)(this=total, expression=each[1]),
        rest,
        exp.Neg(this=first) if minus else first,
    )


def _score(group: Sequence[Rule], columns: Columns) -> exp.Expr:
    """`Group.score`: a row must pass every gate whose columns it has, and have those of one."""
    filters = (Condition(f.column, f.relation, f.values) for f in columns.steps.filters)
    conditions = dict.fromkeys([*filters, *(c for rule in group for c in rule.conditions)])
    gates = [filled("ABS(x) <= y", _off(r), literal(r.admission.tolerance)) for r in group]
    if len(group) == 1:
        score = _gate_score(group[0], group[0].bonus)
    else:
        known = exp.not_(exp.func("COALESCE", *map(_off, group)).is_(exp.null()))
        gates = [known, *(filled("COALESCE(x, TRUE)", gate) for gate in gates)]
        each = (
            filled("CASE WHEN x IS NULL THEN 0 ELSE y END", _off(r), _gate_score(r)) for r in group
        )
        score = _sum([(1.0, term) for term in each], group[0].bonus)
    passes = exp.and_(*gates, *map(columns.test, conditions))
    return exp.case().when(passes, score).else_(literal(_NO_FIT))


def _gate_score(rule: Rule, bonus: float = 0.0) -> exp.Expr:
    """`Gate.score` within the tolerance."""
    gate = rule.admission
    if gate.scale is None:
        return literal(gate.height + bonus)
    scaled = filled("x / y", _off(rule), literal(gate.scale))
    if gate.tail:
        weight = (1 + 1 / gate.tail) / 2
        fall = filled("LN(1 + x * POWER(y, 2))", literal(gate.tail), scaled)
    elif gate.tail is None:
        weight, fall = 1.0, filled("ABS(x)", scaled)
    else:
        weight, fall = 0.5, filled("POWER(x, 2)", scaled)
    return _sum([(-weight, fall)], gate.height + bonus)


def _likeliest(scores: dict[int, str]) -> exp.Expr:
    """A tie goes to the earlier group."""
    each = [*map(exp.column, scores.values())]
    best = (
        each[0]
        if len(each) == 1
        else exp.Greatest(this=each[0], expressions=each[1:], ignore_nulls=True)
    )
    choice = exp.case(best).when(literal(_NO_FIT), literal(-1))
    for number, score in zip(scores, each, strict=True):
        choice = choice.when(score, literal(number))
    return choice
