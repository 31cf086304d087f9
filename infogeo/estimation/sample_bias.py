"""A sample's own bias coefficient, from differences of its scores and its Hessian around the maximum."""

from functools import partial

import numpy as np

from infogeo.arguments.scalars import read_only
from infogeo.estimation.verification import Maximum
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.theory import misspecification

_DIFFERENCE = 2e-3  # in standard errors


def sample_bias(
    likelihood: Likelihood, maximum: Maximum, objective: Objective, root: np.ndarray
) -> np.ndarray:
    """Return k̄₂. The objective is whitened at the maximum, and `root` is ∂ω/∂ψ for its coordinates ψ."""
    scores_at = partial(objective.scores, count=likelihood.distinct.rows)
    coordinates, size = unconstrained(likelihood.model), likelihood.size
    point, basis = maximum.point, maximum.basis
    scores = scores_at(point)
    weighted = scores * likelihood.distinct.weights
    connection, third, bends = [], [], []
    # A logarithm bends a narrow ridge, which a step must not leave.
    bend = (basis**2).sum(axis=1) * np.linalg.norm(np.linalg.inv(basis), axis=0) / coordinates.longest_steps
    step = _DIFFERENCE / np.clip(bend.max(), 1, 200)
    for move in step * basis.T:
        up, down = point + move, point - move
        connection.append((scores_at(up) - scores_at(down)) @ weighted.T)
        third.append(objective.evaluate(np.column_stack([up, down])).hessian @ [1.0, -1.0])
        bends.append((coordinates.jacobian(up) - coordinates.jacobian(down)) @ basis)
    spread, width = scores @ weighted.T, 2 * step
    # Sums in place of means give k̄₂/N, here in the whitened coordinates.
    shift = misspecification.bias(
        spread, np.eye(len(point)), np.array(third) / width, np.array(connection) / width
    )
    return read_only(size * (root @ shift + np.einsum("cab,bc->a", bends, spread) / (2 * width)))
