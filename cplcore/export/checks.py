"""The result of checking a table against an analysis: as text, as JSON, and row by row."""

import json
from typing import TYPE_CHECKING, Any

import pandas as pd

from cplcore.export.spreadsheet import with_columns
from cplcore.export.wording import counted
from cplcore.review.checking import Checked
from cplcore.review.outcome import FLAGS, Outcome
from cplcore.review.tally import FindingTally, Flags, Limits, Tally

if TYPE_CHECKING:
    from cplcore.review.insight.predicting import Prediction

USUAL = Limits()


def flagged_rows(outcome: Outcome | Checked, table: pd.DataFrame | None = None) -> pd.DataFrame:
    """Every row with its group, flag and residual. `table` is the outcome's own by default."""
    columns = {str(name): column.array for name, column in outcome.rows.items()}
    return with_columns(outcome.table if table is None else table, **columns)


def misfit_rows(outcome: Outcome | Checked) -> pd.DataFrame:
    """The rows that fit no rule, the furthest from its nearest rule first."""
    return flagged_rows(outcome).iloc[outcome.ranked]


def predicted_rows(prediction: "Prediction", table: pd.DataFrame) -> pd.DataFrame:
    """The new table, with the chosen group and the predicted value of each row."""
    return with_columns(table, **{str(name): c.array for name, c in prediction.rows.items()})


def verdict(tally: Tally, limits: Limits = USUAL) -> str:
    """Whether the table passes, and why. It holds users' text."""
    failures, count = tally.failures(limits), len(tally.findings)
    if not failures and count == 1:
        return result(tally.findings[0], limits)
    if not failures:
        return f"Passed: {'both' if count == 2 else f'all {count}'} findings hold."
    names: dict[int | None, str] = {
        each.finding.view: f"under {each.finding.name}, " for each in tally.findings
    }
    reasons = (names.get(view, "") * (count > 1) + "; ".join(own) for view, own in failures.items())
    return f"Failed: {'; '.join(reasons)}."


def result(tally: FindingTally, limits: Limits = USUAL) -> str:
    """The same for one finding."""
    if reasons := tally.failures(limits):
        return f"Failed: {'; '.join(reasons)}."
    return (
        f"Passed: {tally.misfits:,} of {counted(tally.checked, 'row')} fit no rule "
        f"({tally.share:.1%}). The limit is {tally.allowed(limits.misfits):.1%}, and the analysed "
        f"table had {tally.share_before:.1%}."
    )


def remarks(tally: Flags) -> list[str]:
    """On the rows that neither plainly fit nor plainly do not."""
    counts = {words: tally.flags[f] for f, words in FLAGS.items() if f not in ("fits", "misfit")}
    return [f"Rows that {words}: {count:,}." for words, count in counts.items() if count]


def account(tally: Tally) -> list[str]:
    """Sentences that account for every line of the file, and for every view that was left out."""
    unchecked = tally.rows - tally.checked
    return [
        f"Of {counted(tally.rows, 'row')}, {tally.checked - tally.misfits:,} fit, "
        f"{tally.misfits:,} break a rule and {unchecked:,} could not be checked.",
        *(f"Lines {why}, and not checked: {count:,}." for why, count in tally.unread.items()),
        *[f"Lines that are titles, notes or totals: {tally.not_rows:,}."] * bool(tally.not_rows),
        *(why for _, why in tally.skipped),
    ]


def as_text(tally: Tally, limits: Limits = USUAL) -> str:
    blocks, several = [], len(tally.findings) > 1
    for each in tally.findings:
        lines = [f"{f'[{each.finding.view}]' * several:5}{'Rows':>12}{'Before':>9}{'Now':>9}"]
        for _, name, equation, rows, before, now in each.shares().to_numpy():
            title = f"{name}: {equation}" if name else equation
            lines.append(f"{'':5}{rows:>12,}{before:>9.1%}{now:>9.1%}   {title}")
        blocks.append([*lines, *remarks(each), *[result(each, limits)] * several])
    blocks.append([*account(tally), verdict(tally, limits)])
    return "\n\n".join("\n".join(lines) for lines in blocks) + "\n"


def as_json(tally: Tally, limits: Limits = USUAL) -> str:
    findings = [_described(each, limits) for each in tally.findings]
    document = {
        **findings[0],
        "passed": tally.passes(*limits),
        "failures": [reason for own in tally.failures(limits).values() for reason in own],
        **_counts(tally),
        "findings": findings,
        "skipped": [{"view": view, "reason": why} for view, why in tally.skipped],
        "unread": dict(tally.unread),
        "not_rows": tally.not_rows,
    }
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _described(tally: FindingTally, limits: Limits) -> dict[str, Any]:
    failures = tally.failures(limits)
    return {
        "passed": not failures,
        "failures": failures,
        "view": tally.finding.view,
        **_counts(tally),
        "share_before": tally.share_before,
        "limit": tally.allowed(limits.misfits),
        "groups": tally.shares().reset_index().to_dict("records"),
    }


def _counts(tally: Flags) -> dict[str, Any]:
    counts = {name: getattr(tally, name) for name in ("rows", "checked", "misfits", "share")}
    return counts | {"flags": {flag: tally.flags[flag] for flag in FLAGS}}
