"""The groups that a column of labels defines, each fitted with its own equation or constant."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import spearmanr

from cplcore.arrays import Floats, Ints
from cplcore.errors import InputError
from cplcore.kinds import column_named
from cplcore.linear.columns import Columns, describe
from cplcore.linear.dependency import Dependency
from cplcore.linear.grouping import exactness
from cplcore.linear.lines import Fitter, Line
from cplcore.linear.relations.coefficients import quotable
from cplcore.linear.relations.remarks import reversal_text
from cplcore.linear.search import noise
from cplcore.progress import Progress, ProgressCallback
from cplcore.review.insight.known import labels_in
from cplcore.review.insight.phrases import percent
from cplcore.review.insight.sampling import stratified
from cplcore.review.insight.traits import kin
from cplcore.review.review import Review
from cplcore.rules.expressions import Comparison
from cplcore.rules.text import name_text, number, written_sum
from cplcore.threads import one_blas_thread

_MOST_ROWS = 30_000  # more would not change an equation's rounded numbers by much
_FEWEST_ROWS = 3
_ROWS_PER_TERM = 5
_MOST_TERMS = 20  # that are tried together
_FILLED = 0.8  # a term must have a value on this share of a label's rows, or it costs too many
_LEAST_GAIN = 0.01  # a term that lowers Φ by a smaller share is not worth reading
_LUCK = 0.05  # for each of the trends that make up a reversal
_SIGMA = 1.4826  # a Gaussian's standard deviation, in median absolute residuals


@dataclass(frozen=True, eq=False)
class LabelFit:
    label: str
    rows: Ints
    """Positions of those with this label and the equation's columns."""
    equation: Dependency
    """Its `rows` are those of them within its tolerance."""
    error: float
    """The mean absolute residual on all `rows`."""
    text: str = ""
    """For `Review.with_typed`."""


@dataclass(frozen=True, eq=False)
class LabelFits:
    """`str()` is the verdict, which holds users' text."""

    by: str
    fits: tuple[LabelFit, ...]
    """The largest first. A label with hardly any rows has none."""
    pooled: LabelFit
    """One equation for all the labels together."""
    sampled: bool
    """Whether the equations were fitted to a sample. They are measured on all rows."""
    reversal: tuple[str, bool] | None
    """A term that goes one way within each label and the other way over all rows, which is
    Simpson's paradox; and whether the column rises with it within a label."""

    def __str__(self) -> str:
        left = self.pooled.equation.left
        if self.reversal is not None:
            return reversal_text(self.by, left, *self.reversal)
        for fit in self.fits:
            if fit.equation.exact_to is not None and fit.equation.slopes.empty:
                which = "every row" if len(fit.equation.rows) == len(fit.rows) else "most rows"
                value = number(fit.equation.threshold)
                return f"Where {self.by} is {fit.label}, {left} is {value} on {which}."
        own = np.average([f.error for f in self.fits], weights=[len(f.rows) for f in self.fits])
        if own >= (1 - _LEAST_GAIN * len(self.fits)) * self.pooled.error:
            return f"An equation for each {self.by} gives {left} hardly better than one for all."
        saved = 1 - own / self.pooled.error
        return (
            f"An equation for each {self.by} gives {left} with {percent(saved)} less error than "
            "one for all."
        )


def explainable(review: Review, view: int | None, by: str) -> list[str]:
    """The columns that are searched, first those that the view or the recipe explains."""
    lefts = [] if view is None else [rule.left for rule in review.analysis.rules_in(view)]
    names = [name for name in review.prepared.columns if name != by]
    return sorted(names, key=lambda name: name not in (*lefts, review.prepared.target))


def possible_terms(review: Review, by: str, column: str) -> list[str]:
    """The columns that are searched, less those that would give `column` away."""
    barred = {by, *kin(review, [column])}
    return [name for name in review.prepared.columns if name not in barred]


def fit_by_label(
    review: Review,
    by: str,
    column: str,
    terms: Sequence[str] | None = None,
    progress: ProgressCallback | None = None,
) -> LabelFits:
    """For each value of `by`, the CPL fit of `column` in those of `terms` that its rows need.

    `terms` default to `possible_terms`. The review need hold no equation.
    """
    table, prices = review.table, review.prepared.prices
    prices = np.ones(len(table)) if prices is None else prices
    column_named(table, column, "number")
    codes, labels = labels_in(table, by)
    terms = possible_terms(review, by, column) if terms is None else list(dict.fromkeys(terms))
    if column in (by, *terms):
        raise InputError(f"The column {column!r} cannot be explained by itself.")
    for name in terms:
        column_named(table, name, "number")
    columns = describe(table[[n for n in table if n in (column, *terms)]], prices > 0, column, {})
    fitter, left = Fitter(columns, prices), columns.names.get_loc(column)
    usable = np.flatnonzero((codes >= 0) & (prices > 0) & ~np.isnan(columns.values[left]))
    chosen, weights = stratified(codes[usable], _MOST_ROWS)
    sample, sizes = usable[chosen], np.bincount(codes[usable])
    places = [int(k) for k in np.argsort(-sizes, kind="stable") if sizes[k] >= _FEWEST_ROWS]
    if not places:
        raise InputError(f"No value of {by!r} has {_FEWEST_ROWS} rows with a value in {column!r}.")

    fits, report = [], Progress(progress)
    with one_blas_thread():
        for done, place in enumerate(places):
            report(done / (len(places) + 1), "Fitting each label's rows")
            line = _shortest(fitter, left, sample[codes[sample] == place])
            fit = _measured(labels[place], line, fitter, usable[codes[usable] == place])
            text = _typed(fit.equation, Comparison.of(by, "=", [fit.label]))
            fits.append(replace(fit, text=text))
        weighted = prices.copy()
        weighted[sample] *= weights
        pooled = _measured("", _shortest(Fitter(columns, weighted), left, sample), fitter, usable)
    reversal = _reversal(columns, left, [sample[codes[sample] == place] for place in places])
    return LabelFits(by, tuple(fits), pooled, len(sample) < len(usable), reversal)


def _reversal(columns: Columns, left: int, sets: Sequence[Ints]) -> tuple[str, bool] | None:
    def direction(term: int, rows: Ints) -> int:
        """1 or -1; 0 if it could be chance."""
        cols = np.array([left, term])
        pair = columns.values[np.ix_(cols, _complete(columns.values, cols, rows))]
        if pair.shape[1] < _ROWS_PER_TERM or not np.ptp(pair, axis=1).all():
            return 0
        found = spearmanr(*pair)
        return int(np.sign(found.statistic)) if found.pvalue < _LUCK else 0

    for term, name in enumerate(columns.names):
        overall = direction(term, np.concatenate(sets))
        if overall and all(direction(term, rows) == -overall for rows in sets):
            return name, overall < 0
    return None


def _shortest(fitter: Fitter, left: int, rows: Ints) -> Line:
    """Drop the weakest term, one after another, and keep the best by Schwarz's criterion."""
    values = fitter.columns.values
    filled = np.flatnonzero(np.isfinite(values[:, rows]).mean(axis=1) >= _FILLED)
    terms = [int(j) for j in filled if j != left]
    while len(complete := _complete(values, [left, *terms], rows)) < _FILLED * len(rows):
        terms.remove(max(terms, key=lambda j: np.isnan(values[j, rows]).sum()))
    terms = [j for j in terms if np.ptp(values[j, complete]) > 0]
    most = min(len(complete) // _ROWS_PER_TERM, _MOST_TERMS)
    z = fitter.columns.scaled(fitter.columns.every, complete)
    if len(terms) > most:
        likeness = {j: abs(np.cov(z[j], z[left])[0, 1]) / z[j].std() for j in terms}
        terms = sorted(terms, key=likeness.__getitem__, reverse=True)[:most]
    price = max(math.log(len(complete)) / len(complete), _LEAST_GAIN)
    least, best = math.inf, np.array([left])
    while True:
        line = fitter.minimiser(np.array([left, *terms]), complete)
        floor = line.rounding_errors(fitter.columns)[0] / 2 / fitter.columns.spread[left]
        # No term is needed to explain rounding, but an exact fit is better than a rounded one.
        score = math.log(line.phi + floor) + price * len(terms)
        if score < least:
            least, best = score, line.cols
        if not terms:
            return _line(fitter, best, _complete(values, best, rows))
        slopes = line.coef[1:] * fitter.columns.spread[terms]
        del terms[int(np.argmin(np.abs(slopes) * _own_variation(z[terms])))]


def _line(fitter: Fitter, cols: Ints, rows: Ints) -> Line:
    """A formula in its plainest numbers. A noisy line in the digits that its intervals suit."""
    line = fitter.line(cols, rows)
    if np.median(np.abs(line.on(fitter.columns, rows))) <= line.rounding_errors(fitter.columns)[0]:
        return line
    y, *terms = fitter.columns.values[np.ix_(cols, rows)]
    constant, *slopes = quotable(np.array([np.ones(len(rows)), *terms]), y, fitter.prices[rows])
    return Line(cols, np.append(1.0, np.negative(slopes)), float(constant))


def _complete(values: Floats, cols: Sequence[int] | Ints, rows: Ints) -> Ints:
    return rows[np.isfinite(values[np.ix_(np.asarray(cols), rows)]).all(axis=0)]


def _own_variation(z: Floats) -> Floats:
    """For each row of `z`, the standard deviation of what the others do not explain."""
    covariance = np.atleast_2d(np.cov(z))
    ridge = 1e-10 * np.diag(np.diag(covariance))  # one column may be a copy of another
    return np.diag(np.linalg.inv(covariance + ridge)) ** -0.5


def _measured(label: str, line: Line, fitter: Fitter, rows: Ints) -> LabelFit:
    """With a tolerance that holds its noise, or just its rounding if most rows need no more."""
    rows = _complete(fitter.columns.values, line.cols, rows)
    distance = np.abs(line.on(fitter.columns, rows))
    reach = noise.reach(0.0) * _SIGMA * float(np.median(distance))
    reach = max(reach, line.rounding_errors(fitter.columns)[0])
    exact = exactness(line, distance[distance <= reach], fitter, np.zeros(3))
    tolerance, exact_to = exact or (_rounded_up(distance[distance <= reach].max()), None)
    inside, prices = distance <= tolerance, fitter.prices[rows]
    error = float(np.average(distance[inside], weights=prices[inside]))
    rule = line.rule(fitter.columns, tolerance, exact_to=exact_to, typical_error=error)
    equation = Dependency(rule, rows[inside])
    return LabelFit(label, rows, equation, float(np.average(distance, weights=prices)))


def _rounded_up(value: float) -> float:
    """To two digits."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / unit) * unit:.2g}")


def _typed(found: Dependency, condition: Comparison) -> str:
    within = 0 if found.exact_to == 0 else float(f"{found.tolerance:.4g}")
    equation = f"{name_text(found.left)} = {written_sum(found.rule.equation.right)}"
    return f"{equation} within {number(within)} where {condition}"
