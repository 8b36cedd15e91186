"""`cpl cluster`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from cplcore.cli.output import result_options, save_rows, saver
from cplcore.cli.progress import progress_bar
from cplcore.cli.reading import Loaded, table_input

if TYPE_CHECKING:
    from cplcore.kernel.study import Clustering

_COUNT = click.IntRange(min=1)
_POSITIVE = click.FloatRange(min=0, min_open=True)
_PRINTED_GROUPS = 30  # about a screenful; --json and --output have them all


def _choice(name: str, choices: str, text: str, **settings: Any) -> Any:
    return click.option(name, type=click.Choice(choices.split()), help=text, **settings)


@click.command(context_settings={"show_default": True})
@click.option("-k", "--clusters", "n_clusters", type=_COUNT, help="The number of groups, K.")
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
@_choice("--gaps", "drop median", "Leave out rows with gaps, or fill the gaps.", default="drop")
@click.option("--label", metavar="COLUMN", help="Compare with this column, and do not use it.")
@click.option("--silhouettes", type=click.IntRange(min=2), metavar="K", help="Score 2 to K groups.")
@click.option("--memory-mb", type=_POSITIVE, help="Use landmarks past this.  [default: 1024]")
@result_options
@table_input
def cluster(
    loaded: Loaded,
    method: str | None,
    gaps: str,
    label: str | None,
    silhouettes: int | None,
    in_json: bool,
    output: Path | None,
    save: Path | None,
    with_table: bool,
    **settings: Any,
) -> None:
    """Group the rows of FILE by likeness, for shapes that no equation describes."""
    from cplcore.export.spreadsheet import with_columns
    from cplcore.kernel.quality import agreement
    from cplcore.kernel.study import make_model
    from cplcore.kinds import column_named
    from cplcore.review.runs import cluster_run, clustered

    implied = "leader" if settings["threshold"] else "kmeans" if settings["kernel"] else "spectral"
    method = method or implied
    model = make_model(method, **settings)
    _check_options(method, settings, model.get_params())
    keep, prepared = saver(loaded, save, with_table), loaded.prepared
    classes = None if label is None else column_named(prepared.table, label)
    settings |= {"method": method, "gaps": gaps, "label": label}
    with progress_bar() as progress:
        result = clustered(settings, prepared, progress)
    report = _report(method, result)
    if classes is not None:
        scores = vars(agreement(result.labels, classes))
        report["agreement"] = {name: scores[name] for name in ("accuracy", "purity", "nmi", "ari")}
    if silhouettes:
        with progress_bar() as progress:
            curve = result.silhouettes(silhouettes, progress)
        report["silhouettes"] = curve.dropna().to_dict("index")
    click.echo(json.dumps(report, indent=2) if in_json else _as_text(report, result))
    if save is not None:
        keep(cluster_run(settings, loaded.recipe, result))
    if output is not None:
        save_rows(with_columns(prepared.table, group=result.labels), output)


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
    if settings["n_clusters"] is None and method != "leader":
        raise click.UsageError("Say how many groups to make with -k, or use --method leader.")


def _report(method: str, result: "Clustering") -> dict[str, Any]:
    return {
        "method": method,
        "rows": len(result.labels),
        "rows_used": int(result.sizes.sum()),
        "notes": [*result.notes(), *result.model.notes_],
        "kernel_check": {
            name: {"passed": passed, "finding": finding}
            for name, passed, finding in result.model.check_kernel().findings()
        },
        "groups": [
            {"group": group, "rows": int(size), "means": means}
            for size, (group, means) in zip(
                result.sizes, result.means().to_dict("index").items(), strict=False
            )
        ],
    }


def _as_text(report: dict[str, Any], result: "Clustering") -> str:
    groups = report["groups"][:_PRINTED_GROUPS]
    means = result.written_means().head(_PRINTED_GROUPS)
    means.insert(0, "rows", [group["rows"] for group in groups], allow_duplicates=True)
    lines = [
        f"Groups: {len(report['groups']):,}. Their sizes and means, the largest first:",
        means.rename_axis(columns="group").to_string(),
        "",
        *report["notes"],
        *(test["finding"] for test in report["kernel_check"].values() if not test["passed"]),
    ]
    if "agreement" in report:
        lines.append(
            "Against the label column: accuracy {accuracy:.3f}, purity {purity:.3f}, "
            "NMI {nmi:.3f}, adjusted Rand {ari:.3f}.".format(**report["agreement"])
        )
    lines += [
        f"Silhouette at K = {k}: {score['kernel']:.3f} in the kernel's space, "
        f"{score['columns']:.3f} by plain distance."
        for k, score in report.get("silhouettes", {}).items()
    ]
    return "\n".join(lines)
