"""Setting the pages' controls: to those of an earlier run, or to those that a link carries."""

from collections.abc import Callable, Mapping
from math import isfinite
from typing import Any

import streamlit as st

from cplcore.errors import InputError
from cplcore.review.analysis import Run
from pages.components import state
from pages.components.controls import keep, reset


def _number(text: str) -> float:
    if not isfinite(value := float(text)):
        raise ValueError
    return value


def _flag(text: str) -> bool:
    return text == "True"


# Each control that a link may carry, with what reads its value.
_CONTROLS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("tau1", "tau2", "lam", "kplans-lam", "lecture-tau1"), _number),
    **dict.fromkeys(("effort", "equations-method", "kplans-method", "lecture-procedure"), str),
    **dict.fromkeys(("equations-seed", "equations-view", "lecture-seed", "lecture-k"), int),
    **{f"kplans-{name}": int for name in ("k", "trim", "restarts", "seed")},
    **{f"kernel-{n}": str for n in ("method", "kernel", "reduction", "scale", "gaps", "label")},
    **{f"kernel-{name}": int for name in ("k", "components", "neighbours", "degree", "seed")},
    **{f"kernel-{n}-{k}": _number for n in ("gamma", "coef0") for k in ("rbf", "poly", "sigmoid")},
    "kernel-threshold": _number,
    "kernel-by-distance": _flag,
}
# The control for each of a run's settings, where the two are named differently.
_NAMES = {
    "extract": {"method": "equations-method", "random_state": "equations-seed"},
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
        settings["by-distance"] = isinstance(settings.get("threshold"), int | float)
        for name in settings.keys() & {"gamma", "coef0"}:
            settings[f"{name}-{settings.get('kernel')}"] = settings.pop(name)
    others: dict[str, Any] = {}
    for name, value in settings.items():
        control = _PREFIXES[run.method] + _NAMES[run.method].get(name, name)
        if control not in _CONTROLS:
            others |= {name: value} if name in run.settings else {}
        elif value == "auto" or (value is None and name != "label"):
            reset(control)
        else:
            keep(control, value)
    keep(f"{run.method}-extra", others)


def extra(method: str) -> dict[str, Any]:
    """The settings of the recalled run that the command line offers and the page does not."""
    return st.session_state.get(state.key(f"{method}-extra"), {})


def for_link(prefixes: tuple[str, ...]) -> dict[str, str]:
    """The controls with such names that have a value."""
    values = {name: st.session_state.get(state.key(name)) for name in _CONTROLS}
    return {n: str(v) for n, v in values.items() if v is not None and n.startswith(prefixes)}


def from_link(parameters: Mapping[str, str]) -> None:
    for name in _CONTROLS.keys() & parameters.keys():
        try:
            keep(name, _CONTROLS[name](parameters[name]))
        except ValueError:
            raise InputError(f"The link's setting {name} must be a number.") from None
