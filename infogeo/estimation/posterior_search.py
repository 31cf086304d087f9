"""The priors and centres that are tried in turn, until a posterior has a finite mass that can be followed.

It is the mass around the chosen maximum. Where that is infinite under the fiducial prior, as with one failure
among units that were stopped later, Jeffreys' prior for what could be observed is tried next.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from infogeo.compiler.blas_threads import one_thread
from infogeo.errors import PrecisionError
from infogeo.estimation.centres import best_centre, candidates, further_candidates
from infogeo.estimation.change_points import change_points, over_gaps
from infogeo.estimation.continuation import WIDEST_SMOOTHING
from infogeo.estimation.jeffreys import continuous, jeffreys, observable_jeffreys
from infogeo.estimation.posterior import FIDUCIAL, Posterior, posterior_under
from infogeo.estimation.prior import NamedPrior, Prior
from infogeo.estimation.ridge import narrowed
from infogeo.estimation.search import Maximum
from infogeo.estimation.standardisation import MOST_SEARCHED_COORDINATES, Standardisation, standardisation
from infogeo.estimation.support_limits import support_limits
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.bijections import period_of
from infogeo.model.structure import hard_boundaries

_RANKS = (0, 2, 5)  # of the candidates for a centre, where there is no maximum
_POOR = 0.2  # an efficiency


def _priors(
    likelihood: Likelihood, near: np.ndarray, basis: np.ndarray, fitted: bool
) -> Iterator[NamedPrior]:
    model, base = likelihood.model, likelihood.base

    def named(name: str, rule: Callable[..., Prior]) -> NamedPrior:
        return NamedPrior(name, over_gaps(likelihood, partial(rule, likelihood, near)), basis)

    # An angle's distribution function depends on where the circle is cut, and so would the fiducial prior.
    circular = unconstrained(model).turns and likelihood.observations.complete
    if len(model.variables) > 1 or model.discrete or (circular and period_of(base, base.variable_symbols[0])):
        yield named("Jeffreys' prior", jeffreys)
    else:
        yield named(FIDUCIAL, partial(continuous, fitted=fitted))
    if not likelihood.observations.complete:
        yield named("Jeffreys' prior for what could be observed", observable_jeffreys)


def _at_best(
    likelihood: Likelihood, prior: NamedPrior, trials: np.ndarray, rank: int = 0, may_be_pole: bool = False
) -> Standardisation:
    objective, centre = best_centre(likelihood, prior.whole, trials, rank)
    found = standardisation(objective, likelihood, centre, objective.whitening.basis, False)
    return replace(found, may_be_pole=may_be_pole)


def _around(
    likelihood: Likelihood, prior: NamedPrior, first: Standardisation, regular: bool
) -> Posterior | None:
    """Return the posterior, from its own middle if the first centre shows too little of its shape."""
    found = posterior_under(likelihood, prior, first, regular)
    if not found or len(first.centre) > MOST_SEARCHED_COORDINATES:
        return found
    poor = found.sampler.efficiency < _POOR and not (hard_boundaries(likelihood.base) and not first.limits)
    if not poor and (regular or first.ridge):
        return found
    again = _at_best(likelihood, prior, found.middle)
    if not (poor or again.ridge) or not (other := posterior_under(likelihood, prior, again, False)):
        return found
    return other if not poor or other.sampler.efficiency > found.sampler.efficiency else found


def _around_maximum(likelihood: Likelihood, maximum: Maximum) -> Iterator[Posterior | None]:
    objective = likelihood.objective(maximum.point).with_whitening(smoothing_width=WIDEST_SMOOTHING)
    own = standardisation(objective, likelihood, maximum.point, maximum.basis, True)
    for prior in _priors(likelihood, own.centre, own.basis, True):
        yield _around(likelihood, prior, own, True)
        # A change point's maximum can be a spike on one row, where the fiducial prior has no mass.
        if prior.name == FIDUCIAL and change_points(likelihood):
            yield from _without_maximum(likelihood)


def _without_maximum(likelihood: Likelihood) -> Iterator[Posterior | None]:
    trials, ends = candidates(likelihood), support_limits(likelihood)
    objective, near = best_centre(likelihood, None, trials[:, :8])
    basis = narrowed(objective.whitening.basis, np.isfinite(unconstrained(likelihood.model).longest_steps))
    further = cache(partial(further_candidates, likelihood))
    # Near a moving end, a curvature may be singular or extreme by accident, so other centres are tried.
    # Elsewhere, and on tied values, they would only lead into a spike or onto a plateau.
    for rank in _RANKS[: None if ends and ends.untied and likelihood.observations.complete else 1]:
        for prior in _priors(likelihood, near, basis, False):
            found = _around(likelihood, prior, _at_best(likelihood, prior, trials, rank, True), False)
            # A few steps do not get far along a curved ridge.
            if not found and not rank and further().size:
                again = _at_best(likelihood, prior, further())
                found = posterior_under(likelihood, prior, again, False) if again.ridge else None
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
