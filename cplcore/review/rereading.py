"""Reading next month's file as last month's was read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from cplcore.errors import InputError
from cplcore.kinds import Kind, columns_of, kind_of
from cplcore.review.analysis import Analysis, table_hash
from cplcore.review.categories import named_in
from cplcore.tables import Reading, ReadOptions, read
from cplcore.tables.sources import Source, content_of, name_of

# Choices that say where the table is in a file. The last line is never among them.
_LAYOUT = ("encoding", "separator", "header", "first_line")


def read_like(
    analysis: Analysis, source: Source, given: ReadOptions | None = None, name: str | None = None
) -> Reading:
    """`read`, for a file that is to be checked against an analysis. Options `given` prevail.

    A choice that the user made for the analysed file is not forced on one that is clear without
    it, since the new file may have been saved otherwise. It is used for the sheet, if there is one
    of that name; for the layout, if that brings out more of the columns; and for whatever the
    new file leaves open, such as the order of 01/02/2025. Columns keep the kinds that the user
    chose, and text that a filter or a condition tests stays text. Numbers that an equation needs
    stay numbers, even if the new file pads them like codes.
    """
    chosen, given = analysis.source.options, given or ReadOptions()
    name = name or name_of(source)
    source = content_of(source) if hasattr(source, "read") else source  # type: ignore[assignment]
    reading = read(source, given, name)
    if chosen.sheet in reading.sheets and chosen.sheet != reading.used.sheet and not given.sheet:
        reading = reading.again(replace(given, sheet=chosen.sheet))
    wanted = set(analysis.recipe.roles)
    laid_out = _filled(reading.options, chosen, *_LAYOUT)
    if laid_out != reading.options and not wanted <= set(reading.table):
        try:
            readings = [reading, reading.again(laid_out)]
        except InputError:
            readings = [reading]
        reading = max(readings, key=lambda each: len(wanted & set(each.table)))
    if (typed := _with_kinds(analysis, reading)) != reading.options:
        reading = reading.again(typed)
    open_choices = (question.option for question in reading.findings.questions)
    answered = _filled(reading.options, analysis.source.used, *open_choices)
    return reading if answered == reading.options else reading.again(answered)


def read_same(analysis: Analysis, source: Source, name: str | None = None) -> Reading | None:
    """The analysed table itself, from its file or from a copy in another form; else None."""
    for options in dict.fromkeys([analysis.source.options, ReadOptions(), analysis.source.used]):
        with suppress(InputError):
            reading = read(source, options, name)
            if table_hash(reading.table) in analysis.source.hashes:
                return reading
            # An older reader took codes such as 0123 for numbers, and the hash is of those.
            if codes := _codes_that_were_numbers(analysis, reading.table):
                numbers = (*options.number_columns, *codes)
                reading = reading.again(replace(options, number_columns=numbers))
                if table_hash(reading.table) in analysis.source.hashes:
                    return reading
    return None


def _codes_that_were_numbers(analysis: Analysis, table: pd.DataFrame) -> list[str]:
    """Its columns of text that mostly read as numbers, unless the analysis knows them as text."""
    return [
        name
        for name in columns_of(table, "text")
        if analysis.source.kinds.get(name, "number") == "number"
        and pd.to_numeric(table[name].dropna(), errors="coerce").notna().mean() > 1 / 2
    ]


def _with_kinds(analysis: Analysis, reading: Reading) -> ReadOptions:
    """The reading's options, with those of its columns added that came out as another kind.

    Zones 01, 02 and A3 are text, but in a month without an A3 they look like the numbers 1 and 2.
    """
    options, source, table = reading.options, analysis.source, reading.table
    if reading.format == "parquet":  # whose columns have their own types
        return options
    tested = [*named_in(analysis.rules, analysis.recipe.conditions)]
    tested += (name for rule in analysis.rules for w in rule.windows for name in w.columns)
    texts = [*source.options.text_columns, *(n for n in tested if source.kinds.get(n) == "text")]
    needed = analysis.renamed(table).filter(_needed_columns(analysis) & source.kinds.keys())
    numbers = [*source.options.number_columns, *_codes_that_were_numbers(analysis, needed)]
    given = {*options.text_columns, *options.number_columns}
    names = dict(zip(table, analysis.renamed(table), strict=True))

    def unlike(wanted: Sequence[str], kind: Kind) -> list[str]:
        own = (name for name, old in names.items() if old in wanted and name not in given)
        return [name for name in own if kind_of(table[name]) != kind]

    return replace(
        options,
        text_columns=(*options.text_columns, *unlike(texts, "text")),
        number_columns=(*options.number_columns, *unlike(numbers, "number")),
    )


def _needed_columns(analysis: Analysis) -> set[str]:
    """Those that the rules and the filters read, directly or through an added column."""
    in_rules = [name for rule in analysis.rules for name in rule.columns]
    steps = analysis.steps_for(in_rules)
    mapped = (name for feature in steps.features for name in feature.sources)
    return {*in_rules, *mapped, *steps.filtered_columns}


def _filled(options: ReadOptions, earlier: ReadOptions, *names: str) -> ReadOptions:
    """With the `earlier` value of each of `names` that is not set."""
    unset = [name for name in names if getattr(options, name) is None]
    return replace(options, **{name: getattr(earlier, name) for name in unset})
