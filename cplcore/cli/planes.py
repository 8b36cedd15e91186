"""`cpl extract` and `cpl kplans`."""

from collections.abc import Callable
from dataclasses import replace
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cplcore.cli.output import (
    SUSPECTS,
    refuse_suspects_in_batches,
    result_options,
    save_rows,
    saver,
)
from cplcore.cli.progress import progress_bar
from cplcore.cli.reading import Loaded, large_table_input, table_input, tell
from cplcore.errors import InputError

if TYPE_CHECKING:
    from cplcore.review import Analysis, Review
    from cplcore.review.large.batches import Sample
    from cplcore.tables.stream import Stream


class _AutoOrNumber(click.ParamType):
    name = "auto|NUMBER"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "auto":
            return value
        number = click.FloatRange(min=0).convert(value, param, ctx)
        return number if isfinite(number) else self.fail(f"{value} is not finite.", param, ctx)


def _automatic(name: str, text: str) -> Callable[..., Any]:
    return click.option(name, type=_AutoOrNumber(), default="auto", help=text)


_LAM = _automatic("--lam", "λ, the price of a term: higher gives shorter equations.")
_METHOD = click.option(
    "--method",
    type=click.Choice(["search", "paper"]),
    default="search",
    help="'paper' runs the procedure as Bobrowski printed it.",
)


@click.command(context_settings={"show_default": True})
@_automatic("--tau1", "τ1, the noise: deviations of this size do not split a group.")
@_automatic("--tau2", "τ2, the error allowed in a shorter equation. At least τ1.")
@click.option(
    "--effort",
    type=click.Choice(["quick", "normal", "thorough"]),
    default="normal",
    help="How long to search. More finds smaller groups.",
)
@click.option(
    "--terms",
    type=click.Choice(["auto", "columns"]),
    default="auto",
    help="'columns' looks for plain sums only: no products, logarithms, caps or other rows.",
)
@_LAM
@_METHOD
@result_options
@click.option(
    "--view",
    type=click.IntRange(min=0),
    help="The finding for --output and --save, by its [number].  "
    "[default: the strongest that splits the rows]",
)
@SUSPECTS
@large_table_input
def extract(loaded: Loaded, suspects: Path | None, **given: Any) -> None:
    """Find the equations that the rows of FILE obey.

    This is Algorithm 1: the number of groups is not given, and a row may be in none. τ1 and τ2
    are average errors, as a share of the explained column's spread.
    """
    from cplcore import DependencyExtractor

    if loaded.streamed:
        refuse_suspects_in_batches(suspects)
        tell("No suspect cells are named, since that needs the whole table in memory.")
        _fit_in_batches(DependencyExtractor, loaded, *loaded.streamed, **given)
    else:
        _fit_and_print(DependencyExtractor, loaded, suspects=suspects, **given)


@click.command(context_settings={"show_default": True})
@click.option(
    "-k",
    "--clusters",
    "n_clusters",
    type=click.IntRange(min=1),
    required=True,
    help="The number of groups, K.",
)
@click.option(
    "--trim",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.0,
    help="The share of rows to leave in no group.",
)
@click.option(
    "--restarts", "n_init", type=click.IntRange(min=1), default=10, help="The best one is kept."
)
@_LAM
@_METHOD
@result_options
@table_input
def kplans(**given: Any) -> None:
    """Split the rows of FILE into K groups, each with an equation."""
    from cplcore import KPlans

    _fit_and_print(KPlans, **given)


def _fit_and_print(
    estimator: type,
    loaded: Loaded,
    in_json: bool,
    output: Path | None,
    save: Path | None,
    with_table: bool,
    view: int | None = None,
    suspects: Path | None = None,
    **settings: Any,
) -> None:
    from cplcore.export.equations import as_json, as_text, labelled_rows
    from cplcore.export.suspects import listed
    from cplcore.review.runs import fitted, run_of

    keep, table = saver(loaded, save, with_table), loaded.prepared.table
    with progress_bar() as progress:
        model = fitted(estimator(**settings), loaded.prepared, progress)
        found = model.suspects(table)
    click.echo((as_json if in_json else as_text)(model, table, found), nl=False)
    if suspects:
        save_rows(listed(found, table), suspects)
    if view is not None and view >= len(model.views_) and (output or save):
        raise InputError(f"There is no view {view}, so {output or save} was not written.")
    view = model.view_ if view is None else view
    if save:
        keep(replace(run_of(model, loaded.recipe), view=view))
    if output:
        save_rows(labelled_rows(None if view is None else model.views_[view], table), output)


def _fit_in_batches(
    estimator: type,
    loaded: Loaded,
    stream: "Stream",
    sample: "Sample",
    in_json: bool,
    output: Path | None,
    save: Path | None,
    with_table: bool,
    view: int | None,
    **settings: Any,
) -> None:
    from cplcore.cli.saving import Destination
    from cplcore.export.counted import result_of
    from cplcore.export.equations import labelled_rows
    from cplcore.export.writers import row_writer
    from cplcore.progress import Progress
    from cplcore.review.large import search

    searches: list[search.Found] = []

    def add_run(review: "Review") -> "Analysis":
        with progress_bar() as progress:
            model = estimator(**settings)
            searches.append(search.searched(stream, sample, review, model, view, progress))
        return searches[-1].analysis

    try:
        Destination(loaded, save, with_table).update(add_run)
    finally:  # a long search is not in vain just because it cannot be saved
        if searches:
            result = result_of(searches[-1])
            click.echo(result.as_json() if in_json else result.as_text(), nl=False)
    if output:
        with progress_bar() as progress, row_writer(output) as write:
            start = 0
            for batch in stream.batches(Progress(progress), "Writing the rows"):
                write(labelled_rows(*searches[-1].labelled(batch, start)))
                start += len(batch)
