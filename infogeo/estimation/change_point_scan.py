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
_MOST_PEAKS, _MOST_MOVED, _MOST_ROUNDS, _SHARP = 6, 3, 3, 1e-9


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


def _holding(objective: Objective, changes: ChangePoints) -> _Held:
    plain = objective.with_whitening(basis=np.eye(len(changes.model.parameters)), smoothing_width=_SHARP)
    own = tuple(each.coordinate for each in changes.each)
    return _Held(plain.parts, plain.whitening, plain.size, coordinates=own)


def _spread(places: np.ndarray, most: int) -> np.ndarray:
    return places[np.unique(np.linspace(0, len(places) - 1, most).round().astype(int))]


def _to_try(places: np.ndarray, here: float, most: int) -> np.ndarray:
    """Return so many of the places: half of them next to `here`, and half spread over the rest."""
    near = np.searchsorted(places, here) + np.arange(-most // 4, most // 4)
    return np.union1d(places[near.clip(0, len(places) - 1)], _spread(places, most // 2))


def _taken(iterates: Iterates, places: np.ndarray) -> Iterates:
    return Iterates(*[array[..., places] for array in iterates])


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
    return _taken(found, best)


def _peaks(heights: np.ndarray) -> np.ndarray:
    """Return the flat places of the highest peaks of a grid."""
    from scipy.ndimage import maximum_filter

    found = np.flatnonzero((heights == maximum_filter(heights, 3, mode="nearest")) & np.isfinite(heights))
    return found[np.argsort(-heights.ravel()[found], kind="stable")[:_MOST_PEAKS]]


def _in_gaps(changes: ChangePoints, shares: np.ndarray) -> list[np.ndarray]:
    """Return each one's places at these shares of every gap, or its middle where no row moves with it."""
    return [
        (rows[:-1, None] + np.diff(rows)[:, None] * (0.5 if each.stepwise else shares)).ravel()
        for each, rows in zip(changes.each, changes.rows, strict=True)
    ]


def _moved_in_turn(held: _Held, changes: ChangePoints, best: Iterates, most: int) -> Iterates:
    """Return one point after each change point has gone to the best of so many places, until none gains."""
    for _ in range(_MOST_ROUNDS):
        height = best.values[0]
        for which, places in enumerate(_in_gaps(changes, _INSIDE)):
            here, rows = changes.places(best.points), changes.rows[which]
            line = _to_try(places, here[which, 0], most)
            if not changes.each[which].stepwise:  # two around one row would make a spike of it
                others = np.searchsorted(rows, np.delete(here, which, axis=0))
                line = line[(np.abs(np.searchsorted(rows, line) - others) > 1).all(axis=0)]
            line = np.where(np.arange(len(here))[:, None] == which, line, here)
            other = _fitted(held, changes, [best.points[:, 0]], np.hstack([line, here]))
            if other.values.max() > best.values[0]:
                best = _taken(other, np.array([other.values.argmax()]))
        if not best.values[0] > height + 1e-4:
            break
    return best


def profile_peaks(likelihood: Likelihood, changes: ChangePoints, point: np.ndarray) -> Iterates:
    """Return the highest peaks of the change points' profile. `point` is the best one so far."""
    count, budget = len(changes.each), _WORK // likelihood.distinct.rows
    most = int(np.clip(budget, _FEWEST_PLACES, _MOST_PLACES))
    every = _in_gaps(changes, _INSIDE if count == 1 else np.array([0.5]))
    length = int(np.clip(budget ** (1 / count), 2 + _FEWEST_PLACES // count**2, most))
    axes, own = [_spread(places, length) for places in every], [each.coordinate for each in changes.each]
    valid = changes.placed(point, grid := np.array([*product(*axes)]).T)[own]
    if not (valid := valid[:, np.isfinite(valid).all(axis=0)]).size:
        return Iterates(np.empty((len(point), 0)), np.empty(0), np.empty(0, dtype=int))
    given = np.full(len(point), np.nan)
    given[own] = valid[:, int(valid.shape[1] * 0.5**count)]
    origins = [point, *starts(likelihood.thinned(200), 4, given=given).T[:1]]
    held = _holding(likelihood.objective(origins[-1]), changes)
    found = _fitted(held, changes, origins, grid)
    found = _taken(found, _peaks(found.values.reshape([len(axis) for axis in axes])))
    for peak in range(min(len(found.values), _MOST_MOVED) if count > 1 or len(every[0]) > length else 0):
        moved = _moved_in_turn(held, changes, _taken(found, np.array([peak])), most)
        for array, better in zip(found, moved, strict=True):
            array[..., [peak]] = better
    return found


def scanned_samples(objective: Objective, changes: ChangePoints, origin: np.ndarray, count: int) -> Iterates:
    """Return each sample's best fit, by turns of its best place for each change point and a fit there."""
    held, samples = _holding(objective, changes), np.arange(count)
    options = Options(unconstrained(changes.model).longest_steps, iterations=30)
    best = newton(held, origin[:, None], samples, options)
    best.values[failed := best.statuses > Status.LEVELS_OFF] = -np.inf
    best.points[:, failed] = origin[:, None]
    most = int(np.clip(_WORK // objective.size, _FEWEST_PLACES, _MOST_PLACES))
    around = zip(_in_gaps(changes, _INSIDE), changes.places(origin[:, None])[:, 0], strict=True)
    lines = [_to_try(places, here, 2 * most) for places, here in around]
    for _ in range(_MOST_ROUNDS):
        before = best.values.copy()
        for which, line in enumerate(lines):
            points = best.points[:, samples]
            here, highest, moved = changes.places(points), np.full(len(samples), -np.inf), points.copy()
            for place in line:
                here[which] = place
                heights = held.evaluate(trials := changes.placed(points, here), samples, False).value
                higher = heights > highest
                highest[higher], moved[:, higher] = heights[higher], trials[:, higher]
            found = newton(held, moved, samples, options)
            better = (found.statuses <= Status.LEVELS_OFF) & (found.values > best.values[samples])
            for old, new in zip(best, found, strict=True):
                old[..., samples[better]] = new[..., better]
        if not len(samples := np.flatnonzero(best.values > before + 1e-4)):
            break
    return best
