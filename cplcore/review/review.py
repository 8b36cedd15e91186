"""An analysis with its table. Each action gives a new `Review`, so undoing is keeping the old."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from msgspec import structs

from cplcore.arrays import Ints
from cplcore.errors import InputError
from cplcore.progress import ProgressCallback
from cplcore.review.analysis import Analysis, Run, Source, Split
from cplcore.review.carrying import carried, free_number, joined, kept_groups, numbered
from cplcore.review.categories import named_in, seen_in
from cplcore.review.checking import Checked, Checker
from cplcore.review.findings import Finding
from cplcore.review.ignoring import prepare
from cplcore.review.measuring import counts_of, measured, with_counts
from cplcore.review.outcome import Outcome
from cplcore.review.refitting import refitted, typed_rule
from cplcore.review.repairs import Repair
from cplcore.review.runs import (
    as_saved,
    clustered,
    fitted,
    model_for,
    rules_of,
    run_of,
    with_choices_of,
)
from cplcore.review.variants import Variant
from cplcore.rules.equation import Equation
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.expressions import Expression, all_of, parts_of
from cplcore.rules.labelling import Labelling, label
from cplcore.rules.naming import finding_name, group_names
from cplcore.rules.parser import parse_condition, parse_rule
from cplcore.rules.rule import LAST, Rule, Verdict
from cplcore.suspects import find_suspects
from cplcore.tables import Prepared, Reading, Recipe

if TYPE_CHECKING:
    from cplcore.kernel.study import Clustering
    from cplcore.linear.estimator import PlaneEstimator

MOST_RUNS = 30
"""Older runs leave the history. The equations that the user has touched stay."""
MOST_RULES = 500
_MUCH_LOOSER = 3  # times the tolerance; so wide a rule would overlap its neighbours
_KEPT_BY_A_REFIT = ("id", "view", "group", "log_share", "where", "conditioned", "name", "note")
LONGEST_TEXT = 5000  # characters in a name or a note


@dataclass(frozen=True, eq=False)
class Review:
    analysis: Analysis
    reading: Reading
    prepared: Prepared
    _labellings: dict[int, Labelling] = field(default_factory=dict, repr=False)
    _outcomes: dict[int, Outcome] = field(default_factory=dict, repr=False, init=False)

    @classmethod
    def of(cls, table: pd.DataFrame | Reading, recipe: Recipe | None = None) -> "Review":
        """A review with no equations yet."""
        reading = table if isinstance(table, Reading) else Reading(table.rename(columns=str))
        recipe = recipe or Recipe.suggest(reading.table)
        return cls.reopened(Analysis(Source.of(reading), recipe), reading)

    @classmethod
    def reopened(cls, analysis: Analysis, reading: Reading) -> "Review":
        """`reading` must hold the table that was analysed."""
        analysis = analysis.with_kinds(reading.table)
        recipe = analysis.recipe.pinned(reading.table)
        needed = analysis.steps_for(name for rule in analysis.rules for name in rule.columns)
        for step in needed.features:
            if step not in recipe.features:
                recipe = recipe.adding(step).with_role(step.name, "describe")
        return cls(analysis, reading, prepare(recipe.adding(*needed.joins), reading.table))

    @classmethod
    def continued(cls, analysis: Analysis, reading: Reading, recipe: Recipe) -> "Review":
        """The equations that the user has touched, on a table that may be another one.

        The history goes along only if the table is the same, since its runs were fitted to that.
        """
        source = Source.of(reading)
        if source.sha256 in analysis.source.hashes:
            return cls.reopened(replace(analysis, source=source), reading).prepared_as(recipe)
        rules = tuple(kept_groups(analysis.rules))
        views = tuple(
            split for split in analysis.views if any(r.view == split.number for r in rules)
        )
        numbers = [split.number for split in views]
        view = analysis.view if analysis.view in numbers else next(iter(numbers), None)
        repairs = tuple(each for each in analysis.repairs if each.suits(reading.table))
        moved = Analysis(source, recipe, analysis.made, rules, views, view, repairs=repairs)
        return cls.reopened(moved, reading)._with(rules)

    @property
    def table(self) -> pd.DataFrame:
        """The prepared table: the rows that pass the filters, with the columns that steps add."""
        return self.prepared.table

    @cached_property
    def cells(self) -> Evaluator:
        return Evaluator(self.table)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.analysis.rules

    def outcome(self, view: int | None = None) -> Outcome:
        """The rows under a view; by default, the main one."""
        number = self.analysis.split(view).number
        if number not in self._outcomes:
            rules = self.analysis.rules_in(number)
            if number not in self._labellings:
                self._labellings[number] = label(rules, self.cells)
            self._outcomes[number] = Outcome(rules, self.cells, self._labellings[number])
        return self._outcomes[number]

    def checked(self, view: int | None = None) -> Checked:
        """The rows under all the findings together, with the groups of `view`."""
        first = self.analysis.split(view)
        findings = [Finding(first, tuple(self.analysis.rules_in(view)))]
        with suppress(InputError):  # there may be no other that counts
            findings += (f for f in Checker.of(self.analysis).findings if f.view != first.number)
        outcomes = {each.view: self.outcome(each.view) for each in findings}
        return Checked(Checker(self.analysis, tuple(findings)), outcomes)

    # Searching

    def prepared_as(self, recipe: Recipe) -> "Review":
        """The same equations, on the table prepared in another way."""
        if recipe == self.analysis.recipe:
            return self
        analysis = replace(self.analysis, recipe=recipe)
        return Review.reopened(analysis, self.reading)._with(self.rules)

    def searched(
        self, model: "PlaneEstimator", progress: ProgressCallback | None = None
    ) -> "Review":
        """Fit an estimator as the recipe says, and take in what it finds. A target or feature
        costs of its own join the recipe."""
        review = self.prepared_as(with_choices_of(model, self.analysis.recipe))
        found = fitted(model, review.prepared, progress)
        return review.after(run_of(found, review.analysis.recipe))

    def after(self, run: Run) -> "Review":
        """Put a new run in force, or go back to one in the history.

        Its equations replace those that the user has not touched. The others stay as they are.
        """
        old = self.analysis
        runs = (*(each for each in old.runs if not each.repeats(run)), run)
        runs = (*(each for each in runs[:-MOST_RUNS] if any(each.names)), *runs[-MOST_RUNS:])
        if run.method == "cluster":
            return replace(self, analysis=replace(old, runs=runs)).prepared_as(run.recipe)
        review = self.prepared_as(run.recipe)
        kept = kept_groups(self.rules)
        rules, homes = carried(self.rules, run.rules, review.cells)
        in_use = any(rule.view == old.view and rule.verdict != "rejected" for rule in kept)
        view = old.view if in_use or run.view is None else homes[run.view]
        views = tuple(split for split in old.views if any(r.view == split.number for r in kept))
        return review._with(rules, splits=views, view=view, runs=runs)._without_idle()

    def clustering(self, progress: ProgressCallback | None = None) -> "Clustering":
        """The last kernel run, fitted again from its settings and seed."""
        run = self.analysis.latest("cluster")
        if run is None:
            raise InputError("This analysis holds no kernel clustering.")
        prepared = run.recipe.apply(self.reading.table)
        return as_saved(clustered(run.settings, prepared, progress), run)

    def search_within(
        self, view: int, group: int, progress: ProgressCallback | None = None
    ) -> tuple[Rule, ...]:
        """Search one group's rows, or with -1 those in no group. `with_found` adds the result."""
        outcome = self.outcome(view)
        rows = np.flatnonzero((outcome.labels == group) & outcome.checked)
        model = model_for(self.analysis.latest("extract"))
        return rules_of(fitted(model, self.prepared, progress, rows))

    def with_found(self, view: int, group: int, found: Sequence[Rule]) -> "Review":
        """Add those results of `search_within` that are new.

        Equations for a column of this view that are found among its misfits become further
        groups. Any others make new views, which apply to the whole table.
        """
        rules, splits = list(self.rules), list(self.analysis.views)
        lefts, at_home = {rule.left for rule in self.analysis.rules_in(view)}, group < 0
        for number in sorted({rule.view for rule in found}):
            new = [rule for rule in found if rule.view == number]
            if at_home and all(lefts & set(rule.equation.columns) for rule in new):
                home, at_home = view, False
            else:
                home = free_number(rule.view for rule in rules)
                own = self.analysis.rules_in(view)
                where = "the misfits" if group < 0 else f"the group ({group_names(own)[group]})"
                splits.append(Split(home, f"Found within {where} of {finding_name(own)}"))
            rules += numbered(joined(rules, home, new, self.cells), rules)
        return self._with(rules, splits=tuple(splits))._without_idle()

    # Judging

    def judged(self, id: int, verdict: Verdict) -> "Review":
        """Accept or reject an equation, or open it again. A rejected one takes no rows."""
        if verdict not in ("open", "accepted", "rejected"):
            raise InputError(f"A verdict is open, accepted or rejected, not {verdict!r}.")
        return self._changed(replace(self.analysis.rule(id), verdict=verdict))

    @property
    def open_formulas(self) -> list[Rule]:
        """The exact rules without a verdict, in findings that nearly all rows obey. An exception
        is not among them: its rows may be errors."""
        views = (
            Finding(split, tuple(self.analysis.rules_in(split.number)))
            for split in self.analysis.views
        )
        rules = (rule for each in views if each.is_general for rule in each.rules)
        return [r for r in rules if (r.tier, r.verdict, r.is_exception) == ("exact", "open", False)]

    def accepting_formulas(self) -> "Review":
        ids = {rule.id for rule in self.open_formulas}
        rules = (replace(r, verdict="accepted") if r.id in ids else r for r in self.rules)
        return replace(self, analysis=replace(self.analysis, rules=tuple(rules)))

    def annotated(self, id: int, name: str | None = None, note: str | None = None) -> "Review":
        rule = self.analysis.rule(id)
        if max(len(name or ""), len(note or "")) > LONGEST_TEXT:
            raise InputError(f"A name or a note may have at most {LONGEST_TEXT:,} characters.")
        rule = replace(
            rule,
            name=rule.name if name is None else name.strip(),
            note=rule.note if note is None else note.strip(),
        )
        rules = tuple(rule if each.id == id else each for each in self.rules)
        return replace(self, analysis=replace(self.analysis, rules=rules))

    def conditioned(self, id: int, text: str) -> "Review":
        """Let an equation apply only to rows like `color = green`. No text lifts the condition."""
        rule, where = self.analysis.rule(id), parse_condition(text, self.table)
        # Lifting a condition of one's own leaves nothing for later searches to respect.
        own = where is not None or (rule.where is not None and not rule.conditioned)
        return (
            self
            if where == rule.where
            else self._changed(replace(rule, where=where, conditioned=own))
        )

    def accepting(self, exception: Variant) -> "Review":
        """Make an exception a rule of its own, which takes its rows off the list of misfits."""
        if exception.rule is not None:
            return self.judged(exception.rule.id, "accepted")
        base = exception.base
        constant = float(f"{base.threshold + exception.difference:.14g}")
        rank = max(r.rank for r in self.analysis.rules_in(base.view) if r.rank != LAST) + 1
        equation = Equation(
            base.equation.left, structs.replace(base.equation.right, constant=constant)
        )
        unsaid = replace(base, name="", note="", formerly="", strength=0.0, log_share=0.0)
        return self._added(
            replace(unsaid, equation=equation, origin="edited", verdict="accepted", rank=rank)
        )

    def checking_against(self, view: int) -> "Review":
        return replace(self, analysis=replace(self.analysis, view=self.analysis.split(view).number))

    # Fixing cells

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """As an estimator's `suspects`, with positions in the table as it was read."""
        if not self.rules:
            return find_suspects([], self.cells)
        found, recipe = self.checked().suspects, self.analysis.recipe
        kept = np.flatnonzero(recipe.keeps(recipe.only_for([]).extended(self.reading.table)))
        return found.assign(row=kept[found["row"]])

    def undecided(self, suspects: pd.DataFrame) -> pd.DataFrame:
        """Those entries of `suspects` of which no candidate has been repaired or dismissed."""
        cells = pd.MultiIndex.from_frame(suspects[["row", "column"]])
        decided = cells.isin([(each.row, each.column) for each in self.analysis.repairs])
        return suspects[~suspects["entry"].isin(suspects["entry"][decided])]

    def repaired(self, cells: Iterable[tuple[int, str, object]]) -> "Review":
        """Note the right value for each row and column; None says that the cell is right."""
        new = (Repair.of(self.reading.table, *each) for each in cells)
        repairs = {(each.row, each.column): each for each in (*self.analysis.repairs, *new)}
        return replace(self, analysis=replace(self.analysis, repairs=tuple(repairs.values())))

    def without_repairs(self, repairs: Sequence[Repair]) -> "Review":
        kept = tuple(each for each in self.analysis.repairs if each not in repairs)
        return replace(self, analysis=replace(self.analysis, repairs=kept))

    # Editing

    def solved_for(self, id: int, column: str) -> "Review":
        rule = self.analysis.rule(id)
        return self._changed(replace(rule.solved_for(column), origin=_edited(rule)))

    def without_term(self, id: int, column: str, forbid: bool = False) -> "Review":
        """Refit an equation on its rows without a term. Later searches omit a forbidden column."""
        rule = self.analysis.rule(id)
        term = next((each for each in rule.equation.right.terms if each.key == column), None)
        if term is None:
            raise InputError(f"The right side of the equation has no column {column!r}.")
        kept = [each for each in rule.equation.terms if each != term]
        review = self._changed(self._refit(rule, kept, self.outcome(rule.view).rows_of(rule)))
        recipe, needed = self.analysis.recipe, {name for each in kept for name in each.columns}
        for name in set(term.columns) - needed if forbid else ():
            recipe = recipe.with_role(name, "describe")
        return review.prepared_as(recipe)

    def merged(self, view: int, groups: Iterable[int]) -> "Review":
        """Replace groups by one, fitted to all their rows. Their names and notes are joined."""
        outcome, groups = self.outcome(view), sorted(set(groups))
        if len(groups) < 2 or not set(groups) <= outcome.groups.keys():
            raise InputError("Merging takes two or more groups of one view that are not rejected.")
        parts = [rule for group in groups for rule in outcome.groups[group]]
        left = parts[0].equation.left
        about = [rule for rule in parts if left in rule.equation.terms]
        if {rule.group for rule in about} != set(groups):
            raise InputError(f"These groups cannot be merged: not all are about {left.key!r}.")
        terms = list(dict.fromkeys([left, *(t for rule in about for t in rule.equation.terms)]))
        common = (c for c in parts_of(parts[0].where) if all(c in parts_of(r.where) for r in parts))
        whole = replace(
            self._refit(parts[0], terms, np.flatnonzero(np.isin(outcome.labels, groups)), True),
            name=" + ".join(rule.name for rule in parts if rule.name),
            note="\n".join(rule.note for rule in parts if rule.note),
            where=all_of(common),
        )
        gone = {rule.id for rule in parts}
        return self._with([*(r for r in self.rules if r.id not in gone), whole], [view])

    def typed(self, text: str) -> Outcome:
        """Where a typed equation holds. Nothing is changed."""
        rules = numbered([typed_rule(parse_rule(text, self.table), self.cells)], self.rules)
        found = label(rules, self.cells)
        return Outcome(measured(rules, self.cells, found.labels), self.cells, found)

    def with_typed(self, text: str, view: int | None = None) -> "Review":
        """Add a typed equation to a view, where it has first claim on rows, or as a new view."""
        [rule] = self.typed(text).rules
        if view is None:
            view = free_number(each.view for each in self.rules)
            return self._added(replace(rule, view=view), Split(view, "Typed"))
        others = [each.rank - (each.origin != "typed") for each in self.analysis.rules_in(view)]
        return self._added(replace(rule, view=view, rank=min(0, *others)))

    def removed(self, id: int) -> "Review":
        """Forget an equation. Unlike a rejected one, a later search may find it again."""
        view = self.analysis.rule(id).view
        return self._with([rule for rule in self.rules if rule.id != id], [view])

    def _without_idle(self) -> "Review":
        """Without newly found rules whose rows have all gone to earlier ones."""
        busy = [rule for rule in self.rules if rule.rows or rule.touched or not rule.rank]
        return self if len(busy) == len(self.rules) else self._with(busy)

    def _refit(
        self, rule: Rule, terms: Sequence[Expression], rows: Ints, whole: bool = False
    ) -> Rule:
        """An accepted equation that changes is open again: it is not the one that was accepted."""
        new = refitted(self.cells, self.prepared.prices, terms, rows, whole)
        # An exact rule's own tolerance is next to nothing, and its result's rounding is not loose.
        looser = new.exact_to is None and new.reach > _MUCH_LOOSER * rule.reach
        place = {name: getattr(rule, name) for name in _KEPT_BY_A_REFIT}
        return replace(new, **place, origin=_edited(rule), rank=LAST if looser else rule.rank)

    def _changed(self, rule: Rule) -> "Review":
        return self._with([rule if r.id == rule.id else r for r in self.rules], [rule.view])

    def _added(self, rule: Rule, *splits: Split) -> "Review":
        """Adding one rule twice, as a double click would, adds it once."""

        def gist(each: Rule) -> tuple[object, ...]:
            return (
                each.equation,
                each.tolerance,
                each.where,
                each.origin,
                each.verdict == "rejected",
            )

        views = [r.view for r in self.rules]
        homes = {rule.view, *(view for view in views if splits and views.count(view) == 1)}
        if any(gist(r) == gist(rule) and r.view in homes for r in self.rules):
            return self
        group = max((r.group + 1 for r in self.rules if r.view == rule.view), default=0)
        rules = [*self.rules, *numbered([replace(rule, group=group)], self.rules)]
        return self._with(rules, [rule.view], (*self.analysis.views, *splits))

    def _with(
        self,
        rules: Sequence[Rule],
        changed: Iterable[int] | None = None,
        splits: Sequence[Split] | None = None,
        **fields: Any,
    ) -> "Review":
        """With these rules, measured anew in the views that `changed`, or else in all."""
        if len(rules) > MOST_RULES:
            raise InputError(f"An analysis may hold at most {MOST_RULES} equations.")
        old, numbers = self.analysis, sorted({rule.view for rule in rules})
        known = {split.number: split for split in (old.views if splits is None else splits)}
        changed = set(numbers if changed is None else changed)
        labellings = {v: found for v, found in self._labellings.items() if v not in changed}
        views, result = [], []
        for number in numbers:
            split = known.get(number, Split(number))
            own = sorted((r for r in rules if r.view == number), key=lambda rule: rule.group)
            if number in changed:
                found = labellings[number] = label(own, self.cells)
                own = measured(own, self.cells, found.labels)
                split = with_counts(split, counts_of(Outcome(own, self.cells, found)))
                tested = named_in(own, old.recipe.conditions)
                split = replace(split, categories=seen_in(self.reading.table, tested))
            views.append(split)
            result += own
        view = fields.pop("view", old.view)
        pinned = old.recipe.pinned(self.reading.table)
        analysis = replace(
            old,
            made=old.made.adding(*pinned.joins, *pinned.features),
            rules=tuple(result),
            views=tuple(views),
            view=view if view in numbers else next(iter(numbers), None),
            **fields,
        )
        return replace(self, analysis=analysis, _labellings=labellings)


def _edited(rule: Rule) -> Any:
    return "typed" if rule.origin == "typed" else "edited"
