"""JSON that keeps the order of its mappings, whatever a tool does to the order of keys.

A table's columns have an order, which JSON does not promise. So an object lists the keys of its
mappings in `order`: `{"roles": {...}, "order": {"roles": ["y", "x"]}}`.
"""

from dataclasses import fields, is_dataclass
from typing import Any

_ORDER = "order"


def with_order(value: Any) -> Any:
    """Dataclasses as objects that have an `order`."""
    if isinstance(value, tuple):
        return [*map(with_order, value)]
    if not is_dataclass(value):
        return value
    own = {each.name: getattr(value, each.name) for each in fields(value)}
    order = {name: [*held] for name, held in own.items() if isinstance(held, dict) and held}
    parts = {name: with_order(held) for name, held in own.items()}
    return parts | {_ORDER: order} if order else parts


def in_order(value: Any) -> Any:
    """Decoded JSON, with each mapping as its `order` lists it."""
    if isinstance(value, list):
        return [*map(in_order, value)]
    if not isinstance(value, dict):
        return value
    parts = {name: in_order(held) for name, held in value.items()}
    order = value.get(_ORDER)
    for name, keys in order.items() if isinstance(order, dict) else ():  # a column may be "order"
        if isinstance(parts.get(name), dict) and isinstance(keys, list):
            parts[name] = arranged(parts[name], [key for key in keys if isinstance(key, str)])
    return parts


def arranged(mapping: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    """With `keys` first, as far as it has them, and the others sorted."""
    return {key: mapping[key] for key in (*keys, *sorted(mapping)) if key in mapping}
