"""The parts of a posterior that lie at limits of the model, each with its mass and its own sampler."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from infogeo.estimation.boundaries import Boundary, boundaries, thin_slice
from infogeo.estimation.importance import REPLICATES, Sampler, adapt
from infogeo.estimation.limit_mass import limit_odds, path_to_limit
from infogeo.estimation.proposal import standard_proposal
from infogeo.estimation.standardisation import Standardisation
from infogeo.estimation.surrogate import Function
from infogeo.likelihood.build import Likelihood

_OUTER, _PROBES, _PROBE_STEP = 64, 12, 3  # the first draws in a tail; the best of them; standard deviations
_FALLS_AWAY = 6  # in log-likelihood, at the best draw so moved: under 5 toward a limit that has any mass
_PILOT = 4096  # draws, from which the limits of the model and their slices are found
_LEAST_MASS = 0.005  # at a limit: less moves no bound or level by its Monte Carlo error
_FURTHER_IN = 0.12  # of the posterior, beyond a second slice for the test
_UNADAPTED = 0.05  # the efficiency that is assumed of a proposal from the pilot's draws alone


class Limit(NamedTuple):
    """A limit of the model that has a mass of its own."""

    boundary: Boundary
    sampler: Sampler
    odds: np.ndarray  # against the interior, in each replicate
    path: np.ndarray  # as columns, the best members ever nearer to it, as far as they could be fitted


def _falls_away(
    standardisation: Standardisation, y: np.ndarray, weights: np.ndarray, heights: Function
) -> bool:
    """Tell whether the likelihood is low beyond both tails of every coordinate, so that no limit is near.

    A tail's best draws are moved outward, along the tail's own line and by that coordinate alone.
    """
    y, weights = y[:, weights > 0], weights[weights > 0]
    points, fitness, probes = standardisation.at(y), heights(y), []
    points = points - (points @ weights)[:, None]
    spreads = np.sqrt(points**2 @ weights)
    alone = (np.linalg.inv(standardisation.basis) * spreads).T
    scores = points / spreads[:, None]
    for along, own in zip(np.vstack([scores, -scores]), np.vstack([alone, -alone]), strict=True):
        outer = np.argsort(-along)[:_OUTER]
        best = outer[np.argsort(-(fitness + 2 * along)[outer])[:_PROBES]]
        centred = along[outer] - along[outer].mean()
        for step in (y[:, outer] @ centred / (centred @ centred), own):
            probes.append(y[:, best] + _PROBE_STEP * step[:, None])
    return not np.any(heights(np.hstack(probes)) > fitness.max() - _FALLS_AWAY)


def limits(
    likelihood: Likelihood,
    standardisation: Standardisation,
    interior: Sampler,
    heights: Function,
    remote: Function,
    given: Callable[[int], Function],
) -> list[Limit]:
    """Return each limit of the model that the data come near, with a sampler for its members.

    They follow the log-density that is `given` the coordinate which leads there. The whole model's prior
    would favour some of them, by how fast that coordinate moves them.
    """
    at, (y, weights) = standardisation.at, interior.pilot
    if likelihood.distinct.rows <= len(y):
        return []
    if not standardisation.ridge and _falls_away(standardisation, y, weights, heights):
        return []
    wide = replace(interior, proposal=interior.proposal.widened(0.6))
    y, weights, _ = wide.draws(_PILOT, np.random.default_rng(0), _PILOT, False)

    def sliced(log_density: Function, boundary: Boundary, y: np.ndarray) -> np.ndarray:
        return np.fmax(log_density(y) + boundary.log_slice(at(y)), -np.inf)  # not NaN, on overflow

    def nearest(boundary: Boundary) -> np.ndarray:
        return points[:, np.argmax(np.where(weights > 0, fitness + 9 * boundary.log_slice(points), -np.inf))]

    found, fitness, points = [], heights(y), at(y)
    for each, path in boundaries(
        likelihood,
        standardisation.limits,
        points,
        weights,
        fitness,
        bool(standardisation.ridge),
        lambda boundary: path_to_limit(likelihood, boundary, nearest(boundary)),
    ):
        # Where members so near the limit are too extreme to be fitted, those further in give the same mass.
        if (odds := limit_odds(likelihood, each, nearest(each))) is None:
            inner = thin_slice(each.direction, each.direction @ points, weights, _FURTHER_IN)
            inner = inner._replace(height=each.height, density=each.density)
            odds = limit_odds(likelihood, inner, nearest(inner))
        odds = np.full(REPLICATES, each.height) if odds is None else odds
        if odds.mean() < _LEAST_MASS:
            continue
        proposal, own = standard_proposal(len(y)), softmax(np.log(weights) + each.log_slice(points))
        for _ in range(4):
            proposal = proposal.refitted(y, own)
        within = partial(sliced, given(int(np.abs(each.direction).argmax())), each)
        sampler = adapt(within, interior.emphasis, proposal, remote)
        sampler = sampler or Sampler(within, interior.emphasis, proposal, _UNADAPTED, (y, own))
        found.append(Limit(each, sampler, odds, path))
    return found
