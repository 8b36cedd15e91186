"""A regression's numbers: CPL minimisers, with intervals, in the digits that those warrant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from cplcore.arrays import Floats, Ints, Mask
from cplcore.linear.relations.fitting import pseudoinverse
from cplcore.linear.relations.models import Model, variance_inflation
from cplcore.linear.relations.terms import Shape, coarse
from cplcore.linear.relations.variables import Sample, Variable
from cplcore.solver import minimize_cpl

_MOST_MERGED = 12  # categories; in a longer list nobody looks for the equal ones
_ALIKE = 1.4  # standard errors within which two categories share a number
_SHARP = 0.01  # a standard error, as a share of its number
_LAST_DIGIT = 0.7  # the largest unit of a number's last digit, in standard errors
_CENSORED_FITS = 3


@dataclass(frozen=True, eq=False)
class Part:
    """A term's numbers: one for each set of categories. With no shape they are levels."""

    shape: Shape | None
    factor: Variable | None = None
    sets: tuple[tuple[int, ...], ...] = ((),)
    """The codes of the categories that share each number."""
    base: tuple[int, ...] = ()
    """Those whose level is 0, since another part holds the constant."""

    def design(self, rows: Ints) -> Floats:
        values = self.shape.values(rows) if self.shape else np.ones(len(rows))
        if self.factor is None or self.factor.codes is None:
            return values[None]
        member = np.zeros((len(self.sets), len(self.factor.levels)))
        for place, codes in enumerate(self.sets):
            member[place, list(codes)] = 1
        return member[:, self.factor.codes[rows]] * values


@dataclass(frozen=True, eq=False)
class Solution:
    model: Model
    parts: list[Part]
    """The first holds the constant."""
    rows: Ints
    """Those of the sample that have every value."""
    free: Mask
    """Those of them that are not held at a floor or a cap."""
    numbers: Floats
    """Of all the parts in turn, rounded."""
    centres: Floats
    standard_errors: Floats

    @cached_property
    def y(self) -> Floats:
        assert self.model.left.values is not None
        return self.model.left.values[self.rows]

    @cached_property
    def errors(self) -> Floats:
        """In the column's own units."""
        fitted = self.numbers @ design_of(self.parts, self.rows)
        if bound := self.model.bound:
            fitted = (np.maximum if bound[0] == "max" else np.minimum)(fitted, bound[1])
        return self.y - (np.exp(fitted) if self.model.is_log else fitted)

    @property
    def response(self) -> Floats:
        """The left side."""
        return np.log(self.y) if self.model.is_log else self.y

    @property
    def error(self) -> float:
        return float(np.abs(self.errors).mean())

    @property
    def saved(self) -> float:
        """The share of the median's error that it would save on other rows."""
        flattery = 1 + (len(self.numbers) - 1) / len(self.rows)
        return float(1 - flattery * self.error / np.abs(self.y - np.median(self.y)).mean())

    @property
    def explained(self) -> float:
        """The share of the left side's variance."""
        fitted = self.y - self.errors
        residuals = self.response - (np.log(fitted) if self.model.is_log else fitted)
        return max(float(1 - residuals.var() / self.response.var()), 0.0)

    def span(self, part: Part) -> range:
        """The places of its numbers."""
        start = sum(len(each.sets) for each in self.parts[: self.parts.index(part)])
        return range(start, start + len(part.sets))

    def interval(self, place: int) -> tuple[float, float]:
        """At 95%."""
        spare = len(self.rows) - len(self.numbers)
        centre, error = self.centres[place], self.standard_errors[place]
        return _interval(self.numbers[place], centre, error, spare)


def solve_model(model: Model, sample: Sample) -> Solution | None:
    """None if too few rows have all its columns."""
    measures = [each.values for each in (model.left, *model.variables) if each.values is not None]
    rows = np.flatnonzero(~np.isnan(measures).any(axis=0))
    y, prices = measures[0][rows], sample.prices[rows]
    y = np.log(y) if model.is_log else y
    free = y != model.bound[1] if model.bound else np.ones(len(rows), dtype=bool)
    parts = _parts(model, rows[free])
    if free.sum() < 2 * sum(len(part.sets) for part in parts) + 4:
        return None
    parts = _merged(parts, rows[free], y[free])
    design = design_of(parts, rows)
    centres = _minimiser(design[:, free], y[free], prices[free])
    # Powell's censored regression: only the rows whose fitted value is within the bound count.
    for _ in range(_CENSORED_FITS if model.bound else 0):
        assert model.bound is not None
        inside: Mask = (centres @ design > model.bound[1]) == (model.bound[0] == "max")
        if inside.sum() < free.sum() / 2 or not design[:, inside].any(axis=1).all():
            break
        free, centres = inside, _minimiser(design[:, inside], y[inside], prices[inside])
    root = _covariance_root(design[:, free], (y - centres @ design)[free])
    errors = np.linalg.norm(root, axis=1)
    return Solution(model, parts, rows, free, _rounded(centres, root), centres, errors)


def quotable(design: Floats, y: Floats, prices: Floats) -> Floats:
    """The CPL minimiser, in digits that suit its intervals. The constant comes first."""
    centres = _minimiser(design, y, prices)
    return _rounded(centres, _covariance_root(design, y - centres @ design))


def intervals_of(
    stated: Sequence[float], design: Floats, y: Floats, prices: Floats
) -> list[tuple[float, float]]:
    """For numbers that were fitted elsewhere, one for each row of the design."""
    centres = _minimiser(design, y, prices)
    errors = np.linalg.norm(_covariance_root(design, y - centres @ design), axis=1)
    spare = len(y) - len(design)
    return [_interval(*each, spare) for each in zip(stated, centres, errors, strict=True)]


def _interval(stated: float, centre: float, error: float, spare: int) -> tuple[float, float]:
    """At 95%, and wide enough for the number as it was rounded."""
    half = float(stdtrit(max(spare, 1), 0.975)) * error
    low, high = coarse(centre - half, half / 3), coarse(centre + half, half / 3)
    return float(min(low, stated)), float(max(high, stated))


def _parts(model: Model, rows: Ints) -> list[Part]:
    """With a number for each category that occurs."""
    parts = []
    for shape, factor in model.fit.terms:
        sets: tuple[tuple[int, ...], ...] = ((),)
        if factor is not None and factor.codes is not None:
            counts = np.bincount(factor.codes[rows])
            sets = tuple((int(c),) for c in np.argsort(-counts, kind="stable") if counts[c])
        parts.append(Part(shape, factor, sets))
    # The constant goes to the category that has slopes of its own, if there is one.
    sloped = {part.factor for part in parts if part.shape and part.shape.kind != "is"}
    levels = sorted((p for p in parts if not p.shape), key=lambda p: p.factor not in sloped)
    first, *others = levels or [Part(None)]
    others = [replace(part, sets=part.sets[1:], base=part.sets[0]) for part in others]
    return [first, *(part for part in parts if part.shape), *others]


def design_of(parts: Sequence[Part], rows: Ints) -> Floats:
    return np.concatenate([part.design(rows) for part in parts])


def _merged(parts: list[Part], rows: Ints, y: Floats) -> list[Part]:
    """With one number for the categories that the rows cannot tell apart, the nearest first."""
    if not any(part.factor and len(part.sets) <= _MOST_MERGED for part in parts):
        return parts
    design = design_of(parts, rows)
    root = pseudoinverse(design)
    numbers = root @ y
    spare = len(y) - len(design)
    variance = np.pi / 2 * np.abs(y - numbers @ design).mean() ** 2 * len(y) / spare
    # A last number, which is exactly 0, stands for the base.
    numbers, root = np.append(numbers, 0), np.pad(root * np.sqrt(variance), ((0, 1), (0, 0)))
    merged, start = [], 0
    for part in parts:
        sets = dict(enumerate(part.sets, start)) | ({-1: part.base} if part.base else {})
        start += len(part.sets)
        while 2 < len(sets) <= _MOST_MERGED:
            places = np.array([*sets])
            places = places[np.argsort(numbers[places])]
            low, high = places[:-1], places[1:]
            contrasts = root[high] - root[low]
            errors = np.linalg.norm(contrasts, axis=1) + 1e-300
            apart = (numbers[high] - numbers[low]) / errors
            if apart[k := int(np.argmin(apart))] > _ALIKE:
                break
            direction = contrasts[k] / errors[k]
            pull = root @ direction
            numbers, root = numbers - pull * apart[k], root - np.outer(pull, direction)
            kept, gone = sorted((int(low[k]), int(high[k])))
            sets[kept] = tuple(sorted(sets[kept] + sets.pop(gone)))
        base = sets.pop(-1, ())
        merged.append(replace(part, sets=tuple(sets.values()), base=base))
    return merged


def _minimiser(design: Floats, y: Floats, prices: Floats) -> Floats:
    sizes, size = np.abs(design).max(axis=1) + 1e-300, np.abs(y).max() + 1e-300
    return minimize_cpl(design.T / sizes, delta=y / size, prices=prices).w * size / sizes


def _covariance_root(design: Floats, residuals: Floats) -> Floats:
    """Times its transpose, a median regression's covariance: from the residuals' density at 0,
    allowing for noise that varies from row to row, and for rows that follow their neighbours."""
    count = len(residuals)
    # The fit passes through a row for each number, and those rows say nothing of the noise.
    others = residuals[np.argsort(np.abs(residuals))[min(len(design), count - 2) :]]
    reach = min(0.97 * count ** (-1 / 3) + 0.1, 0.4)
    low, high = np.quantile(others, [0.5 - reach, 0.5 + reach])
    typical = float(np.abs(others).mean()) + 1e-300
    deviation = max((high - low) / (2 * ndtri(0.5 + reach)), typical / 2)
    unevenness = np.minimum(np.abs(residuals) / typical, 3) ** 2
    variances = (1 + unevenness / (unevenness.mean() + 1e-300)) / 2
    variances *= np.pi / 2 - 1 + variance_inflation(residuals)
    return pseudoinverse(design) * (deviation * np.sqrt(variances))


def _rounded(numbers: Floats, root: Floats) -> Floats:
    """To two digits or more, from the last to the first, which is the constant. Those that are
    left make up for each."""
    numbers = numbers.copy()
    for j in reversed(range(len(numbers))):
        size = abs(numbers[j])
        error = max(float(np.linalg.norm(root[j])), 1e-13 * size, 1e-300)
        unit, direction = _LAST_DIGIT * error, root[j] / error
        plain = coarse(numbers[j], unit if size < unit else min(unit, size / 10))
        whole = round(numbers[j])
        if j and error < _SHARP * size and abs(whole - numbers[j]) < 2 * error:
            plain = whole  # a sharp estimate that is this near to one is no coincidence
        pull = root @ direction
        numbers[:j] += pull[:j] * (plain - numbers[j]) / error
        numbers[j], root = plain, root - np.outer(pull, direction)
    return numbers
