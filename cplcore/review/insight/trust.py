"""Can I trust it? How a view's equations and groups change when the rows are drawn again."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from cplcore.arrays import Floats, Mask
from cplcore.errors import InputError
from cplcore.linear.remarks import listed
from cplcore.progress import Progress, ProgressCallback
from cplcore.review.insight.blocks import block_length, drawn
from cplcore.review.insight.mixture import Mixture, Regression, State
from cplcore.review.insight.phrases import percent, rough
from cplcore.review.insight.sampling import stratified
from cplcore.review.insight.splitting import are_rivals, is_one_group
from cplcore.review.outcome import Outcome
from cplcore.review.review import Review
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.rule import Rule
from cplcore.rules.text import interval
from cplcore.threads import one_blas_thread

LEVEL = 0.95
STABLE = 0.85
"""A group that is less stable or distinct, or a term that is needed less often, is in doubt."""
# One interval in twenty misses a right number, so a typed one is doubted only if it is further out
# by this share of the interval's width: about three standard errors in all.
_MISSED = 0.25
_RESAMPLES = 200  # they fix an interval's width to within about 5%
_DUST = 1e-11  # relative differences this small are left by arithmetic
# A sample keeps the work to a second or two. Its cells are those of the longest equation.
_MOST_ROWS, _MOST_CELLS = 20_000, 120_000


@dataclass(frozen=True)
class Estimate:
    """One number of an equation's right side."""

    column: str | None
    """None for the constant."""
    value: float
    """As the equation has it."""
    low: float
    high: float
    """Both are infinite if the rows do not determine the number."""
    needed: float
    """The share of resamples in which it is clearly not 0."""

    @property
    def interval(self) -> str:
        return interval(self.low, self.high)


@dataclass(frozen=True)
class RuleTrust:
    rule: Rule
    estimates: tuple[Estimate, ...]
    """The slopes, then the constant."""
    stability: float
    """Rows in the group both now and after a resample, over rows in it at either time."""
    distinct: float
    """The mean chance that a row of the group belongs there, and not in another group."""
    error: float
    held_out_error: float
    """Mean absolute residuals: of the rows fitted, and of those that a resample left out."""
    seen: dict[str, tuple[float, float]]
    """Each column's lowest and highest value on the group's rows."""
    twins: tuple[int, ...] = ()
    """Other groups whose rows, with its own, are described as well by one equation."""

    @property
    def doubts(self) -> list[str]:
        """Sentences, which hold users' text. There are none for an equation that holds up."""
        if not self.seen:
            return ["No row obeys it."]
        doubts, shaky = [], []
        for each in self.estimates:
            name = "the constant" if each.column is None else f"the coefficient of {each.column}"
            if math.isinf(each.high):
                doubts.append(f"Its rows do not determine {name}.")
            elif max(each.low - each.value, each.value - each.high) > _MISSED * (
                each.high - each.low
            ):
                doubts.append(f"Its rows point to another value for {name}.")
            elif each.column is not None and each.needed < STABLE:
                shaky.append(each.column)
        if shaky:
            doubts.append(f"The evidence that it needs {listed(shaky)} is thin.")
        if self.twins:
            doubts.append("One equation does as well for its rows and another group's together.")
        if self.stability < STABLE:
            doubts.append(f"Only {percent(self.stability)} of its group stays the same.")
        if self.distinct < STABLE:
            doubts.append(f"About {percent(1 - self.distinct)} of its rows may be another group's.")
        return doubts

    def __str__(self) -> str:
        if self.doubts:
            return " ".join(self.doubts)
        if self.rule.exact_to == 0:
            return "It is exact on every one of its rows, which leaves no doubt about its numbers."
        return (
            f"It holds up: on held-out rows it is typically off by {rough(self.held_out_error)}, "
            f"against {rough(self.error)} on the rows that it was fitted to."
        )


@dataclass(frozen=True)
class Trust:
    rules: tuple[RuleTrust, ...]
    resamples: int
    block: int
    """How many consecutive rows were drawn together. Above 1, neighbours' residuals are alike."""
    rows: int
    """How many were resampled, of the `checked` rows that the view can judge."""
    checked: int

    @property
    def method(self) -> str:
        """How the figures came about. It holds no users' text."""
        text = (
            f"The rows were drawn again {self.resamples} times; each time they were reassigned "
            f"and the equations refitted. Intervals are at {LEVEL:.0%}."
        )
        if self.block > 1:
            text += (
                " Neighbouring rows are off in the same direction, so they were drawn in blocks "
                f"of {self.block:,}, which widens the intervals."
            )
        if self.rows < self.checked:
            text += (
                f" This used a sample of {self.rows:,} of the {self.checked:,} rows, so the "
                "intervals are wider than all rows would make them."
            )
        return text

    def __str__(self) -> str:
        count, doubted = len(self.rules), sum(bool(each.doubts) for each in self.rules)
        if count == 1:
            verdict = "The equation is in doubt" if doubted else "The equation holds up"
        elif doubted:
            verdict = f"{doubted} of {count} equations {'is' if doubted == 1 else 'are'} in doubt"
        else:
            verdict = f"{'Both' if count == 2 else f'All {count}'} equations hold up"
        return f"{verdict} when the rows are drawn again."


def assess(
    review: Review,
    view: int | None = None,
    progress: ProgressCallback | None = None,
    random_state: int = 0,
) -> Trust:
    """Bootstrap the equations of a view that are not rejected."""
    outcome, report = review.outcome(view), Progress(progress)
    prices = review.prepared.prices
    prices = np.ones(len(review.table)) if prices is None else prices
    checked = np.flatnonzero(outcome.checked & (prices > 0))
    if not (outcome.labels[checked] >= 0).any():
        raise InputError("No row obeys an equation of this view, so there is nothing to assess.")
    limit = min(_MOST_ROWS, _MOST_CELLS // max(len(rule.coef) for rule in outcome.rules))
    chosen, weights = stratified(outcome.labels[checked], limit)
    rows = checked[chosen]
    weights *= prices[rows]
    cells = review.cells.take(rows)
    mixture = Mixture(outcome.groups, cells, outcome.labels[rows])
    rng = np.random.default_rng(random_state)
    with one_blas_thread():
        whole = mixture.settled(mixture.start, weights)
        records = [_Record(mixture, k, weights) for k in range(len(mixture.regressions))]
        twins = _twins(mixture, whole, cells)
        block = max(record.block(whole) for record in records)
        for done in range(_RESAMPLES):
            report(done / _RESAMPLES, "Drawing the rows again, and refitting")
            counts = drawn(len(rows), block, rng)
            state = mixture.settled(whole, weights * counts)
            assigned = mixture.assigned(state)
            for record in records:
                record.add(state, assigned, counts)
    found = (
        replace(
            record.summary(whole, block, _seen(record.regression.rule, outcome)),
            twins=twins[record.place],
        )
        for record in records
    )
    return Trust(tuple(found), _RESAMPLES, block, len(rows), len(checked))


def _twins(mixture: Mixture, whole: State, cells: Evaluator) -> list[tuple[int, ...]]:
    """For each equation, the groups from which its own cannot be told."""
    found: list[tuple[int, ...]] = [() for _ in mixture.regressions]
    alone = (k for k, home in enumerate(mixture.homes) if mixture.homes.count(home) == 1)
    for pair in combinations(alone, 2):
        one, other = (mixture.regressions[k].rule.as_fitted() for k in pair)
        rows = np.flatnonzero(mixture.members[[mixture.homes[k] for k in pair]].any(axis=0))
        if are_rivals(one, other) and one.rows and other.rows:
            off = np.array([mixture.regressions[k].differences(whole.fits[k].w) for k in pair])
            if is_one_group(one, other, cells.take(rows), off[:, rows]):
                found[pair[0]] += (other.group,)
                found[pair[1]] += (one.group,)
    return found


class _Record:
    """What becomes of one equation in the resamples."""

    def __init__(self, mixture: Mixture, place: int, weights: Floats) -> None:
        self.place, self.home, self.weights = place, mixture.homes[place], weights
        self.regression: Regression = mixture.regressions[place]
        self.members = mixture.members[self.home]
        self.own = self.members & self.regression.complete
        self.numbers: list[Floats] = []
        self.overlaps: list[float] = []
        self.held_out = np.zeros(2)  # the weighted sum of absolute residuals, and the weight

    def block(self, whole: State) -> int:
        """In rows of the table, among which its own are interspersed."""
        rows = np.flatnonzero(self.own)
        if self.regression.rule.exact_to is not None:
            return 1
        length = block_length(self.regression.residuals(whole.fits[self.place].w)[rows])
        return 1 if length == 1 else round(np.median(rows[length:] - rows[:-length]))

    def add(self, state: State, assigned: Mask, counts: Floats) -> None:
        now = assigned[self.home]
        either = self.weights @ (now | self.members)
        self.overlaps.append(self.weights @ (now & self.members) / either if either else 0.0)
        self.numbers.append(self._numbers(state, counts))
        if not np.isnan(self.numbers[-1]).any():
            self.held_out += self._errors(state, now & self.regression.complete & (counts == 0))

    def summary(self, whole: State, block: int, seen: dict[str, tuple[float, float]]) -> RuleTrust:
        rule = self.regression.rule
        values = np.array([*(-slope for slope in list(rule.coef.values())[1:]), rule.threshold])
        centres, draws = self._numbers(whole, 1.0), np.array(self.numbers)
        errors = pd.DataFrame(draws).std().to_numpy()
        reach = self._multiplier(block) * errors
        lows, highs = centres - reach, centres + reach
        if rule.origin != "typed" or rule.exact_to:  # a fit's numbers, which were then rounded
            lows, highs = np.minimum(lows, values), np.maximum(highs, values)
        dust = _DUST * self.regression.sizes
        sharp = np.maximum(np.abs(lows - values), np.abs(highs - values)) <= dust
        lows, highs = np.where(sharp, values, lows), np.where(sharp, values, highs)
        # Schwarz's criterion, by which a term pays for itself.
        clear = math.sqrt(math.log(max(self.own.sum(), 1))) * errors
        needed = (draws * np.sign(values) > clear).mean(axis=0)
        numbers = zip(
            values + 0.0,
            np.where(np.isnan(lows), -np.inf, lows),
            np.where(np.isnan(highs), np.inf, highs),
            needed,
            strict=True,
        )
        columns = [*list(rule.coef)[1:], None]
        return RuleTrust(
            rule,
            tuple(Estimate(c, *map(float, n)) for c, n in zip(columns, numbers, strict=True)),
            float(np.mean(self.overlaps)),
            self._distinct(whole),
            self._mean(self._errors(whole, self.own)),
            self._mean(self.held_out),
            seen,
        )

    def _distinct(self, whole: State) -> float:
        claims = whole.chances[:-1, self.members] @ self.weights[self.members]
        return float(claims[self.home] / (claims.sum() or 1.0))

    def _multiplier(self, block: int) -> float:
        """Of the standard error: few blocks both understate it and leave it uncertain."""
        spare = self.own.sum() - len(self.regression.names)
        blocks = len(np.unique(np.flatnonzero(self.own) // block))
        if min(spare, blocks - 1) < 1:
            return math.nan
        freedom = 1 / (1 / min(spare, blocks - 1) + 1 / (_RESAMPLES - 1))
        return float(stats.t.ppf((1 + LEVEL) / 2, freedom)) * math.sqrt(blocks / (blocks - 1))

    def _numbers(self, state: State, counts: Floats | float) -> Floats:
        numbers = self.regression.numbers(state.fits[self.place].w)
        open_ones = self.regression.undetermined(self.own * counts)
        return np.where(open_ones, np.nan, numbers)

    def _errors(self, state: State, rows: Mask) -> Floats:
        off = np.abs(self.regression.residuals(state.fits[self.place].w)[rows])
        return np.array([off @ self.weights[rows], self.weights[rows].sum()])

    def _mean(self, errors: Floats) -> float:
        """In the units of the rule's left side."""
        rule = self.regression.rule
        if not errors[1]:
            return math.nan
        return 0.0 if rule.exact_to == 0 else float(errors[0] / errors[1] * rule.reach)


def _seen(rule: Rule, outcome: Outcome) -> dict[str, tuple[float, float]]:
    rows = outcome.rows_of(rule)
    values = [outcome.cells.numbers(term)[rows] for term in rule.equation.terms]
    spans = zip(rule.coef, values, strict=True)
    return {name: (float(v.min()), float(v.max())) for name, v in spans if len(v)}
