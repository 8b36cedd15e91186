"""Reading next month's file as last month's was read."""

from contextlib import suppress
from dataclasses import replace

from cplcore.errors import InputError
from cplcore.review.analysis import Analysis, table_hash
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
    new file leaves open, such as the order of 01/02/2025.
    """
    chosen, given = analysis.source.options, given or ReadOptions()
    name = name or name_of(source)
    source = content_of(source) if hasattr(source, "read") else source  # type: ignore[assignment]
    options = _filled(given, chosen, "text_columns", "number_columns")
    reading = read(source, options, name)
    if chosen.sheet in reading.sheets and chosen.sheet != reading.used.sheet and not given.sheet:
        reading = reading.again(replace(options, sheet=chosen.sheet))
    wanted = set(analysis.recipe.roles)
    laid_out = _filled(reading.options, chosen, *_LAYOUT)
    if laid_out != reading.options and not wanted <= set(reading.table):
        try:
            readings = [reading, reading.again(laid_out)]
        except InputError:
            readings = [reading]
        reading = max(readings, key=lambda each: len(wanted & set(each.table)))
    open_choices = (question.option for question in reading.findings.questions)
    answered = _filled(reading.options, analysis.source.used, *open_choices)
    return reading if answered == reading.options else reading.again(answered)


def read_same(analysis: Analysis, source: Source, name: str | None = None) -> Reading | None:
    """The analysed table itself, from its file or from a copy in another form; else None."""
    for options in dict.fromkeys([analysis.source.options, ReadOptions()]):
        with suppress(InputError):
            reading = read(source, options, name)
            if table_hash(reading.table) == analysis.source.sha256:
                return reading
    return None


def _filled(options: ReadOptions, earlier: ReadOptions, *names: str) -> ReadOptions:
    """With the `earlier` value of each of `names` that is not set."""
    unset = [name for name in names if getattr(options, name) in (None, ())]
    return replace(options, **{name: getattr(earlier, name) for name in unset})
