"""Priors that are derived from a declaration. Each is √det Σ w·g gᵀ, over rows with gradients g.

The fiducial prior (Hannig; Fraser's default prior) has, for each recorded point x, g = -∂F(x)/f(x): how x
moves with the parameters at a fixed probability, weighted by the fitted density there. For location, scale
and their regressions it is the right Haar prior. Jeffreys' has the scores of all that could be observed,
weighted by their probabilities. Neither depends on the parametrisation.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from infogeo.compiler.log_density import atom_places
from infogeo.distribution.mixture import blocks
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.given import conditions
from infogeo.likelihood.observations import Observations
from infogeo.model.structure import has_breaks, kinks

Prior = Callable[[np.ndarray], np.ndarray]  # points φ as columns -> log-density, up to a constant
Rule = Callable[[np.ndarray], Prior]  # from a basis, whose columns span the moves that the prior is for
Rows = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # points -> log w and g, by point and row

ROWS, ROWS_IF_UNEVEN = 32, 160  # to stand for the data; more with covariates, kinks or several modes
_TERMS = 2**18
# Logarithms: of the least volume of unit columns that their products resolve, and of the least sine of the
# angle between a column and those before it that is no rounding error.
_LEAST_BY_PRODUCTS, _LEAST_SINE = -12, -23


def with_known(rule: Rule, basis: np.ndarray, known: list[int]) -> Prior:
    """Return a rule's prior for those moves of a basis that leave some coordinates as they are."""
    if not (known := [own for own in known if basis[own].any()]):
        return rule(basis)
    others = basis @ np.linalg.svd(basis[known]).Vh[len(known) :].T
    others[known] = 0
    return rule(others) if others.size else lambda points: np.zeros(points.shape[1])


@dataclass(frozen=True, eq=False)
class NamedPrior:
    name: str
    rule: Rule
    basis: np.ndarray

    @cached_property
    def whole(self) -> Prior:
        return self.rule(self.basis)

    def given(self, coordinate: int) -> Prior:
        """Return the rule's prior for the smaller model in which this coordinate is known."""
        return with_known(self.rule, self.basis, [coordinate])


def representative(likelihood: Likelihood, most: int) -> Observations:
    """Return weighted rows that stand for the data, with enough of a rare level for each parameter."""
    k = len(likelihood.base.parameters)
    seen, most = likelihood.distinct, most + 3 * len(likelihood.model.parameters)
    if seen.rows <= most:
        return seen
    some = seen.thinned(most)
    if not (names := conditions(likelihood.model)):
        return some
    table = np.array([seen.columns[name] for name in names])
    table = np.vstack([table - table.mean(axis=1, keepdims=True), np.ones(seen.rows)])
    table /= np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-300)
    own = np.array([some.columns[name] for name in names])
    parts = [own[:, first::k] for first in range(k)]
    if all(np.linalg.matrix_rank(part - part[:, :1]) == len(names) for part in parts):
        return some
    from scipy.linalg import qr

    places = []
    for _ in range(k + (k > 1)):  # one more, in case of ties
        places += list(qr(table, mode="r", pivoting=True)[1][: len(table)])
        table[:, places] = 0
    pivots = seen.take(places)
    return some.joined(replace(pivots, counts=pivots.weights * some.weights.sum() / seen.size))


def _log_volumes(matrices: np.ndarray) -> np.ndarray:
    """Return ½ log det AᵀA for each matrix A, or -∞ where that is rounding error."""
    if matrices.shape[1] < matrices.shape[2]:
        return np.full(len(matrices), -np.inf)
    gram = matrices.swapaxes(1, 2) @ matrices
    lengths, (sign, logs) = np.log(gram.diagonal(axis1=1, axis2=2)) / 2, np.linalg.slogdet(gram)
    found = logs / 2
    # Toward a limit of the model the columns become parallel, and their products lose twice the digits.
    close = ~((sign > 0) & (found - lengths.sum(axis=1) > _LEAST_BY_PRODUCTS - len(lengths.T) / 2))
    if close.any():
        triangles = np.asarray(np.linalg.qr(matrices[close], mode="r"))
        heights = np.log(np.abs(triangles.diagonal(axis1=1, axis2=2)))
        found[close] = np.where(
            (heights - lengths[close] > _LEAST_SINE).all(axis=1), heights.sum(axis=1), -np.inf
        )
    return found


def scaled_rows(rows: Rows, points: np.ndarray) -> np.ndarray:
    """Return √w·g, as (points, rows, coordinates)."""
    log_weights, gradients = rows(points)
    scaled = gradients * np.exp(np.where(log_weights < np.inf, log_weights, -np.inf) / 2)[..., None]
    if not np.isfinite(scaled.sum()):  # a limit may lie outside a member's support
        scaled[~np.isfinite(scaled).all(axis=-1)] = 0
    return scaled


def volume(rows: Rows, count: int) -> Prior:
    """Return ½ log det Σ w·g gᵀ over `count` rows."""

    @np.errstate(all="ignore")
    def log_prior(points: np.ndarray) -> np.ndarray:
        found = np.empty(points.shape[1])
        for block in blocks(len(found), _TERMS // (count * len(points))):
            found[block] = _log_volumes(scaled_rows(rows, points[:, block]))
        return found

    return log_prior


@np.errstate(all="ignore")
def fiducial_rows(
    likelihood: Likelihood, near: np.ndarray, basis: np.ndarray, fitted: bool = True, most: int | None = None
) -> tuple[Rows, int]:
    """Return the rows of the fiducial prior, and their number. Their weights stand for all the data."""
    base, name = likelihood.base, next(iter(likelihood.base.variables))
    uneven = conditions(likelihood.model) or has_breaks(base, name)
    seen = representative(likelihood, most or (ROWS_IF_UNEVEN if uneven else ROWS))
    low, high = seen.window
    ends = np.where([np.ones_like(seen.censored), seen.censored], seen.bounds, np.nan)
    recorded = (
        np.isfinite(ends)
        & ~np.isin(ends, atom_places(base))
        & (~seen.censored | ((ends > low) & (ends < high)))
    )
    # Past a kink the hazard can vanish at no cost to an open interval, whose limit would move without bound.
    recorded &= np.isfinite(seen.lengths) | (not any(each.has(base.symbols[name]) for each in kinks(base)))
    x, share, seen = ends[recorded], seen.weights.sum() / likelihood.size, seen.take(recorded.nonzero()[1])

    if not len(x):
        return lambda points: (np.zeros(1), np.zeros((points.shape[1], 0, basis.shape[1]))), 1
    exact = Observations({**seen.columns, name: x}, truncation=seen.truncation)
    density, (low, high) = likelihood.row_evaluator(exact, near), seen.window
    # ∂F is S times the gradient of log S. Quadrature has few digits of that unless S is the smaller tail.
    sides = [np.array([x, high]), np.array([low, x])][: 1 if likelihood.closed else 2]
    both = exact.take(np.tile(np.arange(len(x)), len(sides)))
    tails = likelihood.row_evaluator(replace(both, limits=np.hstack(sides)), near, basis)
    heights = np.nan_to_num(density(near[:, None])[0], neginf=-700) if fitted else np.zeros(1)
    log_weights = np.log(seen.weights / share) + 2 * heights

    def rows(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_tails, gradients = tails(points)
        if len(sides) > 1:
            lower = log_tails[:, len(x) :] < log_tails[:, : len(x)]
            log_tails = np.where(lower, *np.split(log_tails, 2, axis=1)[::-1])
            gradients = np.where(lower[..., None], *np.split(gradients, 2, axis=1)[::-1])
        return log_weights + 2 * (log_tails - density(points)[0]), gradients

    return rows, len(x) * len(sides)


def fiducial(
    likelihood: Likelihood, near: np.ndarray, basis: np.ndarray, fitted: bool = True, most: int | None = None
) -> Prior:
    """Return the prior for one continuous variable. The points are weighted only if `near` is `fitted`."""
    return volume(*fiducial_rows(likelihood, near, basis, fitted, most))
