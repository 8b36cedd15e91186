"""The part that a column plays in a search, and the part that it starts with."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from cplcore.kinds import kind_of

Role = Literal["use", "explain", "describe", "price", "ignore"]
ROLES: dict[Role, str] = {
    "use": "use",
    "explain": "explain",
    "describe": "describe only",
    "price": "row price",
    "ignore": "ignore",
}
"""Each role, with the words that show it."""

# Names are split into words first, so that these match `OrderID` and `zip_code` but not `paid`.
_IDENTIFIER_WORDS = re.compile(
    r"(^| )(id|uuid|key|code|zip|zipcode|postcode|phone|sku|isbn|ean|ssn|seqn)$|^id "
)
# Names in one case run their words together. Many words end in "id", so what it is of is listed.
_JOINED_ID = re.compile(
    r"(\bu|user|customer|cust|client|member|person|patient|pat|subject|student|child|employee|emp"
    r"|household|hh|family|school|sch|class|district|dist|county|town|city|state|country|region"
    r"|site|unit|store|shop|firm|company|bank|vendor|supplier|team|player|product|item|stock|order"
    r"|invoice|account|transaction|claim|case|job|task|study|sample|group|device|session|record)"
    r"id ?\d?$"
)
# These also end the names of measures ("body mass index"), so the values must be distinct too.
_SERIAL_WORDS = re.compile(
    r"(^| )(no|nr|num|number|index|idx|row|line|ref|serial|invoice|order|account|record|#)$"
)
# Fewer consecutive numbers than this are as likely to be measured as counted off.
_LEAST_ROW_NUMBERS = 10
# In a table of two or three numeric columns, a counter is the x that the others depend on.
_LEAST_OTHER_COLUMNS = 3


def reasons_to_describe(table: pd.DataFrame) -> dict[str, str]:
    """The columns that start as "describe only", each with the reason."""
    measures = sum(kind_of(column) == "number" for _, column in table.items())
    has_header = table.shape[1] > 1 and "column 2" not in table
    reasons = {
        name: reason_to_describe(str(name), column, measures > _LEAST_OTHER_COLUMNS, has_header)
        for name, column in table.items()
    }
    return {name: reason for name, reason in reasons.items() if reason}


def name_words(name: str) -> str:
    """A column's name as words in lower case: "order id" for `OrderID`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.\-]+", " ", name).strip().lower()


def reason_to_describe(
    name: str, column: pd.Series, among_many: bool = False, has_header: bool = True
) -> str | None:
    values = column.dropna()
    if values.empty:
        return "it is empty"
    if kind_of(column) != "number":
        return "it holds text" if kind_of(column) == "text" else f"it holds {kind_of(column)}s"
    numbers = values.to_numpy(dtype=float)
    if not np.array_equal(numbers, np.round(numbers)):
        return None
    words = name_words(name)
    serial = bool(_SERIAL_WORDS.search(words))
    counts_up = len(numbers) >= _LEAST_ROW_NUMBERS and (np.diff(numbers) == 1).all()
    unnamed = re.fullmatch(r"column 1|unnamed: 0", words)
    left_over = unnamed and has_header and values.is_unique  # R's or pandas' labels of a subset
    if left_over or (counts_up and (serial or unnamed or (among_many and numbers[0] in (0, 1)))):
        return "it numbers the rows"
    if _IDENTIFIER_WORDS.search(words) or _JOINED_ID.search(words) or (serial and values.is_unique):
        return "its name and values look like an identifier"
    return None
