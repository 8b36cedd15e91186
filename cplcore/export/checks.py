"""The result of checking a table against an analysis: as text, as JSON, and row by row."""

import json
from typing import TYPE_CHECKING

import pandas as pd

from cplcore.export.spreadsheet import with_columns
from cplcore.export.wording import counted
from cplcore.figures.palette import group_name
from cplcore.review.checking import Tally
from cplcore.review.outcome import FLAGS, Outcome

if TYPE_CHECKING:
    from cplcore.review.insight.predicting import Prediction

_OTHER_ROWS = {
    "exception": "Misfits that are off a rule by a recurring amount",
    "wrong condition": "Misfits that obey an equation but not its condition",
    "extreme": "Rows that fit, with an extreme value",
    "gap": "Rows with gaps, which cannot be checked",
    "not covered": "Rows that no equation applies to",
}


def flagged_rows(outcome: Outcome, table: pd.DataFrame | None = None) -> pd.DataFrame:
    """Every row with its group, flag and residual. `table` is the outcome's own by default."""
    columns = {str(name): column.array for name, column in outcome.rows.items()}
    return with_columns(outcome.table if table is None else table, **columns)


def misfit_rows(outcome: Outcome) -> pd.DataFrame:
    """The rows that fit no rule, the furthest from its nearest rule first."""
    return flagged_rows(outcome).iloc[outcome.ranked]


def predicted_rows(prediction: "Prediction", table: pd.DataFrame) -> pd.DataFrame:
    """The new table, with the chosen group and the predicted value of each row."""
    return with_columns(table, **{str(name): c.array for name, c in prediction.rows.items()})


def verdict(tally: Tally, limit: float | None = None) -> str:
    """Whether the table passes, and why, in a sentence."""
    if not tally.checkable:
        return f"Failed: only {tally.checked:,} of {counted(tally.rows, 'row')} can be checked."
    allowed = tally.allowed(limit)
    return (
        f"{'Passed' if tally.passes(limit) else 'Failed'}: {tally.misfits:,} of "
        f"{counted(tally.checked, 'row')} fit no rule ({tally.share:.1%}). The limit is "
        f"{allowed:.1%}, and the analysed table had {tally.share_before:.1%}."
    )


def remarks(tally: Tally) -> list[str]:
    counts = {words: tally.flags[flag] for flag, words in _OTHER_ROWS.items()}
    return [f"{words}: {count:,}." for words, count in counts.items() if count]


def as_text(tally: Tally, limit: float | None = None) -> str:
    lines = [f"{'':9}{'Rows':>12}{'Before':>9}{'Now':>9}"]
    for group, (name, equation, rows, before, now) in tally.shares().iterrows():
        title = f"{name}: {equation}" if name else equation
        lines.append(f"{group_name(group):9}{rows:>12,}{before:>9.1%}{now:>9.1%}   {title}")
    return "\n".join([*lines, "", *remarks(tally), verdict(tally, limit)]) + "\n"


def as_json(tally: Tally, limit: float | None = None) -> str:
    document = {
        "passed": tally.passes(limit),
        "view": tally.checker.split.number,
        "rows": tally.rows,
        "checked": tally.checked,
        "misfits": tally.misfits,
        "share": tally.share,
        "share_before": tally.share_before,
        "limit": tally.allowed(limit),
        "flags": {flag: tally.flags[flag] for flag in FLAGS},
        "groups": tally.shares().reset_index().to_dict("records"),
    }
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
