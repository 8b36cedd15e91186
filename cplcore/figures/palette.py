"""One colour, one marker and one name per group, the same on every page.

The colours are of middling lightness, so that one set serves on light and on dark pages. The
first six are Okabe and Ito's for colour-blind readers, with the blue lightened. No larger set
stays apart for every reader, so later groups differ in their marker too.
"""

COLOURS = (
    "#2878d0",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
    "#8a5cd6",
    "#a6b324",
    "#d6336c",
    "#1fc2b0",
    "#a0703c",
    "#f08a75",
)
NO_GROUP = "#8b939f"
"""Rows in no group, and guide lines."""
ACCENT = COLOURS[0]
"""Charts that show no groups."""

_SAFE_COLOURS = 6
_SYMBOLS = ("circle", "diamond", "square", "cross")  # those that 3-D charts can draw too


def colour(group: int, opacity: float = 1.0) -> str:
    """The CSS colour of a group; grey for -1."""
    code = NO_GROUP if group < 0 else COLOURS[group % len(COLOURS)]
    if opacity == 1:
        return code
    red, green, blue = bytes.fromhex(code[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def symbol(group: int) -> str:
    """The Plotly marker of a group; an x for -1."""
    return "x" if group < 0 else _SYMBOLS[group // _SAFE_COLOURS % len(_SYMBOLS)]


def group_name(group: int) -> str:
    """Groups go by their label, so that charts, downloads and `labels_` agree."""
    return "No group" if group < 0 else f"Group {group}"
