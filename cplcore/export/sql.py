"""One SQL query that gives each row of the raw table the groups and flags that `Checker` does."""

from collections.abc import Iterable, Iterator

import pandas as pd
from sqlglot import exp

from cplcore.errors import InputError
from cplcore.export.plan import NO_FIT, Likeliest, Plan, Step
from cplcore.export.spreadsheet import with_columns
from cplcore.review.analysis import Analysis
from cplcore.review.checking import Checker
from cplcore.rules.sql import ROW, SqlPrinter, column, literal
from cplcore.rules.sql_dialects import ENGINES

DIALECTS = {name: engine.title for name, engine in ENGINES.items()}

_TABLE_PARTS = ("this", "db", "catalog")  # as sqlglot calls them, from the right
_HOW = """\
group: the likeliest group whose equations the row obeys, or -1 if there is none.
misfit: true if the row breaks the rules, false if it fits, NULL if it cannot be checked."""
_ORDER = "A table has no order of its own: in ROW_NUMBER() OVER (), say what the file's order was."
_SETTLE = "To settle them, open the analysis with its table and export it again."


def as_sql(
    analysis: Analysis,
    view: int | None = None,
    dialect: str = "duckdb",
    table: str = "my_table",
    only_misfits: bool = False,
) -> str:
    """A query for the table's columns, `group` and `misfit`, under every finding or that of `view`.

    Dots in `table` part it from its schema.
    """
    if dialect not in DIALECTS:
        raise InputError(f"There is no dialect {dialect!r}. Choose from {', '.join(DIALECTS)}.")
    plan = Plan(Checker.of(analysis, view))
    position, steps = plan.name("row"), list(plan.steps())
    printer = SqlPrinter(dialect, analysis.source.kinds, plan.scope, position)
    layers = [{s.name: _value(s, printer) for s in layer} for layer in _layers(steps)]
    if plan.checker.windows:
        layers.insert(0, {position: exp.Window(this=exp.RowNumber())})
    truths = {step.name for step in steps if step.is_truth}
    results = (
        exp.alias_(
            exp.paren(column(name).eq(1)) if name in truths else column(name), title, quoted=True
        )
        for title, name in plan.results.items()
    )
    query = exp.select(*_own_columns(plan, dialect, [n for each in layers for n in each]), *results)
    source = _table(table)
    for place, layer in enumerate(layers, 1):
        named = (exp.alias_(value, name, quoted=True, copy=False) for name, value in layer.items())
        added = exp.select(exp.Star(), *named, copy=False).from_(_aliased(source), copy=False)
        query = query.with_(plan.name("step", place), added, copy=False)
        source = exp.to_table(plan.name("step", place))
    query = query.from_(_aliased(source), copy=False)
    if only_misfits:
        query = query.where(column(plan.results["misfit"]).eq(1), copy=False)
    if plan.checker.windows:
        query = query.order_by(column(position), copy=False)
    return f"{_heading(plan)}\n{query.sql(dialect, pretty=True, copy=False)};\n"


def _layers(steps: Iterable[Step]) -> list[list[Step]]:
    """Each step in the first layer after those that it reads."""
    depths: dict[str, int] = {}
    layers: dict[int, list[Step]] = {}
    for step in steps:
        depths[step.name] = 1 + max((depths.get(n, 0) for n in step.value.columns), default=0)
        layers.setdefault(depths[step.name], []).append(step)
    return [layers[depth] for depth in sorted(layers)]


def _value(step: Step, printer: SqlPrinter) -> exp.Expr:
    if not isinstance(step.value, Likeliest):
        return printer.number(step.value)
    first, *rest = map(column, step.value.columns)
    best = exp.Greatest(this=first, expressions=rest, ignore_nulls=True) if rest else first
    choice = exp.case(best).when(literal(NO_FIT), literal(-1), copy=False)
    for number, name in step.value.scores.items():
        choice = choice.when(column(name), literal(number), copy=False)
    return choice


def _heading(plan: Plan) -> str:
    lines = ("".join(c if c.isprintable() else " " for c in line) for line in _about(plan))
    return "\n".join(f"-- {line}".rstrip("\\ ") for line in lines)


def _about(plan: Plan) -> Iterator[str]:
    checker, source = plan.checker, plan.checker.analysis.source
    yield from (f"The rules of {source.name}", "")
    for rule in checker.rules:
        yield f"{plan.title(rule)}: {rule}"
        yield from (f"    {line}" for line in rule.note.splitlines())
    yield from (why for _, why in checker.skipped)
    yield from ("", *_HOW.splitlines())
    if len(checker.findings) > 1:
        yield "Those with a number are one finding's own."
    if checker.windows:
        yield _ORDER
    if source.guessed:
        yield from (
            "",
            f"The kinds of these columns are guessed: {', '.join(source.guessed)}.",
            _SETTLE,
        )


def _table(name: str) -> exp.Table:
    parts = name.strip().split(".")
    if not all(parts) or len(parts) > len(_TABLE_PARTS):
        raise InputError(f"{name!r} is not a table's name. Write one like bills or sales.bills.")
    quoted = (exp.to_identifier(part, quoted=True) for part in reversed(parts))
    return exp.Table(**dict(zip(_TABLE_PARTS, quoted, strict=False)))


def _aliased(table: exp.Table) -> exp.Expr:
    return exp.alias_(table, ROW, table=True)


def _own_columns(plan: Plan, dialect: str, working: list[str]) -> list[exp.Expr]:
    """The table's. They have to be listed if one of them must give up its name to a result."""
    names = list(plan.checker.analysis.source.kinds)
    if plan.results.keys().isdisjoint(map(str.lower, names)):
        hidden = [exp.column(name, quoted=True) for name in working]
        return [exp.Star(except_=hidden * ENGINES[dialect].excludes)]
    lower = pd.DataFrame(columns=[*map(str.lower, names)])
    lower = with_columns(lower, **{title: [] for title in plan.results})
    return [
        column(name) if len(new) == len(name.lower()) else column(name).as_(new, quoted=True)
        for name, new in zip(names, lower.columns, strict=False)
    ]
