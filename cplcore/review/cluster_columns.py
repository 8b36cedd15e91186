"""Which columns of a prepared table a kernel run clusters by, and why it leaves out the others.

A run's setting `label` names a column of known classes, and `without` is a JSON list of further
columns. A run that has no `without` uses no text column.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from cplcore.errors import InputError
from cplcore.kinds import columns_of, kind_of
from cplcore.tables import Prepared
from cplcore.tables.roles import reasons_to_describe


def without_setting(columns: Iterable[str]) -> str:
    return json.dumps(sorted(columns), ensure_ascii=False)


def left_out_by_hand(settings: Mapping[str, Any], prepared: Prepared) -> list[str]:
    if settings.get("without") is None:
        return text_columns(prepared)
    try:
        return [name for name in json.loads(settings["without"]) if name in prepared.table]
    except (ValueError, TypeError) as error:
        raise InputError("The list of columns to leave out of the clusters is damaged.") from error


def text_columns(prepared: Prepared) -> list[str]:
    return columns_of(_shown(prepared), "text")


def likely_label_in(prepared: Prepared) -> tuple[str, str] | None:
    """The column that looks like known classes, with the reason."""
    from cplcore.kernel.likely_label import likely_label

    return likely_label(_shown(prepared))


def columns_to_cluster(
    settings: Mapping[str, Any], prepared: Prepared
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The columns to offer the estimator, and the reason for each of the others."""
    table = _shown(prepared)
    idle = [n for n in table if n not in prepared.columns and kind_of(table[n]) == "number"]
    reasons = dict.fromkeys(idle, "not among the columns in use") | reasons_to_describe(table[idle])
    reasons |= dict.fromkeys(left_out_by_hand(settings, prepared), "not chosen")
    if (label := settings.get("label")) in table:
        name, why = likely_label_in(prepared) or (None, "")
        reasons[label] = why if name == label else "it holds the known classes"
    if not (chosen := [name for name in table if name not in reasons]):
        raise InputError("No column is left to cluster by.")
    return table[chosen], {name: reasons[name] for name in table if name in reasons}


def _shown(prepared: Prepared) -> pd.DataFrame:
    return prepared.table.drop(columns=list(prepared.ignored), errors="ignore")
