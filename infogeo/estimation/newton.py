"""Newton's method on many log-likelihoods at once, with a status for each.

A step that does not gain is shortened, and a sample leaves the batch as soon as its status is known. At a
true maximum the gain that is left vanishes while the curvature settles. Where the likelihood levels off, both
shrink together, by a factor of about e at each step: that tells the two apart without reference to any unit.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from infogeo.estimation.step import direction
from infogeo.likelihood.objective import Derivatives, Objective

NOISE_PER_ROW = 1e-5  # with more rounding error than this, no maximum is believed
_SETTLED = 0.25  # the largest change in log det at a maximum
_FULL_RANK = 1e-9
_SPIKE = 1e12  # a curvature so far above the start's hides the slope in every other direction
_VANISHED = 1e-7  # a curvature so far below the start's is a limit, at which the slope has rounded to zero
_MOST_REJECTIONS = 20
_LEVEL_STEPS = 3  # level steps in a row that show a limit
_ROUTINE = 6  # so many iterations need none of the tests for divergence


class Status(IntEnum):
    MAXIMUM = 0
    LEVELS_OFF = 1  # toward an edge of the parameter space
    NO_MAXIMUM = 2  # it was still growing
    UNIDENTIFIED = 3
    IMPRECISE = 4  # rounding error exceeds what is left to gain


@dataclass(frozen=True)
class Options:
    """A gain is the squared distance to the maximum, in standard errors."""

    longest_steps: np.ndarray
    tolerance: float = 3e-5  # on the gain; one more step is then taken
    level: float = 1e-5  # the gain below which the likelihood may count as level
    iterations: int = 80
    radius: float = np.inf  # the longest step, in standard errors
    farthest: float = np.inf  # the greatest distance from the start, in longest steps
    whitened: bool = False  # whether the basis makes the curvature about 1, so that rank can be read off
    corrections: int = 0  # moves back onto a curved ridge, which a straight step leaves
    smoothing: float = np.inf  # the greatest width to which a kink may be smoothed


class Iterates(NamedTuple):
    points: np.ndarray
    values: np.ndarray  # less their rounding errors
    statuses: np.ndarray


class _Iterate(NamedTuple):
    """What is known at each sample's last accepted point."""

    point: np.ndarray
    value: np.ndarray
    noise: np.ndarray
    step: np.ndarray
    decrement: np.ndarray
    log_determinant: np.ndarray
    least: np.ndarray
    most: np.ndarray
    best_ratio: np.ndarray  # the greatest least/most of any iterate so far


class _StepHistory(NamedTuple):
    """How each sample's recent steps went."""

    length: np.ndarray  # the share of the step to try next
    rejections: np.ndarray  # in a row
    level_steps: np.ndarray  # steps in a row that were level
    recent: np.ndarray  # a moving mean of the rises in value


def curvatures(local: Derivatives, basis: np.ndarray) -> np.ndarray:
    """Return the size of the second derivative along each coordinate φ."""
    inverse = np.linalg.inv(basis)
    return np.abs(np.einsum("ia,ja,ijt->at", inverse, inverse, local.hessian))


def spacing_error(local: Derivatives, points: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the change in log-likelihood from one double to the next, which counts at a large offset."""
    return (curvatures(local, basis) * np.spacing(points) ** 2).sum(axis=0)


def _usable(local: Derivatives) -> np.ndarray:
    return np.isfinite(local.value + local.gradient.sum(axis=0) + local.hessian.sum(axis=(0, 1)))


def _iterate(point: np.ndarray, local: Derivatives, wanted: np.ndarray, basis: np.ndarray) -> _Iterate:
    step, *rest = direction(local.gradient, local.hessian, wanted)
    return _Iterate(point, local.value, local.noise, basis @ step, *rest)


def _onto_ridge(
    objective: Objective, points: np.ndarray, samples: np.ndarray, longest: np.ndarray
) -> np.ndarray:
    """Return the points after Newton's step in the one coordinate that gains most, which crosses a ridge."""
    local, basis = objective.evaluate(points, samples), objective.whitening.basis
    slope = np.linalg.solve(basis.T, local.gradient)
    step = slope / curvatures(local, basis)
    best = np.arange(len(points))[:, None] == np.nan_to_num(slope * step).argmax(axis=0)
    moved = points + np.where(best, np.clip(step, -longest, longest), 0)
    return np.where(
        objective.evaluate(moved, samples, False).value > local.value - 4 * local.noise, moved, points
    )


def _updated(
    history: _StepHistory, old: _Iterate, new: _Iterate, taken: np.ndarray, options: Options
) -> _StepHistory:
    """Return the history after a trial."""
    rejections = (history.rejections + 1) * ~taken
    length = np.minimum(history.length * np.where(taken, 3, 0.3 ** (1 + rejections // 3)), 1)
    level = new.decrement < np.minimum(options.level, old.decrement) + 30 * new.noise
    level &= ~(np.abs(new.log_determinant - old.log_determinant) < _SETTLED)
    level_steps = np.where(taken, (history.level_steps + 1) * level, history.level_steps)
    recent = np.where(taken, 0.8 * history.recent + 0.2 * (new.value - old.value), history.recent)
    return _StepHistory(length, rejections, level_steps, recent)


def _statuses(
    here: _Iterate, history: _StepHistory, reached: np.ndarray, options: Options, largest_noise: float
) -> np.ndarray:
    """Return the status that each sample would have if it ended now."""
    lost_in_noise = here.decrement < np.maximum(np.minimum(1e3 * here.noise, 1e-2), 1e-4)
    slowing = (here.decrement < 0.1) & (history.recent < 0.02) & (history.rejections < _MOST_REJECTIONS)
    level = (history.level_steps >= _LEVEL_STEPS) | lost_in_noise | slowing
    if options.whitened:
        level = (level | reached) & (here.most < _SPIKE)
        reached = reached & level & (here.least > _VANISHED)
    statuses = np.where(level, Status.LEVELS_OFF.value, Status.NO_MAXIMUM.value)
    statuses[reached] = Status.MAXIMUM.value
    statuses[here.noise > largest_noise] = Status.IMPRECISE.value
    if options.whitened:
        statuses[~(here.best_ratio > _FULL_RANK)] = Status.UNIDENTIFIED.value
    return statuses


@np.errstate(all="ignore")
def newton(
    objective: Objective,
    start: np.ndarray,
    samples: np.ndarray,
    options: Options,
    first: Derivatives | None = None,
) -> Iterates:
    """Maximise each sample from its column of `start`, or the only one, with the derivatives `first`."""
    total, basis, longest = len(samples), objective.whitening.basis, options.longest_steps[:, None]
    origin = np.broadcast_to(start, (len(start), total))
    found = Iterates(origin.copy(), np.full(total, -np.inf), np.full(total, Status.NO_MAXIMUM.value))
    largest_noise = NOISE_PER_ROW * objective.size
    local = first or objective.evaluate(start, samples)
    usable = _usable(local)
    here, active = _iterate(origin, local, usable, basis), usable.nonzero()[0]
    if len(active) < total:
        here = _Iterate(*[array.take(active, axis=-1) for array in here])
    history = _StepHistory(*np.repeat([[1.0], [0], [0], [1]], len(active), axis=1))
    for iteration in range(1, options.iterations + 1):
        if not len(active):
            break
        length = np.minimum(history.length, (longest / np.abs(here.step)).min(axis=0))
        if options.radius < np.inf:
            length = np.fmin(length, options.radius / np.sqrt(here.decrement))
        trial = here.point + length * here.step
        for _ in range(options.corrections):
            trial = _onto_ridge(objective, trial, samples[active], longest)
        local = objective.evaluate(trial, samples[active])
        if iteration > _ROUTINE or not options.whitened:
            local = local._replace(noise=local.noise + spacing_error(local, trial, basis))
        rise = local.value - here.value
        taken = rise > 1e-3 * length * here.decrement - 4 * np.minimum(here.noise, local.noise) - 1e-14
        taken &= _usable(local) & (local.noise < np.abs(rise) + 10 * here.noise + largest_noise)
        new = _iterate(trial, local, taken, basis)
        np.fmax(new.best_ratio, here.best_ratio, out=new.best_ratio)
        reached = taken & (length == 1) & (new.decrement < options.tolerance + local.noise)
        reached &= np.abs(new.log_determinant - here.log_determinant) < _SETTLED
        if iteration > _ROUTINE or not taken.all():
            history = _updated(history._replace(length=length), here, new, taken, options)
            rejected = (~taken).nonzero()[0]
            for fresh, old in zip(new, here, strict=True):
                fresh[..., rejected] = old[..., rejected]
        else:
            history = history._replace(length=np.minimum(3 * length, 1), rejections=np.zeros(len(active)))
        here, done = new, reached | (iteration == options.iterations)
        if iteration > _ROUTINE:
            done |= (history.level_steps >= _LEVEL_STEPS) | (history.rejections >= _MOST_REJECTIONS)
            done |= (here.noise > largest_noise) & (here.decrement < 1e3 * here.noise)
            done |= (np.abs(here.point - origin[:, active]) / longest).max(axis=0) > options.farthest
        if not len(leaving := done.nonzero()[0]):
            continue
        ends, noise = active[leaving], here.noise[leaving]
        statuses = _statuses(here, history, reached, options, largest_noise)[leaving]
        for row, point in zip(
            found.points, np.where(reached, here.point + here.step, here.point), strict=True
        ):
            row[ends] = point[leaving]
        found.values[ends], found.statuses[ends] = here.value[leaving] - 3 * noise, statuses
        staying = (~done).nonzero()[0]
        here = _Iterate(*[array.take(staying, axis=-1) for array in here])
        history, active = _StepHistory(*[array[staying] for array in history]), active[staying]
    return found
