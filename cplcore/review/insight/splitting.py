"""Whether two groups are really two, or one equation whose noise has been cut down the middle."""

import math

import numpy as np
from scipy.stats import norm

from cplcore.arrays import Floats
from cplcore.rules.evaluator import Evaluator
from cplcore.rules.rule import Rule
from cplcore.solver import minimize_cpl

_ROUNDS = 30  # of expectation and maximisation, for two shares and two scales
_FINEST = 0.05  # the least scale, as a share of the usual residual: tied rows would shrink it to 0


def are_rivals(one: Rule, other: Rule) -> bool:
    """Whether only their residuals tell their rows apart."""
    noisy = one.exact_to is None and other.exact_to is None
    return noisy and (one.equation.left, one.where) == (other.equation.left, other.where)


def is_one_group(one: Rule, other: Rule, cells: Evaluator, residuals: Floats) -> bool:
    """By Schwarz's criterion, on the rows of both. `residuals` are 2 x rows, of their best fits.

    The single equation gets two scales of noise as well, so that wide tails are no second group.
    """
    terms = dict.fromkeys([*one.equation.right.terms, *other.equation.right.terms])
    values = np.array([cells.numbers(term) for term in (one.equation.left, *terms)])
    complete = ~np.isnan(values).any(axis=0)
    values, rows = values[:, complete], int(complete.sum())
    if rows <= len(values):
        return False
    values -= np.median(values, axis=1, keepdims=True)
    units = np.abs(values).mean(axis=1, keepdims=True).clip(1e-300)
    design = np.column_stack([(values[1:] / units[1:]).T, np.ones(rows)])
    pooled = values[0] - design @ minimize_cpl(design, delta=values[0] / units[0]).w * units[0]
    gain = _likelihood(residuals[:, complete]) - _likelihood(np.array([pooled, pooled]))
    extra = len(one.coef) + len(other.coef) - len(values)
    return gain < extra * math.log(rows) / 2


def _likelihood(residuals: Floats) -> float:
    """Its logarithm, under the best mixture of two Gaussians that are centred on 0."""
    usual = np.abs(residuals).min(axis=0).mean() or 1e-300
    shares, scales = np.full((2, 1), 0.5), usual * np.array([[0.8], [2.0]])
    for _ in range(_ROUNDS):
        densities = shares * norm.pdf(residuals, scale=scales) + 1e-300
        chances = densities / densities.sum(axis=0)
        shares = chances.mean(axis=1, keepdims=True)
        squares = (chances * residuals**2).mean(axis=1, keepdims=True) / shares
        scales = np.maximum(np.sqrt(squares), _FINEST * usual)
    return float(np.log(densities.sum(axis=0)).sum())
