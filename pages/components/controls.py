"""Widgets whose value is kept elsewhere: in the recipe, or under a key that outlives the widget."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import streamlit as st

from pages.components import state

Value = TypeVar("Value")

_STOPS = (1, 1.5, 2, 3, 5, 7)  # in each decade: about evenly spaced on a logarithmic scale


def controlled(
    widget: Callable[..., Any],
    label: str,
    *args: Any,
    key: str,
    value: Any,
    on_change: Callable[[Any], object],
    **options: Any,
) -> None:
    """Draw `widget` showing `value`. What the visitor makes of it goes to `on_change`.

    A value that the visitor did not choose gets a new widget. The browser may still report the
    old one's, which Streamlit would take for a move by the visitor.
    """
    edition, shown = st.session_state.get(key, (0, value))
    edition += shown != value
    widget_key = f"{key}-{edition}"

    def changed() -> None:
        if (chosen := st.session_state[widget_key]) != value:
            st.session_state[key] = edition, chosen
            on_change(chosen)

    st.session_state[key] = edition, value
    st.session_state[widget_key] = value
    widget(label, *args, key=widget_key, on_change=changed, **options)


def text_field(
    widget: Callable[..., Any],
    label: str,
    key: str,
    value: str,
    on_change: Callable[[str], bool],
    **options: Any,
) -> None:
    """`controlled` for text. What the visitor is typing stays, and so does text that is refused."""
    edition, shown = st.session_state.get(key, (0, value))
    edition += shown != value
    widget_key = f"{key}-{edition}"

    def changed() -> None:
        if on_change(text := st.session_state[widget_key]):
            st.session_state[key] = edition, text.strip()

    st.session_state[key] = edition, value
    widget(label, value, key=widget_key, on_change=changed, **options)


def kept(name: str, default: Any) -> Any:
    """What the visitor chose under `name` for this table, or else `default`."""
    return st.session_state.get(state.key(name), default)


def keep(name: str, value: object) -> None:
    st.session_state[state.key(name)] = value


def remembered(name: str, key: object, compute: Callable[[], Value]) -> Value:
    """`compute()`, called again only when `key` differs from the last time."""
    if (last := kept(f"remembered-{name}", None)) is None or last[0] != key:
        keep(f"remembered-{name}", last := (key, compute()))
    return last[1]


def pick(
    widget: Callable[..., Any], label: str, names: Sequence[str], name: str, **options: Any
) -> int:
    """The place of the chosen one of `names`. It stays chosen when a new fit rewords them."""
    chosen = kept(name, 0) if kept(name, 0) in range(len(names)) else 0
    controlled(
        widget,
        label,
        range(len(names)),
        format_func=names.__getitem__,
        key=f"{name}-widget",
        value=chosen,
        on_change=lambda place: keep(name, place),
        **options,
    )
    return chosen


def log_stops(low: float, high: float) -> list[float]:
    """Round numbers from `low` to `high`, for a logarithmic slider."""
    decades = range(int(np.log10(low)) - 1, int(np.log10(high)) + 1)
    stops = (float(f"{stop}e{decade}") for decade in decades for stop in _STOPS)
    return [stop for stop in stops if low <= stop <= high]


def auto_slider(
    label: str,
    name: str,
    stops: Sequence[float],
    automatic: float | None,
    help: str,
    on_change: Callable[[float], object] | None = None,
) -> None:
    """A slider for the setting `kept(name, "auto")`. Until it is moved, it follows `automatic`."""
    setting = kept(name, "auto")
    aim = setting if setting != "auto" else automatic
    middle = stops[len(stops) // 2]

    def written(stop: float) -> str:
        unknown = aim is None and stop == middle
        return "auto" if unknown else np.format_float_positional(stop, trim="-")

    controlled(
        st.select_slider,
        f"{label} :gray-badge[auto]" if setting == "auto" else label,
        stops,
        format_func=written,
        key=f"{name}-widget",
        value=middle if aim is None else min(stops, key=lambda stop: abs(stop - aim)),
        on_change=on_change or (lambda value: keep(name, value)),
        help=help,
    )


def back_to_auto(*names: str) -> None:
    """A button that undoes these sliders, once one of them has been moved."""
    if any(kept(name, "auto") != "auto" for name in names):
        st.button(
            "Back to automatic",
            key=f"auto-{'-'.join(names)}",
            icon=":material/undo:",
            on_click=reset,
            args=names,
        )


def reset(*names: str) -> None:
    for name in names:
        st.session_state.pop(state.key(name), None)
