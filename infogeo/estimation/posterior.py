"""The posterior under a prior that is derived from the model, as a source of weighted draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from infogeo.compiler.blas_threads import one_thread
from infogeo.estimation.far_tails import far_tails
from infogeo.estimation.importance import REPLICATES, Draws, Sampler, adapt, cut, explored, quantile_places
from infogeo.estimation.limit_draws import Limit, limits
from infogeo.estimation.log_posterior import LARGEST_LOGARITHM, MANY_ROWS, log_posterior
from infogeo.estimation.prior import NamedPrior
from infogeo.estimation.proposal import standard_proposal
from infogeo.estimation.standardisation import MOST_SEARCHED_COORDINATES, Standardisation
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.structure import hard_boundaries, is_mixture, is_smooth, jumps

FIDUCIAL = "the fiducial prior"
_REMOTE_LOGARITHM, _REMOTE_ERRORS = 60.0, 1e7  # distances that only a posterior of infinite mass reaches
# Draws whose log-likelihood is this much, and m more, above the best candidate's lie in a spike of infinite
# mass, which only rounding has stopped.
_SPIKE = 10
# No member lies beyond a limit, so near one a predictive's levels err to one side. This factor on the limit's
# odds evens that out; docs/prediction.md says how it was chosen.
_FOR_TAILS = 1.5
_MOST_FOR_TAILS = 2**16  # draws that are made, before thinning, to steady a far level
_COMPONENTS_AT_A_JUMP = 6
_AT_A_JUMP = 0.06  # the efficiency that is assumed, at most
_WORK = 3e7  # rows times draws, beyond which a poor proposal is not made up for by more draws


@dataclass(frozen=True, eq=False)
class Posterior:
    prior: str
    standardisation: Standardisation
    sampler: Sampler
    most_trials: int
    limits: Sequence[Limit] = ()

    @property
    def middle(self) -> np.ndarray:
        """The pilot's draw that is nearest to its medians, as a column."""
        y, weights = self.sampler.pilot
        low, middle, high = np.transpose([row[quantile_places(row, weights, [0.25, 0.5, 0.75])] for row in y])
        distances = np.linalg.norm((y.T - middle) / (high - low), axis=1)
        return self.standardisation.at(y[:, [np.argmin(np.where(weights > 0, distances, np.inf))]])

    def masses(self, for_tails: bool) -> np.ndarray:
        """Of the interior and then of each limit, by replicate, so that their errors count in a result's."""
        odds = np.array([np.ones(REPLICATES), *[each.odds * _FOR_TAILS**for_tails for each in self.limits]])
        return odds / odds.sum(axis=0)

    @one_thread()
    @np.errstate(all="ignore")
    def parts(self, count: int, rng: np.random.Generator, for_tails: bool) -> list[Draws]:
        """Return points φ for the interior, and then for each limit. All their weights add up to 1.

        Those `for_tails` are aimed at the members that make a predictive's far tails.
        """
        found = [self.sampler.draws(count, rng, self.most_trials, for_tails)]
        found += [
            each.sampler.draws(count // 4, rng, self.most_trials // 4, for_tails) for each in self.limits
        ]
        shares = [
            mass[each.replicates] * each.weights
            for mass, each in zip(self.masses(for_tails), found, strict=True)
        ]
        total = sum(map(np.sum, shares))
        return [
            Draws(self.standardisation.at(each.points), own / total, each.replicates)
            for own, each in zip(shares, found, strict=True)
        ]


def posterior_under(
    likelihood: Likelihood, prior: NamedPrior, standardisation: Standardisation, regular: bool
) -> Posterior | None:
    """Return the posterior under a prior. All but the fiducial one have a finite mass far away."""
    finite = prior.name != FIDUCIAL
    coordinates, m = unconstrained(likelihood.model), len(standardisation.centre)
    free = coordinates.logarithmic
    if standardisation.ridge:  # which the others carry along
        free[standardisation.ridge.coordinates] = False
    logarithmic = standardisation.basis[free]
    under, log_likelihood = log_posterior(likelihood, standardisation, regular)
    log_density, few = under(prior.whole), m <= MOST_SEARCHED_COORDINATES

    def beyond(logarithm: float, y: np.ndarray) -> np.ndarray:
        """Tell which points lie so far out, other than on the way to a limit of the model.

        On that way the likelihood levels off, and the prior falls as the square of the distance or faster.
        """
        distances = np.abs(logarithmic @ y).max(axis=0, initial=0)
        if (far := distances > logarithm).any():
            heights = log_likelihood(own := np.column_stack([np.zeros(m), y[:, far]]))
            priors = log_density(own) - heights
            falling = priors[1:] < priors[0] + 1 - np.log(distances[far])
            far[far] = ~(falling & (heights[1:] < _SPIKE + m))
        return far | (np.abs(y).max(axis=0) > _REMOTE_ERRORS)

    doubtful = few and not (regular and likelihood.observations.complete)
    floor = cut(log_density, m, partial(beyond, LARGEST_LOGARITHM / 2), finite) if doubtful else -np.inf
    if floor == np.inf:
        return None
    tails = far_tails(likelihood, coordinates.to_parameters(standardisation.centre), True) if few else None

    def emphasis(y: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        if not tails:
            return np.zeros(y.shape[1])
        return tails.emphasis(coordinates.to_parameters(standardisation.at(y)).T, ratios)

    def above_floor(y: np.ndarray) -> np.ndarray:
        return np.where((found := log_density(y)) > floor, found, -np.inf)

    remote = partial(beyond, LARGEST_LOGARITHM / 2 if finite else _REMOTE_LOGARITHM)
    # Beyond an end where the density jumps, a few draws all have no density, and show no need for more.
    least = _COMPONENTS_AT_A_JUMP if hard_boundaries(likelihood.base) or jumps(likelihood.base) else 1
    if not (sampler := adapt(above_floor, emphasis, standard_proposal(m), remote, least)):
        return None
    # Further out, a mixture has its components swapped, and a moving end has a pole.
    plain = is_smooth(likelihood.base) and not (is_mixture(likelihood.base) or standardisation.limits)
    if few and plain and len(sampler.proposal.shares) > 1:
        sampler = explored(sampler, remote)
    y, weights = sampler.pilot
    if not regular and weights @ np.where(weights > 0, log_likelihood(y), 0) > _SPIKE + m:
        return None
    if tails and len(sampler.proposal.shares) > 1:
        y, weights = (each[..., sampler.pilot[1] > 0] for each in sampler.pilot)
        error = tails.level_error(coordinates.to_parameters(standardisation.at(y)).T, weights)
        sampler = replace(sampler, needed=min(2 * error**2 * len(weights), _MOST_FOR_TAILS))
    cost = 1 if likelihood.separable else min(likelihood.distinct.rows, MANY_ROWS)
    cost += 60 if likelihood.closed else 600  # of the prior
    near: list[Limit] = []
    counts = likelihood.model.discrete and len(likelihood.model.variables) == 1
    # Under truncation a limit may have all its mass where nothing could be seen, and predict nothing.
    # A change point's likelihood is level between rows, with no limit near.
    if (
        few
        and (counts or not finite)
        and likelihood.observations.truncation is None
        and not jumps(likelihood.base)
    ):
        near = limits(
            likelihood, standardisation, sampler, log_likelihood, remote, lambda own: under(prior.given(own))
        )
    # Quasi-random points gain little where a density jumps.
    if jumps(likelihood.base) or (hard_boundaries(likelihood.base) and not standardisation.limits):
        sampler = replace(sampler, efficiency=min(sampler.efficiency, _AT_A_JUMP))
    return Posterior(prior.name, standardisation, sampler, int(_WORK // cost), near)
