"""The posterior under a prior that is derived from the model, as a source of weighted draws.

It is the mass around the chosen maximum. Where that is infinite under the fiducial prior, as with one failure
among units that were stopped later, Jeffreys' prior for what could be observed is tried next.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from infogeo.compiler.blas_threads import one_thread
from infogeo.errors import PrecisionError
from infogeo.estimation import prior as priors
from infogeo.estimation.centres import best_centre, candidates, further_candidates
from infogeo.estimation.continuation import WIDEST_SMOOTHING
from infogeo.estimation.far_tails import far_tails
from infogeo.estimation.importance import REPLICATES, Draws, Sampler, adapt, cut, quantile_places
from infogeo.estimation.limit_mass import Limit, limits
from infogeo.estimation.log_posterior import LARGEST_LOGARITHM, MANY_ROWS, log_posterior
from infogeo.estimation.proposal import standard_proposal
from infogeo.estimation.ridge import narrowed
from infogeo.estimation.search import Maximum
from infogeo.estimation.standardisation import MOST_SEARCHED_COORDINATES, Standardisation, standardisation
from infogeo.estimation.support_limits import support_limits
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.structure import hard_boundaries

_FIDUCIAL = "the fiducial prior"
_REMOTE_LOGARITHM, _REMOTE_ERRORS = 60.0, 1e7  # distances that only a posterior of infinite mass reaches
# Draws whose log-likelihood is this much, and m more, above the best candidate's lie in a spike of infinite
# mass, which only rounding has stopped.
_SPIKE = 10
_RANKS = (0, 2, 5)  # of the candidates for a centre, where there is no maximum
# No member lies beyond a limit, so near one a predictive's levels err to one side. This factor on the limit's
# odds evens that out; docs/prediction.md says how it was chosen.
_FOR_TAILS = 1.5
_MOST_FOR_TAILS = 2**16  # draws that are made, before thinning, to steady a far level
_COMPONENTS_AT_A_JUMP = 6
_AT_A_JUMP = 0.06  # the efficiency that is assumed, at most
_POOR = 0.2  # an efficiency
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


def _priors(
    likelihood: Likelihood, near: np.ndarray, basis: np.ndarray, fitted: bool
) -> Iterator[tuple[str, priors.Prior]]:
    model = likelihood.model
    # An angle's distribution function depends on where the circle is cut, and so would the fiducial prior.
    circular = unconstrained(model).turns and likelihood.observations.complete
    if len(model.variables) > 1 or model.discrete or circular:
        yield "Jeffreys' prior", priors.jeffreys(likelihood, near, basis)
    else:
        yield _FIDUCIAL, priors.continuous(likelihood, near, basis, fitted)
    if not likelihood.observations.complete:
        yield (
            "Jeffreys' prior for what could be observed",
            priors.observable_jeffreys(likelihood, near, basis),
        )


def _under(
    likelihood: Likelihood, name: str, prior: priors.Prior, standardisation: Standardisation, regular: bool
) -> Posterior | None:
    """Return the posterior under a prior. All but the fiducial one have a finite mass far away."""
    finite = name != _FIDUCIAL
    coordinates, m = unconstrained(likelihood.model), len(standardisation.centre)
    free = coordinates.logarithmic
    if standardisation.ridge:  # which the others carry along
        free[standardisation.ridge.coordinates] = False
    logarithmic = standardisation.basis[free]
    log_density, log_likelihood = log_posterior(likelihood, prior, standardisation, regular)
    few = m <= MOST_SEARCHED_COORDINATES

    def beyond(logarithm: float, y: np.ndarray) -> np.ndarray:
        return (np.abs(logarithmic @ y) > logarithm).any(axis=0) | (np.abs(y).max(axis=0) > _REMOTE_ERRORS)

    doubtful = few and not (regular and likelihood.observations.complete)
    floor = cut(log_density, m, partial(beyond, LARGEST_LOGARITHM / 2), finite) if doubtful else -np.inf
    if floor == np.inf:
        return None
    tails = far_tails(likelihood, coordinates.to_parameters(standardisation.centre)) if few else None

    def emphasis(y: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        if not tails:
            return np.zeros(y.shape[1])
        return tails.emphasis(coordinates.to_parameters(standardisation.at(y)).T, ratios)

    def above_floor(y: np.ndarray) -> np.ndarray:
        return np.where((found := log_density(y)) > floor, found, -np.inf)

    remote = partial(beyond, LARGEST_LOGARITHM / 2 if finite else _REMOTE_LOGARITHM)
    # Beyond an end where the density jumps, a few draws all have no density, and show no need for more.
    least = _COMPONENTS_AT_A_JUMP if hard_boundaries(likelihood.base) else 1
    if not (sampler := adapt(above_floor, emphasis, standard_proposal(m), remote, least)):
        return None
    y, weights = sampler.pilot
    if not regular and weights @ np.where(weights > 0, log_likelihood(y), 0) > _SPIKE + m:
        return None
    if tails and len(sampler.proposal.shares) > 1:
        y, weights = (each[..., sampler.pilot[1] > 0] for each in sampler.pilot)
        error = tails.level_error(coordinates.to_parameters(standardisation.at(y)).T, weights)
        sampler = replace(sampler, needed=min(2 * error**2 * len(weights), _MOST_FOR_TAILS))
    cost = 1 if likelihood.separable else min(likelihood.distinct.rows, MANY_ROWS)
    cost += 60 if len(likelihood.model.variables) == 1 and likelihood.closed else 600  # of the prior
    near: list[Limit] = []
    counts = likelihood.model.discrete and len(likelihood.model.variables) == 1
    # Under truncation a limit may have all its mass where nothing could be seen, and predict nothing.
    if few and (counts or not finite) and likelihood.observations.truncation is None:
        near = limits(likelihood, standardisation, sampler, log_likelihood, remote)
    # Quasi-random points gain little where a density jumps.
    if hard_boundaries(likelihood.base) and not standardisation.limits:
        sampler = replace(sampler, efficiency=min(sampler.efficiency, _AT_A_JUMP))
    return Posterior(name, standardisation, sampler, int(_WORK // cost), near)


def _at_best(
    likelihood: Likelihood, prior: priors.Prior, trials: np.ndarray, rank: int = 0
) -> Standardisation:
    objective, centre = best_centre(likelihood, prior, trials, rank)
    return standardisation(objective, likelihood, centre, objective.whitening.basis)


def _around(
    likelihood: Likelihood, name: str, prior: priors.Prior, first: Standardisation, regular: bool
) -> Posterior | None:
    """Return the posterior, from its own middle if the first centre shows too little of its shape."""
    found = _under(likelihood, name, prior, first, regular)
    if not found or len(first.centre) > MOST_SEARCHED_COORDINATES:
        return found
    poor = found.sampler.efficiency < _POOR and not (hard_boundaries(likelihood.base) and not first.limits)
    if not poor and (regular or first.ridge):
        return found
    again = _at_best(likelihood, prior, found.middle)
    if not (poor or again.ridge) or not (other := _under(likelihood, name, prior, again, False)):
        return found
    return other if not poor or other.sampler.efficiency > found.sampler.efficiency else found


def _around_maximum(likelihood: Likelihood, maximum: Maximum) -> Iterator[Posterior | None]:
    objective = likelihood.objective(maximum.point).with_whitening(smoothing_width=WIDEST_SMOOTHING)
    own = standardisation(objective, likelihood, maximum.point, maximum.basis)
    for name, prior in _priors(likelihood, own.centre, own.basis, True):
        yield _around(likelihood, name, prior, own, True)


def _without_maximum(likelihood: Likelihood) -> Iterator[Posterior | None]:
    trials, ends = candidates(likelihood), support_limits(likelihood)
    objective, near = best_centre(likelihood, None, trials[:, :8])
    basis = narrowed(objective.whitening.basis, np.isfinite(unconstrained(likelihood.model).longest_steps))
    # Near a moving end, a curvature may be singular or extreme by accident, so other centres are tried.
    # Elsewhere, and on tied values, they would only lead into a spike or onto a plateau.
    for rank in _RANKS[: None if ends and ends.untied and likelihood.observations.complete else 1]:
        for name, prior in _priors(likelihood, near, basis, False):
            found = _around(likelihood, name, prior, _at_best(likelihood, prior, trials, rank), False)
            # A few steps do not get far along a curved ridge.
            if not found and not rank and (further := further_candidates(likelihood)).size:
                again = _at_best(likelihood, prior, further)
                found = _under(likelihood, name, prior, again, False) if again.ridge else None
            yield found


@one_thread()
@np.errstate(all="ignore")
def posterior(likelihood: Likelihood, maximum: Maximum | None) -> Posterior | None:
    """Return the posterior, or None if under every prior its mass is infinite or cannot be followed."""
    attempts = _around_maximum(likelihood, maximum) if maximum else _without_maximum(likelihood)
    try:
        return next(filter(None, attempts), None)
    except (np.linalg.LinAlgError, PrecisionError):  # a degenerate member, of which no prior can be made
        return None
