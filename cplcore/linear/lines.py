"""Step 5: a group's equation: the CPL minimiser on its rows, in the plainest numbers that fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.linear.columns import Columns
from cplcore.linear.search import noise
from cplcore.linear.search.sample import ROUNDING_NOISE
from cplcore.rules.equation import Equation
from cplcore.rules.expressions import Expression
from cplcore.rules.rule import Rule
from cplcore.rules.text import LARGEST_DENOMINATOR, number
from cplcore.rules.tolerance import Tolerance
from cplcore.solver import minimize_cpl

# Plainer numbers may raise Φ by what the rows cannot tell apart, about this many nats per number,
# and never by more than this share.
_SLACK_NATS, _MOST_SLACK = 2.5, 0.02
# What is left of a rounded rule is no noise worth fitting, so it gets that share, or up to this.
_WRITTEN_SLACK = 0.1
# A coefficient is moved by at most this many standard errors, then by fewer if Φ objects.
_ERRORS = (2.5, 1.2, 0.5, 0.1)
# A rule that is exact up to rounding was written by someone, so plain numbers are likelier still.
_ERRORS_IF_WRITTEN = (6.0, *_ERRORS)
# Slopes may be taken for one and the same if they differ by less than this share.
_LIKE_SLOPES = 0.1
# A CPL fit's standard error is that of least squares at this many median absolute residuals.
_ERROR_PER_MEDIAN = 1.9
# With half of the rows exactly on the plane, the median counts as this share of the mean, or a
# slope that rests on the other rows would get every digit.
_LEAST_MEDIAN = 0.01
# Dust is the worst error of the largest values, and this many times a usual one. Below the second
# share of a spread, errors may all go one way.
_DUSTS_PER_ERROR, _FINEST = 5.0, 1e-6
# A scaled slope below this is what arithmetic left of 0.
_NOTHING = 1e-12
# A fraction replaces three digits or more, if one as simple would be that near by luck in at most
# about this share of cases.
_FRACTION_LUCK = 0.06


@dataclass(frozen=True, eq=False)
class Line:
    """coef·x[cols] = threshold in the table's units, with coef[0] = 1."""

    cols: Ints
    coef: Floats
    threshold: float
    phi: float = 0.0
    """Φ on the rows that it was fitted to."""
    allowed: float = math.inf
    """The Φ up to which those rows cannot tell an equation from their exact minimiser."""

    @classmethod
    def unscaled(cls, columns: Columns, cols: Ints, w: Floats, theta: float) -> "Line":
        """The plane w·z[cols] = θ of scaled columns, with w[0] = 1."""
        unit = columns.spread[cols[0]]
        coef = w * unit / columns.spread[cols]
        return cls(cols, coef, float(theta * unit + coef @ columns.centre[cols]))

    def residuals(self, values: Floats) -> Floats:
        return noise.residuals(values, self.cols, self.coef, self.threshold)

    def on(self, columns: Columns, rows: Ints) -> Floats:
        """The residuals of some of the table's rows."""
        return self.coef @ np.array([columns.values[j][rows] for j in self.cols]) - self.threshold

    def dust(self, columns: Columns) -> float:
        """Residuals this small are floating-point error."""
        return float(np.abs(self.coef) @ columns.dust[self.cols])

    def most_dust(self, columns: Columns) -> float:
        """`dust`, with room for plain numbers in the place of the fitted ones."""
        return 2 * self.dust(columns)

    def fine_dust(self, columns: Columns) -> float:
        """The part of `dust` that no number of rows averages away."""
        fine = np.minimum(columns.dust, _FINEST * columns.spread)
        return float(np.abs(self.coef) @ fine[self.cols])

    def rounding_errors(self, columns: Columns) -> list[float]:
        """What rounding could leave: of the left column, of finer ones too, of like ones too."""
        steps = np.abs(self.coef) * columns.step[self.cols]
        finer, alike = steps[steps < 0.5 * steps[0]].sum(), steps[steps < 1.01 * steps[0]].sum()
        return [
            self.most_dust(columns) + total / 2 for total in (steps[0], steps[0] + finer, alike)
        ]

    def rule(self, columns: Columns, tolerance: float, **fields: Any) -> Rule:
        """The line by column name, with the right-hand side in the table's order."""
        used = np.flatnonzero(self.coef)[1:]
        used = np.append(0, used[np.argsort(columns.place[self.cols[used]])])
        terms = (columns.terms[j] for j in self.cols[used])
        coef: dict[Expression, float] = dict(zip(terms, self.coef[used].tolist(), strict=True))
        equation = Equation.from_coef(coef, self.threshold)
        return Rule(equation, Tolerance(float(tolerance)), **fields)

    @property
    def digits(self) -> int:
        """How long its numbers are to read."""
        texts = (number(abs(value)).split("e")[0] for value in (*self.coef, self.threshold))
        return sum(len(text.replace(".", "").strip("0")) for text in texts)


@dataclass(frozen=True)
class Fitter:
    """Fits equations to groups of a table's rows."""

    columns: Columns
    prices: Floats

    def phi(self, line: Line, rows: Ints) -> float:
        """The price-weighted mean absolute residual, in spreads of the left-hand column."""
        prices = self.prices[rows]
        total = np.abs(line.on(self.columns, rows)) @ prices
        return float(total / (prices.sum() or 1) / self.columns.spread[line.cols[0]])

    def line(self, cols: Ints, rows: Ints) -> Line:
        """The equation for `cols[0]` in the other `cols`."""
        return self.plain(self.minimiser(cols, rows), rows)

    def minimiser(self, cols: Ints, rows: Ints) -> Line:
        [line] = self._minimisers(cols, [rows])
        phi, spread = self.phi(line, rows), self.columns.spread[cols[0]]
        limits = (
            (_MOST_SLACK, _WRITTEN_SLACK) if self._looks_written(line, phi) else (0, _MOST_SLACK)
        )
        slack = float(np.clip(_SLACK_NATS * len(cols) / len(rows), *limits))
        return replace(line, phi=phi, allowed=phi * (1 + slack) + line.dust(self.columns) / spread)

    def plain(self, line: Line, rows: Ints) -> Line:
        """A minimiser with its numbers rounded, as far as the rows allow."""
        return (self._rounded([line], [line], [rows]) or [line])[0]

    def lines(self, groups: Sequence[tuple[Ints, Ints]]) -> list[Line]:
        """`line` for each (cols, rows), largest first. Parallel ones get the very same slopes."""
        own = [self.minimiser(cols, rows) for cols, rows in groups]
        found: dict[int, Line] = {}
        for first, (cols, rows) in enumerate(groups):
            if first in found:
                continue
            family = [first] + [
                k
                for k in range(first + 1, len(groups))
                if k not in found and self._parallel(own[first], own[k], groups[k][1])
            ]
            shared = None
            if len(family) > 1:
                members = [groups[k][1] for k in family]
                joint = self._minimisers(cols, members)
                shared = self._rounded(joint, [own[k] for k in family], members)
            found |= zip(family, shared or [self.plain(own[first], rows)], strict=False)
        return [found[k] for k in range(len(groups))]

    def _parallel(self, leader: Line, line: Line, rows: Ints) -> bool:
        """Whether the leader's slopes suit these rows nearly as well as their own."""
        if leader.cols[0] != line.cols[0] or not set(line.cols) <= set(leader.cols):
            return False
        shifted = replace(
            leader, threshold=leader.threshold + np.median(leader.on(self.columns, rows))
        )
        return self.phi(shifted, rows) <= line.allowed * (1 + _MOST_SLACK)

    def _minimisers(self, cols: Ints, groups: Sequence[Ints]) -> list[Line]:
        """One CPL fit, with common slopes and a constant for each group of rows."""
        rows = np.concatenate(groups)
        z = self.columns.scaled(cols, rows)
        constants = np.repeat(np.eye(len(groups)), [len(group) for group in groups], axis=0)
        design = np.column_stack([z[1:].T, constants])
        found = minimize_cpl(design, delta=z[0], prices=self.prices[rows]).w
        w = np.append(1.0, -found[: len(cols) - 1])
        w[np.abs(w) < _NOTHING] = 0
        return [Line.unscaled(self.columns, cols, w, theta) for theta in found[len(cols) - 1 :]]

    def _rounded(
        self, joint: Sequence[Line], own: Sequence[Line], groups: Sequence[Ints]
    ) -> list[Line] | None:
        """Round the slopes that `joint` shares, and its constants, within what `own` allows."""
        cols = joint[0].cols
        spread = self.columns.spread[cols]
        gram = np.zeros((len(cols) - 1,) * 2)
        errors = []
        for line, rows in zip(joint, groups, strict=True):
            z = self.columns.scaled(cols[1:], rows)
            z -= z.mean(axis=1, keepdims=True)
            distance = np.abs(line.on(self.columns, rows))
            typical = max(np.median(distance), _LEAST_MEDIAN * distance.mean())
            errors.append(
                _ERROR_PER_MEDIAN * typical
                + line.dust(self.columns) / _DUSTS_PER_ERROR
                + line.fine_dust(self.columns)
            )
            gram += z @ z.T * (spread[0] / errors[-1]) ** 2
        # The ridge stands for knowing, with no rows at all, that scaled slopes are about 1.
        ridge = np.diag(1 + 1e-12 * np.diag(gram))
        doubt = np.linalg.inv(gram + ridge) * np.outer(
            spread[0] / spread[1:], spread[0] / spread[1:]
        )
        starts = [(joint[0].coef[1:], doubt)]
        if len(groups) == 1:
            centre = np.array([self.columns.values[j][groups[0]].mean() for j in cols[1:]])
            starts += _through_origin(
                joint[0], doubt, centre, errors[0] / math.sqrt(len(groups[0]))
            )
        written = self._looks_written(own[0], own[0].phi)
        if written:
            starts += [pooled for start in starts if (pooled := _pooled(*start))]

        def completed(slopes: Floats, reach: float) -> list[Line] | None:
            lines = []
            for best, rows, error in zip(own, groups, errors, strict=True):
                line = Line(cols, np.append(1.0, slopes), 0.0)
                middle = weighted_median(line.on(self.columns, rows), self.prices[rows])
                within = max(reach * error / math.sqrt(len(rows)), line.fine_dust(self.columns))
                line = replace(line, threshold=fewest_digits(middle, within))
                if written and line.threshold:
                    line = self._with_written_constant(line, rows)
                line = replace(line, phi=self.phi(line, rows))
                if line.phi > best.allowed and not self._within_rounding(line, rows):
                    return None
                if self._spoils(line, best, rows):
                    return None
                lines.append(replace(line, allowed=max(best.allowed, line.phi)))
            return lines

        def plainest(start: tuple[Floats, Floats]) -> list[Line] | None:
            reaches = _ERRORS_IF_WRITTEN if written else _ERRORS
            options = (completed(_round_together(*start, reach), reach) for reach in reaches)
            return next(filter(None, options), None)

        found = filter(None, map(plainest, starts))
        return min(found, key=lambda lines: _length(lines[0]), default=None)

    def _with_written_constant(self, line: Line, rows: Ints) -> Line:
        """The shortest constant with which rounding explains every row, if any row needs it.

        Halves that are rounded up pull the median off the constant that was written.
        """
        residuals, error = line.on(self.columns, rows), line.rounding_errors(self.columns)[0]
        low, high = (
            line.threshold + residuals.max() - error,
            line.threshold + residuals.min() + error,
        )
        if low > high or np.ptp(residuals) <= line.most_dust(self.columns):
            return line
        plain = replace(line, threshold=fewest_digits((low + high) / 2, (high - low) / 2))
        return plain if _length(plain) < _length(line) else line

    def _looks_written(self, line: Line, phi: float) -> bool:
        steps = np.abs(line.coef) * self.columns.step[line.cols]
        rounding = ROUNDING_NOISE * math.hypot(*steps[steps < 1.01 * steps[0]])
        return bool(
            phi * self.columns.spread[line.cols[0]] <= max(rounding, line.dust(self.columns))
        )

    def _spoils(self, plain: Line, best: Line, rows: Ints) -> bool:
        """Whether `best` is exact but for dust, and its `plain` form is not."""
        columns, dust = self.columns, best.dust(self.columns)
        return bool(
            best.phi * columns.spread[best.cols[0]] <= dust
            and np.abs(best.on(columns, rows)).max() <= dust
            and np.abs(plain.on(columns, rows)).max() > plain.most_dust(columns)
        )

    def _within_rounding(self, line: Line, rows: Ints) -> bool:
        """Whether the left-hand column is this equation, rounded: no fit can say more than that."""
        error = line.rounding_errors(self.columns)[0]
        return bool(np.abs(line.on(self.columns, rows)).max() <= error)


def _through_origin(
    line: Line, doubt: Floats, centre: Floats, error: float
) -> list[tuple[Floats, Floats]]:
    """The slopes and their covariance if the constant is 0, unless the rows rule that out."""
    # In units of the constant's own standard `error`, which keeps the squares within range.
    centre, constant = centre / error, line.threshold / error
    pull = doubt @ centre
    variance = centre @ pull + 1
    if constant**2 > _ERRORS_IF_WRITTEN[0] ** 2 * variance:
        return []
    return [(line.coef[1:] - pull * constant / variance, doubt - np.outer(pull, pull) / variance)]


def _pooled(slopes: Floats, doubt: Floats) -> tuple[Floats, Floats] | None:
    """The slopes and their covariance if those of nearly one size, as in a mean, are just that."""
    start, order = slopes, np.argsort(np.abs(slopes))
    for pair in pairwise(order):
        contrast = np.zeros(len(slopes))
        contrast[list(pair)] = np.sign(slopes[list(pair)]) * [1, -1]
        pull, difference = doubt @ contrast, contrast @ slopes
        variance = contrast @ pull
        near = abs(difference) < _LIKE_SLOPES * abs(slopes[pair[0]])
        if near and difference**2 < _ERRORS_IF_WRITTEN[0] ** 2 * variance:
            slopes = slopes - pull * difference / variance
            doubt = doubt - np.outer(pull, pull) / variance
    return None if slopes is start else (slopes, doubt)


def _length(line: Line) -> int:
    """How much there is to read: a repeated slope only once, and a constant besides its digits."""
    distinct = replace(line, coef=np.unique(np.abs(line.coef)))
    return distinct.digits + 2 * bool(line.threshold)


def _round_together(slopes: Floats, doubt: Floats, reach: float) -> Floats:
    """Round one slope after another, the rest making up for it as their covariance `doubt` says."""
    slopes, doubt = slopes.copy(), doubt * np.outer(slopes != 0, slopes != 0)
    for j in range(len(slopes)):
        variance = max(doubt[j, j], (1e-14 * slopes[j]) ** 2) or 1.0
        # Dropping a term is for step 4 to do, so no slope is rounded to nothing.
        plain = _plainest(slopes[j], min(reach * math.sqrt(variance), abs(slopes[j]) / 2))
        pull = doubt[j + 1 :, j] / variance
        slopes[j + 1 :] += pull * (plain - slopes[j])
        doubt[j + 1 :, j + 1 :] -= np.outer(pull, doubt[j, j + 1 :])
        slopes[j] = plain
    return slopes


def fewest_digits(value: float, within: float) -> float:
    """The shortest decimal that is no further than `within` from `value`."""
    options = (0.0, *(float(f"{value:.{digits}e}") for digits in range(14)))
    return next((plain for plain in options if abs(plain - value) <= within), options[-1])


def _plainest(slope: float, within: float) -> float:
    """The shortest decimal within reach, or a simple fraction in the place of a long one."""
    plain = fewest_digits(slope, within)
    most = min(int(math.sqrt(_FRACTION_LUCK / max(within, 1e-300))), LARGEST_DENOMINATOR)
    fraction = Fraction(slope).limit_denominator(most or 1)
    simple = abs(fraction.numerator) < 20 and abs(fraction - slope) <= within
    return float(fraction) if simple and plain != float(f"{plain:.1e}") else plain


def weighted_median(values: Floats, weights: Floats) -> float:
    if np.ptp(weights) == 0:
        return float(np.median(values))
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
