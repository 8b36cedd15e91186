"""What findings and their groups are called, and in which order they are told."""

from collections import Counter
from collections.abc import Iterable, Sequence

from cplcore.rules.rule import Rule, Tier, parallel_to
from cplcore.rules.text import number

NO_RULE = "No rule"
TIERS: tuple[Tier, ...] = ("exact", "close", "loose")

_LONGEST = 48  # characters that fit in a legend


def group_names(rules: Iterable[Rule]) -> dict[int, str]:
    """By the user's name, else the condition, else what sets the equation apart. They hold users'
    text, and -1 is there too."""
    firsts = {rule.group: rule for rule in reversed(list(rules))}
    families = Counter(map(parallel_to, firsts.values()))
    names, taken = {-1: NO_RULE}, Counter[str]()
    for group, rule in sorted(firsts.items()):
        if rule.name or rule.where:
            name = rule.name or str(rule.where)
        elif len(firsts) == 1:
            name = "Rows that fit"
        elif families[parallel_to(rule)] > 1 and len(families) == 1:
            name = f"constant {number(rule.threshold)}"
        else:
            name = str(rule.equation).removeprefix(f"{rule.left} = ")
        name = name if len(name) <= _LONGEST else f"{name[: _LONGEST - 13]}…{name[-12:]}"
        taken[name] += 1
        names[group] = name if taken[name] == 1 else f"{name} ({taken[name]})"
    return names


def tier_of(rules: Sequence[Rule]) -> Tier:
    """A finding's, by the rules that are not rejected, if there are any."""
    tiers = {rule.tier for rule in [r for r in rules if r.verdict != "rejected"] or rules}
    return tiers.pop() if len(tiers) == 1 else "close"


def finding_name(rules: Sequence[Rule]) -> str:
    """As in "the formula for gross". It holds users' text."""
    return f"the {'formula' if tier_of(rules) == 'exact' else 'relation'} for {rules[0].left}"


def by_tier(rules: Iterable[Rule]) -> dict[int, list[Rule]]:
    """Each view's rules: formulas first, then close and loose relations, each by its number."""
    views: dict[int, list[Rule]] = {}
    for rule in sorted(rules, key=lambda rule: (rule.view, rule.group)):
        views.setdefault(rule.view, []).append(rule)
    return dict(sorted(views.items(), key=lambda view: TIERS.index(tier_of(view[1]))))
