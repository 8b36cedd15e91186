"""The controls that choose a kernel method and its parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import streamlit as st

from cplcore.kernel.settings import KERNEL_PARAMETERS

METHODS = {"spectral": "Spectral", "kmeans": "Kernel k-means", "leader": "Leader"}
KERNELS = {
    "rbf": "Nearness (RBF)",
    "poly": "Polynomial",
    "sigmoid": "Sigmoid",
    "linear": "None (plain distance)",
    "graph": "Neighbour graph",
}
_ABOUT = {
    "spectral": "Follows chains of neighbours, so groups can have any shape. Try this first.",
    "kmeans": "Gathers rows around K centres. The kernel lets the borders between them curve.",
    "leader": "One quick pass: a row joins a leader that is near enough, or becomes a leader.",
}
# By nearness, a leader gathers a round patch, and would cut across a ring or any long shape.
_USUAL_KERNELS = {"kmeans": "rbf", "leader": "graph"}
_REDUCTIONS = {"none": "Keep them all", "pca": "PCA", "kernel_pca": "Kernel PCA"}
_SCALES = {
    "auto": "Automatic",
    "range": "By each column's range",
    "standard": "By standard deviation",
    "none": "None",
}


@dataclass(frozen=True)
class Controls:
    """Widgets that survive a change of page, under keys that `key` makes from their names."""

    key: Callable[[str], str]

    def draw(self, widget: Callable[..., Any], name: str, *args: Any, **options: Any) -> Any:
        return widget(*args, key=self.key(name), persist_state="session", **options)

    def choose(self, name: str, label: str, choices: Mapping[str, str], text: str = "") -> str:
        return self.draw(
            st.selectbox, name, label, list(choices), format_func=choices.get, help=text or None
        )

    def optional(self, name: str, label: str, text: str, value: Any = None, **limits: Any) -> Any:
        """A number that is None, and so automatic, while the field is empty."""
        return self.draw(
            st.number_input, name, label, value=value, placeholder="Automatic", help=text, **limits
        )

    def seed(self) -> int:
        text = "The same seed gives the same result."
        return self.draw(st.number_input, "seed", "Seed", 0, 2**32 - 1, help=text)


def method_settings(controls: Controls, groups: int | None = None) -> dict[str, Any]:
    """Arguments for `make_model`. K starts at `groups`, or else is automatic."""
    method = controls.choose("method", "Method", METHODS)
    st.caption(_ABOUT[method])
    chosen: dict[str, Any] = {"method": method}
    if method == "leader" and controls.draw(st.toggle, "by-distance", "Set a distance, not K"):
        chosen["threshold"] = controls.optional(
            "threshold",
            "Farthest from a leader",
            "In the kernel's units. The value in force is given with the result.",
            min_value=1e-9,
            step=0.1,
            format="%g",
        )
    else:
        text = "Automatic chooses the K that suits the rows best, and says if they form no groups."
        count = controls.optional(
            "k", "Number of groups (K)", text, groups, min_value=1, max_value=500
        )
        chosen["n_clusters"] = count or "auto"
    kernel = "graph"
    if method != "spectral":
        usual = KERNELS[_USUAL_KERNELS[method]]
        text = f"A kernel is a measure of how alike two rows are. Automatic is: {usual}."
        kernel = controls.choose("kernel", "Kernel", {"auto": "Automatic", **KERNELS}, text)
        kernel = chosen["kernel"] = _USUAL_KERNELS[method] if kernel == "auto" else kernel
    chosen |= _kernel_parameters(controls, kernel)
    reduction = controls.choose(
        "reduction",
        "Reduce the columns",
        _REDUCTIONS,
        "PCA replaces the columns by a few blends of them that keep most of the variation. "
        "Kernel PCA allows curved blends.",
    )
    if reduction != "none":
        text = "Automatic keeps 90% of the variation."
        chosen["reduction"] = reduction
        chosen["n_components"] = controls.optional("components", "Components", text, min_value=1)
    return chosen


def advanced_settings(controls: Controls) -> dict[str, Any]:
    text = "Automatic keeps the units of columns with like ranges, and else evens them out."
    return {
        "scale": controls.choose("scale", "Scaling", _SCALES, text),
        "random_state": controls.seed(),
    }


def _kernel_parameters(controls: Controls, kernel: str) -> dict[str, Any]:
    chosen = {}
    if kernel in KERNEL_PARAMETERS["n_neighbors"]:
        text = "Each row is linked to this many others. Fewer follow thinner shapes."
        chosen["n_neighbors"] = controls.optional(
            "neighbours", "Neighbours", text, min_value=2, max_value=100
        )
    if kernel in KERNEL_PARAMETERS["degree"]:
        text = "Higher allows more winding borders."
        chosen["degree"] = controls.draw(st.slider, "degree", "Degree", 1, 9, 3, help=text)
    if kernel in KERNEL_PARAMETERS["gamma"]:
        text = "Higher reacts to finer differences. The value in force is given with the result."
        chosen["gamma"] = controls.optional(
            f"gamma-{kernel}", "Sharpness (gamma)", text, min_value=1e-12, step=0.1, format="%g"
        )
    if kernel in KERNEL_PARAMETERS["coef0"]:
        text = "Added to the product of two rows before the kernel bends it."
        chosen["coef0"] = controls.optional(
            f"coef0-{kernel}", "Offset (coef0)", text, step=0.1, format="%g"
        )
    return chosen
