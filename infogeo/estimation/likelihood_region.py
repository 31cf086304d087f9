"""The greatest value of a function where the likelihood is above a level, by differential evolution.

It needs no derivatives, so it serves where a profile has a corner or a pole, or lies along a curved ridge.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from infogeo.estimation.continuation import WIDEST_SMOOTHING, against_edge
from infogeo.estimation.log_posterior import log_posterior
from infogeo.estimation.search import Maximum
from infogeo.estimation.standardisation import Standardisation, standardisation
from infogeo.estimation.surrogate import Function
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective

_MOST_COORDINATES = 6
_REACH, _MEMBERS, _GENERATIONS = 40, 24, 250  # standard errors; members for each coordinate
_RECEDING = 15  # standard errors of a function that is taken to have no bound, where the search's reach ends
_OUTSIDE = 1e100


@dataclass(frozen=True, eq=False)
class Region:
    """The points whose log-likelihood is within a `fall` of the maximum's."""

    likelihood: Likelihood
    objective: Objective
    maximum: Maximum
    fall: float

    @cached_property
    def _centred(self) -> Standardisation | None:
        if len(self.maximum.point) > _MOST_COORDINATES:
            return None
        smoothed = self.objective.with_whitening(smoothing_width=WIDEST_SMOOTHING)
        return standardisation(smoothed, self.likelihood, self.maximum.point, self.maximum.basis, False)

    @property
    def curved(self) -> bool:
        return bool(self._centred and self._centred.ridge)

    def greatest(self, function: Function, error: float, enough: float = np.inf) -> tuple[float, bool]:
        """Return the greatest value found of a function with this standard error, and if it is sure.

        One that is `enough` counts as infinite.
        """
        from scipy.optimize import differential_evolution

        if not (centred := self._centred):
            return -np.inf, False
        heights, m = log_posterior(self.likelihood, centred, False)[1], len(centred.centre)

        def losses(y: np.ndarray) -> np.ndarray:
            shortfalls = np.minimum(-heights(y) - self.fall, 1e6)
            found = _OUTSIDE * (1 + shortfalls)
            if (inside := shortfalls <= 0).any():
                found[inside] = np.fmin(-function(centred.at(y[:, inside])), _OUTSIDE).clip(-_OUTSIDE)
            return found

        def far_enough(intermediate_result: Any) -> bool:
            return bool(-intermediate_result.fun > min(enough, _OUTSIDE / 2))

        first = np.random.default_rng(0).standard_normal((_MEMBERS * m, m)) * np.sqrt(2 * self.fall / m)
        found = differential_evolution(
            losses, [(-_REACH, _REACH)] * m, init=first, maxiter=_GENERATIONS, tol=0, atol=1e-4 * error,
            recombination=0.9, rng=0, callback=far_enough, polish=False, updating="deferred", vectorized=True,
        )  # fmt: skip
        # Against a pole at an end of the support, only the spacing of doubles has stopped the search.
        if against_edge(
            self.likelihood.model, self.objective, centred.at(found.x[:, None]), np.zeros(1, int)
        ):
            return -np.inf, False
        inside = np.abs(found.x).max() < 0.9 * _REACH
        if far_enough(found) or (
            not inside and -found.fun > function(centred.centre[:, None]) + _RECEDING * error
        ):
            return np.inf, True
        return -float(found.fun), bool(found.success and inside)
