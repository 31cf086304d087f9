"""The refinement of a candidate for the maximum, and the test that it is one.

On every side the likelihood must fall as its Hessian predicts. Where doubles cannot show that, the work is
repeated in extended precision.
"""

from dataclasses import dataclass, replace

import numpy as np

from infogeo.errors import PrecisionError
from infogeo.estimation.continuation import (
    WIDEST_SMOOTHING,
    against_edge,
    correlation,
    local_maxima,
    whitened,
)
from infogeo.estimation.newton import NOISE_PER_ROW, Options, Status, newton, spacing_error
from infogeo.estimation.step import whitening_basis
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.unconstrained import Coordinates, unconstrained
from infogeo.model.structure import hard_boundaries, is_smooth, kinks, moving_conditions
from infogeo.results import by_fields, freeze

_QUADRATIC_TOLERANCE, _LARGEST_MISFIT = 2e-3, 0.05  # of the misfit: in doubles, and at the last resort
_QUIET_PER_ROW = 1e-7  # with more rounding error than this, the work is done in extended precision
_MOST_EXTENDED_ROWS = 5000
_PLAIN_STEPS, _STEADY = 5, 1e-5  # passes over many rows, and the change of curvature that may be left
_NARROW = 1e3  # times as long as wide: on such a ridge, the last of Newton's steps needs correction too


@dataclass(frozen=True)
class Maximum:
    """A point in the coordinates, and a basis in which the observed information there is the identity."""

    point: np.ndarray
    basis: np.ndarray
    extended: bool = False  # whether doubles are too coarse for the derivatives there
    interior_point: np.ndarray | None = None  # where the basis holds, for a maximum on the support's edge
    shortfall: float = 0.0  # how much higher the likelihood levels off elsewhere
    passed_over: float = 0.0  # how much higher a local maximum of less posterior mass is

    def __post_init__(self) -> None:
        freeze(self)

    __reduce__ = by_fields

    @property
    def origin(self) -> np.ndarray:
        """Where the fits of resamples start."""
        return self.point if self.interior_point is None else self.interior_point


def _misfit(objective: Objective, coordinates: Coordinates, point: np.ndarray) -> float:
    """Return the relative gap between the likelihood's fall on all sides and what its Hessian predicts.

    The steps are straight in the coordinates or else in the parameters, as a ridge may be in either.
    """
    local, basis = objective.evaluate(point[:, None]), objective.whitening.basis
    drop = max(1e-8, 1e4 * local.noise[0], 1e7 * spacing_error(local, point[:, None], basis)[0])
    moves = np.sqrt(2 * min(drop, 0.1)) * np.hstack([basis, -basis])

    def misfit(trials: np.ndarray, moves: np.ndarray) -> float:
        steps = np.linalg.solve(basis, moves)
        predicted = -np.einsum("at,ab,bt->t", steps, local.hessian[..., 0], steps) / 2
        falls = local.value - objective.evaluate(trials, None, False).value + local.gradient[:, 0] @ steps
        if not (np.all(falls > 0) and np.all(predicted > 0)):
            return np.inf
        return float(np.abs((falls / predicted).reshape(2, -1).mean(axis=0) - 1).max())

    trials = point[:, None] + moves
    if (found := misfit(trials, trials - point[:, None])) < _QUADRATIC_TOLERANCE:  # as they were rounded
        return found
    values = coordinates.to_parameters(point, wrap=False)[:, None] + coordinates.jacobian(point) @ moves
    return min(found, misfit(coordinates.from_parameters(values), moves))


@np.errstate(all="ignore")
def doubles_suffice(likelihood: Likelihood, maximum: Maximum) -> bool:
    """Tell whether doubles serve around a maximum, if not at a removable singularity right on it."""
    if not maximum.extended:
        return True
    aside = maximum.point[:, None] + np.outer(maximum.basis.sum(axis=1), [0.003, 0.004, 0.005])
    rough, fine = (
        likelihood.objective(maximum.point, e).with_whitening(basis=maximum.basis).evaluate(aside)
        for e in (False, True)
    )
    quiet = _QUIET_PER_ROW * likelihood.size
    alike = np.allclose(rough.hessian, fine.hessian, rtol=_QUADRATIC_TOLERANCE, atol=_QUADRATIC_TOLERANCE)
    return bool(alike and max(np.ptp(rough.value - fine.value), *rough.noise) < quiet)


def _refined(likelihood: Likelihood, point: np.ndarray, extended: bool) -> tuple[Maximum, float, float]:
    """Return the maximum near a point, its misfit, and the rounding error for each row."""
    model, base, one = likelihood.model, likelihood.base, np.zeros(1, dtype=int)
    objective, coordinates = likelihood.objective(point, extended), unconstrained(model)
    options = Options(coordinates.longest_steps, iterations=100)
    if likelihood.depends_on_point and not is_smooth(base):
        again = local_maxima(model, objective, point[:, None], one, options)
        heights = objective.evaluate(np.column_stack([again.points, point]), derivatives=False).value
        if again.statuses[0] == Status.MAXIMUM and not heights[0] < heights[1] - 1e-3:
            point = again.points[:, 0]
    if hard_boundaries(base):
        barred = objective.with_whitening(smoothing_width=WIDEST_SMOOTHING)
        inside = newton(barred, point[:, None], one, replace(options, iterations=200)).points[:, 0]
        return Maximum(point, whitened(objective, inside).whitening.basis, interior_point=inside), 0.0, 0.0
    objective = whitened(objective, point)
    if kinks(base):
        return Maximum(point, objective.whitening.basis), 0.0, 0.0
    options = replace(options, tolerance=1e-12, level=1e-10, iterations=60)
    iterates = newton(objective, point[:, None], one, options)
    if iterates.statuses[0] != Status.MAXIMUM and correlation(objective.whitening.basis) > _NARROW:
        along = replace(options, corrections=4, iterations=12)
        iterates = newton(objective, iterates.points, one, along)
    point = iterates.points[:, 0]
    if likelihood.depends_on_point:
        objective = replace(likelihood.objective(point, extended), whitening=objective.whitening)
    objective = whitened(objective, point)
    misfit = _misfit(objective, coordinates, point) if iterates.statuses[0] == Status.MAXIMUM else np.inf
    noise = objective.evaluate(point[:, None], derivatives=False).noise[0] / likelihood.size
    return Maximum(point, objective.whitening.basis, extended), misfit, noise


def plain_maximum(likelihood: Likelihood, point: np.ndarray) -> Maximum | None:
    """Return a well-conditioned maximum of many rows that whole steps reach, in few passes over them."""
    if likelihood.distinct.rows <= _MOST_EXTENDED_ROWS or not is_smooth(likelihood.base):
        return None
    objective, height, basis, moved = likelihood.objective(point), -np.inf, None, np.inf
    for _ in range(1 if likelihood.depends_on_point else _PLAIN_STEPS):
        local = objective.evaluate(point[:, None])
        curvature, unit = -local.hessian[..., 0], np.eye(len(point))
        # The last step changed the curvature by so much for each standard error.
        bend = 0.1 if basis is None else np.abs(basis.T @ curvature @ basis - unit).max() / moved
        basis = whitening_basis(curvature)
        if not (local.value[0] > height and local.noise[0] < 1e-6 and np.isfinite(basis).all()):
            return None
        if not (np.allclose(basis.T @ curvature @ basis, unit, atol=1e-3) and correlation(basis) < _NARROW):
            return None
        slope, height = basis.T @ local.gradient[:, 0], local.value[0]
        if (moved := float(np.linalg.norm(slope))) < min(0.01, _STEADY / bend):
            # A pair of steps that mixes all the directions stands for a pair along each.
            steps = np.outer(np.resize([1, -1], len(point)), [0.1, -0.1]) / np.sqrt(len(point))
            fall = height - objective.evaluate(point[:, None] + basis @ steps, None, False).value.mean()
            return (
                Maximum(point + basis @ slope, basis)
                if abs(fall / 0.005 - 1) < _QUADRATIC_TOLERANCE
                else None
            )
        point = point + basis @ slope
    return None


def verified(likelihood: Likelihood, point: np.ndarray, status: int) -> Maximum | None:
    """Return the maximum near the point at which Newton's method ended with this status, if there is one."""
    if status == Status.IMPRECISE and moving_conditions(likelihood.base):
        # More digits would only follow an end of the support further toward a row.
        objective = likelihood.objective(point)
        if against_edge(likelihood.model, objective, point[:, None], np.zeros(1, dtype=int))[0]:
            return None
    if status == Status.MAXIMUM and (plain := plain_maximum(likelihood, point)):
        return plain
    found, misfit, noise = _refined(likelihood, point, False)
    if misfit < _QUADRATIC_TOLERANCE and noise < _QUIET_PER_ROW:
        return found
    affordable = likelihood.separable or likelihood.distinct.rows <= _MOST_EXTENDED_ROWS
    if status != Status.LEVELS_OFF and affordable and likelihood.separated:
        found, misfit, noise = _refined(likelihood, point, True)
    if misfit < _LARGEST_MISFIT and noise < NOISE_PER_ROW:
        return found
    if status == Status.IMPRECISE and not affordable:
        raise PrecisionError(
            "rounding error swamps the likelihood, as when the data are nearly constant or it has no "
            f"maximum, and extended precision is limited to {_MOST_EXTENDED_ROWS:,} distinct rows. "
            "Shift the data, or use fewer."
        )
    return None
