"""`cpl cluster`."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from cplcore.cli.output import result_options, save_rows, saver
from cplcore.cli.progress import progress_bar
from cplcore.cli.reading import File, Loaded, table_input, tell

if TYPE_CHECKING:
    import pandas as pd

    from cplcore.arrays import Ints
    from cplcore.kernel.study import Clustering
    from cplcore.review import Review
    from cplcore.review.analysis import Run

_COUNT = click.IntRange(min=1)
_POSITIVE = click.FloatRange(min=0, min_open=True)
_FILE = click.Path(path_type=Path, dir_okay=False)


class _Clusters(click.ParamType):
    name = "K"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if value == "auto" else _COUNT.convert(value, param, ctx)


def _choice(name: str, choices: str, text: str, **settings: Any) -> Any:
    return click.option(name, type=click.Choice(choices.split()), help=text, **settings)


@click.command(context_settings={"show_default": True})
@click.option(
    "-k",
    "--clusters",
    "n_clusters",
    type=_Clusters(),
    help="The number of groups.  [default: auto; Leader needs none]",
)
@_choice(
    "--method",
    "spectral kmeans leader",
    "spectral follows chains of neighbours; kmeans is kernel k-means; leader makes one pass, and "
    "needs no K.  [default: spectral; kmeans with --kernel; leader with --threshold]",
)
@_choice("--kernel", "rbf poly sigmoid linear graph", "How rows are compared.  [default: rbf]")
@click.option("--gamma", type=_POSITIVE, help="The kernel's sharpness.  [default: from the data]")
@click.option("--degree", type=_COUNT, default=3, help="The polynomial's degree.")
@click.option("--coef0", type=float, help="The constant in the polynomial or the sigmoid.")
@click.option("--neighbours", "n_neighbors", type=_COUNT, help="Each row's links in the graph.")
@click.option("--threshold", type=_POSITIVE, help="The farthest a row may be from its leader.")
@click.option("--restarts", "n_init", type=_COUNT, default=10, help="The best one is kept.")
@_choice("--scale", "auto range standard none", "How columns are put on a par.", default="auto")
@_choice("--reduction", "pca kernel_pca", "Replace the columns by their main components first.")
@click.option("--components", "n_components", type=_COUNT, help="How many components to keep.")
@_choice(
    "--gaps",
    "nearest median drop",
    "Fill a gap from the most similar row or with the median, or leave its row out.",
    default="nearest",
)
@click.option(
    "--label",
    metavar="COLUMN",
    help="Compare with this column, and do not use it.  [default: a likely one]",
)
@click.option("--no-label", is_flag=True, help="Use a column even if it looks like known classes.")
@click.option("--name", "names", metavar="GROUP=NAME", multiple=True, help="Name a group: 0=Small.")
# These two go by the names under which --output is kept from overwriting a file that is read.
@click.option(
    "--saved",
    "analysis_file",
    type=_FILE,
    help="Take FILE's groups and their names from this analysis.",
)
@click.option(
    "--apply",
    "table",
    type=_FILE,
    help="Put this file's rows in the groups. They are then the rows of --output.",
)
@click.option("--silhouettes", type=click.IntRange(min=2), metavar="K", help="Score 2 to K groups.")
@click.option("--memory-mb", type=_POSITIVE, help="Use landmarks past this.  [default: 1024]")
@result_options
@table_input
def cluster(
    loaded: Loaded,
    names: tuple[str, ...],
    analysis_file: Path | None,
    table: Path | None,
    silhouettes: int | None,
    in_json: bool,
    output: Path | None,
    save: Path | None,
    with_table: bool,
    **settings: Any,
) -> None:
    """Group the rows of FILE by likeness, and describe each group.

    Numbers and text are both used, unless --columns names the numbers to use.
    """
    from cplcore.export import clusters as export
    from cplcore.export.spreadsheet import with_columns
    from cplcore.review.clusters import explain, group_columns, named
    from cplcore.review.ignoring import prepare

    given_names = [_name(text) for text in names]
    if analysis_file is None:
        settings = _in_full(settings, loaded)
        keep = saver(loaded, save, with_table)
        review, run, result = _fitted(loaded, settings, save)
    else:
        review, run, result = _reopened(loaded, analysis_file, settings)
        keep = saver(loaded._replace(recipe=run.recipe), save, with_table)
    for group, name in given_names:
        run = named(run, group, name)
    rows, labels = prepare(run.recipe, loaded.reading.table).table, result.labels
    with progress_bar() as progress:
        report = export.summary(run, result, explain(result, progress))
    if (label := run.settings.get("label")) is not None:
        report["agreement"] = _agreement(labels, rows[label])
    if silhouettes:
        with progress_bar() as progress:
            curve = result.silhouettes(silhouettes, progress)
        report["silhouettes"] = curve.dropna().to_dict("index")
    if table is not None:
        rows, labels = _applied(review, run, result, table)
        report["applied"] = {"rows": len(labels), "rows_used": int((labels >= 0).sum())}
    text = export.as_text(report, result) + "".join(_extra_lines(report))
    click.echo(json.dumps(report, indent=2) + "\n" if in_json else text, nl=False)
    keep(run)
    if output is not None:
        save_rows(with_columns(rows, **group_columns(run, labels)), output)


def _name(text: str) -> tuple[int, str]:
    group, equals, name = text.partition("=")
    if not (equals and group.strip().isdecimal()):
        raise click.UsageError("--name takes a group's number and its name, as in 0=Small.")
    return int(group), name


def _in_full(given: dict[str, Any], loaded: Loaded) -> dict[str, Any]:
    """The settings of the run, with what the options imply."""
    from cplcore.kernel.study import make_model
    from cplcore.kinds import column_named
    from cplcore.review.cluster_columns import likely_label_in, text_columns, without_setting

    settings, prepared = dict(given), loaded.prepared
    method, gaps, label, no_label = map(settings.pop, ("method", "gaps", "label", "no_label"))
    implied = "leader" if settings["threshold"] else "kmeans" if settings["kernel"] else "spectral"
    method = method or implied
    _check_options(method, settings, make_model(method, **settings).get_params())
    if label is not None and no_label:
        raise click.UsageError("Give --label or --no-label, not both.")
    if method != "leader":
        settings["n_clusters"] = settings["n_clusters"] or "auto"
    only_named = bool(click.get_current_context().params["columns"])
    if label is not None:
        column_named(prepared.table, label)
    elif not (no_label or only_named) and (likely := likely_label_in(prepared)):
        label = likely[0]
        tell(f"{label} is set aside, because {likely[1]}. --no-label uses it.")
    without = without_setting(text_columns(prepared) if only_named else [])
    return settings | {"method": method, "gaps": gaps, "label": label, "without": without}


def _fitted(
    loaded: Loaded, settings: dict[str, Any], save: Path | None
) -> tuple["Review", "Run", "Clustering"]:
    """If the file of --save holds this very run, its groups keep their labels and names."""
    from cplcore.review import Review, load
    from cplcore.review.clusters import saved_run
    from cplcore.review.runs import as_saved, cluster_run, clustered

    review = Review.of(loaded.reading, loaded.recipe)
    with progress_bar() as progress:
        result = clustered(settings, loaded.prepared, progress)
    run = cluster_run(settings, loaded.recipe, result)
    if save is not None and save.exists() and save.stat().st_size:
        earlier, _ = load(save)
        same_table = review.analysis.source.sha256 in earlier.source.hashes
        if same_table and (saved := saved_run(earlier, run, loaded.prepared)):
            return review, saved, as_saved(result, saved)
    return review, run, result


def _reopened(
    loaded: Loaded, path: Path, settings: dict[str, Any]
) -> tuple["Review", "Run", "Clustering"]:
    from cplcore.errors import InputError
    from cplcore.review import Review, load
    from cplcore.review.analysis import table_hash
    from cplcore.tables import Recipe

    context = click.get_current_context()
    for option in context.command.params:
        name = option.name or ""
        if name in settings and context.get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"{option.opts[-1]} does not go with --saved.")
    if loaded.recipe != Recipe.suggest(loaded.reading.table):
        raise click.UsageError("With --saved, the table is prepared as the analysis says.")
    analysis, _ = load(path)
    if table_hash(loaded.reading.table) not in analysis.source.hashes:
        raise InputError(
            f"FILE must be the table that was analysed, {analysis.source.name}. --apply takes a "
            "new one."
        )
    review = Review.reopened(analysis, loaded.reading)
    with progress_bar() as progress:
        result = review.clustering(progress)
    run = analysis.latest("cluster")
    assert run is not None
    return review, run, result


def _applied(
    review: "Review", run: "Run", result: "Clustering", path: Path
) -> tuple["pd.DataFrame", "Ints"]:
    from cplcore.review.clusters import assign
    from cplcore.review.rereading import read_like
    from cplcore.review.sharing import shared_columns
    from cplcore.tables import ReadOptions

    table = File(str(path), ReadOptions()).read(partial(read_like, review.analysis)).table
    return shared_columns(review.analysis, table), assign(review, run, result, table)


def _agreement(labels: "Ints", classes: "pd.Series") -> dict[str, float]:
    from cplcore.kernel.quality import agreement

    scores = vars(agreement(labels, classes))
    return {name: scores[name] for name in ("accuracy", "purity", "nmi", "ari")}


def _check_options(method: str, settings: dict[str, Any], taken: dict[str, Any]) -> None:
    """Refuse options that would have no effect. `taken` holds the model's parameters."""
    from cplcore.kernel.settings import KERNEL_PARAMETERS

    context, kernel = click.get_current_context(), taken.get("kernel", "graph")
    for option in context.command.params:
        name = option.name or ""
        if name not in settings or context.get_parameter_source(name) == ParameterSource.DEFAULT:
            continue
        if name not in taken:
            raise click.UsageError(f"{option.opts[-1]} does not apply to --method {method}.")
        if name in KERNEL_PARAMETERS and kernel not in KERNEL_PARAMETERS[name]:
            raise click.UsageError(f"{option.opts[-1]} does not apply to --kernel {kernel}.")
    if settings["n_components"] and not settings["reduction"]:
        raise click.UsageError("--components needs --reduction.")


def _extra_lines(report: dict[str, Any]) -> Iterator[str]:
    if "agreement" in report:
        yield (
            "Against the label column: accuracy {accuracy:.3f}, purity {purity:.3f}, "
            "NMI {nmi:.3f}, adjusted Rand {ari:.3f}.\n".format(**report["agreement"])
        )
    for k, score in report.get("silhouettes", {}).items():
        yield (
            f"Silhouette at K = {k}: {score['kernel']:.3f} in the kernel's space, "
            f"{score['columns']:.3f} by plain distance.\n"
        )
    if "applied" in report:
        yield "{rows_used:,} of the new file's {rows:,} rows joined a group.\n".format(
            **report["applied"]
        )
