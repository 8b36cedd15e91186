"""Leaving out curves that another plane gives straight, and lists in words."""

from collections.abc import Hashable, Sequence

from cplcore.linear.columns import Columns
from cplcore.linear.search.plane import Plane


def without_straightened(views: Sequence[Sequence[Plane]], columns: Columns) -> list[list[Plane]]:
    """Without the curved planes whose relation another plane gives straight, in feature maps."""

    def sources(plane: Plane) -> frozenset[Hashable]:
        return frozenset().union(*(columns.sources[col] for col in plane.cols))

    straight = [plane for view in views for plane in view if not plane.curved]

    def needless(plane: Plane) -> bool:
        return plane.curved and any(
            sources(other) == sources(plane)
            and {*other.cols} != {*plane.cols}
            and 2 * other.size >= plane.size
            for other in straight
        )

    return [kept for view in views if (kept := [p for p in view if not needless(p)])]


def listed(names: Sequence[Hashable], joint: str = "and") -> str:
    """As in "a, b and c"."""
    words = list(map(str, names))
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
