"""Firth's estimate, which solves Σ l_a = g_ab k₂^b and so has no bias of order 1/N.

It is found by Fisher scoring with the adjusted score. For an exponential family in its natural parameters it
is the mode under Jeffreys' prior, which is finite where classes are separated.
"""

import numpy as np

from infogeo.compiler.blas_threads import one_thread
from infogeo.errors import FitError, IrregularModelError, UnsupportedError
from infogeo.estimation.centres import candidates
from infogeo.estimation.continuation import whitened
from infogeo.estimation.search import Maximum
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.structure import is_smooth

_MOST_STEPS, _MEMORY = 300, 5
_ARRIVED = 1e-9  # in standard errors


def _solve(likelihood: Likelihood, point: np.ndarray) -> Maximum | None:
    from infogeo.derivation.linked import information_and_bias

    model, rows, coordinates = likelihood.model, likelihood.distinct, unconstrained(likelihood.model)
    objective = whitened(likelihood.objective(point), point)
    basis, last = objective.whitening.basis, None
    points: list[np.ndarray] = []
    steps: list[np.ndarray] = []
    for _ in range(_MOST_STEPS):
        root = coordinates.jacobian(point) @ basis
        information, bias = information_and_bias(
            model, rows.columns, rows.weights, coordinates.to_parameters(point), root
        )
        local = objective.evaluate(point[:, None])
        if not np.isfinite(local.value[0] + local.gradient.sum() + bias.sum()):
            if last is None:
                return None
            point, points, steps = (point + last) / 2, [], []
            continue
        step = np.linalg.solve(information, local.gradient[:, 0]) - bias
        length, reach = np.sqrt(step @ information @ step), np.abs(basis @ step / coordinates.longest_steps)
        # Toward an edge of the domain, a long step in a logarithm is ever fewer standard errors.
        if length < _ARRIVED + np.sqrt(local.noise[0]) / 100 and reach.max() < 1e-3:
            observed = -local.hessian[..., 0]
            curvature = observed if np.linalg.eigvalsh(observed)[0] > 0 else information
            return Maximum(point + basis @ step, basis @ np.linalg.inv(np.linalg.cholesky(curvature)).T)
        last = point
        if length > 0.3:
            share = min(1, 0.5 / reach.max(initial=1e-9))
            point, points, steps = point + basis @ step * min(share, max(1 / length, 0.3)), [], []
            continue
        # Anderson's acceleration: scoring alone converges slowly, or swings, where rows are few.
        points, steps = [*points[-_MEMORY:], point + basis @ step], [*steps[-_MEMORY:], step]
        mix = np.linalg.lstsq(np.diff(steps, axis=0).T, step, rcond=1e-8)[0]
        point = points[-1] - mix @ np.diff(points, axis=0)
    return None


@one_thread()
@np.errstate(all="ignore")
def firth(likelihood: Likelihood, maximum: Maximum | None) -> Maximum:
    """Return the root near the maximum, if there is one, with a basis that whitens the information there."""
    if not is_smooth(likelihood.base):
        raise IrregularModelError(
            "Firth's estimate needs the bias, which a density with a kink or a moving edge lacks."
        )
    if not likelihood.observations.complete:
        raise UnsupportedError(
            "Firth's estimate needs the bias, which depends on how the censoring or truncation came about."
        )
    for start in [maximum.point] if maximum else candidates(likelihood).T[:3]:
        try:
            if found := _solve(likelihood, np.array(start)):
                return found
        except np.linalg.LinAlgError:
            continue
    raise FitError(
        "no root of Firth's equations was found: the bias may not exist here, or the rows are too few."
    )
