"""Newton's method as a model needs it: plain, or by continuation in the smoothing of kinks and edges."""

from dataclasses import replace

import numpy as np

from infogeo.estimation.newton import Iterates, Options, Status, curvatures, newton
from infogeo.estimation.step import whitening_basis
from infogeo.likelihood.objective import Derivatives, Objective
from infogeo.likelihood.separation import separate_likelihood
from infogeo.likelihood.smoothing import NO_SMOOTHING, smooth_log_density
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.linked import LinkedModel, base_of
from infogeo.model.structure import is_smooth, moving_conditions

_SMOOTHING_WIDTHS = 10.0 ** -np.arange(1, 7)
WIDEST_SMOOTHING = float(_SMOOTHING_WIDTHS[0])
_RECEDING = 1.5  # a move in a logarithm, as the width falls by the last factor of 100, that shows a limit


def widths_below(most: float) -> list[float]:
    """Return the smoothing widths of a continuation, falling. The last three are always among them."""
    return [width for width in _SMOOTHING_WIDTHS if width <= max(most, _SMOOTHING_WIDTHS[-3])]


def is_concave(model: Model) -> bool:
    """Tell whether the model is an exponential family that is not curved, whose likelihood is concave."""
    if isinstance(model, LinkedModel) or model.atoms:
        return False
    separated = separate_likelihood(model, smooth_log_density(model))
    return not separated.entries and separated.spans[0].stop <= len(model.parameters) + 1


@np.errstate(all="ignore")
def whitened(objective: Objective, point: np.ndarray, samples: np.ndarray | None = None) -> Objective:
    """Return the objective in a basis that makes its mean curvature at the point the identity."""
    objective = objective.with_whitening(smoothing_width=WIDEST_SMOOTHING)
    for _ in range(3):
        curvature = -objective.evaluate(point[:, None], samples).hessian.mean(axis=-1)
        change = whitening_basis(curvature)
        basis = objective.whitening.basis @ change
        scaled = np.nan_to_num(basis / np.abs(basis).max(axis=1, keepdims=True))
        if np.linalg.matrix_rank(scaled) < len(basis):
            break  # the curvature is singular, and no basis can mend that
        objective = objective.with_whitening(basis=basis)
        if np.abs(change * np.sqrt(np.abs(np.diag(curvature)))[:, None]).max() < 1e3:
            break  # well conditioned, so no digits were lost
    return objective


def for_ridge(objective: Objective) -> Objective:
    """Return the objective in the triangular basis that whitens alike.

    Where a narrow ridge has turned, the condition of its Hessian is the square root of that in another basis.
    """
    from scipy.linalg import rq

    return objective.with_whitening(basis=rq(objective.whitening.basis, mode="r", check_finite=False))


def correlation(basis: np.ndarray) -> float:
    """Return how many times longer than wide the likelihood's peak is, in no particular unit."""
    return float(np.linalg.cond(basis / np.abs(basis).max(axis=1, keepdims=True)))


@np.errstate(all="ignore")
def against_edge(model: Model, objective: Objective, points: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Tell where a move of one standard error, along one coordinate, puts a row outside the support."""
    if not moving_conditions(base_of(model)) or not len(samples):
        return np.zeros(len(samples), dtype=bool)
    sizes = curvatures(objective.evaluate(points, samples), objective.whitening.basis) ** -0.5
    sizes = np.fmin(sizes, 1e-3 * unconstrained(model).longest_steps[:, None])
    moves = np.vstack([np.eye(len(points)), -np.eye(len(points))])[:, :, None] * np.fmax(
        sizes, np.spacing(points)
    )
    values = objective.evaluate(
        np.hstack(points + moves), np.tile(samples, len(moves)), derivatives=False
    ).value
    return ~np.isfinite(values).reshape(len(moves), -1).all(axis=0)


@np.errstate(all="ignore")
def local_maxima(
    model: Model,
    objective: Objective,
    start: np.ndarray,
    samples: np.ndarray,
    options: Options,
    first: Derivatives | None = None,
) -> Iterates:
    """Maximise each sample from its column of `start`, or the only one, with the derivatives `first`."""
    if not is_smooth(base_of(model)):
        return _by_continuation(objective, start, samples, options)
    iterates = newton(objective, start, samples, options, first)
    # Where a threshold meets an observation there is a saddle, beyond which the likelihood has no bound.
    level = np.flatnonzero(iterates.statuses == Status.LEVELS_OFF)
    iterates.statuses[level[against_edge(model, objective, iterates.points[:, level], samples[level])]] = (
        Status.NO_MAXIMUM
    )
    return iterates


def _by_continuation(
    objective: Objective, start: np.ndarray, samples: np.ndarray, options: Options
) -> Iterates:
    """Follow the maximum of a smoothed likelihood as the smoothing width falls, and extrapolate to zero."""
    first, *widths = widths_below(options.smoothing)
    points, values, statuses = newton(
        objective.with_whitening(smoothing_width=first), start, samples, options
    )
    drift, rise, earlier = np.zeros_like(points), np.zeros_like(values), points.copy()
    for width in widths:
        live = np.flatnonzero(statuses <= Status.LEVELS_OFF)
        if not len(live):
            break
        fine = replace(
            options,
            tolerance=options.tolerance * width,
            level=options.level * width,
            whitened=False,
        )
        if width == _SMOOTHING_WIDTHS[-2]:
            earlier = points.copy()
        smoothed = objective.with_whitening(smoothing_width=width)
        iterates = newton(smoothed, (points + drift / 10)[:, live], samples[live], fine)
        lost = iterates.values == -np.inf  # the extrapolation crossed an edge
        if lost.any():
            again = newton(smoothed, points[:, live[lost]], samples[live[lost]], fine)
            iterates.points[:, lost], iterates.values[lost], iterates.statuses[lost] = again
        drift[:, live] = (iterates.points - points[:, live]) * (iterates.statuses == Status.MAXIMUM)
        rise[live] = iterates.values - values[live]
        points[:, live], values[live] = iterates.points, iterates.values
        if width >= 1e-3:  # beyond, the maximum of a flat stretch is lost in rounding, which does no harm
            statuses[live] = iterates.statuses
    # Toward an edge, a logarithmic coordinate follows the logarithm of the width, and never settles.
    logarithmic = np.isfinite(options.longest_steps)[:, None]
    receding = (logarithmic & (np.abs(points - earlier) > _RECEDING)).any(axis=0)
    statuses[receding & (statuses == Status.MAXIMUM)] = Status.LEVELS_OFF
    statuses[~(np.abs(rise) < 1e-3 * objective.size)] = Status.NO_MAXIMUM
    closer = points + drift * (0.999 / 9)
    sharp = objective.with_whitening(smoothing_width=_SMOOTHING_WIDTHS[-1] / 1e3)
    old, new = (sharp.evaluate(p, samples, derivatives=False).value for p in (points, closer))
    points = np.where(new >= old, closer, points)
    # A huge coefficient, or a row right on a jump, can keep the smoothing at work however narrow it is.
    exact = objective.with_whitening(smoothing_width=NO_SMOOTHING).evaluate(points, samples, False).value
    smoothed_only = values > exact + 1e-4 * objective.size
    statuses[smoothed_only] = Status.NO_MAXIMUM
    return Iterates(points, np.where(smoothed_only, exact, values), statuses)
