"""Which columns are computed from which, and which take part in nothing, in Graphviz's language."""

from collections.abc import Hashable, Iterable, Sequence
from textwrap import fill, shorten

from cplcore.figures.palette import ACCENT, NO_GROUP
from cplcore.rules.rule import Rule

CAPTION = (
    "An arrow leads to the column that is explained: solid for a formula, dashed for a close "
    "relation, dotted for a loose one."
)

_STYLES = {"exact": "solid", "close": "dashed", "loose": "dotted"}
_LONGEST_NAME, _LONGEST_LIST, _LINE = 40, 400, 60  # characters


def column_map(rules: Iterable[Rule], columns: Sequence[Hashable]) -> str:
    """Nodes go by number, so that users' text is only ever a label."""
    arrows: dict[tuple[str, str], str] = {}
    computed, used = set(), dict[str, None]()
    for rule in rules:
        used |= dict.fromkeys(rule.columns)
        computed |= {rule.left} if rule.tier == "exact" else set()
        reads_itself = rule.left in rule.equation.right.columns
        for name in rule.columns:
            if name != rule.left or reads_itself:
                arrows.setdefault((name, rule.left), _STYLES[rule.tier])
    ids = {name: place for place, name in enumerate(used)}
    lines = [
        "graph [rankdir=LR, bgcolor=transparent, nodesep=0.15, ranksep=0.6]",
        f'node [shape=box, style="rounded,filled", fontname="sans-serif", fontsize=11, height=0.3, '
        f'color="{NO_GROUP}", fillcolor="#f4f6f9", fontcolor="#18212f"]',
        f'edge [color="{NO_GROUP}", arrowsize=0.6]',
        *(
            f"{ids[name]} [label={_label(shorten(str(name), _LONGEST_NAME, placeholder='…'))}"
            + f', fillcolor="{ACCENT}", color="{ACCENT}", fontcolor=white' * (name in computed)
            + "]"
            for name in used
        ),
        *(f"{ids[start]} -> {ids[end]} [style={style}]" for (start, end), style in arrows.items()),
    ]
    if idle := [str(name) for name in columns if name not in used]:
        names = shorten(", ".join(idle), _LONGEST_LIST, placeholder=" …")
        label = _label(fill(f"In no finding: {names}", _LINE))
        lines.append(f'idle [label={label}, style="rounded,dashed", fontcolor="{NO_GROUP}"]')
    return "digraph {\n" + "\n".join(lines) + "\n}"


def _label(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"{}"'.format(escaped.replace("\n", "\\n"))
