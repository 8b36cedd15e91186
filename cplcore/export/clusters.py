"""A kernel run's clusters as plain data and as text, for the command and the download alike."""

from dataclasses import asdict
from typing import Any

from cplcore.export.wording import counted, share
from cplcore.kernel.study import Clustering
from cplcore.review.analysis import Run
from cplcore.review.clusters import Explanation, Portrait, names_of

_CONTRASTS_WRITTEN = 3
_MEANS_WRITTEN = 30  # about a screenful of groups; the JSON has them all


def summary(run: Run, result: Clustering, explained: Explanation) -> dict[str, Any]:
    """Ready for `json.dumps`. Only the largest groups have a condition, contrasts and stability."""
    model, names = result.model, names_of(run)
    groups = [
        {"group": group, "name": names[group], "rows": int(result.sizes[group]), "means": means}
        for group, means in result.means().to_dict("index").items()
    ]
    for group, portrait in zip(groups, explained.portraits, strict=False):
        group |= _portrait(portrait)
    choice = model.choice_
    remarks = [choice and str(choice), explained.remark, *result.notes(), *model.notes_]
    return {
        "method": run.settings["method"],
        "rows": len(result.labels),
        "rows_used": int(result.sizes.sum()),
        "columns": list(result.table.columns),
        "left_out": result.left_out,
        "choice": choice and {"k": choice.k, **asdict(choice)},
        "deciding_column": explained.deciding_column,
        "notes": list(dict.fromkeys(filter(None, remarks))),
        "kernel_check": {
            name: {"passed": passed, "finding": finding}
            for name, passed, finding in model.check_kernel().findings()
        },
        "groups": groups,
    }


def as_text(report: dict[str, Any], result: Clustering) -> str:
    """`report` is the `summary` of `result`."""
    groups = report["groups"]
    means = result.written_means().head(_MEANS_WRITTEN)
    means.insert(0, "rows", result.sizes[means.index], allow_duplicates=True)
    lines = [
        f"Groups: {len(groups):,}. Their sizes and means, the largest first:",
        means.rename_axis(columns="group").to_string(),
        "",
    ]
    for group in (each for each in groups if "stability" in each):
        size = f"{counted(group['rows'], 'row')} ({share(group['rows'], report['rows_used'])})"
        lines.append(f"{group['name']}: {size}, {group['verdict']} ({group['stability']:.2f})")
        lines += [f"  {sentence}" for sentence in group["in_words"]] + [""]
    failed = (test["finding"] for test in report["kernel_check"].values() if not test["passed"])
    return "\n".join([*lines, *report["notes"], *failed]) + "\n"


def _portrait(portrait: Portrait) -> dict[str, Any]:
    found, apart = portrait.description, portrait.contrasts[:_CONTRASTS_WRITTEN]
    sentences = [
        found.conditions and f"Where {found}",
        portrait.evidence,
        apart and f"Set apart by {'; '.join(map(str, apart))}.",
    ]
    return {
        "condition": found.condition and str(found.condition),
        "precision": found.precision if found.conditions else None,
        "coverage": found.coverage if found.conditions else None,
        "contrasts": [asdict(each) for each in portrait.contrasts],
        "stability": portrait.stability,
        "verdict": portrait.verdict,
        "in_words": list(filter(None, sentences)),
    }
