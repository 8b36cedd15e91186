"""A finding: one rule, or a family of rules that split the rows, with how it fared before."""

from dataclasses import dataclass, replace
from functools import cached_property

from cplcore.review.analysis import Split
from cplcore.rules.naming import finding_name
from cplcore.rules.rule import GENERAL, Rule, groups_of


@dataclass(frozen=True)
class Finding:
    split: Split
    rules: tuple[Rule, ...]
    """In the order of their groups, the rejected ones included."""

    @property
    def view(self) -> int:
        return self.split.number

    @cached_property
    def groups(self) -> dict[int, list[Rule]]:
        return groups_of(self.rules)

    @property
    def live(self) -> list[Rule]:
        return [rule for group in self.groups.values() for rule in group]

    @property
    def sizes(self) -> dict[int, int]:
        """Each group's rows in the analysed table."""
        return {number: max(r.rows for r in group) for number, group in self.groups.items()}

    @property
    def name(self) -> str:
        return finding_name(self.rules)

    @property
    def is_exact(self) -> bool:
        return all(rule.tier == "exact" for rule in self.live)

    @property
    def is_loose(self) -> bool:
        return all(rule.tier == "loose" and rule.verdict == "open" for rule in self.live)

    @property
    def is_general(self) -> bool:
        """Whether nearly all rows obey it, or the user has said that they should."""
        accepted = any(rule.verdict == "accepted" for rule in self.rules)
        return accepted or self.split.misfits <= GENERAL * self.split.checked

    def only_accepted(self) -> "Finding":
        """With the open rules rejected, whose rows would then have been misfits too."""
        rules = (
            r if r.verdict == "accepted" else replace(r, verdict="rejected") for r in self.rules
        )
        fewer = replace(self, rules=tuple(rules))
        misfits = max(self.split.checked - sum(fewer.sizes.values()), 0)
        return replace(fewer, split=replace(self.split, misfits=misfits))
