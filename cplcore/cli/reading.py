"""The FILE argument, and the options on reading and preparing it, that every command shares."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cplcore.cli.overwriting import refuse_overwriting
from cplcore.cli.progress import progress_bar
from cplcore.cli.streaming import STREAM, opened
from cplcore.errors import InputError
from cplcore.files import replacing

if TYPE_CHECKING:
    import pandas as pd

    from cplcore.review.large.batches import Sample
    from cplcore.tables import Prepared, Reading, ReadOptions, Recipe
    from cplcore.tables.findings import Findings
    from cplcore.tables.stream import Stream

_FIRST_ROWS = 10_000  # that show a filter the columns, and how their words are spelt
_LINE = click.IntRange(min=0)
_FILE = click.Path(dir_okay=False, path_type=Path)


def _option(name: str, metavar: str | None, text: str, **settings: Any) -> Callable[..., Any]:
    return click.option(*name.split(), metavar=metavar, help=text, **settings)


_PREPARING_OPTIONS = (
    _option("--target", "COLUMN", "The column that every equation must explain."),
    _option("--columns", "A,B,...", "Use only these columns.", multiple=True),
    _option("--ignore", "A,B,...", "Leave these columns out.", multiple=True),
    _option("--where", "FILTER", "Keep rows like 'fare>=5 or color=red|blue'.", multiple=True),
    _option("--missing", "NUMBER", "Read this code as a gap.", type=float, multiple=True),
    _option("--power-laws", None, "Also look for power laws, in logarithms.", is_flag=True),
    _option(
        "--feature",
        "MAP:A[,B]",
        "Add a column: log, reciprocal, square or root of A; product or ratio of A and B; "
        "days, hours or minutes from date A to date B.",
        multiple=True,
    ),
    _option("--join", "DATE,TIME", "Join a date column and a time column.", multiple=True),
    _option("--price", "COLUMN", "The column that says how much each row counts."),
    _option("--cost", "COLUMN=NUMBER", "A column's feature cost (default 1).", multiple=True),
    _option("--recipe", None, "Prepare the table as this saved recipe says.", type=_FILE),
    _option("--save-recipe", None, "Save the preparation, to replay it later.", type=_FILE),
)
_READING_OPTIONS = (
    _option("--sheet", "NAME", "The sheet of a workbook."),
    _option("--encoding", "NAME", "The text encoding, such as utf-8 or cp1252."),
    _option("--separator", "MARK", "comma, semicolon, tab, space, bar, or one character."),
    _option("--decimal", "MARK", "The decimal mark: point or comma."),
    _option("--dates", "ORDER", "How to read 01/02/2025: day-first or month-first."),
    _option("--header", "LINE", "The line with the column names; 0 for none.", type=_LINE),
    _option("--first-line", "LINE", "The first line of data.", type=_LINE),
    _option("--last-line", "LINE", "The last line of data.", type=_LINE),
    _option("--keep-totals", None, "Keep a row that totals the others.", is_flag=True),
    _option("--as-text text_columns", "COLUMN", "Read this column as text.", multiple=True),
    _option("--as-number number_columns", "COLUMN", "Read this one as numbers.", multiple=True),
)
_PREPARING = (
    *("target", "columns", "ignore", "price", "cost"),
    *("missing", "join", "feature", "where", "power_laws", "recipe", "save_recipe"),
)


class File(NamedTuple):
    """FILE, and how the user said to read it."""

    path: str
    options: "ReadOptions"

    def read(self, reader: Callable[..., "Reading"]) -> "Reading":
        """`reader` takes what `read` does. What it has to say goes to standard error."""
        if self.path == "-":
            return _told(reader(sys.stdin.buffer, self.options, "Standard input"))
        return _told(reader(self.path, self.options))

    @contextmanager
    def open(
        self, stream: bool, reader: Callable[..., "Reading"], streamer: Callable[..., "Stream"]
    ) -> Iterator["Reading | Stream"]:
        """`read`, or a `Stream` if that is asked for or needed. Its notices come after a pass."""
        from cplcore.tables import Reading

        with opened(self.path, self.options, stream, reader, streamer) as source:
            if isinstance(source, Reading):
                _told(source)
            else:
                _ask(source.findings)
            yield source


class Loaded(NamedTuple):
    reading: "Reading"
    recipe: "Recipe"
    prepared: "Prepared"
    streamed: "tuple[Stream, Sample] | None" = None
    """If the file is read in batches. The other fields are then about the sample."""


def file_input(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command FILE and the options on reading it, and call it with `file`, a `File`."""

    @wraps(command)
    def with_file(file: str, **given: Any) -> Any:
        from cplcore.tables.options import DECIMAL_MARKS, SEPARATORS, ReadOptions

        refuse_overwriting(given | {"file": file})
        chosen = {field.name: given.pop(field.name) for field in fields(ReadOptions)}
        marks = {"separator": SEPARATORS | {r"\t": "\t"}, "decimal": DECIMAL_MARKS}
        chosen |= {name: words.get(chosen[name], chosen[name]) for name, words in marks.items()}
        return command(file=File(file, ReadOptions(**chosen)), **given)

    argument = click.argument("file", type=click.Path(allow_dash=True))
    return _decorated(with_file, (argument, *_READING_OPTIONS))


def table_input(command: Callable[..., Any]) -> Callable[..., Any]:
    """`file_input` and the options on preparing. The command gets `loaded`, a `Loaded`."""

    @wraps(command)
    def with_table(file: File, **given: Any) -> Any:
        from cplcore.tables import read

        loaded = _prepare(file.read(read), {name: given.pop(name) for name in _PREPARING})
        return _call(command, loaded, given)

    return _decorated(file_input(with_table), _PREPARING_OPTIONS)


def large_table_input(command: Callable[..., Any]) -> Callable[..., Any]:
    """`table_input` and --stream, for a command that has a seed and can work from a sample."""

    @wraps(command)
    def with_table(file: File, stream: bool, **given: Any) -> Any:
        from cplcore.tables import read
        from cplcore.tables.stream import Stream

        preparing = {name: given.pop(name) for name in _PREPARING}
        with file.open(stream, read, Stream) as source:
            if isinstance(source, Stream):
                return _call(command, _sampled(source, preparing, given["random_state"]), given)
            return _call(command, _prepare(source, preparing), given)

    return _decorated(file_input(with_table), (STREAM, *_PREPARING_OPTIONS))


def _call(command: Callable[..., Any], loaded: Loaded, given: dict[str, Any]) -> Any:
    """Run the command, unless its rows would not fit in the file of --output."""
    if output := given.get("output"):
        from cplcore.export.writers import check_room

        rows = loaded.streamed[1].wanted if loaded.streamed else len(loaded.prepared.table)
        check_room(output, rows)
    return command(loaded=loaded, **given)


def _decorated(command: Callable[..., Any], parameters: tuple[Any, ...]) -> Callable[..., Any]:
    return reduce(lambda inner, parameter: parameter(inner), parameters[::-1], command)


def tell(notice: str) -> None:
    click.echo(f"Note: {notice}", err=True)


def _told(reading: "Reading") -> "Reading":
    for notice in reading.notices:
        tell(notice)
    _ask(reading.findings)
    return reading


def _ask(findings: "Findings") -> None:
    from cplcore.tables.options import DECIMAL_MARKS

    words = {mark: word for word, mark in DECIMAL_MARKS.items()}
    for question in findings.questions:
        message = question.with_answers(lambda name, value: f"--{name} {words.get(value, value)}")
        if question.required:
            raise InputError(message)
        tell(message)


def _sampled(stream: "Stream", given: dict[str, Any], seed: int) -> Loaded:
    from cplcore.review.large.search import sample_of

    head = stream.head()
    steps = _recipe(head, head, given)  # before the long wait, which a misspelt name would waste
    with progress_bar() as progress:
        sample = sample_of(stream, steps, seed, progress)
    reading = stream.reading(sample.table)
    for notice in reading.notices:
        tell(notice)
    if steps.filters:
        tell(f"The filters keep {sample.wanted:,} of {sample.rows:,} rows.")
    if not sample.is_complete:
        tell(f"The search takes a sample of {len(sample.table):,} of the {sample.wanted:,} rows.")
    return _prepare(reading, given, head)._replace(streamed=(stream, sample))


def _recipe(table: "pd.DataFrame", head: "pd.DataFrame | None", given: dict[str, Any]) -> "Recipe":
    from cplcore.tables import Recipe

    if given["recipe"]:
        recipe = _load(given["recipe"])
    elif head is None:
        recipe = Recipe.suggest(table)
    else:
        from cplcore.review.large.search import suggested

        recipe = suggested(table, head)
    recipe = _with_steps(recipe, table, given)
    return _with_roles(recipe, recipe.extended(table.head(1)), given)


def _prepare(
    reading: "Reading", given: dict[str, Any], head: "pd.DataFrame | None" = None
) -> Loaded:
    """`head` holds the file's first rows, if `reading` holds a sample."""
    from cplcore.review.ignoring import prepare
    from cplcore.tables import likely_missing_codes

    table, among = reading.table, "" if head is None else "In the sample: "
    recipe = _recipe(table, head, given)
    extended, prepared = recipe.extended(table), prepare(recipe, table)
    if not (given["recipe"] or given["columns"]):
        _tell_of_unused(table if head is None else head, recipe)
    for code in likely_missing_codes(extended[recipe.columns]):
        tell(f"{among}{code.suspicion(extended)} If so, add --missing {code}.")
    if recipe.filters and head is None:
        tell(f"The filters keep {len(prepared.table):,} of {len(table):,} rows.")
    for notice in prepared.notices:
        tell(among + notice)
    if given["save_recipe"]:
        _save(recipe.pinned(table), given["save_recipe"])
    return Loaded(reading, recipe, prepared)


def _with_steps(recipe: "Recipe", table: "pd.DataFrame", given: dict[str, Any]) -> "Recipe":
    from cplcore.tables import Feature, Filter, Join, MissingCode

    joins = [_names([text], table) for text in given["join"]]
    if any(len(pair) != 2 for pair in joins):
        raise InputError("--join takes a date column and a time column, as in --join Date,Time.")
    maps = [text.partition(":") for text in given["feature"]]
    features = [Feature(kind, tuple(_names([sources], table))) for kind, _, sources in maps]
    recipe = recipe.adding(
        *map(MissingCode, given["missing"]),
        *(Join(*pair) for pair in joins),
        *features,
    )
    if given["where"]:
        first = recipe.extended(table.head(_FIRST_ROWS))
        recipe = recipe.adding(*(Filter.parse(text, first) for text in given["where"]))
    return replace(recipe, power_laws=recipe.power_laws or given["power_laws"])


def _with_roles(recipe: "Recipe", table: "pd.DataFrame", given: dict[str, Any]) -> "Recipe":
    from cplcore.kinds import column_named

    if given["columns"]:
        added = [feature.name for feature in recipe.features] if given["feature"] else []
        recipe = recipe.using([*_names(given["columns"], table), *added])
    for name in _names(given["ignore"], table):
        column_named(table, name)
        recipe = recipe.with_role(name, "ignore")
    if given["price"]:
        recipe = recipe.with_role(given["price"], "price")
    if given["target"]:
        recipe = recipe.explaining(given["target"])
    return replace(recipe, costs=recipe.costs | dict(map(_cost, given["cost"])))


def _tell_of_unused(table: "pd.DataFrame", recipe: "Recipe") -> None:
    from cplcore.kinds import columns_of
    from cplcore.tables.roles import reasons_to_describe

    for name, reason in reasons_to_describe(table[columns_of(table, "number")]).items():
        if recipe.role(name) == "describe":
            tell(f"{name} is not searched, because {reason}. --columns can name it.")


def _names(lists: list[str], table: "pd.DataFrame") -> list[str]:
    """Split lists at their commas, unless the whole list is one column's name."""
    parts = ([text] if text in table.columns else text.split(",") for text in lists)
    return [name.strip() for names in parts for name in names if name.strip()]


def _cost(text: str) -> tuple[str, float]:
    name, _, cost = text.rpartition("=")
    try:
        return name.strip(), float(cost)
    except ValueError as error:
        raise InputError(
            f"--cost takes a column and a number, like tip=2, not {text!r}."
        ) from error


def _load(path: Path) -> "Recipe":
    from cplcore.tables import Recipe

    try:
        return Recipe.from_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"The recipe {path} cannot be opened: {error.strerror}.") from error


def _save(recipe: "Recipe", path: Path) -> None:
    try:
        with replacing(path) as file:
            file.write(recipe.to_json().encode())
    except OSError as error:
        raise InputError(f"The recipe cannot be saved as {path}: {error.strerror}.") from error
