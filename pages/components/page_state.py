"""What the visitor has set on the pages, as plain values: for the address, and for demo links.

Nothing is listed control by control. Whatever is kept under `state.key(NAME)` counts, if the name
starts with one of `PREFIXES`, and so does a page's open tab.
"""

import json
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping

import streamlit as st

from cplcore.errors import InputError
from pages.components import recall, state

_PAGES = ("equations-", "review-", "kplans-", "kernel-", "lecture-", recall.DIGITS)
PREFIXES = (*_PAGES, "tau", "lam", "effort")

_MOST_BYTES = 100_000  # far more than all the controls take, so that unpacking has an end
_SCALARS = (str, int, float, type(None))


def is_control(name: str) -> bool:
    return name.startswith(PREFIXES)


def current(prefixes: tuple[str, ...] = PREFIXES) -> dict[str, object]:
    """The values of the controls whose names begin like this."""
    values = {}
    for key in sorted(map(str, st.session_state)):
        name = key.removesuffix(state.key(""))
        if name.startswith(prefixes) and _key(name) == key and _is_plain(st.session_state[key]):
            values[name] = st.session_state[key]
    return {name: value for name, value in values.items() if not recall.is_blank(name, value)}


def restore(values: Mapping[str, object]) -> None:
    """Call it before the controls are drawn. Values that they offer are set, even if one is not."""
    refused = []
    for name, value in values.items():
        try:
            if not (is_control(name) and _is_plain(value)):
                raise TypeError
            st.session_state[_key(name)] = recall.checked(name, value)
        except (TypeError, ValueError, OverflowError):
            refused.append(name)
    if refused:
        raise InputError(f"The link's setting {refused[0]} is not one that the page offers.")


def as_texts(values: Mapping[str, object]) -> dict[str, str]:
    """For a link that can be read: JSON, but text goes without quotes where it can."""
    return {
        name: value if isinstance(value, str) and _parsed(value) == value else json.dumps(value)
        for name, value in values.items()
    }


def from_texts(texts: Mapping[str, str]) -> dict[str, object]:
    return {name: _parsed(text) for name, text in texts.items()}


def packed(values: Mapping[str, object]) -> str:
    """All in one short word, for the address."""
    content = json.dumps(values, separators=(",", ":")).encode()
    return urlsafe_b64encode(zlib.compress(content)).decode().rstrip("=") if values else ""


def unpacked(word: str) -> dict[str, object]:
    if not word:
        return {}
    try:
        content = zlib.decompressobj().decompress(urlsafe_b64decode(word + "=="), _MOST_BYTES)
        return dict(json.loads(content))
    except (zlib.error, ValueError, TypeError, RecursionError):
        raise InputError("The address is cut off, so the page has its usual settings.") from None


def _key(name: str) -> str:
    """Tabs and the Pendigits page stay as they are when another table is loaded."""
    return name if name.startswith(recall.DIGITS) or name.endswith("-tab") else state.key(name)


def _is_plain(value: object) -> bool:
    return all(
        isinstance(each, _SCALARS) for each in (value if isinstance(value, list) else [value])
    )


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
