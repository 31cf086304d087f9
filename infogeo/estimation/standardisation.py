"""Coordinates in which a posterior is close to a standard normal law.

They whiten the likelihood at a central point. The spread of the other coordinates grows with a scale
parameter, as that of a mean or of a regression's coefficients does with σ, so that growth is divided out.
"""

from dataclasses import dataclass

import numpy as np

from infogeo.likelihood.objective import Objective
from infogeo.likelihood.unconstrained import Coordinates

_WIDEST = 1.5  # a first standard deviation in a logarithmic coordinate, however flat the likelihood is


@dataclass(frozen=True)
class Standardisation:
    centre: np.ndarray
    basis: np.ndarray
    scales: np.ndarray  # orthonormal columns that span the scale parameters' directions
    growth: np.ndarray  # the slope of the others' log-spread

    def whitened(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return z, where φ = centre + basis·z, and log det ∂z/∂y."""
        if not self.growth.any():
            return y, np.zeros(y.shape[1])
        along, log_spread = self.scales @ (self.scales.T @ y), self.growth @ y
        return along + (y - along) * np.exp(log_spread), (len(y) - self.scales.shape[1]) * log_spread

    def points(self, z: np.ndarray) -> np.ndarray:
        return self.centre[:, None] + self.basis @ z

    def at(self, y: np.ndarray) -> np.ndarray:
        """Return the points φ at standardised ones."""
        return self.points(self.whitened(y)[0])


def standardisation(
    objective: Objective, coordinates: Coordinates, centre: np.ndarray, basis: np.ndarray
) -> Standardisation:
    """Return the standardisation from a basis that whitens the objective at the centre."""
    m, bounded = len(centre), np.isfinite(coordinates.longest_steps)
    weak = basis[bounded] / _WIDEST
    values, vectors = np.linalg.eigh(np.eye(m) + weak.T @ weak)
    basis = basis @ (vectors / np.sqrt(np.maximum(values, 1)) @ vectors.T)
    scales, others = np.hsplit(np.linalg.qr(basis[bounded].T, mode="complete")[0], [bounded.sum()])
    growth = np.zeros(m)
    if scales.size and others.size:
        hessians = (
            objective.with_whitening(basis=basis)
            .evaluate(centre[:, None] + basis @ np.hstack([scales, -scales]))
            .hessian
        )
        up, down = np.split(np.linalg.slogdet(others.T @ hessians.T @ others)[1], 2)
        growth = scales @ np.nan_to_num((down - up) / (4 * others.shape[1]), posinf=0, neginf=0).clip(-1, 1)
    return Standardisation(centre, basis, scales, growth)
