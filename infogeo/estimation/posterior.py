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
from infogeo.estimation.continuation import WIDEST_SMOOTHING, against_edge, whitened
from infogeo.estimation.far_tails import far_tails
from infogeo.estimation.importance import REPLICATES, Draws, Sampler, adapt, cut
from infogeo.estimation.limit_mass import Limit, limits
from infogeo.estimation.log_posterior import LARGEST_LOGARITHM, MANY_ROWS, log_posterior
from infogeo.estimation.newton import Options, newton
from infogeo.estimation.proposal import standard_proposal
from infogeo.estimation.search import Maximum, starting_points
from infogeo.estimation.standardisation import MOST_SEARCHED_COORDINATES, Standardisation, standardisation
from infogeo.estimation.step import whitening_basis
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
# odds evens that out: for a Lomax of shape 1 to 3, the 1% level's ratio is 1.15 to 0.85, not 1.1 to 0.75.
_FOR_TAILS = 1.35
_MOST_FOR_TAILS = 2**16  # draws that are made, before thinning, to steady a far level
_AT_A_JUMP = 0.06  # the efficiency that is assumed, at most
_WORK = 3e7  # rows times draws, beyond which a poor proposal is not made up for by more draws


@dataclass(frozen=True, eq=False)
class Posterior:
    prior: str
    standardisation: Standardisation
    sampler: Sampler
    most_trials: int
    limits: Sequence[Limit] = ()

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


def candidates(likelihood: Likelihood) -> np.ndarray:
    """Return points on the way to where the likelihood levels off or grows without bound."""
    coordinates, points = unconstrained(likelihood.model), starting_points(likelihood, 8, 0)[:, :3]
    found = [np.zeros((len(coordinates.kinds), 1)), points]
    if points.size:
        objective = likelihood.objective(points[:, 0]).with_whitening(smoothing_width=WIDEST_SMOOTHING)
        points = np.hstack(found)
        for iterations in (1, 1, 2, 3, 5):
            options = Options(coordinates.longest_steps / 2, iterations=iterations)
            found.append(
                points := newton(objective, points, np.zeros(points.shape[1], dtype=int), options).points
            )
    return np.hstack(found)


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
    logarithmic = standardisation.basis[[kind not in ("line", "angle") for kind in coordinates.kinds]]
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
    if not (sampler := adapt(above_floor, emphasis, standard_proposal(m), remote)):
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


def _best_standardisation(
    likelihood: Likelihood, prior: priors.Prior | None, trials: np.ndarray, rank: int = 0
) -> Standardisation:
    """Return the standardisation at the candidate with this rank in posterior density."""
    objective = likelihood.objective(trials[:, -1])
    heights = objective.evaluate(trials, derivatives=False).value + (prior(trials) if prior else 0)
    # Against an end of the support the density can have no bound, though there is little mass.
    edge = against_edge(likelihood.model, objective, trials, np.zeros(len(heights), dtype=int))
    heights = np.where(edge & np.isfinite(heights[~edge]).any(), -np.inf, heights)
    order = np.argsort(-np.where(heights < np.inf, heights, -np.inf), kind="stable")
    centre = trials[:, order[min(rank, len(order) - 1)]]
    objective, rows = whitened(objective, centre), likelihood.distinct
    if rank:  # the scores' products do not vanish where the curvature happens to
        scores = np.nan_to_num(objective.scores(centre, rows.rows), posinf=0, neginf=0)
        change = whitening_basis(scores * rows.weights @ scores.T)
        objective = objective.with_whitening(basis=objective.whitening.basis @ change)
    return standardisation(objective, likelihood, centre, objective.whitening.basis)


@one_thread()
@np.errstate(all="ignore")
def posterior(likelihood: Likelihood, maximum: Maximum | None) -> Posterior | None:
    """Return the posterior, or None if under every prior its mass is infinite or cannot be followed."""
    try:
        if maximum:
            objective = likelihood.objective(maximum.point).with_whitening(smoothing_width=WIDEST_SMOOTHING)
            first = standardisation(objective, likelihood, maximum.point, maximum.basis)
        else:
            trials = candidates(likelihood)
            first = _best_standardisation(likelihood, None, trials[:, :8])
        # Near a moving end, a curvature may be singular or extreme by accident, so other centres are tried.
        # Elsewhere, and on tied values, they would only lead into a spike or onto a plateau.
        retried = not maximum and first.limits and first.limits.untied and likelihood.observations.complete
        for rank in _RANKS[: None if retried else 1]:
            for name, prior in _priors(likelihood, first.centre, first.basis, bool(maximum)):
                own = first if maximum else _best_standardisation(likelihood, prior, trials, rank)
                if found := _under(likelihood, name, prior, own, bool(maximum)):
                    return found
    except (np.linalg.LinAlgError, PrecisionError):  # a degenerate member, of which no prior can be made
        pass
    return None
