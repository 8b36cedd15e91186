"""Setting the pages' controls to those of an earlier run, and the values that they can take."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import inf, isfinite
from typing import Any

import streamlit as st

from cplcore.review.analysis import Run
from cplcore.review.cluster_columns import left_out_by_hand
from pages.components import state
from pages.components.controls import keep, reset

RESTARTS = (1, 2, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class _Between:
    """The numbers that a control offers."""

    kind: type
    low: float = -inf
    high: float = inf

    def __call__(self, value: Any) -> object:
        if not self.low <= (number := self.kind(value)) <= self.high or not isfinite(number):
            raise ValueError
        return number


_SEED, _SIZE = _Between(int, 0, 2**32 - 1), _Between(float, 1e-12)
_BENT = ("rbf", "poly", "sigmoid")

# What reads each control's value, and refuses one that is not offered. A list of choices does that
# by itself, and is here only if a run sets it.
_CONTROLS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("tau1", "tau2", "lecture-tau1", "kernel-threshold"), _SIZE),
    **dict.fromkeys(("lam", "kplans-lam"), _Between(float, 0)),
    **dict.fromkeys(("effort", "equations-method", "kplans-method", "lecture-procedure"), str),
    **{f"{page}-seed": _SEED for page in ("equations", "kplans", "kernel", "lecture")},
    **{f"kernel-{n}": str for n in ("method", "kernel", "reduction", "scale", "gaps")},
    "kernel-label": lambda name: name,
    **{f"kernel-gamma-{kernel}": _SIZE for kernel in _BENT},
    **{f"kernel-coef0-{kernel}": _Between(float) for kernel in _BENT},
    "equations-terms": str,
    "equations-finding": str,
    "kplans-k": _Between(int, 1, 12),
    "kplans-trim": _Between(int, 0, 50),
    "kplans-restarts": lambda value: RESTARTS[RESTARTS.index(int(value))],
    "kernel-k": _Between(int, 1, 500),
    "kernel-components": _Between(int, 1, 5000),
    "kernel-neighbours": _Between(int, 2, 100),
    "kernel-degree": _Between(int, 1, 9),
    **dict.fromkeys(
        ("kernel-by-distance", "lecture-own"), lambda value: str(value).lower() == "true"
    ),
    **dict.fromkeys(("lecture-columns", "kernel-without"), list),
    "lecture-k": _Between(int, 1, 6),
    "lecture-step": _Between(int, 0),
}
DIGITS = "digits-"
"""The Pendigits page has the kernel page's controls under this prefix, whatever table is loaded."""
_CONTROLS |= {n.replace("kernel-", DIGITS, 1): _CONTROLS[n] for n in _CONTROLS if "kernel-" in n}
_CONTROLS |= {
    f"{DIGITS}leaders": _Between(int, 10, 300),
    f"{DIGITS}tightness": _Between(float, 0.3, 1.5),
}

# The control for each of a run's settings, where the two are named differently.
_NAMES = {
    "extract": {
        "method": "equations-method",
        "random_state": "equations-seed",
        "terms": "equations-terms",
    },
    "kplans": {"n_clusters": "k", "n_init": "restarts", "random_state": "seed"},
    "cluster": {
        "n_clusters": "k",
        "n_components": "components",
        "n_neighbors": "neighbours",
        "random_state": "seed",
    },
}
_PREFIXES = {"extract": "", "kplans": "kplans-", "cluster": "kernel-"}


def run(run: Run) -> None:
    """Call it before the controls are drawn. Settings that have none go to `extra`."""
    settings: dict[str, Any] = dict(run.settings)
    if run.method == "kplans":
        settings["trim"] = round(100 * settings.get("trim", 0))
    if run.method == "cluster":
        if data := state.current():
            settings["without"] = left_out_by_hand(settings, data.prepared)
        settings["by-distance"] = isinstance(settings.get("threshold"), int | float)
        for name in settings.keys() & {"gamma", "coef0"}:
            settings[f"{name}-{settings.get('kernel')}"] = settings.pop(name)
    others: dict[str, Any] = {}
    for name, value in settings.items():
        control = _PREFIXES[run.method] + _NAMES[run.method].get(name, name)
        if control not in _CONTROLS:
            others |= {name: value} if name in run.settings else {}
        elif name == "label":
            keep(control, value)
        else:
            reset(control)
            with suppress(ValueError):  # the command line offers more than a slider does
                if value not in ("auto", None):
                    keep(control, _CONTROLS[control](value))
    keep(f"extra-{run.method}", others)


def extra(method: str) -> dict[str, Any]:
    """The settings of the recalled run that the command line offers and the page does not."""
    return st.session_state.get(state.key(f"extra-{method}"), {})


def checked(control: str, value: object) -> object:
    """`value` as the control takes it. Raises `ValueError` or `TypeError` if it cannot."""
    return _CONTROLS[control](value) if control in _CONTROLS else value


def is_blank(control: str, value: object) -> bool:
    """Whether this is a field for a number that is left empty, which is how it starts."""
    return value is None and isinstance(_CONTROLS.get(control), _Between)
