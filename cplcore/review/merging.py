"""Keeping both texts, when two people have rewritten one name or note unaware of each other."""

from dataclasses import replace
from typing import Literal

from cplcore.review.review import Review

TextField = Literal["name", "note"]

_SEPARATORS = {"name": " / ", "note": "\n"}


def merge_text(base: str, saved: str, typed: str, separator: str) -> str:
    """`saved` and `typed` were both made from `base`. What each has added is kept."""
    if saved in (base, typed, ""):
        return typed
    added = typed.removeprefix(base).strip() if base in saved else typed
    return f"{saved}{separator}{added}" if added else saved


def annotate_from(review: Review, id: int, field: TextField, base: str, typed: str) -> Review:
    """`Review.annotated`, by someone who saw `base` in that field, which may since have changed.

    The limit on length holds for what was typed, and not for the two texts together.
    """
    saved = getattr(review.analysis.rule(id), field)
    review = review.annotated(id, **{field: typed})
    text = merge_text(base, saved, typed.strip(), _SEPARATORS[field])
    rule = review.analysis.rule(id)
    rule = replace(rule, name=text) if field == "name" else replace(rule, note=text)
    rules = tuple(rule if each.id == id else each for each in review.rules)
    return replace(review, analysis=replace(review.analysis, rules=rules))
