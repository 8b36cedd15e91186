"""`cpl extract` and `cpl kplans`."""

from collections.abc import Callable
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cplcore.cli.output import result_options, save_rows
from cplcore.cli.progress import progress_bar
from cplcore.cli.reading import table_input
from cplcore.errors import InputError

if TYPE_CHECKING:
    from cplcore.tables import Prepared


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
@_LAM
@_METHOD
@result_options
@click.option(
    "--view",
    type=click.IntRange(min=0),
    help="The view that --output follows.  [default: the strongest that splits the rows]",
)
@table_input
def extract(
    prepared: "Prepared", in_json: bool, output: Path | None, view: int | None, **settings: Any
) -> None:
    """Find the equations that the rows of FILE obey.

    This is Algorithm 1: the number of groups is not given, and a row may be in none. τ1 and τ2
    are average errors, as a share of the explained column's spread.
    """
    from cplcore import DependencyExtractor

    _fit_and_print(DependencyExtractor(**settings), prepared, in_json, output, view)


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
def kplans(prepared: "Prepared", in_json: bool, output: Path | None, **settings: Any) -> None:
    """Split the rows of FILE into K groups, each with an equation."""
    from cplcore import KPlans

    _fit_and_print(KPlans(**settings), prepared, in_json, output)


def _fit_and_print(
    model: Any, prepared: "Prepared", in_json: bool, output: Path | None, view: int | None = None
) -> None:
    from cplcore.export.equations import as_json, as_text, labelled_rows

    model.set_params(target=prepared.target, feature_costs=prepared.feature_costs)
    with progress_bar() as progress:
        model.fit(prepared.X, sample_weight=prepared.prices, progress=progress)
    click.echo((as_json if in_json else as_text)(model, prepared.table), nl=False)
    if output is None:
        return
    if view is not None and view >= len(model.views_):
        raise InputError(f"There is no view {view}, so {output} was not written.")
    view = model.view_ if view is None else view
    save_rows(labelled_rows(None if view is None else model.views_[view], prepared.table), output)
