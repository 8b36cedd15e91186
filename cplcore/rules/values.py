"""The values that a condition names, which are kept as text and read by their subject's kind."""

from collections.abc import Mapping
from datetime import datetime, time

from cplcore.errors import InputError
from cplcore.kinds import Kind
from cplcore.rules.expressions import NAMES, Column, DatePart, Expression, Joined

Value = float | datetime | time | str

_SAMPLES = {"number": "2.5", "date": "2025-03-31", "time": "16:30"}


def kind_among(subject: Expression, kinds: Mapping[str, Kind]) -> Kind | None:
    """What the subject holds, given the columns' `kinds`; None if those do not tell."""
    if isinstance(subject, Column):
        return kinds.get(subject.name)
    return "date" if isinstance(subject, Joined) else "number"


def read_value(text: str, subject: Expression, kind: Kind) -> Value:
    if isinstance(subject, DatePart) and (names := NAMES.get(subject.part)):
        if text not in names:
            raise InputError(f"A {subject.part} is one of {', '.join(names)}.")
        return names.index(text) + 1.0
    try:
        match kind:
            case "number":
                return float(text)
            case "date":
                return datetime.fromisoformat(text)
            case "time":
                return time.fromisoformat(text)
    except ValueError as error:
        raise InputError(
            f"The condition on {str(subject)!r} needs a value like {_SAMPLES[kind]}, not {text!r}."
        ) from error
    return text


def are_days(texts: tuple[str, ...]) -> bool:
    """Whether dates are meant as whole days: "up to 31 March" includes that day's afternoon."""
    return all(":" not in text for text in texts)
