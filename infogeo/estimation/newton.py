"""Newton's method on many log-likelihoods at once, with a verdict on each.

A step that does not climb is shortened, and a sample leaves the batch as soon as its verdict is known. At a
true maximum the gain that is left vanishes while the curvature settles. Where the likelihood levels off, both
shrink together, by a factor of about e at each step: that tells the two apart without reference to any unit.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from infogeo.estimation.step import direction
from infogeo.likelihood.objective import Jet, Likelihood

NOISE_PER_ROW = 1e-5  # with more rounding error than this, no maximum is believed
_SETTLED = 0.25  # the largest change in log det at a maximum
_FULL_RANK = 1e-9
_SPIKE = 1e12  # a curvature so far above the start's hides the slope in every other direction
_VANISHED = 1e-7  # a curvature so far below the start's is a limit, at which the slope has rounded to zero
_MOST_REJECTIONS = 20
_CALM = 3  # level steps in a row that show a limit
_ROUTINE = 6  # so many iterations need none of the tests for a walk that has gone astray


class Verdict(IntEnum):
    MAXIMUM = 0
    LEVELS_OFF = 1  # toward an edge of the parameter space
    NO_MAXIMUM = 2  # it grows without bound, or was still growing
    UNIDENTIFIED = 3
    IMPRECISE = 4  # rounding error hides the way on


@dataclass(frozen=True)
class Rules:
    """A gain is the squared distance to the maximum, in standard errors."""

    longest_steps: np.ndarray
    tolerance: float = (
        3e-5  # on the gain; one more step is then taken, which leaves a fraction of this distance
    )
    level: float = 1e-5  # the gain below which the likelihood may count as level
    iterations: int = 80
    radius: float = np.inf  # the longest step, in standard errors
    farthest: float = np.inf  # the longest way from the start, in longest steps
    whitened: bool = False  # whether the frame makes the curvature about 1, so that rank can be read off
    corrections: int = 0  # moves back onto a curved ridge, which a straight step leaves


class Ascent(NamedTuple):
    points: np.ndarray
    values: np.ndarray  # less their rounding errors
    verdicts: np.ndarray


class _Place(NamedTuple):
    """What is known at each walk's last accepted point."""

    point: np.ndarray
    value: np.ndarray
    noise: np.ndarray
    step: np.ndarray
    gain: np.ndarray
    log_determinant: np.ndarray
    least: np.ndarray
    most: np.ndarray
    weakest: np.ndarray  # at best, along the way


class _Habits(NamedTuple):
    """What each walk has been doing."""

    length: np.ndarray  # the share of the step to try next
    rejections: np.ndarray  # in a row
    calm: np.ndarray  # steps in a row that were level
    recent: np.ndarray  # a moving mean of the climbs


def curvatures(jet: Jet, basis: np.ndarray) -> np.ndarray:
    """Return the size of the second derivative along each coordinate φ."""
    inverse = np.linalg.inv(basis)
    return np.abs(np.einsum("ia,ja,ijt->at", inverse, inverse, jet.hessian))


def graininess(jet: Jet, points: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the change in log-likelihood from one double to the next, which counts at a large offset."""
    return (curvatures(jet, basis) * np.spacing(points) ** 2).sum(axis=0)


def _usable(jet: Jet) -> np.ndarray:
    return np.isfinite(jet.value + jet.gradient.sum(axis=0) + jet.hessian.sum(axis=(0, 1)))


def _place(point: np.ndarray, jet: Jet, wanted: np.ndarray, basis: np.ndarray) -> _Place:
    step, *rest = direction(jet.gradient, jet.hessian, wanted)
    return _Place(point, jet.value, jet.noise, basis @ step, *rest)


def _onto_ridge(
    likelihood: Likelihood, points: np.ndarray, samples: np.ndarray, longest: np.ndarray
) -> np.ndarray:
    """Return the points after Newton's step in the one coordinate that gains most, which crosses a ridge."""
    jet, basis = likelihood.jet(points, samples), likelihood.frame.basis
    slope = np.linalg.solve(basis.T, jet.gradient)
    way = slope / curvatures(jet, basis)
    best = np.arange(len(points))[:, None] == np.nan_to_num(slope * way).argmax(axis=0)
    moved = points + np.where(best, np.clip(way, -longest, longest), 0)
    return np.where(likelihood.jet(moved, samples, False).value > jet.value - 4 * jet.noise, moved, points)


def _learn(habits: _Habits, old: _Place, new: _Place, taken: np.ndarray, rules: Rules) -> _Habits:
    """Return the habits after a trial."""
    rejections = (habits.rejections + 1) * ~taken
    length = np.minimum(habits.length * np.where(taken, 3, 0.3 ** (1 + rejections // 3)), 1)
    level = new.gain < np.minimum(rules.level, old.gain) + 30 * new.noise
    level &= ~(np.abs(new.log_determinant - old.log_determinant) < _SETTLED)
    calm = np.where(taken, (habits.calm + 1) * level, habits.calm)
    recent = np.where(taken, 0.8 * habits.recent + 0.2 * (new.value - old.value), habits.recent)
    return _Habits(length, rejections, calm, recent)


def _judge(here: _Place, habits: _Habits, reached: np.ndarray, rules: Rules, loudest: float) -> np.ndarray:
    """Return the verdict that each walk would have if it ended now."""
    lost_in_noise = here.gain < np.maximum(np.minimum(1e3 * here.noise, 1e-2), 1e-4)
    slowing = (here.gain < 0.1) & (habits.recent < 0.02) & (habits.rejections < _MOST_REJECTIONS)
    level = (habits.calm >= _CALM) | lost_in_noise | slowing
    if rules.whitened:
        level = (level | reached) & (here.most < _SPIKE)
        reached = reached & level & (here.least > _VANISHED)
    verdicts = np.where(level, Verdict.LEVELS_OFF.value, Verdict.NO_MAXIMUM.value)
    verdicts[reached] = Verdict.MAXIMUM.value
    verdicts[here.noise > loudest] = Verdict.IMPRECISE.value
    if rules.whitened:
        verdicts[~(here.weakest > _FULL_RANK)] = Verdict.UNIDENTIFIED.value
    return verdicts


@np.errstate(all="ignore")
def ascend(
    likelihood: Likelihood, start: np.ndarray, samples: np.ndarray, rules: Rules, first: Jet | None = None
) -> Ascent:
    """Climb each likelihood from its column of `start`, or the only one, where its jet is `first`."""
    total, basis, longest = len(samples), likelihood.frame.basis, rules.longest_steps[:, None]
    origin = np.broadcast_to(start, (len(start), total))
    found = Ascent(origin.copy(), np.full(total, -np.inf), np.full(total, Verdict.NO_MAXIMUM.value))
    loudest = NOISE_PER_ROW * likelihood.size
    jet = first or likelihood.jet(start, samples)
    usable = _usable(jet)
    here, walks = _place(origin, jet, usable, basis), usable.nonzero()[0]
    if len(walks) < total:
        here = _Place(*[array.take(walks, axis=-1) for array in here])
    habits = _Habits(*np.repeat([[1.0], [0], [0], [1]], len(walks), axis=1))
    for iteration in range(1, rules.iterations + 1):
        if not len(walks):
            break
        length = np.minimum(habits.length, (longest / np.abs(here.step)).min(axis=0))
        if rules.radius < np.inf:
            length = np.fmin(length, rules.radius / np.sqrt(here.gain))
        trial = here.point + length * here.step
        for _ in range(rules.corrections):
            trial = _onto_ridge(likelihood, trial, samples[walks], longest)
        jet = likelihood.jet(trial, samples[walks])
        if iteration > _ROUTINE or not rules.whitened:
            jet = jet._replace(noise=jet.noise + graininess(jet, trial, basis))
        rise = jet.value - here.value
        taken = rise > 1e-3 * length * here.gain - 4 * np.minimum(here.noise, jet.noise) - 1e-14
        taken &= _usable(jet) & (jet.noise < np.abs(rise) + 10 * here.noise + loudest)
        new = _place(trial, jet, taken, basis)
        np.fmax(new.weakest, here.weakest, out=new.weakest)
        reached = taken & (length == 1) & (new.gain < rules.tolerance + jet.noise)
        reached &= np.abs(new.log_determinant - here.log_determinant) < _SETTLED
        if iteration > _ROUTINE or not taken.all():
            habits = _learn(habits._replace(length=length), here, new, taken, rules)
            rejected = (~taken).nonzero()[0]
            for fresh, old in zip(new, here, strict=True):
                fresh[..., rejected] = old[..., rejected]
        else:
            habits = habits._replace(length=np.minimum(3 * length, 1), rejections=np.zeros(len(walks)))
        here, done = new, reached | (iteration == rules.iterations)
        if iteration > _ROUTINE:
            done |= (habits.calm >= _CALM) | (habits.rejections >= _MOST_REJECTIONS)
            done |= (here.noise > loudest) & (here.gain < 1e3 * here.noise)
            done |= (np.abs(here.point - origin[:, walks]) / longest).max(axis=0) > rules.farthest
        if not len(leaving := done.nonzero()[0]):
            continue
        ends, noise = walks[leaving], here.noise[leaving]
        verdicts = _judge(here, habits, reached, rules, loudest)[leaving]
        for row, point in zip(
            found.points, np.where(reached, here.point + here.step, here.point), strict=True
        ):
            row[ends] = point[leaving]
        found.values[ends], found.verdicts[ends] = here.value[leaving] - 3 * noise, verdicts
        staying = (~done).nonzero()[0]
        here = _Place(*[array.take(staying, axis=-1) for array in here])
        habits, walks = _Habits(*[array[staying] for array in habits]), walks[staying]
    return found
