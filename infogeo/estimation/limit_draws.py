"""The parts of a posterior that lie at limits of the model, each with its mass and its own sampler."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from infogeo.estimation.boundaries import Boundary, boundaries, level_directions, thin_slice
from infogeo.estimation.importance import REPLICATES, Sampler, adapt
from infogeo.estimation.limit_mass import limit_odds, path_to_limit
from infogeo.estimation.proposal import standard_proposal
from infogeo.estimation.standardisation import Standardisation
from infogeo.estimation.surrogate import Function
from infogeo.likelihood.build import Likelihood

_PLAINLY_LEVEL = 1.45  # a fall in log-likelihood along a tail of the first draws, below which more are made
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
    if not standardisation.ridge and not level_directions(at(y), weights, heights(y), _PLAINLY_LEVEL):
        return []
    wide = replace(interior, proposal=interior.proposal.widened(0.6))
    y, weights, _ = wide.draws(_PILOT, np.random.default_rng(0), _PILOT, False)

    def sliced(log_density: Function, boundary: Boundary, y: np.ndarray) -> np.ndarray:
        return np.fmax(log_density(y) + boundary.log_slice(at(y)), -np.inf)  # not NaN, on overflow

    def nearest(boundary: Boundary) -> np.ndarray:
        return points[:, np.argmax(np.where(weights > 0, fitness + 9 * boundary.log_slice(points), -np.inf))]

    found, fitness, points = [], heights(y), at(y)
    for each in boundaries(
        likelihood, standardisation.limits, points, weights, fitness, bool(standardisation.ridge)
    ):
        # Near a limit, a coordinate that stays finite can slow as well.
        if (path := path_to_limit(likelihood, each, nearest(each))) is None:
            continue
        # Where members so near the limit are too extreme to be fitted, those further in give the same mass.
        if (odds := limit_odds(likelihood, each, nearest(each))) is None:
            inner = thin_slice(each.direction, each.direction @ points, weights, _FURTHER_IN)
            odds = limit_odds(likelihood, inner._replace(height=each.height), nearest(inner))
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
