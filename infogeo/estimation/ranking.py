"""Which of several local maxima is the estimate.

Where the likelihood is bounded, it is the highest. Where it is not, the highest is often a spike on a few
rows, and maxima are ranked by Laplace's approximation to their posterior mass instead:

    log-likelihood + log π(ω̂) + ½ log det(covariance),

with the fiducial prior π, so that no choice of parameters affects the order.
"""

import numpy as np

from infogeo.estimation.continuation import local_maxima, whitened
from infogeo.estimation.newton import Iterates, Options, Status, curvatures
from infogeo.estimation.prior import fiducial
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.structure import is_mixture, is_smooth

_SAME_HEIGHT = 1e-4
_MOST_RANKED = 16
_ROWS_FOR_PRIOR = 2000  # as many as the search sees, so that every component that it finds has some
_RISE = 0.25  # of the log-likelihood: more than is left to gain where Newton's method is right to stop
_COLLAPSE = 8.0  # a rise in one row's log-likelihood that shows a density collapsing onto it


def distinct(model: Model, iterates: Iterates, status: Status) -> np.ndarray:
    """Return the places of the iterates with this status, the highest first, one for each height."""
    places = np.flatnonzero((iterates.statuses == status) & np.isfinite(iterates.values))
    places = places[np.argsort(-iterates.values[places], kind="stable")]
    keys = np.argsort(
        [{"line": 2, "between": 0}.get(kind, 1) for kind in unconstrained(model).kinds[::-1]], kind="stable"
    )
    heights = np.cumsum(np.diff(iterates.values[places], prepend=np.inf) < -_SAME_HEIGHT)
    # Equal maxima, such as a mixture's relabellings, are told apart in a way that no unit changes.
    order = np.lexsort([*iterates.points[::-1, places][keys], heights])
    return places[order][np.diff(heights, prepend=0) > 0]


def still_rising(model: Model, objective: Objective, points: np.ndarray) -> np.ndarray:
    """Tell where a move along one coordinate raises the likelihood.

    In a spike narrower than about 10⁻⁸ of the data's size, the Hessian is rounding error and can make any
    point pass for a maximum or a limit. The values are still good.
    """
    local, m = objective.evaluate(points), len(points)
    longest = unconstrained(model).longest_steps[:, None]
    errors = np.fmin(curvatures(local, objective.whitening.basis) ** -0.5, longest)
    lengths = [errors, *[np.where(longest < np.inf, longest * share, errors * share) for share in (0.2, 1)]]
    moves = np.concatenate([np.eye(m)[:, :, None] * each for each in lengths])
    trials = objective.evaluate(np.hstack(points + np.concatenate([moves, -moves])), derivatives=False)
    heights = (trials.value - 10 * trials.noise).reshape(6 * m, -1)
    return (heights > local.value + 10 * local.noise + _RISE).any(axis=0)


def _collapses(likelihood: Likelihood, points: np.ndarray) -> bool:
    """Tell whether the density at the first point can collapse onto one row, at a bounded cost to the rest.

    That row is the one which gains most over the other points. With the next few left out, nothing holds
    a spike open.
    """
    model, seen = likelihood.model, likelihood.distinct
    own, *others = (likelihood.by_row(seen, point) for point in points.T[:4])
    order = np.flatnonzero(~seen.censored)
    order = order[np.argsort((np.median(others, axis=0) - own)[order], kind="stable")]
    if not (counts := [count for count in (2, 4, 8, 16, 32) if 2 * count < len(order)]):
        return False
    weights = np.tile(seen.weights, (len(counts), 1))
    for row, count in zip(weights, counts, strict=True):
        row[order[1:count]] = 0
    weights[:, order[0]] *= 3
    objective = likelihood.objective(points[:, 0])
    options = Options(unconstrained(model).longest_steps, iterations=30)
    ends = local_maxima(model, objective.weighted(weights), points[:, :1], np.arange(len(counts)), options)
    for end in ends.points.T[ends.values > -np.inf]:
        rises = likelihood.by_row(seen, end) - own
        if rises[order[0]] > max(_COLLAPSE, -rises @ seen.weights):
            return True
    return False


def _log_volumes(likelihood: Likelihood, points: np.ndarray) -> np.ndarray:
    """Return log π + ½ log det(covariance) at each maximum, under one prior: that weighted by the last."""
    objective = likelihood.objective(points[:, -1])
    bases = [whitened(objective, point).whitening.basis for point in points.T]
    if len(likelihood.model.variables) > 1:  # Jeffreys' prior would give a spike the volume of any maximum
        return np.linalg.slogdet(np.array(bases))[1]
    return np.concatenate(
        [
            fiducial(likelihood, points[:, -1], basis, most=_ROWS_FOR_PRIOR)(point[:, None])
            for point, basis in zip(points.T, bases, strict=True)
        ]
    )


def ranked(likelihood: Likelihood, iterates: Iterates, maxima: np.ndarray) -> np.ndarray:
    """Return the places of distinct maxima, which come highest first, in the order of preference."""
    base, maxima = likelihood.base, maxima[:_MOST_RANKED]
    # Probabilities are bounded, and a maximum at a kink has no covariance of its own.
    bounded = base.discrete or likelihood.distinct.censored.all()
    if len(maxima) < 2 or bounded or not (is_smooth(base) or is_mixture(base)):
        return maxima
    points, heights = iterates.points[:, maxima], iterates.values[maxima]
    beyond = iterates.values[iterates.statuses > Status.LEVELS_OFF].max(initial=-np.inf)
    if not (beyond > heights[0] + 1 or _collapses(likelihood, points)):
        return maxima
    masses = heights + _log_volumes(likelihood, points)
    return maxima[np.argsort(-np.where(np.isfinite(masses), masses, -np.inf), kind="stable")]
