"""Coordinates in which a posterior is close to a standard normal law.

They whiten the likelihood at a central point. The spread of the other coordinates grows with a scale
parameter, as that of a mean or of a regression's coefficients does with σ, so that growth is divided out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from infogeo.estimation.ridge import Ridge, curved_ridge, narrowed
from infogeo.estimation.support_limits import NearEnd, SupportLimits, support_limits
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.structure import hard_boundaries

MOST_SEARCHED_COORDINATES = 12  # with more, no ridge, plateau or limit is looked for
_SQUEEZE = 1.5  # standard errors from an end of the support, within which distances are logarithmic


@dataclass(frozen=True)
class Standardisation:
    centre: np.ndarray
    basis: np.ndarray
    scales: np.ndarray  # orthonormal columns that span the scale parameters' directions
    growth: np.ndarray  # the slope of the others' log-spread
    limits: SupportLimits | None
    ridge: Ridge | None
    may_be_pole: bool = False  # whether the likelihood may grow without bound at an end of the support

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.inv(self.basis)

    @cached_property
    def _squeeze(self) -> float:
        return (
            _SQUEEZE / float(np.linalg.norm(self._inverse[:, self.limits.coordinate])) if self.limits else 0
        )

    @cached_property
    def _near_end(self) -> NearEnd | None:
        if self.limits and (self.limits.jumps or self.may_be_pole):
            return self.limits.near_end(self.centre, self.basis, self._squeeze)
        return None

    def whitened(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return z, where φ = centre + basis·z, and log det ∂z/∂y."""
        z, log_jacobian = y, np.zeros(y.shape[1])
        if self.growth.any():
            along, log_spread = self.scales @ (self.scales.T @ y), self.growth @ y
            z = along + (y - along) * np.exp(log_spread)
            log_jacobian = (len(y) - self.scales.shape[1]) * log_spread
        if self.ridge:
            bent, log_jacobian = self.ridge.bent(self.points(z))
            z = self._inverse @ (bent - self.centre[:, None])
        if self.limits is None or (self.ridge and self.ridge.threshold):
            return z, log_jacobian
        direction = self._inverse[:, self.limits.coordinate]
        if self._near_end:
            moves, log_slopes = self._near_end.stretched(self.points(z), not self.ridge)
            z, log_jacobian = z + np.outer(direction, moves), log_jacobian + log_slopes
        moves, log_slopes = self.limits.squeezed(self.points(z), self._squeeze)
        return z + np.outer(direction, moves), log_jacobian + log_slopes

    def points(self, z: np.ndarray) -> np.ndarray:
        return self.centre[:, None] + self.basis @ z

    def at(self, y: np.ndarray) -> np.ndarray:
        """Return the points φ at standardised ones."""
        return self.points(self.whitened(y)[0])


def standardisation(
    objective: Objective, likelihood: Likelihood, centre: np.ndarray, basis: np.ndarray, at_maximum: bool
) -> Standardisation:
    """Return the standardisation from a basis that whitens the objective at the centre."""
    m, bounded = len(centre), np.isfinite(unconstrained(likelihood.model).longest_steps)
    growth, limits = np.zeros(m), support_limits(likelihood)
    if m <= MOST_SEARCHED_COORDINATES and (
        ridge := curved_ridge(objective, likelihood, centre, basis, limits, at_maximum)
    ):
        return Standardisation(centre, ridge.basis, np.empty((m, 0)), growth, limits, ridge)
    basis = narrowed(basis, bounded)
    scales, others = np.hsplit(np.linalg.qr(basis[bounded].T, mode="complete")[0], [bounded.sum()])
    if scales.size and others.size and not hard_boundaries(likelihood.base):  # whose curvature is a barrier's
        hessians = (
            objective.with_whitening(basis=basis)
            .evaluate(centre[:, None] + basis @ np.hstack([scales, -scales]))
            .hessian
        )
        up, down = np.split(np.linalg.slogdet(others.T @ hessians.T @ others)[1], 2)
        growth = scales @ np.nan_to_num((down - up) / (4 * others.shape[1]), posinf=0, neginf=0).clip(-1, 1)
    return Standardisation(centre, basis, scales, growth, limits, None)
