"""Rules that integrate over a new observation from the truth.

Every rule is unbiased, whatever the integrand. Each repetition gets its own, so a rule's error is part of the
standard error that is reported, and never a bias.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from infogeo.compiler.log_density import log_density
from infogeo.distribution.univariate import Univariate
from infogeo.misspecification.truth import Columns, Truth, draw, draw_covariates
from infogeo.quadrature.integrand import member_densities

_REACH, _STEP = 7.0, 0.7  # of the lattice of normal scores: its ends leave out a mass of 1e-12
_LONGEST_SUM = 400
_DESIGN_POINTS = 32
_DRAWS = 1024


class Rules(NamedTuple):
    """Nodes and weights, one row to a repetition."""

    nodes: Columns
    weights: np.ndarray


def rules(truth: Truth, count: int, rng: np.random.Generator) -> Rules:
    """Return independent rules: a sum or a shifted trapezoid in one variable, and draws in several."""
    if len(truth.model.variables) > 1:
        return Rules(draw(truth, (count, _DRAWS), rng), np.full((count, _DRAWS), 1 / _DRAWS))
    # Balanced along the first axis, so that each repetition's points cover the design evenly.
    points = 1 if truth.design is None else _DESIGN_POINTS
    given = {
        name: each.T.ravel() for name, each in draw_covariates(truth, (points, count), rng, True).items()
    }
    distributions = count * points if given else 1
    univariate = Univariate(member_densities(truth.model, np.tile(truth.values, (distributions, 1)), given))
    rows = np.arange(count * points)[:, None] % distributions
    x, weights = _sum(truth, univariate, rows, given) or _trapezoid(univariate, rows, rng)
    columns = {name: np.broadcast_to(each[rows], x.shape) for name, each in given.items()}
    columns |= dict.fromkeys(truth.model.variables, x)
    nodes = {name: each.reshape(count, -1) for name, each in columns.items()}
    return Rules(nodes, weights.reshape(count, -1) / points)


def _quantiles(univariate: Univariate, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    rows, scores = np.broadcast_arrays(rows, scores)
    x = np.empty(scores.shape)
    for upper in (False, True):
        side = (scores > 0) == upper
        x[side] = univariate.quantile(rows[side], ndtr(-np.abs(scores[side])), upper)
    if univariate.densities.integer:
        return x
    return np.clip(
        x,
        np.nextafter(univariate.densities.low, np.inf)[rows],
        np.nextafter(univariate.densities.high, -np.inf)[rows],
    )


def _trapezoid(
    univariate: Univariate, rows: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The trapezoid rule in normal scores, whose error falls geometrically, with a uniform random shift."""
    scores = _STEP * (np.arange(round(2 * _REACH / _STEP)) + rng.random(rows.shape)) - _REACH
    return _quantiles(univariate, rows, scores), _STEP * np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)


def _sum(
    truth: Truth, univariate: Univariate, rows: np.ndarray, given: Columns
) -> tuple[np.ndarray, np.ndarray] | None:
    """Every likely value of a count with its probability, unless there are too many."""
    if not univariate.densities.integer:
        return None
    low, high = _quantiles(univariate, rows, np.array([-_REACH, _REACH])).T
    if (width := (high - low).max() + 1) > _LONGEST_SUM:
        return None
    x = low[:, None] + np.arange(width)
    columns = {name: each[rows] for name, each in given.items()} | dict.fromkeys(truth.model.variables, x)
    return x, np.exp(log_density(truth.model)(columns, truth.values)) * (x <= high[:, None])
