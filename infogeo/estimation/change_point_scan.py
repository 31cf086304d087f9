"""Further starts, from the profile likelihood of a model's change points.

There can be a maximum between any two rows, which shows only when the other parameters are fitted there too.
So they are held on a grid, and then moved one at a time from its best points.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from infogeo.estimation.change_points import ChangePoints
from infogeo.estimation.newton import Iterates, Options, Status, newton
from infogeo.estimation.starts import starts
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Derivatives, Objective
from infogeo.likelihood.unconstrained import unconstrained

_WORK, _MOST_PLACES, _FEWEST_PLACES = 60_000, 200, 16  # rows times places, and places along one axis
_INSIDE = np.array([0.02, 0.98])  # of a gap
_MOST_PEAKS, _MOST_ROUNDS, _SHARP = 6, 3, 1e-9


@dataclass(frozen=True)
class _Held(Objective):
    """An objective in which Newton's method does not move some coordinates."""

    coordinates: tuple[int, ...] = ()

    def evaluate(
        self, points: np.ndarray, samples: np.ndarray | None = None, derivatives: bool = True
    ) -> Derivatives:
        found, own = super().evaluate(points, samples, derivatives), list(self.coordinates)
        if not derivatives:
            return found
        gradient, hessian = np.array(found.gradient), np.array(found.hessian)
        gradient[own] = hessian[own] = hessian[:, own] = 0
        hessian[own, own] = -1
        return found._replace(gradient=gradient, hessian=hessian)


def _spread(places: np.ndarray, most: int) -> np.ndarray:
    return places[np.unique(np.linspace(0, len(places) - 1, most).round().astype(int))]


def _fitted(held: _Held, changes: ChangePoints, origins: list[np.ndarray], places: np.ndarray) -> Iterates:
    """Return the best fit from any origin at each column of places, or a value of -∞."""
    trials = np.hstack([changes.placed(each, places) for each in origins])
    found = Iterates(
        trials, np.full(trials.shape[1], -np.inf), np.full(trials.shape[1], Status.NO_MAXIMUM.value)
    )
    if len(valid := np.flatnonzero(np.isfinite(trials).all(axis=0))):
        options = Options(unconstrained(changes.model).longest_steps, iterations=30)
        for array, own in zip(found, newton(held, trials[:, valid], 0 * valid, options), strict=True):
            array[..., valid] = own
    found.values[found.statuses > Status.LEVELS_OFF] = -np.inf
    best = found.values.reshape(len(origins), -1).argmax(axis=0) * places.shape[1] + np.arange(
        places.shape[1]
    )
    return Iterates(*[array[..., best] for array in found])


def _peaks(heights: np.ndarray) -> np.ndarray:
    """Return the flat places of the highest peaks of a grid."""
    from scipy.ndimage import maximum_filter

    found = np.flatnonzero((heights == maximum_filter(heights, 3, mode="nearest")) & np.isfinite(heights))
    return found[np.argsort(-heights.ravel()[found], kind="stable")[:_MOST_PEAKS]]


def profile_peaks(likelihood: Likelihood, changes: ChangePoints, point: np.ndarray) -> Iterates:
    """Return the highest peaks of the change points' profile. `point` is the best one so far."""
    count, budget = len(changes.each), _WORK // likelihood.distinct.rows
    most = int(np.clip(budget, _FEWEST_PLACES, _MOST_PLACES))
    # A lone change point that rows move with is best at one end of its gap. Several would hug one row there.
    every = [
        (rows[:-1, None] + np.diff(rows)[:, None] * (0.5 if each.stepwise or count > 1 else _INSIDE)).ravel()
        for each, rows in zip(changes.each, changes.rows, strict=True)
    ]
    axes = [
        _spread(own, int(np.clip(budget ** (1 / count), 2 + _FEWEST_PLACES // count**2, most)))
        for own in every
    ]
    grid, own = np.array([*product(*axes)]).T, [each.coordinate for each in changes.each]
    valid = changes.placed(point, grid)[own]
    if not (valid := valid[:, np.isfinite(valid).all(axis=0)]).size:
        return Iterates(np.empty((len(point), 0)), np.empty(0), np.empty(0, dtype=int))
    given = np.full(len(point), np.nan)
    given[own] = valid[:, int(valid.shape[1] * 0.5**count)]
    origins = [point, *starts(likelihood.thinned(200), 4, given=given).T[:1]]
    plain = likelihood.objective(origins[-1]).with_whitening(smoothing_width=_SHARP)
    held = _Held(plain.parts, plain.whitening, plain.size, coordinates=tuple(own))
    found = _fitted(held, changes, origins, grid)
    found = Iterates(
        *[array[..., _peaks(found.values.reshape([len(axis) for axis in axes]))] for array in found]
    )
    coarse = any(len(axis) < len(places) for axis, places in zip(axes, every, strict=True))
    for peak in range(min(len(found.values), 3) * coarse):
        for _ in range(_MOST_ROUNDS):
            height = found.values[peak]
            for which, places in enumerate(every):
                here = changes.places(found.points[:, [peak]])
                near = np.searchsorted(places, here[which, 0]) + np.arange(-most // 4, most // 4)
                line = np.union1d(places[near.clip(0, len(places) - 1)], _spread(places, most // 2))
                line = np.where(np.arange(count)[:, None] == which, line, here)
                other = _fitted(held, changes, [found.points[:, peak]], line)
                if other.values[best := other.values.argmax()] > found.values[peak]:
                    for array, better in zip(found, other, strict=True):
                        array[..., peak] = better[..., best]
            if not found.values[peak] > height + 1e-4:
                break
    return found
