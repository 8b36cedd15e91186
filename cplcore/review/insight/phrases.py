"""Conditions and figures in everyday words. The text holds users' text: show it as such."""

from collections.abc import Sequence

from cplcore.linear.remarks import listed
from cplcore.rules.expressions import NAMES, Comparison
from cplcore.rules.text import number

_NUMBERS = {"=": "", "!=": "not ", "<": "under ", "<=": "at most ", ">": "over ", ">=": "at least "}
_BRIEF = 8  # hours; "outside 16-20 h" reads better than "20-16 h"
_DAYS = {NAMES["weekday"][:5]: "on weekdays", NAMES["weekday"][5:]: "at weekends"}


def percent(share: float) -> str:
    """It says 0% only for none, and 100% only for all."""
    if 0 < share < 0.01:
        return f"{100 * share:.1f}%" if share >= 0.001 else "under 0.1%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def rough(value: float, digits: int = 2) -> str:
    return number(float(f"{value:.{digits}g}"))


def in_words(conditions: Sequence[Comparison], dates: Sequence[str] = ()) -> str:
    """As in "color is yellow, pickup on weekdays, 16-20 h".

    `dates` are the columns that hold dates. Hours, weekdays and months must each be one run.
    """
    text, last = "", None
    for condition in conditions:
        [column] = condition.columns
        dated = column in dates and "" not in condition.values
        words = _when(condition) if condition.part or dated else _what(condition)
        if column != last:
            verb = "" if condition.part or dated else " is"
            text += f", {column}{verb} {words}"
        else:
            text += f"{',' if condition.part or dated else ' and'} {words}"
        last = column
    return text.removeprefix(", ")


def _what(condition: Comparison) -> str:
    values = [value or "missing" for value in condition.values]
    return _NUMBERS[condition.relation] + listed(values, "or")


def _when(condition: Comparison) -> str:
    values = condition.values
    if condition.part is None:
        return f"{'before' if condition.relation == '<' else 'from'} {values[0]}"
    if condition.part == "hour":
        start, end = int(values[0]), int(values[-1]) + 1
        return f"outside {end}-{start} h" if 0 < start - end <= _BRIEF else f"{start}-{end} h"
    run = listed(values, "or") if len(values) <= 2 else f"{values[0]} to {values[-1]}"
    return _DAYS.get(values, f"on {run}") if condition.part == "weekday" else f"in {run}"
