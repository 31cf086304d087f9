"""A posterior's log-density in standardised coordinates, with polynomials for its costly parts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from infogeo.estimation.prior import Prior
from infogeo.estimation.standardisation import Standardisation
from infogeo.estimation.surrogate import Function, surrogate
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained

LARGEST_LOGARITHM = 600.0  # of a parameter over its estimate: doubles end soon after
_LAST_LOGARITHM = 708.0  # of a parameter itself
_LARGEST_NOISE = 0.05  # in a log-likelihood
_SCREENING_ROWS = 40  # enough to show a wild member, at a small part of the cost of its quadrature
_NARROW = 0.4  # of the data's range: no member that fits the rows is much narrower than such an interval
_NEGLIGIBLE = 45  # so far below the likelihood's best, and m further, no prior is asked for
MANY_ROWS = 1500  # from here on, a polynomial is tried in place of the rows


def _from_fewer_rows(likelihood: Likelihood, standardisation: Standardisation, exact: Function) -> Function:
    """Return the log-likelihood past its quadratic part, from some of the rows if a check bears them out."""
    if likelihood.distinct.rows < 10 * MANY_ROWS:
        return exact
    fewer, centre, m = likelihood.thinned(MANY_ROWS), standardisation.centre, len(standardisation.centre)
    objective = fewer.objective(centre).with_whitening(basis=standardisation.basis)
    value, _, slope, curvature = (each[..., 0] for each in objective.evaluate(centre[:, None]))

    def estimated(z: np.ndarray) -> np.ndarray:
        found = objective.evaluate(standardisation.points(z), derivatives=False).value
        found = (
            (found - value - slope @ z - np.vecdot(z.T, z.T @ curvature) / 2) * likelihood.size / fewer.size
        )
        return np.where(found < np.inf, found, -np.inf)

    checks = 2 * np.random.default_rng(0).standard_normal((m, 4))
    return estimated if np.abs(estimated(checks) - exact(checks)).max() < _LARGEST_NOISE else exact


def _by_polynomial(likelihood: Likelihood, standardisation: Standardisation, exact: Function) -> Function:
    """Return the log-likelihood as its quadratic part, and a polynomial for the rest where one fits."""
    rest = _from_fewer_rows(likelihood, standardisation, lambda z: exact(z) + np.vecdot(z.T, z.T) / 2)
    rest = surrogate(rest, len(standardisation.centre))
    return lambda z: rest(z) - np.vecdot(z.T, z.T) / 2


def _worth_quadrature(likelihood: Likelihood, centre: np.ndarray) -> Function:
    """Return a test by densities alone that a member may fit some rows. On a wild one, quadrature is slow.

    An interval's probability is at most its length times its highest density, which is at an end unless it
    holds the mode. So an interval that might hold all of a member is left out.
    """
    seen, (name, *_) = likelihood.distinct, likelihood.base.variables
    screened = likelihood.needs_quadrature and seen.truncation is None
    if not screened or not (narrow := seen.lengths <= _NARROW * np.ptp(seen.values)).any():
        return lambda points: np.ones(points.shape[1], dtype=bool)
    seen = replace(seen.take(narrow), counts=None).thinned(_SCREENING_ROWS)
    lower, upper = seen.bounds
    places = np.r_[lower + likelihood.model.discrete * seen.censored, seen.values, upper]
    thrice = seen.take(np.tile(np.arange(seen.rows), 3)).columns
    densities = likelihood.row_evaluator(Observations({**thrice, name: places}), centre)
    least = likelihood.by_row(seen, centre).sum() - np.log(seen.lengths[seen.censored]).sum()

    def worth(points: np.ndarray) -> np.ndarray:
        highest = np.fmax.reduce(densities(points)[0].reshape(-1, 3, seen.rows), axis=1)
        return highest.sum(axis=1) > least - 3 * _NEGLIGIBLE

    return worth


def log_posterior(
    likelihood: Likelihood, standardisation: Standardisation, regular: bool
) -> tuple[Callable[[Prior], Function], Function]:
    """Return the standardised log-density under any prior, and the log-likelihood.

    Polynomials may stand in for both if the centre is a `regular` maximum.
    """
    coordinates, objective, m = (
        unconstrained(likelihood.model),
        likelihood.objective(standardisation.centre),
        len(standardisation.centre),
    )
    at_centre = np.nan_to_num(objective.evaluate(standardisation.centre[:, None], derivatives=False).value[0])
    largest = np.where(np.isfinite(coordinates.longest_steps), LARGEST_LOGARITHM, np.inf)
    for index, (_, period) in coordinates.turns.items():
        largest[index] = period / 2

    worth = _worth_quadrature(likelihood, standardisation.centre)

    def exact(z: np.ndarray) -> np.ndarray:
        points, heights = standardisation.points(z), np.full(z.shape[1], -np.inf)
        possible = (np.abs(points.T - standardisation.centre) < largest).all(axis=1) & worth(points)
        possible &= (np.abs(points[coordinates.logarithmic]) < _LAST_LOGARITHM).all(axis=0)
        if possible.any():
            found = objective.evaluate(points if possible.all() else points[:, possible], derivatives=False)
            sound = (found.value < np.inf) & (found.noise < _LARGEST_NOISE)
            heights[possible] = np.where(sound, found.value - at_centre, -np.inf)
        return heights

    def whitened_prior(prior: Prior, z: np.ndarray) -> np.ndarray:
        points, limits = standardisation.points(z), standardisation.limits
        # The prior is continuous up to a pole at an end, but quadrature has no digits of it there.
        return prior(limits.clear_of_ends(points) if limits and not likelihood.closed else points)

    costly = regular and likelihood.distinct.rows > MANY_ROWS and not likelihood.separable
    heights = _by_polynomial(likelihood, standardisation, exact) if costly else exact

    def log_density(log_prior: Function, y: np.ndarray) -> np.ndarray:
        z, log_jacobian = standardisation.whitened(y)
        found = heights(z) + log_jacobian
        wanted = found > min(np.fmax.reduce(found), 0) - _NEGLIGIBLE - m
        found[~wanted] = -np.inf
        if wanted.any():
            found[wanted] += log_prior(z[:, wanted])
        return np.where(found < np.inf, found, -np.inf)

    def log_likelihood(y: np.ndarray) -> np.ndarray:
        return heights(standardisation.whitened(y)[0])

    def under(prior: Prior) -> Function:
        log_prior: Function = partial(whitened_prior, prior)
        return partial(log_density, surrogate(log_prior, m, heights) if regular else log_prior)

    return under, log_likelihood
