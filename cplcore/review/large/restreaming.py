"""`read_like`, for a file that is read in batches."""

from dataclasses import replace
from pathlib import Path

from cplcore.review.analysis import Analysis
from cplcore.review.rereading import read_like
from cplcore.tables import ReadOptions
from cplcore.tables.blocks import blocks
from cplcore.tables.stream import Stream, is_parquet


def stream_like(
    analysis: Analysis, path: Path, given: ReadOptions | None = None, name: str | None = None
) -> Stream:
    """The first block shows the layout. Only the whole file shows what it leaves open."""
    options = given = given or ReadOptions()
    if not is_parquet(path):
        first = next(blocks(path, given))
        content = first.data.decode().encode(first.encoding or "utf-8", "replace")
        options = read_like(analysis, content, given).options
        options = replace(options, decimal=given.decimal, dates=given.dates)
    stream = Stream(path, options, name)
    for question in stream.findings.questions:
        if answer := getattr(analysis.source.used, question.option):
            options = question.answered(options, answer)
    return stream if options == stream.options else Stream(path, options, name)
